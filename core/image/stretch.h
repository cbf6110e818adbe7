/* Finds the range of an image's samples, and stretches a range from black to white. */
#ifndef KILN_CORE_IMAGE_STRETCH_H
#define KILN_CORE_IMAGE_STRETCH_H

#include "core/image/image.h"
#include "kernels/levels/range.h"

/* Widens the struct kiln_sample_range that `range` starts with. */
void kiln_image_widen_range(struct kiln_stream *stream, struct kiln_image image,
                            struct kiln_buffer *range);

/* A buffer that holds the image's struct kiln_sample_range. */
struct kiln_buffer *kiln_image_range(struct kiln_stream *stream, struct kiln_image image);

struct kiln_level_stretch {
    float min, max; /* NaN stands for the image's own */
    enum kiln_depth depth;
    const struct kiln_sample_range
        *known; /* optional: taken for its own; must last until the wait */
};

struct kiln_image kiln_image_stretch(struct kiln_stream *stream, struct kiln_image image,
                                     const struct kiln_level_stretch *how);

#endif
