#include "kernels/threshold/threshold.h"

#include "kernels/common/margins.h"

static const uint8_t *row_at(const uint8_t *source, struct kiln_shape shape, int32_t y)
{
    return source + kiln_row_offset(shape, kiln_clamp_index(y, shape.height));
}

/* A window's sum is the difference of two running totals, even where they have wrapped round. */
static void write_means(struct kiln_box_params p, const uint32_t *columns,
                        uint32_t *restrict totals, uint8_t *restrict out)
{
    size_t size = 2 * (size_t)p.radius + 1;
    uint32_t total = totals[0] = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < p.shape.width + size - 1; i++)
        totals[i + 1] = total += columns[i];
    for (size_t x = 0; x < p.shape.width; x++)
        out[x] = kiln_box_mean_of(totals[x + size] - totals[x], p.radius);
}

static void box_mean(const struct kiln_cpu_call *call)
{
    const struct kiln_box_params p = *(const struct kiln_box_params *)call->params;
    int32_t radius = (int32_t)p.radius;
    size_t width = p.shape.width;
    uint32_t *columns = memset(call->scratch, 0, kiln_box_scratch_bytes(&p));
    uint32_t *restrict sums = columns + radius;
    for (int32_t y = -2 * radius; y < (int32_t)p.shape.height && !kiln_should_stop(call->stop);
         y++) {
        const uint8_t *entering = row_at(call->buffers[0], p.shape, y + radius);
        const uint8_t *leaving = row_at(call->buffers[0], p.shape, y - radius - 1);
        uint8_t leaves = y > 0 ? 0xff : 0;
        for (size_t x = 0; x < width; x++)
            sums[x] += entering[x] - (leaving[x] & leaves);
        if (y < 0)
            continue;
        kiln_repeat_margins(sums, width, sizeof *sums, p.radius);
        write_means(p, columns, sums + width + radius,
                    (uint8_t *)call->buffers[1] + kiln_row_offset(p.shape, (uint32_t)y));
    }
}

static void threshold_contrast(const struct kiln_cpu_call *call)
{
    struct kiln_contrast_params p = *(const struct kiln_contrast_params *)call->params;
    p.limit = kiln_contrast_limit(p, call->buffers[3]);
    for (uint32_t y = 0; y < p.source.height && !kiln_should_stop(call->stop); y++) {
        const uint8_t *gray = (const uint8_t *)call->buffers[0] + kiln_row_offset(p.source, y);
        const uint8_t *means = (const uint8_t *)call->buffers[1] + kiln_row_offset(p.means, y);
        uint8_t *restrict out = (uint8_t *)call->buffers[2] + kiln_row_offset(p.target, y);
        if (kiln_pixel_bytes(p.source) == 1)
            for (size_t x = 0; x < p.source.width; x++)
                out[x] = kiln_contrast_level(p, gray[x], means[x]);
        else
            for (uint32_t x = 0; x < p.source.width; x++)
                kiln_contrast_pixel(p, gray, means, out, x);
    }
}

KILN_CPU_KERNEL(box_mean);
KILN_CPU_KERNEL(threshold_contrast);

extern const struct kiln_program kiln_program_threshold;

const struct kiln_kernel kiln_kernel_box_mean = {"box_mean", NULL, {1, 1}, &box_mean_cpu};
const struct kiln_kernel kiln_kernel_box_columns = {
    "box_columns", &kiln_program_threshold, {KILN_BOX_GROUP, 1}, NULL};
const struct kiln_kernel kiln_kernel_box_rows = {
    "box_rows", &kiln_program_threshold, {KILN_BOX_GROUP, 1}, NULL};
const struct kiln_kernel kiln_kernel_threshold_contrast = {
    "threshold_contrast",
    &kiln_program_threshold,
    {KILN_CONTRAST_GROUP_X, KILN_CONTRAST_GROUP_Y},
    &threshold_contrast_cpu};
