#include "core/image/pyramid.h"

#include "kernels/pyramid/pyramid.h"

static struct kiln_image run_level(struct kiln_stream *stream, struct kiln_image image, bool up,
                                   uint32_t width, uint32_t height)
{
    struct kiln_shape source = image.shape;
    struct kiln_pyramid_params params = {
        .source = source,
        .target = {width, height, source.channels, source.depth},
        .opacity_scale = 1.0F / kiln_depth_max(source.depth),
    };
    uint32_t group_samples = up ? KILN_PYRAMID_UP_SAMPLES : KILN_PYRAMID_DOWN_SAMPLES;
    uint32_t across = (uint32_t)kiln_div_up(width * source.channels, group_samples);
    uint32_t down = (uint32_t)kiln_div_up(up ? source.height : height, KILN_PYRAMID_ROWS);
    struct kiln_image result = kiln_image_create(stream, params.target);
    kiln_stream_launch(stream,
                       &(struct kiln_launch){
                           .kernel = up ? &kiln_kernel_pyramid_up : &kiln_kernel_pyramid_down,
                           .threads = {across * KILN_PYRAMID_GROUP, down},
                           .params = &params,
                           .params_bytes = sizeof params,
                           .buffers = {{image.buffer, .sampled = true}, {result.buffer}},
                           .cpu_scratch_bytes = kiln_pyramid_scratch_bytes(&params),
                       });
    return result;
}

struct kiln_image kiln_image_pyramid_down(struct kiln_stream *stream, struct kiln_image image,
                                          uint32_t width, uint32_t height)
{
    return run_level(stream, image, false, width, height);
}

struct kiln_image kiln_image_pyramid_up(struct kiln_stream *stream, struct kiln_image image,
                                        uint32_t width, uint32_t height)
{
    return run_level(stream, image, true, width, height);
}
