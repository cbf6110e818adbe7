/* Draws an analysis's results from a list that stays on the device. Marks are antialiased, have a
 * dark outline, and grow with the canvas. The picture does not depend on the list's order. */
#ifndef KILN_CORE_IMAGE_DRAW_H
#define KILN_CORE_IMAGE_DRAW_H

#include "core/image/transform.h"
#include "kernels/draw/draw.h"

/* A record is 32-bit words. It starts with x and y; for a line, an arrow or a dial, the other end's
 * x and y follow, and for a box, those of its bottom right pixel. Marks are clipped to the canvas,
 * and one with NaN or infinity is left out. */
struct kiln_marks {
    enum kiln_mark mark;
    struct kiln_color color;
    struct kiln_buffer *records;
    uint32_t first_word; /* where the list starts in `records` */
    uint32_t record_words;
    bool packed;        /* a point is one word, x | y << 16, rather than two floats */
    uint32_t flag_word; /* if not 0: a record with 0 in this word has failed, and gets a red ring */
    uint32_t capacity;  /* the most records there can be; without `count`, their number */
    struct kiln_buffer *count; /* optional; may be `records`, and may say more than `capacity` */
    uint32_t count_word;
};

/* Enqueues changes to the canvas, which must be RGB u8 and the caller's to write. */
void kiln_image_draw(struct kiln_stream *stream, struct kiln_image canvas,
                     const struct kiln_marks *marks);

#endif
