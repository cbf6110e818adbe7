/* Creating, inspecting, changing and ending a pool. */
#include "core/base/machine.h"
#include "core/base/memory_budget.h"
#include "workers/discovery.h"
#include "workers/pool/internal.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

enum {
    DEFAULT_MAX_QUEUED = 1024,
    DEFAULT_HANG_TIMEOUT_MS = 60000,
};

static enum kiln_status settle_options(struct kiln_pool_options *options, struct kiln_error *err)
{
    if (options->workers > KILN_MAX_DEVICE_WORKERS)
        return kiln_fail_param(err, "workers", "A device has at most %d workers.",
                               KILN_MAX_DEVICE_WORKERS);
    if (options->streams > KILN_MAX_WORKER_STREAMS)
        return kiln_fail_param(err, "streams", "A worker has at most %d streams.",
                               KILN_MAX_WORKER_STREAMS);
    if (!options->devices)
        options->devices = "auto";
    if (!options->max_queued)
        options->max_queued = DEFAULT_MAX_QUEUED;
    if (!options->max_queued_bytes)
        options->max_queued_bytes = kiln_memory_budget_read().queued_bytes;
    if (!options->max_decoded_bytes)
        options->max_decoded_bytes = kiln_memory_budget_read().decoded_bytes;
    if (!options->hang_timeout_ms)
        options->hang_timeout_ms = DEFAULT_HANG_TIMEOUT_MS;
    return KILN_OK;
}

static enum kiln_status open_events(struct kiln_pool *pool, struct kiln_error *err)
{
    pool->epoll = epoll_create1(EPOLL_CLOEXEC);
    pool->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct epoll_event wake = {.events = EPOLLIN};
    if (pool->epoll < 0 || pool->wake_fd < 0 ||
        epoll_ctl(pool->epoll, EPOLL_CTL_ADD, pool->wake_fd, &wake) != 0)
        return kiln_fail_system(err, "set up the supervisor's events");
    return KILN_OK;
}

static enum kiln_status create_parts(struct kiln_pool *pool, uint64_t devices,
                                     struct kiln_error *err)
{
    uint32_t cores = kiln_usable_cores();
    pool->bytes.bound = pool->options.max_queued_bytes;
    pool->scheduler = kiln_scheduler_create(&(struct kiln_scheduler_setup){
        .options = &pool->options,
        .inventory = &pool->inventory,
        .bytes = &pool->bytes,
        .alarm = &pool->alarm,
        .codec_threads = cores,
    });
    if (!pool->scheduler)
        return kiln_fail_memory(err);
    struct kiln_supervisor_shared shared = {.options = &pool->options,
                                            .inventory = &pool->inventory,
                                            .scheduler = pool->scheduler,
                                            .alarm = &pool->alarm,
                                            .common_bodies = pool->common_bodies,
                                            .cores = cores,
                                            .epoll = pool->epoll};
    return kiln_supervisor_create(&shared, devices, &pool->supervisor, err);
}

/* Signals are left to the caller's threads. */
static enum kiln_status start_thread(struct kiln_pool *pool, struct kiln_error *err)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    enum kiln_status status = kiln_thread_start(&pool->thread, kiln_pool_loop, pool, err);
    pool->must_join = status == KILN_OK;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

enum kiln_status kiln_pool_create(const struct kiln_pool_options *options, struct kiln_pool **out,
                                  struct kiln_error *err)
{
    struct kiln_pool *pool = *out = malloc(sizeof *pool);
    if (!pool)
        return kiln_fail_memory(err);
    /* The lock is held briefly and often, so a waiter spins a little before it sleeps. */
    *pool = (struct kiln_pool){.options = *options,
                               .epoll = -1,
                               .wake_fd = -1,
                               .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                               .outbox.sending = PTHREAD_MUTEX_INITIALIZER};

    uint64_t devices = 0;
    enum kiln_status status = settle_options(&pool->options, err);
    if (status == KILN_OK)
        status = open_events(pool, err);
    if (status == KILN_OK)
        status = kiln_body_arena_create(&pool->options, &pool->common_bodies, err);
    if (status == KILN_OK) {
        kiln_discover(pool->options.sandbox, &pool->inventory);
        status = kiln_inventory_select(&pool->inventory, pool->options.devices, &devices, err);
    }
    pool->options.devices = NULL; /* the caller's string */
    if (status == KILN_OK)
        status = create_parts(pool, devices, err);
    if (status == KILN_OK)
        status = start_thread(pool, err);
    if (status != KILN_OK)
        kiln_pool_destroy(out);
    return status;
}

bool kiln_pool_ready(const struct kiln_pool *pool)
{
    return atomic_load(&pool->ready);
}

const struct kiln_inventory *kiln_pool_inventory(const struct kiln_pool *pool)
{
    return &pool->inventory;
}

struct kiln_snapshot *kiln_pool_snapshot(struct kiln_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    size_t contexts = kiln_supervisor_context_count(pool->supervisor);
    size_t tenants = kiln_scheduler_tenant_count(pool->scheduler);
    struct kiln_snapshot *snapshot =
        calloc(1, sizeof *snapshot + contexts * sizeof *snapshot->contexts +
                      tenants * sizeof *snapshot->tenants);
    if (snapshot) {
        snapshot->contexts = (struct kiln_context_view *)(snapshot + 1);
        snapshot->tenants = (struct kiln_tenant_view *)(snapshot->contexts + contexts);
        kiln_supervisor_view(pool->supervisor, snapshot);
        kiln_scheduler_view(pool->scheduler, snapshot); /* adds to the devices' counters */
    }
    pthread_mutex_unlock(&pool->lock);
    return snapshot;
}

struct kiln_tenant_view kiln_pool_view_tenant(struct kiln_pool *pool, const char *id)
{
    pthread_mutex_lock(&pool->lock);
    struct kiln_tenant_view view = kiln_scheduler_view_tenant(pool->scheduler, id);
    pthread_mutex_unlock(&pool->lock);
    return view;
}

void kiln_pool_collect_costs(struct kiln_pool *pool, struct kiln_bytes *out)
{
    pthread_mutex_lock(&pool->lock);
    kiln_scheduler_collect_costs(pool->scheduler, out);
    pthread_mutex_unlock(&pool->lock);
}

enum kiln_status kiln_pool_change(struct kiln_pool *pool, const struct kiln_change *change,
                                  struct kiln_error *err)
{
    pthread_mutex_lock(&pool->lock);
    enum kiln_status status =
        kiln_changes_add(kiln_supervisor_changes(pool->supervisor), change, err);
    kiln_pool_unlock_and_wake(pool);
    return status;
}

enum kiln_status kiln_pool_dedicate(struct kiln_pool *pool,
                                    const struct kiln_dedicated_context *plan, size_t count,
                                    bool needs_shared, struct kiln_error *err)
{
    pthread_mutex_lock(&pool->lock);
    enum kiln_status status =
        kiln_supervisor_dedicate(pool->supervisor, plan, count, needs_shared, err);
    atomic_store(&pool->ready, kiln_supervisor_is_ready(pool->supervisor));
    kiln_pool_unlock_and_wake(pool);
    return status;
}

void kiln_pool_remove_tenant(struct kiln_pool *pool, const char *id)
{
    pthread_mutex_lock(&pool->lock);
    uint64_t now_ns = kiln_now_ns();
    kiln_scheduler_remove_tenant(pool->scheduler, id, now_ns);
    kiln_pool_dispatch(pool, now_ns);
    kiln_pool_unlock_and_wake(pool);
}

void kiln_pool_revive_tenant(struct kiln_pool *pool, const char *id)
{
    pthread_mutex_lock(&pool->lock);
    kiln_scheduler_revive_tenant(pool->scheduler, id);
    kiln_pool_unlock_and_wake(pool);
}

void kiln_pool_drain(struct kiln_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    atomic_store(&pool->ready, false);
    kiln_supervisor_enter(pool->supervisor, KILN_PHASE_DRAINING);
    kiln_pool_unlock_and_wake(pool);
}

void kiln_pool_stop(struct kiln_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    atomic_store(&pool->ready, false);
    kiln_scheduler_stop(pool->scheduler);
    kiln_supervisor_enter(pool->supervisor, KILN_PHASE_STOPPING);
    bool must_join = pool->must_join;
    pool->must_join = false;
    kiln_pool_unlock_and_wake(pool);
    if (must_join)
        pthread_join(pool->thread, NULL);
}

void kiln_pool_destroy(struct kiln_pool **pool_pointer)
{
    struct kiln_pool *pool = *pool_pointer;
    *pool_pointer = NULL;
    if (!pool)
        return;
    if (pool->supervisor)
        kiln_pool_stop(pool);
    kiln_supervisor_destroy(&pool->supervisor);
    kiln_scheduler_destroy(&pool->scheduler);
    kiln_arena_release(&pool->common_bodies);
    kiln_fd_close(&pool->epoll);
    kiln_fd_close(&pool->wake_fd);
    pthread_mutex_destroy(&pool->lock);
    pthread_mutex_destroy(&pool->outbox.sending);
    free(pool);
}
