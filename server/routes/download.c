#include "server/routes/download.h"

#include <stdio.h>
#include <string.h>

/* A job shows as ended just before its run releases the result, so even a request without `wait`
 * may need a moment to find room. */
enum {
    MIN_ROOM_WAIT_MS = 1000
};

static enum kiln_status reserve_bytes(struct kiln_store_request *request, uint64_t bytes,
                                      struct kiln_error *err)
{
    struct kiln_pool *pool = request->async->pool;
    struct kiln_tenant_limits limits = kiln_caller_tenant_limits(kiln_caller_of(request->exchange));
    enum kiln_status status = kiln_body_create(pool, &limits, bytes, &request->body, err);
    if (status == KILN_TOO_LARGE) /* a bound below one piece must not lock the result away */
        status = kiln_body_create(pool, &limits, err->limit, &request->body, err);
    return err->status = status;
}

static bool may_wait_for_room(struct kiln_store_request *request)
{
    uint64_t *by_ns = &request->download.room_by_ns;
    if (*by_ns == 0)
        *by_ns = kiln_now_ns() + MIN_ROOM_WAIT_MS * KILN_NS_PER_MS;
    return kiln_store_request_may_wait(request, KILN_MAX(*by_ns, request->waiting.until_ns));
}

static enum kiln_store_next read_piece(struct kiln_store_operation *operation,
                                       struct kiln_store *store)
{
    struct kiln_store_request *request = (struct kiln_store_request *)operation;
    struct kiln_error *err = &request->exchange->error;
    if (kiln_pieces_read(&request->progress, store, &request->download.content, &request->text,
                         err) != KILN_OK)
        kiln_async_report(request->async, err);
    return KILN_STORE_DONE;
}

/* On the connection's thread. The status has gone out, so a failure can only cut the reply off. */
static size_t read_stream(struct kiln_exchange *exchange, uint64_t position, uint8_t *out,
                          size_t capacity)
{
    struct kiln_store_request *request = exchange->state;
    size_t offset = position - (uint64_t)(request->progress.pieces_done - 1) * KILN_PIECE_BYTES;
    if (offset < request->text.size) {
        size_t count = KILN_MIN(capacity, request->text.size - offset);
        memcpy(out, request->text.data + offset, count);
        return count;
    }
    kiln_exchange_pause_stream(exchange);
    request->operation.run = read_piece;
    request->operation.retry_until_ns = 0;
    kiln_store_pool_submit(request->async->store_pool, &request->operation);
    return 0;
}

static const char *result_field(const struct kiln_store_request *request, const char *name)
{
    const json_t *result = json_object_get(request->download.description, "result");
    return json_string_value(json_object_get(result, name));
}

static void fill_reply(struct kiln_store_request *request)
{
    struct kiln_reply *reply = &request->exchange->reply;
    if (request->progress.is_complete)
        reply->content = kiln_bytes_span(&request->text);
    else
        reply->stream =
            (struct kiln_reply_stream){read_stream, (uint64_t)request->download.content.bytes};
    reply->media_type = result_field(request, "content_type");
    kiln_reply_add_header(reply, "Kiln-Device", result_field(request, "device"));
    kiln_reply_add_header(reply, "Kiln-Context", result_field(request, "context"));
    kiln_reply_add_header(reply, KILN_TRANSFORM_HEADER, result_field(request, "transform"));
    kiln_reply_add_header(reply, KILN_FRAMES_HEADER, result_field(request, "frames"));
    const json_t *failed =
        json_object_get(json_object_get(request->download.description, "result"), "failed");
    if (failed) {
        char count[24];
        (void)snprintf(count, sizeof count, "%" JSON_INTEGER_FORMAT, json_integer_value(failed));
        kiln_reply_add_header(reply, KILN_FAILED_HEADER, count);
    }
}

enum kiln_store_next kiln_download_begin(struct kiln_store_request *request,
                                         struct kiln_store *store,
                                         const struct kiln_stored_job *job)
{
    struct kiln_error *err = &request->exchange->error;
    if (reserve_bytes(request, KILN_MIN((uint64_t)job->content.bytes, KILN_PIECE_BYTES), err) !=
        KILN_OK)
        return may_wait_for_room(request) ? KILN_STORE_WAITS : KILN_STORE_DONE;
    request->download.content = job->content;
    request->download.description = kiln_stored_job_describe(job);
    if (request->download.description)
        read_piece(&request->operation, store);
    else
        kiln_fail_memory(err);
    if (err->status == KILN_OK)
        fill_reply(request);
    return KILN_STORE_DONE;
}
