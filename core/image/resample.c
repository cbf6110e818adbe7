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
            .cpu_scratch_bytes = kiln_resample_scratch_bytes(params),
        });
    return result;
}

/* The vertical pass reads memory best, so it takes the larger share of a shrink by going first.
 * The two possible intermediates multiply to source times target, so when that one is larger than
 * both images, the other is smaller than both. */
struct kiln_shape kiln_resample_between(struct kiln_shape source, uint32_t width, uint32_t height)
{
    uint64_t largest = KILN_MAX((uint64_t)source.width * source.height, (uint64_t)width * height);
    if ((uint64_t)source.width * height <= largest)
        return (struct kiln_shape){source.width, height, source.channels, KILN_F32};
    return (struct kiln_shape){width, source.height, source.channels, KILN_F32};
}

struct kiln_image kiln_image_resample(struct kiln_stream *stream, struct kiln_image image,
                                      const struct kiln_resampling *resampling)
{
    struct kiln_shape source = image.shape;
    struct kiln_shape target = {resampling->width, resampling->height, source.channels,
                                source.depth};

    struct kiln_shape between = kiln_resample_between(source, target.width, target.height);
    bool vertical_first = between.width == source.width && between.height == target.height;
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
