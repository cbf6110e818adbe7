/* A task's moves between the queue, a worker and its end. */
#include "workers/log.h"
#include "workers/scheduler/eviction.h"
#include "workers/scheduler/internal.h"

#include <inttypes.h>
#include <stdlib.h>

/* A task is charged as it runs once it is this old. */
#define LONG_TASK_NS (20 * KILN_NS_PER_MS)

/* A trim costs every tenant its warm buffers. One that did not help is not repeated for so long. */
#define TRIM_PAUSE_NS (60 * KILN_NS_PER_SECOND)

static void transition(struct kiln_sched_task *task, enum kiln_task_event event)
{
    if (!kiln_task_transition(task, event))
        abort();
}

/* For the two events that can answer a task, or leave it done. */
static void conclude(struct kiln_scheduler *scheduler, struct kiln_sched_task *task,
                     enum kiln_task_event event, const struct kiln_error *err, uint64_t now_ns)
{
    if (!kiln_task_is_answered(task)) {
        uint64_t started_ns =
            task->attempts > 0 ? task->attempt.started_ns + task->attempt.queued_ns : now_ns;
        task->summary = (struct kiln_task_summary){.attempts = task->attempts,
                                                   .queue_ns = started_ns - task->submitted_ns,
                                                   .run_ns = now_ns - started_ns};
        if (err)
            *task->error = *err;
        TAILQ_INSERT_TAIL(&scheduler->completions.answered, task, answer_link);
    }
    transition(task, event);
    if (task->state == KILN_TASK_DONE)
        TAILQ_INSERT_TAIL(&scheduler->completions.done, task, link);
}

void kiln_scheduler_enqueue(struct kiln_scheduler *scheduler, struct kiln_sched_task *task)
{
    bool takes_turns = task->affinity == KILN_AFFINITY_ORDINARY && task->memory_failures == 0 &&
                       !kiln_task_is_answered(task);
    transition(task, takes_turns ? KILN_TASK_ENQUEUE : KILN_TASK_DEFER);
    kiln_queue_add(&scheduler->queue, task);
    kiln_alarm_set_by(scheduler->setup.alarm, task->deadline_ns);
    if (kiln_placement_affinity(task) == KILN_AFFINITY_TRIAL)
        kiln_alarm_mark_dirty(scheduler->setup.alarm); /* the tick finds it a trial target */
}

static void grant_room(struct kiln_scheduler *scheduler, struct kiln_sched_task *task)
{
    const struct kiln_placement *placement = &scheduler->placement;
    uint32_t slots = KILN_MAX(placement->slots - placement->spares, 1);
    kiln_memory_grant(&scheduler->memory, task, slots);
    kiln_replies_reserve(scheduler->setup.bytes, task, slots);
}

void kiln_scheduler_start(struct kiln_scheduler *scheduler, struct kiln_sched_task *task,
                          struct kiln_choice choice, uint64_t now_ns)
{
    const struct kiln_worker *worker = choice.worker;
    struct kiln_alarm *alarm = scheduler->setup.alarm;
    kiln_queue_start(&scheduler->queue, task, worker->device, kiln_worker_is_shared(worker));
    kiln_placement_assign(&scheduler->placement, task, choice, now_ns);
    grant_room(scheduler, task);
    transition(task, KILN_TASK_START);
    task->attempts++;
    task->attempt.started_ns = now_ns;
    task->attempt.queued_ns = 0;
    task->attempt.is_recalled = false;
    task->attempt.is_evicted = false;
    task->attempt.hung_ns = now_ns + kiln_scheduler_hang_timeout_ns(scheduler);

    if (task->attempt.load.work_ns > 0)
        kiln_alarm_set_by(alarm, now_ns + KILN_DEVICE_LOAD_EXPIRY_NS);
    if (task->affinity == KILN_AFFINITY_LEAVING)
        kiln_alarm_mark_dirty(alarm); /* it may be the last task that its target was staying for */
}

/* An estimate of a running task's cost: its slot's share of its worker's time. */
static uint64_t cost_so_far_ns(const struct kiln_scheduler *scheduler,
                               const struct kiln_sched_task *task, uint64_t now_ns)
{
    const struct kiln_worker *worker = task->attempt.worker;
    bool is_gpu = scheduler->setup.inventory->devices[worker->device].is_gpu;
    return (now_ns - task->attempt.started_ns) / (is_gpu ? kiln_worker_ordinary_slots(worker) : 1);
}

void kiln_scheduler_charge_long_tasks(struct kiln_scheduler *scheduler, uint64_t now_ns)
{
    if (now_ns < scheduler->long_tasks_charged_ns + KILN_NS_PER_MS)
        return;
    scheduler->long_tasks_charged_ns = now_ns;
    struct kiln_sched_task *task;
    for (struct kiln_running_walk walk = kiln_running_walk(&scheduler->placement);
         (task = kiln_running_next(&walk));) {
        if (now_ns < task->attempt.started_ns + LONG_TASK_NS)
            continue;
        uint64_t cost_ns = cost_so_far_ns(scheduler, task, now_ns);
        if (cost_ns > task->attempt.charged_ns)
            kiln_queue_revise(&scheduler->queue, task, cost_ns);
    }
}

static void leave_slot(struct kiln_scheduler *scheduler, struct kiln_sched_task *task)
{
    struct kiln_worker *worker = task->attempt.worker;
    worker->unsent_cancels &= ~(1U << task->attempt.slot);
    worker->unsent_grants &= ~(1U << task->attempt.slot);
    kiln_memory_release(&scheduler->memory, task);
    kiln_replies_unreserve(scheduler->setup.bytes, task);
    kiln_placement_unassign(&scheduler->placement, task);
}

/* Frees the task's slot and memory, and charges its tenant. */
static void end_attempt(struct kiln_scheduler *scheduler, struct kiln_sched_task *task,
                        const struct kiln_measurement *measured, uint64_t now_ns)
{
    const struct kiln_worker *worker = task->attempt.worker;
    uint64_t held_ns = now_ns - task->attempt.started_ns;
    task->attempt.queued_ns = measured ? KILN_MIN(measured->usage.queued_ns, held_ns) : 0;
    struct kiln_charge charge = {.device = &scheduler->setup.inventory->devices[worker->device],
                                 .held_ns = held_ns - task->attempt.queued_ns,
                                 .measured = measured};
    if (charge.device->is_gpu)
        charge.capacity =
            kiln_placement_capacity(&scheduler->placement, worker, scheduler->setup.codec_threads);
    uint64_t cost_ns =
        kiln_accounting_charge(&scheduler->accounting, &task->tenant->usage, &charge);
    kiln_tenant_table_mark_charged(&scheduler->tenants, task->tenant);
    kiln_queue_settle(&scheduler->queue, task, cost_ns);
    leave_slot(scheduler, task);
}

void kiln_scheduler_finish(struct kiln_scheduler *scheduler, struct kiln_sched_task *task,
                           const struct kiln_measurement *measured, uint64_t now_ns)
{
    scheduler->counters[task->attempt.device].done += measured != NULL;
    end_attempt(scheduler, task, measured, now_ns);
    conclude(scheduler, task, KILN_TASK_FINISH, NULL, now_ns);
}

static void send_cancel(struct kiln_scheduler *scheduler, const struct kiln_attempt *attempt)
{
    attempt->worker->unsent_grants &= ~(1U << attempt->slot);
    attempt->worker->unsent_cancels |= 1U << attempt->slot;
    scheduler->has_unsent = true;
}

static void cancel_on_worker(struct kiln_scheduler *scheduler, struct kiln_sched_task *task,
                             uint64_t now_ns)
{
    struct kiln_attempt *attempt = &task->attempt;
    /* However old the job is, its worker has had no reason to end it until now. */
    attempt->hung_ns =
        KILN_MAX(attempt->hung_ns, now_ns + kiln_scheduler_hang_timeout_ns(scheduler) / 2);
    kiln_alarm_set_by(scheduler->setup.alarm, attempt->hung_ns);
    if (!attempt->is_recalled)
        send_cancel(scheduler, attempt);
}

void kiln_scheduler_abort(struct kiln_scheduler *scheduler, struct kiln_sched_task *task,
                          const struct kiln_error *err, uint64_t now_ns)
{
    if (task->state == KILN_TASK_CANCELLING || task->state == KILN_TASK_DONE)
        return;
    if (task == scheduler->memory.promised)
        kiln_memory_promise(&scheduler->memory, NULL);
    if (kiln_task_is_waiting(task))
        kiln_queue_remove(&scheduler->queue, task);
    else
        cancel_on_worker(scheduler, task, now_ns);
    conclude(scheduler, task, KILN_TASK_ABORT, err, now_ns);
}

bool kiln_scheduler_request_memory(struct kiln_scheduler *scheduler, struct kiln_sched_task *task,
                                   uint64_t bytes, uint64_t reply_bytes, uint64_t now_ns)
{
    struct kiln_attempt *attempt = &task->attempt;
    if (bytes == 0 || (attempt->is_recalled && !attempt->is_evicted))
        return false;
    if (task->state == KILN_TASK_CANCELLING || attempt->is_evicted)
        return true; /* the request crossed a cancel, which ends the worker's wait */
    kiln_replies_want(scheduler->setup.bytes, task, reply_bytes);
    struct kiln_error err;
    if (kiln_memory_request(&scheduler->memory, task, bytes, &err) != KILN_OK) {
        kiln_scheduler_abort(scheduler, task, &err, now_ns);
    } else if (!kiln_replies_must_wait(scheduler->setup.bytes, task) &&
               kiln_memory_fits(&scheduler->memory, task)) {
        grant_room(scheduler, task);
        attempt->worker->unsent_grants |= 1U << attempt->slot;
        scheduler->has_unsent = true;
    } else {
        attempt->is_recalled = true;
        send_cancel(scheduler, attempt);
    }
    return true;
}

void kiln_scheduler_evict(struct kiln_scheduler *scheduler, struct kiln_sched_task *task,
                          uint64_t now_ns)
{
    struct kiln_attempt *attempt = &task->attempt;
    attempt->is_evicted = true;
    scheduler->counters[attempt->device].evictions++;
    if (task->evictions + 1 < KILN_MAX_EVICTIONS) {
        task->evictions++;
        attempt->is_recalled = true;
        send_cancel(scheduler, attempt);
        return;
    }
    struct kiln_error err;
    kiln_fail(&err, KILN_OUT_OF_MEMORY,
              "The job was stopped %d times, because your jobs held more than your share of the "
              "memory while other tenants waited for it. It took %" PRIu64 " bytes. Send smaller "
              "or fewer jobs, or try again when the server is less busy.",
              KILN_MAX_EVICTIONS, attempt->granted_bytes);
    kiln_scheduler_abort(scheduler, task, &err, now_ns);
}

/* It counts as never having started, but its tenant's turn pays for the time that it ran. */
bool kiln_scheduler_put_back(struct kiln_scheduler *scheduler, struct kiln_sched_task *task,
                             uint64_t now_ns)
{
    if (!task->attempt.is_recalled || task->state == KILN_TASK_CANCELLING)
        return false;
    kiln_queue_withdraw(&scheduler->queue, task, cost_so_far_ns(scheduler, task, now_ns));
    leave_slot(scheduler, task);
    task->was_put_back = true;
    if (--task->attempts == 0 && task->background_timeout_ms > 0)
        task->deadline_ns = task->queue_deadline_ns;
    kiln_scheduler_enqueue(scheduler, task);
    kiln_alarm_mark_dirty(scheduler->setup.alarm); /* its target may be leaving by now */
    return true;
}

/* Every worker's pool on the device, whichever host it is in. */
static void trim_device(struct kiln_scheduler *scheduler, uint32_t device)
{
    struct kiln_worker *worker;
    TAILQ_FOREACH (worker, &scheduler->placement.workers, link) {
        if (worker->device == device && worker->state == KILN_WORKER_OPEN &&
            worker->trim == KILN_TRIM_NONE) {
            worker->trim = KILN_TRIM_UNSENT;
            scheduler->trims_pending++;
            scheduler->has_unsent = true;
        }
    }
}

bool kiln_scheduler_retry_after_trim(struct kiln_scheduler *scheduler, struct kiln_sched_task *task,
                                     uint64_t now_ns)
{
    if (task->memory_failures > 0)
        task->tenant->trims_again_ns = now_ns + TRIM_PAUSE_NS;
    if (task->memory_failures > 0 || kiln_task_is_answered(task))
        return false;
    task->memory_failures++;
    scheduler->counters[task->attempt.device].memory_retries++;
    end_attempt(scheduler, task, NULL, now_ns);
    kiln_scheduler_enqueue(scheduler, task);
    if (now_ns >= task->tenant->trims_again_ns)
        trim_device(scheduler, task->attempt.device);
    kiln_alarm_mark_dirty(scheduler->setup.alarm); /* its target may be leaving by now */
    return true;
}

void kiln_scheduler_trimmed(struct kiln_scheduler *scheduler, struct kiln_worker *worker)
{
    scheduler->trims_pending -= worker->trim != KILN_TRIM_NONE;
    worker->trim = KILN_TRIM_NONE;
}

void kiln_scheduler_strike(struct kiln_scheduler *scheduler, const struct kiln_sched_task *task,
                           uint64_t now_ns)
{
    struct kiln_tenant_queue *tenant = task->tenant;
    uint64_t slowed_ns = kiln_strikes_add(&tenant->strikes, task->attempt.started_ns, now_ns);
    if (slowed_ns > 0)
        kiln_pool_log(scheduler->setup.options, KILN_LOG_WARNING, "tenant_slowed",
                      "Jobs of the tenant \"%s\" keep ending hosts. For %u s they run one at a "
                      "time, in a host apart.",
                      tenant->id, (unsigned)(slowed_ns / KILN_NS_PER_SECOND));
}

static void retry(struct kiln_scheduler *scheduler, struct kiln_sched_task *task, uint64_t now_ns)
{
    if (kiln_task_is_answered(task)) /* a replay, whose own deadline may have passed */
        task->deadline_ns = now_ns + kiln_scheduler_hang_timeout_ns(scheduler);
    scheduler->counters[task->attempt.device].retries++;
    kiln_scheduler_enqueue(scheduler, task);
}

static void judge(struct kiln_scheduler *scheduler, struct kiln_sched_task *task,
                  const struct kiln_host_loss *loss, uint64_t now_ns)
{
    bool alone = loss->tasks == 1;
    end_attempt(scheduler, task, NULL, now_ns);
    task->crashes += loss->kind == KILN_LOSS_CRASH;

    enum kiln_verdict verdict = kiln_blame_judge(task, loss->kind, alone);
    if (verdict == KILN_VERDICT_RETRY_IN_TRIAL)
        task->affinity = KILN_AFFINITY_TRIAL;
    if (verdict == KILN_VERDICT_RETRY || verdict == KILN_VERDICT_RETRY_IN_TRIAL) {
        retry(scheduler, task, now_ns);
        return;
    }
    if (verdict == KILN_VERDICT_GUILTY)
        kiln_scheduler_strike(scheduler, task, now_ns);
    struct kiln_error err;
    kiln_fail(&err, KILN_DEVICE_FAULT,
              "The job was tried %u times and ended its worker's process each time, so it would "
              "fail again. The last one %s",
              task->attempts, alone ? loss->cause : "ran other jobs too.");
    conclude(scheduler, task, KILN_TASK_FINISH, &err, now_ns);
}

void kiln_scheduler_handle_loss(struct kiln_scheduler *scheduler, struct kiln_worker *worker,
                                const struct kiln_host_loss *loss, uint64_t now_ns)
{
    for (uint32_t slot = 0; slot < worker->streams; slot++) {
        if (worker->slots[slot])
            judge(scheduler, worker->slots[slot], loss, now_ns);
    }
}
