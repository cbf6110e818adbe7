#include "workers/scheduler/eviction.h"

/* From a task's start, by the number of its evictions so far. */
static const uint64_t protection_ns[KILN_MAX_EVICTIONS] = {0, 3 * KILN_NS_PER_SECOND,
                                                           KILN_LONG_GRANT_NS};

static bool is_leaving(const struct kiln_sched_task *task)
{
    return task->state == KILN_TASK_CANCELLING || task->attempt.is_recalled;
}

/* Counts what each tenant would keep if nothing were evicted, and returns the sum. */
static uint64_t count_staying(const struct kiln_placement *placement,
                              struct kiln_tenant_queue *waiting_tenant)
{
    waiting_tenant->staying_bytes = 0;
    struct kiln_sched_task *task;
    for (struct kiln_running_walk walk = kiln_running_walk(placement);
         (task = kiln_running_next(&walk));) {
        task->tenant->staying_bytes = 0;
        task->attempt.is_chosen = false;
    }
    uint64_t all_bytes = 0;
    for (struct kiln_running_walk walk = kiln_running_walk(placement);
         (task = kiln_running_next(&walk));) {
        uint64_t bytes = is_leaving(task) ? 0 : kiln_memory_main_grant_bytes(task);
        task->tenant->staying_bytes += bytes;
        all_bytes += bytes;
    }
    return all_bytes;
}

/* Of the tenant that holds most, the largest task, so that few are stopped. Of equal tasks, the
 * one that has done least. */
static bool goes_before(const struct kiln_sched_task *a, const struct kiln_sched_task *b)
{
    if (a->tenant->staying_bytes != b->tenant->staying_bytes)
        return a->tenant->staying_bytes > b->tenant->staying_bytes;
    if (a->attempt.granted_bytes != b->attempt.granted_bytes)
        return a->attempt.granted_bytes > b->attempt.granted_bytes;
    return a->attempt.started_ns > b->attempt.started_ns;
}

/* Among the tenants that hold more than `level_bytes`. */
static struct kiln_sched_task *find_victim(const struct kiln_placement *placement,
                                           uint64_t level_bytes)
{
    struct kiln_sched_task *best = NULL;
    struct kiln_sched_task *task;
    for (struct kiln_running_walk walk = kiln_running_walk(placement);
         (task = kiln_running_next(&walk));) {
        if (task->tenant->staying_bytes > level_bytes && kiln_memory_main_grant_bytes(task) > 0 &&
            !is_leaving(task) && !task->attempt.is_chosen && (!best || goes_before(task, best)))
            best = task;
    }
    return best;
}

struct kiln_sched_task *kiln_eviction_choose(const struct kiln_placement *placement,
                                             const struct kiln_memory_grants *grants,
                                             const struct kiln_sched_task *waiter, uint64_t now_ns)
{
    uint64_t wanted_bytes = count_staying(placement, waiter->tenant) + waiter->needed_bytes;
    uint64_t level_bytes = waiter->tenant->staying_bytes + waiter->needed_bytes;
    struct kiln_sched_task *victims = NULL;
    while (wanted_bytes > grants->main_bytes) {
        struct kiln_sched_task *task = find_victim(placement, level_bytes);
        if (!task || now_ns < task->attempt.started_ns + protection_ns[task->evictions])
            return NULL;
        task->attempt.is_chosen = true;
        task->attempt.next_victim = victims;
        victims = task;
        task->tenant->staying_bytes -= task->attempt.granted_bytes;
        wanted_bytes -= task->attempt.granted_bytes;
    }
    return victims;
}
