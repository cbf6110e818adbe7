/* Text, laid out and drawn by Pango. A client chooses the text, so it runs as an untrusted codec.
 */
#ifndef KILN_CORE_CODECS_LETTERING_H
#define KILN_CORE_CODECS_LETTERING_H

#include "core/image/transform.h"

#define KILN_MAX_TEXT_BYTES 1000
#define KILN_MAX_FONT_NAME_BYTES 127

/* Pango's and fontconfig's own, with a few fonts open. */
#define KILN_LETTERING_WORKING_BYTES (8 * KILN_MIB)

enum kiln_line_alignment {
    KILN_LINES_AT_START, /* the left, or the right in a paragraph that is read from the right */
    KILN_LINES_CENTERED,
    KILN_LINES_AT_END,
};

/* Plain data, so it can cross between processes. */
struct kiln_lettering {
    char text[KILN_MAX_TEXT_BYTES + 1];      /* valid UTF-8 */
    char font[KILN_MAX_FONT_NAME_BYTES + 1]; /* "DejaVu Serif Bold"; empty for the default */
    double size;                             /* of the font's em, in pixels */
    uint32_t line_width;                     /* longer lines wrap */
    enum kiln_line_alignment alignment;
    struct kiln_color color;
    int32_t x, y; /* where the pixels that are drawn begin, in the whole */
};

/* Opens the libraries and fonts that a confined process will need. */
void kiln_lettering_preload(void);

/* Gives the shape of the whole: RGBA, and at least 1x1. Fails if the font is not installed, or none
 * has one of the characters. */
KILN_MUST_CHECK enum kiln_status kiln_lettering_measure(const struct kiln_lettering *lettering,
                                                        struct kiln_shape *whole,
                                                        struct kiln_error *err);

/* Writes every pixel of an RGBA u8 bitmap, in sRGB. */
KILN_MUST_CHECK enum kiln_status kiln_lettering_draw(const struct kiln_lettering *lettering,
                                                     const struct kiln_bitmap *pixels,
                                                     struct kiln_error *err);

#endif
