/* Who is calling, and whether they may. */
#ifndef KILN_SERVER_HTTP_ACCESS_H
#define KILN_SERVER_HTTP_ACCESS_H

#include "server/http/exchange.h"

/* Sets the exchange's caller, and refuses one who may not use its route. */
KILN_MUST_CHECK enum kiln_status kiln_access_check(struct kiln_exchange *exchange);

/* The request's Origin if cors_origins allows it, or NULL. */
const char *kiln_access_cors_origin(const struct kiln_exchange *exchange);

#endif
