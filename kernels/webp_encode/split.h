/* Codes a macroblock's luma as 16 blocks, each in the best of ten modes.
 *
 * The blocks are predicted from each other, so they take ten rounds of at most two, one for each
 * half of the team. This is the encoder's critical path, so it has few branches.
 *
 * The ten modes draw on few values, most of them means of neighbours along the block's rim. Those
 * are computed once, as a *palette*, and a table says where each mode finds each pixel. */
#ifndef KILN_KERNELS_WEBP_ENCODE_SPLIT_H
#define KILN_KERNELS_WEBP_ENCODE_SPLIT_H

#include "kernels/webp_encode/trial.h"

#define SPLIT_ROUNDS 10

/* A lane's own state through the rounds. */
struct webp_splitter {
    uint32_t index; /* in its half: its mode, coefficient or pixel */
    KILN_LOCAL struct webp_block_work *shared;
    KILN_LOCAL const struct kiln_webp_quantiser *quantiser;
    uint8_t palette_places[16]; /* of its mode */
    float mode_weight;

    uint32_t block;
    int32_t prediction; /* of its pixel, in the best mode */
    float total_cost;
    uint32_t total_mode_rate;
};

/* In the first two rounds and the last two, the second half has none, and gets 16 or more. */
KILN_INLINE uint32_t block_of_round(uint32_t round, uint32_t second)
{
    uint32_t row = min(round / 2, 3U) - second;
    uint32_t column = round - 2 * row;
    return row < 4 && column < 4 ? 4 * row + column : KILN_VP8_LUMA_BLOCKS;
}

/* The rim runs up the block's left (0 to 3), through the corner, and along 8 pixels above. */
KILN_INLINE int32_t rim_pixel(KILN_LOCAL const uint8_t *block, int32_t place)
{
    int32_t inside = clamp(place, 0, 12);
    return block[inside < 4 ? (3 - inside) * CANVAS_STRIDE - 1 : inside - 5 - CANVAS_STRIDE];
}

KILN_INLINE void mix_palette(const struct webp_lane *lane, const struct webp_splitter *own)
{
    KILN_LOCAL const uint8_t *pixels = canvas_of_block(lane->work, own->block);
    KILN_LOCAL const uint8_t *above = pixels - CANVAS_STRIDE;
    KILN_LOCAL const uint8_t *left = pixels - 1;
    int32_t i = (int32_t)own->index;
    int32_t pair = rim_pixel(pixels, i - 1) + rim_pixel(pixels, i);
    int32_t next_pair = rim_pixel(pixels, i) + rim_pixel(pixels, i + 1);
    int32_t motion = above[i % 4] + left[i / 4 * CANVAS_STRIDE] - above[-1];
    int32_t sum = 4;
    KILN_UNROLL
    for (int32_t along = 0; along < 4; along++)
        sum += above[along] + left[along * CANVAS_STRIDE];

    KILN_LOCAL float *palette = own->shared->palette;
    palette[KILN_WEBP_MEANS_OF_THREE + i] = float_of_pixel((pair + next_pair + 2) >> 2);
    palette[KILN_WEBP_MEANS_OF_TWO + i] = float_of_pixel(i == 15 ? sum >> 3 : (pair + 1) >> 1);
    palette[KILN_WEBP_TRUE_MOTIONS + i] = clamp_to_unit(float_of_pixel(motion));
}

KILN_INLINE void try_mode(const struct webp_lane *lane, const struct webp_splitter *own)
{
    KILN_LOCAL const struct webp_work *work = lane->work;
    uint32_t mode = own->index;
    uint32_t above = cell_of_block(own->block) - GRID_STRIDE;
    uint32_t left = cell_of_block(own->block) - 1;
    uint32_t context = (work->split_ends[above] > 0) + (work->split_ends[left] > 0);
    uint16_t mode_rate =
        lane->search->block_mode_rates[work->split_modes[above]][work->split_modes[left]][mode];
    float values[16];
    KILN_UNROLL
    for (uint32_t i = 0; i < 16; i++)
        values[i] = work->source[own->block][i] - own->shared->palette[own->palette_places[i]];
    forward_transform(values, false);
    uint32_t end;
    float cost = weigh_levels(own->quantiser, values, context, &end);

    KILN_UNROLL
    for (uint32_t i = 0; i < 16; i++)
        own->shared->coefficients[mode][i] = values[unzigzag(i)];
    own->shared->ends[mode] = (uint8_t)end;
    own->shared->mode_rates[mode] = mode_rate;
    own->shared->ranks[mode] = rank_of(fma(own->mode_weight, (float)mode_rate, cost), mode);
}

/* The levels go straight to the macroblock, where those of the whole may yet replace them. */
KILN_INLINE void keep_best_mode(const struct webp_lane *lane, struct webp_splitter *own)
{
    KILN_LOCAL struct webp_block_work *shared = own->shared;
    uint32_t place = own->index;
    uint32_t rank = best_rank(shared->ranks, KILN_VP8_MODES);
    uint32_t mode = mode_of_rank(rank);
    uint8_t end = shared->ends[mode];
    int32_t level = level_of(own->quantiser, shared->coefficients[mode][place], place, end);
    own->prediction = pixel_of_float(shared->palette[lane->search->palette_places[mode][place]]);
    own->total_cost += kiln_float_from_bits(rank);
    own->total_mode_rate += shared->mode_rates[mode];

    shared->dequantised[unzigzag(place)] = level * own->quantiser->steps[place > 0];
    lane->macroblock->levels[own->block][place] = (int16_t)level;
    if (place == 0) {
        lane->work->split_modes[cell_of_block(own->block)] = (uint8_t)mode;
        lane->work->split_ends[cell_of_block(own->block)] = end;
    }
}

KILN_INLINE void rebuild_pixel(const struct webp_lane *lane, const struct webp_splitter *own)
{
    int32_t value =
        own->prediction + inverse_of_shared(own->shared->dequantised, own->index, false);
    canvas_of_block(lane->work, own->block)[own->index / 4 * CANVAS_STRIDE + own->index % 4] =
        (uint8_t)clamp(value, 0, 255);
}

/* Every thread of the group calls it, but only some work. */
KILN_INLINE void try_split(const struct webp_lane *lane, bool works)
{
    if (TEAMS_ARE_WARPS && !works)
        return;
    struct webp_splitter own = {lane->index % 16, lane->work->blocks + lane->index / 16};
    if (works) {
        own.quantiser = quantiser_of(lane, KILN_VP8_SPLIT_LUMA);
        own.mode_weight = lane->work->mode_weight;
        KILN_UNROLL
        for (uint32_t i = 0; i < 16; i++)
            own.palette_places[i] = lane->search->palette_places[own.index % KILN_VP8_MODES][i];
    }
    uint32_t round = 0;
#pragma unroll 1
    do {
        team_barrier();
        own.block = block_of_round(round, lane->index / 16);
        bool has_block = works && own.block < KILN_VP8_LUMA_BLOCKS;
        if (has_block)
            mix_palette(lane, &own);
        team_barrier();
        if (has_block && own.index < KILN_VP8_MODES)
            try_mode(lane, &own);
        team_barrier();
        if (has_block)
            keep_best_mode(lane, &own);
        team_barrier();
        if (has_block)
            rebuild_pixel(lane, &own);
    } while (++round < SPLIT_ROUNDS);
    if (works && own.index == 0) {
        own.shared->total_cost = own.total_cost;
        own.shared->total_mode_rate = own.total_mode_rate;
    }
}

#endif
