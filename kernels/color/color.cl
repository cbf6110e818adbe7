#include "kernels/color/color.h"
#include "kernels/common/gpu.h"

KILN_KERNEL(KILN_COLOR_GROUP_X, KILN_COLOR_GROUP_Y)
void convert_colors(struct kiln_color_params p, KILN_GLOBAL const uint8_t *source,
                    KILN_GLOBAL const float *from, KILN_GLOBAL const float *to,
                    KILN_GLOBAL uint8_t *target)
{
    uint32_t x = get_global_id(0);
    uint32_t y = get_global_id(1);
    if (x >= p.target.width || y >= p.target.height)
        return;
    struct kiln_rgba pixel;
    kiln_rgba_load(source + kiln_pixel_offset(p.source, x, y), p.source.channels, p.source.depth,
                   &pixel);
    float color[3] = {kiln_color_unit(pixel.red, p.source.depth),
                      kiln_color_unit(pixel.green, p.source.depth),
                      kiln_color_unit(pixel.blue, p.source.depth)};
    kiln_color_convert(p, from, to, color);
    pixel.red = kiln_sample_from_unit(color[0], p.target.depth);
    pixel.green = kiln_sample_from_unit(color[1], p.target.depth);
    pixel.blue = kiln_sample_from_unit(color[2], p.target.depth);
    pixel.alpha *= kiln_color_alpha_scale(p);
    kiln_rgba_store(target + kiln_pixel_offset(p.target, x, y), p.target.channels, p.target.depth,
                    pixel);
}
