/* Zuiderveld, "Contrast limited adaptive histogram equalization" (1994). Each tile gets a curve
 * from its own clipped histogram, and a pixel blends the curves of the four tiles nearest to it. */
#ifndef KILN_KERNELS_CLAHE_CLAHE_H
#define KILN_KERNELS_CLAHE_CLAHE_H

#include "kernels/common/maths.h"
#include "kernels/common/mirror.h"

#define KILN_CLAHE_LEVELS 256
#define KILN_CLAHE_GROUP_X 32
#define KILN_CLAHE_GROUP_Y 8 /* a group has a thread for each level */
#define KILN_CLAHE_ROWS 32   /* of a tile, that a group counts */

/* The image is u8 grey, perhaps with alpha. Tiles that reach past it see it mirrored.
 * clahe_count takes the source and each tile's counts, which start at zero.
 * clahe_curves takes the counts and each tile's curve. A thread makes one curve.
 * clahe_blend takes the source, the curves and the target. A thread writes a pixel. */
struct kiln_clahe_params {
    struct kiln_shape shape;
    uint32_t tiles; /* each way */
    uint32_t tile_width, tile_height;
    uint32_t limit; /* of a count */
    float tiles_per_x, tiles_per_y;
};

#ifdef KILN_HOST_COMPILER
#include "kernels/common/kernel.h"
extern const struct kiln_kernel kiln_kernel_clahe_count;
extern const struct kiln_kernel kiln_kernel_clahe_curves;
extern const struct kiln_kernel kiln_kernel_clahe_blend;
uint64_t kiln_clahe_scratch_bytes(const struct kiln_clahe_params *p);
#endif

/* What is clipped off goes to all levels alike, and the remainder to evenly spaced ones. */
KILN_INLINE void kiln_clahe_curve(struct kiln_clahe_params p, KILN_GLOBAL const uint32_t *counts,
                                  KILN_GLOBAL uint8_t *curve)
{
    uint32_t excess = p.tile_width * p.tile_height;
    for (uint32_t level = 0; level < KILN_CLAHE_LEVELS; level++)
        excess -= counts[level] < p.limit ? counts[level] : p.limit;
    uint32_t remainder = excess % KILN_CLAHE_LEVELS;
    uint32_t spacing = remainder ? KILN_CLAHE_LEVELS / remainder : 0;
    float scale = 255.0F / (float)(p.tile_width * p.tile_height);
    uint32_t so_far = 0;
    uint32_t given = 0;
    for (uint32_t level = 0; level < KILN_CLAHE_LEVELS; level++) {
        so_far += (counts[level] < p.limit ? counts[level] : p.limit) + excess / KILN_CLAHE_LEVELS;
        given += given < remainder && level == given * spacing;
        curve[level] = (uint8_t)kiln_sample_round((float)(so_far + given) * scale, KILN_U8);
    }
}

/* Along one axis: the tile whose centre comes next, from 0 to `tiles`, and its share of the blend.
 */
struct kiln_clahe_place {
    int32_t next;
    float share;
};

KILN_INLINE struct kiln_clahe_place kiln_clahe_place_of(uint32_t pixel, float tiles_per_pixel)
{
    float tiles = (float)pixel * tiles_per_pixel - 0.5F;
    struct kiln_clahe_place place;
    place.next = kiln_floor(tiles) + 1;
    place.share = tiles - (float)(place.next - 1);
    return place;
}

/* What the four curves before these next tiles make of a level, a byte each in reading order. */
KILN_INLINE uint32_t kiln_clahe_four(struct kiln_clahe_params p, KILN_GLOBAL const uint8_t *curves,
                                     int32_t next_x, int32_t next_y, uint32_t level)
{
    uint32_t four = 0;
    KILN_UNROLL
    for (int32_t i = 0; i < 4; i++) {
        uint32_t tile = kiln_clamp_index(next_y - 1 + i / 2, p.tiles) * p.tiles +
                        kiln_clamp_index(next_x - 1 + i % 2, p.tiles);
        four |= (uint32_t)curves[tile * KILN_CLAHE_LEVELS + level] << 8 * i;
    }
    return four;
}

KILN_INLINE uint8_t kiln_clahe_mix(uint32_t four, float right, float lower)
{
    float top = kiln_sample_value(four, KILN_U8) * (1.0F - right) +
                kiln_sample_value(four >> 8, KILN_U8) * right;
    float bottom = kiln_sample_value(four >> 16, KILN_U8) * (1.0F - right) +
                   kiln_sample_value(four >> 24, KILN_U8) * right;
    return (uint8_t)kiln_bits_from_float(top * (1.0F - lower) + bottom * lower +
                                         KILN_ROUNDING_BIAS);
}

#endif
