#include "server/routes/image_reply.h"

#include "api/imgproxy/disposition.h"
#include "server/routes/fetch.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

static uint64_t seconds_until(int64_t instant)
{
    return (uint64_t)KILN_MAX(instant - (int64_t)time(NULL), 0);
}

static bool forbids_sharing(const char *control)
{
    return strcasestr(control, "private") || strcasestr(control, "no-store") ||
           strcasestr(control, "no-cache");
}

static uint64_t origin_ttl(const struct kiln_source_headers *origin, uint64_t otherwise)
{
    const char *age = strcasestr(origin->cache_control, "max-age=");
    if (age)
        return strtoull(age + strlen("max-age="), NULL, 10);
    return origin->expires[0] ? seconds_until(curl_getdate(origin->expires, NULL)) : otherwise;
}

/* A link that expires must not outlive that in a shared cache, whatever the origin says. */
static void add_cache_control(struct kiln_exchange *exchange, const struct kiln_image_url *url)
{
    const struct kiln_delivery *delivery = kiln_route_delivery(exchange);
    const struct kiln_source_headers *origin = &kiln_route_source(exchange)->headers;
    const char *control = delivery->passes_cache_control ? origin->cache_control : "";
    int64_t expires_at = url->options.expires_at;
    if (*control && (!expires_at || forbids_sharing(control))) {
        kiln_reply_add_header(&exchange->reply, "Cache-Control", control);
        return;
    }
    uint64_t seconds = delivery->ttl_seconds;
    if (delivery->passes_cache_control)
        seconds = origin_ttl(origin, seconds);
    if (expires_at) {
        uint64_t left = seconds_until(expires_at);
        seconds = KILN_MIN(seconds, left);
    }
    char text[48];
    (void)snprintf(text, sizeof text, "max-age=%" PRIu64 ", public", seconds);
    kiln_reply_add_header(&exchange->reply, "Cache-Control", seconds ? text : "no-cache");
}

static void add_cache_headers(struct kiln_exchange *exchange, const struct kiln_image_url *url,
                              const char *tag)
{
    struct kiln_reply *reply = &exchange->reply;
    reply->is_cacheable = true;
    add_cache_control(exchange, url);
    kiln_reply_add_header(reply, "ETag", tag);
    if (url->rules->auto_formats || url->rules->enforced_formats)
        kiln_reply_add_header(reply, "Vary", "Accept");
    if (url->rules->client_hints)
        kiln_reply_add_header(reply, "Vary", "Sec-CH-DPR, DPR, Sec-CH-Width, Width");
}

void kiln_image_reply_file(struct kiln_exchange *exchange, const struct kiln_image_url *url,
                           const char *tag, const struct kiln_file *file)
{
    struct kiln_reply *reply = &exchange->reply;
    reply->content = file->content;
    reply->media_type = kiln_file_media_type(file);
    add_cache_headers(exchange, url, tag);
    kiln_reply_add_header(reply, "Content-Security-Policy", "script-src 'none'");
    struct kiln_bytes disposition = {0};
    kiln_disposition_write(&disposition, url, kiln_file_extension(file));
    reply->headers.failed |= disposition.failed;
    if (!disposition.failed)
        kiln_reply_add_header(reply, "Content-Disposition", (const char *)disposition.data);
    kiln_bytes_free(&disposition);
}

/* "bytes=FIRST-LAST", "bytes=FIRST-" or "bytes=-COUNT". *end is after the last byte. */
static bool read_range(const char *header, uint64_t size, uint64_t *first, uint64_t *end)
{
    if (strncmp(header, "bytes=", strlen("bytes=")) != 0)
        return false;
    const char *from = header + strlen("bytes=");
    const char *dash = from + strspn(from, DIGITS);
    if (*dash != '-' || dash[1 + strspn(dash + 1, DIGITS)])
        return false;
    uint64_t second = strtoull(dash + 1, NULL, 10);
    *first = dash > from ? strtoull(from, NULL, 10) : size - KILN_MIN(second, size);
    *end = dash > from && dash[1] && second < size ? second + 1 : size;
    return *first < *end;
}

/* RFC 9110 lets a server answer any Range with the whole, and If-Range never holds for a weak tag.
 */
void kiln_image_reply_range(struct kiln_exchange *exchange)
{
    struct kiln_reply *reply = &exchange->reply;
    const char *range = exchange->headers[KILN_HEADER_RANGE];
    uint64_t first = 0;
    uint64_t end = 0;
    kiln_reply_add_header(reply, "Accept-Ranges", "bytes");
    if (!range || exchange->headers[KILN_HEADER_IF_RANGE] ||
        !read_range(range, reply->content.size, &first, &end))
        return;
    char text[80];
    (void)snprintf(text, sizeof text, "bytes %" PRIu64 "-%" PRIu64 "/%zu", first, end - 1,
                   reply->content.size);
    kiln_reply_add_header(reply, "Content-Range", text);
    reply->status = KILN_HTTP_PARTIAL_CONTENT;
    reply->content = (struct kiln_span){reply->content.data + first, end - first};
}

void kiln_image_reply_unmodified(struct kiln_exchange *exchange, const struct kiln_image_url *url,
                                 const char *tag)
{
    exchange->reply.status = KILN_HTTP_NOT_MODIFIED;
    add_cache_headers(exchange, url, tag);
}

static enum kiln_status status_for_origin(unsigned origin_status)
{
    switch (origin_status) {
    case KILN_HTTP_OK: /* and then the body broke off */
        return KILN_INVALID_IMAGE;
    case 400:
        return KILN_INVALID_REQUEST;
    case 403:
        return KILN_FORBIDDEN;
    case 429:
        return KILN_RATE_LIMITED;
    default:
        return origin_status >= 400 ? KILN_SOURCE_FAILED : KILN_SOURCE_NOT_FOUND;
    }
}

enum kiln_status kiln_image_fail_fetch(struct kiln_exchange *exchange)
{
    const struct kiln_source *source = kiln_route_source(exchange);
    struct kiln_error *err = &exchange->error;
    *err = source->error;
    if (source->origin_status / 100 == 4)
        exchange->reply.relayed_status = source->origin_status;
    if (err->status == KILN_INVALID_REQUEST || err->status == KILN_SOURCE_NOT_ALLOWED)
        err->status = KILN_SOURCE_NOT_FOUND;
    else if (err->status == KILN_SOURCE_FAILED)
        err->status = status_for_origin(source->origin_status);
    else if (err->status == KILN_TOO_LARGE)
        err->status = KILN_INVALID_IMAGE;
    return err->status;
}

enum kiln_status kiln_image_fail_job(struct kiln_exchange *exchange)
{
    struct kiln_error *err = &exchange->error;
    if (err->status == KILN_INVALID_REQUEST || err->status == KILN_TOO_LARGE ||
        err->status == KILN_UNSUPPORTED_FORMAT)
        err->status = KILN_INVALID_IMAGE;
    else if (err->status == KILN_DEADLINE_EXCEEDED)
        err->status = KILN_OVERLOADED;
    return err->status;
}
