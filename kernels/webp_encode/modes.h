/* Turns a frame's header and its macroblocks' modes into the decisions of its first partition
 * (RFC 6386, sections 9 to 11 and 19). */
#ifndef KILN_KERNELS_WEBP_ENCODE_MODES_H
#define KILN_KERNELS_WEBP_ENCODE_MODES_H

#include "kernels/webp_encode/sink.h"

/* The header's first lane has the fields before the probabilities, and its last those after. */
#define NODES_OF_A_LANE 36

KILN_INLINE void put_literal(struct webp_sink *sink, uint32_t value, uint32_t bits)
{
    while (bits-- > 0)
        put_decision(sink, KILN_VP8_EVEN_ODDS, value >> bits & 1);
}

KILN_INLINE void put_fields(struct webp_sink *sink,
                            KILN_GLOBAL const struct kiln_vp8_fields *fields)
{
    for (uint32_t i = 0; i < fields->count; i++)
        put_literal(sink, fields->values[i], fields->bits[i]);
}

KILN_INLINE void decide_header(struct webp_sink *sink, struct kiln_webp_params p,
                               KILN_GLOBAL const struct kiln_webp_tables *tables, uint32_t lane)
{
    if (lane == 0) {
        put_literal(sink, p.has_flags, 3); /* YUV, which the decoder clamps; and segments, if any */
        if (p.has_flags)
            put_fields(sink, &tables->segment_fields);
        for (uint32_t i = 0; p.has_flags && i < KILN_VP8_SEGMENTS - 1; i++)
            put_literal(sink, 256U | sink->probabilities[KILN_VP8_SEGMENT_NODES + i], 9);
        put_fields(sink, &tables->frame_fields);
    } else if (lane == KILN_WEBP_TEAM_THREADS - 1) {
        put_literal(sink, p.has_flags, 1);
        put_literal(sink, sink->probabilities[KILN_VP8_SKIP_NODE], p.has_flags ? 8 : 0);
    } else {
        uint32_t end = min(lane * NODES_OF_A_LANE, (uint32_t)KILN_VP8_TOKEN_NODES);
        for (uint32_t node = (lane - 1) * NODES_OF_A_LANE; node < end; node++) {
            bool is_new = sink->probabilities[node] != tables->default_probabilities[node];
            put_decision(sink, tables->update_probabilities[node], is_new);
            put_literal(sink, sink->probabilities[node], is_new ? 8 : 0);
        }
    }
}

KILN_INLINE void decide_flags(struct webp_sink *sink, uint32_t segment, bool is_skipped)
{
    decide(sink, KILN_VP8_SEGMENT_NODES, segment / 2);
    decide(sink, KILN_VP8_SEGMENT_NODES + 1 + segment / 2, segment % 2);
    decide(sink, KILN_VP8_SKIP_NODE, is_skipped);
}

/* It depends on the modes above and to the left, which beyond the frame are DC. */
KILN_INLINE KILN_GLOBAL const struct kiln_vp8_code *
code_of_block(struct kiln_webp_params p, KILN_GLOBAL const struct kiln_webp_tables *tables,
              KILN_GLOBAL const struct kiln_webp_macroblock *own, uint32_t index, uint32_t block)
{
    uint32_t above = block >= 4          ? own->block_modes[block - 4]
                     : index < p.columns ? KILN_VP8_DC
                                         : (own - p.columns)->block_modes[block + 12];
    uint32_t left = block % 4                ? own->block_modes[block - 1]
                    : index % p.columns == 0 ? KILN_VP8_DC
                                             : (own - 1)->block_modes[block + 3];
    return &tables->block_mode_codes[above][left][own->block_modes[block]];
}

/* The lanes have the flags and the luma mode, the mode of each block, and the chroma mode. */
KILN_INLINE void decide_modes(struct webp_sink *sink, struct kiln_webp_params p,
                              KILN_GLOBAL const struct kiln_webp_tables *tables,
                              KILN_GLOBAL const struct kiln_webp_macroblock *own, uint32_t index,
                              uint32_t lane)
{
    KILN_GLOBAL const struct kiln_vp8_code *code = &tables->luma_mode_codes[own->luma_mode];
    if (lane == 0 && p.has_flags)
        decide_flags(sink, own->segment, own->is_skipped);
    if (lane == KILN_VP8_LUMA_BLOCKS + 1)
        code = &tables->chroma_mode_codes[own->chroma_mode];
    else if (lane > KILN_VP8_LUMA_BLOCKS || (lane > 0 && own->luma_mode != KILN_VP8_SPLIT))
        return;
    else if (lane > 0)
        code = code_of_block(p, tables, own, index, lane - 1);
    for (uint32_t i = 0; i < code->length; i++)
        list_decision(sink, code->decisions[i]);
}

#endif
