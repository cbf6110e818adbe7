/* The one thread that listens to hosts, keeps time, and makes the callbacks. */
#include "workers/pool/internal.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

enum {
    EVENTS_AT_ONCE = 64,
};

/* Events only record what happened. This works out what follows, until nothing more does.
 * Starting a host takes a while, so it returns the time afterwards. */
static uint64_t reconcile(struct kiln_pool *pool, uint64_t now_ns)
{
    do {
        pool->alarm.due_ns = UINT64_MAX;
        kiln_supervisor_recover(pool->supervisor, now_ns);
        struct kiln_trial_request trial = kiln_scheduler_tick(pool->scheduler, now_ns);
        kiln_supervisor_reconcile(pool->supervisor, trial, now_ns);
        now_ns = kiln_now_ns();
    } while (pool->alarm.due_ns == 0);
    kiln_pool_dispatch(pool, now_ns);
    atomic_store(&pool->ready, kiln_supervisor_is_ready(pool->supervisor));
    return now_ns;
}

/* Drops the lock meanwhile. False if there were none to make. */
static bool make_callbacks(struct kiln_pool *pool)
{
    struct kiln_change_list changes;
    kiln_changes_take_finished(kiln_supervisor_changes(pool->supervisor), &changes);
    if (TAILQ_EMPTY(&changes) && !kiln_scheduler_has_completions(pool->scheduler))
        return false;
    struct kiln_completions completions;
    kiln_scheduler_take_completions(pool->scheduler, &completions);
    pthread_mutex_unlock(&pool->lock);
    kiln_pool_complete(&completions);
    kiln_change_list_call_back(&changes);
    pthread_mutex_lock(&pool->lock);
    return true;
}

/* Does what is due. Returns the milliseconds until more is, or -1 when the pool has stopped. */
static int catch_up(struct kiln_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->asleep_until_ns = 0;
    uint64_t now_ns;
    do {
        now_ns = kiln_now_ns();
        if (now_ns >= pool->alarm.due_ns)
            now_ns = reconcile(pool, now_ns);
    } while (make_callbacks(pool));

    int wait_ms = 0;
    if (kiln_supervisor_has_stopped(pool->supervisor)) {
        wait_ms = -1;
    } else if (pool->alarm.due_ns > now_ns) {
        pool->asleep_until_ns = pool->alarm.due_ns;
        wait_ms = (int)kiln_div_up(pool->alarm.due_ns - now_ns, KILN_NS_PER_MS);
    }
    pthread_mutex_unlock(&pool->lock);
    kiln_supervisor_trim_arenas(pool->supervisor, now_ns);
    return wait_ms;
}

/* True if it read a job's result. */
static bool read_message(struct kiln_pool *pool, struct kiln_endpoint *endpoint)
{
    struct kiln_message message;
    if (!kiln_supervisor_receive(endpoint, &message))
        return false;
    pthread_mutex_lock(&pool->lock);
    pool->asleep_until_ns = 0;
    uint64_t now_ns = kiln_now_ns();
    kiln_pool_deliver(pool, &message, now_ns);
    kiln_outbox_collect(pool);
    kiln_pool_dispatch(pool, now_ns);
    kiln_outbox_unlock_and_send(pool);
    kiln_fds_close(&message.fds);
    return message.size == sizeof message.event && message.event.kind == KILN_WORKER_EVENT_RESULT;
}

/* Waking a worker is the costliest part of a small job. When its results are read together, its
 * next jobs follow each other closely enough to wake it once. */
static void read_messages(struct kiln_pool *pool, struct kiln_endpoint *endpoint)
{
    for (int i = 0; i < KILN_MAX_WORKER_STREAMS; i++)
        if (!read_message(pool, endpoint))
            break;
}

void *kiln_pool_loop(void *pool_argument)
{
    struct kiln_pool *pool = pool_argument;
    pthread_setname_np(pthread_self(), "kiln-supervisor");
    for (int wait_ms; (wait_ms = catch_up(pool)) >= 0;) {
        struct epoll_event events[EVENTS_AT_ONCE];
        int count = epoll_wait(pool->epoll, events, EVENTS_AT_ONCE, wait_ms);
        for (int i = 0; i < count; i++) {
            eventfd_t wakes;
            if (events[i].data.ptr)
                read_messages(pool, events[i].data.ptr);
            else
                eventfd_read(pool->wake_fd, &wakes);
        }
    }
    return NULL;
}
