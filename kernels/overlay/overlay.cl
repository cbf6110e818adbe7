#include "kernels/common/gpu.h"
#include "kernels/overlay/overlay.h"

KILN_KERNEL(KILN_OVERLAY_GROUP_X, KILN_OVERLAY_GROUP_Y)
void overlay(struct kiln_overlay_params p, KILN_GLOBAL const uint8_t *layer,
             KILN_GLOBAL uint8_t *base)
{
    uint32_t x = get_global_id(0);
    uint32_t y = get_global_id(1);
    if (x < p.layer.width && y < p.layer.height)
        kiln_overlay_pixel(p, layer + kiln_pixel_offset(p.layer, x, y),
                           base + kiln_pixel_offset(p.base, p.left + x, p.top + y));
}
