/* The filter of `blur`, for operations that bring their own weights. */
#ifndef KILN_CORE_OPS_FILTER_BLUR_H
#define KILN_CORE_OPS_FILTER_BLUR_H

#include "core/ops/op.h"

/* `weights` has a float for each distance from 0 to `radius`, which is at most
 * KILN_BLUR_MAX_RADIUS. Unlike in `blur`, the image's edge repeats. */
struct kiln_image kiln_blur_with(struct kiln_stream *stream, struct kiln_image image,
                                 struct kiln_buffer *weights, uint32_t radius);
struct kiln_op_cost kiln_blur_cost(struct kiln_shape shape, uint32_t radius);

#endif
