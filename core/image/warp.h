/* Affine and perspective warps, bilinear and alpha-correct. */
#ifndef KILN_CORE_IMAGE_WARP_H
#define KILN_CORE_IMAGE_WARP_H

#include "core/image/transform.h"

struct kiln_warp {
    double to_source[3][3]; /* takes (x, y, 1) of the result to the image, at any scale */
    uint32_t width, height; /* of the result */
    struct kiln_color background;
};

/* False if the matrix is so extreme that positions would not fit their fixed point. */
bool kiln_warp_is_computable(const struct kiln_warp *warp);

/* Enqueues on the stream. The warp must be computable. */
struct kiln_image kiln_image_warp(struct kiln_stream *stream, struct kiln_image image,
                                  const struct kiln_warp *warp);

#endif
