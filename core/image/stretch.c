#include "core/image/stretch.h"

#include <math.h>

#include "core/image/templates.h"
#include "kernels/levels/stretch.kernel.h"

void kiln_image_widen_range(struct kiln_stream *stream, struct kiln_image image, bool skips_hidden,
                            struct kiln_buffer *range)
{
    struct kiln_range_params p = {image.shape, skips_hidden && kiln_has_alpha(image.shape)};
    kiln_stream_launch(stream,
                       &(struct kiln_launch){
                           .kernel = &kiln_kernel_find_range,
                           .threads = {p.source.width * p.source.channels,
                                       (uint32_t)kiln_div_up(p.source.height, KILN_RANGE_ROWS)},
                           .params = &p,
                           .params_bytes = sizeof p,
                           .buffers = {{image.buffer}, {range}},
                       });
}

struct kiln_buffer *kiln_image_range(struct kiln_stream *stream, struct kiln_image image,
                                     bool skips_hidden)
{
    struct kiln_buffer *range = kiln_stream_buffer(stream, sizeof(struct kiln_sample_range));
    kiln_stream_fill(stream, range, 0, sizeof(struct kiln_sample_range));
    kiln_image_widen_range(stream, image, skips_hidden, range);
    return range;
}

struct kiln_image kiln_image_stretch(struct kiln_stream *stream, struct kiln_image image,
                                     const struct kiln_level_stretch *how)
{
    struct kiln_buffer *own = NULL;
    if (how->known) {
        own = kiln_stream_buffer(stream, sizeof *how->known);
        kiln_stream_upload(stream, own, 0, how->known, sizeof *how->known);
    } else if (isnan(how->min) || isnan(how->max)) {
        own = kiln_image_range(stream, image, how->skips_hidden);
    }
    struct kiln_stretch_params p = {image.shape, image.shape, how->min, how->max};
    p.target.depth = how->depth;
    return kiln_image_look_up(stream, &kiln_kernel_stretch, image, &p, sizeof p, own);
}
