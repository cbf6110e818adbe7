/* What a tick does while tasks wait for memory. The rules are in memory.h and eviction.h. */
#include "workers/scheduler/eviction.h"
#include "workers/scheduler/internal.h"

/* How long freed memory stays promised after the evicted tasks end, if its task has no slot yet. */
#define PROMISE_NS KILN_NS_PER_SECOND

static void review_running(struct kiln_scheduler *scheduler, uint64_t now_ns)
{
    struct kiln_memory_grants *grants = &scheduler->memory;
    struct kiln_sched_task *task;
    for (struct kiln_running_walk walk = kiln_running_walk(&scheduler->placement);
         (task = kiln_running_next(&walk));) {
        if (now_ns >= task->attempt.started_ns + KILN_LONG_GRANT_NS)
            kiln_memory_mark_long(grants, task);
        if (task->attempt.is_evicted)
            scheduler->promise_ends_ns = now_ns + PROMISE_NS;
    }
    if (now_ns >= scheduler->promise_ends_ns)
        kiln_memory_promise(grants, NULL);
}

static void make_room(struct kiln_scheduler *scheduler, const struct kiln_sched_task *waiter,
                      uint64_t now_ns)
{
    struct kiln_sched_task *victim =
        kiln_eviction_choose(&scheduler->placement, &scheduler->memory, waiter, now_ns);
    if (!victim)
        return;
    kiln_memory_promise(&scheduler->memory, waiter);
    scheduler->promise_ends_ns = now_ns + PROMISE_NS;
    for (; victim; victim = victim->attempt.next_victim)
        kiln_scheduler_evict(scheduler, victim, now_ns);
}

/* A background task is in no hurry, so no work is thrown away for it. Nor is any for a task that
 * could not start even then. */
static bool may_evict(const struct kiln_scheduler *scheduler, const struct kiln_sched_task *task)
{
    return task->background_timeout_ms == 0 && !kiln_task_is_answered(task) &&
           !kiln_replies_must_wait(scheduler->setup.bytes, task);
}

static void review_waiting(struct kiln_scheduler *scheduler, struct kiln_sched_task *task,
                           uint64_t now_ns)
{
    if (task->needed_bytes == 0)
        return;
    if (task->waits_since_ns == 0)
        task->waits_since_ns = now_ns;
    if (now_ns >= task->waits_since_ns + KILN_EVICTION_WAIT_NS && !scheduler->memory.promised &&
        may_evict(scheduler, task))
        make_room(scheduler, task, now_ns);
}

void kiln_scheduler_review_memory(struct kiln_scheduler *scheduler, uint64_t now_ns)
{
    review_running(scheduler, now_ns);
    struct kiln_sched_task *task;
    TAILQ_FOREACH (task, &scheduler->queue.deferred, link)
        review_waiting(scheduler, task, now_ns);
    for (const struct kiln_tenant_queue *tenant = kiln_queue_first_tenant(&scheduler->queue);
         tenant; tenant = kiln_queue_next_tenant(tenant))
        review_waiting(scheduler, TAILQ_FIRST(&tenant->tasks), now_ns);
}
