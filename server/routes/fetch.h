/* How a route gets a source's bytes. */
#ifndef KILN_SERVER_ROUTES_FETCH_H
#define KILN_SERVER_ROUTES_FETCH_H

#include "server/routes/request.h"
#include "server/sources/source.h"

/* Fetches for the request's caller, under the request's delivery, and suspends the exchange. `next`
 * then runs whatever became of the fetch, and finds that in kiln_route_source. A client that leaves
 * stops it, and its bytes and time go into the usage, the log and Server-Timing.
 *
 * Call it once, after kiln_route_enter and kiln_route_accept, and return its status. */
KILN_MUST_CHECK enum kiln_status kiln_route_fetch(struct kiln_exchange *exchange,
                                                  const struct kiln_source_request *wanted,
                                                  kiln_step *next);

/* Likewise for each name in `urls`, which must last as long as the exchange's state. The outcomes
 * are in the request's gather. `prepare` may be NULL. It runs before the resume, on the thread that
 * ended the last fetch, for work that would hold up an HTTP thread. */
KILN_MUST_CHECK enum kiln_status kiln_route_fetch_all(struct kiln_exchange *exchange,
                                                      const struct kiln_source_request *wanted,
                                                      const struct kiln_uploads *urls,
                                                      kiln_step *prepare, kiln_step *next);

/* The first source. It lasts until the exchange ends. */
struct kiln_source *kiln_route_source(const struct kiln_exchange *exchange);

#endif
