/* Sums of levels, and the scores that follow from those. */
#ifndef KILN_KERNELS_MATCH_SUMS_H
#define KILN_KERNELS_MATCH_SUMS_H

#include "kernels/match/match.h"

/* A place with less than this part of the whole image's variance counts as flat. The transform's
 * rounding, which grows with the whole image's, could otherwise pass for a match there. One
 * level of deviation in a 16-bit image is always more. */
#define KILN_FLAT_VARIANCE 9e-10F

struct kiln_level_sums {
    uint64_t sum, squares;
};

KILN_INLINE struct kiln_level_sums
kiln_census_totals(KILN_GLOBAL const struct kiln_match_census *census)
{
    struct kiln_level_sums sums = {(uint64_t)census->sum[1] << 32 | census->sum[0],
                                   (uint64_t)census->squares[1] << 32 | census->squares[0]};
    return sums;
}

/* A mean in two parts, so that it can be taken from a level without loss. */
struct kiln_level_mean {
    int32_t whole;
    int64_t excess; /* of the sum, over that of as many whole parts */
    float fraction;
};

KILN_INLINE struct kiln_level_mean kiln_level_mean_of(uint64_t sum, uint32_t count)
{
    float inverse = 1.0F / (float)count;
    struct kiln_level_mean mean;
    mean.whole = (int32_t)((float)(int64_t)sum * inverse + 0.5F);
    mean.excess = (int64_t)sum - (int64_t)count * mean.whole;
    mean.fraction = (float)mean.excess * inverse;
    return mean;
}

KILN_INLINE float kiln_level_centered(struct kiln_level_mean mean, int32_t level)
{
    return (float)(level - mean.whole) - mean.fraction;
}

/* The sum of the squared distances from the mean. All that cancels does so in integers. */
KILN_INLINE float kiln_level_spread(struct kiln_level_sums sums, uint32_t count)
{
    struct kiln_level_mean mean = kiln_level_mean_of(sums.sum, count);
    int64_t about_whole = (int64_t)sums.squares - mean.whole * ((int64_t)sums.sum + mean.excess);
    return (float)about_whole - (float)mean.excess * mean.fraction;
}

KILN_INLINE KILN_GLOBAL const uint16_t *
kiln_level_row(struct kiln_shape shape, KILN_GLOBAL const uint16_t *levels, uint32_t y)
{
    return levels + kiln_row_offset(shape, y) / sizeof(uint16_t);
}

KILN_INLINE struct kiln_level_sums kiln_sums_slide(struct kiln_level_sums sums, uint32_t entering,
                                                   uint32_t leaving)
{
    sums.sum += (uint64_t)entering - leaving;
    sums.squares += (uint64_t)(entering * entering) - (uint64_t)(leaving * leaving);
    return sums;
}

/* Turns a run of correlations into scores, where 0 stands for any below it. `columns` starts at the
 * run's first. */
KILN_INLINE void kiln_score_run(struct kiln_scoring_params p,
                                KILN_GLOBAL const struct kiln_level_sums *columns,
                                KILN_GLOBAL const struct kiln_match_census *image,
                                KILN_GLOBAL const struct kiln_match_census *pattern,
                                KILN_GLOBAL float *scores, uint32_t count)
{
    uint32_t area = p.pattern.width * p.pattern.height;
    uint32_t pixels = p.image.width * p.image.height;
    float pattern_spread = kiln_level_spread(kiln_census_totals(pattern), area);
    float variance = kiln_level_spread(kiln_census_totals(image), pixels) / (float)pixels;
    float flat = KILN_FLAT_VARIANCE * variance * (float)area;

    struct kiln_level_sums window = {0, 0};
    for (uint32_t i = 0; i + 1 < p.pattern.width; i++) {
        window.sum += columns[i].sum;
        window.squares += columns[i].squares;
    }
    for (uint32_t i = 0; i < count; i++) {
        window.sum += columns[i + p.pattern.width - 1].sum;
        window.squares += columns[i + p.pattern.width - 1].squares;
        /* A flat pattern is all zeros once centred, and so are its correlations. */
        float spread = scores[i] > 0.0F ? kiln_level_spread(window, area) : 0.0F;
        scores[i] = spread > flat ? scores[i] / kiln_sqrt(spread * pattern_spread) : 0.0F;
        window.sum -= columns[i].sum;
        window.squares -= columns[i].squares;
    }
}

#endif
