/* Finds the range of an image's samples, and stretches a range from black to white. */
#ifndef KILN_CORE_IMAGE_STRETCH_H
#define KILN_CORE_IMAGE_STRETCH_H

#include "core/image/image.h"
#include "kernels/levels/range.h"

/* Widens the struct kiln_sample_range that `range` starts with. `skips_hidden` leaves out
 * fully transparent pixels. */
void kiln_image_widen_range(struct kiln_stream *stream, struct kiln_image image, bool skips_hidden,
                            struct kiln_buffer *range);

/* A buffer that holds the image's struct kiln_sample_range. */
struct kiln_buffer *kiln_image_range(struct kiln_stream *stream, struct kiln_image image,
                                     bool skips_hidden);

struct kiln_level_stretch {
    float min, max; /* NaN stands for the image's own */
    enum kiln_depth depth;
    bool skips_hidden;
    /* Optional: stands for the image's own range. It must last until the stream has finished. */
    const struct kiln_sample_range *known;
};

struct kiln_image kiln_image_stretch(struct kiln_stream *stream, struct kiln_image image,
                                     const struct kiln_level_stretch *how);

#endif
