/* What the parts of a running front process share. */
#ifndef KILN_SERVER_SERVER_H
#define KILN_SERVER_SERVER_H

#include "server/async/store/store.h"
#include "server/http/connections.h"
#include "server/telemetry/log.h"
#include "server/telemetry/metrics.h"
#include "server/tenants/tenants.h"

#include <stdatomic.h>

enum kiln_server_state {
    KILN_SERVER_SERVING,
    KILN_SERVER_LEAVING,  /* takes jobs while load balancers notice that it is not ready */
    KILN_SERVER_DRAINING, /* refuses new work */
};

/* Only the atomic fields change while requests are served. */
struct kiln_server {
    struct kiln_settings settings;
    struct kiln_sandbox_options sandbox;
    struct kiln_log *log;
    struct kiln_tenants *tenants;
    struct kiln_metrics *metrics;
    struct kiln_pool *pool;
    struct kiln_connections *connections;
    struct kiln_sources *sources;
    struct kiln_async *async;
    struct kiln_isolation *isolation;
    struct kiln_tenant_sync *tenant_sync;
    struct kiln_bytes openapi; /* the document's text */
    char replica[KILN_REPLICA_BYTES];

    _Atomic enum kiln_server_state state;
    _Atomic uint32_t accepted_requests; /* jobs and changes in flight, which a drain waits for */
    _Atomic uint64_t reloads;
    _Atomic uint64_t failed_reloads;
};

/* Serves until SIGTERM or SIGINT, and then drains. Call before starting any thread. */
KILN_MUST_CHECK enum kiln_status kiln_serve(const struct kiln_invocation *invocation,
                                            struct kiln_error *err);

#endif
