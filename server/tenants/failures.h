/* A tenant's latest failed jobs, in bounded memory. The caller does any locking. */
#ifndef KILN_SERVER_TENANTS_FAILURES_H
#define KILN_SERVER_TENANTS_FAILURES_H

#include "core/base/error.h"

#define KILN_MAX_FAILURES 50

/* So that a flood of one code, such as a rate limit's, does not push out the others. */
#define KILN_MAX_FAILURES_OF_A_CODE 10

/* One cause, and the last time that it was met. */
struct kiln_failure {
    struct kiln_error error;
    unsigned http_status;
    const char *op; /* a constant, or NULL */
    bool is_stored_job;
    char id[129]; /* of the request, or of the stored job */

    /* Filled in when it is added. */
    int64_t time_ms; /* since 1970 */
    uint64_t count;
};

/* Oldest first. Starts zeroed, and takes no memory until the first failure. */
struct kiln_failures {
    struct kiln_failure *items;
    size_t count;
};

/* A repeat of a listed cause adds to its count. Without memory, the failure is not listed. */
void kiln_failures_add(struct kiln_failures *failures, const struct kiln_failure *failure);

void kiln_failures_clear(struct kiln_failures *failures);

#endif
