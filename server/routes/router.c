#include "server/routes/router.h"

#include "api/timing.h"
#include "server/routes/access.h"
#include "server/routes/record.h"
#include "server/routes/routes.h"
#include "server/sources/gather.h"

#include <string.h>

static enum kiln_status keep_upload(struct kiln_exchange *exchange, struct kiln_span piece)
{
    struct kiln_bytes *upload = &kiln_request_of(exchange)->upload;
    kiln_bytes_append(upload, piece.data, piece.size);
    return upload->failed ? kiln_fail_memory(&exchange->error) : KILN_OK;
}

/* An admin is served even beyond max_connections. A tenant's request is protected only once its
 * route has counted it, in kiln_route_enter. */
static enum kiln_status claim_connection(struct kiln_exchange *exchange)
{
    const struct kiln_request *request = kiln_request_of(exchange);
    bool has_place = kiln_exchange_identify(exchange, request->caller.tenant);
    if (request->route->access == KILN_ACCESS_ADMIN)
        kiln_exchange_protect(exchange);
    else if (!has_place)
        return kiln_fail(&exchange->error, KILN_OVERLOADED,
                         "The server has no room for another connection. Try again shortly.");
    return KILN_OK;
}

static enum kiln_status admit(struct kiln_exchange *exchange)
{
    if (kiln_route_find(exchange) != KILN_OK)
        return exchange->error.status;
    const struct kiln_route *route = kiln_request_of(exchange)->route;
    if (route->access != KILN_ACCESS_PUBLIC) {
        if (kiln_access_check(exchange) != KILN_OK || claim_connection(exchange) != KILN_OK)
            return exchange->error.status;
        if (!route->admit)
            exchange->receive = keep_upload;
        /* Changes and stored jobs take effect even if the client leaves, so always try to answer.
         */
        exchange->answers_half_close =
            route->access == KILN_ACCESS_ADMIN ||
            (route->access == KILN_ACCESS_TENANT && kiln_route_prefers_async(exchange));
    }
    return route->admit ? route->admit(exchange) : kiln_exchange_check_size(exchange);
}

static enum kiln_status handle(struct kiln_exchange *exchange)
{
    return kiln_request_of(exchange)->route->handle(exchange);
}

static void add_job_headers(struct kiln_exchange *exchange, const struct kiln_outcome *outcome)
{
    struct kiln_reply *reply = &exchange->reply;
    kiln_reply_add_header(reply, "Kiln-Device", outcome->device);
    kiln_reply_add_header(reply, "Kiln-Context", outcome->context);
    kiln_reply_add_header(reply, "Vary", "Accept");
}

static void add_timing(struct kiln_exchange *exchange)
{
    const struct kiln_request *request = kiln_request_of(exchange);
    char timing[sizeof "fetch;dur=18446744073709.551, " + KILN_TIMING_BYTES] = "";
    if (request->gather)
        (void)snprintf(timing, sizeof timing, "fetch;dur=" KILN_MS_FORMAT "%s",
                       KILN_MS_ARGUMENTS(request->gather->duration_ns),
                       request->outcome ? ", " : "");
    if (request->outcome)
        kiln_timing_write(timing + strlen(timing), &request->outcome->result,
                          request->outcome->queue_ns, kiln_now_ns() - exchange->started_ns);
    kiln_reply_add_header(&exchange->reply, "Server-Timing", timing);
}

static void decorate(struct kiln_exchange *exchange)
{
    const struct kiln_request *request = kiln_request_of(exchange);
    const struct kiln_server *server = kiln_server_of(exchange);
    /* The names of machines and devices are not for strangers, and anyone may have a link. */
    bool has_key = request->caller.tenant && !kiln_route_is_signed(request->route);
    if (has_key)
        kiln_reply_add_header(&exchange->reply, "Kiln-Replica", server->replica);
    if (has_key && request->outcome)
        add_job_headers(exchange, request->outcome);
    add_timing(exchange);
    exchange->reply.closes_connection |= server->state >= KILN_SERVER_LEAVING;
}

static void finish(struct kiln_exchange *exchange, enum kiln_exchange_end ending)
{
    struct kiln_request *request = kiln_request_of(exchange);
    kiln_record(exchange, ending);
    kiln_bytes_free(&request->upload);
    kiln_bytes_free(&request->signed_path);
    kiln_bytes_free(&request->fields);
    kiln_exchange_set_state(exchange, NULL, NULL); /* before a drain may see no request left */
    kiln_gather_destroy(&request->gather);
    kiln_delivery_release(&request->delivery);
    if (request->is_accepted)
        kiln_server_of(exchange)->accepted_requests--;
}

const struct kiln_handler kiln_router = {
    .admit = admit,
    .handle = handle,
    .decorate = decorate,
    .finish = finish,
    .user_bytes = sizeof(struct kiln_request),
    .exposed_headers =
        "Kiln-Device, Kiln-Context, Kiln-Transform, X-Request-Id, Server-Timing, Retry-After, "
        "Location, Kiln-Replica, Kiln-Failed, Kiln-Frames, Preference-Applied",
};
