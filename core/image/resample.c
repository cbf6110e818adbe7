#include "core/image/resample.h"

static struct kiln_image run_pass(struct kiln_stream *stream, struct kiln_image image,
                                  const struct kiln_resampling *resampling, bool vertical,
                                  const struct kiln_resample_params *params)
{
    struct kiln_buffer *table =
        kiln_stream_table(stream, vertical ? &resampling->vertical : &resampling->horizontal);
    struct kiln_image result = kiln_image_create(stream, params->target);
    uint32_t samples = result.shape.width * result.shape.channels;
    kiln_stream_launch(
        stream,
        &(struct kiln_launch){
            .kernel = vertical ? &kiln_kernel_resample_vertical : &kiln_kernel_resample_horizontal,
            .threads = {vertical ? (samples + 3) / 4 : samples, result.shape.height},
            .params = params,
            .params_bytes = sizeof *params,
            .buffers = {{image.buffer, .sampled = true}, {table}, {result.buffer}},
            .cpu_scratch_bytes = kiln_resample_scratch_bytes(params->source),
        });
    return result;
}

/* The vertical pass reads memory best, so it takes the larger share of a shrink by going first.
 * The two possible intermediates multiply to source times target, so when that one is larger than
 * both images, the other is smaller than both. */
struct kiln_shape kiln_resample_between(struct kiln_shape source, uint32_t width, uint32_t height)
{
    uint64_t largest = KILN_MAX(kiln_shape_pixels(source), (uint64_t)width * height);
    if ((uint64_t)source.width * height <= largest)
        return (struct kiln_shape){source.width, height, source.channels, KILN_F32};
    return (struct kiln_shape){width, source.height, source.channels, KILN_F32};
}

static uint32_t max_taps(const struct kiln_table *table, uint32_t outputs)
{
    return (uint32_t)((table->bytes / outputs - sizeof(struct kiln_taps)) / sizeof(float));
}

/* How many pixels of a target row can share a tile. 0 if the filter is too wide to gain by it. */
static uint32_t pixels_per_tile(struct kiln_shape source, const struct kiln_resampling *resampling)
{
    uint64_t outputs = resampling->width;
    uint64_t taps = max_taps(&resampling->horizontal, resampling->width);
    uint64_t room = (KILN_RESAMPLE_TILE_SAMPLES - (KILN_QUAD_BYTES - 1)) / source.channels;
    if (2 * taps > room)
        return 0;
    uint64_t pixels = 1 + (room - taps - 1) * outputs / source.width;
    /* An enlargement would otherwise leave too few groups. */
    return (uint32_t)KILN_MIN(pixels, 2 * KILN_RESAMPLE_TILE_SAMPLES / source.channels);
}

static struct kiln_image run_tiles(struct kiln_stream *stream, struct kiln_image image,
                                   const struct kiln_resampling *resampling,
                                   const struct kiln_resample_tile_params *params)
{
    struct kiln_buffer *down = kiln_stream_table(stream, &resampling->vertical);
    struct kiln_buffer *across = kiln_stream_table(stream, &resampling->horizontal);
    struct kiln_image result = kiln_image_create(stream, params->target);
    uint32_t groups = (uint32_t)kiln_div_up(result.shape.width, params->group_pixels);
    kiln_stream_launch(stream, &(struct kiln_launch){
                                   .kernel = &kiln_kernel_resample_tile,
                                   .threads = {groups * KILN_RESAMPLE_GROUP_X, result.shape.height},
                                   .params = params,
                                   .params_bytes = sizeof *params,
                                   .buffers = {{image.buffer, .sampled = true, .by_quads = true},
                                               {down},
                                               {across},
                                               {result.buffer}},
                                   .cpu_scratch_bytes = kiln_resample_scratch_bytes(params->source),
                               });
    return result;
}

struct kiln_image kiln_image_resample(struct kiln_stream *stream, struct kiln_image image,
                                      const struct kiln_resampling *resampling)
{
    struct kiln_shape source = image.shape;
    struct kiln_shape target = {resampling->width, resampling->height, source.channels,
                                source.depth};

    struct kiln_shape between = kiln_resample_between(source, target.width, target.height);
    bool vertical_first = between.width == source.width && between.height == target.height;
    bool on_gpu = kiln_stream_device(stream)->runs_gpu_kernels;
    struct kiln_resample_tile_params tiles = {
        .source = source,
        .target = target,
        .max_taps_down = max_taps(&resampling->vertical, target.height),
        .max_taps_across = max_taps(&resampling->horizontal, target.width),
        .group_pixels = on_gpu ? pixels_per_tile(source, resampling) : target.width,
    };
    if (vertical_first && tiles.group_pixels > 0)
        return run_tiles(stream, image, resampling, &tiles);

    bool alpha = kiln_has_alpha(source);
    struct kiln_image half =
        run_pass(stream, image, resampling, vertical_first,
                 &(struct kiln_resample_params){source, between, .weigh_by_alpha = alpha});
    struct kiln_image result =
        run_pass(stream, half, resampling, !vertical_first,
                 &(struct kiln_resample_params){between, target, .divide_by_alpha = alpha});
    kiln_stream_release(stream, half.buffer);
    return result;
}
