/* A line of the table in routes.c. */
#ifndef KILN_SERVER_ROUTES_ROUTE_H
#define KILN_SERVER_ROUTES_ROUTE_H

#include "server/routes/request.h"

enum kiln_access {
    KILN_ACCESS_ADMIN, /* first, so that a route that forgets to say is closed */
    KILN_ACCESS_TENANT,
    KILN_ACCESS_SIGNED, /* the URL names its tenant, and has a signature in place of a key */
    KILN_ACCESS_PUBLIC,
};

struct kiln_route {
    const char *method; /* GET serves HEAD too */
    const char *path;   /* each {segment} becomes an argument; {path} takes all the rest */
    enum kiln_access access;

    kiln_step *handle;  /* once the whole body is in */
    kiln_step *admit;   /* optional, before the body is read; it must check the body's size */
    const char *action; /* of a route by which an admin changes something: its name in the log */
};

static inline bool kiln_route_is_signed(const struct kiln_route *route)
{
    return route && route->access == KILN_ACCESS_SIGNED;
}

/* Sets the request's route and arguments, or fails with KILN_NOT_FOUND or KILN_METHOD_NOT_ALLOWED.
 */
KILN_MUST_CHECK enum kiln_status kiln_route_find(struct kiln_exchange *exchange);

#endif
