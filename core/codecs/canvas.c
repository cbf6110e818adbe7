#include "core/codecs/canvas.h"

#include <string.h>

struct kiln_rectangle kiln_rectangle_join(struct kiln_rectangle a, struct kiln_rectangle b)
{
    if (a.width == 0 || b.width == 0)
        return a.width == 0 ? b : a;
    uint32_t x = KILN_MIN(a.x, b.x);
    uint32_t y = KILN_MIN(a.y, b.y);
    return (struct kiln_rectangle){x, y, KILN_MAX(a.x + a.width, b.x + b.width) - x,
                                   KILN_MAX(a.y + a.height, b.y + b.height) - y};
}

void kiln_coverage_add(struct kiln_coverage *coverage, const struct kiln_patch *patch)
{
    struct kiln_rectangle both = kiln_rectangle_join(coverage->hole, patch->area);
    bool fills_hole =
        !patch->has_alpha && both.width == patch->area.width && both.height == patch->area.height;
    coverage->needs_alpha |=
        (coverage->hole.width > 0 && !fills_hole) || (patch->has_alpha && !patch->blends);
    if (patch->disposal == KILN_DISPOSAL_KEEP)
        coverage->hole = (struct kiln_rectangle){0};
    else if (patch->disposal == KILN_DISPOSAL_CLEAR)
        coverage->hole = patch->area;
}

void kiln_copy_area(const struct kiln_bitmap *from, const struct kiln_bitmap *to,
                    struct kiln_rectangle area)
{
    size_t bytes = (size_t)area.width * kiln_pixel_bytes(to->shape);
    for (uint32_t y = area.y; y < area.y + area.height; y++) {
        uint64_t offset = kiln_pixel_offset(to->shape, area.x, y);
        if (from)
            memcpy(to->pixels + offset, from->pixels + offset, bytes);
        else
            memset(to->pixels + offset, 0, bytes);
    }
}

enum kiln_status kiln_canvas_begin(struct kiln_canvas *canvas, struct kiln_shape shape,
                                   const struct kiln_patch *patch, struct kiln_error *err)
{
    bool is_first = !canvas->shown.pixels;
    if (is_first && kiln_bitmap_create(shape, &canvas->shown, err) != KILN_OK)
        return err->status;
    if (is_first)
        kiln_copy_area(NULL, &canvas->shown, kiln_whole_area(shape));
    else if (canvas->patch.disposal != KILN_DISPOSAL_KEEP)
        kiln_copy_area(canvas->patch.disposal == KILN_DISPOSAL_RESTORE ? &canvas->saved : NULL,
                       &canvas->shown, canvas->patch.area);
    canvas->patch = *patch;
    canvas->patch.blends &= !is_first;
    if (patch->disposal != KILN_DISPOSAL_RESTORE)
        return KILN_OK;
    if (!canvas->saved.pixels && kiln_bitmap_create(shape, &canvas->saved, err) != KILN_OK)
        return err->status;
    kiln_copy_area(&canvas->shown, &canvas->saved, patch->area);
    return KILN_OK;
}

static uint32_t load_sample(const uint8_t *pixel, size_t channel, size_t bytes)
{
    return bytes == 1 ? pixel[channel] : pixel[2 * channel] | (uint32_t)pixel[2 * channel + 1] << 8;
}

static void store_sample(uint8_t *pixel, size_t channel, size_t bytes, uint64_t value)
{
    memcpy(pixel + channel * bytes, &value, bytes);
}

/* Porter and Duff's "over", for straight alpha that is not zero. */
static void blend_pixel(struct kiln_shape shape, const uint8_t *over, uint8_t *under)
{
    size_t bytes = kiln_sample_bytes(shape.depth);
    size_t colors = shape.channels > 2 ? 3 : 1;
    uint64_t full = bytes == 1 ? UINT8_MAX : UINT16_MAX;
    uint64_t alpha = load_sample(over, colors, bytes);
    uint64_t above = alpha * full;
    uint64_t below =
        (kiln_has_alpha(shape) ? load_sample(under, colors, bytes) : full) * (full - alpha);
    uint64_t total = above + below;
    for (size_t c = 0; c < colors; c++)
        store_sample(under, c, bytes,
                     (load_sample(over, c, bytes) * above + load_sample(under, c, bytes) * below +
                      total / 2) /
                         total);
    if (kiln_has_alpha(shape))
        store_sample(under, colors, bytes, (total + full / 2) / full);
}

void kiln_canvas_draw_row(const struct kiln_canvas *canvas, uint32_t y, const uint8_t *row)
{
    struct kiln_shape shape = canvas->shown.shape;
    struct kiln_rectangle area = canvas->patch.area;
    size_t bytes = kiln_sample_bytes(shape.depth);
    size_t channels = kiln_patch_shape(shape, area).channels;
    size_t pixel_bytes = kiln_pixel_bytes(shape);
    uint32_t full = bytes == 1 ? UINT8_MAX : UINT16_MAX;
    uint8_t *to = canvas->shown.pixels + kiln_pixel_offset(shape, area.x, area.y + y);
    for (uint32_t x = 0; x < area.width; x++, row += channels * bytes, to += pixel_bytes) {
        uint32_t alpha = canvas->patch.blends ? load_sample(row, channels - 1, bytes) : full;
        if (alpha == full)
            memcpy(to, row, pixel_bytes);
        else if (alpha > 0)
            blend_pixel(shape, row, to);
    }
}

void kiln_canvas_destroy(struct kiln_canvas *canvas)
{
    kiln_bitmap_destroy(&canvas->shown);
    kiln_bitmap_destroy(&canvas->saved);
}
