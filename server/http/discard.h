/* The body of a request that is refused.
 *
 * libmicrohttpd can answer before a body, and then closes the connection, or else after all of it.
 * So a short body is read and thrown away, to save its connection. */
#ifndef KILN_SERVER_HTTP_DISCARD_H
#define KILN_SERVER_HTTP_DISCARD_H

#include "server/http/exchange.h"

/* For a refusal made from the headers. False if the reply should not wait for the body. */
bool kiln_discard_begin(struct kiln_exchange *exchange, bool knows_length);

/* After each piece. It may suspend the connection for a while. False to drop it. */
bool kiln_discard_go_on(struct kiln_exchange *exchange);

#endif
