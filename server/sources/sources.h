/* Fetches sources for tenants. Any thread may call these, and none blocks unless it says so.
 *
 * A fetch is one request's wait for a transfer. Fetches of one tenant that want the same source
 * share a transfer, but each has its own deadline. A transfer ends with its last fetch. */
#ifndef KILN_SERVER_SOURCES_SOURCES_H
#define KILN_SERVER_SOURCES_SOURCES_H

#include "server/sources/source.h"
#include "server/tenants/tenants.h"

#include <sys/queue.h>

struct kiln_sources;

/* `max_transfers` is for all tenants. Pass *out to the destructor whatever the outcome. */
KILN_MUST_CHECK enum kiln_status kiln_sources_create(struct kiln_pool *pool, uint64_t max_transfers,
                                                     struct kiln_sources **out,
                                                     struct kiln_error *err);

/* Ends every fetch with KILN_DRAINING, as it does all later ones, and waits for the threads. */
void kiln_sources_stop(struct kiln_sources *sources);

/* Stops them if need be. */
void kiln_sources_destroy(struct kiln_sources **sources);

void kiln_sources_write_metrics(struct kiln_sources *sources, struct kiln_bytes *out);

/* Clears the counts of a tenant that was removed. */
void kiln_sources_forget_tenant(struct kiln_sources *sources, const struct kiln_tenant *tenant);

struct kiln_fetch_order {
    struct kiln_sources *sources;
    const struct kiln_caller *caller;
    struct kiln_delivery *delivery; /* NULL allows nothing */
    struct kiln_source_request wanted;
};

/* Fill in the first two fields, and zero the rest. It must not move while it waits. */
struct kiln_fetch {
    void (*done)(struct kiln_fetch *fetch); /* on another thread; it may start other fetches */
    void *user;
    struct kiln_source source; /* the owner releases its body */

    /* The rest is private, and under the sources' lock. */
    struct kiln_shared_transfer *transfer; /* NULL unless it waits */
    uint64_t started_ns;
    uint64_t deadline_ns; /* 0 once it is cancelled */
    TAILQ_ENTRY(kiln_fetch) in_transfer;
    TAILQ_ENTRY(kiln_fetch) in_sources;
};

/* Returns true if `done` will be called, perhaps before this returns. Otherwise the fetch has
 * failed already. */
KILN_MUST_CHECK bool kiln_fetch_start(struct kiln_fetch *fetch,
                                      const struct kiln_fetch_order *order);

/* Makes `done` run soon, if the fetch still waits. */
void kiln_fetch_cancel(struct kiln_sources *sources, struct kiln_fetch *fetch);

#endif
