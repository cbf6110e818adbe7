#include "kernels/overlay/overlay.h"

KILN_INLINE void blend_region(struct kiln_overlay_params p, const struct kiln_cpu_call *call)
{
    for (uint32_t y = 0; y < p.layer.height; y++) {
        const uint8_t *restrict over =
            (const uint8_t *)call->buffers[0] + kiln_row_offset(p.layer, y);
        uint8_t *restrict under =
            (uint8_t *)call->buffers[1] + kiln_pixel_offset(p.base, p.left, p.top + y);
        for (size_t x = 0; x < p.layer.width; x++)
            kiln_overlay_pixel(p, over + x * kiln_pixel_bytes(p.layer),
                               under + x * kiln_pixel_bytes(p.base));
    }
}

static void overlay(const struct kiln_cpu_call *call)
{
    struct kiln_overlay_params p = *(const struct kiln_overlay_params *)call->params;
    /* Photos get a copy of the loops in which their shape is constant. */
    if (p.base.depth == KILN_U8 && p.base.channels == 3) {
        p.layer = (struct kiln_shape){p.layer.width, p.layer.height, 4, KILN_U8};
        blend_region(p, call);
    } else {
        blend_region(p, call);
    }
}

KILN_CPU_KERNEL(overlay);

extern const struct kiln_program kiln_program_overlay;

const struct kiln_kernel kiln_kernel_overlay = {
    "overlay", &kiln_program_overlay, {KILN_OVERLAY_GROUP_X, KILN_OVERLAY_GROUP_Y}, &overlay_cpu};
