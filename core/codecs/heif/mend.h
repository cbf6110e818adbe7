/* Rewrites the parts of a valid HEIC file that some releases of libheif get wrong. */
#ifndef KILN_CORE_CODECS_HEIF_MEND_H
#define KILN_CORE_CODECS_HEIF_MEND_H

#include "core/codecs/heif/boxes.h"

/* Appends a copy of `meta`, of the same size, so that every offset in the file still holds.
 *
 * - Each thumbnail, auxiliary image and block of metadata belongs to one image. Since iOS 18 they
 *   also belong to the image's HDR rendition, which libheif before 1.18 takes for damage.
 * - Nothing is rotated or mirrored, if kiln_heif_orientation can stand in for that. libheif 1.15
 *   mirrors only 8 bits, and a device turns an image much faster. */
void kiln_heif_mend(struct kiln_span meta, struct kiln_bytes *out);

/* What is left to do to an image that was decoded from the mended copy of `meta`. */
enum kiln_orientation kiln_heif_orientation(struct kiln_span meta, uint32_t id);

#endif
