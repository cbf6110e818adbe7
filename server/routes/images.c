/* Images by URL, in imgproxy's protocol:
 *
 *     admit ─► fetch ─► take_source ─► job ─► answer
 *                            └─► 304, or the source's own bytes */
#include "server/routes/routes.h"

#include "api/imgproxy/compile.h"
#include "api/imgproxy/entity_tag.h"
#include "server/execution.h"
#include "server/routes/fetch.h"
#include "server/routes/image_reply.h"

#include <stdlib.h>

struct image_state {
    struct kiln_image_url url;
    struct kiln_job_call terms;
    struct kiln_validator known; /* from If-None-Match; its kind is 0 without one */
    struct kiln_bytes tag;
    struct kiln_execution execution;
};

static void release_image(void *state)
{
    struct image_state *image = state;
    kiln_image_url_destroy(&image->url);
    kiln_bytes_free(&image->tag);
    kiln_execution_destroy(&image->execution);
    free(image);
}

static const char *either_header(const struct kiln_exchange *exchange,
                                 enum kiln_request_header first, enum kiln_request_header second)
{
    return exchange->headers[first] ? exchange->headers[first] : exchange->headers[second];
}

static enum kiln_status read_url(struct kiln_exchange *exchange, struct image_state *image)
{
    struct kiln_error *err = &exchange->error;
    const struct kiln_url_headers headers = {
        .accept = exchange->headers[KILN_HEADER_ACCEPT],
        .dpr = either_header(exchange, KILN_HEADER_SEC_CH_DPR, KILN_HEADER_DPR),
        .width = either_header(exchange, KILN_HEADER_SEC_CH_WIDTH, KILN_HEADER_WIDTH),
    };
    if (kiln_image_url_parse(&kiln_route_delivery(exchange)->urls,
                             kiln_bytes_span(&kiln_request_of(exchange)->signed_path), &headers,
                             &image->url, err) != KILN_OK)
        return err->status;
    int64_t expires_at = image->url.options.expires_at;
    if (expires_at && expires_at < time(NULL))
        return kiln_fail(err, KILN_NOT_FOUND, "The URL has expired.");
    return kiln_url_options_check_ops(&image->url.options, image->terms.max_steps, err);
}

enum kiln_status kiln_route_admit_image(struct kiln_exchange *exchange)
{
    struct kiln_error *err = &exchange->error;
    struct kiln_server *server = kiln_server_of(exchange);
    kiln_request_of(exchange)->op = "image";
    if (kiln_route_enter(exchange, true) != KILN_OK ||
        kiln_exchange_check_size(exchange) != KILN_OK)
        return err->status;
    struct image_state *image = calloc(1, sizeof *image);
    if (!image)
        return kiln_fail_memory(err);
    kiln_exchange_set_state(exchange, image, release_image);
    image->terms = kiln_caller_terms(kiln_caller_of(exchange), &server->settings);
    struct kiln_tenant_limits limits = kiln_caller_tenant_limits(kiln_caller_of(exchange));
    if (read_url(exchange, image) != KILN_OK ||
        kiln_pool_admits(server->pool, &limits, "", err) != KILN_OK)
        return err->status;
    return kiln_route_accept(exchange);
}

/* One deadline covers the fetch and the job. */
static uint64_t deadline_of(const struct kiln_exchange *exchange)
{
    const struct image_state *image = exchange->state;
    uint64_t timeout_ms = image->terms.default_timeout_ms;
    if (image->terms.max_timeout_ms > 0)
        timeout_ms = KILN_MIN(timeout_ms, image->terms.max_timeout_ms);
    return exchange->started_ns + timeout_ms * KILN_NS_PER_MS;
}

static enum kiln_status answer(struct kiln_exchange *exchange)
{
    struct image_state *image = exchange->state;
    const struct kiln_outcome *outcome = kiln_request_of(exchange)->outcome;
    struct kiln_file file;
    if (outcome->result.error.status != KILN_OK) {
        exchange->error = outcome->result.error;
        return kiln_image_fail_job(exchange);
    }
    if (kiln_files_read(outcome->reply, 1, &file, &exchange->error) != KILN_OK)
        return exchange->error.status;
    kiln_image_reply_file(exchange, &image->url, (const char *)image->tag.data, &file);
    return KILN_OK;
}

/* The source's own body may be shared, so a job that needs other bytes gets a copy. Release *out
 * whatever the outcome. */
static enum kiln_status make_body(struct kiln_exchange *exchange, struct kiln_body *source,
                                  struct kiln_span start, struct kiln_body **out)
{
    const struct image_state *image = exchange->state;
    struct kiln_error *err = &exchange->error;
    struct kiln_span file = kiln_body_span(source);
    struct kiln_span watermark = kiln_image_url_watermark(&image->url);
    if (start.size == 0 && watermark.size == 0) {
        kiln_body_hold(source);
        *out = source;
        return KILN_OK;
    }
    const struct kiln_span pieces[] = {
        start, {file.data + start.size, file.size - start.size}, watermark};
    struct kiln_tenant_limits limits = kiln_caller_tenant_limits(kiln_caller_of(exchange));
    enum kiln_status status = kiln_body_create(kiln_server_of(exchange)->pool, &limits,
                                               file.size + watermark.size, out, err);
    for (size_t i = 0; status == KILN_OK && i < KILN_COUNT(pieces); i++)
        if (pieces[i].size > 0)
            status = kiln_body_append(*out, pieces[i].data, pieces[i].size, err);
    return status;
}

static enum kiln_status submit(struct kiln_exchange *exchange, struct kiln_source *source)
{
    struct image_state *image = exchange->state;
    struct kiln_span file = kiln_body_span(source->body);
    struct kiln_bytes start = {0};
    struct kiln_body *body = NULL;
    kiln_image_url_amend(&image->url, file, &start);
    enum kiln_status status = start.failed ? kiln_fail_memory(&exchange->error) : KILN_OK;
    if (status == KILN_OK)
        status = kiln_image_url_compile(&image->url, file, &image->terms,
                                        &image->execution.request.spec, &exchange->error);
    if (status == KILN_OK)
        status = make_body(exchange, source->body, kiln_bytes_span(&start), &body);
    if (status == KILN_OK)
        status =
            kiln_route_execute(exchange, &image->execution, body, deadline_of(exchange), answer);
    kiln_bytes_free(&start);
    kiln_body_release(&body);
    kiln_body_release(&source->body);
    return status == KILN_OK ? KILN_OK : kiln_image_fail_job(exchange);
}

static enum kiln_status take_source(struct kiln_exchange *exchange)
{
    struct image_state *image = exchange->state;
    struct kiln_source *source = kiln_route_source(exchange);
    if (source->error.status != KILN_OK)
        return kiln_image_fail_fetch(exchange);
    struct kiln_validator validator =
        source->is_unmodified
            ? image->known
            : kiln_validator_of(source->headers.etag, source->headers.last_modified,
                                kiln_body_span(source->body));
    kiln_entity_tag_write(&image->tag, &image->url, &validator);
    if (image->tag.failed)
        return kiln_fail_memory(&exchange->error);
    const char *tag = (const char *)image->tag.data;
    if (source->is_unmodified ||
        kiln_entity_tag_is_among(tag, exchange->headers[KILN_HEADER_IF_NONE_MATCH])) {
        kiln_image_reply_unmodified(exchange, &image->url, tag);
        return KILN_OK;
    }
    struct kiln_file file = {.content = kiln_body_span(source->body)};
    if (!(file.codec = kiln_image_url_passes(&image->url, file.content)))
        return submit(exchange, source);
    kiln_image_reply_file(exchange, &image->url, tag, &file);
    kiln_image_reply_range(exchange);
    return KILN_OK;
}

enum kiln_status kiln_route_serve_image(struct kiln_exchange *exchange)
{
    struct image_state *image = exchange->state;
    struct kiln_source_request wanted = {.url = (const char *)image->url.source.data,
                                         .deadline_ns = deadline_of(exchange)};
    if (kiln_entity_tag_read(exchange->headers[KILN_HEADER_IF_NONE_MATCH], &image->url,
                             &image->known))
        *(image->known.kind == KILN_VALIDATOR_ETAG ? &wanted.if_none_match
                                                   : &wanted.if_modified_since) = image->known.text;
    return kiln_route_fetch(exchange, &wanted, take_source);
}
