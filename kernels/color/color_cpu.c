/* Each step of kiln_color_convert is a loop of its own over a run of pixels, so that the steps
 * which read no table vectorise. */
#include "kernels/color/color.h"
#include "kernels/common/planes.h"

/* Runs the statement for each pixel, whose red, green and blue are in `color`. */
#define FOR_EACH_COLOR(planes, count, statement)                                                   \
    for (size_t i = 0; i < (count); i++) {                                                         \
        float color[3] = {(planes)->red[i], (planes)->green[i], (planes)->blue[i]};                \
        statement;                                                                                 \
        (planes)->red[i] = color[0];                                                               \
        (planes)->green[i] = color[1];                                                             \
        (planes)->blue[i] = color[2];                                                              \
    }

static float *plane_at(struct kiln_planes *planes, size_t channel)
{
    return channel == 0 ? planes->red : channel == 1 ? planes->green : planes->blue;
}

static void decode_plane(const struct kiln_color_params *p, const float *restrict curve,
                         float *restrict plane, size_t count)
{
    uint32_t depth = p->source.depth;
    for (size_t i = 0; i < count; i++)
        plane[i] = kiln_color_unit(plane[i], depth);
    if (p->from.model == KILN_MODEL_CURVES)
        for (size_t i = 0; i < count; i++)
            plane[i] = kiln_curve_at(curve, plane[i]);
    else if (p->from.model == KILN_MODEL_SRGB)
        for (size_t i = 0; i < count; i++)
            plane[i] = kiln_srgb_to_linear(plane[i]);
}

/* As kiln_curve_find, but the searches go in step, so that none waits for its own last load. */
static void find_all(const float *restrict curve, float *restrict plane, size_t count)
{
    int32_t indices[KILN_PLANE_PIXELS] = {0};
    for (int32_t step = KILN_CURVE_FIRST_STEP; step > 0; step /= 2)
        for (size_t i = 0; i < count; i++)
            indices[i] = kiln_curve_step(curve, plane[i], indices[i], step);
    for (size_t i = 0; i < count; i++)
        plane[i] = kiln_curve_finish(curve, plane[i], indices[i]);
}

static void encode_plane(const struct kiln_color_params *p, const float *restrict curve,
                         float *restrict plane, size_t count)
{
    if (p->to.model == KILN_MODEL_CURVES)
        find_all(curve, plane, count);
    else
        for (size_t i = 0; i < count; i++)
            plane[i] = kiln_srgb_from_linear(plane[i]);
    uint32_t depth = p->target.depth;
    for (size_t i = 0; i < count; i++)
        plane[i] = kiln_sample_from_unit(plane[i], depth);
}

static void mix_channels(struct kiln_color_params p, const float *restrict grid,
                         struct kiln_planes *restrict planes, size_t count)
{
    if (p.from.model == KILN_MODEL_GRID)
        FOR_EACH_COLOR(planes, count, kiln_grid_at(grid, color))
    if (p.from.model == KILN_MODEL_CURVES)
        FOR_EACH_COLOR(planes, count, kiln_color_multiply(p.from, color))
    if (p.from.is_hlg)
        FOR_EACH_COLOR(planes, count, kiln_color_raise_luminance(color, KILN_HLG_GAMMA))
    if (p.tone.peak > 0.0F)
        FOR_EACH_COLOR(planes, count, kiln_color_map_tone(p.tone, color))
    if (p.to.is_hlg)
        FOR_EACH_COLOR(planes, count, kiln_color_raise_luminance(color, 1.0F / KILN_HLG_GAMMA))
    if (p.to.model == KILN_MODEL_CURVES)
        FOR_EACH_COLOR(planes, count, kiln_color_multiply(p.to, color))
}

static const float *curve_of(struct kiln_color_side side, const float *table, size_t channel)
{
    return side.model == KILN_MODEL_CURVES ? table + channel * KILN_CURVE_POINTS : NULL;
}

static void convert_run(const struct kiln_cpu_call *call, struct kiln_planes *planes, size_t count)
{
    const struct kiln_color_params *p = call->params;
    for (size_t c = 0; c < 3; c++)
        decode_plane(p, curve_of(p->from, call->buffers[1], c), plane_at(planes, c), count);
    mix_channels(*p, call->buffers[1], planes, count);
    for (size_t c = 0; c < (p->target.channels < 3 ? 1 : 3); c++)
        encode_plane(p, curve_of(p->to, call->buffers[2], c), plane_at(planes, c), count);
    float alpha_scale = kiln_color_alpha_scale(*p);
    for (size_t i = 0; i < count; i++)
        planes->alpha[i] *= alpha_scale;
}

static void convert_colors(const struct kiln_cpu_call *call)
{
    const struct kiln_color_params *p = call->params;
    struct kiln_planes planes;
    for (uint32_t y = 0; y < p->target.height && !kiln_should_stop(call->stop); y++) {
        for (uint32_t x = 0; x < p->target.width; x += KILN_PLANE_PIXELS) {
            struct kiln_plane_run in = kiln_plane_run_at(call, 0, p->source, x, y);
            struct kiln_plane_run out = kiln_plane_run_at(call, 3, p->target, x, y);
            kiln_planes_load(&planes, &in);
            convert_run(call, &planes, out.count);
            kiln_planes_store(&planes, &out);
        }
    }
}

KILN_CPU_KERNEL(convert_colors);

extern const struct kiln_program kiln_program_color;

const struct kiln_kernel kiln_kernel_convert_colors = {"convert_colors",
                                                       &kiln_program_color,
                                                       {KILN_COLOR_GROUP_X, KILN_COLOR_GROUP_Y},
                                                       &convert_colors_cpu};
