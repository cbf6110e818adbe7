#include "core/codecs/webp/riff.h"

bool kiln_riff_take_chunk(struct kiln_span *rest, struct kiln_riff_chunk *chunk)
{
    if (rest->size < KILN_RIFF_CHUNK_HEADER_BYTES)
        return false;
    uint32_t size = kiln_load_le32(rest->data + 4);
    *chunk =
        (struct kiln_riff_chunk){rest->data, kiln_span_after(*rest, KILN_RIFF_CHUNK_HEADER_BYTES)};
    *rest = kiln_span_after(chunk->content, kiln_round_up(size, 2));
    chunk->content.size = KILN_MIN(chunk->content.size, size);
    return true;
}

void kiln_riff_append_number(struct kiln_bytes *file, uint32_t value, size_t bytes)
{
    kiln_bytes_append(file, &value, bytes);
}

size_t kiln_riff_begin_chunk(struct kiln_bytes *file, const char name[4])
{
    size_t start = file->size;
    kiln_bytes_append(file, name, 4);
    kiln_riff_append_number(file, 0, 4);
    return start;
}

void kiln_riff_end_chunk(struct kiln_bytes *file, size_t start)
{
    if (file->failed)
        return;
    uint32_t size = (uint32_t)(file->size - start - KILN_RIFF_CHUNK_HEADER_BYTES);
    memcpy(file->data + start + 4, &size, sizeof size);
    kiln_riff_append_number(file, 0, size % 2);
}

void kiln_riff_append_chunk(struct kiln_bytes *file, const char name[4], struct kiln_span content)
{
    if (content.size == 0)
        return;
    size_t start = kiln_riff_begin_chunk(file, name);
    kiln_bytes_append(file, content.data, content.size);
    kiln_riff_end_chunk(file, start);
}
