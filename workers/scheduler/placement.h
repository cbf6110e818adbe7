/* Where a task may run, and which of those workers gets it. */
#ifndef KILN_WORKERS_SCHEDULER_PLACEMENT_H
#define KILN_WORKERS_SCHEDULER_PLACEMENT_H

#include "workers/scheduler/worker.h"

struct kiln_placement {
    const struct kiln_inventory *inventory;
    TAILQ_HEAD(, kiln_target) targets;
    TAILQ_HEAD(, kiln_worker) workers; /* oldest first */
    uint32_t slots;                    /* of all workers, open or not */
    uint32_t spares;                   /* among those */
    uint32_t running;
    uint32_t running_on[KILN_MAX_DEVICES];           /* each device's shared workers */
    uint64_t last_start_ns[KILN_MAX_DEVICES];        /* in one of their ordinary slots */
    struct kiln_device_load loads[KILN_MAX_DEVICES]; /* of each device's shared workers */
};

void kiln_placement_init(struct kiln_placement *placement, const struct kiln_inventory *inventory);

/* A target starts hidden, and is hidden or leaving when it is removed. */
void kiln_placement_add_target(struct kiln_placement *placement, struct kiln_target *target);
void kiln_placement_remove_target(struct kiln_placement *placement, struct kiln_target *target);

/* Also updates whether its owner is dedicated. */
void kiln_placement_set_target_state(struct kiln_placement *placement, struct kiln_target *target,
                                     enum kiln_target_state state);

/* Adds 1 or -1 to the tenant's pins, and updates whether it is dedicated. */
void kiln_placement_pin(const struct kiln_placement *placement, struct kiln_tenant_queue *tenant,
                        int change);

/* A worker has no task when it is removed. */
void kiln_placement_add_worker(struct kiln_placement *placement, struct kiln_worker *worker);
void kiln_placement_remove_worker(struct kiln_placement *placement, struct kiln_worker *worker);

/* KILN_NO_DEVICE, with the cause, unless a target serves the tenant on one of those devices. */
KILN_MUST_CHECK enum kiln_status kiln_placement_check(const struct kiln_placement *placement,
                                                      const struct kiln_tenant_queue *tenant,
                                                      uint64_t devices, struct kiln_error *err);

/* The task's own affinity, unless its tenant is slowed. */
enum kiln_affinity kiln_placement_affinity(const struct kiln_sched_task *task);

/* Whether the tenant's queued tasks compete with other tenants' for the same workers. */
static inline bool kiln_placement_shares_workers(const struct kiln_tenant_queue *tenant)
{
    return !tenant->dedicated && !kiln_strikes_is_slowed(&tenant->strikes);
}

static inline bool kiln_worker_is_shared(const struct kiln_worker *worker)
{
    return !worker->target->owner && !worker->target->trial;
}

struct kiln_choice {
    struct kiln_worker *worker; /* NULL if the task cannot start now */
    uint64_t open_devices;      /* where it could start, if it were allowed every device */
    bool is_spare;
};

/* Among the ordinary slots. `turn_devices` are those on which no other tenant is ahead of the
 * task's. */
struct kiln_choice kiln_placement_choose(const struct kiln_placement *placement,
                                         const struct kiln_sched_task *task, uint64_t turn_devices);

/* The rule of which targets may run a tenant's task, leaving its devices aside. */
bool kiln_target_may_run(const struct kiln_target *target, const struct kiln_tenant_queue *tenant,
                         enum kiln_affinity affinity);

/* Puts the task in a free slot, or takes it out. */
void kiln_placement_assign(struct kiln_placement *placement, struct kiln_sched_task *task,
                           struct kiln_choice choice, uint64_t now_ns);
void kiln_placement_unassign(struct kiln_placement *placement, struct kiln_sched_task *task);

/* A walk over the tasks that are on workers. */
struct kiln_running_walk {
    const struct kiln_worker *worker;
    uint32_t slot;
};

static inline struct kiln_running_walk kiln_running_walk(const struct kiln_placement *placement)
{
    return (struct kiln_running_walk){TAILQ_FIRST(&placement->workers)};
}

/* NULL after the last. */
struct kiln_sched_task *kiln_running_next(struct kiln_running_walk *walk);

/* Stops counting a running task in its device's load. */
void kiln_placement_drop_load(struct kiln_placement *placement, struct kiln_sched_task *task);

/* What the worker's device has: its open workers, and this one in any case. */
struct kiln_capacity kiln_placement_capacity(const struct kiln_placement *placement,
                                             const struct kiln_worker *worker,
                                             uint32_t codec_threads);

/* Clears `is_needed` of every target. The next two set it. */
void kiln_placement_forget_needs(struct kiln_placement *placement);

/* Keeps the leaving targets that can still run the task. False if there is none. */
bool kiln_placement_need_leaving(struct kiln_placement *placement,
                                 const struct kiln_sched_task *task);

/* Keeps the task's trial target. If that is missing, asks for one, unless `request` is taken. False
 * if it has failed. */
bool kiln_placement_need_trial(struct kiln_placement *placement, const struct kiln_sched_task *task,
                               struct kiln_trial_request *request);

#endif
