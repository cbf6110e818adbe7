#include "server/store/backend.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const state_names[KILN_STORED_STATE_COUNT] = {
    "queued", "running", "succeeded", "failed", "cancelled",
};

enum kiln_status kiln_store_create(const struct kiln_store_options *options,
                                   struct kiln_store **out, struct kiln_error *err)
{
    *out = NULL;
    bool is_sqlite = !options->url[0] || strcmp(options->url, "sqlite") == 0;
    return is_sqlite ? kiln_sqlite_create(options, out, err) : kiln_redis_create(options, out, err);
}

void kiln_store_destroy(struct kiln_store **store)
{
    if (*store)
        (*store)->ops->destroy(*store);
    *store = NULL;
}

const char *kiln_stored_state_name(enum kiln_stored_state state)
{
    return state_names[state];
}

enum kiln_stored_state kiln_stored_state_find(const char *name)
{
    enum kiln_stored_state state = 0;
    while (state < KILN_STORED_STATE_COUNT && strcmp(state_names[state], name) != 0)
        state++;
    return state;
}

int64_t kiln_stored_request_bytes(const struct kiln_stored_request *request)
{
    return (int64_t)(KILN_STORE_RECORD_BYTES + strlen(request->query) +
                     strlen(request->content_type) + strlen(request->accept) + request->body.size);
}

enum kiln_status kiln_stored_job_read(const char *const fields[KILN_JOB_FIELD_COUNT],
                                      struct kiln_stored_job *out, struct kiln_error *err)
{
    const char *text[KILN_JOB_FIELD_COUNT];
    for (size_t i = 0; i < KILN_JOB_FIELD_COUNT; i++)
        text[i] = fields[i] ? fields[i] : "";
    (void)snprintf(out->id, sizeof out->id, "%s", text[0]);
    out->state = kiln_stored_state_find(text[1]);
    out->sequence = strtoll(text[2], NULL, 10);
    (void)snprintf(out->route, sizeof out->route, "%s", text[3]);
    out->created_ms = strtoll(text[4], NULL, 10);
    out->finished_ms = strtoll(text[5], NULL, 10);
    out->expires_ms = strtoll(text[6], NULL, 10);
    out->attempts = strtoll(text[7], NULL, 10);
    (void)snprintf(out->replica, sizeof out->replica, "%s", text[8]);
    out->bytes = strtoll(text[9], NULL, 10);
    (void)snprintf(out->outcome, sizeof out->outcome, "%s", text[10]);
    if (out->state == KILN_STORED_STATE_COUNT)
        return kiln_fail(err, KILN_STORE_UNAVAILABLE, "The record of the job '%s' is damaged.",
                         out->id);
    return KILN_OK;
}

enum kiln_status kiln_stored_request_read(const struct kiln_span fields[KILN_REQUEST_FIELD_COUNT],
                                          struct kiln_stored_request *out,
                                          struct kiln_bytes *buffer, struct kiln_error *err)
{
    size_t starts[KILN_REQUEST_FIELD_COUNT];
    for (size_t i = 0; i < KILN_REQUEST_FIELD_COUNT; i++) {
        starts[i] = buffer->size;
        kiln_bytes_append(buffer, fields[i].data, fields[i].size);
        kiln_bytes_append(buffer, "", i < KILN_REQUEST_FIELD_COUNT - 1);
    }
    if (buffer->failed)
        return kiln_fail_memory(err);
    const char *text = (const char *)buffer->data;
    *out = (struct kiln_stored_request){.route = text + starts[0],
                                        .query = text + starts[1],
                                        .content_type = text + starts[2],
                                        .accept = text + starts[3],
                                        .body = {buffer->data + starts[4], fields[4].size}};
    return KILN_OK;
}

struct kiln_claim kiln_claim_make(const char *tenant, const char *id, int64_t attempt)
{
    struct kiln_claim claim = {.attempt = attempt};
    (void)snprintf(claim.tenant, sizeof claim.tenant, "%s", tenant);
    (void)snprintf(claim.id, sizeof claim.id, "%s", id);
    return claim;
}

enum kiln_status kiln_store_fail_missing(struct kiln_error *err)
{
    return kiln_fail(err, KILN_NOT_FOUND,
                     "You have no job with this id. It may have expired, or been deleted. GET "
                     "/v1/jobs lists yours.");
}

enum kiln_status kiln_store_fail_key_reused(struct kiln_error *err)
{
    return kiln_fail(err, KILN_CONFLICT,
                     "This Idempotency-Key belongs to a different request. Use a new key for each "
                     "job.");
}

enum kiln_status kiln_store_fail_quota(struct kiln_error *err, int64_t held, int64_t quota)
{
    return kiln_fail(err, KILN_QUOTA_EXCEEDED,
                     "Your stored jobs hold %" PRId64 " of the %" PRId64 " bytes allowed, which "
                     "leaves too little for this one. Delete some, or wait until they expire.",
                     held, quota);
}

enum kiln_status kiln_store_fail_format(struct kiln_error *err, const char *where, int64_t format)
{
    return kiln_fail(err, KILN_INVALID_REQUEST,
                     "The stored jobs in %.200s have format %" PRId64 ", and this release reads up "
                     "to format %d. Run a newer Kiln, or give this one a store of its own.",
                     where, format, KILN_STORE_FORMAT);
}
