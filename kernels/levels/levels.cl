#include "kernels/common/four.h"
#include "kernels/levels/deep.h"

#define HISTOGRAM_THREADS (KILN_HISTOGRAM_GROUP_X * KILN_HISTOGRAM_GROUP_Y)
#define SHARED_COUNTS 4096

/* Counts into `tally`, in shared memory, which has `slots` counters for each channel. If `slots` is
 * 0, it counts straight into `counts`. 8-bit samples are counted by level, and the caller sorts the
 * levels into bins. */
KILN_INLINE void count_samples(struct kiln_histogram_params p, KILN_SOURCE(source),
                               KILN_GLOBAL const float *edges, KILN_GLOBAL const uint8_t *mask,
                               KILN_GLOBAL uint32_t *counts, KILN_LOCAL uint32_t *tally,
                               uint32_t slots)
{
    uint32_t channels = p.source.channels;
    uint32_t first = 4 * get_global_id(0);
    uint32_t top = get_group_id(1) * KILN_HISTOGRAM_ROWS;
    uint32_t end = min(top + KILN_HISTOGRAM_ROWS, p.source.height);
    if (first >= p.source.width * channels)
        return;
    for (uint32_t y = top + get_local_id(1); y < end; y += KILN_HISTOGRAM_GROUP_Y) {
        struct kiln_four samples =
            kiln_four_load(KILN_PASS(source), kiln_four_word(p.source, first, y), p.source.depth);
#pragma unroll
        for (uint32_t i = 0; i < 4; i++) {
            uint32_t x = (first + i) / channels;
            uint32_t channel = (first + i) % channels;
            if (x >= p.source.width || !kiln_histogram_selects(p.mask, mask, x, y))
                continue;
            if (p.source.depth == KILN_U8) {
                atomic_add(tally + channel * slots + (uint32_t)samples.value[i], 1U);
                continue;
            }
            uint32_t bin = kiln_histogram_bin(p, edges, samples.value[i]);
            if (bin < slots)
                atomic_add(tally + channel * slots + bin, 1U);
            else if (bin < p.bins)
                atomic_add(counts + channel * p.bins + bin, 1U);
        }
    }
}

KILN_KERNEL(KILN_HISTOGRAM_GROUP_X, KILN_HISTOGRAM_GROUP_Y)
void histogram(struct kiln_histogram_params p, KILN_SOURCE(source), KILN_GLOBAL const float *edges,
               KILN_GLOBAL const uint8_t *mask, KILN_GLOBAL uint32_t *counts)
{
    KILN_SHARED uint32_t tally[SHARED_COUNTS];
    uint32_t thread = get_local_id(1) * KILN_HISTOGRAM_GROUP_X + get_local_id(0);
    uint32_t channels = p.source.channels;
    bool by_level = p.source.depth == KILN_U8;
    uint32_t slots = by_level ? KILN_U8_LEVELS : p.bins * channels <= SHARED_COUNTS ? p.bins : 0;
    for (uint32_t i = thread; i < slots * channels; i += HISTOGRAM_THREADS)
        tally[i] = 0;
    kiln_barrier();

    count_samples(p, KILN_PASS(source), edges, mask, counts, tally, slots);
    kiln_barrier();

    for (uint32_t slot = thread; slot < slots; slot += HISTOGRAM_THREADS) {
        uint32_t bin = by_level ? kiln_histogram_bin(p, edges, (float)slot) : slot;
        for (uint32_t c = 0; bin < p.bins && c < channels; c++)
            if (tally[c * slots + slot])
                atomic_add(counts + c * p.bins + bin, tally[c * slots + slot]);
    }
}

KILN_KERNEL(KILN_PLOT_GROUP, 1)
void histogram_plot(struct kiln_plot_params p, KILN_GLOBAL const uint32_t *counts,
                    KILN_GLOBAL uint8_t *plot)
{
    KILN_SHARED uint32_t peaks[KILN_PLOT_GROUP];
    uint32_t thread = get_local_id(0);
    peaks[thread] = kiln_plot_peak(counts, thread, kiln_plot_colors(p) * p.bins, KILN_PLOT_GROUP);
    kiln_barrier();
    uint32_t peak = 0;
    for (uint32_t i = 0; i < KILN_PLOT_GROUP; i++)
        peak = max(peak, peaks[i]);
    kiln_plot_column(p, counts, plot, get_global_id(0), peak);
}

KILN_KERNEL(1, 1)
void curve_make(struct kiln_curve_params p, KILN_GLOBAL const uint32_t *counts,
                KILN_GLOBAL uint8_t *table)
{
    if (p.kind == KILN_CURVE_OTSU)
        kiln_curve_otsu(counts, p.pixels, p.least_gap, table);
    else
        kiln_curve_equalize(counts, p.pixels, table);
}

KILN_KERNEL(KILN_RANGE_GROUP, 1)
void find_range(struct kiln_range_params p, KILN_GLOBAL const uint8_t *source,
                KILN_GLOBAL struct kiln_sample_range *range)
{
    struct kiln_shape shape = p.source;
    uint32_t i = get_global_id(0);
    uint32_t top = get_global_id(1) * KILN_RANGE_ROWS;
    if (i >= shape.width * shape.channels ||
        (kiln_has_alpha(shape) && (i + 1) % shape.channels == 0))
        return;
    struct kiln_sample_range own;
    own.not_least_rank = own.greatest_rank = 0;
    for (uint32_t y = top; y < min(top + KILN_RANGE_ROWS, shape.height); y++) {
        KILN_GLOBAL const uint8_t *row = source + kiln_row_offset(shape, y);
        kiln_range_widen(&own, kiln_sample_load(row, i, shape.depth), kiln_range_counts(p, row, i));
    }
    atomic_max(&range->not_least_rank, own.not_least_rank);
    atomic_max(&range->greatest_rank, own.greatest_rank);
}

/* A run of equal samples is added at once, or all threads of a plain area would queue for one
 * counter. */
KILN_KERNEL(KILN_DEEP_GROUP, 1)
void deep_count(struct kiln_deep_params p, KILN_GLOBAL const uint8_t *source,
                KILN_GLOBAL struct kiln_deep_curve *curve)
{
    uint32_t x = get_global_id(0);
    uint32_t top = get_global_id(1) * KILN_DEEP_ROWS;
    if (x >= p.source.width)
        return;
    struct kiln_deep_scale scale = kiln_deep_scale_of(curve);
    uint32_t run_level = 0;
    uint32_t run = 0;
    for (uint32_t y = top; y < min(top + KILN_DEEP_ROWS, p.source.height); y++) {
        float sample =
            kiln_sample_load(source + kiln_pixel_offset(p.source, x, y), 0, p.source.depth);
        uint32_t level = kiln_deep_level(scale, sample, p.source.depth);
        if (run > 0 && level != run_level) {
            atomic_add(curve->counts + run_level, run);
            run = 0;
        }
        run_level = level;
        run++;
    }
    atomic_add(curve->counts + run_level, run);
}

KILN_KERNEL(KILN_DEEP_GROUP, 1)
void deep_sum(struct kiln_curve_params p, KILN_GLOBAL struct kiln_deep_curve *curve)
{
    kiln_deep_sum_block(curve, get_global_id(0));
}

KILN_KERNEL(KILN_DEEP_GROUP, 1)
void deep_curve(struct kiln_curve_params p, KILN_GLOBAL struct kiln_deep_curve *curve)
{
    kiln_deep_curve_block(p, curve, get_global_id(0));
}

KILN_KERNEL(1, 1)
void deep_pick(struct kiln_curve_params p, KILN_GLOBAL struct kiln_deep_curve *curve)
{
    kiln_deep_pick_threshold(curve);
}
