/* The routes about stored jobs. Each reads its query here, and does the rest on a thread of the
 * store pool. */
#include "server/routes/routes.h"

#include "server/async/runner.h"
#include "server/async/serialize.h"
#include "server/async/tenant_sync.h"
#include "server/routes/download.h"
#include "server/routes/input.h"
#include "server/routes/store_request.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_PARAMETERS = 3,
    MAX_WAIT_S = 60,
    DEFAULT_LIMIT = 50,
    MAX_LIMIT = 1000,
    BATCH = 100,
    MAX_BATCHES = 50, /* looked through for one page of jobs in a given state */
};

static enum kiln_status set_parameter(struct kiln_store_request *request, const char *name,
                                      const char *text, struct kiln_error *err)
{
    uint64_t count = 0;
    if (strcmp(name, "wait") == 0) {
        char *end = NULL;
        double seconds = strtod(text, &end);
        if (end == text || *end || !(seconds >= 0))
            return kiln_fail_param(err, name, "'wait' must be 0 or more seconds, not '%.60s'.",
                                   text);
        request->waiting.until_ns = kiln_now_ns() + (uint64_t)(KILN_MIN(seconds, MAX_WAIT_S) * 1e9);
    } else if (strcmp(name, "state") == 0) {
        if ((request->listing.state = kiln_stored_state_find(text)) == KILN_STORED_STATE_COUNT)
            return kiln_fail_param(err, name,
                                   "'state' cannot be '%.60s'. Use queued, running, succeeded, "
                                   "failed or cancelled.",
                                   text);
    } else if (strcmp(name, "limit") == 0) {
        if (kiln_count_read(text, false, 1, MAX_LIMIT, name, &count, err) != KILN_OK)
            return kiln_fail_param(err, name, "%s", err->detail);
        request->listing.limit = count;
    } else {
        if (kiln_count_read(text, false, 1, UINT64_C(1) << 53, name, &count, err) != KILN_OK)
            return kiln_fail_param(err, name,
                                   "'cursor' must be the next_cursor of the page before.");
        request->listing.before = (int64_t)count;
    }
    return KILN_OK;
}

/* `names` ends with NULL. */
static enum kiln_status read_query(struct kiln_store_request *request, const char *const *names)
{
    const char *values[MAX_PARAMETERS] = {NULL};
    enum kiln_status status = kiln_route_read_query(request->exchange, names, values);
    for (size_t i = 0; names[i] && status == KILN_OK; i++)
        if (values[i])
            status = set_parameter(request, names[i], values[i], &request->exchange->error);
    return status;
}

static enum kiln_status submit(struct kiln_exchange *exchange, const char *const *names,
                               enum kiln_store_next (*run)(struct kiln_store_operation *,
                                                           struct kiln_store *))
{
    struct kiln_store_request *request = kiln_store_request_create(exchange);
    if (!request)
        return exchange->error.status;
    request->listing.before = INT64_MAX;
    request->listing.limit = DEFAULT_LIMIT;
    request->listing.state = KILN_STORED_STATE_COUNT;
    const char *id = kiln_path_argument(exchange, 0);
    if (strlen(id) < sizeof request->operation.job_id)
        memcpy(request->operation.job_id, id, sizeof request->operation.job_id);
    enum kiln_status status = read_query(request, names);
    return status == KILN_OK ? kiln_store_request_submit(request, run) : status;
}

/* Looks the job up. A long poll that has seen its job outlasts a failure of the store. */
static bool keeps_waiting(struct kiln_store_request *request, struct kiln_store *store,
                          struct kiln_stored_job *job)
{
    bool is_pending = false;
    store->ops->get(store, request->tenant, request->operation.job_id, job,
                    &request->exchange->error);
    if (kiln_store_request_ok(request)) {
        request->operation.retry_until_ns = request->waiting.until_ns;
        is_pending = !kiln_stored_job_has_ended(job);
    } else {
        is_pending = request->exchange->error.status == KILN_STORE_UNAVAILABLE;
    }
    return is_pending && kiln_store_request_may_wait(request, request->operation.retry_until_ns);
}

static enum kiln_store_next show(struct kiln_store_operation *operation, struct kiln_store *store)
{
    struct kiln_store_request *request = (struct kiln_store_request *)operation;
    struct kiln_stored_job job;
    if (keeps_waiting(request, store, &job))
        return KILN_STORE_WAITS;
    if (request->exchange->error.status == KILN_OK)
        kiln_exchange_reply_json(request->exchange, kiln_stored_job_describe(&job));
    return KILN_STORE_DONE;
}

static enum kiln_store_next fetch(struct kiln_store_operation *operation, struct kiln_store *store)
{
    struct kiln_store_request *request = (struct kiln_store_request *)operation;
    struct kiln_error *err = &request->exchange->error;
    struct kiln_stored_job job;
    if (keeps_waiting(request, store, &job))
        return KILN_STORE_WAITS;
    if (err->status != KILN_OK)
        return KILN_STORE_DONE;
    if (job.state == KILN_STORED_SUCCEEDED)
        return kiln_download_begin(request, store, &job);
    if (job.state == KILN_STORED_FAILED)
        kiln_outcome_read_error(job.outcome, err);
    else if (job.state == KILN_STORED_CANCELLED)
        kiln_fail(err, KILN_CONFLICT, "The job was cancelled, so it has no result. Send it again.");
    else
        kiln_fail(err, KILN_CONFLICT, "The job is still %s. Add ?wait=%d to wait for its result.",
                  kiln_stored_state_name(job.state), MAX_WAIT_S / 2);
    return KILN_STORE_DONE;
}

static enum kiln_store_next discard(struct kiln_store_operation *operation,
                                    struct kiln_store *store)
{
    struct kiln_store_request *request = (struct kiln_store_request *)operation;
    struct kiln_stored_job job;
    store->ops->discard(store, request->tenant, operation->job_id,
                        kiln_async_keep_ms(request->async), &job, &request->exchange->error);
    if (!kiln_store_request_ok(request))
        return KILN_STORE_DONE;
    if (job.id[0]) {
        kiln_runner_check_claims(request->async->runner);
        kiln_store_pool_notify(request->async->store_pool, job.id);
        kiln_exchange_reply_json(request->exchange, kiln_stored_job_describe(&job));
    } else {
        request->exchange->reply.status = KILN_HTTP_NO_CONTENT;
    }
    return KILN_STORE_DONE;
}

/* One batch for each turn, so that other requests get theirs in between. It goes through every
 * account that the id has had. */
static enum kiln_store_next purge(struct kiln_store_operation *operation, struct kiln_store *store)
{
    struct kiln_store_request *request = (struct kiln_store_request *)operation;
    struct kiln_exchange *exchange = request->exchange;
    const char *tenant = kiln_path_argument(exchange, 0);
    struct kiln_tenant_sync *sync = kiln_server_of(exchange)->tenant_sync;
    store->ops->purge(store, kiln_account_name(tenant, request->account).text, &request->purge,
                      &exchange->error);
    if (!kiln_store_request_ok(request))
        return KILN_STORE_DONE;
    if (!request->purge.is_complete)
        return KILN_STORE_CONTINUES;
    if (kiln_tenant_sync_refresh(sync, store, &exchange->error) != KILN_OK)
        return KILN_STORE_DONE;
    if (request->account < kiln_tenant_sync_last_account(sync, tenant)) {
        request->account++;
        request->purge = (struct kiln_purge){.removed = request->purge.removed};
        return KILN_STORE_CONTINUES;
    }
    kiln_runner_check_claims(request->async->runner);
    kiln_log(request->async->log, KILN_LOG_INFO, "jobs_purged",
             "Deleted %" PRId64 " stored jobs of the tenant '%s'.", request->purge.removed, tenant);
    kiln_exchange_reply_json(exchange,
                             json_pack("{sI}", "deleted", (json_int_t)request->purge.removed));
    return KILN_STORE_DONE;
}

/* Adds to the list, and moves the cursor past what it has looked at. Returns false at a job that
 * belongs on the next page. */
static bool take_jobs(const struct kiln_store_request *request, struct kiln_job_page *batch,
                      json_t **jobs)
{
    for (const struct kiln_stored_job *job = batch->jobs; job < batch->jobs + batch->count; job++) {
        bool is_wanted = request->listing.state == KILN_STORED_STATE_COUNT ||
                         job->state == request->listing.state;
        if (is_wanted && json_array_size(*jobs) == request->listing.limit)
            return false;
        if (is_wanted)
            *jobs = kiln_json_push(*jobs, kiln_stored_job_describe(job));
        batch->before = job->sequence;
    }
    return true;
}

static enum kiln_store_next list(struct kiln_store_operation *operation, struct kiln_store *store)
{
    struct kiln_store_request *request = (struct kiln_store_request *)operation;
    struct kiln_exchange *exchange = request->exchange;
    struct kiln_job_page batch = {request->listing.before, BATCH,
                                  malloc(BATCH * sizeof *batch.jobs)};
    json_t *jobs = batch.jobs ? json_array() : NULL;
    bool has_more = true;
    for (int i = 0; jobs && has_more && i < MAX_BATCHES; i++) {
        store->ops->list(store, request->tenant, &batch, &exchange->error);
        if (!kiln_store_request_ok(request) || !take_jobs(request, &batch, &jobs))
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
    return KILN_STORE_DONE;
}

enum kiln_status kiln_route_admit_stored(struct kiln_exchange *exchange)
{
    exchange->answers_half_close = true;
    enum kiln_status status = kiln_route_enter(exchange, false);
    return status == KILN_OK ? kiln_exchange_check_size(exchange) : status;
}

enum kiln_status kiln_route_list_stored(struct kiln_exchange *exchange)
{
    return submit(exchange, (const char *const[]){"limit", "cursor", "state", NULL}, list);
}

enum kiln_status kiln_route_show_stored(struct kiln_exchange *exchange)
{
    return submit(exchange, (const char *const[]){"wait", NULL}, show);
}

enum kiln_status kiln_route_fetch_result(struct kiln_exchange *exchange)
{
    kiln_request_of(exchange)->is_download = true;
    return submit(exchange, (const char *const[]){"wait", NULL}, fetch);
}

enum kiln_status kiln_route_discard_stored(struct kiln_exchange *exchange)
{
    return submit(exchange, (const char *const[]){NULL}, discard);
}

enum kiln_status kiln_route_purge_stored(struct kiln_exchange *exchange)
{
    const char *tenant = kiln_path_argument(exchange, 0);
    if (!kiln_tenant_id_is_valid(tenant))
        return kiln_fail(&exchange->error, KILN_NOT_FOUND,
                         "No tenant can have the id '%s'. GET /v1/tenants lists the present ones.",
                         tenant);
    if (kiln_caller_is_barred_from(kiln_caller_of(exchange), tenant))
        return kiln_fail(&exchange->error, KILN_CONFLICT,
                         "This server has no keys, so it deletes only the jobs of 'anonymous'. "
                         "Use a server that has \"admin_keys\".");
    return submit(exchange, (const char *const[]){NULL}, purge);
}
