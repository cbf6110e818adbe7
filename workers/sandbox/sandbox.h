/* Confines a child process for the rest of its life. docs/reference/security.md says what that
 * guarantees. */
#ifndef KILN_WORKERS_SANDBOX_SANDBOX_H
#define KILN_WORKERS_SANDBOX_SANDBOX_H

#include "core/device/driver.h"

#include <limits.h>

#define KILN_MAX_SECRET_PATHS 8

/* For device hosts and discovery. Plain data, so it can cross between processes. */
struct kiln_sandbox_options {
    bool unconfined;
    /* Files and folders that stay out of reach even among a driver's own. Unused ones are "". */
    char secrets[KILN_MAX_SECRET_PATHS][PATH_MAX];
};

/* What this kernel, or the container around us, offers. Whatever it offers is used. */
struct kiln_sandbox_support {
    bool seccomp;
    uint32_t landlock_abi; /* 0 without Landlock */
};

struct kiln_sandbox_support kiln_sandbox_support(void);

/* Whether the path, which must exist, lies among the system's files that some driver may read. */
bool kiln_sandbox_exposes(const char *path);

/* Call these before any other thread exists. If a mechanism is offered but fails, they end the
 * process with a message, so that it never runs less confined than is reported. */

/* Leaves what the back end's drivers need, unless the options say `unconfined`. Sets the variables
 * that name their caches. */
void kiln_sandbox_enter_driver(enum kiln_backend_id backend,
                               const struct kiln_sandbox_options *options);

/* Leaves what a codec process needs, and the means to fork, confine and kill those. */
void kiln_sandbox_enter_template(void);

/* Leaves memory, threads, and the descriptors that the process has or is sent. */
void kiln_sandbox_enter_codec(void);

#endif
