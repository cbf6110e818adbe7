#include "kernels/features/scale_space.h"

static void load_base(const struct kiln_cpu_call *call)
{
    const struct kiln_base_params p = *(const struct kiln_base_params *)call->params;
    struct kiln_base_params of_bytes = p; /* a constant depth halves the usual case's work */
    of_bytes.image.depth = KILN_U8;
    const uint8_t *image = call->buffers[0];
    float *base = call->buffers[1];
    for (int32_t y = 0; y < (int32_t)p.space.height && !kiln_should_stop(call->stop); y++)
        for (int32_t x = 0; x < (int32_t)p.space.width; x++)
            *base++ = p.image.depth == KILN_U8 ? kiln_base_pixel(image, of_bytes, x, y)
                                               : kiln_base_pixel(image, p, x, y);
}

static void weigh_middle(float *restrict sums, const float *middle, float weight, size_t count)
{
    for (size_t x = 0; x < count; x++)
        sums[x] = weight * middle[x];
}

static void add_taps(float *restrict sums, const float *before, const float *after, float weight,
                     size_t count)
{
    for (size_t x = 0; x < count; x++)
        sums[x] += weight * (before[x] + after[x]);
}

/* Down the columns into `band`, which has margins, and then along it. */
static void blur_row(const struct kiln_octave_params *p, const float *source, int32_t level,
                     int32_t y, float *band, float *row)
{
    size_t width = p->octave.width;
    const float *weights = p->weights[level];
    int32_t radius = kiln_level_radius(level);
    weigh_middle(band, source + y * width, weights[0], width);
    for (int32_t tap = 1; tap <= radius; tap++)
        add_taps(band, source + kiln_mirror(y - tap, p->octave.height) * width,
                 source + kiln_mirror(y + tap, p->octave.height) * width, weights[tap], width);
    kiln_mirror_margins(band, (struct kiln_shape){p->octave.width, 1, 1, KILN_F32}, radius);
    weigh_middle(row, band, weights[0], width);
    for (int32_t tap = 1; tap <= radius; tap++)
        add_taps(row, band - tap, band + tap, weights[tap], width);
}

static size_t band_floats(const struct kiln_octave_params *p)
{
    return p->octave.width + 2 * KILN_MAX_LEVEL_RADIUS;
}

uint64_t kiln_blur_octave_scratch_bytes(const struct kiln_octave_params *p)
{
    uint64_t picked = p->source_step > 1 ? (uint64_t)p->octave.width * p->octave.height : 0;
    return (band_floats(p) + picked) * sizeof(float);
}

static void blur_octave(const struct kiln_cpu_call *call)
{
    const struct kiln_octave_params *p = call->params;
    const struct kiln_octave octave = p->octave;
    const float *source = (const float *)call->buffers[0] + p->source_start;
    float *band = (float *)call->scratch + KILN_MAX_LEVEL_RADIUS;
    if (p->source_step > 1) {
        float *picked = (float *)call->scratch + band_floats(p);
        for (size_t y = 0; y < octave.height; y++)
            for (size_t x = 0; x < octave.width; x++)
                picked[y * octave.width + x] = source[2 * (y * p->source_stride + x)];
        source = picked;
    }
    float *levels = call->buffers[1];
    for (size_t y = 0; y < octave.height && !kiln_should_stop(call->stop); y++)
        for (uint32_t level = 0; level < KILN_OCTAVE_LEVELS; level++)
            blur_row(p, source, (int32_t)level, (int32_t)y, band,
                     levels + kiln_level_start(octave, level) + y * octave.stride);
}

KILN_CPU_KERNEL(load_base);
KILN_CPU_KERNEL(blur_octave);

extern const struct kiln_program kiln_program_features;

const struct kiln_kernel kiln_kernel_load_base = {
    "load_base", &kiln_program_features, {KILN_BASE_GROUP_X, KILN_BASE_GROUP_Y}, &load_base_cpu};
const struct kiln_kernel kiln_kernel_blur_octave = {
    "blur_octave", &kiln_program_features, {KILN_OCTAVE_GROUP, 1}, &blur_octave_cpu};
