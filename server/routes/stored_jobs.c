/* The routes under /v1/jobs. Each reads its query here, and does the rest on a clerk's thread. */
#include "server/routes/routes.h"

#include "core/base/suggest.h"
#include "server/stored/public_form.h"
#include "server/stored/runner.h"
#include "server/stored/ticker.h"
#include "server/stored/visit.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_WAIT_S = 60,
    DEFAULT_LIMIT = 50,
    MAX_LIMIT = 1000,
    BATCH = 100,
    MAX_BATCHES = 50, /* looked through for one page of jobs in a given state */
};

static enum kiln_status read_count(const char *name, const char *text, uint64_t max, uint64_t *out,
                                   struct kiln_error *err)
{
    if (kiln_count_read(text, false, 1, max, name, out, err) == KILN_OK)
        return KILN_OK;
    return kiln_fail_param(err, name, "%s", err->detail);
}

static enum kiln_status set_parameter(struct kiln_visit *visit, const char *name, const char *text,
                                      struct kiln_error *err)
{
    uint64_t count = 0;
    if (strcmp(name, "wait") == 0) {
        char *end = NULL;
        double seconds = strtod(text, &end);
        if (end == text || *end || !(seconds >= 0))
            return kiln_fail_param(err, name, "'wait' must be 0 or more seconds, not '%.60s'.",
                                   text);
        visit->wait_until_ns = kiln_now_ns() + (uint64_t)(KILN_MIN(seconds, MAX_WAIT_S) * 1e9);
    } else if (strcmp(name, "state") == 0) {
        if ((visit->state = kiln_stored_state_find(text)) == KILN_STORED_STATE_COUNT)
            return kiln_fail_param(err, name,
                                   "'state' cannot be '%.60s'. Use queued, running, succeeded, "
                                   "failed or cancelled.",
                                   text);
    } else if (strcmp(name, "limit") == 0) {
        if (read_count(name, text, MAX_LIMIT, &count, err) == KILN_OK)
            visit->limit = count;
    } else if (read_count(name, text, UINT64_C(1) << 53, &count, err) == KILN_OK) {
        visit->before = (int64_t)count;
    } else {
        kiln_fail_param(err, name, "'cursor' must be the next_cursor of the page before.");
    }
    return err->status;
}

/* `names` ends with NULL. A blank value is no value. */
static enum kiln_status read_query(struct kiln_visit *visit, const char *const *names)
{
    struct kiln_error *err = &visit->exchange->error;
    struct kiln_field query[KILN_MAX_QUERY_FIELDS];
    size_t count = 0;
    enum kiln_status status = kiln_exchange_query(visit->exchange, query, &count);
    for (size_t i = 0; i < count && status == KILN_OK; i++) {
        struct kiln_suggestion suggestion = {.typed = query[i].name};
        const char *const *name = names;
        for (; *name && strcmp(*name, query[i].name) != 0; name++)
            kiln_suggestion_offer(&suggestion, *name);
        if (!*name)
            return kiln_fail_param(
                err, query[i].name, "This route has no parameter '%.60s'. %s", query[i].name,
                names[0] ? kiln_suggestion_advice(&suggestion) : "Leave it out.");
        if (query[i].value.size > 0)
            status = set_parameter(visit, *name, (const char *)query[i].value.data, err);
    }
    return status;
}

static enum kiln_status visit_store(struct kiln_exchange *exchange, const char *const *names,
                                    bool (*run)(struct kiln_errand *, struct kiln_store *))
{
    struct kiln_visit *visit = kiln_visit_create(exchange);
    if (!visit)
        return exchange->error.status;
    visit->before = INT64_MAX;
    visit->limit = DEFAULT_LIMIT;
    visit->state = KILN_STORED_STATE_COUNT;
    if (strlen(exchange->argument) < sizeof visit->errand.job_id)
        memcpy(visit->errand.job_id, exchange->argument, sizeof visit->errand.job_id);
    enum kiln_status status = read_query(visit, names);
    return status == KILN_OK ? kiln_visit_send(visit, run) : status;
}

static bool find(struct kiln_visit *visit, struct kiln_store *store, struct kiln_stored_job *job,
                 struct kiln_bytes *result)
{
    store->ops->get(store, visit->tenant, visit->errand.job_id, job, result,
                    &visit->exchange->error);
    return kiln_visit_ok(visit);
}

/* Looks the job up. A long poll that has seen its job outlasts a failure of the store. */
static bool keeps_waiting(struct kiln_visit *visit, struct kiln_store *store,
                          struct kiln_stored_job *job)
{
    bool is_pending = false;
    if (find(visit, store, job, NULL)) {
        visit->errand.patient_until_ns = visit->wait_until_ns;
        is_pending = !kiln_stored_job_has_ended(job);
    } else {
        is_pending = visit->exchange->error.status == KILN_STORE_UNAVAILABLE;
    }
    return is_pending && kiln_now_ns() < visit->errand.patient_until_ns &&
           visit->stored->server->state == KILN_SERVER_SERVING &&
           poll(&(struct pollfd){visit->socket, POLLRDHUP}, 1, 0) <= 0;
}

static bool show(struct kiln_errand *errand, struct kiln_store *store)
{
    struct kiln_visit *visit = (struct kiln_visit *)errand;
    struct kiln_stored_job job;
    if (keeps_waiting(visit, store, &job))
        return false;
    if (visit->exchange->error.status != KILN_OK)
        return true;
    kiln_exchange_reply_json(visit->exchange, kiln_stored_job_describe(&job));
    return true;
}

/* Counts the result among the bytes in flight. One beyond their bound takes all of it. */
static enum kiln_status make_room(struct kiln_visit *visit, uint64_t bytes)
{
    struct kiln_error *err = &visit->exchange->error;
    struct kiln_pool *pool = visit->stored->server->pool;
    struct kiln_share share = kiln_caller_share(&visit->exchange->caller);
    enum kiln_status status = kiln_body_create(pool, &share, bytes, &visit->body, err);
    if (status == KILN_TOO_LARGE)
        status = kiln_body_create(pool, &share, err->limit, &visit->body, err);
    return status;
}

static void send_result(struct kiln_visit *visit, struct kiln_store *store,
                        struct kiln_stored_job *job)
{
    struct kiln_reply *reply = &visit->exchange->reply;
    const json_t *result = json_object_get(visit->description, "result");
    if (make_room(visit, (uint64_t)(job->bytes - KILN_STORE_RECORD_BYTES)) != KILN_OK ||
        !find(visit, store, job, &reply->text))
        return;
    reply->media_type = json_string_value(json_object_get(result, "content_type"));
    reply->headers[0] = (struct kiln_reply_header){
        "Kiln-Device", json_string_value(json_object_get(result, "device"))};
    reply->headers[1] = (struct kiln_reply_header){
        "Kiln-Context", json_string_value(json_object_get(result, "context"))};
}

static bool fetch(struct kiln_errand *errand, struct kiln_store *store)
{
    struct kiln_visit *visit = (struct kiln_visit *)errand;
    struct kiln_error *err = &visit->exchange->error;
    struct kiln_stored_job job;
    if (keeps_waiting(visit, store, &job))
        return false;
    if (err->status != KILN_OK)
        return true;
    if (!(visit->description = kiln_stored_job_describe(&job)))
        kiln_fail_memory(err);
    else if (job.state == KILN_STORED_SUCCEEDED)
        send_result(visit, store, &job);
    else if (job.state == KILN_STORED_FAILED)
        kiln_outcome_read_error(visit->description, err);
    else if (job.state == KILN_STORED_CANCELLED)
        kiln_fail(err, KILN_CONFLICT, "The job was cancelled, so it has no result. Send it again.");
    else
        kiln_fail(err, KILN_CONFLICT, "The job is still %s. Add ?wait=%d to wait for its result.",
                  kiln_stored_state_name(job.state), MAX_WAIT_S / 2);
    return true;
}

static bool discard(struct kiln_errand *errand, struct kiln_store *store)
{
    struct kiln_visit *visit = (struct kiln_visit *)errand;
    struct kiln_stored_job job;
    store->ops->discard(store, visit->tenant, errand->job_id, kiln_stored_keep_ms(visit->stored),
                        &job, &visit->exchange->error);
    if (!kiln_visit_ok(visit))
        return true;
    if (!job.id[0]) {
        visit->exchange->reply.status = MHD_HTTP_NO_CONTENT;
        return true;
    }
    kiln_runner_check_claims(visit->stored->runner);
    kiln_clerks_notify(visit->stored->clerks, job.id);
    kiln_exchange_reply_json(visit->exchange, kiln_stored_job_describe(&job));
    return true;
}

/* Adds to the list, and moves the cursor past what it has looked at. Returns false at a job that
 * belongs on the next page. */
static bool take_jobs(const struct kiln_visit *visit, struct kiln_job_page *batch, json_t **jobs)
{
    for (const struct kiln_stored_job *job = batch->jobs; job < batch->jobs + batch->count; job++) {
        bool is_wanted = visit->state == KILN_STORED_STATE_COUNT || job->state == visit->state;
        if (is_wanted && json_array_size(*jobs) == visit->limit)
            return false;
        if (is_wanted)
            *jobs = kiln_json_push(*jobs, kiln_stored_job_describe(job));
        batch->before = job->sequence;
    }
    return true;
}

static bool list(struct kiln_errand *errand, struct kiln_store *store)
{
    struct kiln_visit *visit = (struct kiln_visit *)errand;
    struct kiln_exchange *exchange = visit->exchange;
    struct kiln_job_page batch = {visit->before, BATCH, malloc(BATCH * sizeof *batch.jobs)};
    json_t *jobs = batch.jobs ? json_array() : NULL;
    bool has_more = true;
    for (int i = 0; jobs && has_more && i < MAX_BATCHES; i++) {
        store->ops->list(store, visit->tenant, &batch, &exchange->error);
        if (!kiln_visit_ok(visit) || !take_jobs(visit, &batch, &jobs))
            break;
        has_more = batch.count == BATCH;
    }
    free(batch.jobs);
    // clang-format off
    kiln_exchange_reply_json(exchange, json_pack("{so so sI}",
        "jobs", jobs,
        "next_cursor", has_more ? json_sprintf("%" PRId64, batch.before) : json_null(),
        "stored_bytes", (json_int_t)batch.tenant_bytes));
    // clang-format on
    return true;
}

enum kiln_status kiln_route_list_stored(struct kiln_exchange *exchange)
{
    return visit_store(exchange, (const char *const[]){"limit", "cursor", "state", NULL}, list);
}

enum kiln_status kiln_route_show_stored(struct kiln_exchange *exchange)
{
    return visit_store(exchange, (const char *const[]){"wait", NULL}, show);
}

enum kiln_status kiln_route_fetch_result(struct kiln_exchange *exchange)
{
    return visit_store(exchange, (const char *const[]){"wait", NULL}, fetch);
}

enum kiln_status kiln_route_discard_stored(struct kiln_exchange *exchange)
{
    return visit_store(exchange, (const char *const[]){NULL}, discard);
}
