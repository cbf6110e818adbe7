#include "server/routes/delivery.h"

#include <string.h>

/* A job shows as ended just before its run lets go of the result, so even a request without `wait`
 * may need a moment to find room. */
enum {
    MIN_ROOM_WAIT_MS = 1000
};

static enum kiln_status take_room(struct kiln_visit *visit, uint64_t bytes, struct kiln_error *err)
{
    struct kiln_pool *pool = visit->stored->server->pool;
    struct kiln_share share = kiln_caller_share(&visit->exchange->caller);
    enum kiln_status status = kiln_body_create(pool, &share, bytes, &visit->body, err);
    if (status == KILN_TOO_LARGE) /* a bound below one piece must not lock the result away */
        status = kiln_body_create(pool, &share, err->limit, &visit->body, err);
    return err->status = status;
}

static bool may_wait_for_room(struct kiln_visit *visit)
{
    uint64_t *by_ns = &visit->delivery.room_by_ns;
    if (*by_ns == 0)
        *by_ns = kiln_now_ns() + MIN_ROOM_WAIT_MS * KILN_NS_PER_MS;
    return kiln_visit_may_wait(visit, KILN_MAX(*by_ns, visit->waiting.until_ns));
}

static enum kiln_errand_next read_piece(struct kiln_errand *errand, struct kiln_store *store)
{
    struct kiln_visit *visit = (struct kiln_visit *)errand;
    struct kiln_error *err = &visit->exchange->error;
    if (kiln_pieces_read(&visit->progress, store, &visit->delivery.content, &visit->text, err) !=
        KILN_OK)
        kiln_stored_review(visit->stored, err);
    return KILN_ERRAND_DONE;
}

/* On the connection's thread. The status has gone out, so a failure can only cut the reply off. */
static ssize_t give_bytes(void *user, uint64_t position, char *out, size_t capacity)
{
    struct kiln_visit *visit = user;
    if (visit->exchange->error.status != KILN_OK)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    size_t offset = position - (uint64_t)(visit->progress.pieces_done - 1) * KILN_PIECE_BYTES;
    if (offset < visit->text.size) {
        size_t count = KILN_MIN(capacity, visit->text.size - offset);
        memcpy(out, visit->text.data + offset, count);
        return (ssize_t)count;
    }
    /* Not kiln_exchange_suspend: to the watchdog, this stays a download. */
    MHD_suspend_connection(visit->exchange->http);
    visit->errand.run = read_piece;
    visit->errand.patient_until_ns = 0;
    kiln_clerks_send(visit->stored->clerks, &visit->errand, 0);
    return 0;
}

static const char *result_field(const struct kiln_visit *visit, const char *name)
{
    const json_t *result = json_object_get(visit->delivery.description, "result");
    return json_string_value(json_object_get(result, name));
}

static void fill_reply(struct kiln_visit *visit)
{
    struct kiln_reply *reply = &visit->exchange->reply;
    if (visit->progress.is_complete)
        reply->content = kiln_bytes_span(&visit->text);
    else
        reply->stream =
            (struct kiln_reply_stream){give_bytes, visit, (uint64_t)visit->delivery.content.bytes};
    reply->media_type = result_field(visit, "content_type");
    reply->headers[0] = (struct kiln_reply_header){"Kiln-Device", result_field(visit, "device")};
    reply->headers[1] = (struct kiln_reply_header){"Kiln-Context", result_field(visit, "context")};
}

enum kiln_errand_next kiln_delivery_begin(struct kiln_visit *visit, struct kiln_store *store,
                                          const struct kiln_stored_job *job)
{
    struct kiln_error *err = &visit->exchange->error;
    if (take_room(visit, KILN_MIN((uint64_t)job->content.bytes, KILN_PIECE_BYTES), err) != KILN_OK)
        return may_wait_for_room(visit) ? KILN_ERRAND_WAITS : KILN_ERRAND_DONE;
    visit->delivery.content = job->content;
    visit->delivery.description = kiln_stored_job_describe(job);
    if (visit->delivery.description)
        read_piece(&visit->errand, store);
    else
        kiln_fail_memory(err);
    if (err->status == KILN_OK)
        fill_reply(visit);
    return KILN_ERRAND_DONE;
}
