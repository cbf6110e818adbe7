/* The quadrilateral that `warp` flattens: x and y of four corners, clockwise from the top left.
 * They correspond to the centres of a rectangle's corner pixels. */
#ifndef KILN_CORE_OPS_GEOMETRY_WARP_QUAD_H
#define KILN_CORE_OPS_GEOMETRY_WARP_QUAD_H

#include "core/ops/op.h"

/* The other functions need a quad that has passed this. */
KILN_MUST_CHECK enum kiln_status kiln_quad_check(const double *quad, struct kiln_error *err);

/* Sets the size that follows from its sides, in proportion to a `width` or `height` that is not
 * KILN_UNSET. */
void kiln_quad_size(const double *quad, int32_t width, int32_t height, struct kiln_shape *shape);

struct kiln_map kiln_quad_from_rectangle(const double *quad, struct kiln_shape rectangle);
struct kiln_map kiln_quad_to_rectangle(const double *quad, struct kiln_shape rectangle);

#endif
