/* Takes memory back from a tenant that holds more than another is waiting for.
 *
 * A task that has waited a second for memory evicts running tasks, of the tenants that hold most,
 * as long as those hold more than its own tenant will. Such a tenant is always beyond an equal
 * share, and a task within that share always finds enough. An evicted task stops, and goes back to
 * the queue. Its next run is protected for longer, and the third eviction fails it, so both the
 * wait and the repeated work are bounded. */
#ifndef KILN_WORKERS_SCHEDULER_EVICTION_H
#define KILN_WORKERS_SCHEDULER_EVICTION_H

#include "workers/scheduler/memory.h"
#include "workers/scheduler/placement.h"

#define KILN_EVICTION_WAIT_NS KILN_NS_PER_SECOND

enum {
    KILN_MAX_EVICTIONS = 3,
};

/* The tasks that must stop for the waiter to fit, linked by `next_victim`. NULL if it needs none,
 * if there are not enough, or if one of them is still protected. */
struct kiln_sched_task *kiln_eviction_choose(const struct kiln_placement *placement,
                                             const struct kiln_memory_grants *grants,
                                             const struct kiln_sched_task *waiter, uint64_t now_ns);

#endif
