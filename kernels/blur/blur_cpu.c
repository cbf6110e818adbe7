#include "kernels/blur/blur.h"

#include <string.h>

#include "kernels/common/rows.h"

struct filter {
    struct kiln_blur_params p;
    const uint8_t *source;
    const float *weights;
    size_t count;   /* of samples in a row */
    float *columns; /* with `radius` pixels of margin on each side */
    float *first;
    float *second;
};

uint64_t kiln_blur_scratch_bytes(const struct kiln_blur_params *p)
{
    return (3 * (uint64_t)p->shape.width + 2 * p->radius) * p->shape.channels * sizeof(float);
}

static const uint8_t *source_row(const struct filter *filter, int32_t y)
{
    return filter->source +
           kiln_row_offset(filter->p.shape, kiln_mirror(y, filter->p.shape.height));
}

static void load_weighed(const struct filter *filter, int32_t y, float *values)
{
    struct kiln_shape shape = filter->p.shape;
    kiln_row_load(source_row(filter, y), values, shape);
    /* Constant channel counts let the loop vectorise. */
    if (shape.channels == 2)
        kiln_row_weigh_by_alpha(values, (struct kiln_shape){shape.width, 1, 2, shape.depth});
    else if (shape.channels == 4)
        kiln_row_weigh_by_alpha(values, (struct kiln_shape){shape.width, 1, 4, shape.depth});
}

static void add_u8_pair(float *restrict sums, const uint8_t *a, const uint8_t *b, float weight,
                        size_t count)
{
    for (size_t i = 0; i < count; i++)
        sums[i] += weight * (float)(a[i] + b[i]);
}

static void add_pair(float *restrict sums, const float *a, const float *b, float weight,
                     size_t count)
{
    for (size_t i = 0; i < count; i++)
        sums[i] += weight * (a[i] + b[i]);
}

static void add_centre(float *restrict sums, const float *centre, float weight, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sums[i] += weight * centre[i];
}

static void sum_columns(const struct filter *filter, int32_t y)
{
    bool plain = filter->p.shape.depth == KILN_U8 && !kiln_has_alpha(filter->p.shape);
    memset(filter->columns, 0, filter->count * sizeof(float));
    for (int32_t distance = (int32_t)filter->p.radius; distance > 0; distance--) {
        float weight = filter->weights[distance];
        if (plain) {
            add_u8_pair(filter->columns, source_row(filter, y - distance),
                        source_row(filter, y + distance), weight, filter->count);
            continue;
        }
        load_weighed(filter, y - distance, filter->first);
        load_weighed(filter, y + distance, filter->second);
        add_pair(filter->columns, filter->first, filter->second, weight, filter->count);
    }
    load_weighed(filter, y, filter->first);
    add_centre(filter->columns, filter->first, filter->weights[0], filter->count);
}

static void sum_row(const struct filter *filter, float *sums)
{
    kiln_mirror_margins(filter->columns, filter->p.shape, (int32_t)filter->p.radius);
    memset(sums, 0, filter->count * sizeof(float));
    for (size_t distance = filter->p.radius; distance > 0; distance--) {
        size_t reach = distance * filter->p.shape.channels;
        add_pair(sums, filter->columns - reach, filter->columns + reach, filter->weights[distance],
                 filter->count);
    }
    add_centre(sums, filter->columns, filter->weights[0], filter->count);
}

static void sharpen_row(const struct filter *filter, int32_t y, float *restrict values)
{
    struct kiln_shape shape = filter->p.shape;
    float amount = filter->p.amount;
    float *original = filter->first;
    kiln_row_load(source_row(filter, y), original, shape);
    if (!kiln_has_alpha(shape)) {
        for (size_t i = 0; i < filter->count; i++)
            values[i] = kiln_unsharp(original[i], values[i], amount);
        return;
    }
    for (size_t alpha = shape.channels - 1; alpha < filter->count; alpha += shape.channels) {
        for (size_t i = alpha + 1 - shape.channels; i < alpha; i++)
            values[i] = kiln_unsharp_weighed(original[i], values[i], values[alpha], amount);
        values[alpha] = original[alpha];
    }
}

static void blur(const struct kiln_cpu_call *call)
{
    struct filter filter = {*(const struct kiln_blur_params *)call->params, call->buffers[0],
                            call->buffers[1]};
    struct kiln_shape shape = filter.p.shape;
    filter.count = (size_t)shape.width * shape.channels;
    filter.first = call->scratch;
    filter.second = filter.first + filter.count;
    filter.columns = filter.second + filter.count + (size_t)filter.p.radius * shape.channels;

    float *values = filter.second;
    for (uint32_t y = 0; y < shape.height; y++) {
        sum_columns(&filter, (int32_t)y);
        sum_row(&filter, values);
        if (filter.p.sharpen)
            sharpen_row(&filter, (int32_t)y, values);
        else if (kiln_has_alpha(shape))
            kiln_row_divide_by_alpha(values, shape);
        kiln_row_store((uint8_t *)call->buffers[2] + kiln_row_offset(shape, y), values, shape);
    }
}

KILN_CPU_KERNEL(blur);

extern const struct kiln_program kiln_program_blur;

const struct kiln_kernel kiln_kernel_blur = {
    "blur", &kiln_program_blur, {KILN_BLUR_GROUP, 1}, &blur_cpu};
