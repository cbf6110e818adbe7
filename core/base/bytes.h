/* Borrowed and growing runs of bytes. */
#ifndef KILN_CORE_BASE_BYTES_H
#define KILN_CORE_BASE_BYTES_H

#include "core/base/util.h"

struct kiln_span {
    const uint8_t *data;
    size_t size;
};

/* Starts zeroed. Once an allocation fails, `failed` stays set and appends do nothing, so a writer
 * checks once, at the end. */
struct kiln_bytes {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed;
};

/* Room for `count` more bytes, or NULL. The caller adds what it wrote to `size`. */
KILN_MUST_CHECK uint8_t *kiln_bytes_reserve(struct kiln_bytes *bytes, size_t count);

void kiln_bytes_append(struct kiln_bytes *bytes, const void *data, size_t count);

/* A NUL follows the text, outside `size`. */
KILN_PRINTF(2) void kiln_bytes_printf(struct kiln_bytes *bytes, const char *format, ...);

void kiln_bytes_free(struct kiln_bytes *bytes);

static inline struct kiln_span kiln_bytes_span(const struct kiln_bytes *bytes)
{
    return (struct kiln_span){bytes->data, bytes->size};
}

#endif
