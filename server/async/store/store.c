#include "server/async/store/backend.h"
#include "server/async/store/redis.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const state_names[KILN_STORED_STATE_COUNT] = {
    "queued", "running", "succeeded", "failed", "cancelled",
};

static bool is_sqlite(const char *url)
{
    return !url[0] || strcmp(url, "sqlite") == 0;
}

enum kiln_status kiln_store_check_url(const char *url, struct kiln_error *err)
{
    struct kiln_redis_address address;
    return is_sqlite(url) ? KILN_OK : kiln_redis_address_read(url, &address, err);
}

enum kiln_status kiln_store_create(const struct kiln_store_options *options,
                                   struct kiln_store **out, struct kiln_error *err)
{
    *out = NULL;
    return is_sqlite(options->url) ? kiln_sqlite_create(options, out, err)
                                   : kiln_redis_create(options, out, err);
}

void kiln_store_destroy(struct kiln_store **store)
{
    if (*store)
        (*store)->ops->destroy(*store);
    *store = NULL;
}

void kiln_stored_id_generate(char id[KILN_STORED_ID_BYTES])
{
    uint8_t random[KILN_STORED_ID_BYTES / 2];
    randombytes_buf(random, sizeof random);
    sodium_bin2hex(id, KILN_STORED_ID_BYTES, random, sizeof random);
}

const char *kiln_used_name(enum kiln_used used)
{
    static const char *const names[KILN_USED_COUNT] = {
        "succeeded", "failed", "refused", "bytes_in", "bytes_out", "worker_seconds",
    };
    return names[used];
}

void kiln_used_write(struct kiln_bytes *out, const struct kiln_usage_day *day, enum kiln_used used)
{
    uint64_t count = (uint64_t)day->counts[used];
    if (used == KILN_USED_WORKER_NS)
        kiln_bytes_printf(out, "%.6f", (double)count / 1e9);
    else
        kiln_bytes_printf(out, "%" PRIu64, count);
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

int64_t kiln_saved_request_bytes(const struct kiln_saved_request *request)
{
    return (int64_t)(KILN_STORE_RECORD_BYTES + strlen(request->query) +
                     strlen(request->content_type) + strlen(request->accept) + request->body.size);
}

void kiln_stored_job_read(const char *const fields[KILN_JOB_FIELD_COUNT],
                          struct kiln_stored_job *out, struct kiln_error *err)
{
    (void)snprintf(out->id, sizeof out->id, "%s", *fields++);
    out->state = kiln_stored_state_find(*fields++);
    out->sequence = strtoll(*fields++, NULL, 10);
    (void)snprintf(out->route, sizeof out->route, "%s", *fields++);
    out->created_ms = strtoll(*fields++, NULL, 10);
    out->finished_ms = strtoll(*fields++, NULL, 10);
    out->expires_ms = strtoll(*fields++, NULL, 10);
    out->attempts = strtoll(*fields++, NULL, 10);
    out->interruptions = strtoll(*fields++, NULL, 10);
    (void)snprintf(out->replica, sizeof out->replica, "%s", *fields++);
    out->bytes = strtoll(*fields++, NULL, 10);
    (void)snprintf(out->content.name, sizeof out->content.name, "%s", *fields++);
    out->content.bytes = strtoll(*fields++, NULL, 10);
    (void)snprintf(out->outcome, sizeof out->outcome, "%s", *fields);
    if (out->state == KILN_STORED_STATE_COUNT || out->content.bytes < 0)
        kiln_fail(err, KILN_STORE_UNAVAILABLE, "The record of the job '%s' is damaged.", out->id);
}

void kiln_saved_request_read(const char *const fields[KILN_REQUEST_FIELD_COUNT],
                             struct kiln_saved_request *out, struct kiln_bytes *text,
                             struct kiln_error *err)
{
    size_t starts[KILN_REQUEST_FIELD_COUNT];
    for (size_t i = 0; i < KILN_REQUEST_FIELD_COUNT; i++) {
        starts[i] = text->size;
        kiln_bytes_append(text, fields[i], strlen(fields[i]) + 1);
    }
    if (text->failed) {
        kiln_fail_memory(err);
        return;
    }
    const char *copy = (const char *)text->data;
    *out = (struct kiln_saved_request){.route = copy + starts[0],
                                       .query = copy + starts[1],
                                       .content_type = copy + starts[2],
                                       .accept = copy + starts[3]};
}

void kiln_backlog_append(struct kiln_bytes *out, const char *tenant, int64_t jobs,
                         struct kiln_error *err)
{
    struct kiln_stored_backlog backlog = {.jobs = jobs};
    (void)snprintf(backlog.tenant, sizeof backlog.tenant, "%s", tenant);
    kiln_bytes_append(out, &backlog, sizeof backlog);
    if (out->failed)
        kiln_fail_memory(err);
}

void kiln_stored_context_append(struct kiln_bytes *out, const char *id, const char *tenant,
                                const char *devices, struct kiln_error *err)
{
    struct kiln_stored_context context = {0};
    (void)snprintf(context.id, sizeof context.id, "%s", id);
    (void)snprintf(context.tenant, sizeof context.tenant, "%s", tenant);
    (void)snprintf(context.devices, sizeof context.devices, "%s", devices);
    kiln_bytes_append(out, &context, sizeof context);
    if (out->failed)
        kiln_fail_memory(err);
}

bool kiln_tenant_feed_next(const struct kiln_tenant_feed *feed, size_t *at,
                           struct kiln_feed_entry *out)
{
    if (*at >= feed->texts.size)
        return false;
    out->id = (const char *)feed->texts.data + *at;
    out->record = out->id + strlen(out->id) + 1;
    *at += strlen(out->id) + strlen(out->record) + 2;
    return true;
}

void kiln_tenant_feed_append(struct kiln_tenant_feed *feed, const char *id, const char *record,
                             int64_t revision, struct kiln_error *err)
{
    kiln_bytes_append(&feed->texts, id, strlen(id) + 1);
    kiln_bytes_append(&feed->texts, record, strlen(record) + 1);
    feed->after = revision;
    if (feed->texts.failed)
        kiln_fail_memory(err);
}

struct kiln_claim kiln_claim_make(const char *tenant, const struct kiln_stored_job *job)
{
    struct kiln_claim claim = {.attempt = job->attempts};
    (void)snprintf(claim.tenant, sizeof claim.tenant, "%s", tenant);
    memcpy(claim.id, job->id, sizeof claim.id);
    memcpy(claim.replica, job->replica, sizeof claim.replica);
    return claim;
}

const char *kiln_hold_state_name(enum kiln_hold kind)
{
    return state_names[kind == KILN_HOLD_RUNNING ? KILN_STORED_RUNNING : KILN_STORED_QUEUED];
}

bool kiln_store_must_give_up(const struct kiln_store *store)
{
    uint64_t give_up_ns = store->options.give_up_ns ? *store->options.give_up_ns : 0;
    return give_up_ns > 0 && kiln_now_ns() >= give_up_ns;
}

enum kiln_status kiln_store_fail_pieces_lost(struct kiln_error *err)
{
    return kiln_fail(err, KILN_STORE_UNAVAILABLE,
                     "The store lost the start of a body or result before its end was written.");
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

enum kiln_status kiln_store_fail_outdated(struct kiln_error *err)
{
    return kiln_fail(err, KILN_CONFLICT, "Other changes of tenants came first. Send this again.");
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
