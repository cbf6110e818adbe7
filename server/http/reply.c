#include "server/http/reply.h"

#include "api/problem.h"
#include "server/http/transaction.h"

#include <limits.h>
#include <string.h>

#define STREAM_BLOCK_BYTES (KILN_MIB / 16)

/* The library keeps the list in the connection's small pool, and 0.9.75 waits for an event that may
 * never come if one system call cannot take all of it. */
#define MAX_UNCOPIED_SPANS IOV_MAX

void kiln_reply_add_header(struct kiln_reply *reply, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    kiln_bytes_append(&reply->headers, name, strlen(name) + 1);
    kiln_bytes_append(&reply->headers, value, strlen(value) + 1);
}

static struct kiln_span single_span(const struct kiln_reply *reply)
{
    return reply->content.data ? reply->content : kiln_bytes_span(&reply->text);
}

uint64_t kiln_reply_bytes(const struct kiln_reply *reply)
{
    if (reply->stream.read)
        return reply->stream.bytes;
    if (!reply->spans)
        return single_span(reply).size;
    uint64_t bytes = 0;
    for (size_t i = 0; i < reply->span_count; i++)
        bytes += reply->spans[i].size;
    return bytes;
}

struct headers {
    struct MHD_Response *response;
    bool failed;
};

static void add(struct headers *headers, const char *name, const char *value)
{
    if (value && *value && MHD_add_response_header(headers->response, name, value) != MHD_YES)
        headers->failed = true;
}

/* Every Vary goes on one line, as nginx before 1.23 heeds only the last. */
static void add_own_headers(struct headers *headers, const struct kiln_bytes *list)
{
    struct kiln_bytes vary = {0};
    for (size_t at = 0; at < list->size;) {
        const char *name = (const char *)list->data + at;
        at += strlen(name) + 1;
        const char *value = (const char *)list->data + at;
        at += strlen(value) + 1;
        if (strcmp(name, "Vary") == 0)
            kiln_bytes_printf(&vary, "%s%s", vary.size ? ", " : "", value);
        else
            add(headers, name, value);
    }
    headers->failed |= vary.failed;
    add(headers, "Vary", vary.failed ? NULL : (const char *)vary.data);
    kiln_bytes_free(&vary);
}

static void add_cors_headers(struct headers *headers, const struct kiln_transaction *transaction)
{
    const struct kiln_exchange *exchange = &transaction->exchange;
    if (!exchange->cors_origin)
        return;
    add(headers, "Access-Control-Allow-Origin", exchange->cors_origin);
    add(headers, "Timing-Allow-Origin", exchange->cors_origin);
    add(headers, "Access-Control-Expose-Headers", transaction->service->handler->exposed_headers);
    if (strcmp(exchange->method, "OPTIONS") == 0) {
        add(headers, "Access-Control-Allow-Methods", exchange->reply.allow);
        add(headers, "Access-Control-Allow-Headers", "Authorization, *");
        add(headers, "Access-Control-Max-Age", "7200");
    }
}

static void add_headers(struct headers *headers, const struct kiln_transaction *transaction)
{
    const struct kiln_exchange *exchange = &transaction->exchange;
    const struct kiln_reply *reply = &exchange->reply;
    add(headers, "Content-Type", reply->media_type);
    add(headers, "X-Content-Type-Options", "nosniff");
    add(headers, "X-Request-Id", exchange->id);
    add(headers, "Allow", reply->allow);
    add_own_headers(headers, &reply->headers);
    if (!reply->is_cacheable)
        add(headers, "Cache-Control", "no-store");
    if (transaction->service->settings->cors_origins[0])
        add_cors_headers(headers, transaction);

    if (exchange->error.status == KILN_UNAUTHORIZED)
        add(headers, "WWW-Authenticate", "Bearer");
    if (kiln_problem_kind(exchange->error.status)->is_transient) {
        char seconds[16];
        (void)snprintf(seconds, sizeof seconds, "%u", KILN_MAX(reply->retry_after_s, 1));
        add(headers, "Retry-After", seconds);
    }
    if (reply->closes_connection || kiln_connection_is_spare(transaction->connection))
        add(headers, "Connection", "close");
}

static void become_problem(struct kiln_exchange *exchange)
{
    struct kiln_reply *reply = &exchange->reply;
    kiln_bytes_free(&reply->headers);
    kiln_bytes_free(&reply->text);
    struct kiln_problem_kind kind = *kiln_problem_kind(exchange->error.status);
    if (reply->relayed_status) {
        kind.http_status = reply->relayed_status;
        kind.title = MHD_get_reason_phrase_for(kind.http_status);
    }
    kiln_problem_write_as(&reply->text, &kind, &exchange->error, exchange->id);
    reply->stream.read = NULL;
    reply->spans = NULL;
    reply->content.data = NULL;
    reply->is_cacheable = false;
    reply->status = kind.http_status;
    reply->media_type = KILN_PROBLEM_MEDIA_TYPE;
}

static ssize_t read_stream(void *user, uint64_t position, char *out, size_t capacity)
{
    struct kiln_exchange *exchange = user;
    if (exchange->error.status != KILN_OK)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    return (ssize_t)exchange->reply.stream.read(exchange, position, (uint8_t *)out, capacity);
}

/* The library never asks for a position before the last. */
static ssize_t copy_spans(void *user, uint64_t position, char *out, size_t capacity)
{
    struct kiln_transaction *transaction = user;
    const struct kiln_reply *reply = &transaction->exchange.reply;
    size_t filled = 0;
    while (filled < capacity && transaction->span_index < reply->span_count) {
        struct kiln_span span = reply->spans[transaction->span_index];
        size_t offset = position + filled - transaction->span_position;
        if (offset < span.size) {
            size_t count = KILN_MIN(capacity - filled, span.size - offset);
            memcpy(out + filled, span.data + offset, count);
            filled += count;
        } else {
            transaction->span_position += span.size;
            transaction->span_index++;
        }
    }
    return (ssize_t)filled;
}

static struct MHD_Response *borrow_spans(const struct kiln_reply *reply)
{
    struct MHD_IoVec vectors[MAX_UNCOPIED_SPANS];
    for (size_t i = 0; i < reply->span_count; i++)
        vectors[i] = (struct MHD_IoVec){reply->spans[i].data, reply->spans[i].size};
    return MHD_create_response_from_iovec(vectors, (unsigned)reply->span_count, NULL, NULL);
}

static struct MHD_Response *create_response(struct kiln_transaction *transaction, uint64_t bytes)
{
    const struct kiln_reply *reply = &transaction->exchange.reply;
    if (reply->stream.read)
        return MHD_create_response_from_callback(bytes, STREAM_BLOCK_BYTES, read_stream,
                                                 &transaction->exchange, NULL);
    if (!reply->spans)
        return MHD_create_response_from_buffer(bytes, (void *)single_span(reply).data,
                                               MHD_RESPMEM_PERSISTENT);
    if (reply->span_count <= MAX_UNCOPIED_SPANS)
        return borrow_spans(reply);
    return MHD_create_response_from_callback(bytes, STREAM_BLOCK_BYTES, copy_spans, transaction,
                                             NULL);
}

bool kiln_transaction_send(struct kiln_transaction *transaction)
{
    struct kiln_exchange *exchange = &transaction->exchange;
    struct kiln_reply *reply = &exchange->reply;
    transaction->stage = KILN_STAGE_REPLYING;
    if (exchange->error.status != KILN_OK)
        become_problem(exchange);
    if (reply->status == 0)
        reply->status = KILN_HTTP_OK;
    transaction->service->handler->decorate(exchange);
    if (transaction->service->settings->cors_origins[0])
        kiln_reply_add_header(reply, "Vary", "Origin");
    uint64_t bytes = kiln_reply_bytes(reply);
    kiln_connection_enter(transaction->connection, KILN_PHASE_DOWNLOAD, bytes);
    if (reply->text.failed || reply->headers.failed)
        return false;

    struct headers headers = {create_response(transaction, bytes)};
    if (!headers.response)
        return false;
    add_headers(&headers, transaction);
    bool is_queued = !headers.failed && MHD_queue_response(transaction->http, reply->status,
                                                           headers.response) == MHD_YES;
    MHD_destroy_response(headers.response);
    return is_queued;
}
