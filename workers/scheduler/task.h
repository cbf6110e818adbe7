/* A task as the scheduler sees it: who sent it, where it may run, by when, and its state. */
#ifndef KILN_WORKERS_SCHEDULER_TASK_H
#define KILN_WORKERS_SCHEDULER_TASK_H

#include "workers/scheduler/load.h"

#include <sys/queue.h>

/* The caller has its answer in every state from CANCELLING on. A replay is a retry of a task that
 * nobody waits for: without it, a client could crash a host and escape the blame by hanging up. */
enum kiln_task_state {
    KILN_TASK_NEW,
    KILN_TASK_QUEUED,     /* waits for its tenant's turn */
    KILN_TASK_DEFERRED,   /* waits, ahead of all turns, for a particular context or for a trim */
    KILN_TASK_RUNNING,    /* holds a worker's slot */
    KILN_TASK_CANCELLING, /* holds the slot until its worker has given up */
    KILN_TASK_REPLAY_DEFERRED,
    KILN_TASK_REPLAYING,
    KILN_TASK_DONE,
    KILN_TASK_STATE_COUNT,
};

enum kiln_task_event {
    KILN_TASK_ENQUEUE,
    KILN_TASK_DEFER,
    KILN_TASK_START,
    KILN_TASK_ABORT,  /* it is late, cancelled or refused */
    KILN_TASK_FINISH, /* it has left its worker for good */
    KILN_TASK_EVENT_COUNT,
};

/* The kind of context that a task needs. */
enum kiln_affinity {
    KILN_AFFINITY_ORDINARY,
    KILN_AFFINITY_TRIAL,   /* it was in a host that died, and may be the cause */
    KILN_AFFINITY_LEAVING, /* the only contexts that can run it are being removed */
};

/* Where a task's memory came from. See memory.h. */
enum kiln_grant_source {
    KILN_GRANT_IN_TURN,
    KILN_GRANT_PASSING,
    KILN_GRANT_RESERVE,
    KILN_GRANT_SOURCE_COUNT,
};

/* A task's current or last time on a worker. */
struct kiln_attempt {
    struct kiln_worker *worker; /* NULL once it has left */
    uint32_t slot;
    uint32_t device;
    uint64_t started_ns;
    uint64_t hung_ns;    /* a task that is still cancelling by then has hung */
    uint64_t charged_ns; /* the estimate that the fair queue has charged so far */
    uint64_t queued_ns;  /* for which it waited in the host, as its worker reports at the end */
    struct kiln_device_load load; /* this task's share of its device's estimated load */
    uint64_t granted_bytes;
    enum kiln_grant_source grant_source;
    bool is_long;     /* it has held its grant for KILN_LONG_GRANT_NS */
    bool is_recalled; /* it must wait for room, so it goes back to the queue once it has stopped */
    bool is_evicted;  /* it must stop because another task needs its memory */

    /* Valid only while eviction.c chooses, and for the list that it returns. */
    bool is_chosen;
    struct kiln_sched_task *next_victim;
};

/* A task's claim on the bounds on bytes. See replies.h. */
struct kiln_reply_claim {
    uint64_t credit_bytes; /* counted already, as of a body that the reply will replace */
    uint64_t wanted_bytes; /* 0 until its job has asked */
    uint64_t reserved_bytes;
};

/* Fixed when the task is answered, although it may run on. */
struct kiln_task_summary {
    uint32_t attempts;
    uint64_t queue_ns;
    uint64_t run_ns;
};

struct kiln_sched_task {
    /* The submitter sets these, and zeroes the rest. Only the scheduler writes afterwards. */
    uint64_t devices;
    uint64_t submitted_ns;
    uint64_t deadline_ns;
    uint32_t background_timeout_ms; /* as in struct kiln_submission */
    struct kiln_error *error;       /* written if the scheduler answers the task with a failure */
    struct kiln_reply_claim reply;  /* only its credit */

    struct kiln_tenant_queue *tenant;
    enum kiln_task_state state;
    enum kiln_affinity affinity;
    uint32_t attempts;
    uint32_t crashes;         /* attempts during which the host crashed */
    uint32_t memory_failures; /* attempts that ran out of device memory */
    uint64_t needed_bytes;    /* of memory; 0 unless it has asked for more than its allowance */
    uint64_t waits_since_ns;  /* for that memory, as its tenant's next task; otherwise 0 */
    uint32_t evictions;
    bool was_put_back;
    uint64_t queue_deadline_ns; /* of a background task, from before its start */
    struct kiln_attempt attempt;
    struct kiln_task_summary summary;

    TAILQ_ENTRY(kiln_sched_task) link; /* while it waits or is done */
    TAILQ_ENTRY(kiln_sched_task) answer_link;
};

TAILQ_HEAD(kiln_task_list, kiln_sched_task);

/* The only writer of `state`. False, with no change, if the event cannot happen in that state. */
bool kiln_task_transition(struct kiln_sched_task *task, enum kiln_task_event event);

static inline bool kiln_task_is_answered(const struct kiln_sched_task *task)
{
    return task->state >= KILN_TASK_CANCELLING;
}

static inline bool kiln_task_is_waiting(const struct kiln_sched_task *task)
{
    return task->state == KILN_TASK_QUEUED || task->state == KILN_TASK_DEFERRED ||
           task->state == KILN_TASK_REPLAY_DEFERRED;
}

#endif
