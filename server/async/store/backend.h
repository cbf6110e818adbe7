/* What the two stores have in common. */
#ifndef KILN_SERVER_ASYNC_STORE_BACKEND_H
#define KILN_SERVER_ASYNC_STORE_BACKEND_H

#include "server/async/store/store.h"

/* A job's fields, in the order of struct kiln_stored_job. */
#define KILN_JOB_FIELDS                                                                            \
    "id, state, sequence, route, created_ms, finished_ms, expires_ms, attempts, interruptions, "   \
    "replica, bytes, content, content_bytes, outcome"

/* How long the pieces of an unfinished content wait for the next. */
#define KILN_LOOSE_MS 60000

/* How long a writer's last batch of usage is remembered, and so can be sent again safely. */
#define KILN_WRITER_KEEP_MS (INT64_C(30) * 24 * 3600 * 1000)

/* For a number in SQL or Lua. */
#define KILN_STORE_QUOTE(number) #number
#define KILN_STORE_NUMBER(macro) KILN_STORE_QUOTE(macro)

/* The operations on single jobs, which each store has as static functions of the same names. */
#define KILN_STORE_JOB_OPS                                                                         \
    .check = check, .add = add, .get = get, .list = list, .watch = watch, .discard = discard,      \
    .backlogs = backlogs, .claim = claim, .hold = hold, .finish = finish,                          \
    .read_piece = read_piece, .abandon = abandon

enum {
    KILN_JOB_FIELD_COUNT = 14,
    KILN_REQUEST_FIELD_COUNT = 4, /* route, query, content_type and accept */
    KILN_SWEEP_BATCH = 64,
    KILN_FEED_PAGE = 500,
};

enum kiln_status kiln_sqlite_create(const struct kiln_store_options *options,
                                    struct kiln_store **out, struct kiln_error *err);
enum kiln_status kiln_redis_create(const struct kiln_store_options *options,
                                   struct kiln_store **out, struct kiln_error *err);

/* These five leave *err alone unless they fail. No text is NULL. */
void kiln_stored_job_read(const char *const fields[KILN_JOB_FIELD_COUNT],
                          struct kiln_stored_job *out, struct kiln_error *err);
void kiln_saved_request_read(const char *const fields[KILN_REQUEST_FIELD_COUNT],
                             struct kiln_saved_request *out, struct kiln_bytes *text,
                             struct kiln_error *err);
void kiln_backlog_append(struct kiln_bytes *out, const char *tenant, int64_t jobs,
                         struct kiln_error *err);
void kiln_stored_context_append(struct kiln_bytes *out, const char *id, const char *tenant,
                                const char *devices, struct kiln_error *err);
void kiln_tenant_feed_append(struct kiln_tenant_feed *feed, const char *id, const char *record,
                             int64_t revision, struct kiln_error *err);

/* The state that a job shows under the hold. */
const char *kiln_hold_state_name(enum kiln_hold kind);

/* Whether the options' give_up_ns has come, and the cause to name if so. */
#define KILN_STORE_STOPPING "this server is stopping, and cannot wait"
bool kiln_store_must_give_up(const struct kiln_store *store);

enum kiln_status kiln_store_fail_missing(struct kiln_error *err);
enum kiln_status kiln_store_fail_pieces_lost(struct kiln_error *err);
enum kiln_status kiln_store_fail_key_reused(struct kiln_error *err);
enum kiln_status kiln_store_fail_outdated(struct kiln_error *err);
enum kiln_status kiln_store_fail_quota(struct kiln_error *err, int64_t held, int64_t quota);
enum kiln_status kiln_store_fail_format(struct kiln_error *err, const char *where, int64_t format);

#endif
