#include "kernels/common/tile.h"
#include "kernels/transform/transform.h"

#define THREAD_ROWS (KILN_REMAP_ROWS / KILN_REMAP_ROWS_GROUP_Y)

/* Indexing a parameter array by a variable would move the whole struct to slow local memory. */
KILN_INLINE uint32_t background_bits(struct kiln_remap_params p, uint32_t channel)
{
    return channel == 0   ? p.background_bits[0]
           : channel == 1 ? p.background_bits[1]
           : channel == 2 ? p.background_bits[2]
                          : p.background_bits[3];
}

KILN_INLINE uint32_t remap_word(struct kiln_remap_params p, KILN_SOURCE(source), uint32_t word,
                                uint32_t y, uint32_t sample_bytes)
{
    uint32_t channels = p.source.channels;
    uint32_t first_sample = word * (4 / sample_bytes);
    uint32_t x = kiln_pixel_of_sample(p.source, first_sample);
    uint32_t channel = first_sample - x * channels;
    uint32_t packed = 0;
    for (uint32_t byte = 0; byte < 4; byte += sample_bytes) {
        /* Unsigned, so that a negative coordinate fails the same test as a large one. */
        uint32_t from_x = p.origin_x + x * p.across_x + y * p.down_x;
        uint32_t from_y = p.origin_y + x * p.across_y + y * p.down_y;
        uint32_t bits = background_bits(p, channel);
        if (from_x < p.source.width && from_y < p.source.height)
            bits = kiln_source_bits(KILN_PASS(source),
                                    kiln_row_offset(p.source, from_y) +
                                        (from_x * channels + channel) * sample_bytes);
        packed |= (bits & 0xffffffffU >> (32 - 8 * sample_bytes)) << 8 * byte;
        if (++channel == channels) {
            channel = 0;
            x++;
        }
    }
    return packed;
}

KILN_KERNEL(KILN_TRANSFORM_GROUP_X, KILN_TRANSFORM_GROUP_Y)
void remap(struct kiln_remap_params p, KILN_SOURCE(source), KILN_GLOBAL uint32_t *target)
{
    uint32_t word = get_global_id(0);
    uint32_t y = get_global_id(1);
    if (word >= kiln_stride_bytes(p.target) / 4 || y >= p.target.height)
        return;
    /* Constant sizes let the compiler unroll each case. */
    target[kiln_row_offset(p.target, y) / 4 + word] =
        p.source.depth == KILN_U8    ? remap_word(p, KILN_PASS(source), word, y, 1)
        : p.source.depth == KILN_F32 ? remap_word(p, KILN_PASS(source), word, y, 4)
                                     : remap_word(p, KILN_PASS(source), word, y, 2);
}

/* The byte of a source row that becomes this byte of a target row. Padding takes the last pixel. */
KILN_INLINE uint32_t source_byte(struct kiln_remap_params p, uint32_t byte)
{
    uint32_t x = kiln_pixel_of_sample(p.source, byte >> kiln_sample_bytes(p.source.depth) / 2);
    uint32_t from_x = p.origin_x + min(x, p.target.width - 1) * p.across_x;
    return byte + (from_x - x) * kiln_pixel_bytes(p.source);
}

KILN_KERNEL(KILN_TILE_QUADS, KILN_REMAP_ROWS_GROUP_Y)
void remap_rows(struct kiln_remap_params p, KILN_SOURCE(source), KILN_GLOBAL uint32_t *target)
{
    KILN_SHARED kiln_quad tile[KILN_REMAP_ROWS * KILN_TILE_QUADS];
    uint32_t pixel_bytes = kiln_pixel_bytes(p.source);
    uint32_t begin = get_group_id(0) * KILN_REMAP_ROWS_BYTES;
    uint32_t end = min(begin + KILN_REMAP_ROWS_BYTES, p.target.width * pixel_bytes);
    uint32_t lowest = source_byte(p, p.across_x > 0 ? begin : end - pixel_bytes);
    uint32_t tile_first = lowest / KILN_QUAD_BYTES * KILN_QUAD_BYTES;
    uint32_t top = get_group_id(1) * KILN_REMAP_ROWS;
    uint32_t rows[THREAD_ROWS];
#pragma unroll
    for (uint32_t i = 0; i < THREAD_ROWS; i++) {
        uint32_t y = top + get_local_id(1) * THREAD_ROWS + i;
        rows[i] = p.origin_y + min(y, p.target.height - 1) * p.down_y;
    }
    kiln_tile_load(KILN_PASS(source), p.source, tile_first, rows, THREAD_ROWS, tile);
    kiln_barrier();

    uint32_t first = begin + 4 * kiln_tile_thread();
    if (first >= end)
        return;
    KILN_LOCAL const uint8_t *from[4];
#pragma unroll
    for (uint32_t i = 0; i < 4; i++)
        from[i] = (KILN_LOCAL const uint8_t *)tile + (source_byte(p, first + i) - tile_first);
    uint32_t stride_words = kiln_stride_bytes(p.target) / 4;
    target += (uint64_t)top * stride_words + first / 4;
#pragma unroll
    for (uint32_t y = 0; y < KILN_REMAP_ROWS; y++) {
        uint32_t row = y * KILN_TILE_BYTES;
        uint32_t word =
            from[0][row] | from[1][row] << 8 | from[2][row] << 16 | (uint32_t)from[3][row] << 24;
        if (top + y < p.target.height)
            target[y * stride_words] = word;
    }
}

KILN_KERNEL(KILN_TRANSFORM_GROUP_X, KILN_TRANSFORM_GROUP_Y)
void splice_channels(struct kiln_splice_params p, KILN_GLOBAL const uint8_t *source,
                     KILN_GLOBAL const uint8_t *band, KILN_GLOBAL uint8_t *target)
{
    uint32_t sample = get_global_id(0);
    uint32_t y = get_global_id(1);
    if (sample < p.target.width * p.target.channels && y < p.target.height)
        kiln_splice_sample(p, source, band, target, sample, y);
}
