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

KILN_INLINE struct kiln_four sample_linear(struct kiln_warp_params p, KILN_SOURCE(source),
                                           struct kiln_warp_position at)
{
    uint32_t left = kiln_warp_fold(at.x, p.source.width, p.border);
    uint32_t right = kiln_warp_fold(at.x + 1, p.source.width, p.border);
    uint32_t top = kiln_warp_fold(at.y, p.source.height, p.border);
    uint32_t bottom = kiln_warp_fold(at.y + 1, p.source.height, p.border);
    return mix_four(mix_four(load_pixel(p, KILN_PASS(source), left, top),
                             load_pixel(p, KILN_PASS(source), right, top), at.across),
                    mix_four(load_pixel(p, KILN_PASS(source), left, bottom),
                             load_pixel(p, KILN_PASS(source), right, bottom), at.across),
                    at.down);
}

/* The last four pixels of a line. Shifting them along keeps them in registers without unrolling
 * the loops, which would take long to compile. */
struct cubic_taps {
    struct kiln_four a, b, c, d;
};

KILN_INLINE void push_tap(struct cubic_taps *taps, struct kiln_four pixel)
{
    taps->a = taps->b;
    taps->b = taps->c;
    taps->c = taps->d;
    taps->d = pixel;
}

KILN_INLINE struct kiln_four mix_taps(struct cubic_taps taps, float share)
{
    struct kiln_warp_cubic weights = kiln_warp_cubic_at(share);
    for (uint32_t c = 0; c < 4; c++)
        taps.b.value[c] = KILN_WARP_MIX_CUBIC(taps.a.value[c], taps.b.value[c], taps.c.value[c],
                                              taps.d.value[c], share, weights);
    return taps.b;
}

KILN_INLINE struct kiln_four sample_cubic(struct kiln_warp_params p, KILN_SOURCE(source),
                                          struct kiln_warp_position at)
{
    struct cubic_taps rows = {{{0}}};
    struct cubic_taps pixels = rows;
#pragma unroll 1
    for (int32_t down = -1; down <= 2; down++) {
        uint32_t y = kiln_warp_fold(at.y + down, p.source.height, p.border);
#pragma unroll 1
        for (int32_t across = -1; across <= 2; across++)
            push_tap(&pixels,
                     load_pixel(p, KILN_PASS(source),
                                kiln_warp_fold(at.x + across, p.source.width, p.border), y));
        push_tap(&rows, mix_taps(pixels, at.across));
    }
    return mix_taps(rows, at.down);
}

KILN_KERNEL(KILN_WARP_GROUP_X, KILN_WARP_GROUP_Y)
void warp(struct kiln_warp_params p, KILN_SOURCE(source), KILN_GLOBAL uint8_t *target)
{
    struct kiln_shape shape = p.target;
    uint32_t x = get_global_id(0);
    uint32_t y = get_global_id(1);
    if (x >= shape.width || y >= shape.height)
        return;
    struct kiln_warp_position at =
        p.has_lens ? kiln_lens_locate(p.lens, (int32_t)x, (int32_t)y) : kiln_warp_locate(p, x, y);
    if (p.filter == KILN_WARP_NEAREST) {
        kiln_warp_snap(&at.x, &at.across);
        kiln_warp_snap(&at.y, &at.down);
    }
    struct kiln_four pixel = p.filter == KILN_WARP_CUBIC ? sample_cubic(p, KILN_PASS(source), at)
                                                         : sample_linear(p, KILN_PASS(source), at);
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
