/* The step that a job adds where an output needs sRGB. No client can name it. */
#ifndef KILN_CORE_OPS_COLOR_TO_SRGB_H
#define KILN_CORE_OPS_COLOR_TO_SRGB_H

#include "core/ops/op.h"

extern const struct kiln_op kiln_op_to_srgb;

#endif
