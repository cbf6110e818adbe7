/* A match has the best score within reach of it. The scores are cut into cells so small that only
 * the best of each can be one, so few neighbourhoods are searched (Neubeck and Van Gool, "Efficient
 * Non-Maximum Suppression", ICPR 2006). */
#ifndef KILN_KERNELS_MATCH_PEAKS_H
#define KILN_KERNELS_MATCH_PEAKS_H

#include "kernels/match/match.h"

#define KILN_SCORE_STEPS 100000.0F /* a reported score has five decimals */

/* `right` and `bottom` are past the last. */
struct kiln_score_area {
    uint32_t left, top, right, bottom;
};

KILN_INLINE uint32_t kiln_cells_along(uint32_t size, int32_t reach)
{
    return (size - 1) / (uint32_t)(reach + 1) + 1;
}

/* Higher keys are better: by score, and then the upper and the left place. */
KILN_INLINE uint64_t kiln_match_key(float score, uint32_t place)
{
    return (uint64_t)kiln_bits_from_float(score) << 32 | ~place;
}

KILN_INLINE float kiln_rounded_score(uint64_t key)
{
    float score = kiln_float_from_bits((uint32_t)(key >> 32));
    return score < 1.0F ? (float)(int32_t)(score * KILN_SCORE_STEPS + 0.5F) / KILN_SCORE_STEPS
                        : 1.0F;
}

/* Of these first and last columns and rows, those that have scores. */
KILN_INLINE struct kiln_score_area kiln_area_of(struct kiln_peak_params p, int32_t left,
                                                int32_t top, int32_t right, int32_t bottom)
{
    struct kiln_score_area area = {
        kiln_clamp_index(left, p.scores.width), kiln_clamp_index(top, p.scores.height),
        kiln_clamp_index(right, p.scores.width) + 1, kiln_clamp_index(bottom, p.scores.height) + 1};
    return area;
}

KILN_INLINE struct kiln_score_area kiln_cell_at(struct kiln_peak_params p, int32_t column,
                                                int32_t row)
{
    int32_t x = column * (p.reach_x + 1);
    int32_t y = row * (p.reach_y + 1);
    return kiln_area_of(p, x, y, x + p.reach_x, y + p.reach_y);
}

/* Where a cell's best must be the best too. Empty if it scores too little. */
KILN_INLINE struct kiln_score_area kiln_rivals_of(struct kiln_peak_params p, uint64_t key)
{
    struct kiln_score_area none = {0, 0, 0, 0};
    float score = kiln_rounded_score(key);
    int32_t x = (int32_t)(~key & 0xffffU);
    int32_t y = (int32_t)(~key >> 16 & 0xffffU);
    return score > 0.0F && score >= p.min_score
               ? kiln_area_of(p, x - p.reach_x, y - p.reach_y, x + p.reach_x, y + p.reach_y)
               : none;
}

/* The best key in one of `shares` parts of the area, or 0. */
KILN_INLINE uint64_t kiln_best_key(struct kiln_peak_params p, KILN_GLOBAL const float *scores,
                                   struct kiln_score_area area, uint32_t share, uint32_t shares)
{
    float best = -1.0F;
    uint32_t place = 0;
    for (uint32_t y = area.top; y < area.bottom; y++) {
        KILN_GLOBAL const float *row = scores + kiln_row_offset(p.scores, y) / sizeof(float);
        for (uint32_t x = area.left + share; x < area.right; x += shares) {
            if (row[x] > best) {
                best = row[x];
                place = y << 16 | x;
            }
        }
    }
    return best < 0.0F ? 0 : kiln_match_key(best, place);
}

/* Its key takes the rounded score, so that scores which read the same go by their places. */
KILN_INLINE void kiln_add_match(uint64_t key, KILN_GLOBAL uint64_t *keys,
                                KILN_GLOBAL uint32_t *list)
{
    keys[kiln_atomic_next(list)] = kiln_match_key(kiln_rounded_score(key), ~(uint32_t)key);
}

KILN_INLINE void kiln_list_match(struct kiln_peak_params p, KILN_GLOBAL const uint64_t *keys,
                                 KILN_GLOBAL uint32_t *list, uint32_t index)
{
    if (index >= p.capacity || index >= list[0])
        return;
    uint32_t place = ~(uint32_t)keys[index];
    struct kiln_match match;
    match.x = (float)(place & 0xffffU);
    match.y = (float)(place >> 16);
    match.right = match.x + (float)(p.pattern.width - 1);
    match.bottom = match.y + (float)(p.pattern.height - 1);
    match.score = kiln_float_from_bits((uint32_t)(keys[index] >> 32));
    ((KILN_GLOBAL struct kiln_match *)(list + 1))[index] = match;
}

#endif
