#include "server/http/reply.h"

#include "api/problem.h"
#include "api/timing.h"

#include <string.h>

/* A reply below this goes into the socket's buffer at once, so it cannot stall. */
#define SMALL_REPLY_BYTES (KILN_MIB / 64)
#define STREAM_BLOCK_BYTES (KILN_MIB / 16)

struct headers {
    struct MHD_Response *response;
    bool failed;
};

static void add(struct headers *headers, const char *name, const char *value)
{
    if (value && *value && MHD_add_response_header(headers->response, name, value) != MHD_YES)
        headers->failed = true;
}

static void add_job_headers(struct headers *headers, const struct kiln_exchange *exchange)
{
    const struct kiln_outcome *outcome = exchange->outcome;
    char timing[KILN_TIMING_BYTES];
    kiln_timing_write(timing, &outcome->result, outcome->queue_ns,
                      kiln_now_ns() - exchange->started_ns);
    add(headers, "Kiln-Device", outcome->device);
    add(headers, "Kiln-Context", outcome->context);
    add(headers, "Server-Timing", timing);
    add(headers, "Vary", "Accept");
}

static void add_cors_headers(struct headers *headers, const struct kiln_exchange *exchange)
{
    add(headers, "Vary", "Origin");
    if (!exchange->cors_origin)
        return;
    add(headers, "Access-Control-Allow-Origin", exchange->cors_origin);
    add(headers, "Timing-Allow-Origin", exchange->cors_origin);
    add(headers, "Access-Control-Expose-Headers",
        "Kiln-Device, Kiln-Context, X-Request-Id, Server-Timing, Retry-After, Location, "
        "Kiln-Replica, Preference-Applied");
    if (strcmp(exchange->method, "OPTIONS") == 0) {
        add(headers, "Access-Control-Allow-Methods", exchange->reply.allow);
        add(headers, "Access-Control-Allow-Headers", "Authorization, *");
        add(headers, "Access-Control-Max-Age", "7200");
    }
}

static void add_headers(struct headers *headers, const struct kiln_exchange *exchange)
{
    const struct kiln_reply *reply = &exchange->reply;
    add(headers, "Content-Type", reply->media_type);
    add(headers, "Content-Security-Policy", reply->security_policy);
    add(headers, "X-Content-Type-Options", "nosniff");
    add(headers, "X-Request-Id", exchange->id);
    add(headers, "Location", reply->location);
    add(headers, "Allow", reply->allow);
    for (size_t i = 0; i < KILN_COUNT(reply->headers); i++)
        add(headers, reply->headers[i].name, reply->headers[i].value);
    if (exchange->caller.tenant) /* a host's name is not for strangers */
        add(headers, "Kiln-Replica", exchange->server->replica);
    if (exchange->outcome)
        add_job_headers(headers, exchange);
    else
        add(headers, "Cache-Control", "no-store");
    if (exchange->server->settings.cors_origins[0])
        add_cors_headers(headers, exchange);

    if (exchange->error.status == KILN_UNAUTHORIZED)
        add(headers, "WWW-Authenticate", "Bearer");
    if (kiln_problem_kind(exchange->error.status)->is_transient) {
        char seconds[16];
        (void)snprintf(seconds, sizeof seconds, "%u", KILN_MAX(reply->retry_after_s, 1));
        add(headers, "Retry-After", seconds);
    }
    if (exchange->server->state >= KILN_SERVER_LEAVING ||
        kiln_connection_is_spare(exchange->connection))
        add(headers, "Connection", "close");
}

static void become_problem(struct kiln_exchange *exchange)
{
    struct kiln_reply *reply = &exchange->reply;
    kiln_bytes_free(&reply->text);
    kiln_problem_write(&reply->text, &exchange->error, exchange->id);
    reply->content = (struct kiln_span){0};
    reply->location[0] = '\0';
    reply->status = kiln_problem_kind(exchange->error.status)->http_status;
    reply->media_type = KILN_PROBLEM_MEDIA_TYPE;
}

/* The watchdog bounds a download's whole time, but only the library sees it fall silent. */
static void set_silence_timeout(struct kiln_exchange *exchange, uint64_t timeout_ms)
{
    if (kiln_reply_bytes(&exchange->reply) > SMALL_REPLY_BYTES)
        (void)MHD_set_connection_option(exchange->http, MHD_CONNECTION_OPTION_TIMEOUT,
                                        (unsigned)kiln_div_up(timeout_ms, 1000));
}

static struct MHD_Response *create_response(const struct kiln_reply *reply)
{
    if (reply->stream.read)
        return MHD_create_response_from_callback(reply->stream.bytes, STREAM_BLOCK_BYTES,
                                                 reply->stream.read, reply->stream.user, NULL);
    struct kiln_span body = reply->content.data ? reply->content : kiln_bytes_span(&reply->text);
    return MHD_create_response_from_buffer(body.size, (void *)body.data, MHD_RESPMEM_PERSISTENT);
}

bool kiln_reply_send(struct kiln_exchange *exchange)
{
    struct kiln_reply *reply = &exchange->reply;
    exchange->stage = KILN_STAGE_REPLYING;
    if (exchange->error.status != KILN_OK)
        become_problem(exchange);
    if (reply->status == 0)
        reply->status = MHD_HTTP_OK;
    kiln_connection_enter(exchange->connection, KILN_PHASE_DOWNLOAD, kiln_reply_bytes(reply));
    set_silence_timeout(exchange, exchange->server->settings.transfer_timeout_ms);
    if (reply->text.failed)
        return false;

    struct headers headers = {create_response(reply)};
    if (!headers.response)
        return false;
    add_headers(&headers, exchange);
    bool is_queued = !headers.failed &&
                     MHD_queue_response(exchange->http, reply->status, headers.response) == MHD_YES;
    MHD_destroy_response(headers.response);
    return is_queued;
}

void kiln_reply_release(struct kiln_exchange *exchange)
{
    set_silence_timeout(exchange, 0);
    kiln_bytes_free(&exchange->reply.text);
}

uint64_t kiln_reply_bytes(const struct kiln_reply *reply)
{
    if (reply->stream.read)
        return reply->stream.bytes;
    return reply->content.data ? reply->content.size : reply->text.size;
}
