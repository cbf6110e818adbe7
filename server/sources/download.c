#include "server/sources/download.h"

#include "server/sources/address.h"
#include "server/sources/s3.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_IGNORED_BYTES = 128 * 1024,
    BUFFER_BYTES = 96 * 1024, /* below the size at which malloc maps pages */
    STATUS_TRANSFORMED = 203,
    STATUS_PARTIAL = 206,
    STATUS_GONE = 410,
};

static struct kiln_error *error_of(const struct kiln_download *download)
{
    return &download->transfer->result.error;
}

static bool is_s3(const struct kiln_download *download)
{
    return download->transfer->url.scheme == KILN_SCHEME_S3;
}

static unsigned status_of(const struct kiln_download *download)
{
    long status = 0;
    curl_easy_getinfo(download->easy, CURLINFO_RESPONSE_CODE, &status);
    return (unsigned)status;
}

static const char *header_of(const struct kiln_download *download, const char *name)
{
    struct curl_header *header = NULL;
    bool is_there =
        curl_easy_header(download->easy, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK;
    return is_there ? header->value : "";
}

/* Some CDNs answer 206 with the whole file, although no range was asked for. */
static bool brings_source(const struct kiln_download *download)
{
    static const char start[] = "bytes 0-";
    unsigned status = status_of(download);
    if (status != STATUS_PARTIAL)
        return status == KILN_ORIGIN_OK || status == STATUS_TRANSFORMED;
    const char *range = header_of(download, "Content-Range");
    if (strncmp(range, start, strlen(start)) != 0)
        return false;
    char *slash = NULL;
    uint64_t last = strtoull(range + strlen(start), &slash, 10);
    return *slash == '/' && strtoull(slash + 1, NULL, 10) == last + 1;
}

static void set_resolving(struct kiln_download *download, bool is_resolving)
{
    *download->lookups = *download->lookups + is_resolving - download->is_resolving;
    download->is_resolving = is_resolving;
}

static int on_lookup(void *resolver, void *reserved, void *download)
{
    (void)resolver;
    (void)reserved;
    set_resolving(download, true);
    return 0;
}

static curl_socket_t on_dial(void *user, curlsocktype purpose, struct curl_sockaddr *address)
{
    struct kiln_download *download = user;
    (void)purpose;
    set_resolving(download, false);
    if (download->transfer->is_abandoned)
        return CURL_SOCKET_BAD;
    if (download->hop.reach != KILN_REACH_ANY && !kiln_address_is_public(&address->addr)) {
        download->hop.met_barred_address = true;
        return CURL_SOCKET_BAD;
    }
    download->hop.has_dialed = true;
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

/* A connection that is reused was dialled under another rule, which may have reached further. */
// NOLINTNEXTLINE(readability-non-const-parameter): libcurl's signature
static int on_connected(void *user, char *peer, char *local, int peer_port, int local_port)
{
    struct kiln_download *download = user;
    (void)local;
    (void)peer_port;
    (void)local_port;
    if (download->hop.reach == KILN_REACH_ANY || kiln_address_text_is_public(peer))
        return CURL_PREREQFUNC_OK;
    download->hop.met_barred_address = true;
    return CURL_PREREQFUNC_ABORT;
}

/* Takes `word`, in any case, and the blanks after it off the start of *line. */
static bool take_word(struct kiln_span *line, const char *word)
{
    size_t length = strlen(word);
    if (line->size < length || strncasecmp((const char *)line->data, word, length) != 0)
        return false;
    while (length < line->size && line->data[length] <= ' ')
        length++;
    *line = (struct kiln_span){line->data + length, line->size - length};
    return true;
}

/* Codings within codings could keep libcurl inflating for long without a byte to show for it. */
static bool has_plain_coding(struct kiln_hop *hop, struct kiln_span line)
{
    if (take_word(&line, "Transfer-Encoding:"))
        return take_word(&line, "chunked") && line.size == 0;
    if (!take_word(&line, "Content-Encoding:"))
        return true;
    if (!hop->is_compressed && (take_word(&line, "gzip") || take_word(&line, "x-gzip")))
        hop->is_compressed = true;
    else
        (void)take_word(&line, "identity");
    return line.size == 0;
}

static size_t on_header(const char *data, size_t size, size_t count, void *user)
{
    struct kiln_download *download = user;
    struct kiln_span line = {(const uint8_t *)data, size * count};
    download->hop.ignored_bytes += line.size;
    if (download->hop.ignored_bytes > MAX_IGNORED_BYTES)
        kiln_fail(error_of(download), KILN_SOURCE_FAILED, "The origin's headers are too long.");
    else if (!has_plain_coding(&download->hop, line))
        kiln_fail(error_of(download), KILN_SOURCE_FAILED,
                  "The origin's reply has an encoding other than gzip.");
    return error_of(download)->status == KILN_OK ? line.size : CURL_WRITEFUNC_ERROR;
}

static enum kiln_status keep(struct kiln_download *download, struct kiln_span piece)
{
    struct kiln_source_transfer *transfer = download->transfer;
    struct kiln_source *result = &transfer->result;
    if (!result->body) {
        curl_off_t declared = 0;
        curl_easy_getinfo(download->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &declared);
        if (kiln_transfer_begin_body(transfer, (uint64_t)KILN_MAX(declared, 0)) != KILN_OK)
            return result->error.status;
    }
    uint64_t total = kiln_body_span(result->body).size + piece.size;
    if (kiln_transfer_check_size(transfer, total) != KILN_OK)
        return result->error.status;
    return kiln_body_append(result->body, piece.data, piece.size, &result->error);
}

/* A short page of a redirect or an error is read to its end, which saves the connection. */
static size_t on_data(const char *data, size_t size, size_t count, void *user)
{
    struct kiln_download *download = user;
    struct kiln_span piece = {(const uint8_t *)data, size * count};
    bool goes_on = !download->transfer->is_abandoned;
    if (!download->transfer->result.body && !brings_source(download)) {
        download->hop.ignored_bytes += piece.size;
        goes_on &= download->hop.ignored_bytes <= MAX_IGNORED_BYTES;
    } else if (goes_on && piece.size > 0) {
        goes_on = keep(download, piece) == KILN_OK;
    }
    return goes_on ? piece.size : CURL_WRITEFUNC_ERROR;
}

/* The functions that set the handle up return false without memory. */

static bool add_header(struct kiln_download *download, const char *name, const char *value)
{
    if (!value || !*value)
        return true;
    struct kiln_bytes line = {0};
    kiln_bytes_printf(&line, "%s: %s", name, value);
    struct curl_slist *list =
        line.failed ? NULL : curl_slist_append(download->headers, (const char *)line.data);
    kiln_bytes_free(&line);
    if (list)
        download->headers = list;
    return list != NULL;
}

static bool add_signature(struct kiln_download *download, const struct kiln_s3_config *s3)
{
    return kiln_s3_sign(download->easy, s3) &&
           add_header(download, KILN_S3_HASH_HEADER, KILN_S3_EMPTY_HASH) &&
           add_header(download, "x-amz-security-token", s3->session_token);
}

static bool add_trace(struct kiln_download *download)
{
    return add_header(download, "traceparent", download->transfer->trace.header) &&
           add_header(download, "tracestate", download->transfer->tracestate);
}

/* A signed request has no trace. libcurl signs every header, and a proxy that joins the trace
 * rewrites traceparent, so the store would refuse the signature. */
static bool set_headers(struct kiln_download *download)
{
    const struct kiln_source_transfer *transfer = download->transfer;
    const struct kiln_s3_config *s3 = &transfer->delivery->s3;
    bool is_signed = is_s3(download) && s3->access_key;
    return (is_signed ? add_signature(download, s3) : add_trace(download)) &&
           add_header(download, "If-None-Match", transfer->if_none_match) &&
           add_header(download, "If-Modified-Since", transfer->if_modified_since) &&
           curl_easy_setopt(download->easy, CURLOPT_HTTPHEADER, download->headers) == CURLE_OK;
}

/* There is no proxy, whatever http_proxy and its like say: it would choose the address unseen. */
static bool set_options(struct kiln_download *download)
{
    CURL *easy = download->easy;
    const char *ca_file = download->transfer->delivery->ca_file;
    if (ca_file)
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, download);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)BUFFER_BYTES);
    curl_easy_setopt(easy, CURLOPT_RESOLVER_START_FUNCTION, on_lookup);
    curl_easy_setopt(easy, CURLOPT_RESOLVER_START_DATA, download);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, on_dial);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, download);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, download);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, download);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, download);
    return curl_easy_setopt(easy, CURLOPT_PROXY, "") == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https") == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "gzip") == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_USERAGENT, "Kiln/" KILN_VERSION) == CURLE_OK &&
           (!ca_file || curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file) == CURLE_OK);
}

static bool set_url(struct kiln_download *download, const struct kiln_source_url *url)
{
    const struct kiln_delivery *delivery = download->transfer->delivery;
    download->hop = (struct kiln_hop){
        .reach = kiln_source_rules_reach(delivery->sources, delivery->source_count, url)};
    struct kiln_bytes text = {0};
    if (is_s3(download))
        kiln_s3_write_url(&text, &delivery->s3, url);
    else
        kiln_source_url_write(&text, url);
    bool is_set = !text.failed && curl_easy_setopt(download->easy, CURLOPT_URL,
                                                   (const char *)text.data) == CURLE_OK;
    kiln_bytes_free(&text);
    return is_set;
}

struct kiln_download *kiln_download_create(struct kiln_source_transfer *transfer, unsigned *lookups)
{
    struct kiln_download *download = calloc(1, sizeof *download);
    if (download) {
        download->transfer = transfer;
        download->lookups = lookups;
        download->easy = curl_easy_init();
        if (download->easy && set_options(download) && set_headers(download) &&
            set_url(download, &transfer->url))
            return download;
    }
    kiln_download_destroy(&download);
    kiln_fail_memory(&transfer->result.error);
    return NULL;
}

void kiln_download_destroy(struct kiln_download **download)
{
    if (!*download)
        return;
    set_resolving(*download, false);
    curl_easy_cleanup((*download)->easy);
    curl_slist_free_all((*download)->headers);
    free(*download);
    *download = NULL;
}

static bool is_allowed_redirect(const struct kiln_delivery *delivery,
                                const struct kiln_source_url *next)
{
    return kiln_source_url_is_http(next) &&
           kiln_source_rules_reach(delivery->sources, delivery->source_count, next) !=
               KILN_REACH_NONE;
}

/* The user and password of the first URL go only to its own scheme, host and port. */
static enum kiln_status redirect(struct kiln_download *download, const char *location)
{
    const struct kiln_delivery *delivery = download->transfer->delivery;
    const struct kiln_source_url *first = &download->transfer->url;
    struct kiln_error *err = error_of(download);
    if (++download->redirects > delivery->max_redirects)
        return kiln_fail(err, KILN_SOURCE_FAILED,
                         "The origin redirected more than %" PRIu64 " times.",
                         delivery->max_redirects);
    struct kiln_source_url next;
    if (kiln_source_url_parse(location, &next, err) != KILN_OK ||
        !is_allowed_redirect(delivery, &next)) {
        kiln_fail(err, KILN_SOURCE_NOT_ALLOWED,
                  "The origin redirected to a URL that your \"sources\" do not allow.");
    } else {
        bool is_same = next.scheme == first->scheme && next.port == first->port &&
                       strcmp(next.host, first->host) == 0;
        next.userinfo = is_same ? first->userinfo : "";
        if (!set_url(download, &next))
            kiln_fail_memory(err);
    }
    kiln_source_url_destroy(&next);
    return err->status;
}

static void copy_header(const struct kiln_download *download, const char *name, char *out,
                        size_t capacity)
{
    const char *value = header_of(download, name);
    if (strlen(value) < capacity && kiln_header_is_printable(value))
        memcpy(out, value, strlen(value) + 1);
}

/* Its lines form one list. A part that cannot be kept might have been "private". */
static void copy_cache_control(const struct kiln_download *download, char *out, size_t capacity)
{
    struct curl_header *line = NULL;
    size_t length = 0;
    for (size_t i = 0; length < capacity && curl_easy_header(download->easy, "Cache-Control", i,
                                                             CURLH_HEADER, -1, &line) == CURLHE_OK;
         i++)
        length += (size_t)snprintf(out + length, capacity - length, "%s%s", length ? ", " : "",
                                   line->value);
    if (length >= capacity || !kiln_header_is_printable(out))
        (void)snprintf(out, capacity, "no-store");
}

static void copy_headers(const struct kiln_download *download, struct kiln_source_headers *out)
{
    copy_header(download, "ETag", out->etag, sizeof out->etag);
    copy_header(download, "Last-Modified", out->last_modified, sizeof out->last_modified);
    copy_cache_control(download, out->cache_control, sizeof out->cache_control);
    copy_header(download, "Expires", out->expires, sizeof out->expires);
}

/* libcurl's detailed messages can quote the URL, so only its fixed ones are used. */
static void fail_connection(const struct kiln_download *download, CURLcode outcome)
{
    if (download->hop.met_barred_address &&
        (!download->hop.has_dialed || outcome == CURLE_ABORTED_BY_CALLBACK))
        kiln_fail(error_of(download), KILN_SOURCE_NOT_ALLOWED,
                  "The source's address is not public, so a wildcard in \"sources\" does not allow "
                  "it. List its host by name.");
    else
        kiln_fail(error_of(download), KILN_SOURCE_FAILED, "The source could not be fetched: %s.",
                  curl_easy_strerror(outcome));
}

static void fail_status(const struct kiln_download *download, unsigned status)
{
    bool is_missing = status == KILN_ORIGIN_NOT_FOUND || status == STATUS_GONE;
    bool may_be_config = is_s3(download) && !is_missing && status / 100 < 5;
    kiln_fail(error_of(download), is_missing ? KILN_SOURCE_NOT_FOUND : KILN_SOURCE_FAILED,
              "The source's origin answered %u.%s", status,
              may_be_config ? " Check the region, endpoint and keys in \"s3\". Without the right "
                              "to list a bucket, a missing key gives 403 too."
                            : "");
}

bool kiln_download_conclude(struct kiln_download *download, CURLcode outcome)
{
    struct kiln_source_transfer *transfer = download->transfer;
    struct kiln_source *result = &transfer->result;
    set_resolving(download, false);
    unsigned status = result->origin_status = status_of(download);
    if (result->error.status != KILN_OK || transfer->is_abandoned)
        return false;
    bool is_source = brings_source(download);
    if (outcome != CURLE_OK && (is_source || status < KILN_ORIGIN_OK)) {
        fail_connection(download, outcome);
        return false;
    }
    const char *location = NULL;
    curl_easy_getinfo(download->easy, CURLINFO_REDIRECT_URL, &location);
    if (location && status != KILN_ORIGIN_NOT_MODIFIED && !is_s3(download))
        return redirect(download, location) == KILN_OK;

    copy_headers(download, &result->headers);
    result->is_unmodified = status == KILN_ORIGIN_NOT_MODIFIED &&
                            (transfer->if_none_match || transfer->if_modified_since);
    if (is_source && !result->body)
        kiln_transfer_fail_empty(transfer);
    else if (!is_source && !result->is_unmodified)
        fail_status(download, status);
    return false;
}
