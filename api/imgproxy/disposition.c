#include "api/imgproxy/disposition.h"

#include "api/percent.h"
#include "api/text.h"

#include <strings.h>
#include <unistr.h>

enum {
    MAX_STEM_BYTES = 200,
};

/* Only the path of an HTTP URL has escapes. */
static void append_source_stem(struct kiln_bytes *stem, const char *source)
{
    bool is_http = strncasecmp(source, "http", strlen("http")) == 0;
    const char *end = source + strcspn(source, is_http ? "?#" : "?");
    const char *authority = memmem(source, (size_t)(end - source), "://", strlen("://"));
    const char *start = authority ? authority + strlen("://") : source;
    const char *slash = memrchr(start, '/', (size_t)(end - start));
    if (!slash) /* what is there may be a password */
        return;
    const char *dot = memrchr(slash, '.', (size_t)(end - slash));
    struct kiln_span name = {(const uint8_t *)slash + 1, (size_t)((dot ? dot : end) - slash - 1)};
    if (is_http)
        kiln_span_unescape(stem, name);
    else
        kiln_bytes_append(stem, name.data, name.size);
}

static void append_stem(struct kiln_bytes *stem, const struct kiln_image_url *url)
{
    struct kiln_span given = url->options.filename;
    if (given.size == 0)
        append_source_stem(stem, (const char *)url->source.data);
    else if (url->options.filename_is_base64)
        kiln_base64url_decode(stem, given);
    else
        kiln_span_unescape(stem, given);
    if (stem->size == 0)
        kiln_bytes_printf(stem, "image");
    if (stem->size > MAX_STEM_BYTES) { /* cut between two characters */
        stem->size = MAX_STEM_BYTES;
        while (stem->size > 1 && (stem->data[stem->size] & 0xc0) == 0x80)
            stem->size--;
    }
}

static bool is_barred(uint8_t byte)
{
    return byte < ' ' || byte == 0x7f || byte == '/' || byte == '\\';
}

/* Browsers differ over escapes in a quoted name, so it holds none. */
static bool is_quotable(uint8_t byte)
{
    return !is_barred(byte) && byte < 0x80 && byte != '"' && byte != '%';
}

void kiln_disposition_write(struct kiln_bytes *out, const struct kiln_image_url *url,
                            const char *extension)
{
    struct kiln_bytes stem = {0};
    append_stem(&stem, url);
    out->failed |= stem.failed;
    kiln_bytes_printf(out, "%s; filename=\"",
                      url->options.return_attachment ? "attachment" : "inline");
    bool is_whole = true;
    for (size_t i = 0; i < stem.size; i++) {
        if (is_barred(stem.data[i]))
            stem.data[i] = '_';
        is_whole &= is_quotable(stem.data[i]);
        kiln_bytes_append(out, is_quotable(stem.data[i]) ? (const char *)&stem.data[i] : "_", 1);
    }
    kiln_bytes_printf(out, ".%s\"", extension);
    if (!is_whole && !u8_check(stem.data, stem.size)) {
        kiln_bytes_printf(out, "; filename*=UTF-8''");
        kiln_percent_encode_keeping(out, kiln_bytes_span(&stem), "");
        kiln_bytes_printf(out, ".%s", extension);
    }
    kiln_bytes_free(&stem);
}
