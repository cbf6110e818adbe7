/* Chooses between a macroblock's luma split and whole, and stores the macroblock. */
#ifndef KILN_KERNELS_WEBP_ENCODE_CHOICE_H
#define KILN_KERNELS_WEBP_ENCODE_CHOICE_H

#include "kernels/webp_encode/whole.h"

struct webp_choice {
    uint32_t luma_mode; /* or KILN_VP8_SPLIT */
    uint32_t mode_rate; /* with that of chroma */
};

KILN_INLINE struct webp_choice choose_luma_mode(const struct webp_lane *lane)
{
    KILN_LOCAL const struct webp_work *work = lane->work;
    uint32_t whole = best_rank(work->luma_ranks, KILN_VP8_WHOLE_MODES);
    uint32_t flag_rate = lane->search->luma_mode_rates[KILN_VP8_SPLIT];
    float split_cost = fma(work->mode_weight, (float)flag_rate,
                           work->blocks[0].total_cost + work->blocks[1].total_cost);
    uint32_t split_rate =
        flag_rate + work->blocks[0].total_mode_rate + work->blocks[1].total_mode_rate;
    uint32_t whole_rate = lane->search->luma_mode_rates[mode_of_rank(whole)];
    bool splits = rank_of(split_cost, KILN_VP8_SPLIT) < whole &&
                  chroma_mode_rate(lane) + split_rate <= work->mode_credit;
    struct webp_choice choice = {splits ? KILN_VP8_SPLIT : mode_of_rank(whole),
                                 chroma_mode_rate(lane) + (splits ? split_rate : whole_rate)};
    return choice;
}

KILN_INLINE uint32_t end_of_block(KILN_LOCAL const struct webp_work *work, bool is_split,
                                  uint32_t block)
{
    uint32_t end =
        *(is_split && block < KILN_VP8_LUMA_BLOCKS ? &work->split_ends[cell_of_block(block)]
                                                   : &work->whole_ends[block]);
    return is_split && block == KILN_VP8_Y2_BLOCK ? 0 : end;
}

/* How many of the blocks above and to the left have levels. */
KILN_INLINE uint32_t context_of_block(KILN_LOCAL const struct webp_work *work, bool is_split,
                                      uint32_t block)
{
    bool is_y2 = block == KILN_VP8_Y2_BLOCK;
    uint32_t across = block < KILN_VP8_LUMA_BLOCKS ? 4 : 2;
    bool is_top = (block & (across * across - 1)) < across;
    bool is_first = (block & (across - 1)) == 0;
    uint32_t edge_above = work->coded_edges[ABOVE][is_y2 ? 8 : edge_of_block(block, ABOVE)];
    uint32_t edge_left = work->coded_edges[LEFT][is_y2 ? 8 : edge_of_block(block, LEFT)];
    uint32_t end_above = end_of_block(work, is_split, is_top ? block : block - across);
    uint32_t end_left = end_of_block(work, is_split, is_first ? block : block - 1);
    return (is_top ? edge_above : end_above > 0) + (is_first ? edge_left : end_left > 0);
}

/* For the split team, with a lane for each block. */
KILN_INLINE void store_description(const struct webp_lane *lane, struct webp_choice choice)
{
    KILN_LOCAL const struct webp_work *work = lane->work;
    KILN_GLOBAL struct kiln_webp_macroblock *macroblock = lane->macroblock;
    uint32_t block = lane->index;
    bool is_split = choice.luma_mode == KILN_VP8_SPLIT;
    uint32_t end = end_of_block(work, is_split, block);
    macroblock->ends[block] = (uint8_t)end;
    macroblock->contexts[block] = (uint8_t)context_of_block(work, is_split, block);
    if (block < KILN_VP8_LUMA_BLOCKS)
        macroblock->block_modes[block] =
            is_split ? work->split_modes[cell_of_block(block)] : (uint8_t)choice.luma_mode;
    if (block == KILN_VP8_Y2_BLOCK) {
        macroblock->luma_mode = (uint8_t)choice.luma_mode;
        macroblock->chroma_mode = (uint8_t)best_whole_mode(work->chroma_ranks);
        macroblock->mode_credit = work->mode_credit - choice.mode_rate;
        for (uint32_t side = ABOVE; side <= LEFT; side++) /* without Y2, it passes through */
            macroblock->y2_context[side] = is_split ? work->coded_edges[side][8] : end > 0;
    }
}

KILN_INLINE void store_quad(KILN_GLOBAL void *target, const uint32_t *words)
{
    kiln_quad quad = {words[0], words[1], words[2], words[3]};
    *(KILN_GLOBAL kiln_quad *)target = quad;
}

/* For the other team, likewise. The levels of split luma are stored already. */
KILN_INLINE void store_block(const struct webp_lane *lane, struct webp_choice choice,
                             struct webp_coded_block coded)
{
    uint32_t block = lane->index;
    if (choice.luma_mode == KILN_VP8_SPLIT && block < KILN_VP8_LUMA_BLOCKS) {
        KILN_LOCAL const uint8_t *canvas = canvas_of_block(lane->work, block);
        KILN_UNROLL
        for (uint32_t y = 0; y < 4; y++)
            coded.pixels[y] = *(KILN_LOCAL const uint32_t *)(canvas + y * CANVAS_STRIDE);
    } else {
        store_quad(lane->macroblock->levels[block], coded.levels);
        store_quad(lane->macroblock->levels[block] + 8, coded.levels + 4);
    }
    if (block < KILN_VP8_PIXEL_BLOCKS)
        store_quad(lane->pixels + 16 * block, coded.pixels);
}

#endif
