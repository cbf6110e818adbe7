#include "kernels/common/gpu.h"
#include "kernels/match/fourier.h"
#include "kernels/match/peaks.h"
#include "kernels/match/sums.h"

/* Whichever addition overflows the low word carries, so the order does not matter. */
KILN_INLINE void add_to_words(KILN_GLOBAL uint32_t *words, uint64_t value)
{
    uint32_t before = atomic_add(words, (uint32_t)value);
    atomic_add(words + 1, (uint32_t)((value + before) >> 32));
}

KILN_KERNEL(KILN_MATCH_GROUP, 1)
void match_count(struct kiln_shape shape, KILN_GLOBAL const uint16_t *levels,
                 KILN_GLOBAL struct kiln_match_census *census)
{
    if (get_global_id(0) >= shape.width)
        return;
    uint32_t top = get_global_id(1) * KILN_MATCH_STRIP_ROWS;
    struct kiln_level_sums sums = {0, 0};
    for (uint32_t y = top; y < min(top + KILN_MATCH_STRIP_ROWS, shape.height); y++)
        sums = kiln_sums_slide(sums, kiln_level_row(shape, levels, y)[get_global_id(0)], 0);
    add_to_words(census->sum, sums.sum);
    add_to_words(census->squares, sums.squares);
}

KILN_KERNEL(KILN_MATCH_GROUP_X, KILN_MATCH_GROUP_Y)
void match_cut_tiles(struct kiln_tiling_params p, KILN_GLOBAL const uint16_t *levels,
                     KILN_GLOBAL const struct kiln_match_census *census, KILN_GLOBAL float *planes)
{
    uint32_t x = get_global_id(0);
    if (x >= p.width)
        return;
    struct kiln_level_mean mean =
        kiln_level_mean_of(kiln_census_totals(census).sum, p.image.width * p.image.height);
    for (uint32_t part = 0; part < 2; part++) {
        struct kiln_tile_row at = kiln_tile_row_at(p, get_global_id(1), part);
        planes[at.offset + x] =
            x < at.inputs
                ? kiln_level_centered(mean, kiln_level_row(p.image, levels, at.y)[at.x + x]) *
                      p.scale
                : 0.0F;
    }
}

KILN_KERNEL(KILN_MATCH_GROUP_X, KILN_MATCH_GROUP_Y)
void match_butterflies(struct kiln_fourier_params p, KILN_GLOBAL float *planes,
                       KILN_GLOBAL const float *roots)
{
    if (get_global_id(0) >= p.lanes ||
        get_global_id(1) * kiln_fourier_radix(p.span) >= p.planes * p.length)
        return;
    struct kiln_butterfly butterfly = kiln_butterfly_at(p, get_global_id(1), roots);
    if (p.span == 2)
        kiln_butterfly_of_two(&butterfly, planes + get_global_id(0));
    else
        kiln_butterfly_of_four(&butterfly, planes + get_global_id(0), p.inverse);
}

KILN_KERNEL(KILN_MATCH_GROUP_X, KILN_MATCH_GROUP_Y)
void match_transpose(struct kiln_fourier_params p, KILN_GLOBAL const float *planes,
                     KILN_GLOBAL float *target)
{
    uint32_t lane = get_global_id(0);
    uint32_t row = get_global_id(1);
    if (lane >= p.lanes)
        return;
    planes += kiln_fourier_row(p.lanes, row) + lane;
    target += kiln_fourier_row(p.length, row / p.length * p.lanes + lane) + (row & (p.length - 1));
    target[0] = planes[0];
    target[p.length] = planes[p.lanes];
}

KILN_KERNEL(KILN_MATCH_GROUP_X, KILN_MATCH_GROUP_Y)
void match_multiply(struct kiln_fourier_params p, KILN_GLOBAL float *planes,
                    KILN_GLOBAL const float *pattern)
{
    if (get_global_id(0) < p.lanes)
        kiln_fourier_multiply(p, planes, pattern, get_global_id(1), get_global_id(0));
}

KILN_KERNEL(KILN_MATCH_GROUP_X, KILN_MATCH_GROUP_Y)
void match_join_tiles(struct kiln_tiling_params p, KILN_GLOBAL const float *planes,
                      KILN_GLOBAL float *correlations)
{
    uint32_t x = get_global_id(0);
    for (uint32_t part = 0; part < 2; part++) {
        struct kiln_tile_row at = kiln_tile_row_at(p, get_global_id(1), part);
        if (x < at.outputs)
            correlations[kiln_row_offset(p.image, at.y) / sizeof(float) + at.x + x] =
                planes[at.offset + x];
    }
}

KILN_KERNEL(KILN_MATCH_GROUP, 1)
void match_sum_columns(struct kiln_scoring_params p, KILN_GLOBAL const uint16_t *restrict levels,
                       KILN_GLOBAL struct kiln_level_sums *restrict band)
{
    uint32_t x = get_global_id(0);
    if (x >= p.image.width)
        return;
    struct kiln_level_sums sums = {0, 0};
    if (p.first_row > 0)
        sums = band[(p.band_rows - 1) * p.image.width + x];
    for (uint32_t y = 0; p.first_row == 0 && y + 1 < p.pattern.height; y++)
        sums = kiln_sums_slide(sums, kiln_level_row(p.image, levels, y)[x], 0);
    for (uint32_t row = 0; row < p.rows; row++) {
        uint32_t y = p.first_row + row;
        sums = kiln_sums_slide(sums, kiln_level_row(p.image, levels, y + p.pattern.height - 1)[x],
                               y > 0 ? kiln_level_row(p.image, levels, y - 1)[x] : 0);
        band[row * p.image.width + x] = sums;
    }
}

KILN_KERNEL(KILN_MATCH_GROUP_X, KILN_MATCH_GROUP_Y)
void match_score(struct kiln_scoring_params p, KILN_GLOBAL const struct kiln_level_sums *band,
                 KILN_GLOBAL const struct kiln_match_census *image,
                 KILN_GLOBAL const struct kiln_match_census *pattern, KILN_GLOBAL float *scores)
{
    uint32_t x = get_global_id(0) * p.run;
    uint32_t row = get_global_id(1);
    if (x < p.scores.width && row < p.rows)
        kiln_score_run(p, band + row * p.image.width + x, image, pattern,
                       scores + kiln_row_offset(p.scores, p.first_row + row) / sizeof(float) + x,
                       min(p.run, p.scores.width - x));
}

KILN_INLINE uint64_t highest_key(KILN_LOCAL const uint64_t *keys)
{
    uint64_t highest = 0;
    for (uint32_t i = 0; i < KILN_MATCH_GROUP; i++)
        highest = keys[i] > highest ? keys[i] : highest;
    return highest;
}

KILN_KERNEL(KILN_MATCH_GROUP, 1)
void match_peaks(struct kiln_peak_params p, KILN_GLOBAL const float *scores,
                 KILN_GLOBAL uint64_t *keys, KILN_GLOBAL uint32_t *list)
{
    KILN_SHARED uint64_t shares[KILN_MATCH_GROUP];
    KILN_SHARED uint64_t best;
    uint32_t thread = get_local_id(0);
    shares[thread] = kiln_best_key(p, scores, kiln_cell_at(p, get_group_id(0), get_group_id(1)),
                                   thread, KILN_MATCH_GROUP);
    kiln_barrier();
    if (thread == 0)
        best = highest_key(shares);
    kiln_barrier();
    shares[thread] = kiln_best_key(p, scores, kiln_rivals_of(p, best), thread, KILN_MATCH_GROUP);
    kiln_barrier();
    if (thread == 0 && highest_key(shares) == best)
        kiln_add_match(best, keys, list);
}

KILN_KERNEL(KILN_MATCH_GROUP, 1)
void match_list(struct kiln_peak_params p, KILN_GLOBAL const uint64_t *keys,
                KILN_GLOBAL uint32_t *list)
{
    kiln_list_match(p, keys, list, get_global_id(0));
}
