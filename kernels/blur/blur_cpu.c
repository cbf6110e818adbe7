#include "kernels/blur/blur.h"

#include <string.h>

#include "kernels/common/rows.h"

/* A block's sums stay in registers through all the taps. Rows are padded to whole blocks. */
typedef float lanes __attribute__((vector_size(32), aligned(4)));
enum {
    LANES = sizeof(lanes) / sizeof(float),
    BLOCK_VECTORS = 4,
    BLOCK_FLOATS = BLOCK_VECTORS * LANES,
    MAX_TAPS = 2 * KILN_BLUR_MAX_RADIUS + 1,
};

static size_t row_floats(struct kiln_shape shape)
{
    return ((size_t)shape.width * shape.channels + BLOCK_FLOATS - 1) / BLOCK_FLOATS * BLOCK_FLOATS;
}

/* The source rows within reach are kept as floats, weighed by alpha. */
static uint32_t ring_rows(const struct kiln_blur_params *p)
{
    return 2 * p->radius + 1 < p->shape.height ? 2 * p->radius + 1 : p->shape.height;
}

/* The ring, a row of results, and a row of column sums between its margins. */
uint64_t kiln_blur_scratch_bytes(const struct kiln_blur_params *p)
{
    return ((ring_rows(p) + 2) * row_floats(p->shape) + 2 * p->reach_samples) * sizeof(float);
}

/* `centre[d]` is the row for the tap at distance d, which may be negative. */
static void sum_taps(const struct kiln_blur_params *p, const float *weights,
                     const float *const *centre, float *out)
{
    for (size_t first = 0; first < row_floats(p->shape); first += BLOCK_FLOATS) {
        lanes sums[BLOCK_VECTORS] = {{0}};
        for (ptrdiff_t distance = p->radius; distance > 0; distance--) {
            // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): all taps are set
            const lanes *a = (const lanes *)(centre[-distance] + first);
            const lanes *b = (const lanes *)(centre[distance] + first);
            for (size_t i = 0; i < BLOCK_VECTORS; i++)
                sums[i] += weights[distance] * (a[i] + b[i]);
        }
        const lanes *middle = (const lanes *)(centre[0] + first);
        for (size_t i = 0; i < BLOCK_VECTORS; i++)
            ((lanes *)(out + first))[i] = sums[i] + weights[0] * middle[i];
    }
}

static void load_weighed(const uint8_t *row, float *values, struct kiln_shape shape)
{
    kiln_row_load(row, values, shape);
    if (kiln_has_alpha(shape))
        kiln_row_weigh_by_alpha(values, shape);
}

static void sharpen_row(const struct kiln_blur_params *p, const float *restrict original,
                        float *restrict values)
{
    size_t channels = p->shape.channels;
    size_t count = p->shape.width * channels;
    if (!kiln_has_alpha(p->shape)) {
        for (size_t i = 0; i < count; i++)
            values[i] = kiln_unsharp(original[i], values[i], p->amount);
        return;
    }
    for (size_t alpha = channels - 1; alpha < count; alpha += channels) {
        for (size_t i = alpha + 1 - channels; i < alpha; i++)
            values[i] = kiln_unsharp_weighed(original[i], values[i], values[alpha], p->amount);
        values[alpha] = original[alpha];
    }
}

static void blur(const struct kiln_cpu_call *call)
{
    const struct kiln_blur_params p = *(const struct kiln_blur_params *)call->params;
    const struct kiln_shape shape = p.shape;
    const uint8_t *source = call->buffers[0];
    int32_t radius = (int32_t)p.radius;
    float *ring = memset(call->scratch, 0, kiln_blur_scratch_bytes(&p));
    float *values = ring + ring_rows(&p) * row_floats(shape);
    float *columns = values + row_floats(shape) + p.reach_samples;
    const float *down[MAX_TAPS];
    const float *across[MAX_TAPS];
    for (int32_t d = -radius; d <= radius; d++)
        across[KILN_BLUR_MAX_RADIUS + d] = columns + (ptrdiff_t)d * shape.channels;

    for (uint32_t y = 0, loaded = 0; y < shape.height; y++) {
        for (; loaded <= y + p.radius && loaded < shape.height; loaded++)
            load_weighed(source + kiln_row_offset(shape, loaded),
                         ring + loaded % ring_rows(&p) * row_floats(shape), shape);
        for (int32_t d = -radius; d <= radius; d++)
            down[KILN_BLUR_MAX_RADIUS + d] = ring + kiln_mirror((int32_t)y + d, shape.height) %
                                                        ring_rows(&p) * row_floats(shape);
        sum_taps(&p, call->buffers[1], down + KILN_BLUR_MAX_RADIUS, columns);
        kiln_mirror_margins(columns, shape, radius);
        sum_taps(&p, call->buffers[1], across + KILN_BLUR_MAX_RADIUS, values);
        if (p.sharpen) {
            kiln_row_load(source + kiln_row_offset(shape, y), columns, shape);
            sharpen_row(&p, columns, values);
        } else if (kiln_has_alpha(shape)) {
            kiln_row_divide_by_alpha(values, shape);
        }
        kiln_row_store((uint8_t *)call->buffers[2] + kiln_row_offset(shape, y), values, shape);
    }
}

KILN_CPU_KERNEL(blur);

extern const struct kiln_program kiln_program_blur;

const struct kiln_kernel kiln_kernel_blur = {
    "blur", &kiln_program_blur, {KILN_BLUR_GROUP, 1}, &blur_cpu};
