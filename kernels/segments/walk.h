/* Walks along a path one step at a time, for GPUs. walk_cpu.h gives the same results. */
#ifndef KILN_KERNELS_SEGMENTS_WALK_H
#define KILN_KERNELS_SEGMENTS_WALK_H

#include "kernels/segments/path.h"

/* `hit` is a mask, as hits are as hard to predict as the image. */
KILN_INLINE void kiln_moments_add(struct kiln_moments *sums, int32_t hit, int32_t t, int32_t v)
{
    t &= hit;
    v &= hit;
    sums->hits -= hit;
    sums->t += t;
    sums->v += v;
    sums->tt += (int64_t)t * t;
    sums->tv += (int64_t)t * v;
}

/* Walks from the origin, forwards (way 1) or backwards (way -1), and adds the hits to `sums`. Only
 * the forward walk counts the origin itself. */
KILN_INLINE struct kiln_end kiln_walk(struct kiln_path path, int32_t way, int32_t limit,
                                      int32_t max_gap, struct kiln_moments *sums)
{
    struct kiln_end end = {0, false};
    int32_t origin_half_lane = 2 * (int32_t)(path.v >> 32);
    int32_t alongside = KILN_ALONGSIDE_STEPS;
    int32_t steps = way < 0;
    int32_t first = steps; /* of the stride */
    int64_t v = path.v - (steps ? path.slope : 0);
    for (bool goes_on = true; goes_on;) {
        KILN_UNROLL_WALK
        for (int32_t i = 0; i < KILN_WALK_STRIDE; i++, v += way * path.slope) {
            /* No branch, and no load that depends on the step before, so that they overlap. */
            int32_t t = (first + i) * way;
            bool inside = kiln_path_inside(path, t, v);
            struct kiln_nearest nearest = kiln_path_look(path, inside ? t : 0, inside ? v : 0);
            goes_on = goes_on & inside & (first + i <= limit);
            int32_t beyond_rho = nearest.distance - path.half_rho;
            alongside = (alongside + 1) & -(int32_t)(beyond_rho <= KILN_ALONGSIDE_SLACK);
            int32_t hit = -(int32_t)(goes_on & ((beyond_rho <= KILN_FIT_SLACK) |
                                                (alongside >= KILN_ALONGSIDE_STEPS)));
            kiln_moments_add(sums, hit, t, nearest.half_lane - origin_half_lane);
            end.steps += (steps - end.steps) & hit;
            goes_on = goes_on & (steps - end.steps <= max_gap);
            steps += goes_on;
        }
        first += KILN_WALK_STRIDE;
    }
    end.open = steps > limit;
    return end;
}

/* Counts edge pixels within rho / 2, from step t on. It may stop once there are `enough`. */
KILN_INLINE uint32_t kiln_add_votes(struct kiln_path path, int32_t t, int32_t way, int32_t reach,
                                    uint32_t votes, uint32_t enough)
{
    int64_t v = path.v + t * path.slope;
    for (int32_t i = 0; i < reach && votes < enough && kiln_path_inside(path, t, v); i++) {
        votes += kiln_path_look(path, t, v).distance <= path.half_rho;
        t += way;
        v += way * path.slope;
    }
    return votes;
}

#endif
