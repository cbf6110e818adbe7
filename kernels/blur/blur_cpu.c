#include "kernels/blur/blur.h"

#include "kernels/common/margins.h"
#include "kernels/common/strip.h"

enum {
    BAND_ROWS = 16,     /* rows that are filtered from one load of a strip */
    PIECE_PIXELS = 128, /* pixels of a row that are finished at once, in the fastest cache */
    LINE_FLOATS = KILN_BUFFER_ALIGN_BYTES / sizeof(float),
    MAX_STRIP_ROWS = BAND_ROWS + 2 * KILN_BLUR_MAX_RADIUS,
};

struct blur_scratch {
    float values[PIECE_PIXELS * KILN_MAX_CHANNELS];
    float original[PIECE_PIXELS * KILN_MAX_CHANNELS];
    float rows[]; /* the strip's source rows, and then the band's column sums */
};

static size_t strip_floats(const struct kiln_blur_params *p)
{
    return (size_t)(BAND_ROWS + 2 * p->radius) * KILN_STRIP_FLOATS;
}

static size_t margin_floats(const struct kiln_blur_params *p)
{
    return (p->reach_samples / LINE_FLOATS + 1) * LINE_FLOATS;
}

/* A row of column sums has a margin on each side. */
static size_t column_row_floats(const struct kiln_blur_params *p)
{
    return kiln_strips_floats(p->shape) + 2 * margin_floats(p);
}

static float *column_row(const struct kiln_blur_params *p, struct blur_scratch *work, size_t index)
{
    return work->rows + strip_floats(p) + index * column_row_floats(p) + margin_floats(p);
}

static uint32_t band_rows(struct kiln_shape shape, uint32_t top)
{
    return shape.height - top < BAND_ROWS ? shape.height - top : BAND_ROWS;
}

uint64_t kiln_blur_scratch_bytes(const struct kiln_blur_params *p)
{
    return sizeof(struct blur_scratch) +
           (strip_floats(p) + band_rows(p->shape, 0) * column_row_floats(p)) * sizeof(float);
}

KILN_INLINE void sum_blocks(const float *centre, ptrdiff_t step, const float *weights,
                            ptrdiff_t radius, float *out, size_t count, struct kiln_block_form form)
{
    for (size_t first = 0; first < count; first += form.floats) {
        const float *at = centre + first;
        struct kiln_vector_block sums;
        kiln_block_begin(&sums, form, NULL);
        for (ptrdiff_t distance = radius; distance > 0; distance--)
            kiln_block_add_pair(&sums, form, weights[distance], at - distance * step,
                                at + distance * step);
        kiln_block_add(&sums, form, weights[0], at);
        kiln_block_put(&sums, form, out + first);
    }
}

/* The taps of each of `count` sums lie `step` floats apart. */
static void sum_taps(const struct kiln_cpu_call *call, const float *centre, ptrdiff_t step,
                     float *out, size_t count)
{
    const struct kiln_blur_params *p = call->params;
    if (call->wide)
        sum_blocks(centre, step, call->buffers[1], p->radius, out, count, kiln_block_largest(true));
    else
        sum_blocks(centre, step, call->buffers[1], p->radius, out, count,
                   kiln_block_largest(false));
}

static void sum_columns(const struct kiln_blur_params *p, const struct kiln_cpu_call *call,
                        struct blur_scratch *work, uint32_t top)
{
    const struct kiln_shape shape = p->shape;
    size_t rows = band_rows(shape, top);
    size_t within_reach = rows + 2 * p->radius;
    const uint8_t *sources[MAX_STRIP_ROWS];
    for (uint32_t i = 0; i < within_reach; i++)
        sources[i] = (const uint8_t *)call->buffers[0] +
                     kiln_row_offset(
                         shape, kiln_blur_index(*p, (int32_t)(top + i - p->radius), shape.height));

    for (size_t first = 0; first < kiln_strips_floats(shape); first += KILN_STRIP_FLOATS) {
        for (size_t i = 0; i < within_reach; i++)
            kiln_strip_load(sources[i], shape, first, kiln_has_alpha(shape),
                            work->rows + i * KILN_STRIP_FLOATS);
        for (size_t i = 0; i < rows; i++)
            sum_taps(call, work->rows + (i + p->radius) * KILN_STRIP_FLOATS, KILN_STRIP_FLOATS,
                     column_row(p, work, i) + first, KILN_STRIP_FLOATS);
    }
}

/* The unsharp mask for an image with alpha. `values` comes in as the blurred, alpha-weighted
 * pixels. Alpha itself is kept. */
KILN_INLINE void sharpen_weighed(const float *original, float *values, size_t count,
                                 uint32_t channels, float amount)
{
    for (size_t i = 0; i < count; i += 4) {
        kiln_pixel_vector pixel = kiln_pixel_get(original + i);
        kiln_pixel_vector sums = kiln_pixel_get(values + i);
        kiln_pixel_vector alphas = kiln_pixel_alphas(sums, channels);
        kiln_pixel_vector sharp = pixel + amount * (pixel - sums / alphas);
        sharp = kiln_pixel_select(alphas > 0.0F, sharp, pixel);
        kiln_pixel_put(values + i, kiln_pixel_with_alphas(sharp, pixel, channels));
    }
}

static void sharpen(struct kiln_shape piece, float amount, const float *restrict original,
                    float *restrict values)
{
    size_t count = kiln_row_samples(piece);
    if (piece.channels == 2)
        sharpen_weighed(original, values, count, 2, amount);
    else if (piece.channels == 4)
        sharpen_weighed(original, values, count, 4, amount);
    else
        for (size_t i = 0; i < count; i++)
            values[i] = kiln_unsharp(original[i], values[i], amount);
}

static void write_row(const struct kiln_blur_params *p, const struct kiln_cpu_call *call,
                      struct blur_scratch *work, uint32_t y)
{
    float *columns = column_row(p, work, y % BAND_ROWS);
    if (p->repeats_edge)
        kiln_repeat_margins(columns, p->shape.width, p->shape.channels * sizeof(float), p->radius);
    else
        kiln_mirror_margins(columns, p->shape, (int32_t)p->radius);
    struct kiln_shape piece = p->shape;
    for (uint32_t x = 0; x < p->shape.width; x += PIECE_PIXELS) {
        piece.width = (uint32_t)kiln_least((int32_t)(p->shape.width - x), PIECE_PIXELS);
        uint64_t offset = kiln_pixel_offset(p->shape, x, y);
        sum_taps(call, columns + (size_t)x * piece.channels, piece.channels, work->values,
                 kiln_row_samples(piece));
        if (p->sharpen) {
            kiln_row_load((const uint8_t *)call->buffers[0] + offset, work->original, piece);
            sharpen(piece, p->amount, work->original, work->values);
        } else if (kiln_has_alpha(piece)) {
            kiln_samples_divide_by_alpha(work->values, kiln_row_samples(piece), piece);
        }
        kiln_row_store((uint8_t *)call->buffers[2] + offset, work->values, piece);
    }
}

static void blur(const struct kiln_cpu_call *call)
{
    const struct kiln_blur_params p = *(const struct kiln_blur_params *)call->params;
    struct blur_scratch *work = memset(call->scratch, 0, kiln_blur_scratch_bytes(&p));
    for (uint32_t y = 0; y < p.shape.height && !kiln_should_stop(call->stop); y++) {
        if (y % BAND_ROWS == 0)
            sum_columns(&p, call, work, y);
        write_row(&p, call, work, y);
    }
}

KILN_CPU_KERNEL(blur);

extern const struct kiln_program kiln_program_blur;

const struct kiln_kernel kiln_kernel_blur = {
    "blur", &kiln_program_blur, {KILN_BLUR_GROUP, 1}, &blur_cpu};
