/* Lays a placed layer over a step's input, in the input's colour space. */
#ifndef KILN_CORE_OPS_COLOR_LAYER_H
#define KILN_CORE_OPS_COLOR_LAYER_H

#include "core/ops/geometry/placing.h"
#include "core/ops/op.h"

/* `visible` is the part of the layer that shows. Its own bytes are not counted. */
struct kiln_op_cost kiln_layer_cost(const struct kiln_op_plan *step, struct kiln_shape visible,
                                    const struct kiln_layer_placing *placement);

/* The result has the planned channels. `visible` has no buffer if nothing of the layer shows. */
struct kiln_image kiln_layer_apply(const struct kiln_op_run *run, struct kiln_image visible,
                                   const struct kiln_layer_placing *placement, double opacity);

#endif
