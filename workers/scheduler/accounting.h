/* Works out what a task that leaves its worker has cost, and keeps each tenant's totals. */
#ifndef KILN_WORKERS_SCHEDULER_ACCOUNTING_H
#define KILN_WORKERS_SCHEDULER_ACCOUNTING_H

#include "workers/scheduler/load.h"

/* Starts zeroed. */
struct kiln_accounting {
    double mean_pixel_bytes; /* of recent jobs on GPUs that cannot time their groups */
};

/* Starts zeroed. */
struct kiln_tenant_usage {
    uint64_t jobs_done;
    uint64_t cost_ns;
    uint64_t collected_ns; /* of that, by kiln_scheduler_collect_costs */
    uint64_t mean_run_ns;
    struct kiln_usage_average average;
};

/* What a worker said of a job that it ended. Any values are safe. */
struct kiln_measurement {
    struct kiln_job_usage usage;
    uint64_t pixel_bytes;
    bool succeeded;
};

struct kiln_charge {
    const struct kiln_device *device;
    uint64_t held_ns;                        /* for how long the task held its slot */
    const struct kiln_measurement *measured; /* NULL if the job did not end on its worker */
    struct kiln_capacity capacity;           /* needed only on a GPU */
};

/* Adds the cost to the tenant's totals, and returns it. */
uint64_t kiln_accounting_charge(struct kiln_accounting *accounting,
                                struct kiln_tenant_usage *tenant, const struct kiln_charge *charge);

#endif
