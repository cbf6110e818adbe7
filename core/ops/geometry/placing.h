/* Where a layer, such as a watermark, goes on an image. */
#ifndef KILN_CORE_OPS_GEOMETRY_PLACING_H
#define KILN_CORE_OPS_GEOMETRY_PLACING_H

#include "core/image/blend.h"
#include "core/ops/geometry/gravity.h"

#define KILN_MAX_PLACING_OFFSET 1000000

struct kiln_placing {
    int32_t x, y;
    int32_t gravity;
    int32_t margin, margin_y;
    bool tile;
};

/* Rows of a parameter table, for a struct kiln_placing at that offset of the arguments. */
// clang-format off
#define KILN_PLACING_PARAMS(start) \
    {.name = "x", \
     .help = "Position of the left edge, which may be negative", \
     .type = KILN_PARAM_INT, \
     .presence = KILN_PARAM_OPTIONAL, \
     .min = -KILN_MAX_PLACING_OFFSET, \
     .max = KILN_MAX_PLACING_OFFSET, \
     .offset = (start) + offsetof(struct kiln_placing, x)}, \
    {.name = "y", \
     .help = "Position of the top edge, which may be negative", \
     .type = KILN_PARAM_INT, \
     .presence = KILN_PARAM_OPTIONAL, \
     .min = -KILN_MAX_PLACING_OFFSET, \
     .max = KILN_MAX_PLACING_OFFSET, \
     .offset = (start) + offsetof(struct kiln_placing, y)}, \
    KILN_GRAVITY_PARAM(kiln_gravities, "The side or corner to place it at, instead of x and y", \
                       (start) + offsetof(struct kiln_placing, gravity)), \
    {.name = "margin", \
     .help = "Distance in pixels from the edges that gravity names, and between tiles", \
     .type = KILN_PARAM_INT, \
     .max = KILN_MAX_PLACING_OFFSET, \
     .offset = (start) + offsetof(struct kiln_placing, margin)}, \
    {.name = "margin_y", \
     .help = "Vertical margin. Default: the same as margin", \
     .type = KILN_PARAM_INT, \
     .presence = KILN_PARAM_OPTIONAL, \
     .max = KILN_MAX_PLACING_OFFSET, \
     .offset = (start) + offsetof(struct kiln_placing, margin_y)}, \
    {.name = "tile", \
     .help = "Whether to repeat it across the whole image", \
     .type = KILN_PARAM_BOOL, \
     .offset = (start) + offsetof(struct kiln_placing, tile)}
// clang-format on

#define KILN_PLACING_DETAILS                                                                       \
    "It is centred by default. If you give only one of `x` and `y`, the other is 0. With `tile`, " \
    "copies repeat in all directions from that position, which then defaults to the top left. "    \
    "Anything outside the image is cut off."

struct kiln_layer_placing {
    struct kiln_window visible;          /* the part of the layer that shows; it may be empty */
    struct kiln_blend_span across, down; /* where that part goes */
};

KILN_MUST_CHECK enum kiln_status kiln_placing_check(const struct kiln_placing *placing,
                                                    struct kiln_error *err);

/* Both sizes must be within the limits. */
struct kiln_layer_placing kiln_place(const struct kiln_placing *placing, struct kiln_shape layer,
                                     struct kiln_shape base);

#endif
