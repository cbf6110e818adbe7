#include "server/http/record.h"

#include "api/problem.h"
#include "api/timing.h"
#include "server/http/listener.h"
#include "server/http/reply.h"
#include "server/http/route.h"

#include <inttypes.h>

enum {
    STATUS_CLIENT_CLOSED = 499 /* as nginx logs it */
};

static int find_end(const struct kiln_exchange *exchange, enum MHD_RequestTerminationCode how)
{
    if (exchange->outcome && exchange->outcome->cancelled)
        return KILN_END_CLIENT_CLOSED;
    if (how == MHD_REQUEST_TERMINATED_COMPLETED_OK && exchange->stage == KILN_STAGE_REPLYING)
        return (int)exchange->error.status;
    if (exchange->reply.stream.read && exchange->error.status != KILN_OK)
        return (int)exchange->error.status;
    if (how == MHD_REQUEST_TERMINATED_DAEMON_SHUTDOWN)
        return KILN_DRAINING;
    bool timed_out = how == MHD_REQUEST_TERMINATED_TIMEOUT_REACHED ||
                     kiln_connection_timed_out(exchange->connection);
    return timed_out ? KILN_END_TIMED_OUT : KILN_END_CLIENT_CLOSED;
}

static unsigned status_of(const struct kiln_exchange *exchange, int end)
{
    if (end == KILN_END_TIMED_OUT)
        return MHD_HTTP_REQUEST_TIMEOUT;
    if (end == KILN_END_CLIENT_CLOSED)
        return STATUS_CLIENT_CLOSED;
    return end == KILN_OK ? exchange->reply.status
                          : kiln_problem_kind((enum kiln_status)end)->http_status;
}

/* The inventory's copy of the id, which lasts. */
static const char *find_device(const struct kiln_exchange *exchange)
{
    const struct kiln_inventory *inventory = kiln_pool_inventory(exchange->server->pool);
    const struct kiln_device *device =
        exchange->outcome ? kiln_inventory_find(inventory, exchange->outcome->device) : NULL;
    return device ? device->id : NULL;
}

/* Neither headers nor the query are logged: a key could be in either. */
static void log_request(const struct kiln_exchange *exchange, const struct kiln_sample *sample,
                        uint64_t bytes_out)
{
    unsigned status = status_of(exchange, sample->end);
    bool is_our_fault = status == MHD_HTTP_INTERNAL_SERVER_ERROR;
    char client[KILN_ADDRESS_BYTES];
    const void *address =
        MHD_get_connection_info(exchange->http, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    kiln_address_format(address, client);

    struct kiln_bytes line =
        kiln_log_begin(is_our_fault ? KILN_LOG_ERROR : KILN_LOG_INFO, "request");
    kiln_log_member(&line, "request_id", exchange->id);
    kiln_log_member(&line, "client", client);
    kiln_log_member(&line, "method", exchange->method);
    kiln_log_member(&line, "path", exchange->path);
    kiln_log_member(&line, "tenant", sample->tenant);
    kiln_log_member(&line, "op", sample->op);
    kiln_log_member(&line, "code", kiln_end_code(sample->end));
    kiln_bytes_printf(&line,
                      ",\"status\":%u,\"bytes_in\":%" PRIu64 ",\"bytes_out\":%" PRIu64
                      ",\"duration_ms\":" KILN_MS_FORMAT,
                      status, exchange->received_bytes, bytes_out,
                      KILN_MS_ARGUMENTS(sample->duration_ns));
    if (exchange->outcome) {
        kiln_log_member(&line, "device", sample->device);
        kiln_log_member(&line, "context", exchange->outcome->context);
        kiln_bytes_printf(&line, ",\"queue_ms\":" KILN_MS_FORMAT ",\"attempts\":%u",
                          KILN_MS_ARGUMENTS(exchange->outcome->queue_ns),
                          exchange->outcome->attempts);
    }
    if (is_our_fault)
        kiln_log_member(&line, "detail", exchange->error.detail);
    kiln_log_end(exchange->server->log, &line);
}

void kiln_record(const struct kiln_exchange *exchange, enum MHD_RequestTerminationCode how)
{
    struct kiln_tenant *tenant = exchange->caller.tenant;
    struct kiln_sample sample = {
        .route = exchange->route ? exchange->route->path : NULL,
        .tenant = tenant ? kiln_tenant_id(tenant) : NULL,
        .op = exchange->op,
        .device = find_device(exchange),
        .end = find_end(exchange, how),
        .duration_ns = kiln_now_ns() - exchange->started_ns,
        .outcome = exchange->outcome,
    };
    bool was_answered = sample.end == (int)exchange->error.status;
    bool was_cut_off = exchange->reply.stream.read && sample.end != KILN_OK;
    uint64_t bytes_out = was_answered && !was_cut_off ? kiln_reply_bytes(&exchange->reply) : 0;
    if (exchange->is_metered)
        kiln_tenant_leave(tenant,
                          (struct kiln_usage){
                              .succeeded = sample.end == KILN_OK,
                              .refused = kiln_problem_kind(exchange->error.status)->is_transient,
                              .bytes_in = exchange->received_bytes,
                              .bytes_out = bytes_out,
                          });
    kiln_metrics_record(exchange->server->metrics, &sample);
    if (exchange->server->settings.log_requests)
        log_request(exchange, &sample, bytes_out);
}
