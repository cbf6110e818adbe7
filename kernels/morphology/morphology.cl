#include "kernels/common/gpu.h"
#include "kernels/morphology/morphology.h"

KILN_INLINE int32_t extreme_at(struct kiln_extreme_params p, KILN_GLOBAL const uint8_t *source,
                               KILN_GLOBAL const uint8_t *other, uint32_t index, uint32_t y,
                               uint32_t depth)
{
    struct kiln_shape shape = p.shape;
    shape.depth = depth;
    uint32_t x = kiln_pixel_of_sample(shape, index);
    uint32_t left = p.is_vertical ? 0 : min(p.before, x);
    uint32_t right = p.is_vertical ? 0 : min(p.after, shape.width - 1 - x);
    uint32_t top = p.is_vertical ? y - min(p.before, y) : y;
    uint32_t bottom = p.is_vertical ? min(y + p.after, shape.height - 1) : y;
    return kiln_extreme_of(
        kiln_key_load(source + kiln_row_offset(shape, top), index - left * shape.channels, depth),
        kiln_key_load(source + kiln_row_offset(shape, bottom), index + right * shape.channels,
                      depth),
        kiln_key_load(source + kiln_row_offset(shape, y), index, depth),
        kiln_key_load(other + kiln_row_offset(shape, y), index, depth), p.takes_least);
}

KILN_KERNEL(KILN_MORPHOLOGY_GROUP_X, KILN_MORPHOLOGY_GROUP_Y)
void take_extreme(struct kiln_extreme_params p, KILN_GLOBAL const uint8_t *source,
                  KILN_GLOBAL const uint8_t *other, KILN_GLOBAL uint8_t *target)
{
    uint32_t depth = p.shape.depth;
    uint32_t word_samples = 4 / kiln_sample_bytes(depth);
    uint32_t first = get_global_id(0) * word_samples;
    uint32_t end = min(first + word_samples, p.shape.width * p.shape.channels);
    uint32_t y = get_global_id(1);
    if (first >= end || y >= p.shape.height)
        return;
    KILN_GLOBAL uint8_t *row = target + kiln_row_offset(p.shape, y);
    if (depth != KILN_U8) {
        for (uint32_t i = first; i < end; i++)
            kiln_key_store(row, i, depth, extreme_at(p, source, other, i, y, depth));
        return;
    }
    uint32_t word = 0;
#pragma unroll
    for (uint32_t i = 0; i < 4; i++)
        word |= (uint32_t)extreme_at(p, source, other, min(first + i, end - 1), y, KILN_U8)
                << 8 * i;
    ((KILN_GLOBAL uint32_t *)row)[first / 4] = word;
}

KILN_KERNEL(KILN_MORPHOLOGY_GROUP_X, KILN_MORPHOLOGY_GROUP_Y)
void take_difference(struct kiln_difference_params p, KILN_GLOBAL const uint8_t *from,
                     KILN_GLOBAL const uint8_t *less, KILN_GLOBAL const uint8_t *original,
                     KILN_GLOBAL uint8_t *target)
{
    struct kiln_shape shape = p.shape;
    uint32_t i = get_global_id(0);
    if (i >= shape.width * shape.channels || get_global_id(1) >= shape.height)
        return;
    uint64_t row = kiln_row_offset(shape, get_global_id(1));
    if (kiln_has_alpha(shape) && ((i + 1) & (shape.channels - 1)) == 0)
        kiln_bits_store(target + row, i, shape.depth,
                        kiln_bits_load(original + row, i, shape.depth));
    else
        kiln_difference_store(from + row, less + row, target + row, i, shape.depth);
}
