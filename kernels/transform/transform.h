/* Moving pixels without changing them: crops, pads, flips, quarter turns and channels. */
#ifndef KILN_KERNELS_TRANSFORM_TRANSFORM_H
#define KILN_KERNELS_TRANSFORM_TRANSFORM_H

#include "kernels/common/sample.h"

#define KILN_TRANSFORM_GROUP_X 32
#define KILN_TRANSFORM_GROUP_Y 8

/* A group of remap_rows writes this much: whole pixels of every layout. */
#define KILN_REMAP_ROWS_BYTES 480
#define KILN_REMAP_ROWS 16
#define KILN_REMAP_ROWS_GROUP_Y 4

/* Target pixel (x, y) is the source's at origin + x * across + y * down, or the background where
 * that lies outside, which it may only if `across` is (1, 0). Each step is one pixel along an axis.
 * Buffers: the source, sampled, and the target. A thread writes one word. */
struct kiln_remap_params {
    struct kiln_shape source;
    struct kiln_shape target;
    int32_t origin_x, origin_y;
    int32_t across_x, across_y;
    int32_t down_x, down_y;
    uint32_t background_bits[KILN_MAX_CHANNELS];
};

/* The target's channels are the source's from `first` on, and then, once those run out, the only
 * one of the band. Buffers: the source, the band and the target. A thread writes one sample. */
struct kiln_splice_params {
    struct kiln_shape source;
    struct kiln_shape band;
    struct kiln_shape target;
    uint32_t first;
};

KILN_INLINE void kiln_splice_sample(struct kiln_splice_params p, KILN_GLOBAL const uint8_t *source,
                                    KILN_GLOBAL const uint8_t *band, KILN_GLOBAL uint8_t *target,
                                    uint32_t sample, uint32_t y)
{
    uint32_t bytes = kiln_sample_bytes(p.target.depth);
    uint32_t x = kiln_pixel_of_sample(p.target, sample);
    uint32_t channel = p.first + sample - x * p.target.channels;
    KILN_GLOBAL const uint8_t *from =
        channel < p.source.channels ? source + kiln_pixel_offset(p.source, x, y) + channel * bytes
                                    : band + kiln_pixel_offset(p.band, x, y);
    KILN_GLOBAL uint8_t *to = target + kiln_row_offset(p.target, y) + sample * bytes;
    if (bytes == 1)
        *to = *from;
    else if (bytes == 2)
        *(KILN_GLOBAL uint16_t *)to = *(KILN_GLOBAL const uint16_t *)from;
    else
        *(KILN_GLOBAL uint32_t *)to = *(KILN_GLOBAL const uint32_t *)from;
}

#ifdef KILN_HOST_COMPILER
#include "kernels/common/kernel.h"
extern const struct kiln_kernel kiln_kernel_remap;
/* Faster than `remap`, but only without a quarter turn and without background. It reads by
 * quads. */
extern const struct kiln_kernel kiln_kernel_remap_rows;
extern const struct kiln_kernel kiln_kernel_splice;
#endif

#endif
