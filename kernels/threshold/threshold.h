/* A threshold that follows the mean of each pixel's surroundings. */
#ifndef KILN_KERNELS_THRESHOLD_THRESHOLD_H
#define KILN_KERNELS_THRESHOLD_THRESHOLD_H

#include "kernels/common/maths.h"
#include "kernels/levels/range.h"

#define KILN_BOX_MAX_RADIUS 200
#define KILN_BOX_GROUP 64
#define KILN_BOX_ROWS 32 /* that a thread of box_columns slides down */
/* Pixels that a thread of box_rows slides along. An odd number avoids shared-memory bank conflicts.
 */
#define KILN_BOX_RUN 9
#define KILN_CONTRAST_GROUP_X 64
#define KILN_CONTRAST_GROUP_Y 4

/* The rounded mean of a square of u8 grey, whose edge repeats. Sums slide, so the radius hardly
 * changes the time. On the CPU, box_mean takes the source and the target. On a GPU, box_columns
 * takes the source and writes a word for each pixel, and box_rows takes those and the target. */
struct kiln_box_params {
    struct kiln_shape shape;
    uint32_t radius;
};

/* Buffers: grey, perhaps with alpha; its means, of one channel and the same depth; the u8 target;
 * with `fits_limit`, the grey's struct kiln_sample_range, and else any buffer. A thread writes a
 * pixel. */
struct kiln_contrast_params {
    struct kiln_shape source, means, target;
    float limit; /* a pixel is white if it exceeds its mean by more */
    uint32_t invert;
    uint32_t fits_limit; /* to the bits that a u16 image uses */
};

#ifdef KILN_HOST_COMPILER
#include "kernels/common/kernel.h"
extern const struct kiln_kernel kiln_kernel_box_mean;
extern const struct kiln_kernel kiln_kernel_box_columns;
extern const struct kiln_kernel kiln_kernel_box_rows;
extern const struct kiln_kernel kiln_kernel_threshold_contrast;

/* Column sums with margins, and their running total. */
KILN_INLINE uint64_t kiln_box_scratch_bytes(const struct kiln_box_params *p)
{
    return 2 * sizeof(uint32_t) * (p->shape.width + 2 * p->radius + 1);
}
#endif

/* In floats, as OpenCV's vector code has it. Up to a radius of 81 that rounds every mean right. */
KILN_INLINE uint8_t kiln_box_mean_of(uint32_t sum, uint32_t radius)
{
    float area = (float)((2 * radius + 1) * (2 * radius + 1));
    return (uint8_t)kiln_bits_from_float((float)(int32_t)sum * (1.0F / area) + KILN_ROUNDING_BIAS);
}

/* Cameras store 10, 12 or 14 bits in u16, where a limit meant for 16 would whiten every page. */
KILN_INLINE float kiln_contrast_limit(struct kiln_contrast_params p,
                                      KILN_GLOBAL const struct kiln_sample_range *range)
{
    float limit = p.limit;
    for (uint32_t bits = 15; p.fits_limit && bits >= 8; bits--)
        limit *= kiln_range_greatest(range) < (float)(1U << bits) ? 0.5F : 1.0F;
    return limit;
}

KILN_INLINE uint8_t kiln_contrast_level(struct kiln_contrast_params p, float gray, float mean)
{
    return (gray - mean > p.limit) != (p.invert != 0) ? 255 : 0;
}

/* Each argument is a row. */
KILN_INLINE void kiln_contrast_pixel(struct kiln_contrast_params p,
                                     KILN_GLOBAL const uint8_t *source,
                                     KILN_GLOBAL const uint8_t *means, KILN_GLOBAL uint8_t *target,
                                     uint32_t x)
{
    uint32_t depth = p.source.depth;
    uint32_t at = x * p.source.channels;
    target[at] = kiln_contrast_level(p, kiln_sample_load(source, at, depth),
                                     kiln_sample_load(means, x, depth));
    if (kiln_has_alpha(p.source))
        kiln_sample_store(target, at + 1, KILN_U8,
                          kiln_opacity(kiln_sample_load(source, at + 1, depth), depth) * 255.0F);
}

#endif
