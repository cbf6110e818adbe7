/* Reads and writes the chunks of a WebP file. */
#ifndef KILN_CORE_CODECS_WEBP_RIFF_H
#define KILN_CORE_CODECS_WEBP_RIFF_H

#include "core/codecs/common.h"

enum {
    KILN_RIFF_HEADER_BYTES = 12,
    KILN_RIFF_CHUNK_HEADER_BYTES = 8,
};

struct kiln_riff_chunk {
    const uint8_t *name;
    struct kiln_span content; /* as much of it as there is */
};

/* False at the end of *rest. */
bool kiln_riff_take_chunk(struct kiln_span *rest, struct kiln_riff_chunk *chunk);

/* Appends the value's low bytes, little-endian. */
void kiln_riff_append_number(struct kiln_bytes *file, uint32_t value, size_t bytes);

/* Beginning a chunk returns where it starts. Ending it fills in its size, and pads it. */
size_t kiln_riff_begin_chunk(struct kiln_bytes *file, const char name[4]);
void kiln_riff_end_chunk(struct kiln_bytes *file, size_t start);

/* Appends nothing if the content is empty. */
void kiln_riff_append_chunk(struct kiln_bytes *file, const char name[4], struct kiln_span content);

#endif
