/* The server's URL, and the headers that go with every file. */
#ifndef KILN_SERVER_CLI_RUN_DESTINATION_H
#define KILN_SERVER_CLI_RUN_DESTINATION_H

#include "server/cli/run/job.h"

struct curl_slist;

struct kiln_destination {
    const struct kiln_cli_job *job;
    struct kiln_bytes url;
    struct curl_slist *headers;
    const char *ca_file;
    bool is_private;
    bool may_have_proxy;
};

/* The key may be NULL. Destroy *out whatever the outcome. */
KILN_MUST_CHECK enum kiln_status kiln_destination_create(const struct kiln_cli_job *job,
                                                         const char *server, const char *key,
                                                         struct kiln_destination *out,
                                                         struct kiln_error *err);
void kiln_destination_destroy(struct kiln_destination *destination);

#endif
