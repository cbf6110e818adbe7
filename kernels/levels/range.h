/* The least and the greatest of an image's finite samples, alpha aside. */
#ifndef KILN_KERNELS_LEVELS_RANGE_H
#define KILN_KERNELS_LEVELS_RANGE_H

#include "kernels/levels/histogram.h"

#define KILN_RANGE_GROUP 64
#define KILN_RANGE_ROWS 64 /* that a thread looks down */

/* By kiln_float_rank. The first is inverted, so that both start at 0 and only grow. Both are NaN's
 * until they do. */
struct kiln_sample_range {
    uint32_t not_least_rank, greatest_rank;
};

/* Buffers: the source, and one that starts with the range to widen. A thread takes one sample of
 * each row. */
struct kiln_range_params {
    struct kiln_shape source;
    uint32_t skips_hidden; /* the colours of fully transparent pixels; needs alpha */
};

#ifdef KILN_HOST_COMPILER
extern const struct kiln_kernel kiln_kernel_find_range;
#endif

/* NaN and infinity rank as 0. A mask in place of a choice lets a loop of these vectorise. */
KILN_INLINE void kiln_range_widen(struct kiln_sample_range *range, float sample, bool counts)
{
    bool is_finite = (kiln_bits_from_float(sample) & KILN_EXPONENT_BITS) != KILN_EXPONENT_BITS;
    uint32_t mask = 0U - (uint32_t)(is_finite & counts);
    uint32_t inverted = ~kiln_float_rank(sample) & mask;
    uint32_t rank = kiln_float_rank(sample) & mask;
    range->not_least_rank = inverted > range->not_least_rank ? inverted : range->not_least_rank;
    range->greatest_rank = rank > range->greatest_rank ? rank : range->greatest_rank;
}

/* Whether the pixel of the row's sample `index` is to count. */
KILN_INLINE bool kiln_range_counts(struct kiln_range_params p, KILN_GLOBAL const uint8_t *row,
                                   uint32_t index)
{
    /* With alpha, there are 2 or 4 channels. */
    return !p.skips_hidden ||
           kiln_sample_load(row, index | (p.source.channels - 1), p.source.depth) > 0.0F;
}

KILN_INLINE float kiln_range_least(KILN_GLOBAL const struct kiln_sample_range *range)
{
    return kiln_float_at_rank(~range->not_least_rank);
}

KILN_INLINE float kiln_range_greatest(KILN_GLOBAL const struct kiln_sample_range *range)
{
    return kiln_float_at_rank(range->greatest_rank);
}

#endif
