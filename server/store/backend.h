/* What the two stores have in common. */
#ifndef KILN_SERVER_STORE_BACKEND_H
#define KILN_SERVER_STORE_BACKEND_H

#include "server/store/store.h"

/* A job's fields, in the order of struct kiln_stored_job. */
#define KILN_JOB_FIELDS                                                                            \
    "id, state, sequence, route, created_ms, finished_ms, expires_ms, attempts, replica, bytes, "  \
    "outcome"

enum {
    KILN_JOB_FIELD_COUNT = 11,
    KILN_REQUEST_FIELD_COUNT = 5, /* route, query, content_type, accept and the body */
    KILN_SWEEP_BATCH = 64,
};

enum kiln_status kiln_sqlite_create(const struct kiln_store_options *options,
                                    struct kiln_store **out, struct kiln_error *err);
enum kiln_status kiln_redis_create(const struct kiln_store_options *options,
                                   struct kiln_store **out, struct kiln_error *err);

/* Each field is text, or NULL for an empty one. */
enum kiln_status kiln_stored_job_read(const char *const fields[KILN_JOB_FIELD_COUNT],
                                      struct kiln_stored_job *out, struct kiln_error *err);

/* Copies the fields into the buffer, and points the request there. */
enum kiln_status kiln_stored_request_read(const struct kiln_span fields[KILN_REQUEST_FIELD_COUNT],
                                          struct kiln_stored_request *out,
                                          struct kiln_bytes *buffer, struct kiln_error *err);

/* `tenant` and `id` must fit. */
struct kiln_claim kiln_claim_make(const char *tenant, const char *id, int64_t attempt);

enum kiln_status kiln_store_fail_missing(struct kiln_error *err);
enum kiln_status kiln_store_fail_key_reused(struct kiln_error *err);
enum kiln_status kiln_store_fail_quota(struct kiln_error *err, int64_t held, int64_t quota);
enum kiln_status kiln_store_fail_format(struct kiln_error *err, const char *where, int64_t format);

#endif
