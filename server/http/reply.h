/* Sends an exchange's reply, or its error, with the headers that go with it. */
#ifndef KILN_SERVER_HTTP_REPLY_H
#define KILN_SERVER_HTTP_REPLY_H

#include "server/http/exchange.h"

/* False if the connection must be dropped. The body is sent from where it lies. */
bool kiln_reply_send(struct kiln_exchange *exchange);

/* When the exchange is over, whether or not anything was sent. */
void kiln_reply_release(struct kiln_exchange *exchange);

uint64_t kiln_reply_bytes(const struct kiln_reply *reply);

#endif
