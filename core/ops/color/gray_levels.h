/* What `equalize` and `threshold` share: both give 8-bit grey, and count an animation's levels over
 * all its frames. These are members of a struct kiln_op. */
#ifndef KILN_CORE_OPS_COLOR_GRAY_LEVELS_H
#define KILN_CORE_OPS_COLOR_GRAY_LEVELS_H

#include "core/image/levels.h"
#include "core/ops/op.h"

struct kiln_gray_levels_state {
    const uint32_t *counts;
};

enum kiln_status kiln_gray_levels_plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                                       struct kiln_error *err);
struct kiln_op_cost kiln_gray_levels_cost(const struct kiln_op_plan *step);
void kiln_gray_levels_survey(const struct kiln_op_run *run);
/* The summary is a struct kiln_level_counts. */
void kiln_gray_levels_gather(const struct kiln_op_run *run, void *summary);

#endif
