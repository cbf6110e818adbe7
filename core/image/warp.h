/* Resampling through an affine or perspective map, or through a lens. It is alpha-correct. */
#ifndef KILN_CORE_IMAGE_WARP_H
#define KILN_CORE_IMAGE_WARP_H

#include "core/image/transform.h"
#include "kernels/warp/warp.h"

struct kiln_warp {
    double to_source[3][3]; /* takes (x, y, 1) of the result to the image, at any scale */
    uint32_t width, height; /* of the result */
    struct kiln_color background;
    enum kiln_warp_filter filter;
    enum kiln_warp_border border;
    const struct kiln_lens *lens; /* if not NULL, it takes the matrix's place */
};

/* False if the matrix is so extreme that positions would not fit their fixed point. */
bool kiln_warp_is_computable(const struct kiln_warp *warp);

/* The time that one core takes on the hardest pixels, for a result of this shape. */
uint64_t kiln_warp_ns(const struct kiln_warp *warp, struct kiln_shape result);

/* Enqueues on the stream. The warp must be computable. */
struct kiln_image kiln_image_warp(struct kiln_stream *stream, struct kiln_image image,
                                  const struct kiln_warp *warp);

#endif
