/* Maps grey to 8-bit grey, by a threshold or by a table of 256 bytes. Alpha only changes depth. */
#include "kernels/common/lookup_template.h"

struct kiln_curve_apply_params {
    struct kiln_shape source, target;
    uint32_t has_table; /* only for a u8 source */
    float threshold;
    uint32_t invert;
};

KILN_INLINE float kiln_curve_apply_sample(struct kiln_curve_apply_params p,
                                          KILN_GLOBAL const uint8_t *table, float value,
                                          bool is_alpha)
{
    if (is_alpha)
        return kiln_opacity(value, p.source.depth) * 255.0F;
    float level = p.has_table ? (float)table[(int32_t)value] : value > p.threshold ? 255.0F : 0.0F;
    return p.invert ? 255.0F - level : level;
}

KILN_LOOKUP_KERNEL(curve_apply);
