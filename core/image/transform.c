#include "core/image/transform.h"

#include <math.h>

#include "core/image/templates.h"
#include "kernels/transform/convert.kernel.h"
#include "kernels/transform/transform.h"

static float depth_range(uint32_t depth)
{
    return kiln_depth_max(depth) - kiln_depth_min(depth);
}

void kiln_color_levels(struct kiln_color color, enum kiln_depth depth, float levels[3])
{
    const uint8_t whole[] = {color.red, color.green, color.blue};
    float steps = depth == KILN_F32 ? KILN_COLOR_FRACTIONS : depth_range(depth) / 255; /* a level */
    for (size_t c = 0; c < KILN_COUNT(whole); c++) {
        float fraction = depth == KILN_U8 ? 0 : (float)color.fractions[c] / KILN_COLOR_FRACTIONS;
        levels[c] = (float)whole[c] + rintf(fraction * steps) / steps;
    }
}

void kiln_color_samples(struct kiln_color color, struct kiln_shape shape,
                        float samples[KILN_MAX_CHANNELS])
{
    float levels[KILN_MAX_CHANNELS] = {0};
    kiln_color_levels(color, shape.depth, levels);
    if (shape.channels < 3 && !kiln_color_is_gray(color))
        levels[0] = kiln_luma(color.red, color.green, color.blue, KILN_U8);
    for (uint32_t c = 0; c < KILN_MAX_CHANNELS; c++)
        samples[c] = levels[c] * depth_range(shape.depth) / 255.0F + kiln_depth_min(shape.depth);
    if (kiln_has_alpha(shape))
        samples[shape.channels - 1] = (float)color.alpha * kiln_depth_max(shape.depth) / 255.0F;
}

static bool stays_inside(int32_t origin, int32_t step, uint32_t count, uint32_t size)
{
    int64_t last = origin + (int64_t)step * (count - 1);
    return KILN_MIN(origin, last) >= 0 && KILN_MAX(origin, last) < size;
}

static struct kiln_image remap(struct kiln_stream *stream, struct kiln_image image,
                               const struct kiln_remap_params *params)
{
    struct kiln_shape shape = params->target;
    struct kiln_image result = kiln_image_create(stream, shape);
    struct kiln_launch launch = {
        .kernel = &kiln_kernel_remap,
        .threads = {kiln_stride_bytes(shape) / 4, shape.height},
        .params = params,
        .params_bytes = sizeof *params,
        .buffers = {{image.buffer, .sampled = true}, {result.buffer}},
    };
    if (params->across_y == 0 &&
        stays_inside(params->origin_x, params->across_x, shape.width, image.shape.width) &&
        stays_inside(params->origin_y, params->down_y, shape.height, image.shape.height)) {
        launch.kernel = &kiln_kernel_remap_rows;
        launch.threads[0] = (uint32_t)kiln_div_up(kiln_stride_bytes(shape), KILN_REMAP_ROWS_BYTES) *
                            launch.kernel->group[0];
        launch.threads[1] =
            (uint32_t)kiln_div_up(shape.height, KILN_REMAP_ROWS) * launch.kernel->group[1];
        launch.buffers[0].by_quads = true;
    }
    kiln_stream_launch(stream, &launch);
    return result;
}

struct kiln_shape kiln_shape_orient(struct kiln_shape shape, enum kiln_orientation orientation)
{
    if (orientation < KILN_TRANSPOSE)
        return shape;
    return (struct kiln_shape){shape.height, shape.width, shape.channels, shape.depth};
}

/* For each orientation: the (x, y) step in the source for one pixel across the result, then for one
 * pixel down it. */
static const int8_t orientation_steps[][4] = {
    [KILN_UPRIGHT] = {1, 0, 0, 1},      [KILN_MIRROR_HORIZONTAL] = {-1, 0, 0, 1},
    [KILN_TURN_180] = {-1, 0, 0, -1},   [KILN_MIRROR_VERTICAL] = {1, 0, 0, -1},
    [KILN_TRANSPOSE] = {0, 1, 1, 0},    [KILN_TURN_90_CLOCKWISE] = {0, -1, 1, 0},
    [KILN_TRANSVERSE] = {0, -1, -1, 0}, [KILN_TURN_270_CLOCKWISE] = {0, 1, -1, 0},
};

bool kiln_orientation_reverses_x(enum kiln_orientation orientation)
{
    return orientation_steps[orientation][0] + orientation_steps[orientation][1] < 0;
}

bool kiln_orientation_reverses_y(enum kiln_orientation orientation)
{
    return orientation_steps[orientation][2] + orientation_steps[orientation][3] < 0;
}

static struct kiln_image reorient(struct kiln_stream *stream, struct kiln_image image,
                                  enum kiln_orientation orientation)
{
    const int8_t *step = orientation_steps[orientation];
    struct kiln_remap_params params = {
        .source = image.shape,
        .target = kiln_shape_orient(image.shape, orientation),
        .origin_x = step[0] + step[2] < 0 ? (int32_t)image.shape.width - 1 : 0,
        .origin_y = step[1] + step[3] < 0 ? (int32_t)image.shape.height - 1 : 0,
        .across_x = (int32_t)step[0],
        .across_y = (int32_t)step[1],
        .down_x = (int32_t)step[2],
        .down_y = (int32_t)step[3],
    };
    return remap(stream, image, &params);
}

struct kiln_image kiln_image_orient(struct kiln_stream *stream, struct kiln_image image,
                                    enum kiln_orientation orientation)
{
    return orientation == KILN_UPRIGHT ? image : reorient(stream, image, orientation);
}

struct kiln_image kiln_image_copy(struct kiln_stream *stream, struct kiln_image image)
{
    return reorient(stream, image, KILN_UPRIGHT);
}

struct kiln_image kiln_image_window(struct kiln_stream *stream, struct kiln_image image,
                                    const struct kiln_window *window)
{
    struct kiln_shape shape = image.shape;
    if (window->x == 0 && window->y == 0 && window->width == shape.width &&
        window->height == shape.height)
        return image;
    struct kiln_remap_params params = {
        .source = shape,
        .target = {window->width, window->height, shape.channels, shape.depth},
        .origin_x = window->x,
        .origin_y = window->y,
        .across_x = 1,
        .down_y = 1,
    };
    float background[KILN_MAX_CHANNELS];
    kiln_color_samples(window->background, shape, background);
    for (uint32_t c = 0; c < shape.channels; c++)
        params.background_bits[c] = kiln_sample_round(background[c], shape.depth);
    return remap(stream, image, &params);
}

struct kiln_image kiln_image_convert(struct kiln_stream *stream, struct kiln_image image,
                                     uint32_t channels, enum kiln_depth depth,
                                     const struct kiln_color *background)
{
    struct kiln_shape shape = image.shape;
    if (channels == shape.channels && depth == shape.depth)
        return image;
    struct kiln_convert_params params = {
        .source = shape,
        .target = {shape.width, shape.height, channels, depth},
        .to_gray = shape.channels >= 3 && channels < 3,
        .changes_depth = depth != shape.depth,
        .source_black = kiln_depth_min(shape.depth),
        /* Only dividing makes white exactly 1. */
        .divisor = depth == KILN_F32 ? depth_range(shape.depth) : 1,
        .scale = depth == KILN_F32 ? 1 : depth_range(depth) / depth_range(shape.depth),
        .target_black = kiln_depth_min(depth),
        .source_opaque = kiln_depth_max(shape.depth),
        .target_opaque = kiln_depth_max(depth),
    };
    if (background && kiln_has_alpha(shape) && !kiln_has_alpha(params.target)) {
        float samples[KILN_MAX_CHANNELS];
        shape.channels = channels;
        kiln_color_samples(*background, shape, samples);
        params.flatten = true;
        for (uint32_t c = 0; c < KILN_COUNT(params.background); c++)
            params.background[c] = samples[c];
    }
    bool cpu_bytes =
        shape.depth == KILN_U8 && depth == KILN_U8 && !kiln_stream_device(stream)->runs_gpu_kernels;
    return kiln_image_compute(stream, cpu_bytes ? &kiln_kernel_convert_bytes : &kiln_kernel_convert,
                              image, &params, sizeof params);
}

struct kiln_image kiln_image_with_channels(struct kiln_stream *stream, struct kiln_image image,
                                           uint32_t channels)
{
    return kiln_image_convert(stream, image, channels, image.shape.depth, NULL);
}

struct kiln_image kiln_image_gray(struct kiln_stream *stream, struct kiln_image image)
{
    return kiln_image_with_channels(stream, image, 1);
}

static struct kiln_image splice_channels(struct kiln_stream *stream, struct kiln_image image,
                                         struct kiln_image band, uint32_t first, uint32_t count)
{
    struct kiln_splice_params params = {image.shape, band.shape, image.shape, first};
    params.target.channels = count;
    struct kiln_image result = kiln_image_create(stream, params.target);
    kiln_stream_launch(stream, &(struct kiln_launch){
                                   .kernel = &kiln_kernel_splice,
                                   .threads = {image.shape.width * count, image.shape.height},
                                   .params = &params,
                                   .params_bytes = sizeof params,
                                   .buffers = {{image.buffer}, {band.buffer}, {result.buffer}},
                               });
    return result;
}

struct kiln_image kiln_image_take_channels(struct kiln_stream *stream, struct kiln_image image,
                                           uint32_t first, uint32_t count)
{
    return splice_channels(stream, image, image, first, count);
}

struct kiln_image kiln_image_add_channel(struct kiln_stream *stream, struct kiln_image image,
                                         struct kiln_image band)
{
    return splice_channels(stream, image, band, 0, image.shape.channels + 1);
}
