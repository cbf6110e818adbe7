/* A layout says how to size and frame an image whose size is not known yet, by the rules of
 * imgproxy's URLs. It is plain data, and travels in the spec.
 *
 * It has no operation of its own. Each of its stages is a step of an ordinary one, and gets its
 * numbers when the job is planned. That happens again after a measurement, so a trimmed image is
 * laid out by its trimmed size. */
#ifndef KILN_CORE_JOB_LAYOUT_LAYOUT_H
#define KILN_CORE_JOB_LAYOUT_LAYOUT_H

#include "core/ops/geometry/gravity.h"

/* In the order in which they run. Other steps may lie between them. */
enum kiln_layout_stage {
    KILN_LAYOUT_NONE,      /* the step's arguments are complete */
    KILN_LAYOUT_TRIM,      /* trim */
    KILN_LAYOUT_CROP,      /* crop, of the source */
    KILN_LAYOUT_SCALE,     /* resize */
    KILN_LAYOUT_WINDOW,    /* crop, of the scaled and turned image */
    KILN_LAYOUT_CANVAS,    /* pad, for both kinds of extension and the padding */
    KILN_LAYOUT_WATERMARK, /* overlay */
    KILN_LAYOUT_STAGE_COUNT,
};

enum kiln_sizing {
    KILN_SIZING_FIT,
    KILN_SIZING_FILL,
    KILN_SIZING_FILL_DOWN,
    KILN_SIZING_FORCE,
    KILN_SIZING_AUTO,
};

/* These follow the gravities of gravity.h. */
enum {
    KILN_ANCHOR_FOCUS = KILN_GRAVITY_SMART + 1,
    KILN_ANCHOR_TILED,
};

/* Where one rectangle goes in another. */
struct kiln_anchor {
    int32_t gravity;
    double x, y; /* the focus; or offsets inwards, which below 1 are fractions of the outer side */
};

struct kiln_extension {
    bool is_on;
    struct kiln_anchor anchor;
};

/* Sizes and anchors refer to the image as it is after its turn and flips. A size of 0 is unset. */
struct kiln_layout {
    bool trims_alpha; /* `trim` cuts transparency off an image that has alpha, and not its colour */
    double crop_width, crop_height; /* fractions, below 1 */
    struct kiln_anchor crop_anchor;

    enum kiln_sizing sizing;
    int32_t width, height;
    int32_t min_width, min_height;
    double zoom_x, zoom_y, dpr;
    bool enlarges;
    struct kiln_anchor anchor; /* of the window */

    uint32_t quarter_turns; /* clockwise, before the flips */
    bool flips_x, flips_y;

    struct kiln_extension extension;        /* to the size that is asked for */
    struct kiln_extension aspect_extension; /* to its proportions */
    int32_t padding[4];                     /* top, right, bottom, left */
    int32_t max_side;                       /* of the result */

    struct kiln_anchor watermark_anchor;
    double watermark_scale;
};

#endif
