/* Prefer: respond-async, on the job routes. */
#include "server/routes/routes.h"

#include "server/async/runner.h"
#include "server/async/serialize.h"
#include "server/routes/store_request.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define PREFERENCE "respond-async"

/* Beyond the time that results are kept, for a job that no replica can run. */
#define QUEUED_TTL_MS (INT64_C(7) * 24 * 3600 * 1000)

enum {
    MAX_KEY_BYTES = 255
};

bool kiln_route_prefers_async(const struct kiln_exchange *exchange)
{
    for (const char *at = exchange->headers[KILN_HEADER_PREFER]; at; at = strchr(at, ',')) {
        at += strspn(at, ", \t");
        if (strcspn(at, ",;= \t") == strlen(PREFERENCE) &&
            strncasecmp(at, PREFERENCE, strlen(PREFERENCE)) == 0)
            return true;
    }
    return false;
}

static enum kiln_store_next add(struct kiln_store_operation *operation, struct kiln_store *store)
{
    struct kiln_store_request *request = (struct kiln_store_request *)operation;
    struct kiln_exchange *exchange = request->exchange;
    if (request->progress.pieces_done == 0 && request->adding.idempotency_key[0])
        kiln_request_fingerprint(&request->adding.request, request->adding.fingerprint);
    struct kiln_new_job wanted = {.id = operation->job_id,
                                  .tenant = request->tenant,
                                  .request = request->adding.request,
                                  .idempotency_key = request->adding.idempotency_key,
                                  .fingerprint = request->adding.fingerprint,
                                  .quota_bytes =
                                      (int64_t)kiln_caller_of(exchange)->quota.max_stored_bytes,
                                  .keep_ms = kiln_async_keep_ms(request->async) + QUEUED_TTL_MS};
    (void)snprintf(wanted.key_id, sizeof wanted.key_id, "%s",
                   kiln_caller_of(exchange)->key_id.text);
    struct kiln_stored_job job;
    if (kiln_pieces_add(&request->progress, store, &wanted, &job, &exchange->error) == KILN_OK &&
        !request->progress.is_complete)
        return KILN_STORE_CONTINUES;
    kiln_body_release(&request->body);
    if (!kiln_store_request_ok(request))
        return KILN_STORE_DONE;
    kiln_runner_wake(request->async->runner);
    memcpy(kiln_request_of(exchange)->job_id, job.id, sizeof job.id);

    struct kiln_reply *reply = &exchange->reply;
    reply->status = KILN_HTTP_ACCEPTED;
    char location[sizeof "/v1/jobs/" + sizeof job.id];
    (void)snprintf(location, sizeof location, "/v1/jobs/%s", job.id);
    kiln_reply_add_header(reply, "Location", location);
    kiln_reply_add_header(reply, "Preference-Applied", PREFERENCE);
    kiln_exchange_reply_json(exchange, kiln_stored_job_describe(&job));
    return KILN_STORE_DONE;
}

static enum kiln_status read_key(struct kiln_store_request *request, struct kiln_error *err)
{
    const char *key = request->exchange->headers[KILN_HEADER_IDEMPOTENCY_KEY];
    request->adding.idempotency_key = key ? key : "";
    size_t length = 0;
    while (key && key[length] >= ' ' && key[length] <= '~')
        length++;
    if (key && (key[length] || length == 0 || length > MAX_KEY_BYTES))
        return kiln_fail_param(err, "Idempotency-Key",
                               "Idempotency-Key must be 1 to %d printable ASCII characters, such "
                               "as a UUID.",
                               MAX_KEY_BYTES);
    return KILN_OK;
}

enum kiln_status kiln_route_store_job(struct kiln_exchange *exchange,
                                      const struct kiln_job_call *call, struct kiln_body **body)
{
    struct kiln_error *err = &exchange->error;
    struct kiln_store_request *request = kiln_store_request_create(exchange);
    if (!request || kiln_route_check_tenant(exchange) != KILN_OK ||
        read_key(request, err) != KILN_OK ||
        kiln_request_to_store(call, &request->adding.request, &request->text, err) != KILN_OK)
        return err->status;
    uint64_t bytes = (uint64_t)kiln_saved_request_bytes(&request->adding.request);
    uint64_t limit = kiln_caller_of(exchange)->quota.max_stored_bytes;
    if (bytes > limit)
        return kiln_fail_too_large(err, limit, bytes,
                                   "The job takes %" PRIu64 " bytes to store, and the limit is "
                                   "%" PRIu64 ". Send it without Prefer: " PREFERENCE ".",
                                   bytes, limit);
    kiln_stored_id_generate(request->operation.job_id);
    request->body = *body;
    *body = NULL;
    return kiln_store_request_submit(request, add);
}
