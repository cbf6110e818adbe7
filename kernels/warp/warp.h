/* Resampling through a projective map or a lens.
 *
 * A 16-bit sample needs its position to within 2^-17 of a pixel, which is beyond a float, and many
 * devices have no doubles. So positions are computed in 64-bit integers. */
#ifndef KILN_KERNELS_WARP_WARP_H
#define KILN_KERNELS_WARP_WARP_H

#include "kernels/common/maths.h"
#include "kernels/common/mirror.h"

#define KILN_WARP_GROUP_X 32
#define KILN_WARP_GROUP_Y 8
#define KILN_WARP_FRACTION_BITS 22
#define KILN_WARP_MAX_SHIFT 60

enum kiln_warp_filter {
    KILN_WARP_LINEAR,
    KILN_WARP_CUBIC,
    KILN_WARP_NEAREST,
};

enum kiln_warp_border {
    KILN_BORDER_BACKGROUND,
    KILN_BORDER_REPLICATE,
    KILN_BORDER_MIRROR,
    KILN_BORDER_WRAP,
};

/* A pinhole camera in pixels, with the radial and tangential distortion of Brown and Conrady. */
struct kiln_lens {
    float focal_x, focal_y, center_x, center_y;
    float k1, k2, p1, p2, k3;
};

struct kiln_warp_int64 {
    uint32_t low, high;
};

/* across * x + down * y + origin, which stays within 2^62 over the target. */
struct kiln_warp_form {
    struct kiln_warp_int64 across, down, origin;
};

/* Target pixel (x, y) samples the source at (X, Y) * 2^shift / W, in fixed point. Without
 * `projective`, W is 1 and the shift is at most 0. With `has_lens`, the lens gives the
 * position instead. Buffers: the source, sampled, and the target. */
struct kiln_warp_params {
    struct kiln_shape source;
    struct kiln_shape target;
    struct kiln_warp_form x, y, w;
    int32_t shift;
    uint32_t projective;
    uint32_t has_lens;
    struct kiln_lens lens;
    uint32_t filter;                     /* enum kiln_warp_filter */
    uint32_t border;                     /* enum kiln_warp_border */
    float background[KILN_MAX_CHANNELS]; /* weighed by its alpha */
};

#ifdef KILN_HOST_COMPILER
#include "kernels/common/kernel.h"
extern const struct kiln_kernel kiln_kernel_warp;
#endif

/* The pixel at or before a position, and how far the position is from it toward the next. */
struct kiln_warp_position {
    int32_t x, y;
    float across, down;
};

KILN_INLINE int64_t kiln_warp_join(struct kiln_warp_int64 value)
{
    return (int64_t)((uint64_t)value.high << 32 | value.low);
}

KILN_INLINE int64_t kiln_warp_evaluate(struct kiln_warp_form form, int64_t x, int64_t y)
{
    return kiln_warp_join(form.across) * x +
           (kiln_warp_join(form.down) * y + kiln_warp_join(form.origin));
}

/* 2^19 pixels: outside any image. */
#define KILN_WARP_FAR ((int64_t)1 << (19 + KILN_WARP_FRACTION_BITS))

/* numerator * 2^shift / divisor, for a divisor within 2^42. A float division gives the top 21 bits.
 * Its remainder is small enough to compute modulo 2^64, and dividing that gives the other bits. */
KILN_INLINE int64_t kiln_warp_divide(int64_t numerator, int32_t shift, int64_t divisor,
                                     float reciprocal)
{
    float power = kiln_float_from_bits((uint32_t)(127 + shift) << 23);
    float estimate = (float)numerator * reciprocal * power;
    if (!(estimate > -(float)KILN_WARP_FAR && estimate < (float)KILN_WARP_FAR))
        return estimate < 0.0F ? -KILN_WARP_FAR : KILN_WARP_FAR;
    int64_t quotient = (int64_t)estimate;
    uint64_t scaled = shift >= 0 ? (uint64_t)numerator << shift
                                 : (uint64_t)(numerator >> (shift < -63 ? 63 : -shift));
    float missed = (float)(int64_t)(scaled - (uint64_t)quotient * (uint64_t)divisor) * reciprocal;
    return quotient + (int32_t)(missed + (missed < 0.0F ? -0.5F : 0.5F));
}

KILN_INLINE int32_t kiln_warp_whole(int64_t fixed)
{
    fixed = fixed > -KILN_WARP_FAR ? fixed : -KILN_WARP_FAR;
    fixed = fixed < KILN_WARP_FAR ? fixed : KILN_WARP_FAR;
    return (int32_t)(fixed >> KILN_WARP_FRACTION_BITS);
}

KILN_INLINE float kiln_warp_fraction(int64_t fixed)
{
    int32_t one = 1 << KILN_WARP_FRACTION_BITS;
    return (float)(int32_t)(fixed & (one - 1)) * (1.0F / (float)one);
}

KILN_INLINE struct kiln_warp_position kiln_warp_locate(struct kiln_warp_params p, int64_t x,
                                                       int64_t y)
{
    int64_t from_x = kiln_warp_evaluate(p.x, x, y);
    int64_t from_y = kiln_warp_evaluate(p.y, x, y);
    if (p.projective) {
        int64_t w = kiln_warp_evaluate(p.w, x, y);
        int32_t excess = (int32_t)(kiln_bits_from_float((float)w) >> 23 & 0xffU) - 127 - 41;
        excess = excess > 0 ? excess : 0;
        w >>= excess;
        float reciprocal = 1.0F / (float)w;
        from_x = kiln_warp_divide(from_x, p.shift - excess, w, reciprocal);
        from_y = kiln_warp_divide(from_y, p.shift - excess, w, reciprocal);
    } else {
        from_x >>= -p.shift;
        from_y >>= -p.shift;
    }
    struct kiln_warp_position position = {kiln_warp_whole(from_x), kiln_warp_whole(from_y),
                                          kiln_warp_fraction(from_x), kiln_warp_fraction(from_y)};
    return position;
}

/* A displacement, brought within KILN_WARP_FAR. NaN counts as far. */
KILN_INLINE float kiln_lens_bound(float pixels)
{
    float far = (float)(KILN_WARP_FAR >> KILN_WARP_FRACTION_BITS);
    pixels = pixels < far ? pixels : far;
    return pixels > -far ? pixels : -far;
}

/* Where the lens shows what a pinhole would show at (x, y). Only the displacement is a float, so
 * the position is far more precise than a float of its own size. */
KILN_INLINE struct kiln_warp_position kiln_lens_locate(struct kiln_lens lens, int32_t x, int32_t y)
{
    float u = ((float)x - lens.center_x) / lens.focal_x;
    float v = ((float)y - lens.center_y) / lens.focal_y;
    float square = u * u + v * v;
    float radial = square * (lens.k1 + square * (lens.k2 + square * lens.k3));
    float mixed = 2.0F * u * v;
    float right = kiln_lens_bound(
        lens.focal_x * (u * radial + (lens.p1 * mixed + lens.p2 * (square + 2.0F * u * u))));
    float down = kiln_lens_bound(
        lens.focal_y * (v * radial + (lens.p2 * mixed + lens.p1 * (square + 2.0F * v * v))));
    int32_t columns = kiln_floor(right);
    int32_t rows = kiln_floor(down);
    struct kiln_warp_position position = {x + columns, y + rows, right - (float)columns,
                                          down - (float)rows};
    return position;
}

/* Moves a position along one axis to the nearest pixel. A tie goes to the later one. */
KILN_INLINE void kiln_warp_snap(int32_t *whole, float *fraction)
{
    *whole += *fraction >= 0.5F;
    *fraction = 0.0F;
}

/* The column or row that stands for `index`. It is `size` or more for the background. */
KILN_INLINE uint32_t kiln_warp_fold(int32_t index, uint32_t size, uint32_t border)
{
    if ((uint32_t)index < size || border == KILN_BORDER_BACKGROUND)
        return (uint32_t)index;
    if (border == KILN_BORDER_REPLICATE)
        return kiln_clamp_index(index, size);
    if (border == KILN_BORDER_MIRROR)
        return kiln_mirror(index, size);
    int32_t rest = index % (int32_t)size;
    return (uint32_t)(rest < 0 ? rest + (int32_t)size : rest);
}

/* The weights of the pixels at -1, 1 and 2. That at 0 has the rest. */
struct kiln_warp_cubic {
    float before, after, beyond;
};

/* Keys's cubic with a = -0.75, as in OpenCV. */
KILN_INLINE struct kiln_warp_cubic kiln_warp_cubic_at(float share)
{
    float rest = 1.0F - share;
    struct kiln_warp_cubic weights = {-0.75F * share * rest * rest,
                                      (1.25F * rest - 2.25F) * rest * rest + 1.0F,
                                      -0.75F * rest * share * share};
    return weights;
}

/* For floats and the CPU's vectors. A neighbour without weight is left out, as it might be NaN;
 * and between equal samples the result is exactly that sample. */
#define KILN_WARP_MIX(a, b, share) ((share) == 0.0F ? (a) : (a) + (share) * ((b) - (a)))

/* Likewise, between b and c of four samples in a line. */
#define KILN_WARP_MIX_CUBIC(a, b, c, d, share, weights)                                            \
    ((share) == 0.0F ? (b)                                                                         \
                     : (b) + ((weights).before * ((a) - (b)) + (weights).after * ((c) - (b)) +     \
                              (weights).beyond * ((d) - (b))))

#endif
