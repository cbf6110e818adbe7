/* The store's operations as calls of the scripts in redis_scripts.h. */
#include "server/async/store/redis_calls.h"
#include "server/async/store/redis_scripts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct kiln_redis_call script_with_piece(const char *source, const struct kiln_piece *piece)
{
    struct kiln_redis_call call = script(source);
    kiln_redis_call_add(&call, "tiibi", piece->content.name, piece->content.bytes, piece->number,
                        piece->data, (int64_t)piece->is_last);
    return call;
}

static void read_texts(const redisReply *list, const char **out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = text_at(list, i);
}

/* Leaves out->id empty if there is no job at the index. */
static void read_job(const redisReply *reply, size_t index, struct kiln_stored_job *out,
                     struct kiln_error *err)
{
    const char *fields[KILN_JOB_FIELD_COUNT];
    read_texts(item_at(reply, index), fields, KILN_JOB_FIELD_COUNT);
    out->id[0] = '\0';
    if (item_at(reply, index))
        kiln_stored_job_read(fields, out, err);
}

/* The reply if the script said "ok"; otherwise NULL, and the error. */
static redisReply *run_within(struct kiln_store *store, struct kiln_redis_call *call,
                              int64_t quota_bytes, struct kiln_error *err)
{
    redisReply *reply = kiln_redis_send(store, call, err);
    const char *verdict = text_at(reply, 0);
    if (!reply || strcmp(verdict, "ok") == 0)
        return reply;
    if (strcmp(verdict, "quota") == 0)
        kiln_store_fail_quota(err, number_at(reply, 1), quota_bytes);
    else if (strcmp(verdict, "conflict") == 0)
        kiln_store_fail_key_reused(err);
    else if (strcmp(verdict, "lost") == 0)
        kiln_store_fail_pieces_lost(err);
    else
        kiln_store_fail_missing(err);
    freeReplyObject(reply);
    return NULL;
}

static redisReply *run(struct kiln_store *store, struct kiln_redis_call *call,
                       struct kiln_error *err)
{
    return run_within(store, call, 0, err);
}

static enum kiln_status done_with_job(redisReply *reply, struct kiln_stored_job *out,
                                      struct kiln_error *err)
{
    read_job(reply, 1, out, err);
    return done_with(reply, err);
}

static enum kiln_status check(struct kiln_store *store, struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_CHECK);
    return done_with(run(store, &call, err), err);
}

static enum kiln_status add(struct kiln_store *store, const struct kiln_new_job *job,
                            const struct kiln_piece *piece, struct kiln_stored_job *out,
                            struct kiln_error *err)
{
    const struct kiln_saved_request *request = &job->request;
    struct kiln_redis_call call = script_with_piece(LUA_ADD, piece);
    kiln_redis_call_add(&call, "ttttiii", job->id, job->tenant, job->idempotency_key,
                        job->fingerprint, kiln_saved_request_bytes(request), job->quota_bytes,
                        job->keep_ms);
    kiln_redis_call_add(&call, "ttttt", request->route, request->query, request->content_type,
                        request->accept, job->key_id);
    return done_with_job(run_within(store, &call, job->quota_bytes, err), out, err);
}

static enum kiln_status get(struct kiln_store *store, const char *tenant, const char *id,
                            struct kiln_stored_job *out, struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_GET);
    kiln_redis_call_add(&call, "tt", tenant, id);
    return done_with_job(run(store, &call, err), out, err);
}

static enum kiln_status list(struct kiln_store *store, const char *tenant,
                             struct kiln_job_page *page, struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_LIST);
    kiln_redis_call_add(&call, "tii", tenant, page->before, (int64_t)page->capacity);
    redisReply *reply = run(store, &call, err);
    page->tenant_bytes = number_at(reply, 1);
    for (page->count = 0; page->count < page->capacity && item_at(reply, page->count + 2);
         page->count++)
        read_job(reply, page->count + 2, &page->jobs[page->count], err);
    return done_with(reply, err);
}

static enum kiln_status watch(struct kiln_store *store, struct kiln_watched_job *jobs, size_t count,
                              struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_WATCH);
    for (size_t i = 0; i < count; i++)
        kiln_redis_call_add(&call, "t", jobs[i].id);
    redisReply *reply = run(store, &call, err);
    for (size_t i = 0; i < count; i++)
        jobs[i].is_pending = number_at(reply, 1 + i) != 0;
    return done_with(reply, err);
}

static enum kiln_status discard(struct kiln_store *store, const char *tenant, const char *id,
                                int64_t keep_ms, struct kiln_stored_job *out,
                                struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_DISCARD);
    kiln_redis_call_add(&call, "tti", tenant, id, keep_ms);
    return done_with_job(run(store, &call, err), out, err);
}

static enum kiln_status backlogs(struct kiln_store *store, struct kiln_bytes *out,
                                 struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_BACKLOGS);
    redisReply *reply = run(store, &call, err);
    for (size_t i = 1; item_at(reply, i); i++)
        kiln_backlog_append(out, text_at(item_at(reply, i), 0), number_at(item_at(reply, i), 1),
                            err);
    return done_with(reply, err);
}

static enum kiln_status claim(struct kiln_store *store, const char *tenant,
                              struct kiln_stored_job *out, struct kiln_saved_request *request,
                              struct kiln_bytes *text, struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_CLAIM);
    kiln_redis_call_add(&call, "tti", tenant, store->options.replica, store->options.lease_ms);
    redisReply *reply = run(store, &call, err);
    const char *fields[KILN_REQUEST_FIELD_COUNT];
    read_texts(item_at(reply, 2), fields, KILN_REQUEST_FIELD_COUNT);
    if (reply)
        kiln_saved_request_read(fields, request, text, err);
    (void)snprintf(out->key_id, sizeof out->key_id, "%s", text_at(reply, 3));
    return done_with_job(reply, out, err);
}

/* An entry lapses once it has been idle for a lease, so a shorter hold starts out partly idle. */
static enum kiln_status hold(struct kiln_store *store, const struct kiln_claim *held,
                             enum kiln_hold kind, int64_t hold_ms, struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_HOLD);
    kiln_redis_call_add(&call, "ttittii", held->tenant, held->id, held->attempt, held->replica,
                        kiln_hold_state_name(kind), (int64_t)(kind != KILN_HOLD_GIVEN_BACK),
                        store->options.lease_ms - hold_ms);
    return done_with(run(store, &call, err), err);
}

static enum kiln_status finish(struct kiln_store *store, const struct kiln_claim *held,
                               const struct kiln_ending *ending, const struct kiln_piece *piece,
                               struct kiln_error *err)
{
    struct kiln_redis_call call = script_with_piece(LUA_FINISH, piece);
    kiln_redis_call_add(&call, "ttitttii", held->tenant, held->id, held->attempt, held->replica,
                        kiln_stored_state_name(ending->state), ending->outcome, ending->quota_bytes,
                        ending->keep_ms);
    return done_with(run_within(store, &call, ending->quota_bytes, err), err);
}

/* Not a script, which would copy and hash the piece. Finding its job has checked the format. */
static enum kiln_status read_piece(struct kiln_store *store, const char *content, int64_t number,
                                   struct kiln_bytes *out, struct kiln_error *err)
{
    char key[sizeof KILN_REDIS_CONTENT + KILN_CONTENT_NAME_BYTES];
    (void)snprintf(key, sizeof key, KILN_REDIS_CONTENT "%s", content);
    struct kiln_redis_call call = {0};
    kiln_redis_call_add(&call, "tti", "HMGET", key, number);
    redisReply *reply = kiln_redis_send(store, &call, err);
    kiln_bytes_append(out, span_at(reply, 0).data, span_at(reply, 0).size);
    if (out->failed)
        kiln_fail_memory(err);
    return done_with(reply, err);
}

static enum kiln_status abandon(struct kiln_store *store, const char *content,
                                struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_ABANDON);
    kiln_redis_call_add(&call, "t", content);
    return done_with(run(store, &call, err), err);
}

static enum kiln_status sweep(struct kiln_store *store, bool *has_more, struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_SWEEP);
    kiln_redis_call_add(&call, "i", (int64_t)KILN_SWEEP_BATCH);
    redisReply *reply = run(store, &call, err);
    *has_more = number_at(reply, 1) == KILN_SWEEP_BATCH;
    return done_with(reply, err);
}

static enum kiln_status purge(struct kiln_store *store, const char *tenant,
                              struct kiln_purge *progress, struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_PURGE);
    kiln_redis_call_add(&call, "tii", tenant, progress->last_sequence, (int64_t)KILN_SWEEP_BATCH);
    redisReply *reply = run(store, &call, err);
    if (reply) {
        progress->removed += number_at(reply, 1);
        progress->is_complete = number_at(reply, 1) < KILN_SWEEP_BATCH;
        progress->last_sequence = number_at(reply, 2);
    }
    return done_with(reply, err);
}

static enum kiln_status put_context(struct kiln_store *store,
                                    const struct kiln_stored_context *context,
                                    struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_PUT_CONTEXT);
    kiln_redis_call_add(&call, "ttt", context->id, context->tenant, context->devices);
    return done_with(run(store, &call, err), err);
}

static enum kiln_status remove_context(struct kiln_store *store, const char *id,
                                       struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_REMOVE_CONTEXT);
    kiln_redis_call_add(&call, "t", id);
    return done_with(run(store, &call, err), err);
}

static enum kiln_status list_contexts(struct kiln_store *store, struct kiln_bytes *out,
                                      struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_LIST_CONTEXTS);
    redisReply *reply = run(store, &call, err);
    for (size_t i = 1; item_at(reply, i); i++) {
        const redisReply *item = item_at(reply, i);
        kiln_stored_context_append(out, text_at(item, 0), text_at(item, 1), text_at(item, 2), err);
    }
    return done_with(reply, err);
}

static enum kiln_status share_rates(struct kiln_store *store, const struct kiln_rate_draw *draws,
                                    size_t count, struct kiln_bytes *buckets,
                                    struct kiln_error *err)
{
    struct kiln_redis *self = (struct kiln_redis *)store;
    struct kiln_redis_call call = script(LUA_SHARE_RATES);
    kiln_redis_call_add(&call, "i", self->rates_seen_ms);
    for (size_t i = 0; i < count; i++)
        kiln_redis_call_add(&call, "tfii", draws[i].tenant, draws[i].rate_per_second,
                            (int64_t)draws[i].burst, (int64_t)draws[i].tokens);
    redisReply *reply = run(store, &call, err);
    for (size_t i = 2; item_at(reply, i); i++) {
        const redisReply *item = item_at(reply, i);
        struct kiln_rate_bucket bucket = {.spent = strtod(text_at(item, 1), NULL),
                                          .burst = strtoull(text_at(item, 2), NULL, 10),
                                          .age_ms = number_at(item, 3)};
        (void)snprintf(bucket.tenant, sizeof bucket.tenant, "%s", text_at(item, 0));
        kiln_bytes_append(buckets, &bucket, sizeof bucket);
    }
    if (buckets->failed)
        kiln_fail_memory(err);
    else if (reply)
        self->rates_seen_ms = number_at(reply, 1);
    return done_with(reply, err);
}

static const struct kiln_store_ops ops = {
    KILN_STORE_JOB_OPS,
    .destroy = kiln_redis_destroy,
    .sweep = sweep,
    .purge = purge,
    .put_context = put_context,
    .remove_context = remove_context,
    .list_contexts = list_contexts,
    .read_tenants = kiln_redis_read_tenants,
    .put_tenant = kiln_redis_put_tenant,
    .add_usage = kiln_redis_add_usage,
    .read_usage = kiln_redis_read_usage,
    .read_key_uses = kiln_redis_read_key_uses,
    .share_rates = share_rates,
};

enum kiln_status kiln_redis_create(const struct kiln_store_options *options,
                                   struct kiln_store **out, struct kiln_error *err)
{
    struct kiln_redis_address address;
    if (kiln_redis_address_read(options->url, &address, err) != KILN_OK)
        return err->status;
    struct kiln_redis *self = malloc(sizeof *self);
    if (!self)
        return kiln_fail_memory(err);
    *self = (struct kiln_redis){.store = {&ops, *options}, .address = address};
    (void)snprintf(self->name, sizeof self->name, "Redis at %s:%d", address.host, address.port);
    *out = &self->store;
    return KILN_OK;
}
