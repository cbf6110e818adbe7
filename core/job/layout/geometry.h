/* The arithmetic of a layout. Links that were made for imgproxy must keep their sizes to the pixel,
 * so the order of the operations and each rounding matter. */
#ifndef KILN_CORE_JOB_LAYOUT_GEOMETRY_H
#define KILN_CORE_JOB_LAYOUT_GEOMETRY_H

#include "core/job/layout/layout.h"

/* These hold whole numbers of pixels, which may be beyond any limit. */
struct kiln_layout_size {
    double width, height;
};

struct kiln_layout_box {
    double x, y;
    struct kiln_layout_size size;
};

struct kiln_layout_geometry {
    struct kiln_layout_box crop;    /* in the source, before the turn */
    struct kiln_layout_size scaled; /* likewise */
    struct kiln_layout_box window;  /* in the scaled image, after the turn */
    struct kiln_layout_box canvas;  /* the result's size, and where the window lies in it */
    double dpr;                     /* as much of it as the source allows */
};

/* A drawing is enlarged whatever the layout says, as it loses nothing by that. A smart gravity
 * counts as the centre. */
struct kiln_layout_geometry kiln_layout_geometry_of(const struct kiln_layout *layout,
                                                    struct kiln_shape source, bool is_drawing);

struct kiln_watermark_geometry {
    struct kiln_layout_box box;  /* of one copy */
    struct kiln_layout_size gap; /* between tiles */
};

struct kiln_watermark_geometry kiln_layout_watermark(const struct kiln_layout *layout, double dpr,
                                                     struct kiln_shape watermark,
                                                     struct kiln_shape image);

#endif
