/* Composes an animation. GIF, WebP and APNG all store each frame as a *patch* on those before it.
 */
#ifndef KILN_CORE_CODECS_CANVAS_H
#define KILN_CORE_CODECS_CANVAS_H

#include "core/codecs/samples.h"

/* What becomes of a patch's area before the next is drawn. */
enum kiln_disposal {
    KILN_DISPOSAL_KEEP,
    KILN_DISPOSAL_CLEAR, /* to transparent: browsers ignore a file's background colour */
    KILN_DISPOSAL_RESTORE,
};

struct kiln_patch {
    struct kiln_rectangle area; /* inside the canvas */
    enum kiln_disposal disposal;
    bool blends; /* over what is there; else it replaces that */
    bool has_alpha;
    uint64_t duration_us;
};

/* Finds from the patches alone whether a frame can be transparent anywhere, as many opaque
 * animations use alpha only to let the frame before show. `hole` starts as the whole canvas. */
struct kiln_coverage {
    struct kiln_rectangle hole; /* that the next patch must fill */
    bool needs_alpha;
};

void kiln_coverage_add(struct kiln_coverage *coverage, const struct kiln_patch *patch);

/* Starts zeroed. Its depth is u8 or u16, and it has alpha if its coverage needs that. */
struct kiln_canvas {
    struct kiln_bitmap shown;
    struct kiln_bitmap saved; /* for a patch that restores */
    struct kiln_patch patch;  /* the one that is being drawn */
};

/* Disposes of the patch before. The first call makes a transparent canvas of that shape. */
KILN_MUST_CHECK enum kiln_status kiln_canvas_begin(struct kiln_canvas *canvas,
                                                   struct kiln_shape shape,
                                                   const struct kiln_patch *patch,
                                                   struct kiln_error *err);

/* Draws a row of the patch. It has the canvas's depth and colours, and always alpha. */
void kiln_canvas_draw_row(const struct kiln_canvas *canvas, uint32_t y, const uint8_t *row);

void kiln_canvas_destroy(struct kiln_canvas *canvas);

/* Of the pixels that kiln_canvas_draw_row takes. */
static inline struct kiln_shape kiln_patch_shape(struct kiln_shape canvas,
                                                 struct kiln_rectangle area)
{
    return (struct kiln_shape){area.width, area.height, canvas.channels > 2 ? 4 : 2, canvas.depth};
}

/* Between bitmaps of one shape. Clears the area if `from` is NULL. */
void kiln_copy_area(const struct kiln_bitmap *from, const struct kiln_bitmap *to,
                    struct kiln_rectangle area);

/* The smallest rectangle that holds both. One without width holds nothing. */
struct kiln_rectangle kiln_rectangle_join(struct kiln_rectangle a, struct kiln_rectangle b);

#endif
