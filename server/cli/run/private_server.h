/* A server for one `kiln run`. It listens on loopback, knows only a key that never leaves the
 * command's memory and connections, has no store, and is killed if the command is. */
#ifndef KILN_SERVER_CLI_RUN_PRIVATE_SERVER_H
#define KILN_SERVER_CLI_RUN_PRIVATE_SERVER_H

#include "core/base/bytes.h"
#include "server/cli/run/report.h"
#include "server/config/key.h"

#include <sys/types.h>

/* Start with `log_fd` at -1, and the rest zeroed. */
struct kiln_private_server {
    char url[80]; /* empty until it listens */
    struct kiln_key_text key;
    int log_fd; /* when this is readable, call kiln_private_server_follow */

    pid_t pid;
    struct kiln_bytes log; /* the start of a line */
};

/* For the main thread, before there is any other. Stop the server whatever the outcome. */
KILN_MUST_CHECK enum kiln_status kiln_private_server_start(struct kiln_private_server *server,
                                                           struct kiln_error *err);

/* Reads its log, and passes errors on to the user. Fails if the server has ended. */
KILN_MUST_CHECK enum kiln_status kiln_private_server_follow(struct kiln_private_server *server,
                                                            struct kiln_cli_report *report,
                                                            struct kiln_error *err);

/* Returns once it has ended. */
void kiln_private_server_stop(struct kiln_private_server *server, struct kiln_cli_report *report);

#endif
