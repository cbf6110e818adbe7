#include "kernels/common/gpu.h"
#include "kernels/transform/transform.h"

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
    uint32_t x = channels == 3 ? first_sample / 3 : first_sample >> (channels / 2);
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

KILN_KERNEL(KILN_TRANSFORM_GROUP_X, KILN_TRANSFORM_GROUP_Y)
void convert(struct kiln_convert_params p, KILN_GLOBAL const uint8_t *source,
             KILN_GLOBAL uint8_t *target)
{
    uint32_t x = get_global_id(0);
    uint32_t y = get_global_id(1);
    if (x < p.target.width && y < p.target.height)
        kiln_convert_pixel(p, source + kiln_row_offset(p.source, y),
                           target + kiln_row_offset(p.target, y), x);
}
