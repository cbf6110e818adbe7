/* The threads that speak HTTP, through libmicrohttpd. */
#ifndef KILN_SERVER_HTTP_FRONT_H
#define KILN_SERVER_HTTP_FRONT_H

#include "server/http/listener.h"
#include "server/server.h"

struct kiln_front;

/* Borrows the server and the socket. Pass *out to kiln_front_stop whatever the outcome. */
KILN_MUST_CHECK enum kiln_status kiln_front_start(struct kiln_server *server, int listen_fd,
                                                  struct kiln_front **out, struct kiln_error *err);

/* Closes every connection. Stop the pool first: the library aborts if a request still waits. */
void kiln_front_stop(struct kiln_front **front);

#endif
