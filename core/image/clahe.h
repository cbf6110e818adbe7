/* Equalising by tiles, with a limit on the contrast. */
#ifndef KILN_CORE_IMAGE_CLAHE_H
#define KILN_CORE_IMAGE_CLAHE_H

#include "core/image/image.h"

struct kiln_clahe {
    uint32_t tiles; /* each way */
    double clip;    /* times a level's even share of a tile; 0 is no limit */
};

/* Takes any image, and gives u8 grey with the image's alpha. A deep one is first stretched over its
 * own range. */
struct kiln_image kiln_image_clahe(struct kiln_stream *stream, struct kiln_image image,
                                   struct kiln_clahe how);

/* Beside the image and the result. */
uint64_t kiln_image_clahe_bytes(struct kiln_shape image, struct kiln_clahe how);

#endif
