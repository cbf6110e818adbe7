/* The scheduler's parts, for the files that implement scheduler.h. Each part sees only itself. */
#ifndef KILN_WORKERS_SCHEDULER_INTERNAL_H
#define KILN_WORKERS_SCHEDULER_INTERNAL_H

#include "workers/scheduler/admission.h"
#include "workers/scheduler/memory.h"
#include "workers/scheduler/placement.h"
#include "workers/scheduler/replies.h"
#include "workers/scheduler/scheduler.h"

struct kiln_job_counters {
    uint64_t done;
    uint64_t retries;
    uint64_t memory_retries;
    uint64_t evictions;
};

struct kiln_scheduler {
    struct kiln_scheduler_setup setup;
    struct kiln_tenant_table tenants;
    struct kiln_admission admission;
    struct kiln_task_queue queue;
    struct kiln_placement placement;
    struct kiln_memory_grants memory;
    struct kiln_accounting accounting;

    struct kiln_completions completions;
    struct kiln_job_counters counters[KILN_MAX_DEVICES];
    uint32_t trims_pending;
    uint64_t long_tasks_charged_ns; /* when that was last done */
    uint64_t promise_ends_ns;       /* of `memory.promised` */
    bool has_unsent; /* some worker may have a cancel, a grant or a trim to be sent */
    bool stopping;
};

static inline uint64_t kiln_scheduler_hang_timeout_ns(const struct kiln_scheduler *scheduler)
{
    return scheduler->setup.options->hang_timeout_ms * KILN_NS_PER_MS;
}

/* lifecycle.c, the only file that moves a task from one state to another. */

/* Queues or defers a task that is on no list and has no worker. */
void kiln_scheduler_enqueue(struct kiln_scheduler *scheduler, struct kiln_sched_task *task);

/* Moves a waiting task into the chosen slot. */
void kiln_scheduler_start(struct kiln_scheduler *scheduler, struct kiln_sched_task *task,
                          struct kiln_choice choice, uint64_t now_ns);

/* Charges long tasks for their time so far, or their tenants would keep the turn until they end. */
void kiln_scheduler_charge_long_tasks(struct kiln_scheduler *scheduler, uint64_t now_ns);

/* Stops a running task for the sake of its memory. It runs again, unless this was once too often.
 */
void kiln_scheduler_evict(struct kiln_scheduler *scheduler, struct kiln_sched_task *task,
                          uint64_t now_ns);

/* Records that the task ended a host. */
void kiln_scheduler_strike(struct kiln_scheduler *scheduler, const struct kiln_sched_task *task,
                           uint64_t now_ns);

/* pressure.c */

/* Evicts tasks for those that have waited too long for memory. */
void kiln_scheduler_review_memory(struct kiln_scheduler *scheduler, uint64_t now_ns);

#endif
