/* Works out what a GIF must store for each frame: the pixels that changed, and a palette for them.
 */
#ifndef KILN_CORE_CODECS_GIF_PAINTER_H
#define KILN_CORE_CODECS_GIF_PAINTER_H

#include "core/codecs/palette/palette.h"

/* For each pixel of the canvas. */
#define KILN_GIF_PAINTER_BYTES (2 * sizeof(uint32_t) + 2)

struct kiln_gif_palette {
    struct kiln_color_table table; /* the transparent index follows its colours, if there is room */
    double error;                  /* on the pixels that it was chosen for */
};

struct kiln_gif_painter {
    uint32_t width, height;
    uint32_t frames;
    bool may_clear; /* a later frame may need the transparent index in this one */

    /* The last frame. */
    struct kiln_rectangle area;
    uint8_t *indices; /* of the whole canvas, but set only in the area */
    struct kiln_gif_palette palette;
    bool has_own_palette; /* and not the first frame's */
    bool has_gaps;        /* pixels of the transparent index */

    struct kiln_gif_palette first_palette;
    uint32_t *source; /* the last frame's pixels, with 0 for transparent ones */
    uint32_t *shown;  /* what a viewer shows for them */
    uint8_t *strokes; /* what that frame did to each: enum stroke */
    uint32_t *row;
    struct kiln_census *census;
    struct kiln_mapper *mapper;
};

/* Starts zeroed. Destroy it whatever the outcome. False if memory runs out. */
KILN_MUST_CHECK bool kiln_gif_painter_create(struct kiln_gif_painter *painter,
                                             struct kiln_shape shape, uint32_t frames);
void kiln_gif_painter_destroy(struct kiln_gif_painter *painter);

/* Around the pixels that turn transparent in this next frame. Only disposal can make them so. */
struct kiln_rectangle kiln_gif_painter_find_vanishing(const struct kiln_gif_painter *painter,
                                                      const struct kiln_bitmap *pixels);

/* Paints the next frame, after the last one's disposal has cleared `cleared`, which may be empty.
 * False if memory runs out. */
KILN_MUST_CHECK bool kiln_gif_paint(struct kiln_gif_painter *painter,
                                    const struct kiln_bitmap *pixels,
                                    struct kiln_rectangle cleared);

#endif
