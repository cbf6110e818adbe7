#include "server/routes/routes.h"

#include "api/describe.h"
#include "server/execution.h"
#include "server/routes/fetch.h"
#include "server/routes/sourced_form.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* The state of a job's exchange: first its upload, then its execution. */
struct job_state {
    struct kiln_body *body;
    uint64_t deadline_ns; /* for its sources and its execution together */
    struct kiln_execution execution;
};

static void release_job(void *state)
{
    struct job_state *job = state;
    kiln_body_release(&job->body);
    kiln_execution_destroy(&job->execution);
    free(job);
}

static bool is_batch(const struct kiln_exchange *exchange)
{
    return strcmp(kiln_request_of(exchange)->route->path, KILN_BATCH_ROUTE) == 0;
}

static enum kiln_status make_call(struct kiln_exchange *exchange,
                                  struct kiln_field query[KILN_MAX_QUERY_FIELDS],
                                  struct kiln_job_call *call)
{
    *call = kiln_caller_terms(kiln_caller_of(exchange), &kiln_server_of(exchange)->settings);
    const char *op = kiln_path_argument(exchange, 0);
    call->op = op[0] ? op : NULL;
    call->is_batch = is_batch(exchange);
    call->query = query;
    call->content_type = exchange->headers[KILN_HEADER_CONTENT_TYPE];
    call->accept = exchange->headers[KILN_HEADER_ACCEPT];
    return kiln_route_query(exchange, query, &call->query_count);
}

static const char *op_label(const struct kiln_exchange *exchange)
{
    const char *name = kiln_path_argument(exchange, 0);
    uint32_t index = 0;
    if (!name[0])
        return is_batch(exchange) ? "batch" : "pipeline";
    return kiln_op_find(name, &index) ? kiln_op_at(index)->name : NULL;
}

static enum kiln_status check_coding(struct kiln_exchange *exchange)
{
    const char *coding = exchange->headers[KILN_HEADER_CONTENT_ENCODING];
    if (!coding || !*coding || strcasecmp(coding, "identity") == 0)
        return KILN_OK;
    return kiln_fail(&exchange->error, KILN_UNSUPPORTED_FORMAT,
                     "The body has the Content-Encoding '%.40s'. Send the image as it is.", coding);
}

/* A job that is to be stored needs a device, but no place in the queue. */
static enum kiln_status check_pool(struct kiln_exchange *exchange,
                                   const struct kiln_tenant_limits *limits, const char *device)
{
    enum kiln_status status =
        kiln_pool_admits(kiln_server_of(exchange)->pool, limits, device, &exchange->error);
    if ((status == KILN_QUEUE_FULL || status == KILN_OVERLOADED) &&
        kiln_route_prefers_async(exchange))
        status = exchange->error.status = KILN_OK;
    return status;
}

static enum kiln_status receive(struct kiln_exchange *exchange, struct kiln_span piece)
{
    struct job_state *job = exchange->state;
    return kiln_body_append(job->body, piece.data, piece.size, &exchange->error);
}

static enum kiln_status begin_upload(struct kiln_exchange *exchange,
                                     const struct kiln_tenant_limits *limits)
{
    struct job_state *job = calloc(1, sizeof *job);
    if (!job)
        return kiln_fail_memory(&exchange->error);
    kiln_exchange_set_state(exchange, job, release_job);
    exchange->receive = receive;
    enum kiln_status status =
        kiln_body_create(kiln_server_of(exchange)->pool, limits, exchange->declared_bytes,
                         &job->body, &exchange->error);
    if (status == KILN_OK && !kiln_route_prefers_async(exchange))
        kiln_body_hold_place(job->body);
    return status;
}

enum kiln_status kiln_route_admit_job(struct kiln_exchange *exchange)
{
    struct kiln_error *err = &exchange->error;
    struct kiln_tenant_limits limits = kiln_caller_tenant_limits(kiln_caller_of(exchange));
    struct kiln_field query[KILN_MAX_QUERY_FIELDS];
    struct kiln_job_call call;
    struct kiln_job_request request;
    kiln_request_of(exchange)->op = op_label(exchange);
    exchange->max_body_bytes = kiln_caller_of(exchange)->quota.max_body_bytes;
    if (kiln_route_enter(exchange, true) != KILN_OK ||
        kiln_exchange_check_size(exchange) != KILN_OK || check_coding(exchange) != KILN_OK ||
        make_call(exchange, query, &call) != KILN_OK ||
        kiln_job_call_check_head(&call, &request, err) != KILN_OK ||
        check_pool(exchange, &limits, request.device) != KILN_OK ||
        kiln_route_accept(exchange) != KILN_OK)
        return err->status;
    return begin_upload(exchange, &limits);
}

static void on_job_done(void *user, const struct kiln_outcome *outcome)
{
    struct kiln_exchange *exchange = user;
    kiln_request_of(exchange)->outcome = outcome;
    kiln_exchange_resume(exchange);
}

static void cancel(void *execution)
{
    kiln_execution_cancel(execution);
}

static enum kiln_status answer(struct kiln_exchange *exchange)
{
    struct job_state *job = exchange->state;
    const struct kiln_package *package = &job->execution.package;
    if (kiln_execution_package(&job->execution, kiln_request_of(exchange)->outcome, exchange->id,
                               &exchange->error) != KILN_OK)
        return exchange->error.status;
    exchange->reply.spans = package->spans;
    exchange->reply.span_count = package->span_count;
    exchange->reply.media_type = package->media_type;
    exchange->reply.is_cacheable = true; /* by a proxy that is set up to cache POST */
    kiln_reply_add_header(&exchange->reply, KILN_TRANSFORM_HEADER, package->transform);
    kiln_reply_add_header(&exchange->reply, KILN_FRAMES_HEADER, package->frames);
    if (package->is_batch) {
        char count[16];
        (void)snprintf(count, sizeof count, "%u", package->failed_images);
        kiln_reply_add_header(&exchange->reply, KILN_FAILED_HEADER, count);
    }
    return KILN_OK;
}

enum kiln_status kiln_route_execute(struct kiln_exchange *exchange,
                                    struct kiln_execution *execution, struct kiln_body *body,
                                    uint64_t deadline_ns, kiln_step *next)
{
    struct kiln_submission submission = {
        .limits = kiln_caller_tenant_limits(kiln_caller_of(exchange)),
        .body = body,
        .deadline_ns = deadline_ns,
        .done = on_job_done,
        .user = exchange,
    };
    if (kiln_route_check_tenant(exchange) != KILN_OK)
        return exchange->error.status;
    kiln_exchange_suspend(exchange, next);
    enum kiln_status status = kiln_execution_start(execution, kiln_server_of(exchange)->pool,
                                                   submission, &exchange->error);
    if (status == KILN_OK)
        kiln_exchange_cancel_on_close(exchange, cancel, execution);
    else
        kiln_exchange_resume(exchange);
    return status;
}

/* The task or the store takes the body over, and a failure has no more use for it. */
static enum kiln_status submit(struct kiln_exchange *exchange, const struct kiln_job_call *call)
{
    struct job_state *job = exchange->state;
    struct kiln_body *body = job->body;
    job->body = NULL;
    enum kiln_status status =
        kiln_route_prefers_async(exchange)
            ? kiln_route_store_job(exchange, call, &body)
            : kiln_route_execute(exchange, &job->execution, body, job->deadline_ns, answer);
    kiln_body_release(&body);
    return status;
}

static enum kiln_status check_source(struct kiln_exchange *exchange, const struct kiln_error *err)
{
    if (err->status == KILN_OK)
        return KILN_OK;
    exchange->error = *err;
    return kiln_error_blame(&exchange->error, KILN_SOURCE_FIELD);
}

/* The job reads the source where it was received. */
static enum kiln_status submit_source(struct kiln_exchange *exchange)
{
    struct job_state *job = exchange->state;
    struct kiln_source *source = kiln_route_source(exchange);
    if (check_source(exchange, &source->error) != KILN_OK)
        return exchange->error.status;
    kiln_job_request_place_source(&job->execution.request, kiln_body_span(source->body).size);
    job->body = source->body;
    source->body = NULL;
    return submit(exchange, NULL);
}

/* Makes the job's body that of a client that had uploaded the sources. */
static enum kiln_status make_form(struct kiln_exchange *exchange)
{
    struct job_state *job = exchange->state;
    struct kiln_request *request = kiln_request_of(exchange);
    if (check_source(exchange, is_batch(exchange) ? &request->gather->error
                                                  : &kiln_route_source(exchange)->error) != KILN_OK)
        return exchange->error.status;
    struct kiln_tenant_limits limits = kiln_caller_tenant_limits(&request->caller);
    struct kiln_body *sent = job->body;
    struct kiln_job_call call = {.body = kiln_body_span(sent),
                                 .content_type = exchange->headers[KILN_HEADER_CONTENT_TYPE]};
    enum kiln_status status =
        kiln_body_create(kiln_server_of(exchange)->pool, &limits, 0, &job->body, &exchange->error);
    if (status == KILN_OK)
        status = kiln_sourced_form_write(&call, request->gather, job->body, request->form_type,
                                         &exchange->error);
    kiln_body_release(&sent);
    return status;
}

static enum kiln_status submit_form(struct kiln_exchange *exchange)
{
    struct job_state *job = exchange->state;
    struct kiln_field query[KILN_MAX_QUERY_FIELDS];
    struct kiln_job_call call;
    if (make_call(exchange, query, &call) != KILN_OK)
        return exchange->error.status;
    size_t kept = 0;
    for (size_t i = 0; i < call.query_count; i++)
        if (strcmp(query[i].name, KILN_SOURCE_FIELD) != 0)
            query[kept++] = query[i];
    call.query_count = kept;
    call.body = kiln_body_span(job->body);
    call.content_type = kiln_request_of(exchange)->form_type;
    kiln_job_request_destroy(&job->execution.request);
    if (kiln_job_call_read(&call, &job->execution.request, &exchange->error) != KILN_OK)
        return exchange->error.status;
    return submit(exchange, &call);
}

static enum kiln_status fetch_sources(struct kiln_exchange *exchange)
{
    struct job_state *job = exchange->state;
    const struct kiln_job_request *request = &job->execution.request;
    struct kiln_source_request wanted = {.deadline_ns = job->deadline_ns};
    if (is_batch(exchange) || request->spec->input_count > 1 || kiln_route_prefers_async(exchange))
        return kiln_route_fetch_all(exchange, &wanted, &request->sources, make_form, submit_form);
    kiln_body_release(&job->body);
    return kiln_route_fetch_all(exchange, &wanted, &request->sources, NULL, submit_source);
}

static enum kiln_status read_job(struct kiln_exchange *exchange,
                                 struct kiln_field query[KILN_MAX_QUERY_FIELDS],
                                 struct kiln_job_call *call)
{
    struct kiln_error *err = &exchange->error;
    struct job_state *job = exchange->state;
    struct kiln_job_request *request = &job->execution.request;
    if (make_call(exchange, query, call) != KILN_OK)
        return err->status;
    call->body = kiln_body_span(job->body);
    if (kiln_job_call_read(call, request, err) != KILN_OK)
        return err->status;
    uint64_t now_ns = kiln_now_ns();
    job->deadline_ns = now_ns + request->timeout_ms * KILN_NS_PER_MS;
    uint32_t images = request->uploads.count + request->sources.count;
    if (images <= 1)
        return KILN_OK;
    return kiln_tenant_enter_batch(kiln_caller_of(exchange)->tenant, images, now_ns,
                                   &exchange->reply.retry_after_s, err);
}

enum kiln_status kiln_route_submit_job(struct kiln_exchange *exchange)
{
    struct job_state *job = exchange->state;
    struct kiln_field query[KILN_MAX_QUERY_FIELDS];
    struct kiln_job_call call;
    if (read_job(exchange, query, &call) != KILN_OK) {
        kiln_body_release(&job->body);
        return exchange->error.status;
    }
    return job->execution.request.sources.count > 0 ? fetch_sources(exchange)
                                                    : submit(exchange, &call);
}

enum kiln_status kiln_route_list_ops(struct kiln_exchange *exchange)
{
    return kiln_exchange_reply_json(
        exchange, kiln_describe_ops((uint32_t)kiln_server_of(exchange)->settings.timeout_ms));
}
