#include "kernels/resize/resample.h"

#include <string.h>

#include "kernels/common/rows.h"

/* All channels of one pixel. Lanes past the last channel hold the next pixel, and are ignored. */
typedef float pixel_vector __attribute__((vector_size(KILN_MAX_CHANNELS * sizeof(float))));

struct pass {
    struct kiln_resample_params p;
    const uint8_t *source;
    const struct kiln_taps *table;
    uint8_t *target;
    float *in[KILN_RESAMPLE_CPU_ROWS];  /* source rows */
    float *out[KILN_RESAMPLE_CPU_ROWS]; /* target rows */
};

static struct pass begin(const struct kiln_cpu_call *call)
{
    struct pass pass = {*(const struct kiln_resample_params *)call->params, call->buffers[0],
                        call->buffers[1], call->buffers[2]};
    float *scratch = call->scratch;
    memset(scratch, 0, kiln_resample_scratch_bytes(&pass.p));
    for (size_t row = 0; row < KILN_RESAMPLE_CPU_ROWS; row++) {
        pass.in[row] = scratch;
        pass.out[row] = scratch + kiln_resample_row_floats(pass.p.source);
        scratch = pass.out[row] + kiln_resample_row_floats(pass.p.target);
    }
    return pass;
}

static void load_row(const struct pass *pass, uint32_t y, float *values)
{
    kiln_row_load(pass->source + kiln_row_offset(pass->p.source, y), values, pass->p.source);
    if (pass->p.weigh_by_alpha)
        kiln_row_weigh_by_alpha(values, pass->p.source);
}

static void store_row(const struct pass *pass, uint32_t y, float *values)
{
    if (pass->p.divide_by_alpha)
        kiln_row_divide_by_alpha(values, pass->p.target);
    kiln_row_store(pass->target + kiln_row_offset(pass->p.target, y), values, pass->p.target);
}

/* Four taps to each trip through the sums, in the same order as one at a time. */
static void add_four_u8_rows(float *restrict sums, const uint8_t *restrict row, size_t stride_bytes,
                             const float *weights, size_t weight_step, size_t count)
{
    float w0 = weights[0];
    float w1 = weights[weight_step];
    float w2 = weights[2 * weight_step];
    float w3 = weights[3 * weight_step];
    for (size_t i = 0; i < count; i++)
        sums[i] = sums[i] + w0 * (float)row[i] + w1 * (float)row[stride_bytes + i] +
                  w2 * (float)row[2 * stride_bytes + i] + w3 * (float)row[3 * stride_bytes + i];
}

static void add_row(float *restrict sums, const float *restrict row, float weight, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sums[i] += weight * row[i];
}

static void resample_vertical(const struct kiln_cpu_call *call)
{
    const struct pass pass = begin(call);
    const struct kiln_shape source = pass.p.source;
    size_t outputs = pass.p.target.height;
    size_t count = (size_t)source.width * source.channels;
    bool plain_u8 = source.depth == KILN_U8 && !pass.p.weigh_by_alpha;
    for (uint32_t y = 0; y < outputs; y++) {
        struct kiln_taps taps = pass.table[y];
        const float *weights = (const float *)(pass.table + outputs) + y;
        memset(pass.out[0], 0, count * sizeof(float));
        uint32_t t = 0;
        for (; plain_u8 && t + 4 <= taps.count; t += 4)
            add_four_u8_rows(pass.out[0], pass.source + kiln_row_offset(source, taps.first + t),
                             kiln_stride_bytes(source), weights + t * outputs, outputs, count);
        for (; t < taps.count; t++) {
            load_row(&pass, taps.first + t, pass.in[0]);
            add_row(pass.out[0], pass.in[0], weights[t * outputs], count);
        }
        store_row(&pass, y, pass.out[0]);
    }
}

/* Several rows share each weight, and their sums hide each other's latency. */
static void filter_rows(const struct pass *pass)
{
    size_t outputs = pass->p.target.width;
    size_t channels = pass->p.source.channels;
    const float *weights = (const float *)(pass->table + outputs);
    for (size_t x = 0; x < outputs; x++) {
        struct kiln_taps taps = pass->table[x];
        pixel_vector sums[KILN_RESAMPLE_CPU_ROWS] = {0};
        for (size_t t = 0; t < taps.count; t++) {
            for (size_t row = 0; row < KILN_RESAMPLE_CPU_ROWS; row++) {
                pixel_vector pixel;
                memcpy(&pixel, pass->in[row] + (taps.first + t) * channels, sizeof pixel);
                sums[row] += weights[t * outputs + x] * pixel;
            }
        }
        for (size_t row = 0; row < KILN_RESAMPLE_CPU_ROWS; row++) {
            pixel_vector sum = sums[row];
            memcpy(pass->out[row] + x * channels, &sum, sizeof sum);
        }
    }
}

static void resample_horizontal(const struct kiln_cpu_call *call)
{
    const struct pass pass = begin(call);
    for (uint32_t y = 0; y < pass.p.target.height; y += KILN_RESAMPLE_CPU_ROWS) {
        uint32_t left = pass.p.target.height - y;
        uint32_t rows = left < KILN_RESAMPLE_CPU_ROWS ? left : KILN_RESAMPLE_CPU_ROWS;
        for (uint32_t row = 0; row < rows; row++)
            load_row(&pass, y + row, pass.in[row]);
        filter_rows(&pass);
        for (uint32_t row = 0; row < rows; row++)
            store_row(&pass, y + row, pass.out[row]);
    }
}

KILN_CPU_KERNEL(resample_vertical);
KILN_CPU_KERNEL(resample_horizontal);

extern const struct kiln_program kiln_program_resample;
extern const struct kiln_program kiln_program_resample_tile;

const struct kiln_kernel kiln_kernel_resample_vertical = {
    "resample_vertical",
    &kiln_program_resample,
    {KILN_RESAMPLE_GROUP_X, KILN_RESAMPLE_GROUP_Y},
    &resample_vertical_cpu};
const struct kiln_kernel kiln_kernel_resample_horizontal = {
    "resample_horizontal",
    &kiln_program_resample,
    {KILN_RESAMPLE_GROUP_X, KILN_RESAMPLE_GROUP_Y},
    &resample_horizontal_cpu};
const struct kiln_kernel kiln_kernel_resample_tile = {
    "resample_tile", &kiln_program_resample_tile, {KILN_RESAMPLE_GROUP_X, KILN_RESAMPLE_GROUP_Y}};
