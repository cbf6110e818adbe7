/* The front process's side of the workers: a fair queue, and a thread that supervises the hosts.
 *
 * Any thread may call any function of this header, body.h, task.h and control.h, and none waits for
 * a host unless it says so. Callbacks run on the supervisor's thread and must be brief. They may
 * call whatever does not wait, except that the log callback may call nothing here. */
#ifndef KILN_WORKERS_POOL_H
#define KILN_WORKERS_POOL_H

#include "workers/inventory.h"
#include "workers/sandbox/sandbox.h"

#define KILN_MAX_DEVICE_WORKERS 256
#define KILN_MAX_WORKER_STREAMS 8
#define KILN_MAX_WORKER_SLOTS (KILN_MAX_WORKER_STREAMS + 1) /* with the spare */
#define KILN_TENANT_ID_BYTES 65                             /* with the NUL */
#define KILN_CONTEXT_ID_BYTES 16

enum kiln_log_level {
    KILN_LOG_INFO,
    KILN_LOG_WARNING,
    KILN_LOG_ERROR,
};

/* Zero picks the default of every field. */
struct kiln_pool_options {
    const char *devices; /* as for kiln_inventory_select; "auto" */
    uint32_t workers;    /* per device: 4 or 8 on a GPU, one per usable core on cpu:0, else 2 */
    uint32_t streams;    /* jobs in flight per worker: 8 or 5 on a GPU, always 1 on cpu:0, else 2 */
    bool no_spare_slots;

    uint32_t max_queued;        /* jobs that wait, of all tenants; 1024 */
    uint64_t max_queued_bytes;  /* bodies and replies held; from the memory budget */
    uint64_t max_decoded_bytes; /* pixels of running jobs; likewise */

    uint32_t hang_timeout_ms;    /* a job this old that does not stop ends its host; 60,000 */
    uint64_t recycle_after_jobs; /* per context; never */
    uint32_t recycle_after_seconds;

    const struct kiln_sandbox_options *sandbox; /* must outlive the pool */

    /* `event` is a stable name such as "host_lost". `message` is a sentence of any bytes. */
    void (*log)(void *user, enum kiln_log_level level, const char *event, const char *message);
    void *log_user;
};

/* Who is asking. Passed with every call, so a change of limits applies at once. */
struct kiln_tenant_limits {
    const char *tenant;  /* its id; NULL or "" on an open server */
    double weight;       /* 0 for 1 */
    uint32_t max_queued; /* 0 for the pool's bound alone */
    uint64_t max_bytes;  /* of its bodies and replies in flight; likewise */
};

struct kiln_pool;

/* Waits for discovery, then starts attaching the devices. Jobs may be submitted at once. */
KILN_MUST_CHECK enum kiln_status kiln_pool_create(const struct kiln_pool_options *options,
                                                  struct kiln_pool **out, struct kiln_error *err);

/* Whether a context that tenants need can work, and the pool is not draining. Takes no lock. */
bool kiln_pool_ready(const struct kiln_pool *pool);

/* Fails readiness and refuses control calls from now on. Jobs are still accepted, since only the
 * caller knows which uploads began in time. */
void kiln_pool_drain(struct kiln_pool *pool);

/* Ends unfinished jobs with KILN_DRAINING, as it does every later one. It waits until every
 * callback has run and the hosts are gone. Replies stay readable. */
void kiln_pool_stop(struct kiln_pool *pool);

/* Stops the pool if need be. Every body and task must have been released. */
void kiln_pool_destroy(struct kiln_pool **pool);

/* Fixed for the pool's life, but for each device's `times_groups`: take that from a snapshot. */
const struct kiln_inventory *kiln_pool_inventory(const struct kiln_pool *pool);

#endif
