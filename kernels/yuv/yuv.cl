#include "kernels/common/gpu.h"
#include "kernels/yuv/yuv.h"

KILN_INLINE uint32_t sample_at(KILN_GLOBAL const uint8_t *plane, struct kiln_yuv_place place,
                               uint32_t x, uint32_t y, uint32_t depth)
{
    return kiln_bits_load(plane + kiln_yuv_row_offset(place, y), x, depth);
}

/* In sixteenths. */
KILN_INLINE int32_t chroma_at(struct kiln_yuv_params p, KILN_GLOBAL const uint8_t *plane,
                              struct kiln_yuv_place place, uint32_t x, uint32_t y)
{
    if (p.chroma_width == 0)
        return 0;
    uint32_t near_x = x >> p.halves_x;
    uint32_t near_y = y >> p.halves_y;
    uint32_t far_x = kiln_yuv_second_nearest(x, p.halves_x, p.chroma_width);
    uint32_t far_y = kiln_yuv_second_nearest(y, p.halves_y, p.chroma_height);
    return (int32_t)(9 * sample_at(plane, place, near_x, near_y, p.target.depth) +
                     3 * sample_at(plane, place, far_x, near_y, p.target.depth) +
                     3 * sample_at(plane, place, near_x, far_y, p.target.depth) +
                     sample_at(plane, place, far_x, far_y, p.target.depth));
}

KILN_KERNEL(KILN_YUV_GROUP_X, KILN_YUV_GROUP_Y)
void convert_planes(struct kiln_yuv_params p, KILN_GLOBAL const uint8_t *y_plane,
                    KILN_GLOBAL const uint8_t *cb_plane, KILN_GLOBAL const uint8_t *cr_plane,
                    KILN_GLOBAL const uint8_t *alpha_plane, KILN_GLOBAL uint8_t *target)
{
    uint32_t column = get_global_id(0);
    uint32_t row = get_global_id(1);
    if (column >= p.target.width || row >= p.target.height)
        return;
    uint32_t x = p.left + column;
    uint32_t y = p.top + row;
    uint32_t depth = p.target.depth;
    int32_t luma = (int32_t)sample_at(y_plane, p.places[KILN_YUV_Y], x, y, depth);
    int32_t cb = chroma_at(p, cb_plane, p.places[KILN_YUV_CB], x, y);
    int32_t cr = chroma_at(p, cr_plane, p.places[KILN_YUV_CR], x, y);
    uint32_t alpha = kiln_yuv_white(depth);
    if (p.alpha_weight > 0)
        alpha =
            kiln_yuv_alpha(sample_at(alpha_plane, p.places[KILN_YUV_ALPHA], x, y, p.alpha_depth),
                           p.alpha_weight, depth);

    KILN_GLOBAL uint8_t *pixel = target + kiln_pixel_offset(p.target, column, row);
    uint32_t colors = p.target.channels < 3 ? 1 : 3;
    KILN_UNROLL
    for (uint32_t c = 0; c < 3; c++) {
        uint32_t level = p.is_webp ? kiln_webp_mix(c, (uint16_t)luma, (uint16_t)cb, (uint16_t)cr)
                                   : kiln_yuv_mix(p.weights[c], 16 * luma - p.black, cb - p.neutral,
                                                  cr - p.neutral, depth);
        if (p.is_premultiplied)
            level = kiln_yuv_unpremultiply(level, alpha, depth);
        if (c < colors)
            kiln_bits_store(pixel, c, depth, level);
    }
    if (kiln_has_alpha(p.target))
        kiln_bits_store(pixel, colors, depth, alpha);
}
