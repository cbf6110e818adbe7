/* Equalising and Otsu's threshold for grey images of more than 8 bits, over 65,536 levels.
 *
 * That is too many for one thread, so the levels are cut into blocks. One kernel sums each block,
 * and the next then knows how many pixels lie below any block. */
#ifndef KILN_KERNELS_LEVELS_DEEP_H
#define KILN_KERNELS_LEVELS_DEEP_H

#include "kernels/levels/curve.h"
#include "kernels/levels/otsu.h"
#include "kernels/levels/range.h"

#define KILN_DEEP_LEVELS 65536
#define KILN_DEEP_BLOCK_LEVELS 256
#define KILN_DEEP_BLOCKS 256
#define KILN_DEEP_GROUP 64
#define KILN_DEEP_ROWS 16 /* that a thread looks down */

struct kiln_deep_block {
    uint64_t level_sum;
    uint32_t pixels;
    uint32_t darkest_pixels; /* at the lowest level that has any */
};

/* What the kernels hand on to each other, in one buffer that starts zeroed. No member needs
 * padding, so every compiler lays it out alike. */
struct kiln_deep_curve {
    struct kiln_sample_range range; /* of an f32 image */
    uint32_t counts[KILN_DEEP_LEVELS];
    struct kiln_deep_block blocks[KILN_DEEP_BLOCKS];
    struct kiln_otsu_choice choices[KILN_DEEP_BLOCKS];
    uint32_t threshold, unused;
    uint8_t table[KILN_DEEP_LEVELS]; /* for equalising */
};

/* Of deep_count. Buffers: the source, which is grey, and the curve. The other
 * kernels take a struct kiln_curve_params, and only the curve. */
struct kiln_deep_params {
    struct kiln_shape source;
};

#ifdef KILN_HOST_COMPILER
extern const struct kiln_kernel kiln_kernel_deep_count;
extern const struct kiln_kernel kiln_kernel_deep_sum;   /* a thread for each block */
extern const struct kiln_kernel kiln_kernel_deep_curve; /* likewise */
extern const struct kiln_kernel kiln_kernel_deep_pick;  /* one thread */
#endif

/* The samples that become the first and the last level. Both are halved, so that no difference
 * overflows. */
struct kiln_deep_scale {
    float half_start, half_span;
};

/* An f32 image's own range, unless it has no two finite values; then black to white. */
KILN_INLINE struct kiln_deep_scale
kiln_deep_scale_of(KILN_GLOBAL const struct kiln_deep_curve *curve)
{
    float start = 0.5F * kiln_range_least(&curve->range);
    float span = 0.5F * kiln_range_greatest(&curve->range) - start;
    struct kiln_deep_scale scale;
    scale.half_start = span > 0.0F ? start : 0.0F;
    scale.half_span = span > 0.0F ? span : 0.5F;
    return scale;
}

/* NaN is the first level. Only f32 uses the scale. */
KILN_INLINE uint32_t kiln_deep_level(struct kiln_deep_scale scale, float sample, uint32_t depth)
{
    if (depth != KILN_F32)
        return (uint32_t)(int32_t)(sample - kiln_depth_min(depth));
    float unit = (0.5F * sample - scale.half_start) / scale.half_span;
    return kiln_sample_round(unit * (float)(KILN_DEEP_LEVELS - 1), KILN_U16);
}

KILN_INLINE void kiln_deep_sum_block(KILN_GLOBAL struct kiln_deep_curve *curve, uint32_t block)
{
    uint64_t level_sum = 0;
    uint32_t pixels = 0;
    uint32_t darkest = 0;
    for (uint32_t i = 0; i < KILN_DEEP_BLOCK_LEVELS; i++) {
        uint32_t level = block * KILN_DEEP_BLOCK_LEVELS + i;
        uint32_t count = curve->counts[level];
        level_sum += (uint64_t)count * level;
        pixels += count;
        darkest = darkest ? darkest : count;
    }
    curve->blocks[block].level_sum = level_sum;
    curve->blocks[block].pixels = pixels;
    curve->blocks[block].darkest_pixels = darkest;
}

/* As kiln_curve_equalize. */
KILN_INLINE void kiln_deep_equalize_block(KILN_GLOBAL struct kiln_deep_curve *curve,
                                          uint32_t pixels, uint32_t block)
{
    uint32_t darkest = 0;
    uint32_t so_far = 0;
    for (uint32_t i = 0; i <= block; i++) {
        darkest = darkest ? darkest : curve->blocks[i].darkest_pixels;
        so_far += i < block ? curve->blocks[i].pixels : 0;
    }
    bool is_flat = darkest == pixels;
    float scale = 255.0F / (float)(is_flat ? KILN_DEEP_LEVELS - 1 : pixels - darkest);
    for (uint32_t i = 0; i < KILN_DEEP_BLOCK_LEVELS; i++) {
        uint32_t level = block * KILN_DEEP_BLOCK_LEVELS + i;
        so_far += curve->counts[level];
        uint32_t place = is_flat ? level : so_far - darkest;
        curve->table[level] = (uint8_t)kiln_sample_round((float)place * scale, KILN_U8);
    }
}

KILN_INLINE void kiln_deep_split_block(KILN_GLOBAL struct kiln_deep_curve *curve, uint32_t block)
{
    struct kiln_otsu_split split = {0, 0, 0, 0};
    for (uint32_t i = 0; i < KILN_DEEP_BLOCKS; i++) {
        uint64_t pixels = curve->blocks[i].pixels;
        uint64_t level_sum = curve->blocks[i].level_sum;
        split.dark += i < block ? pixels : 0;
        split.dark_sum += i < block ? level_sum : 0;
        split.light += i < block ? 0 : pixels;
        split.light_sum += i < block ? 0 : level_sum;
    }
    uint32_t first = block * KILN_DEEP_BLOCK_LEVELS;
    curve->choices[block] =
        kiln_otsu_search(curve->counts, first, first + KILN_DEEP_BLOCK_LEVELS, split);
}

/* No pixel looks up the levels of an empty block. */
KILN_INLINE void kiln_deep_curve_block(struct kiln_curve_params p,
                                       KILN_GLOBAL struct kiln_deep_curve *curve, uint32_t block)
{
    if (curve->blocks[block].pixels == 0)
        return;
    if (p.kind == KILN_CURVE_OTSU)
        kiln_deep_split_block(curve, block);
    else
        kiln_deep_equalize_block(curve, p.pixels, block);
}

KILN_INLINE void kiln_deep_pick_threshold(KILN_GLOBAL struct kiln_deep_curve *curve)
{
    struct kiln_otsu_choice best = curve->choices[0];
    for (uint32_t block = 1; block < KILN_DEEP_BLOCKS; block++)
        kiln_otsu_offer(&best, curve->choices[block]);
    curve->threshold = best.level;
}

#endif
