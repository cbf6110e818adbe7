/* Text in spans: cutting, comparing and decoding it. */
#ifndef KILN_API_TEXT_H
#define KILN_API_TEXT_H

#include "core/base/bytes.h"

#include <string.h>

#define KILN_ALPHANUMERICS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* For "%.*s", in a message. */
#define KILN_QUOTED(span) (int)KILN_MIN((span).size, 60), (const char *)(span).data

static inline struct kiln_span kiln_span_of(const char *text)
{
    return (struct kiln_span){(const uint8_t *)text, strlen(text)};
}

static inline bool kiln_span_is(struct kiln_span span, const char *text)
{
    return span.size == strlen(text) && (span.size == 0 || memcmp(span.data, text, span.size) == 0);
}

static inline bool kiln_span_has(struct kiln_span span, char letter)
{
    return span.size > 0 && memchr(span.data, letter, span.size);
}

/* Takes what precedes the first separator off *rest. After the last piece, its data is NULL. */
struct kiln_span kiln_span_cut(struct kiln_span *rest, char separator);

/* Both append, and a NUL follows. Decoding skips slashes and takes padding or none; it is false for
 * other text, and without memory. */
void kiln_base64url_encode(struct kiln_bytes *out, struct kiln_span plain);
bool kiln_base64url_decode(struct kiln_bytes *out, struct kiln_span text);

/* Appends the text without its percent escapes. A NUL follows. */
void kiln_span_unescape(struct kiln_bytes *out, struct kiln_span text);

#endif
