/* An SVG file as people save it, and the plain text that librsvg takes. */
#ifndef KILN_CORE_CODECS_SVG_TEXT_H
#define KILN_CORE_CODECS_SVG_TEXT_H

#include "core/codecs/common.h"

#define KILN_MAX_SVG_BYTES (32 * KILN_MIB) /* once it is inflated */

static inline bool kiln_is_gzip(struct kiln_span file)
{
    return KILN_SPAN_HAS(file, 0, "\x1F\x8B");
}

/* Whether it is XML, in UTF-16 or an encoding that extends ASCII, whose root element is `svg`. */
bool kiln_is_svg(struct kiln_span file);

/* What gzip says that the file inflates to, or else its size. */
uint64_t kiln_svg_stated_bytes(struct kiln_span file);

/* Inflates it, turns UTF-16 into UTF-8, and drops what an XML parser would trip on: white space at
 * the start, and a declaration that names the wrong kind of Unicode. *text lies in the file or in
 * `room`, which the caller frees whatever the outcome. */
KILN_MUST_CHECK enum kiln_status kiln_svg_text(struct kiln_span file, struct kiln_bytes *room,
                                               struct kiln_span *text, struct kiln_error *err);

#endif
