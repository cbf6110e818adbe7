#include "server/async/store_pool.h"

#include "api/problem.h"
#include "core/base/system.h"
#include "server/async/ticker.h"

#include <stdlib.h>
#include <string.h>

enum {
    THREAD_COUNT = 4,
    WATCH_MS = 200,
    WATCH_BATCH = 256,
    STALL_MS = 1000, /* after a failure this slow, queued operations fail without a try */
};

TAILQ_HEAD(operation_list, kiln_store_operation);

struct pool_thread {
    struct kiln_store_pool *pool;
    struct kiln_store *store;
    pthread_t id;
};

struct kiln_store_pool {
    struct kiln_async *async;
    struct pool_thread threads[THREAD_COUNT];
    size_t started;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct operation_list operations;
    struct operation_list due;
    struct operation_list waiting;
    uint64_t watch_ns; /* when the waiting operations are next looked at */
    bool is_watching;
    uint64_t stalled_ns;
    bool is_stopping;
};

/* With the lock. */
static void make_due(struct kiln_store_pool *pool, struct kiln_store_operation *operation)
{
    operation->is_waiting = operation->is_notified = false;
    operation->due_ns = kiln_now_ns();
    TAILQ_INSERT_TAIL(&pool->due, operation, queue_link);
    pthread_cond_signal(&pool->changed);
}

/* With the lock. */
static void make_wait(struct kiln_store_pool *pool, struct kiln_store_operation *operation)
{
    if (operation->is_notified || pool->is_stopping) {
        make_due(pool, operation);
        return;
    }
    if (TAILQ_EMPTY(&pool->waiting)) {
        pool->watch_ns = kiln_now_ns() + WATCH_MS * KILN_NS_PER_MS;
        pthread_cond_broadcast(&pool->changed); /* idle threads wait without a timeout */
    }
    operation->is_waiting = true;
    TAILQ_INSERT_TAIL(&pool->waiting, operation, queue_link);
}

/* With the lock. An operation that is running is made due again when it returns. */
static void wake(struct kiln_store_pool *pool, struct kiln_store_operation *operation)
{
    operation->is_notified = true;
    if (operation->is_waiting) {
        TAILQ_REMOVE(&pool->waiting, operation, queue_link);
        make_due(pool, operation);
    }
}

/* Takes a batch from `operations`, and puts each in the queue where it belongs. After a failure of
 * the store, which *err keeps, no job counts as ended. */
static void watch_batch(struct pool_thread *thread, struct operation_list *operations,
                        struct kiln_error *err)
{
    struct kiln_store_pool *pool = thread->pool;
    struct kiln_store_operation *batch[WATCH_BATCH];
    struct kiln_watched_job jobs[WATCH_BATCH];
    bool may_wait[WATCH_BATCH];
    size_t count = 0;
    for (; count < WATCH_BATCH && (batch[count] = TAILQ_FIRST(operations)); count++) {
        TAILQ_REMOVE(operations, batch[count], queue_link);
        jobs[count] = (struct kiln_watched_job){.id = batch[count]->job_id};
    }
    if (err->status == KILN_OK)
        thread->store->ops->watch(thread->store, jobs, count, err);
    for (size_t i = 0; i < count; i++)
        may_wait[i] =
            (jobs[i].is_pending || err->status != KILN_OK) && batch[i]->may_wait(batch[i]);

    pthread_mutex_lock(&pool->lock);
    for (size_t i = 0; i < count; i++) {
        if (may_wait[i])
            make_wait(pool, batch[i]);
        else
            make_due(pool, batch[i]);
    }
    pthread_mutex_unlock(&pool->lock);
}

/* Called with the lock, which it releases while it works. */
static void watch(struct pool_thread *thread)
{
    struct kiln_store_pool *pool = thread->pool;
    struct operation_list operations = TAILQ_HEAD_INITIALIZER(operations);
    TAILQ_CONCAT(&operations, &pool->waiting, queue_link);
    struct kiln_store_operation *operation = NULL;
    TAILQ_FOREACH (operation, &operations, queue_link)
        operation->is_waiting = false;
    pool->is_watching = true;
    pthread_mutex_unlock(&pool->lock);

    struct kiln_error err = {KILN_OK};
    while (!TAILQ_EMPTY(&operations))
        watch_batch(thread, &operations, &err);
    kiln_async_report(pool->async, &err);

    pthread_mutex_lock(&pool->lock);
    pool->is_watching = false;
    pthread_cond_broadcast(&pool->changed);
}

/* With the lock. NULL once there will be no more. */
static struct kiln_store_operation *await_operation(struct pool_thread *thread)
{
    struct kiln_store_pool *pool = thread->pool;
    for (;;) {
        bool needs_watch = !pool->is_watching && !TAILQ_EMPTY(&pool->waiting);
        if (needs_watch && pool->watch_ns <= kiln_now_ns())
            watch(thread);
        else if (pool->is_stopping || !TAILQ_EMPTY(&pool->due))
            return TAILQ_FIRST(&pool->due);
        else if (needs_watch)
            kiln_wait_until(&pool->changed, &pool->lock, pool->watch_ns);
        else
            pthread_cond_wait(&pool->changed, &pool->lock);
    }
}

/* Called with the lock, which it releases while it works. */
static enum kiln_store_next run_operation(struct pool_thread *thread,
                                          struct kiln_store_operation *operation)
{
    struct kiln_store_pool *pool = thread->pool;
    uint64_t started_ns = kiln_now_ns();
    uint64_t errors = pool->async->store_errors;
    operation->is_notified = false;
    pthread_mutex_unlock(&pool->lock);
    enum kiln_store_next next = operation->run(operation, thread->store);
    pthread_mutex_lock(&pool->lock);
    uint64_t now_ns = kiln_now_ns();
    if (pool->async->store_errors != errors && now_ns - started_ns >= STALL_MS * KILN_NS_PER_MS)
        pool->stalled_ns = now_ns;
    return next;
}

static void *run_thread(void *argument)
{
    struct pool_thread *thread = argument;
    struct kiln_store_pool *pool = thread->pool;
    pthread_setname_np(pthread_self(), "kiln-store");
    pthread_mutex_lock(&pool->lock);
    for (struct kiln_store_operation *operation; (operation = await_operation(thread));) {
        TAILQ_REMOVE(&pool->due, operation, queue_link);
        struct kiln_error refusal = {KILN_OK};
        enum kiln_store_next next = KILN_STORE_DONE;
        if (pool->is_stopping)
            kiln_fail_draining(&refusal);
        else if (operation->due_ns >= pool->stalled_ns)
            next = run_operation(thread, operation);
        else if (kiln_now_ns() < operation->retry_until_ns)
            next = KILN_STORE_WAITS;
        else
            kiln_async_fail_unavailable(pool->async, &refusal);

        if (next == KILN_STORE_CONTINUES) {
            make_due(pool, operation);
        } else if (next == KILN_STORE_WAITS) {
            make_wait(pool, operation);
        } else {
            TAILQ_REMOVE(&pool->operations, operation, link);
            pthread_mutex_unlock(&pool->lock);
            operation->end(operation, refusal.status == KILN_OK ? NULL : &refusal);
            pthread_mutex_lock(&pool->lock);
        }
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

enum kiln_status kiln_store_pool_start(struct kiln_async *async, struct kiln_error *err)
{
    struct kiln_store_pool *pool = async->store_pool = malloc(sizeof *pool);
    if (!pool)
        return kiln_fail_memory(err);
    *pool = (struct kiln_store_pool){
        .async = async, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&pool->operations);
    TAILQ_INIT(&pool->due);
    TAILQ_INIT(&pool->waiting);
    for (; pool->started < THREAD_COUNT; pool->started++) {
        struct pool_thread *thread = &pool->threads[pool->started];
        thread->pool = pool;
        if (kiln_store_create(&async->store_options, &thread->store, err) != KILN_OK ||
            kiln_thread_start(&thread->id, run_thread, thread, err) != KILN_OK)
            return err->status;
    }
    return KILN_OK;
}

void kiln_store_pool_stop(struct kiln_store_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->is_stopping = true;
    while (!TAILQ_EMPTY(&pool->waiting))
        wake(pool, TAILQ_FIRST(&pool->waiting));
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    while (pool->started > 0)
        pthread_join(pool->threads[--pool->started].id, NULL);
}

void kiln_store_pool_destroy(struct kiln_store_pool **pool)
{
    kiln_store_pool_stop(*pool);
    for (size_t i = 0; *pool && i < THREAD_COUNT; i++)
        kiln_store_destroy(&(*pool)->threads[i].store);
    free(*pool);
    *pool = NULL;
}

void kiln_store_pool_submit(struct kiln_store_pool *pool, struct kiln_store_operation *operation)
{
    pthread_mutex_lock(&pool->lock);
    bool is_stopping = pool->is_stopping;
    if (!is_stopping) {
        TAILQ_INSERT_TAIL(&pool->operations, operation, link);
        make_due(pool, operation);
    }
    pthread_mutex_unlock(&pool->lock);
    if (is_stopping) {
        struct kiln_error refusal;
        kiln_fail_draining(&refusal);
        operation->end(operation, &refusal);
    }
}

void kiln_store_pool_notify(struct kiln_store_pool *pool, const char *job_id)
{
    struct kiln_store_operation *operation = NULL;
    pthread_mutex_lock(&pool->lock);
    TAILQ_FOREACH (operation, &pool->operations, link)
        if (strcmp(operation->job_id, job_id) == 0)
            wake(pool, operation);
    pthread_mutex_unlock(&pool->lock);
}
