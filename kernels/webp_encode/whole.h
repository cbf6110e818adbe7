/* Codes a macroblock's luma, and its chroma, each in the best of the four modes of the whole.
 *
 * Three rounds try every block in every mode, and a fourth tries Y2. Those keep only costs, so a
 * fifth repeats the best trials, with a lane for each block. */
#ifndef KILN_KERNELS_WEBP_ENCODE_WHOLE_H
#define KILN_KERNELS_WEBP_ENCODE_WHOLE_H

#include "kernels/webp_encode/trial.h"

#define Y2_ROUND 3
#define WHOLE_ROUNDS 5
#define UNAFFORDABLE 0x7f000000U /* a rank */

/* A lane's block, as it will be stored. */
struct webp_coded_block {
    uint32_t levels[8];
    uint32_t pixels[4];
};

KILN_INLINE uint32_t best_whole_mode(KILN_LOCAL const uint32_t *ranks)
{
    return mode_of_rank(best_rank(ranks, KILN_VP8_WHOLE_MODES));
}

KILN_INLINE uint32_t chroma_mode_rate(const struct webp_lane *lane)
{
    return lane->search->chroma_mode_rates[best_whole_mode(lane->work->chroma_ranks)];
}

/* The DC mode averages only the sides that lie in the frame. A side that does not is replaced by
 * the other, and chroma counts twice, so there are always 32 terms. */
KILN_INLINE void average_edges(const struct webp_lane *lane, uint32_t plane)
{
    KILN_LOCAL const float *one = lane->work->edges[lane->y > 0 ? ABOVE : LEFT];
    KILN_LOCAL const float *other = lane->work->edges[lane->x > 0 ? LEFT : ABOVE];
    uint32_t first = plane ? 8 + 8 * plane : 0;
    uint32_t second = 8 + 8 * plane;
    float sum = 0;
    KILN_UNROLL
    for (uint32_t i = 0; i < 8; i++)
        sum += (one[first + i] + one[second + i]) + (other[first + i] + other[second + i]);
    int32_t mean = (pixel_of_float(sum) + 16) >> 5;
    lane->work->means[plane] = float_of_pixel(lane->x > 0 || lane->y > 0 ? mean : 128);
}

/* One block's part. Every mode is a sum of a column's term, a row's term and an offset. */
KILN_INLINE void predict_whole(KILN_LOCAL const struct webp_work *work, uint32_t block,
                               uint32_t mode, float *prediction)
{
    bool is_motion = mode == KILN_VP8_TRUE_MOTION;
    float above_share = is_motion || mode == KILN_VP8_VERTICAL ? 1.0F : 0.0F;
    float left_share = is_motion || mode == KILN_VP8_HORIZONTAL ? 1.0F : 0.0F;
    KILN_LOCAL const float *above = work->edges[ABOVE] + 4 * edge_of_block(block, ABOVE);
    KILN_LOCAL const float *left = work->edges[LEFT] + 4 * edge_of_block(block, LEFT);
    uint32_t plane = max(block / 4, 3U) - 3;
    float offset = mode == KILN_VP8_DC ? work->means[plane] : is_motion ? -work->corners[plane] : 0;
    KILN_UNROLL
    for (uint32_t i = 0; i < 16; i++)
        prediction[i] =
            clamp_to_unit(fma(above[i % 4], above_share, fma(left[i / 4], left_share, offset)));
}

/* These trials run side by side, so they do not know their contexts. */
KILN_INLINE void try_block(const struct webp_lane *lane, uint32_t block, uint32_t mode,
                           float *coefficients, uint32_t *end)
{
    KILN_LOCAL struct webp_work *work = lane->work;
    bool is_y2 = block == KILN_VP8_Y2_BLOCK;
    KILN_LOCAL const float *source = is_y2 ? work->whole_dcs[mode] : work->source[block];
    float prediction[16] = {0};
    if (!is_y2)
        predict_whole(work, block, mode, prediction);
    KILN_UNROLL
    for (uint32_t i = 0; i < 16; i++)
        coefficients[i] = source[i] - prediction[i];
    forward_transform(coefficients, is_y2);
    work->whole_costs[mode][block] = weigh_levels(
        quantiser_of(lane, kiln_vp8_type_of_block(block, false)), coefficients, 0, end);
}

/* A lane for each mode adds up the costs of its blocks, once they are all tried. A mode is
 * affordable if the credit covers it beside `other_rate`. The DC modes always are. */
KILN_INLINE void rank_mode(const struct webp_lane *lane, bool is_luma)
{
    KILN_LOCAL struct webp_work *work = lane->work;
    uint32_t mode = lane->index;
    uint32_t rate =
        (is_luma ? lane->search->luma_mode_rates : lane->search->chroma_mode_rates)[mode];
    uint32_t other_rate =
        is_luma ? chroma_mode_rate(lane) : lane->search->luma_mode_rates[KILN_VP8_DC];
    float cost = is_luma ? work->whole_costs[mode][KILN_VP8_Y2_BLOCK] : 0;
    for (uint32_t i = 0; i < (is_luma ? KILN_VP8_LUMA_BLOCKS : 8); i++)
        cost += work->whole_costs[mode][is_luma ? i : KILN_VP8_LUMA_BLOCKS + i];
    (is_luma ? work->luma_ranks : work->chroma_ranks)[mode] =
        rate + other_rate <= work->mode_credit
            ? rank_of(fma(work->mode_weight, (float)rate, cost), mode)
            : UNAFFORDABLE;
}

KILN_INLINE uint32_t best_mode_of_block(KILN_LOCAL const struct webp_work *work, uint32_t block)
{
    bool is_chroma = kiln_vp8_type_of_block(block, false) == KILN_VP8_CHROMA;
    return best_whole_mode(is_chroma ? work->chroma_ranks : work->luma_ranks);
}

KILN_INLINE void try_in_round(const struct webp_lane *lane, uint32_t round, float *coefficients,
                              uint32_t *end)
{
    bool repeats = round > Y2_ROUND;
    uint32_t block = repeats ? lane->index : 8 * round + lane->index / KILN_VP8_WHOLE_MODES;
    if (block >= KILN_VP8_BLOCKS)
        return;
    uint32_t mode =
        repeats ? best_mode_of_block(lane->work, block) : lane->index % KILN_VP8_WHOLE_MODES;
    try_block(lane, block, mode, coefficients, end);
    if (!repeats && block < KILN_VP8_LUMA_BLOCKS)
        lane->work->whole_dcs[mode][block] = 0.5F * coefficients[0];
}

KILN_INLINE void quantise_block(const struct webp_lane *lane, const float *coefficients,
                                uint32_t end, int32_t *dequantised, struct webp_coded_block *coded)
{
    KILN_LOCAL const struct kiln_webp_quantiser *quantiser =
        quantiser_of(lane, kiln_vp8_type_of_block(lane->index, false));
    KILN_UNROLL
    for (uint32_t i = 0; i < 16; i++) {
        int32_t level = level_of(quantiser, coefficients[unzigzag(i)], i, end);
        coded->levels[i / 2] |= ((uint32_t)level & 0xffff) << 16 * (i % 2);
        dequantised[unzigzag(i)] = level * quantiser->steps[i > 0];
    }
    lane->work->whole_ends[lane->index] = (uint8_t)end;
    if (lane->index != KILN_VP8_Y2_BLOCK)
        return;
    KILN_UNROLL
    for (uint32_t i = 0; i < 16; i++)
        lane->work->y2_dequantised[i] = dequantised[i];
}

KILN_INLINE void rebuild_block(const struct webp_lane *lane, int32_t *dequantised,
                               struct webp_coded_block *coded)
{
    if (lane->index < KILN_VP8_LUMA_BLOCKS)
        dequantised[0] = inverse_of_shared(lane->work->y2_dequantised, lane->index, true);
    float prediction[16];
    predict_whole(lane->work, lane->index, best_mode_of_block(lane->work, lane->index), prediction);
    KILN_UNROLL
    for (uint32_t i = 0; i < 16; i++) {
        int32_t pixel = pixel_of_float(prediction[i]) + inverse_transform(dequantised, i, false);
        coded->pixels[i / 4] |= (uint32_t)clamp(pixel, 0, 255) << 8 * (i % 4);
    }
}

/* Every thread of the group calls it, but only some work. */
KILN_INLINE struct webp_coded_block try_whole(const struct webp_lane *lane, bool works)
{
    struct webp_coded_block coded = {{0}, {0}};
    if (TEAMS_ARE_WARPS && !works)
        return coded;
    if (works && lane->index < 3)
        average_edges(lane, lane->index);
    float coefficients[16] = {0};
    uint32_t end = 0;
    uint32_t round = 0;
#pragma unroll 1
    do {
        team_barrier();
        if (works && round >= Y2_ROUND && lane->index < KILN_VP8_WHOLE_MODES)
            rank_mode(lane, round > Y2_ROUND);
        team_barrier();
        if (works)
            try_in_round(lane, round, coefficients, &end);
    } while (++round < WHOLE_ROUNDS);

    int32_t dequantised[16];
    if (works && lane->index < KILN_VP8_BLOCKS)
        quantise_block(lane, coefficients, end, dequantised, &coded);
    team_barrier();
    if (works && lane->index < KILN_VP8_PIXEL_BLOCKS)
        rebuild_block(lane, dequantised, &coded);
    return coded;
}

#endif
