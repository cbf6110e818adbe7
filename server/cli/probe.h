/* A request without a key, to the server that runs with the same settings on this machine. */
#ifndef KILN_SERVER_CLI_PROBE_H
#define KILN_SERVER_CLI_PROBE_H

#include "server/config/settings.h"
#include "server/http/listener.h"

#define KILN_PROBE_URL_BYTES (KILN_ADDRESS_BYTES + 32)

struct kiln_probe {
    char url[KILN_PROBE_URL_BYTES];
    long status;
    size_t size;
    char body[4096]; /* its start */
};

/* Of a short path on that server. */
KILN_MUST_CHECK enum kiln_status kiln_probe_url(const struct kiln_settings *settings,
                                                const char *path, char url[KILN_PROBE_URL_BYTES],
                                                struct kiln_error *err);

/* Any HTTP status is a success. */
KILN_MUST_CHECK enum kiln_status kiln_probe_get(const struct kiln_settings *settings,
                                                const char *path, struct kiln_probe *probe,
                                                struct kiln_error *err);

#endif
