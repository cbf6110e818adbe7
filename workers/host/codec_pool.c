#include "workers/host/codec_pool.h"

#include "core/base/system.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

/* Work in the host takes a whole core, as threads that took turns would empty each other's caches.
 * Work in a codec process takes less, because a core falls idle each time that work passes between
 * a thread and its process, unless another is ready to run. */
enum {
    CORE_SHARES = 3,
    PROCESS_CALL_SHARES = 2,
};

struct kiln_codec_pool {
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    STAILQ_HEAD(, kiln_work_item) work_items;
    uint32_t free_shares;
    bool is_spare;
    bool closing;
    uint32_t thread_count;
    pthread_t threads[];
};

static uint32_t shares_of(const struct kiln_work_item *work_item)
{
    return work_item->calls_process ? PROCESS_CALL_SHARES : CORE_SHARES;
}

static bool can_start(const struct kiln_codec_pool *pool)
{
    const struct kiln_work_item *first = STAILQ_FIRST(&pool->work_items);
    return first && shares_of(first) <= pool->free_shares;
}

/* Gives back the shares of the thread's last item. NULL when it is time to end: the threads that
 * still work then take what is left. */
static struct kiln_work_item *next_work_item(struct kiln_codec_pool *pool, uint32_t held_shares)
{
    pthread_mutex_lock(&pool->lock);
    pool->free_shares += held_shares;
    while (!can_start(pool) && !pool->closing)
        pthread_cond_wait(&pool->has_work, &pool->lock);
    struct kiln_work_item *work_item = can_start(pool) ? STAILQ_FIRST(&pool->work_items) : NULL;
    if (work_item) {
        STAILQ_REMOVE_HEAD(&pool->work_items, link);
        pool->free_shares -= shares_of(work_item);
    }
    bool has_more = can_start(pool);
    pthread_mutex_unlock(&pool->lock);
    if (has_more)
        pthread_cond_signal(&pool->has_work);
    return work_item;
}

static void *do_work_items(void *argument)
{
    struct kiln_codec_pool *pool = argument;
    if (!pool->is_spare)
        kiln_lower_priority();
    pthread_setname_np(pthread_self(), "kiln-codec");
    uint32_t held_shares = 0;
    for (struct kiln_work_item *work_item; (work_item = next_work_item(pool, held_shares));) {
        held_shares = shares_of(work_item);
        work_item->run(work_item->user);
    }
    return NULL;
}

static struct kiln_codec_pool *create(uint32_t cores, bool is_spare)
{
    uint32_t threads = cores * CORE_SHARES / PROCESS_CALL_SHARES;
    struct kiln_codec_pool *pool = malloc(sizeof *pool + threads * sizeof pool->threads[0]);
    if (!pool)
        return NULL;
    *pool = (struct kiln_codec_pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                                     .has_work = PTHREAD_COND_INITIALIZER,
                                     .free_shares = cores * CORE_SHARES,
                                     .is_spare = is_spare};
    STAILQ_INIT(&pool->work_items);
    while (pool->thread_count < threads &&
           pthread_create(&pool->threads[pool->thread_count], NULL, do_work_items, pool) == 0)
        pool->thread_count++;
    if (pool->thread_count < threads)
        kiln_codec_pool_destroy(&pool);
    return pool;
}

struct kiln_codec_pool *kiln_codec_pool_create(uint32_t cores)
{
    return create(cores, false);
}

struct kiln_codec_pool *kiln_codec_pool_create_spare(void)
{
    return create(1, true);
}

void kiln_codec_pool_submit(struct kiln_codec_pool *pool, struct kiln_work_item *work_item)
{
    pthread_mutex_lock(&pool->lock);
    STAILQ_INSERT_TAIL(&pool->work_items, work_item, link);
    bool has_work = can_start(pool);
    pthread_mutex_unlock(&pool->lock);
    if (has_work)
        pthread_cond_signal(&pool->has_work);
}

void kiln_codec_pool_destroy(struct kiln_codec_pool **pool_pointer)
{
    struct kiln_codec_pool *pool = *pool_pointer;
    *pool_pointer = NULL;
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    for (uint32_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->has_work);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}
