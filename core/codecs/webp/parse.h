/* The serial part of decoding a VP8 key frame: its modes and levels. */
#ifndef KILN_CORE_CODECS_WEBP_PARSE_H
#define KILN_CORE_CODECS_WEBP_PARSE_H

#include "core/codecs/yuv.h"

/* Writes a parsed frame into the picture's block, and gives its size. Gives 0 if the frame is not
 * plainly valid or does not fit, and libwebp must then decide what it means. */
uint32_t kiln_vp8_parse(struct kiln_span frame, const struct kiln_yuv_picture *picture);

#endif
