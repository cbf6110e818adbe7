#include "kernels/common/four.h"
#include "kernels/warp/warp.h"

/* The pixel's channels come first, weighed by its alpha. */
KILN_INLINE struct kiln_four load_pixel(struct kiln_warp_params p, KILN_SOURCE(source), uint32_t x,
                                        uint32_t y)
{
    struct kiln_shape shape = p.source;
    struct kiln_four pixel = {{p.background[0], p.background[1], p.background[2], p.background[3]}};
    if (x >= shape.width || y >= shape.height)
        return pixel;
    uint64_t offset = kiln_pixel_offset(shape, x, y);
    if (shape.depth == KILN_U8) {
        uint32_t skipped = (uint32_t)offset % 4;
        uint32_t bits = kiln_source_bits(KILN_PASS(source), offset);
        if (skipped + shape.channels > 4) /* only RGB straddles words */
            bits +=
                kiln_source_word(KILN_PASS(source), offset / 4 + 1) * (skipped == 2 ? 65536 : 256);
        pixel = kiln_four_from_bytes(bits);
    } else {
#pragma unroll
        for (uint32_t c = 0; c < 4; c++)
            if (c < shape.channels)
                pixel.value[c] = kiln_source_sample(
                    KILN_PASS(source), offset + c * kiln_sample_bytes(shape.depth), shape.depth);
    }
    return kiln_has_alpha(shape) ? kiln_four_weigh(pixel, shape.channels, 1.0F) : pixel;
}

KILN_INLINE struct kiln_four mix_four(struct kiln_four a, struct kiln_four b, float share)
{
    for (uint32_t c = 0; c < 4; c++)
        a.value[c] = KILN_WARP_MIX(a.value[c], b.value[c], share);
    return a;
}

KILN_INLINE struct kiln_four mix_row(struct kiln_warp_params p, KILN_SOURCE(source),
                                     struct kiln_warp_position at, int32_t y)
{
    return mix_four(load_pixel(p, KILN_PASS(source), at.x, y),
                    load_pixel(p, KILN_PASS(source), at.x + 1, y), at.across);
}

KILN_KERNEL(KILN_WARP_GROUP_X, KILN_WARP_GROUP_Y)
void warp(struct kiln_warp_params p, KILN_SOURCE(source), KILN_GLOBAL uint8_t *target)
{
    struct kiln_shape shape = p.target;
    uint32_t x = get_global_id(0);
    uint32_t y = get_global_id(1);
    if (x >= shape.width || y >= shape.height)
        return;
    struct kiln_warp_position at = kiln_warp_locate(p, x, y);
    struct kiln_four pixel = mix_four(mix_row(p, KILN_PASS(source), at, at.y),
                                      mix_row(p, KILN_PASS(source), at, at.y + 1), at.down);
    float alpha = shape.channels == 2 ? pixel.value[1] : pixel.value[3];
#pragma unroll
    for (uint32_t c = 0; c < 4; c++) {
        float value = pixel.value[c];
        if (kiln_has_alpha(shape) && c + 1 < shape.channels)
            value = kiln_alpha_divide(value, alpha, shape.depth);
        if (c < shape.channels)
            kiln_sample_store(target + kiln_row_offset(shape, y), x * shape.channels + c,
                              shape.depth, value);
    }
}
