/* The one place where a status becomes HTTP: an RFC 9457 problem. */
#ifndef KILN_API_PROBLEM_H
#define KILN_API_PROBLEM_H

#include "core/base/bytes.h"
#include "core/base/error.h"

#define KILN_PROBLEM_MEDIA_TYPE "application/problem+json"

struct kiln_problem_kind {
    const char *code; /* stable */
    const char *title;
    unsigned http_status;
    bool is_transient; /* the reply carries Retry-After */
};

/* Never NULL. KILN_OK has the code "ok". */
const struct kiln_problem_kind *kiln_problem_kind(enum kiln_status status);

/* For a request that a stopping server refuses or abandons. */
enum kiln_status kiln_fail_draining(struct kiln_error *err);

/* Appends valid JSON, whatever bytes the error quotes. `request_id` may be NULL. */
void kiln_problem_write(struct kiln_bytes *out, const struct kiln_error *err,
                        const char *request_id);

/* The same, with another kind than that of the error's status. */
void kiln_problem_write_as(struct kiln_bytes *out, const struct kiln_problem_kind *kind,
                           const struct kiln_error *err, const char *request_id);

#endif
