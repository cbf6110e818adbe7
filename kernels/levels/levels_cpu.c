#include "kernels/levels/curve.h"
#include "kernels/levels/otsu.h"

/* Consecutive samples use different tables of counts, so that equal neighbours do not wait for each
 * other's increments. Every channel count divides 12, so each table sees one channel. */
enum {
    TALLIES = 12,
};

static void count_u8(struct kiln_histogram_params p, const uint8_t *source, const float *edges,
                     uint32_t *counts, const struct kiln_stop *stop)
{
    uint32_t tallies[TALLIES][KILN_U8_LEVELS] = {{0}};
    size_t count = (size_t)p.source.width * p.source.channels;
    for (uint32_t y = 0; y < p.source.height && !kiln_should_stop(stop); y++) {
        const uint8_t *row = source + kiln_row_offset(p.source, y);
        size_t first = 0;
        for (; first + TALLIES <= count; first += TALLIES)
            for (size_t i = 0; i < TALLIES; i++)
                tallies[i][row[first + i]]++;
        for (size_t i = 0; first + i < count; i++)
            tallies[i][row[first + i]]++;
    }
    for (uint32_t level = 0; level < KILN_U8_LEVELS; level++) {
        uint32_t bin = kiln_histogram_bin(p, edges, (float)level);
        for (uint32_t i = 0; bin < p.bins && i < TALLIES; i++)
            counts[i % p.source.channels * p.bins + bin] += tallies[i][level];
    }
}

static void histogram(const struct kiln_cpu_call *call)
{
    struct kiln_histogram_params p = *(const struct kiln_histogram_params *)call->params;
    const uint8_t *source = call->buffers[0];
    const float *edges = call->buffers[1];
    uint32_t *counts = call->buffers[3];
    if (p.source.depth == KILN_U8 && p.mask.width == 0) {
        count_u8(p, source, edges, counts, call->stop);
        return;
    }
    for (uint32_t y = 0; y < p.source.height && !kiln_should_stop(call->stop); y++) {
        const uint8_t *row = source + kiln_row_offset(p.source, y);
        for (uint32_t x = 0; x < p.source.width; x++) {
            if (!kiln_histogram_selects(p.mask, call->buffers[2], x, y))
                continue;
            for (uint32_t c = 0; c < p.source.channels; c++) {
                float value = kiln_sample_load(row, x * p.source.channels + c, p.source.depth);
                uint32_t bin = kiln_histogram_bin(p, edges, value);
                if (bin < p.bins)
                    counts[c * p.bins + bin]++;
            }
        }
    }
}

static void histogram_plot(const struct kiln_cpu_call *call)
{
    struct kiln_plot_params p = *(const struct kiln_plot_params *)call->params;
    uint32_t peak = kiln_plot_peak(call->buffers[0], 0, kiln_plot_colors(p) * p.bins, 1);
    for (uint32_t x = 0; x < KILN_PLOT_WIDTH; x++)
        kiln_plot_column(p, call->buffers[0], call->buffers[1], x, peak);
}

static void curve_make(const struct kiln_cpu_call *call)
{
    const struct kiln_curve_params *p = call->params;
    if (p->kind == KILN_CURVE_OTSU)
        kiln_curve_otsu(call->buffers[0], p->pixels, p->least_gap, call->buffers[1]);
    else
        kiln_curve_equalize(call->buffers[0], p->pixels, call->buffers[1]);
}

KILN_CPU_KERNEL(histogram);
KILN_CPU_KERNEL(histogram_plot);
KILN_CPU_KERNEL(curve_make);

extern const struct kiln_program kiln_program_levels;

const struct kiln_kernel kiln_kernel_histogram = {"histogram",
                                                  &kiln_program_levels,
                                                  {KILN_HISTOGRAM_GROUP_X, KILN_HISTOGRAM_GROUP_Y},
                                                  &histogram_cpu};
const struct kiln_kernel kiln_kernel_histogram_plot = {
    "histogram_plot", &kiln_program_levels, {KILN_PLOT_GROUP, 1}, &histogram_plot_cpu};
const struct kiln_kernel kiln_kernel_curve_make = {
    "curve_make", &kiln_program_levels, {1, 1}, &curve_make_cpu};
