/* The methods of `threshold` that compare each pixel with the mean of the block around it. */
#ifndef KILN_CORE_OPS_COLOR_LOCAL_THRESHOLD_H
#define KILN_CORE_OPS_COLOR_LOCAL_THRESHOLD_H

#include "core/ops/op.h"

#define KILN_MAX_THRESHOLD_BLOCK 401

struct kiln_local_threshold {
    uint32_t block; /* odd */
    bool is_gaussian;
    bool invert;
    double offset;    /* in the image's own units */
    bool fits_offset; /* scales it down to the bits that a u16 image uses */
};

/* Takes any image, and gives u8 grey with the image's alpha. */
struct kiln_image kiln_threshold_locally(struct kiln_stream *stream, struct kiln_image image,
                                         const struct kiln_local_threshold *how);
struct kiln_op_cost kiln_local_threshold_cost(struct kiln_shape image,
                                              const struct kiln_local_threshold *how);

#endif
