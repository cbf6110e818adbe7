/* Separable, alpha-correct filtering with any weights. */
#ifndef KILN_CORE_IMAGE_RESAMPLE_H
#define KILN_CORE_IMAGE_RESAMPLE_H

#include "core/image/image.h"
#include "kernels/resize/resample.h"

/* The size of a table of struct kiln_taps and weights. */
static inline uint64_t kiln_taps_table_bytes(uint32_t outputs, uint32_t max_taps)
{
    return outputs * (sizeof(struct kiln_taps) + max_taps * sizeof(float));
}

/* Along a table, neither end of the taps moves back, and on average they advance no faster than
 * inputs / outputs: over any stretch, by at most one pixel more than that. */
struct kiln_resampling {
    uint32_t width, height; /* of the result */
    struct kiln_table horizontal;
    struct kiln_table vertical;
};

struct kiln_image kiln_image_resample(struct kiln_stream *stream, struct kiln_image image,
                                      const struct kiln_resampling *resampling);

/* The image that lies between the two passes, unless they are made at once. */
struct kiln_shape kiln_resample_between(struct kiln_shape source, uint32_t width, uint32_t height);

#endif
