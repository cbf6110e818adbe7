/* The bits of a perceptual hash: which of a thumbnail's lowest cosine coefficients are above their
 * median (Zauner, "Implementation and Benchmarking of Perceptual Image Hash Functions", 2010). */
#ifndef KILN_KERNELS_HASH_HASH_H
#define KILN_KERNELS_HASH_HASH_H

#include "kernels/common/maths.h"

#define KILN_HASH_THUMBNAIL_SIDE 32
#define KILN_HASH_SIDE 8
#define KILN_HASH_BITS (KILN_HASH_SIDE * KILN_HASH_SIDE)

/* A coefficient below this part of the samples' total size is only rounding, and counts as 0. That
 * would otherwise decide most bits of a flat or a symmetric picture. */
#define KILN_HASH_ROUNDING 1e-6F

struct kiln_hash_params {
    struct kiln_shape thumbnail; /* grey, of integers */
    struct kiln_shape bits;      /* grey u8, white for 1 */
};

#ifdef KILN_HOST_COMPILER
#include "kernels/common/kernel.h"
/* Buffers: the thumbnail, a row of cosines for each frequency, and the bits. One group. */
extern const struct kiln_kernel kiln_kernel_hash_bits;
#endif

/* Measured from black. */
KILN_INLINE float kiln_hash_sample(struct kiln_shape shape, KILN_GLOBAL const uint8_t *thumbnail,
                                   uint32_t x, uint32_t y)
{
    float value = kiln_sample_load(thumbnail + kiln_row_offset(shape, y), x, shape.depth);
    return value - kiln_depth_min(shape.depth);
}

KILN_INLINE float kiln_hash_coefficient(struct kiln_hash_params p,
                                        KILN_GLOBAL const uint8_t *thumbnail,
                                        KILN_GLOBAL const float *cosines, uint32_t bit)
{
    uint32_t across = bit % KILN_HASH_SIDE * KILN_HASH_THUMBNAIL_SIDE;
    uint32_t down = bit / KILN_HASH_SIDE * KILN_HASH_THUMBNAIL_SIDE;
    float sum = 0.0F;
    float size = 0.0F;
    for (uint32_t y = 0; y < p.thumbnail.height; y++) {
        float row = 0.0F;
        for (uint32_t x = 0; x < p.thumbnail.width; x++) {
            float value = kiln_hash_sample(p.thumbnail, thumbnail, x, y);
            row += value * cosines[across + x];
            size += kiln_abs(value);
        }
        sum += row * cosines[down + y];
    }
    return kiln_abs(sum) > KILN_HASH_ROUNDING * size ? sum : 0.0F;
}

/* A coefficient is above the median if half of them are below it. */
KILN_INLINE void kiln_hash_store(struct kiln_hash_params p, KILN_GLOBAL uint8_t *bits, uint32_t bit,
                                 uint32_t below)
{
    bits[kiln_pixel_offset(p.bits, bit % KILN_HASH_SIDE, bit / KILN_HASH_SIDE)] =
        2 * below >= KILN_HASH_BITS ? 255 : 0;
}

#endif
