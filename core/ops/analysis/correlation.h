/* The normalised correlation of a pattern with each place of an image where it fits whole. */
#ifndef KILN_CORE_OPS_ANALYSIS_CORRELATION_H
#define KILN_CORE_OPS_ANALYSIS_CORRELATION_H

#include "core/ops/op.h"

static inline struct kiln_shape kiln_correlation_shape(struct kiln_shape image,
                                                       struct kiln_shape pattern)
{
    return (struct kiln_shape){image.width - pattern.width + 1, image.height - pattern.height + 1,
                               1, KILN_F32};
}

/* Enqueues a new image of scores, by the pattern's top left pixel. A score is 0 where it would be
 * negative or undefined. Both images are taken as grey, and must be within the limits of
 * kernels/match/match.h. */
struct kiln_image kiln_correlate(struct kiln_stream *stream, struct kiln_image image,
                                 struct kiln_image pattern);

/* Its scratch memory includes the result. */
struct kiln_op_cost kiln_correlation_cost(struct kiln_shape image, struct kiln_shape pattern);

#endif
