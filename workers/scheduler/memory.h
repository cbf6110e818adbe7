/* Shares the bound on decoded pixels among running tasks.
 *
 * A task's need is unknown until its worker has read the headers. So each task starts with an
 * allowance, and one that needs more asks. If that does not fit now, the task goes back to the
 * queue, and starts again when it does.
 *
 * The first such task in turn claims its bytes. Those behind it may pass only with what it will not
 * need. While a long task is in its way, holding others back would gain it nothing, so the claim
 * then binds only the tenants of long tasks. A reserve, which large jobs never get, lets small ones
 * run whatever the others hold. Larger ones can have memory taken back: see eviction.h. */
#ifndef KILN_WORKERS_SCHEDULER_MEMORY_H
#define KILN_WORKERS_SCHEDULER_MEMORY_H

#include "workers/scheduler/tenant.h"

#define KILN_LONG_GRANT_NS (9 * KILN_NS_PER_SECOND)

struct kiln_memory_grants {
    uint64_t main_bytes; /* the bound, less the reserve: the most that one job can have */
    uint64_t reserve_bytes;
    uint64_t claimed_bytes; /* 0 if no task waits for memory */
    uint64_t granted_bytes[KILN_GRANT_SOURCE_COUNT];
    uint64_t long_bytes;                    /* that long tasks hold outside the reserve */
    const struct kiln_sched_task *promised; /* waits for the memory of evicted tasks; or NULL */
};

/* What a running task holds outside the reserve. */
static inline uint64_t kiln_memory_main_grant_bytes(const struct kiln_sched_task *task)
{
    return task->attempt.grant_source == KILN_GRANT_RESERVE ? 0 : task->attempt.granted_bytes;
}

void kiln_memory_init(struct kiln_memory_grants *grants, uint64_t bound_bytes);
uint64_t kiln_memory_granted_bytes(const struct kiln_memory_grants *grants);

/* Notes the need of a running task, which holds no memory when it asks, and takes back its
 * allowance or earlier grant. KILN_TOO_LARGE, with no change, if it could never fit. */
KILN_MUST_CHECK enum kiln_status kiln_memory_request(struct kiln_memory_grants *grants,
                                                     struct kiln_sched_task *task, uint64_t bytes,
                                                     struct kiln_error *err);

/* Whether the task's need fits now. It does if it is still unknown. */
bool kiln_memory_fits(const struct kiln_memory_grants *grants, const struct kiln_sched_task *task);

/* Grants a task that fits its need, or else an allowance. `slots` counts those of all workers. */
void kiln_memory_grant(struct kiln_memory_grants *grants, struct kiln_sched_task *task,
                       uint32_t slots);
void kiln_memory_release(struct kiln_memory_grants *grants, struct kiln_sched_task *task);

/* Until it releases its grant. */
void kiln_memory_mark_long(struct kiln_memory_grants *grants, struct kiln_sched_task *task);

/* Keeps the task's need from all others, whatever their turn or claim, until it is granted. NULL
 * ends the promise, which must not outlast the task's wait. */
void kiln_memory_promise(struct kiln_memory_grants *grants, const struct kiln_sched_task *task);

/* Each walk through the queue drops the claim, and offers it to every task that does not fit. */
void kiln_memory_drop_claim(struct kiln_memory_grants *grants);
void kiln_memory_offer_claim(struct kiln_memory_grants *grants, const struct kiln_sched_task *task);

#endif
