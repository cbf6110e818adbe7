/* A worker creates, uses and destroys one context, all on the calling thread. */
#ifndef KILN_WORKERS_HOST_WORKER_H
#define KILN_WORKERS_HOST_WORKER_H

#include "core/device/context.h"
#include "workers/host/host.h"

struct kiln_worker_setup {
    const struct kiln_host_shared *shared;
    int socket; /* stays the caller's */
    uint32_t streams;
    struct kiln_context_options context;
};

struct kiln_host_worker;

/* Creates and tests the context, and tells the front how that went. NULL on failure. */
struct kiln_host_worker *kiln_host_worker_open(const struct kiln_worker_setup *setup);

/* Runs jobs until the front shuts the socket, then destroys the worker. With no worker, it only
 * waits for that. */
void kiln_host_worker_serve(struct kiln_host_worker **worker, int socket);

#endif
