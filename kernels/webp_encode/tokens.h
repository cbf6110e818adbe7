/* Turns a block's levels into decisions (RFC 6386, section 13), to count them or to list them. */
#ifndef KILN_KERNELS_WEBP_ENCODE_TOKENS_H
#define KILN_KERNELS_WEBP_ENCODE_TOKENS_H

#include "kernels/webp_encode/sink.h"

/* A level from 5 on: its category, and then its distance from that category's first level. */
KILN_INLINE void decide_category(struct webp_sink *sink, uint32_t tree, uint32_t size)
{
    uint32_t category = min(30 - clz(size - 3), 5U);
    bool is_far = decide(sink, tree + 6, category >= 2);
    if (is_far)
        decide(sink, tree + 8, category >= 4);
    decide(sink, tree + (is_far ? 8 + category / 2 : 7), category % 2);

    uint32_t distance = size - (3 + (2U << category));
    uint32_t node = KILN_VP8_ADAPTED_NODES + category * (category + 1) / 2;
    for (uint32_t bits = category == 5 ? 11 : category + 1; !sink->counts && bits > 0; bits--)
        decide(sink, node++, distance >> (bits - 1) & 1);
}

KILN_INLINE void decide_level(struct webp_sink *sink, uint32_t tree, int32_t level)
{
    uint32_t size = (uint32_t)abs(level);
    if (!decide(sink, tree + 1, size > 0))
        return;
    if (decide(sink, tree + 2, size > 1)) {
        if (decide(sink, tree + 3, size > 4))
            decide_category(sink, tree, size);
        else if (decide(sink, tree + 4, size > 2))
            decide(sink, tree + 5, size > 3);
    }
    decide(sink, KILN_VP8_SIGN_NODE, level < 0);
}

KILN_INLINE uint32_t band_of_place(uint32_t place)
{
    return (uint32_t)(0x7666666665463210UL >> 4 * place) & 15;
}

/* The nth block of a macroblock in the partition's order, which begins with Y2, if there is one. */
KILN_INLINE void decide_block(struct webp_sink *sink,
                              KILN_GLOBAL const struct kiln_webp_macroblock *macroblock,
                              uint32_t nth)
{
    bool is_split = macroblock->luma_mode == KILN_VP8_SPLIT;
    if (nth >= KILN_VP8_BLOCKS || (nth == 0 && is_split))
        return;
    uint32_t block = nth == 0 ? KILN_VP8_Y2_BLOCK : nth - 1;
    uint32_t type = kiln_vp8_type_of_block(block, is_split);
    uint32_t context = macroblock->contexts[block];
    uint32_t end = macroblock->ends[block];
    bool can_end = true; /* not after a 0 */
    for (uint32_t place = kiln_vp8_first_place(type); place < 16; place++) {
        int32_t level = macroblock->levels[block][place];
        uint32_t tree =
            KILN_VP8_TREE_NODES *
            ((type * KILN_VP8_BANDS + band_of_place(place)) * KILN_VP8_CONTEXTS + context);
        if (can_end && !decide(sink, tree, place < end))
            return;
        decide_level(sink, tree, level);
        context = min((uint32_t)abs(level), 2U);
        can_end = level != 0;
    }
}

#endif
