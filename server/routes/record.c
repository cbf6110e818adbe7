#include "server/routes/record.h"

#include "api/problem.h"
#include "api/timing.h"
#include "api/trace.h"
#include "server/config/calendar.h"
#include "server/http/listener.h"
#include "server/routes/route.h"
#include "server/sources/gather.h"

#include <inttypes.h>
#include <string.h>

enum {
    STATUS_TIMED_OUT = 408,
    STATUS_CLIENT_CLOSED = 499, /* as nginx logs it */
    STATUS_INTERNAL_ERROR = 500,
};

static int find_end(const struct kiln_exchange *exchange, enum kiln_exchange_end ending)
{
    switch (ending) {
    case KILN_EXCHANGE_ANSWERED:
        return (int)exchange->error.status;
    case KILN_EXCHANGE_SHUTDOWN:
        return KILN_DRAINING;
    case KILN_EXCHANGE_TIMED_OUT:
        return KILN_END_TIMED_OUT;
    default:
        return KILN_END_CLIENT_CLOSED;
    }
}

static unsigned status_of(const struct kiln_exchange *exchange, int end)
{
    if (end == KILN_END_TIMED_OUT)
        return STATUS_TIMED_OUT;
    if (end == KILN_END_CLIENT_CLOSED)
        return STATUS_CLIENT_CLOSED;
    return end == KILN_OK || exchange->reply.relayed_status
               ? exchange->reply.status
               : kiln_problem_kind((enum kiln_status)end)->http_status;
}

static uint64_t bytes_received(const struct kiln_exchange *exchange)
{
    const struct kiln_gather *gather = kiln_request_of(exchange)->gather;
    return exchange->received_bytes + (gather ? gather->bytes : 0);
}

/* The inventory's copy of the id, which lasts. */
static const char *find_device(const struct kiln_exchange *exchange)
{
    const struct kiln_inventory *inventory = kiln_pool_inventory(kiln_server_of(exchange)->pool);
    const struct kiln_outcome *outcome = kiln_request_of(exchange)->outcome;
    const struct kiln_device *device =
        outcome ? kiln_inventory_find(inventory, outcome->device) : NULL;
    return device ? device->id : NULL;
}

/* An image's URL is a credential, and its source may hold another. An admin may send a key in
 * place of its id, even with a method or a path that no route has. */
static const char *path_to_log(const struct kiln_exchange *exchange)
{
    const struct kiln_route *route = kiln_request_of(exchange)->route;
    if (kiln_route_is_signed(route))
        return route->path;
    const char *keys = strstr(exchange->path, "/keys/");
    bool may_hold_key = keys && strcspn(keys + strlen("/keys/"), "/") >= sizeof(struct kiln_key_id);
    return may_hold_key ? "/v1/tenants/{id}/keys/{key_id}" : exchange->path;
}

/* A request that joined another's fetch is known to the origin by that one's trace. */
static void log_trace(struct kiln_bytes *line, const struct kiln_exchange *exchange)
{
    struct kiln_trace trace;
    kiln_traceparent_read(exchange->headers[KILN_HEADER_TRACEPARENT], &trace);
    kiln_log_member(line, "trace_id", trace.trace_id);
    kiln_log_member(line, "parent_id", trace.parent_id);
    const struct kiln_gather *gather = kiln_request_of(exchange)->gather;
    const char *fetched_in = gather && gather->count == 1 ? gather->fetches[0].source.trace_id : "";
    if (strcmp(fetched_in, trace.trace_id) != 0)
        kiln_log_member(line, "fetch_trace_id", fetched_in);
}

/* Who asked for what. */
static void log_origin(struct kiln_bytes *line, const struct kiln_exchange *exchange)
{
    const struct kiln_caller *caller = kiln_caller_of(exchange);
    char client[KILN_ADDRESS_BYTES];
    const void *address = kiln_exchange_peer(exchange);
    kiln_address_format(address, client);
    kiln_log_member(line, "client", client);
    kiln_log_member(line, "method", exchange->method);
    kiln_log_member(line, "path", path_to_log(exchange));
    kiln_log_member(line, "tenant", caller->tenant ? kiln_tenant_id(caller->tenant) : NULL);
    kiln_log_member(line, "key_id", caller->key_id.text);
}

/* Also when requests are not logged, and when the client has left. A change that got 503 is logged
 * too, as it may have been made. */
static void log_change(const struct kiln_exchange *exchange)
{
    const struct kiln_request *request = kiln_request_of(exchange);
    enum kiln_status status = exchange->error.status;
    if (!request->is_accepted || !request->route || !request->route->action ||
        (status != KILN_OK && !kiln_problem_kind(status)->is_transient))
        return;
    struct kiln_bytes line = kiln_log_begin(KILN_LOG_INFO, "admin_change");
    kiln_log_member(&line, "action", request->route->action);
    kiln_log_member(&line, "code", kiln_problem_kind(status)->code);
    kiln_log_member(&line, "created", request->created);
    kiln_log_member(&line, "fields", (const char *)request->fields.data);
    kiln_log_member(&line, "request_id", exchange->id);
    log_origin(&line, exchange);
    kiln_log_end(kiln_server_of(exchange)->log, &line);
}

/* Of the headers only ids are logged, and none of the query: a key could be in either. */
static void log_request(const struct kiln_exchange *exchange, const struct kiln_sample *sample,
                        uint64_t bytes_out)
{
    unsigned status = status_of(exchange, sample->end);
    bool is_our_fault = status == STATUS_INTERNAL_ERROR;

    struct kiln_bytes line =
        kiln_log_begin(is_our_fault ? KILN_LOG_ERROR : KILN_LOG_INFO, "request");
    kiln_log_member(&line, "request_id", exchange->id);
    log_trace(&line, exchange);
    kiln_log_member(&line, "job_id", kiln_request_of(exchange)->job_id);
    log_origin(&line, exchange);
    kiln_log_member(&line, "op", sample->op);
    kiln_log_member(&line, "code", kiln_end_code(sample->end));
    kiln_bytes_printf(&line,
                      ",\"status\":%u,\"bytes_in\":%" PRIu64 ",\"bytes_out\":%" PRIu64
                      ",\"duration_ms\":" KILN_MS_FORMAT,
                      status, bytes_received(exchange), bytes_out,
                      KILN_MS_ARGUMENTS(sample->duration_ns));
    const struct kiln_gather *gather = kiln_request_of(exchange)->gather;
    if (gather)
        kiln_bytes_printf(&line, ",\"fetch_ms\":" KILN_MS_FORMAT,
                          KILN_MS_ARGUMENTS(gather->duration_ns));
    if (gather && gather->count == 1 && sample->end != KILN_OK)
        kiln_log_member(&line, "fetch_error", gather->fetches[0].source.error.detail);
    if (sample->outcome) {
        kiln_log_member(&line, "device", sample->device);
        kiln_log_member(&line, "context", sample->outcome->context);
        kiln_bytes_printf(&line, ",\"queue_ms\":" KILN_MS_FORMAT ",\"attempts\":%u",
                          KILN_MS_ARGUMENTS(sample->outcome->queue_ns), sample->outcome->attempts);
    }
    if (is_our_fault)
        kiln_log_member(&line, "detail", exchange->error.detail);
    kiln_log_end(kiln_server_of(exchange)->log, &line);
}

/* A body counts once it has been sent whole. */
static uint64_t bytes_sent(const struct kiln_exchange *exchange, int end)
{
    bool was_answered = end == (int)exchange->error.status;
    bool was_cut_off = exchange->reply.stream.read && end != KILN_OK;
    bool has_body = strcmp(exchange->method, "HEAD") != 0;
    return was_answered && !was_cut_off && has_body ? kiln_reply_bytes(&exchange->reply) : 0;
}

/* A stored job counts as succeeded or failed later, on the replica that runs it. */
static struct kiln_usage job_usage(const struct kiln_exchange *exchange, int end,
                                   uint64_t bytes_out)
{
    enum kiln_status status = exchange->error.status;
    bool is_refused = kiln_problem_kind(status)->is_transient;
    return (struct kiln_usage){
        .succeeded = end == KILN_OK && exchange->reply.status != KILN_HTTP_ACCEPTED,
        .failed = status != KILN_OK && end == (int)status && !is_refused,
        .refused = is_refused,
        .bytes_in = bytes_received(exchange),
        .bytes_out = bytes_out,
    };
}

static void list_failure(const struct kiln_exchange *exchange)
{
    struct kiln_failure failure = {.error = exchange->error,
                                   .http_status = status_of(exchange, (int)exchange->error.status),
                                   .op = kiln_request_of(exchange)->op};
    (void)snprintf(failure.id, sizeof failure.id, "%s", exchange->id);
    kiln_tenant_add_failure(kiln_caller_of(exchange)->tenant, &failure);
}

void kiln_record(const struct kiln_exchange *exchange, enum kiln_exchange_end ending)
{
    const struct kiln_request *request = kiln_request_of(exchange);
    struct kiln_tenant *tenant = request->caller.tenant;
    struct kiln_sample sample = {
        .route = request->route ? request->route->path : NULL,
        .tenant = tenant ? kiln_tenant_metric_label(tenant) : NULL,
        .op = request->op,
        .device = find_device(exchange),
        .end = find_end(exchange, ending),
        .duration_ns = kiln_now_ns() - exchange->started_ns,
        .outcome = request->outcome,
    };
    uint64_t bytes_out = bytes_sent(exchange, sample.end);
    if (request->is_metered)
        kiln_tenant_add_usage(tenant, job_usage(exchange, sample.end, bytes_out), kiln_today());
    else if (request->is_download)
        kiln_tenant_add_usage(tenant, (struct kiln_usage){.bytes_out = bytes_out}, kiln_today());
    if (request->is_metered && sample.end != KILN_OK && sample.end == (int)exchange->error.status)
        list_failure(exchange);
    if (request->is_metered || request->is_in_flight)
        kiln_tenant_leave(tenant);
    kiln_metrics_record(kiln_server_of(exchange)->metrics, &sample);
    log_change(exchange);
    if (kiln_server_of(exchange)->settings.log_requests)
        log_request(exchange, &sample, bytes_out);
}
