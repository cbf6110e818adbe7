/* Reads the header of a VP8 key frame (RFC 6386, sections 9 and 19). */
#ifndef KILN_CORE_CODECS_WEBP_PARSE_HEADER_H
#define KILN_CORE_CODECS_WEBP_PARSE_HEADER_H

#include "core/codecs/webp/decisions.h"
#include "core/codecs/webp/vp8.h"
#include "kernels/webp_decode/webp_decode.h"

#define KILN_VP8_MAX_LEVEL_PARTITIONS 8

struct kiln_vp8_header {
    struct kiln_vp8_reader modes; /* at the first macroblock */
    struct kiln_vp8_reader levels[KILN_VP8_MAX_LEVEL_PARTITIONS];
    uint32_t partitions; /* of levels */
    bool has_segment_map, has_skips;
    uint8_t segment_probabilities[KILN_VP8_SEGMENTS - 1];
    uint8_t skip_probability;
    struct kiln_vp8_token_probabilities probabilities;
    struct kiln_vp8_frame frame;
};

/* False unless it is plainly the header of a picture of that size. */
bool kiln_vp8_read_header(struct kiln_span frame, struct kiln_shape shape,
                          struct kiln_vp8_header *header);

#endif
