/* The one thread that listens to hosts, keeps time, and makes the callbacks. */
#include "workers/front/front.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

enum {
    EVENTS_AT_ONCE = 64,
};

#define TRIM_PERIOD_NS (5 * KILN_NS_PER_SECOND)

void kiln_supervisor_wake(struct kiln_pool *pool)
{
    if (!pthread_equal(pthread_self(), pool->supervisor))
        eventfd_write(pool->wake_fd, 1);
}

void kiln_supervisor_poke(struct kiln_pool *pool)
{
    if (!pool->stale)
        kiln_supervisor_wake(pool);
    pool->stale = true;
}

void kiln_supervisor_wake_by(struct kiln_pool *pool, uint64_t when_ns)
{
    if (when_ns < pool->wake_ns) {
        pool->wake_ns = when_ns;
        kiln_supervisor_wake(pool);
    }
}

bool kiln_endpoint_listen(struct kiln_pool *pool, struct kiln_endpoint *endpoint)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = endpoint};
    return epoll_ctl(pool->epoll, EPOLL_CTL_ADD, endpoint->socket, &event) == 0;
}

void kiln_endpoint_close(struct kiln_pool *pool, struct kiln_endpoint *endpoint)
{
    /* Closing is not enough while a child that is being started still has a copy. */
    if (endpoint->socket >= 0)
        epoll_ctl(pool->epoll, EPOLL_CTL_DEL, endpoint->socket, NULL);
    kiln_fd_close(&endpoint->socket);
}

/* A post in a planned rebuild counts: it is healthy, and its jobs only wait a moment. */
static bool counts_as_ready(const struct kiln_post *post)
{
    if (post->trial || !post->serving || post->leaving || post->failed)
        return false;
    return kiln_post_state(post) == KILN_STATE_READY || post->recycling;
}

static void publish_readiness(struct kiln_pool *pool)
{
    bool ready = false;
    bool starting = false;
    const struct kiln_post *post;
    TAILQ_FOREACH (post, &pool->posts, link) {
        ready |= counts_as_ready(post);
        starting |= post->generation == 0 && !post->failed;
    }
    pool->started |= !starting;
    atomic_store(&pool->ready, ready && pool->started && !pool->draining);
}

static void review(struct kiln_pool *pool)
{
    do {
        uint64_t now_ns = kiln_now_ns();
        pool->stale = false;
        pool->wake_ns = UINT64_MAX;
        kiln_hosts_review(pool, now_ns);
        kiln_crews_review(pool, now_ns);
        kiln_accounts_review(pool, now_ns);
        kiln_routing_review(pool, now_ns);
        kiln_posts_review(pool, now_ns);
        kiln_hosts_sweep(pool, now_ns);
        kiln_changes_review(pool);
    } while (pool->stale);
    kiln_dispatch(pool);
    publish_readiness(pool);
}

static void make_callbacks(struct kiln_pool *pool)
{
    struct kiln_task_list spent = TAILQ_HEAD_INITIALIZER(spent);
    struct kiln_task_list answered = TAILQ_HEAD_INITIALIZER(answered);
    struct kiln_change_list changes = TAILQ_HEAD_INITIALIZER(changes);
    pthread_mutex_lock(&pool->lock);
    TAILQ_CONCAT(&spent, &pool->spent, link);
    TAILQ_CONCAT(&answered, &pool->answered, answer_link);
    TAILQ_CONCAT(&changes, &pool->finished_changes, link);
    pthread_mutex_unlock(&pool->lock);

    /* Bodies first, so that a client's next request finds its allowance free. */
    KILN_FOREACH_SAFE (struct kiln_task, task, &spent, link)
        kiln_task_let_go(task);
    KILN_FOREACH_SAFE (struct kiln_task, task, &answered, answer_link) {
        task->done(task->user, &task->outcome);
        kiln_task_release(&task);
    }
    KILN_FOREACH_SAFE (struct kiln_pending_change, change, &changes, link) {
        change->done(change->user, &change->error, change->id);
        free(change);
    }
}

/* Only this thread changes the list of hosts, so it may walk it without the lock. */
static void trim_arenas(struct kiln_pool *pool)
{
    uint64_t now_ns = kiln_now_ns();
    if (now_ns < pool->next_trim_ns)
        return;
    pool->next_trim_ns = now_ns + TRIM_PERIOD_NS;
    uint64_t before_ns = now_ns > TRIM_PERIOD_NS ? now_ns - TRIM_PERIOD_NS : 0;
    kiln_arena_trim(pool->bodies, before_ns);
    const struct kiln_host *host;
    TAILQ_FOREACH (host, &pool->hosts, link) {
        kiln_arena_trim(host->bodies, before_ns);
        if (host->replies)
            kiln_arena_trim(host->replies, before_ns);
    }
}

static bool has_callbacks(const struct kiln_pool *pool)
{
    return !TAILQ_EMPTY(&pool->spent) || !TAILQ_EMPTY(&pool->answered) ||
           !TAILQ_EMPTY(&pool->finished_changes);
}

/* Does what is due. Returns the milliseconds until more is, or -1 when the pool has stopped. */
static int catch_up(struct kiln_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    for (;;) {
        if (pool->stale || kiln_now_ns() >= pool->wake_ns)
            review(pool);
        if (!has_callbacks(pool))
            break;
        pthread_mutex_unlock(&pool->lock);
        make_callbacks(pool);
        pthread_mutex_lock(&pool->lock);
    }

    uint64_t now_ns = kiln_now_ns();
    int wait_ms = 0;
    if (pool->stopping && TAILQ_EMPTY(&pool->posts) && TAILQ_EMPTY(&pool->hosts) &&
        TAILQ_EMPTY(&pool->changes))
        wait_ms = -1;
    else if (!pool->stale && pool->wake_ns > now_ns)
        wait_ms = (int)kiln_div_up(pool->wake_ns - now_ns, KILN_NS_PER_MS);
    pthread_mutex_unlock(&pool->lock);
    return wait_ms;
}

void *kiln_supervise(void *pool_argument)
{
    struct kiln_pool *pool = pool_argument;
    pthread_setname_np(pthread_self(), "kiln-supervisor");
    for (int wait_ms; (wait_ms = catch_up(pool)) >= 0;) {
        trim_arenas(pool);
        struct epoll_event events[EVENTS_AT_ONCE];
        int count = epoll_wait(pool->epoll, events, EVENTS_AT_ONCE, wait_ms);
        for (int i = 0; i < count; i++) {
            const struct kiln_endpoint *endpoint = events[i].data.ptr;
            eventfd_t wakes;
            if (!endpoint)
                eventfd_read(pool->wake_fd, &wakes);
            else if (endpoint->worker)
                kiln_worker_listen(pool, endpoint->worker);
            else
                kiln_host_listen(pool, endpoint->host);
        }
    }
    return NULL;
}
