/* The images that an SVG holds as data: URLs, which librsvg decodes whatever their size. */
#ifndef KILN_CORE_CODECS_SVG_EMBEDDED_H
#define KILN_CORE_CODECS_SVG_EMBEDDED_H

#include "core/codecs/common.h"

#define KILN_SVG_EMBEDDED_MARK ";base64,"

/* Sums the pixels that their headers state. Fails if one is of a format that is not in `drawable`,
 * which has a bit for each, as librsvg would leave it out without a word. */
KILN_MUST_CHECK enum kiln_status kiln_svg_embedded_pixels(struct kiln_span text, uint32_t drawable,
                                                          uint64_t *pixels, struct kiln_error *err);

#endif
