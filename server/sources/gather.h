/* The fetches of one request: a single source, or those of a batch, a few at a time. */
#ifndef KILN_SERVER_SOURCES_GATHER_H
#define KILN_SERVER_SOURCES_GATHER_H

#include "server/sources/sources.h"

#include <pthread.h>

/* Once `done` has been called, its owner may read the first four fields. */
struct kiln_gather {
    /* What ended it as a whole, and left later sources unfetched: the deadline, a bound of the
     * tenant's or the server's, or more bytes in all than one body may have. */
    struct kiln_error error;
    uint64_t bytes;
    uint64_t duration_ns;
    uint32_t count;

    struct kiln_fetch_order order;
    const struct kiln_uploads *urls;
    void (*done)(void *user);
    void *user;
    uint64_t started_ns;

    pthread_mutex_t lock;
    uint32_t started;
    uint32_t waiting;
    struct kiln_fetch fetches[];
};

/* For the names in `urls`, or if that is NULL for the order's own URL. What the order points to,
 * but for that URL and the headers of a single source, must last until `done`. NULL without memory.
 */
struct kiln_gather *kiln_gather_create(const struct kiln_fetch_order *order,
                                       const struct kiln_uploads *urls);

/* `done` is called once, on any thread, perhaps before this returns. */
void kiln_gather_start(struct kiln_gather *gather, void (*done)(void *user), void *user);

/* Makes `done` run soon, if it has not yet. */
void kiln_gather_cancel(struct kiln_gather *gather);

/* Not between the start and `done`. Releases the bodies that are left. */
void kiln_gather_destroy(struct kiln_gather **gather);

#endif
