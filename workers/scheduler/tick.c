/* Goes over every task when the alarm is due: deadlines, hangs, and targets that came or went. */
#include "workers/scheduler/internal.h"

/* While a task waits for memory, time alone can change what it may have. */
#define MEMORY_REVIEW_NS (100 * KILN_NS_PER_MS)

static void abort_with(struct kiln_scheduler *scheduler, struct kiln_sched_task *task,
                       enum kiln_status status, const char *detail, uint64_t now_ns)
{
    struct kiln_error err;
    kiln_fail(&err, status, "%s", detail);
    kiln_scheduler_abort(scheduler, task, &err, now_ns);
}

static void check_running(struct kiln_scheduler *scheduler, struct kiln_sched_task *task,
                          uint64_t now_ns)
{
    struct kiln_alarm *alarm = scheduler->setup.alarm;
    uint64_t load_expiry_ns = task->attempt.started_ns + KILN_DEVICE_LOAD_EXPIRY_NS;
    if (now_ns >= load_expiry_ns)
        kiln_placement_drop_load(&scheduler->placement, task);
    else if (task->attempt.load.work_ns > 0)
        kiln_alarm_set_by(alarm, load_expiry_ns);

    if (task->state == KILN_TASK_CANCELLING) {
        if (task->attempt.worker->state != KILN_WORKER_LOST)
            kiln_alarm_set_by(alarm, task->attempt.hung_ns);
    } else if (scheduler->stopping) {
        abort_with(scheduler, task, KILN_DRAINING,
                   "The server shut down before the job ended. Try again.", now_ns);
        kiln_alarm_mark_dirty(alarm); /* it counts as hung at once */
    } else if (task->deadline_ns <= now_ns) {
        abort_with(scheduler, task, KILN_DEADLINE_EXCEEDED,
                   "The job's time ran out while it ran. Raise `timeout_ms`, or ask for less.",
                   now_ns);
    } else {
        kiln_alarm_set_by(alarm, task->deadline_ns);
    }
}

/* Accepted work is finished: a leaving target stays for the tasks that nothing else can run. */
static bool fall_back_on_leaving(struct kiln_scheduler *scheduler, struct kiln_sched_task *task)
{
    if (!kiln_placement_need_leaving(&scheduler->placement, task))
        return false;
    task->affinity = KILN_AFFINITY_LEAVING;
    if (task->state == KILN_TASK_QUEUED) {
        kiln_queue_remove(&scheduler->queue, task);
        kiln_scheduler_enqueue(scheduler, task);
    }
    return true;
}

static void check_targets(struct kiln_scheduler *scheduler, struct kiln_sched_task *task,
                          struct kiln_trial_request *trial, uint64_t now_ns)
{
    struct kiln_error err;
    if (kiln_placement_check(&scheduler->placement, task->tenant, task->devices, &err) != KILN_OK) {
        if (!fall_back_on_leaving(scheduler, task))
            kiln_scheduler_abort(scheduler, task, &err, now_ns);
        return;
    }
    if (task->affinity == KILN_AFFINITY_LEAVING)
        task->affinity = task->crashes > 0 ? KILN_AFFINITY_TRIAL : KILN_AFFINITY_ORDINARY;
    if (kiln_placement_affinity(task) == KILN_AFFINITY_TRIAL &&
        !kiln_placement_need_trial(&scheduler->placement, task, trial)) {
        /* The device takes no second process, as in exclusive mode, so the ordinary host must do.
         */
        kiln_strikes_end_slowing(&task->tenant->strikes, UINT64_MAX);
        task->affinity = KILN_AFFINITY_ORDINARY;
    }
}

static void check_waiting(struct kiln_scheduler *scheduler, struct kiln_task_list *tasks,
                          struct kiln_trial_request *trial, uint64_t now_ns)
{
    KILN_FOREACH_SAFE (struct kiln_sched_task, task, tasks, link) {
        if (scheduler->stopping) {
            abort_with(scheduler, task, KILN_DRAINING,
                       "The server shut down before the job's turn. Try again.", now_ns);
        } else if (task->deadline_ns <= now_ns) {
            abort_with(scheduler, task, KILN_DEADLINE_EXCEEDED,
                       "The job's time ran out while it waited for a worker. Raise `timeout_ms`, "
                       "or send fewer jobs at once.",
                       now_ns);
        } else {
            kiln_alarm_set_by(scheduler->setup.alarm, task->deadline_ns);
            if (task->needed_bytes > 0)
                kiln_alarm_set_by(scheduler->setup.alarm, now_ns + MEMORY_REVIEW_NS);
            check_targets(scheduler, task, trial, now_ns);
        }
    }
}

struct kiln_trial_request kiln_scheduler_tick(struct kiln_scheduler *scheduler, uint64_t now_ns)
{
    struct kiln_sched_task *task;
    for (struct kiln_running_walk walk = kiln_running_walk(&scheduler->placement);
         (task = kiln_running_next(&walk));)
        check_running(scheduler, task, now_ns);

    struct kiln_trial_request trial = {0};
    kiln_placement_forget_needs(&scheduler->placement);
    struct kiln_tenant_queue *tenant;
    TAILQ_FOREACH (tenant, &scheduler->tenants.all, link) {
        kiln_strikes_end_slowing(&tenant->strikes, now_ns);
        if (kiln_strikes_is_slowed(&tenant->strikes))
            kiln_alarm_set_by(scheduler->setup.alarm, tenant->strikes.slowed_until_ns);
        check_waiting(scheduler, &tenant->tasks, &trial, now_ns);
    }
    check_waiting(scheduler, &scheduler->queue.deferred, &trial, now_ns);
    kiln_scheduler_review_memory(scheduler, now_ns);
    return trial;
}

/* A short `timeout_ms` ends only the wait for the answer. It takes more than that to end a host. */
const struct kiln_sched_task *kiln_scheduler_take_hung(struct kiln_scheduler *scheduler,
                                                       uint64_t now_ns)
{
    const struct kiln_worker *worker;
    TAILQ_FOREACH (worker, &scheduler->placement.workers, link) {
        for (uint32_t slot = 0; worker->state != KILN_WORKER_LOST && slot < worker->streams;
             slot++) {
            const struct kiln_sched_task *task = worker->slots[slot];
            if (!task || task->state != KILN_TASK_CANCELLING)
                continue;
            if (scheduler->stopping)
                return task;
            if (task->attempt.hung_ns <= now_ns) {
                kiln_scheduler_strike(scheduler, task, now_ns);
                return task;
            }
        }
    }
    return NULL;
}
