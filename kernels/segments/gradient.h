/* Tests a line against the grey image's gradients, a contrario (Desolneux, Moisan and Morel, IJCV
 * 40(1), 2000): it stands only if noise would hardly ever be as well aligned.
 *
 * A step with a clear gradient is a "trial". It is "aligned" if the gradient is within 22.5 degrees
 * of the line's normal, and points to the same side as the last such one. The side may so change
 * at the cost of one trial, as it does along a chessboard. In noise, at most one trial in four is
 * aligned. The side earns no credit beyond that, since neighbouring steps share pixels. */
#ifndef KILN_KERNELS_SEGMENTS_GRADIENT_H
#define KILN_KERNELS_SEGMENTS_GRADIENT_H

#include "kernels/common/power.h"
#include "kernels/segments/order.h"

#define KILN_ALIGNED_TANGENT 0.41421356F
#define KILN_ALIGNED_CHANCE 0.25F
#define KILN_LOG10_OF_2 0.30103F
/* Gradients turn away this near a corner, which is no reason to trim. */
#define KILN_CORNER_STEPS 5
#define KILN_SEED_MISSES 5

struct kiln_support {
    int32_t trials, aligned;
    float side; /* the last gradient that lay along the normal, measured along it */
};

/* Sobel's gradient along u and v. Beyond the image, its border repeats. */
KILN_INLINE void kiln_gradient_at(struct kiln_shape shape, KILN_GLOBAL const uint8_t *gray,
                                  uint32_t plane_index, int32_t u, int32_t v, int32_t gradient[2])
{
    struct kiln_plane plane = kiln_plane_of(shape, plane_index);
    uint32_t step_bytes = plane_index ? kiln_stride_bytes(shape) : 1;
    uint32_t lane_bytes = plane_index ? 1 : kiln_stride_bytes(shape);
    uint32_t here = (uint32_t)u * step_bytes;
    uint32_t before = u > 0 ? here - step_bytes : here;
    uint32_t after = (uint32_t)u + 1 < plane.steps ? here + step_bytes : here;
    uint32_t middle = (uint32_t)v * lane_bytes;
    uint32_t lower = v > 0 ? middle - lane_bytes : middle;
    uint32_t higher = (uint32_t)v + 1 < plane.lanes ? middle + lane_bytes : middle;
    int32_t falling = gray[after + higher] - gray[before + lower];
    int32_t rising = gray[after + lower] - gray[before + higher];
    gradient[0] = falling + rising + 2 * (gray[after + middle] - gray[before + middle]);
    gradient[1] = falling - rising + 2 * (gray[here + higher] - gray[here + lower]);
}

KILN_INLINE void kiln_support_add(struct kiln_support *support, struct kiln_segments_params p,
                                  KILN_GLOBAL const uint8_t *gray, struct kiln_line line, int32_t u)
{
    int32_t gradient[2];
    int32_t lane = kiln_lane_at(line, kiln_plane_of(p.shape, line.plane), u);
    kiln_gradient_at(p.shape, gray, line.plane, u, lane, gradient);
    float along = (float)gradient[0] + line.slope * (float)gradient[1];
    float across = (float)gradient[1] - line.slope * (float)gradient[0];
    int32_t is_trial = (int32_t)(abs(gradient[0]) + abs(gradient[1])) > p.flat_gradient;
    int32_t is_normal = is_trial & (kiln_abs(along) < KILN_ALIGNED_TANGENT * kiln_abs(across));
    support->trials += is_trial;
    support->aligned += is_normal & (support->side * across >= 0.0F);
    support->side = is_normal ? across : support->side;
}

/* A quick look at a few steps, which spares following most seeds of a texture. */
KILN_INLINE bool kiln_seed_is_aligned(struct kiln_segments_params p,
                                      KILN_GLOBAL const uint8_t *gray, struct kiln_line seed)
{
    int32_t first = kiln_greatest(seed.first - (int32_t)p.half_window, 0);
    int32_t last = kiln_least(seed.first + (int32_t)p.half_window,
                              (int32_t)kiln_plane_of(p.shape, seed.plane).steps - 1);
    struct kiln_support support = {0, 0, 0.0F};
    int32_t stride = (int32_t)p.half_window / 8 + 2;
    for (int32_t u = first; u <= last && support.trials - support.aligned < KILN_SEED_MISSES;
         u += stride)
        kiln_support_add(&support, p, gray, seed, u);
    return support.trials - support.aligned < KILN_SEED_MISSES &&
           2 * support.aligned > support.trials;
}

/* -log10 of how many lines this well supported an image of noise holds, when any two pixels may be
 * a line's ends. The binomial tail is bounded by Chernoff's inequality. */
KILN_INLINE float kiln_significance(struct kiln_segments_params p, int32_t aligned, int32_t trials)
{
    float hits = (float)aligned;
    float misses = (float)(trials - aligned);
    if (hits <= KILN_ALIGNED_CHANCE * (float)trials)
        return 0.0F;
    float bits = hits * kiln_log2(hits / (KILN_ALIGNED_CHANCE * (float)trials));
    if (trials > aligned)
        bits += misses * kiln_log2(misses / ((1.0F - KILN_ALIGNED_CHANCE) * (float)trials));
    bits -= 2.0F * kiln_log2((float)(p.shape.width * p.shape.height));
    return bits > 0.0F ? KILN_LOG10_OF_2 * bits : 0.0F;
}

/* Goes from step `from` to `to`, and returns where the aligned trials lead the others most. Those
 * up to there are added to `total`. */
KILN_INLINE int32_t kiln_aligned_end(struct kiln_segments_params p, KILN_GLOBAL const uint8_t *gray,
                                     struct kiln_line line, int32_t from, int32_t to, int32_t way,
                                     struct kiln_support *total)
{
    struct kiln_support support = {0, 0, 0.0F};
    struct kiln_support best = support;
    int32_t end = from - way;
    KILN_UNROLL_WALK
    for (int32_t u = from; u != to + way; u += way) {
        kiln_support_add(&support, p, gray, line, u);
        bool leads = 2 * (support.aligned - best.aligned) >= support.trials - best.trials;
        best.trials = leads ? support.trials : best.trials;
        best.aligned = leads ? support.aligned : best.aligned;
        end = leads ? u : end;
    }
    bool is_whole = (to - end) * way <= KILN_CORNER_STEPS;
    total->trials += is_whole ? support.trials : best.trials;
    total->aligned += is_whole ? support.aligned : best.aligned;
    return is_whole ? to : end;
}

/* Trims the ends that only ran on into a texture, going outwards from step `origin`, and scores the
 * rest. The score is 0 unless the line follows the gradients and is unlikely by chance. */
KILN_INLINE struct kiln_line kiln_line_verify(struct kiln_segments_params p,
                                              KILN_GLOBAL const uint8_t *gray,
                                              struct kiln_line line, int32_t origin)
{
    origin = kiln_least(kiln_greatest(origin, line.first), line.last);
    struct kiln_support total = {0, 0, 0.0F};
    int32_t first = kiln_aligned_end(p, gray, line, origin - 1, line.first, -1, &total);
    int32_t last = kiln_aligned_end(p, gray, line, origin, line.last, 1, &total);
    bool follows = first < last && 5 * total.aligned >= 3 * total.trials;
    line.score = follows ? kiln_significance(p, total.aligned, total.trials) : 0.0F;
    return follows ? kiln_line_cut(line, first, last) : line;
}

#endif
