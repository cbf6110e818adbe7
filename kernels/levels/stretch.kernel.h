/* Maps a range of samples to black and white. `data` is the image's struct kiln_sample_range, if
 * either end is NaN and so stands for the image's own. Alpha only changes depth. */
#include "kernels/common/lookup_template.h"
#include "kernels/levels/range.h"

struct kiln_stretch_params {
    struct kiln_shape source, target;
    float min, max;
};

KILN_INLINE float kiln_stretch_unit(struct kiln_stretch_params p,
                                    KILN_GLOBAL const struct kiln_sample_range *own, float value)
{
    bool has_min = p.min == p.min;
    bool has_max = p.max == p.max;
    /* All are halved, so that no difference overflows. */
    float start = 0.5F * (has_min ? p.min : kiln_range_least(own));
    float span = 0.5F * (has_max ? p.max : kiln_range_greatest(own)) - start;
    if (span > 0.0F)
        return (0.5F * value - start) / span;
    /* The image is flat, or lies wholly beyond the end that was given. */
    if (has_min || has_max)
        return value != value ? value : (has_min ? value > p.min : value >= p.max) ? 1.0F : 0.0F;
    return kiln_unit_from_sample(value, p.source.depth);
}

KILN_INLINE float kiln_stretch_sample(struct kiln_stretch_params p, KILN_GLOBAL const uint8_t *data,
                                      float value, bool is_alpha)
{
    uint32_t depth = p.target.depth;
    if (is_alpha)
        return depth == p.source.depth
                   ? value
                   : kiln_opacity(value, p.source.depth) * kiln_depth_max(depth);
    float unit = kiln_stretch_unit(p, (KILN_GLOBAL const struct kiln_sample_range *)data, value);
    unit = unit < 0.0F ? 0.0F : unit;
    return kiln_sample_from_unit(unit > 1.0F ? 1.0F : unit, depth);
}

KILN_LOOKUP_KERNEL(stretch);
