#include "server/http/headers.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* What a second line of a header means. */
enum repeat {
    MUST_AGREE,
    JOINS,
    IS_IGNORED,
};

#define NAME(text) text, sizeof(text) - 1

static const struct {
    const char *name;
    size_t length;
    enum repeat repeat;
} known[KILN_HEADER_COUNT] = {
    [KILN_HEADER_ACCEPT] = {NAME("Accept"), JOINS},
    [KILN_HEADER_AUTHORIZATION] = {NAME("Authorization"), MUST_AGREE},
    [KILN_HEADER_CONTENT_ENCODING] = {NAME("Content-Encoding"), JOINS},
    [KILN_HEADER_CONTENT_LENGTH] = {NAME("Content-Length"), MUST_AGREE},
    [KILN_HEADER_CONTENT_TYPE] = {NAME("Content-Type"), MUST_AGREE},
    [KILN_HEADER_DPR] = {NAME("DPR"), IS_IGNORED},
    [KILN_HEADER_EXPECT] = {NAME("Expect"), JOINS},
    [KILN_HEADER_HOST] = {NAME("Host"), MUST_AGREE},
    [KILN_HEADER_IDEMPOTENCY_KEY] = {NAME("Idempotency-Key"), MUST_AGREE},
    [KILN_HEADER_IF_NONE_MATCH] = {NAME("If-None-Match"), JOINS},
    [KILN_HEADER_IF_RANGE] = {NAME("If-Range"), IS_IGNORED},
    [KILN_HEADER_ORIGIN] = {NAME("Origin"), MUST_AGREE},
    [KILN_HEADER_PREFER] = {NAME("Prefer"), JOINS},
    [KILN_HEADER_RANGE] = {NAME("Range"), JOINS},
    /* Proxies add their own id to the client's, and nothing but the log depends on it. */
    [KILN_HEADER_REQUEST_ID] = {NAME("X-Request-Id"), IS_IGNORED},
    [KILN_HEADER_SEC_CH_DPR] = {NAME("Sec-CH-DPR"), IS_IGNORED},
    [KILN_HEADER_SEC_CH_WIDTH] = {NAME("Sec-CH-Width"), IS_IGNORED},
    [KILN_HEADER_TRACEPARENT] = {NAME("traceparent"), JOINS}, /* which makes two invalid */
    [KILN_HEADER_TRACESTATE] = {NAME("tracestate"), JOINS},
    [KILN_HEADER_TRANSFER_ENCODING] = {NAME("Transfer-Encoding"), JOINS},
    [KILN_HEADER_WIDTH] = {NAME("Width"), IS_IGNORED},
};

struct header_reader {
    const char **values;
    struct kiln_bytes **copies;
    struct kiln_error *err;
    uintptr_t line_end; /* of the line before, in the library's buffer */
    bool has_gap;       /* between two lines there */
};

static bool is_blank(char letter)
{
    return letter == ' ' || letter == '\t';
}

/* RFC 9110, section 5.6.2. */
static bool is_token(const char *name, size_t length)
{
    for (const char *at = name; at < name + length; at++) {
        bool is_letter = (*at | 0x20) >= 'a' && (*at | 0x20) <= 'z';
        if (!is_letter && (!*at || !strchr("-0123456789!#$%&'*+.^_`|~", *at)))
            return false;
    }
    return length > 0;
}

/* Appends to the header's own copy, which becomes its value. */
static void extend(struct header_reader *reader, enum kiln_request_header header, const char *text,
                   size_t length)
{
    if (!*reader->copies)
        *reader->copies = calloc(KILN_HEADER_COUNT, sizeof **reader->copies);
    struct kiln_bytes *copy = *reader->copies ? &(*reader->copies)[header] : NULL;
    if (copy) {
        if (!copy->data && reader->values[header])
            kiln_bytes_printf(copy, "%s", reader->values[header]);
        kiln_bytes_printf(copy, "%s%.*s", copy->size && length ? ", " : "", (int)length, text);
        reader->values[header] = (const char *)copy->data;
    }
    if (!copy || copy->failed)
        kiln_fail_memory(reader->err);
}

static void keep(struct header_reader *reader, enum kiln_request_header header, const char *value,
                 size_t length)
{
    while (length > 0 && is_blank(value[length - 1]))
        length--;
    const char *before = reader->values[header];
    if (!before && !value[length])
        reader->values[header] = value;
    else if (!before || known[header].repeat == JOINS)
        extend(reader, header, value, length);
    else if (known[header].repeat == MUST_AGREE &&
             (strncmp(before, value, length) != 0 || before[length]))
        kiln_fail_param(reader->err, known[header].name,
                        "The request has two different %s headers. Send one.", known[header].name);
}

static enum MHD_Result read_line(void *user, enum MHD_ValueKind kind, const char *name,
                                 size_t name_length, const char *value, size_t value_length)
{
    (void)kind;
    struct header_reader *reader = user;
    reader->has_gap |= (uintptr_t)name - reader->line_end > strlen("\r\n");
    reader->line_end = (uintptr_t)value + value_length;
    if (!is_token(name, name_length)) {
        kiln_fail_param(reader->err, name,
                        "'%.60s' is not a header's name. Remove any space before the colon.", name);
    } else if (memchr(value, '\r', value_length)) {
        kiln_fail_param(reader->err, name, "The header %.60s has a carriage return in it.", name);
    } else {
        for (enum kiln_request_header header = 0; header < KILN_HEADER_COUNT; header++)
            if (known[header].length == name_length && strcasecmp(known[header].name, name) == 0)
                keep(reader, header, value, value_length);
    }
    return reader->err->status == KILN_OK ? MHD_YES : MHD_NO;
}

/* Before 1.0, libmicrohttpd adds a folded line to the header's name, drops what follows a NUL, and
 * ends the head at a line that starts with a colon or a NUL. Any of these can hide a
 * Content-Length. It parses in place, so each shows as bytes of the head that belong to no line. */
static bool library_skipped_bytes(struct MHD_Connection *http, const struct kiln_request_line *line,
                                  const struct header_reader *reader)
{
    if (MHD_get_version()[0] != '0')
        return false;
    size_t head_bytes =
        MHD_get_connection_info(http, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size;
    return reader->has_gap ||
           (uintptr_t)line->method + head_bytes - reader->line_end > strlen("\r\n\r\n");
}

static enum kiln_status check_framing(const struct kiln_request_line *line,
                                      const char *const values[KILN_HEADER_COUNT],
                                      struct kiln_error *err)
{
    const char *coding = values[KILN_HEADER_TRANSFER_ENCODING];
    if (!coding)
        return KILN_OK;
    if (strcmp(line->version, MHD_HTTP_VERSION_1_0) == 0)
        return kiln_fail_param(err, "Transfer-Encoding",
                               "HTTP/1.0 has no Transfer-Encoding. Send a Content-Length.");
    if (values[KILN_HEADER_CONTENT_LENGTH] || strcasecmp(coding, "chunked") != 0)
        return kiln_fail_param(err, "Content-Length",
                               "Send either one Content-Length or Transfer-Encoding: chunked.");
    return KILN_OK;
}

enum kiln_status kiln_headers_read(struct MHD_Connection *http,
                                   const struct kiln_request_line *line,
                                   const char *values[KILN_HEADER_COUNT],
                                   struct kiln_bytes **copies, struct kiln_error *err)
{
    struct header_reader reader = {values, copies, err,
                                   (uintptr_t)line->version + strlen(line->version)};
    MHD_get_connection_values_n(http, MHD_HEADER_KIND, read_line, &reader);
    if (err->status != KILN_OK)
        return err->status;
    if (library_skipped_bytes(http, line, &reader))
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "A header is folded over two lines, has no name or has a NUL byte. Send "
                         "each as one line of text.");

    /* The library frames the body by the first line as it stands, so no copy may differ from it. */
    if (*copies && (*copies)[KILN_HEADER_TRANSFER_ENCODING].data)
        return kiln_fail_param(err, "Transfer-Encoding",
                               "Send Transfer-Encoding: chunked once, with nothing after it.");
    return check_framing(line, values, err);
}

void kiln_header_copies_free(struct kiln_bytes **copies)
{
    for (size_t i = 0; *copies && i < KILN_HEADER_COUNT; i++)
        kiln_bytes_free(&(*copies)[i]);
    free(*copies);
    *copies = NULL;
}
