/* One thread's connection to the server. */
#ifndef KILN_SERVER_CLI_RUN_CLIENT_H
#define KILN_SERVER_CLI_RUN_CLIENT_H

#include "server/cli/run/destination.h"

struct kiln_client_reply {
    struct kiln_span body; /* these two last until the client's next call */
    const char *content_type;
    uint64_t retry_after_s; /* 0 if the server did not say */
};

struct kiln_client;

/* A request ends at once when `stop_fd` becomes readable. NULL without memory. */
struct kiln_client *kiln_client_create(const struct kiln_destination *destination, int stop_fd);
void kiln_client_destroy(struct kiln_client **client);

/* Sends the job once, with the first `size` bytes of the file. Beside the server's own verdicts on
 * the image, it fails with:
 *   KILN_OVERLOADED    the server is busy or out of reach, so any file would have to wait
 *   KILN_DEVICE_FAULT  the server or the network failed, and another try may go better
 *   KILN_UNAUTHORIZED  the key or the URL is wrong, so no file can succeed
 *   KILN_SOURCE_FAILED the file could not be read
 *   KILN_DRAINING      it was stopped */
KILN_MUST_CHECK enum kiln_status kiln_client_send(struct kiln_client *client, int fd, uint64_t size,
                                                  struct kiln_client_reply *reply,
                                                  struct kiln_error *err);

#endif
