/* A *trial* transforms and quantises one 4x4 block under one prediction, and gives its cost: rate
 * plus weighted distortion. One thread makes it. */
#ifndef KILN_KERNELS_WEBP_ENCODE_TRIAL_H
#define KILN_KERNELS_WEBP_ENCODE_TRIAL_H

#include "kernels/webp_encode/team.h"
#include "kernels/webp_encode/transform.h"

/* Without the sign, and with KILN_ROUNDING_BIAS added. */
KILN_INLINE float biased_level(KILN_LOCAL const struct kiln_webp_quantiser *quantiser,
                               float coefficient, bool is_ac)
{
    return fma(fabs(coefficient), quantiser->inverse_steps[is_ac], -quantiser->dead_zones[is_ac]) +
           KILN_ROUNDING_BIAS;
}

/* Finds where the block's levels had best end, and returns the cost of that. Rates follow a model,
 * as looking them up would take longer than all the rest. */
KILN_INLINE float weigh_levels(KILN_LOCAL const struct kiln_webp_quantiser *quantiser,
                               const float *coefficients, uint32_t context, uint32_t *end)
{
    float empty_cost = quantiser->empty_rates[context];
    float change = quantiser->opening_rates[context]; /* from that, if the block ended here */
    float best_change = 0;
    *end = 0;
    KILN_UNROLL
    for (uint32_t i = 0; i < 16; i++) {
        float coefficient = coefficients[unzigzag(i)];
        float size = fabs(coefficient) * quantiser->inverse_steps[i > 0];
        float level = biased_level(quantiser, coefficient, i > 0) - KILN_ROUNDING_BIAS;
        float weighted = quantiser->weights[i] * size;
        empty_cost = fma(weighted, size, empty_cost);

        float slope = fma(weighted, -2.0F, fma(quantiser->weights[i], level, quantiser->step_rate));
        float own = fma(clamp_to_unit(level), quantiser->first_step_rate, quantiser->zero_rate);
        own = fma(clamp_to_unit(level * (1.0F / KILN_WEBP_DEAR_STEPS)), quantiser->dear_steps_rate,
                  own);
        change += fma(level, slope, own);
        *end = change < best_change ? i + 1 : *end; /* never at a 0, which only adds */
        best_change = fmin(change, best_change);
    }
    return empty_cost + best_change;
}

/* The level of a coefficient at a place in zigzag order, in a block with that end. */
KILN_INLINE int32_t level_of(KILN_LOCAL const struct kiln_webp_quantiser *quantiser,
                             float coefficient, uint32_t place, uint32_t end)
{
    int32_t size = kiln_bits_from_float(biased_level(quantiser, coefficient, place > 0)) & 0xffff;
    return place >= end ? 0 : coefficient < 0 ? -size : size;
}

/* A rank orders modes as their costs do: it is a cost's bits, with the mode in the lowest four. */
KILN_INLINE uint32_t rank_of(float cost, uint32_t mode)
{
    return (kiln_bits_from_float(cost) & 0x7ffffff0U) | mode;
}

KILN_INLINE uint32_t mode_of_rank(uint32_t rank)
{
    return rank & 15;
}

KILN_INLINE uint32_t best_rank(KILN_LOCAL const uint32_t *ranks, uint32_t count)
{
    uint32_t best = ranks[0];
    for (uint32_t i = 1; i < count; i++)
        best = min(best, ranks[i]);
    return best;
}

#endif
