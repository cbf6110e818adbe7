#include <string.h>

#include "kernels/common/vectors.h"
#include "kernels/match/fourier.h"
#include "kernels/match/peaks.h"
#include "kernels/match/sums.h"

enum {
    COLUMNS_AT_ONCE = sizeof(kiln_columns) / sizeof(float),
};

static void match_count(const struct kiln_cpu_call *call)
{
    struct kiln_shape shape = *(const struct kiln_shape *)call->params;
    struct kiln_level_sums sums = {0, 0};
    for (uint32_t y = 0; y < shape.height && !kiln_should_stop(call->stop); y++) {
        const uint16_t *levels = kiln_level_row(shape, call->buffers[0], y);
        for (size_t x = 0; x < shape.width; x++)
            sums = kiln_sums_slide(sums, levels[x], 0);
    }
    *(struct kiln_match_census *)call->buffers[1] =
        (struct kiln_match_census){{(uint32_t)sums.sum, (uint32_t)(sums.sum >> 32)},
                                   {(uint32_t)sums.squares, (uint32_t)(sums.squares >> 32)}};
}

static void match_cut_tiles(const struct kiln_cpu_call *call)
{
    struct kiln_tiling_params p = *(const struct kiln_tiling_params *)call->params;
    struct kiln_level_mean mean = kiln_level_mean_of(kiln_census_totals(call->buffers[1]).sum,
                                                     p.image.width * p.image.height);
    for (uint32_t i = 0; i < 2 * p.planes * p.height && !kiln_should_stop(call->stop); i++) {
        struct kiln_tile_row at = kiln_tile_row_at(p, i / 2, i % 2);
        float *row = (float *)call->buffers[2] + at.offset;
        const uint16_t *levels =
            kiln_level_row(p.image, call->buffers[0], at.inputs ? at.y : 0) + at.x;
        for (size_t x = 0; x < at.inputs; x++)
            row[x] = kiln_level_centered(mean, levels[x]) * p.scale;
        memset(row + at.inputs, 0, (p.width - at.inputs) * sizeof *row);
    }
}

static void match_butterflies(const struct kiln_cpu_call *call)
{
    struct kiln_fourier_params p = *(const struct kiln_fourier_params *)call->params;
    float *planes = call->buffers[0];
    uint32_t count = p.planes * p.length / kiln_fourier_radix(p.span);
    for (uint32_t i = 0; i < count && !kiln_should_stop(call->stop); i++) {
        struct kiln_butterfly butterfly = kiln_butterfly_at(p, i, call->buffers[1]);
        for (size_t lane = 0; lane < p.lanes; lane += COLUMNS_AT_ONCE) {
            if (p.span == 2)
                kiln_butterfly_of_two(&butterfly, planes + lane);
            else if (p.inverse)
                kiln_butterfly_of_four(&butterfly, planes + lane, true);
            else
                kiln_butterfly_of_four(&butterfly, planes + lane, false);
        }
    }
}

static void match_transpose(const struct kiln_cpu_call *call)
{
    struct kiln_fourier_params p = *(const struct kiln_fourier_params *)call->params;
    size_t in_step = kiln_fourier_row(p.lanes, 1);
    size_t out_step = kiln_fourier_row(p.length, 1);
    uint32_t rows = p.length < 16 ? p.length : 16; /* which fill a cache line of the target */
    for (uint32_t row = 0; row < p.planes * p.length && !kiln_should_stop(call->stop);
         row += rows) {
        const float *in = (const float *)call->buffers[0] + row * in_step;
        float *out = (float *)call->buffers[1] +
                     kiln_fourier_row(p.length, row / p.length * p.lanes) + row % p.length;
        for (size_t part = 0; part < 2; part++, in += p.lanes, out += p.length)
            for (size_t lane = 0; lane < p.lanes; lane += 4)
                for (size_t i = 0; i < rows; i += 4)
                    kiln_transpose_four(in + i * in_step + lane, in_step, out + lane * out_step + i,
                                        out_step);
    }
}

static void match_multiply(const struct kiln_cpu_call *call)
{
    struct kiln_fourier_params p = *(const struct kiln_fourier_params *)call->params;
    float *planes = call->buffers[0];
    const float *pattern = call->buffers[1];
    for (uint32_t row = 0; row < p.planes * p.length && !kiln_should_stop(call->stop); row++)
        for (uint32_t lane = 0; lane < p.lanes; lane += COLUMNS_AT_ONCE)
            kiln_fourier_multiply(p, planes, pattern, row, lane);
}

static void match_join_tiles(const struct kiln_cpu_call *call)
{
    struct kiln_tiling_params p = *(const struct kiln_tiling_params *)call->params;
    for (uint32_t i = 0; i < 2 * p.planes * p.height && !kiln_should_stop(call->stop); i++) {
        struct kiln_tile_row at = kiln_tile_row_at(p, i / 2, i % 2);
        if (at.outputs > 0)
            memcpy((uint8_t *)call->buffers[1] + kiln_pixel_offset(p.image, at.x, at.y),
                   (const float *)call->buffers[0] + at.offset, at.outputs * sizeof(float));
    }
}

static void match_sum_columns(const struct kiln_cpu_call *call)
{
    struct kiln_scoring_params p = *(const struct kiln_scoring_params *)call->params;
    struct kiln_level_sums *band = call->buffers[1];
    size_t width = p.image.width;
    if (p.first_row == 0)
        memset(band, 0, width * sizeof *band);
    for (uint32_t y = 0; p.first_row == 0 && y < p.pattern.height && !kiln_should_stop(call->stop);
         y++) {
        const uint16_t *entering = kiln_level_row(p.image, call->buffers[0], y);
        for (size_t x = 0; x < width; x++)
            band[x] = kiln_sums_slide(band[x], entering[x], 0);
    }
    for (uint32_t row = p.first_row == 0; row < p.rows; row++) {
        const struct kiln_level_sums *above = band + ((row ? row : p.band_rows) - 1) * width;
        const uint16_t *leaving = kiln_level_row(p.image, call->buffers[0], p.first_row + row - 1);
        const uint16_t *entering = kiln_level_row(p.image, leaving, p.pattern.height);
        for (size_t x = 0; x < width; x++)
            band[row * width + x] = kiln_sums_slide(above[x], entering[x], leaving[x]);
    }
}

static void match_score(const struct kiln_cpu_call *call)
{
    struct kiln_scoring_params p = *(const struct kiln_scoring_params *)call->params;
    const struct kiln_level_sums *band = call->buffers[0];
    float *scores = call->buffers[3];
    for (uint32_t row = 0; row < p.rows && !kiln_should_stop(call->stop); row++)
        kiln_score_run(p, band + (size_t)row * p.image.width, call->buffers[1], call->buffers[2],
                       scores + kiln_row_offset(p.scores, p.first_row + row) / sizeof *scores,
                       p.scores.width);
}

static void match_peaks(const struct kiln_cpu_call *call)
{
    struct kiln_peak_params p = *(const struct kiln_peak_params *)call->params;
    const float *scores = call->buffers[0];
    uint32_t across = kiln_cells_along(p.scores.width, p.reach_x);
    uint32_t down = kiln_cells_along(p.scores.height, p.reach_y);
    for (uint32_t row = 0; row < down && !kiln_should_stop(call->stop); row++) {
        for (uint32_t column = 0; column < across; column++) {
            uint64_t best =
                kiln_best_key(p, scores, kiln_cell_at(p, (int32_t)column, (int32_t)row), 0, 1);
            if (kiln_best_key(p, scores, kiln_rivals_of(p, best), 0, 1) == best)
                kiln_add_match(best, call->buffers[1], call->buffers[2]);
        }
    }
}

static void match_list(const struct kiln_cpu_call *call)
{
    struct kiln_peak_params p = *(const struct kiln_peak_params *)call->params;
    for (uint32_t i = 0; i < p.capacity; i++)
        kiln_list_match(p, call->buffers[0], call->buffers[1], i);
}

extern const struct kiln_program kiln_program_match;

#define MATCH_KERNEL(name, group_x, group_y)                                                       \
    KILN_CPU_KERNEL(name);                                                                         \
    const struct kiln_kernel kiln_kernel_##name = {                                                \
        #name, &kiln_program_match, {group_x, group_y}, &name##_cpu}

MATCH_KERNEL(match_count, KILN_MATCH_GROUP, 1);
MATCH_KERNEL(match_cut_tiles, KILN_MATCH_GROUP_X, KILN_MATCH_GROUP_Y);
MATCH_KERNEL(match_butterflies, KILN_MATCH_GROUP_X, KILN_MATCH_GROUP_Y);
MATCH_KERNEL(match_transpose, KILN_MATCH_GROUP_X, KILN_MATCH_GROUP_Y);
MATCH_KERNEL(match_multiply, KILN_MATCH_GROUP_X, KILN_MATCH_GROUP_Y);
MATCH_KERNEL(match_join_tiles, KILN_MATCH_GROUP_X, KILN_MATCH_GROUP_Y);
MATCH_KERNEL(match_sum_columns, KILN_MATCH_GROUP, 1);
MATCH_KERNEL(match_score, KILN_MATCH_GROUP_X, KILN_MATCH_GROUP_Y);
MATCH_KERNEL(match_peaks, KILN_MATCH_GROUP, 1);
MATCH_KERNEL(match_list, KILN_MATCH_GROUP, 1);
