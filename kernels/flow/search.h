/* The search for one patch's motion. It takes the best of a few guesses, and improves that by
 * steps. Guesses come only from earlier launches, so all patches can search at once. */
#ifndef KILN_KERNELS_FLOW_SEARCH_H
#define KILN_KERNELS_FLOW_SEARCH_H

#include "kernels/flow/fit.h"

#define KILN_SEARCH_GUESSES 9
#define KILN_SEARCH_REST_REACH 2.0F /* of the guesses at the top, in pixels */

/* Nearer than this to the best so far, in pixels, a motion is not tried. */
#define KILN_SEARCH_LEAST_LEAP 0.3F
#define KILN_SEARCH_LEAST_STEP 0.03F

/* A guess must cost less than this share of the best, or noise would choose among equals. */
#define KILN_SEARCH_LEAP_SHARE 0.8F

/* A pixel outside the frames counts for this share of one inside. */
#define KILN_SEARCH_UNSEEN_WEIGHT 0.3F

/* Guess 0 is for the patch's own place. The next four are for its sides, and the rest for its
 * corners, farther out. */
KILN_INLINE struct kiln_flow_motion kiln_search_guess(struct kiln_flow_search_params p,
                                                      KILN_GLOBAL const float *guesses,
                                                      int32_t column, int32_t row, int32_t number)
{
    int32_t sign = number % 2 * 2 - 1;
    int32_t right = number == 0 || number == 3 || number == 4 ? 0 : sign;
    int32_t down = number <= 2 ? 0 : number <= 6 ? sign : -sign;
    struct kiln_flow_motion motion = {KILN_SEARCH_REST_REACH * (float)right,
                                      KILN_SEARCH_REST_REACH * (float)down};
    if (p.guesses == KILN_GUESS_FROM_PATCHES) {
        int32_t reach = number > 4 ? 3 : 1;
        uint32_t at = kiln_clamp_index(row + reach * down, p.rows) * p.columns +
                      kiln_clamp_index(column + reach * right, p.columns);
        motion = ((KILN_GLOBAL const struct kiln_flow_patch *)guesses)[at].motion;
    } else if (p.guesses == KILN_GUESS_FROM_ABOVE) {
        int32_t reach = number > 4 ? 4 : 2;
        const int32_t step = KILN_PATCH_STEP / 2;
        uint32_t at =
            kiln_clamp_index((row + 1 + reach * down) * step, p.above.height) * p.above.stride +
            kiln_clamp_index((column + 1 + reach * right) * step, p.above.width);
        motion.x = 2.0F * guesses[at];
        motion.y = 2.0F * guesses[p.above.plane + at];
    }
    motion.x = kiln_flow_limit(motion.x, KILN_FLOW_MAX_MOTION);
    motion.y = kiln_flow_limit(motion.y, KILN_FLOW_MAX_MOTION);
    return motion;
}

KILN_INLINE bool kiln_flow_motions_differ(struct kiln_flow_motion a, struct kiln_flow_motion b,
                                          float least)
{
    return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) > least * least;
}

/* The mean squared misfit. An unseen pixel counts as a poor match, so that a patch leaves the frame
 * only if nothing inside suits it. */
KILN_INLINE float kiln_search_cost(const struct kiln_search *s, const struct kiln_search_fit *fit)
{
    float unseen = KILN_SEARCH_UNSEEN_WEIGHT * (KILN_PATCH_PIXELS - fit->count);
    return (fit->squares + unseen * (s->variance + s->noise * s->noise)) / (fit->count + unseen);
}

/* Finds the best fit, and returns its cost. One loop makes both the guesses and the steps, which
 * halves the code. */
KILN_INLINE float kiln_search_best(const struct kiln_search *s, struct kiln_flow_search_params p,
                                   KILN_GLOBAL const float *guesses, struct kiln_search_fit *best)
{
    float best_cost = 0.0F;
    bool has_settled = false;
    for (int32_t turn = 0; turn < KILN_SEARCH_GUESSES + (int32_t)p.steps; turn++) {
        bool is_step = turn >= KILN_SEARCH_GUESSES;
        struct kiln_flow_motion motion = {best->patch.motion.x + best->step.x,
                                          best->patch.motion.y + best->step.y};
        if (!is_step)
            motion =
                kiln_search_guess(p, guesses, s->x / KILN_PATCH_STEP, s->y / KILN_PATCH_STEP, turn);
        float least = is_step ? KILN_SEARCH_LEAST_STEP : KILN_SEARCH_LEAST_LEAP;
        bool is_new = turn == 0 ||
                      (!has_settled && kiln_flow_motions_differ(motion, best->patch.motion, least));
        if (KILN_LANES_MAY_SKIP && !is_new)
            continue;
        struct kiln_search_fit fit;
        kiln_search_try(s, motion, &fit);
        float cost = kiln_search_cost(s, &fit);
        if (turn == 0 || (is_new && cost < best_cost * (is_step ? 1.0F : KILN_SEARCH_LEAP_SHARE))) {
            *best = fit;
            best_cost = cost;
        } else {
            has_settled = is_step;
        }
    }
    return best_cost;
}

/* A patch counts for a pixel as far as it explains both that pixel and its others, and most near
 * its centre. */
KILN_INLINE void kiln_search_vote(const struct kiln_search *s, const struct kiln_search_fit *best,
                                  float cost, KILN_GLOBAL float *votes)
{
    float least = 0.5F * cost + s->noise * s->noise;
    kiln_lanes tent = 1.0F + kiln_lanes_between(s->team, 1, 7) + kiln_lanes_between(s->team, 2, 6) +
                      kiln_lanes_between(s->team, 3, 5);
    KILN_UNROLL
    for (int32_t i = 0; i < KILN_PATCH_SIDE; i++, votes += KILN_PATCH_SIDE)
        kiln_lanes_store(s->team, votes,
                         tent * (float)kiln_least(i + 1, KILN_PATCH_SIDE - i) /
                             (best->misfits[i] * best->misfits[i] + least));
}

/* Returns the patch's result, and writes its votes unless they are NULL. The caller sets the
 * members of `s` from `team` to `y`. `best` is scratch, which must start initialised. */
KILN_INLINE struct kiln_flow_patch kiln_search_patch(struct kiln_search *s,
                                                     struct kiln_flow_search_params p,
                                                     KILN_GLOBAL const float *guesses,
                                                     struct kiln_search_fit *best,
                                                     KILN_GLOBAL float *votes)
{
    kiln_search_prepare(s);
    float cost = kiln_search_best(s, p, guesses, best);
    if (votes)
        kiln_search_vote(s, best, cost, votes);
    struct kiln_flow_patch patch = best->patch;
    patch.bias += s->base - patch.gain * s->base;
    return patch;
}

#endif
