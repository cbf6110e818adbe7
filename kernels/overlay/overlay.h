/* The "over" operator of Porter and Duff, "Compositing digital images" (1984), on straight alpha.
 */
#ifndef KILN_KERNELS_OVERLAY_OVERLAY_H
#define KILN_KERNELS_OVERLAY_OVERLAY_H

#include "kernels/transform/transform.h"

#define KILN_OVERLAY_GROUP_X 32
#define KILN_OVERLAY_GROUP_Y 8

/* The layer lies inside the base, and has its depth and colour channels, and alpha. Buffers: the
 * layer, and the base, which is changed in place. */
struct kiln_overlay_params {
    struct kiln_shape layer;
    struct kiln_shape base;
    uint32_t left, top;
    float opacity;
};

#ifdef KILN_HOST_COMPILER
#include "kernels/common/kernel.h"
extern const struct kiln_kernel kiln_kernel_overlay;
#endif

/* Whichever pixel cannot be seen takes no part, as it might be NaN. */
KILN_INLINE void kiln_overlay_pixel(struct kiln_overlay_params p, KILN_GLOBAL const uint8_t *over,
                                    KILN_GLOBAL uint8_t *under)
{
    uint32_t depth = p.base.depth;
    uint32_t colours = p.layer.channels - 1;
    float cover = kiln_opacity(kiln_sample_load(over, colours, depth), depth) * p.opacity;
    if (!(cover > 0.0F))
        return;
    float share = cover;
    if (kiln_has_alpha(p.base)) {
        float alpha =
            cover + kiln_opacity(kiln_sample_load(under, colours, depth), depth) * (1.0F - cover);
        kiln_sample_store(under, colours, depth, alpha * kiln_depth_max(depth));
        share = cover / alpha;
    }
    for (uint32_t c = 0; c < colours; c++) {
        float top = kiln_sample_load(over, c, depth);
        float blend = top * share + kiln_sample_load(under, c, depth) * (1.0F - share);
        kiln_sample_store(under, c, depth, share < 1.0F ? blend : top);
    }
}

#endif
