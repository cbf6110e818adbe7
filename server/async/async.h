/* Stored jobs in a running server. Only the threads of this folder ever wait for the store:
 *
 *   store pool   does what the /v1/jobs routes ask, while the request is suspended
 *   runner       claims jobs, submits them to the workers, renews leases and saves results
 *   rates        reconciles the tenants' token buckets with the other replicas'
 *   ledger       saves usage
 *   isolation    reads and writes dedicated contexts
 *   tenant sync  reads the tenants that were made over HTTP
 */
#ifndef KILN_SERVER_ASYNC_ASYNC_H
#define KILN_SERVER_ASYNC_ASYNC_H

#include "server/async/store/store.h"
#include "server/telemetry/log.h"
#include "server/telemetry/metrics.h"
#include "server/tenants/tenants.h"

#include <stdatomic.h>

/* How long a claim lasts unless it is renewed, and so how long a dead replica's jobs wait. */
#define KILN_LEASE_MS 10000

/* What these point to must outlive the struct kiln_async. */
struct kiln_async_options {
    const struct kiln_settings *settings;
    struct kiln_log *log;
    struct kiln_tenants *tenants;
    struct kiln_metrics *metrics;
    struct kiln_pool *pool;
    const char *replica;
    _Atomic uint32_t *in_flight; /* what a drain waits for; each claimed job adds one */
};

struct kiln_async {
    const struct kiln_settings *settings;
    struct kiln_log *log;
    struct kiln_tenants *tenants;
    struct kiln_metrics *metrics;
    struct kiln_pool *pool;
    _Atomic uint32_t *in_flight;

    struct kiln_data_dir *data_dir;
    struct kiln_store_options store_options;
    bool is_store_shared;
    struct kiln_store_pool *store_pool;
    struct kiln_runner *runner;
    struct kiln_ledger *ledger;
    struct kiln_rates *rates; /* NULL unless the store is shared */

    atomic_bool is_leaving;
    _Atomic uint64_t give_up_ns;     /* when calls of the store stop waiting; set by the stop */
    _Atomic uint64_t quiet_until_ns; /* no failure of the store is logged before this */

    atomic_bool are_dedications_unknown; /* stored jobs wait meanwhile, so that none is shared */
    atomic_bool are_tenants_unknown;     /* the store is unread, so an unknown key may be good */
    atomic_bool are_all_tenants_unknown; /* and the config file has none but the admin */

    /* For /metrics. */
    atomic_bool is_usage_unsaved;
    _Atomic uint64_t store_errors;
    _Atomic uint64_t backlog_jobs;
    _Atomic uint64_t orphaned_jobs; /* like those, but of tenants that this server does not have */
    _Atomic uint64_t jobs_succeeded;
    _Atomic uint64_t jobs_failed;
};

/* This server's name in claims and replies: --replica, or else its host and the address's port. */
KILN_MUST_CHECK enum kiln_status kiln_replica_name(const char *given, const char *address,
                                                   char out[KILN_REPLICA_BYTES],
                                                   struct kiln_error *err);

/* A store that is out of order is only logged, but one that is set up wrongly, or has a newer
 * format, is a failure. Destroy *out whatever the outcome. */
KILN_MUST_CHECK enum kiln_status kiln_async_create(const struct kiln_async_options *options,
                                                   struct kiln_async **out, struct kiln_error *err);

/* Starts the threads. The tenants must be in place, as their rates' buckets are read only once. */
KILN_MUST_CHECK enum kiln_status kiln_async_start(struct kiln_async *async, struct kiln_error *err);

/* From now on no job is claimed, and long polls end. */
void kiln_async_drain(struct kiln_async *async);

/* Call after the worker pool has stopped, and before the HTTP threads do. It gives unfinished jobs
 * back to the store, and resumes every request that waits here. It waits for the store for a second
 * at most. */
void kiln_async_stop(struct kiln_async *async);
void kiln_async_destroy(struct kiln_async **async);

/* Takes the outcome of a call of the store. A fault of the store itself is counted and logged, and
 * *err becomes a KILN_STORE_UNAVAILABLE that a client may see. Returns the status. */
enum kiln_status kiln_async_report(struct kiln_async *async, struct kiln_error *err);

enum kiln_status kiln_async_fail_unavailable(const struct kiln_async *async,
                                             struct kiln_error *err);

static inline int64_t kiln_async_keep_ms(const struct kiln_async *async)
{
    return (int64_t)async->settings->job_ttl_seconds * 1000;
}

#endif
