/* Decides which task runs where and when, and what becomes of it if that goes wrong.
 *
 * The scheduler does no input or output, reads no clock, and has no lock or thread. Its caller
 * tells it what happened and when, and then takes the consequences: actions to carry out, and tasks
 * that have been answered. It borrows the tasks, targets and workers that it is given. */
#ifndef KILN_WORKERS_SCHEDULER_SCHEDULER_H
#define KILN_WORKERS_SCHEDULER_SCHEDULER_H

#include "workers/alarm.h"
#include "workers/control.h"
#include "workers/scheduler/worker.h"

/* All of it outlives the scheduler. */
struct kiln_scheduler_setup {
    const struct kiln_pool_options *options; /* with the defaults filled in */
    const struct kiln_inventory *inventory;
    struct kiln_byte_budget *bytes;
    struct kiln_alarm *alarm; /* says when kiln_scheduler_tick is due */
    uint32_t codec_threads;   /* of each GPU's host */
};

struct kiln_scheduler;

/* NULL without memory. */
struct kiln_scheduler *kiln_scheduler_create(const struct kiln_scheduler_setup *setup);
void kiln_scheduler_destroy(struct kiln_scheduler **scheduler);

/* Refuses new tasks, and fails all others at the next tick. */
void kiln_scheduler_stop(struct kiln_scheduler *scheduler);

/* Finds the tenant, or adds it. */
KILN_MUST_CHECK enum kiln_status kiln_scheduler_tenant(struct kiln_scheduler *scheduler,
                                                       const char *id,
                                                       struct kiln_tenant_queue **out,
                                                       struct kiln_error *err);

/* A tenant with a pin is dedicated even while it has no target. Pins are counted. */
void kiln_scheduler_pin(struct kiln_scheduler *scheduler, struct kiln_tenant_queue *tenant);
void kiln_scheduler_unpin(struct kiln_scheduler *scheduler, struct kiln_tenant_queue *tenant);

/* As kiln_pool_remove_tenant and kiln_pool_revive_tenant, but for the contexts. */
void kiln_scheduler_remove_tenant(struct kiln_scheduler *scheduler, const char *id,
                                  uint64_t now_ns);
void kiln_scheduler_revive_tenant(struct kiln_scheduler *scheduler, const char *id);

/* As kiln_pool_view_tenant and kiln_pool_collect_costs. */
struct kiln_tenant_view kiln_scheduler_view_tenant(const struct kiln_scheduler *scheduler,
                                                   const char *id);
void kiln_scheduler_collect_costs(struct kiln_scheduler *scheduler, struct kiln_bytes *out);

uint32_t kiln_scheduler_tenant_count(const struct kiln_scheduler *scheduler);

/* Fills in the totals of tasks and bytes, the devices' counters of jobs and retries, and the
 * tenants, for which the snapshot must have room. */
void kiln_scheduler_view(const struct kiln_scheduler *scheduler, struct kiln_snapshot *snapshot);

/* What callers ask for. */

/* As kiln_pool_admits. */
KILN_MUST_CHECK enum kiln_status kiln_scheduler_admits(struct kiln_scheduler *scheduler,
                                                       const struct kiln_tenant_limits *limits,
                                                       uint64_t devices, struct kiln_error *err);

/* On success the scheduler keeps the task until it hands it back as done. */
KILN_MUST_CHECK enum kiln_status kiln_scheduler_submit(struct kiln_scheduler *scheduler,
                                                       const struct kiln_tenant_limits *limits,
                                                       struct kiln_sched_task *task,
                                                       struct kiln_error *err);

/* For a batch: queues `task` in the place of `previous`, which has just started. */
void kiln_scheduler_submit_next(struct kiln_scheduler *scheduler,
                                const struct kiln_sched_task *previous,
                                struct kiln_sched_task *task);

/* Answers the task with `err`, unless it has its answer, and stops it. Allowed in any state. */
void kiln_scheduler_abort(struct kiln_scheduler *scheduler, struct kiln_sched_task *task,
                          const struct kiln_error *err, uint64_t now_ns);

/* What workers report. */

/* The task needs `bytes` in all, plans a reply of `reply_bytes`, and holds nothing now. It gets a
 * grant, or else a cancel and a later start. False if it cannot have asked that. */
KILN_MUST_CHECK bool kiln_scheduler_request_memory(struct kiln_scheduler *scheduler,
                                                   struct kiln_sched_task *task, uint64_t bytes,
                                                   uint64_t reply_bytes, uint64_t now_ns);

/* The task has ended without a reply. True if that is because it must wait for room or was evicted,
 * and it is now back in the queue. If not, the caller finishes it. */
KILN_MUST_CHECK bool kiln_scheduler_put_back(struct kiln_scheduler *scheduler,
                                             struct kiln_sched_task *task, uint64_t now_ns);

/* The task has ended on its worker. `measured` is NULL if it never reached it. */
void kiln_scheduler_finish(struct kiln_scheduler *scheduler, struct kiln_sched_task *task,
                           const struct kiln_measurement *measured, uint64_t now_ns);

/* The task ran out of device memory. True if it will run again once the device's pools have been
 * trimmed; if not, the caller finishes it. A tenant whose task ran out even after a trim causes no
 * other for a minute. */
KILN_MUST_CHECK bool kiln_scheduler_retry_after_trim(struct kiln_scheduler *scheduler,
                                                     struct kiln_sched_task *task, uint64_t now_ns);

void kiln_scheduler_trimmed(struct kiln_scheduler *scheduler, struct kiln_worker *worker);

/* What becomes of contexts and hosts. */

void kiln_scheduler_add_target(struct kiln_scheduler *scheduler, struct kiln_target *target);
void kiln_scheduler_set_target_state(struct kiln_scheduler *scheduler, struct kiln_target *target,
                                     enum kiln_target_state state);
/* It must have no worker left. */
void kiln_scheduler_remove_target(struct kiln_scheduler *scheduler, struct kiln_target *target);

void kiln_scheduler_add_worker(struct kiln_scheduler *scheduler, struct kiln_worker *worker);
/* It must have no task left. */
void kiln_scheduler_remove_worker(struct kiln_scheduler *scheduler, struct kiln_worker *worker);

struct kiln_host_loss {
    enum kiln_loss kind;
    uint32_t tasks;    /* that ran in the host, on all its workers */
    const char *cause; /* words that follow "The host" */
};

/* Retries or fails each task of a worker whose host is gone. */
void kiln_scheduler_handle_loss(struct kiln_scheduler *scheduler, struct kiln_worker *worker,
                                const struct kiln_host_loss *loss, uint64_t now_ns);

/* What time brings. */

/* Ends the tasks that are late or have nowhere to run, and sets each target's `is_needed`. Returns
 * one trial target that is missing; add it, and tick again. */
struct kiln_trial_request kiln_scheduler_tick(struct kiln_scheduler *scheduler, uint64_t now_ns);

/* A task that has ignored its cancel for too long, or NULL. Its tenant gets a strike. The caller
 * must end its host, and mark that host's workers as lost, before it asks again. */
const struct kiln_sched_task *kiln_scheduler_take_hung(struct kiln_scheduler *scheduler,
                                                       uint64_t now_ns);

/* The consequences. */

enum kiln_action_kind {
    KILN_ACTION_RUN,
    KILN_ACTION_GRANT,
    KILN_ACTION_CANCEL,
    KILN_ACTION_TRIM,
};

/* Something that a worker must be told. */
struct kiln_action {
    enum kiln_action_kind kind;
    struct kiln_worker *worker;
    struct kiln_sched_task *task; /* NULL for a trim */
};

/* After any other call, take actions until this returns false. */
KILN_MUST_CHECK bool kiln_scheduler_next_action(struct kiln_scheduler *scheduler, uint64_t now_ns,
                                                struct kiln_action *action);

/* Every task appears once on each list, though not always in the same call. */
struct kiln_completions {
    struct kiln_task_list answered; /* by `answer_link`: its caller can be told */
    struct kiln_task_list done;     /* by `link`: neither the scheduler nor a worker has it */
};

bool kiln_scheduler_has_completions(const struct kiln_scheduler *scheduler);
void kiln_scheduler_take_completions(struct kiln_scheduler *scheduler,
                                     struct kiln_completions *out);

#endif
