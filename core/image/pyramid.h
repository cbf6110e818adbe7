/* One step down or up a Gaussian pyramid, alpha-correct. Each enqueues on the stream. */
#ifndef KILN_CORE_IMAGE_PYRAMID_H
#define KILN_CORE_IMAGE_PYRAMID_H

#include "core/image/image.h"

/* Each side, doubled, must be within 2 of the image's. */
struct kiln_image kiln_image_pyramid_down(struct kiln_stream *stream, struct kiln_image image,
                                          uint32_t width, uint32_t height);

/* Each side must be within 1 of double the image's. */
struct kiln_image kiln_image_pyramid_up(struct kiln_stream *stream, struct kiln_image image,
                                        uint32_t width, uint32_t height);

#endif
