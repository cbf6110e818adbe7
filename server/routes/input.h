/* The query and the body of a route that is no job. Both fail with the exchange's error. */
#ifndef KILN_SERVER_ROUTES_INPUT_H
#define KILN_SERVER_ROUTES_INPUT_H

#include "server/routes/request.h"

/* `names` ends with NULL, and any other parameter is refused. Each of `values`, which start as
 * NULL, gets the text of the name in its place, unless that is absent or blank. */
KILN_MUST_CHECK enum kiln_status kiln_route_read_query(struct kiln_exchange *exchange,
                                                       const char *const *names,
                                                       const char **values);

/* For a route without a query. The body is an object with only the `known` members, or any if that
 * is NULL. Without a body *out stays NULL. The caller releases it whatever the outcome. */
KILN_MUST_CHECK enum kiln_status kiln_route_read_body(struct kiln_exchange *exchange,
                                                      const char *const *known, json_t **out);

#endif
