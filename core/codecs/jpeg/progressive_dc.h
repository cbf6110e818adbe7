/* Decodes a DC scan of a progression. */
#ifndef KILN_CORE_CODECS_JPEG_PROGRESSIVE_DC_H
#define KILN_CORE_CODECS_JPEG_PROGRESSIVE_DC_H

#include "core/codecs/jpeg/progressive_walk.h"

/* Takes a started walk to its end. `values` are as the upload holds them. */
bool kiln_jpeg_walk_dc(struct kiln_jpeg_walk *walk, const struct kiln_jpeg_picture *picture,
                       const struct kiln_jpeg_progression_scan *scan, int16_t *values);

#endif
