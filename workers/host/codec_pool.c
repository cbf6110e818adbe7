#include "workers/host/codec_pool.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

struct kiln_codec_pool {
    pthread_mutex_t lock;
    pthread_cond_t posted;
    STAILQ_HEAD(, kiln_chore) chores;
    bool closing;
    uint32_t thread_count;
    pthread_t threads[];
};

/* NULL when it is time to end. */
static struct kiln_chore *next_chore(struct kiln_codec_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    while (STAILQ_EMPTY(&pool->chores) && !pool->closing)
        pthread_cond_wait(&pool->posted, &pool->lock);
    struct kiln_chore *chore = STAILQ_FIRST(&pool->chores);
    if (chore)
        STAILQ_REMOVE_HEAD(&pool->chores, link);
    pthread_mutex_unlock(&pool->lock);
    return chore;
}

static void *do_chores(void *pool)
{
    pthread_setname_np(pthread_self(), "kiln-codec");
    for (struct kiln_chore *chore; (chore = next_chore(pool));)
        chore->run(chore->user);
    return NULL;
}

struct kiln_codec_pool *kiln_codec_pool_create(uint32_t threads)
{
    struct kiln_codec_pool *pool = malloc(sizeof *pool + threads * sizeof pool->threads[0]);
    if (!pool)
        return NULL;
    *pool = (struct kiln_codec_pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                                     .posted = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&pool->chores);
    while (pool->thread_count < threads &&
           pthread_create(&pool->threads[pool->thread_count], NULL, do_chores, pool) == 0)
        pool->thread_count++;
    if (pool->thread_count < threads)
        kiln_codec_pool_destroy(&pool);
    return pool;
}

void kiln_codec_pool_post(struct kiln_codec_pool *pool, struct kiln_chore *chore)
{
    pthread_mutex_lock(&pool->lock);
    STAILQ_INSERT_TAIL(&pool->chores, chore, link);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->posted);
}

void kiln_codec_pool_destroy(struct kiln_codec_pool **pool_pointer)
{
    struct kiln_codec_pool *pool = *pool_pointer;
    *pool_pointer = NULL;
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->posted);
    pthread_mutex_unlock(&pool->lock);
    for (uint32_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->posted);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}
