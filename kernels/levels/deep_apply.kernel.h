/* Maps deep grey to 8-bit grey, by a struct kiln_deep_curve. Alpha only changes depth. */
#include "kernels/common/lookup_template.h"
#include "kernels/levels/deep.h"

struct kiln_deep_apply_params {
    struct kiln_shape source, target;
    uint32_t kind;   /* enum kiln_curve_kind */
    uint32_t invert; /* only for a threshold */
};

KILN_INLINE float kiln_deep_apply_sample(struct kiln_deep_apply_params p,
                                         KILN_GLOBAL const uint8_t *data, float value,
                                         bool is_alpha)
{
    if (is_alpha)
        return kiln_opacity(value, p.source.depth) * 255.0F;
    KILN_GLOBAL const struct kiln_deep_curve *curve =
        (KILN_GLOBAL const struct kiln_deep_curve *)data;
    uint32_t level = kiln_deep_level(kiln_deep_scale_of(curve), value, p.source.depth);
    if (p.kind == KILN_CURVE_OTSU)
        return (level > curve->threshold) != (p.invert != 0) ? 255.0F : 0.0F;
    return (float)curve->table[level];
}

KILN_LOOKUP_KERNEL(deep_apply);
