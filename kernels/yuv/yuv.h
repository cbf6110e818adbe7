/* Makes pixels of planes of luma, chroma and alpha, in integers alone.
 *
 * Buffers: those of the four planes, which may be one and the same, and the target. A thread writes
 * one pixel. No sample can move a read, and none is read from a row's padding. */
#ifndef KILN_KERNELS_YUV_YUV_H
#define KILN_KERNELS_YUV_YUV_H

#include "kernels/common/maths.h"

#define KILN_YUV_GROUP_X 32
#define KILN_YUV_GROUP_Y 8

/* The bits after the point in a weight: as many as keep a sum within 32 bits for u8, and a weight
 * within them for u16. */
#define KILN_YUV_NARROW_POINT 17
#define KILN_YUV_WIDE_POINT 22

enum kiln_yuv_plane {
    KILN_YUV_Y,
    KILN_YUV_CB,
    KILN_YUV_CR,
    KILN_YUV_ALPHA,
    KILN_YUV_PLANE_COUNT,
};

struct kiln_yuv_place {
    uint32_t first_quad; /* of the plane, in its buffer */
    uint32_t stride_bytes;
};

/* What each sample adds to one of red, green and blue. */
struct kiln_yuv_weights {
    int32_t y, cb, cr;
};

/* Luma and chroma have the target's depth, u8 or u16. */
struct kiln_yuv_params {
    struct kiln_shape target;
    uint32_t left, top; /* of the target, in the luma plane */
    struct kiln_yuv_place places[KILN_YUV_PLANE_COUNT];
    uint32_t chroma_width, chroma_height; /* 0 for grey */
    uint32_t halves_x, halves_y;          /* 1 or 0 */
    uint32_t is_webp;                     /* libwebp's arithmetic replaces the weights */
    int32_t black, neutral;               /* luma and chroma that add nothing, in sixteenths */
    struct kiln_yuv_weights weights[3];
    uint32_t alpha_depth;
    uint32_t alpha_weight; /* 0 without that plane, and the target is then opaque */
    uint32_t is_premultiplied;
};

#ifdef KILN_HOST_COMPILER
#include "kernels/common/kernel.h"
extern const struct kiln_kernel kiln_kernel_convert_planes;
#endif

KILN_INLINE uint64_t kiln_yuv_row_offset(struct kiln_yuv_place place, uint32_t y)
{
    return (uint64_t)place.first_quad * KILN_QUAD_BYTES + (uint64_t)y * place.stride_bytes;
}

/* Halved chroma lies midway between two pixels. Along each axis a pixel takes three parts of the
 * nearest sample and one of this one, so its chroma comes in sixteenths. */
KILN_INLINE uint32_t kiln_yuv_second_nearest(uint32_t position, uint32_t halves, uint32_t count)
{
    return halves ? kiln_clamp_index((int32_t)(position / 2 + position % 2 * 2) - 1, count)
                  : position;
}

KILN_INLINE uint32_t kiln_yuv_white(uint32_t depth)
{
    return depth == KILN_U8 ? 0xffU : 0xffffU;
}

/* The samples are in sixteenths, less `black` or `neutral`. */
KILN_INLINE uint32_t kiln_yuv_mix(struct kiln_yuv_weights w, int32_t y, int32_t cb, int32_t cr,
                                  uint32_t depth)
{
    int32_t level;
    if (depth == KILN_U8)
        level = (w.y * y + w.cb * cb + w.cr * cr + (8 << KILN_YUV_NARROW_POINT)) >>
                (KILN_YUV_NARROW_POINT + 4);
    else
        level = (int32_t)(((int64_t)w.y * y + (int64_t)w.cb * cb + (int64_t)w.cr * cr +
                           (8 << KILN_YUV_WIDE_POINT)) >>
                          (KILN_YUV_WIDE_POINT + 4));
    return (uint32_t)kiln_least(kiln_greatest(level, 0), (int32_t)kiln_yuv_white(depth));
}

/* libwebp's BT.601 rounds chroma to a level, and cuts each product to 64ths. Every step here fits
 * 16 bits, so that a CPU's vector holds twice as many pixels. */
KILN_INLINE uint16_t kiln_webp_product(uint16_t high_byte, uint16_t weight)
{
    return (uint16_t)((uint32_t)high_byte * weight >> 16);
}

/* The sign is tested last, as Oclgrind lacks the saturating subtraction that clang would make. */
KILN_INLINE uint8_t kiln_webp_level(uint16_t gain, uint16_t loss)
{
    uint16_t level = (uint16_t)((uint16_t)(gain - loss) >> 6);
    level = level < 255 ? level : 255;
    return (uint8_t)(gain > loss ? level : 0);
}

/* Chroma is in sixteenths. */
KILN_INLINE uint8_t kiln_webp_mix(uint32_t channel, uint16_t y, uint16_t cb, uint16_t cr)
{
    uint16_t luma = kiln_webp_product((uint16_t)(y << 8), 19077);
    cb = (uint16_t)((cb + 8) << 4 & 0xff00);
    cr = (uint16_t)((cr + 8) << 4 & 0xff00);
    if (channel == 0)
        return kiln_webp_level((uint16_t)(luma + kiln_webp_product(cr, 26149)), 14234);
    if (channel == 2)
        return kiln_webp_level((uint16_t)(luma + kiln_webp_product(cb, 33050)), 17685);
    return kiln_webp_level((uint16_t)(luma + 8708),
                           (uint16_t)(kiln_webp_product(cb, 6419) + kiln_webp_product(cr, 13320)));
}

KILN_INLINE uint32_t kiln_yuv_alpha(uint32_t sample, uint32_t weight, uint32_t depth)
{
    uint32_t level = (uint32_t)(((uint64_t)sample * weight + (1U << (KILN_YUV_WIDE_POINT - 1))) >>
                                KILN_YUV_WIDE_POINT);
    return level < kiln_yuv_white(depth) ? level : kiln_yuv_white(depth);
}

KILN_INLINE uint32_t kiln_yuv_unpremultiply(uint32_t level, uint32_t alpha, uint32_t depth)
{
    uint32_t white = kiln_yuv_white(depth);
    level = alpha > 0 ? (level * white + alpha / 2) / alpha : 0;
    return level < white ? level : white;
}

#endif
