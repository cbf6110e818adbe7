/* Antialiasing for a warp that shrinks. It warps to a grid about as fine as the source's pixels,
 * and resizes that to the result. Where such a grid would be too large, it first shrinks the
 * source. Either resize is left out when it has nothing to do. */
#ifndef KILN_CORE_OPS_GEOMETRY_WARP_ANTIALIAS_H
#define KILN_CORE_OPS_GEOMETRY_WARP_ANTIALIAS_H

#include "core/image/warp.h"
#include "core/ops/geometry/resize_passes.h"

struct kiln_warp_resize {
    struct kiln_resize_axis across, down;
};

struct kiln_warp_stages {
    struct kiln_shape source;
    struct kiln_warp_resize before;
    struct kiln_warp warp;
    struct kiln_warp_resize after;
};

/* Without `antialias`, the stages are the warp alone. */
struct kiln_warp_stages kiln_warp_stages_plan(const struct kiln_warp *warp,
                                              struct kiln_shape source, bool antialias);

struct kiln_op_cost kiln_warp_stages_cost(const struct kiln_warp_stages *stages);

/* Enqueues on the stream. The stages' warp must be computable. */
struct kiln_image kiln_warp_stages_run(struct kiln_stream *stream, struct kiln_image image,
                                       const struct kiln_warp_stages *stages);

#endif
