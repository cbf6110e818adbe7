/* The store's operations as calls of the scripts in redis_scripts.h. */
#include "server/store/redis.h"
#include "server/store/redis_scripts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct kiln_redis_call script(const char *source)
{
    struct kiln_redis_call call = {0};
    kiln_redis_call_add(&call, "ttt", "EVAL", source, "0");
    return call;
}

/* The accessors take any reply, or none, and give an empty value for what is not there. */
static const redisReply *item_at(const redisReply *list, size_t index)
{
    return list && index < list->elements ? list->element[index] : NULL;
}

static struct kiln_span span_at(const redisReply *list, size_t index)
{
    const redisReply *item = item_at(list, index);
    if (!item || item->type != REDIS_REPLY_STRING)
        return (struct kiln_span){(const uint8_t *)"", 0};
    return (struct kiln_span){(const uint8_t *)item->str, item->len};
}

static const char *text_at(const redisReply *list, size_t index)
{
    return (const char *)span_at(list, index).data;
}

static int64_t number_at(const redisReply *list, size_t index)
{
    const redisReply *item = item_at(list, index);
    return item ? item->integer : 0;
}

static void read_job(const redisReply *reply, size_t index, struct kiln_stored_job *out,
                     struct kiln_error *err)
{
    const char *fields[KILN_JOB_FIELD_COUNT];
    for (size_t i = 0; i < KILN_JOB_FIELD_COUNT; i++)
        fields[i] = text_at(item_at(reply, index), i);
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

static enum kiln_status done_with(redisReply *reply, const struct kiln_error *err)
{
    freeReplyObject(reply);
    return err->status;
}

static enum kiln_status check(struct kiln_store *store, struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_CHECK);
    return done_with(run(store, &call, err), err);
}

static enum kiln_status add(struct kiln_store *store, const struct kiln_new_job *job,
                            struct kiln_stored_job *out, struct kiln_error *err)
{
    const struct kiln_stored_request *request = &job->request;
    struct kiln_redis_call call = script(LUA_ADD);
    kiln_redis_call_add(&call, "ttttiii", job->id, job->tenant, job->idempotency_key,
                        job->fingerprint, kiln_stored_request_bytes(request), job->quota_bytes,
                        job->keep_ms);
    kiln_redis_call_add(&call, "ttttb", request->route, request->query, request->content_type,
                        request->accept, request->body);
    redisReply *reply = run_within(store, &call, job->quota_bytes, err);
    if (reply)
        read_job(reply, 1, out, err);
    return done_with(reply, err);
}

static enum kiln_status get(struct kiln_store *store, const char *tenant, const char *id,
                            struct kiln_stored_job *out, struct kiln_bytes *result,
                            struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_GET);
    kiln_redis_call_add(&call, "tti", tenant, id, (int64_t)(result != NULL));
    call.fetches_content = result != NULL;
    redisReply *reply = run(store, &call, err);
    if (reply)
        read_job(reply, 1, out, err);
    if (reply && result) {
        kiln_bytes_append(result, span_at(reply, 2).data, span_at(reply, 2).size);
        if (result->failed)
            kiln_fail_memory(err);
    }
    return done_with(reply, err);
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

static enum kiln_status discard(struct kiln_store *store, const char *tenant, const char *id,
                                int64_t keep_ms, struct kiln_stored_job *out,
                                struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_DISCARD);
    kiln_redis_call_add(&call, "tti", tenant, id, keep_ms);
    redisReply *reply = run(store, &call, err);
    out->id[0] = '\0';
    if (item_at(reply, 1))
        read_job(reply, 1, out, err);
    return done_with(reply, err);
}

static enum kiln_status busy_tenants(struct kiln_store *store, struct kiln_bytes *ids,
                                     struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_BUSY_TENANTS);
    redisReply *reply = run(store, &call, err);
    const redisReply *tenants = item_at(reply, 1);
    for (size_t i = 0; item_at(tenants, i); i++)
        kiln_bytes_append(ids, text_at(tenants, i), strlen(text_at(tenants, i)) + 1);
    if (ids->failed)
        kiln_fail_memory(err);
    return done_with(reply, err);
}

static enum kiln_status claim(struct kiln_store *store, const char *tenant, struct kiln_claim *out,
                              struct kiln_stored_request *request, struct kiln_bytes *buffer,
                              struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_CLAIM);
    kiln_redis_call_add(&call, "tti", tenant, store->options.replica, store->options.lease_ms);
    call.fetches_content = true;
    redisReply *reply = run(store, &call, err);
    if (!reply)
        return err->status;
    struct kiln_span fields[KILN_REQUEST_FIELD_COUNT];
    for (size_t i = 0; i < KILN_REQUEST_FIELD_COUNT; i++)
        fields[i] = span_at(reply, 1 + i);
    kiln_stored_request_read(fields, request, buffer, err);
    *out = kiln_claim_make(tenant, text_at(reply, 1 + KILN_REQUEST_FIELD_COUNT),
                           number_at(reply, 2 + KILN_REQUEST_FIELD_COUNT));
    return done_with(reply, err);
}

/* An entry lapses once it has been idle for a lease, so a shorter hold starts out partly idle. */
static enum kiln_status hold(struct kiln_store *store, const struct kiln_claim *held,
                             enum kiln_stored_state state, int64_t hold_ms, struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_HOLD);
    kiln_redis_call_add(&call, "ttitti", held->tenant, held->id, held->attempt,
                        store->options.replica, kiln_stored_state_name(state),
                        store->options.lease_ms - hold_ms);
    return done_with(run(store, &call, err), err);
}

static enum kiln_status finish(struct kiln_store *store, const struct kiln_claim *held,
                               const struct kiln_ending *ending, struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_FINISH);
    kiln_redis_call_add(&call, "ttittiib", held->tenant, held->id, held->attempt,
                        kiln_stored_state_name(ending->state), ending->outcome, ending->quota_bytes,
                        ending->keep_ms, ending->result);
    return done_with(run_within(store, &call, ending->quota_bytes, err), err);
}

static enum kiln_status sweep(struct kiln_store *store, bool *has_more, struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_SWEEP);
    kiln_redis_call_add(&call, "i", (int64_t)KILN_SWEEP_BATCH);
    redisReply *reply = run(store, &call, err);
    *has_more = number_at(reply, 1) == KILN_SWEEP_BATCH;
    return done_with(reply, err);
}

static enum kiln_status share_rates(struct kiln_store *store, struct kiln_shared_rate *rates,
                                    size_t count, struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_SHARE_RATES);
    for (size_t i = 0; i < count; i++)
        kiln_redis_call_add(&call, "tfii", rates[i].tenant, rates[i].rate_per_second,
                            (int64_t)rates[i].burst, (int64_t)rates[i].taken);
    redisReply *reply = run(store, &call, err);
    for (size_t i = 0; i < count; i++)
        rates[i].spent = strtod(text_at(reply, 1 + i), NULL);
    return done_with(reply, err);
}

static const struct kiln_store_ops ops = {
    .check = check,
    .destroy = kiln_redis_destroy,
    .add = add,
    .get = get,
    .list = list,
    .discard = discard,
    .busy_tenants = busy_tenants,
    .claim = claim,
    .hold = hold,
    .finish = finish,
    .sweep = sweep,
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
