#include "kernels/common/gpu.h"
#include "kernels/draw/draw.h"

KILN_KERNEL(KILN_TRACE_GROUP, 1)
void trace_marks(struct kiln_draw_params p, KILN_GLOBAL const uint32_t *records,
                 KILN_GLOBAL const uint32_t *count, KILN_GLOBAL uint32_t *layer)
{
    uint32_t marks = kiln_mark_count(p, count);
    for (uint32_t i = get_group_id(0); i < marks; i += get_num_groups(0))
        kiln_trace_mark(p, records + p.first_word + (uint64_t)i * p.record_words, layer,
                        get_local_id(0), KILN_TRACE_GROUP);
}

KILN_KERNEL(KILN_INK_GROUP_X, KILN_INK_GROUP_Y)
void ink_marks(struct kiln_draw_params p, KILN_GLOBAL const uint32_t *layer,
               KILN_GLOBAL uint8_t *canvas)
{
    uint32_t x = get_global_id(0);
    uint32_t y = get_global_id(1);
    if (x < p.canvas.width && y < p.canvas.height)
        kiln_ink_pixel(p, layer[(uint64_t)y * p.canvas.width + x],
                       canvas + kiln_pixel_offset(p.canvas, x, y));
}
