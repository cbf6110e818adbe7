/* Refines a match on the pixels, after Gruen, "Adaptive Least Squares Correlation", with the
 * inverse compositional steps of Baker and Matthews.
 *
 * A patch of `next` is explained as a sum of nine terms from the image's patch: a constant, the
 * patch, its Laplacian, and its six derivatives under an affine map. The first three absorb changes
 * of light and blur, and the rest say how to move the patch of `next`. */
#ifndef KILN_KERNELS_ALIGN_REFINE_H
#define KILN_KERNELS_ALIGN_REFINE_H

#include "kernels/align/nearest.h"

#define KILN_MATCH_GROUP 64
#define KILN_MATCH_SIDE 16
#define KILN_MATCH_SAMPLES (KILN_MATCH_SIDE * KILN_MATCH_SIDE)
#define KILN_MATCH_PATCH KILN_PATCH_SAMPLES(KILN_MATCH_SIDE)
#define KILN_MATCH_STEP 0.9F /* between samples, in sigmas */
#define KILN_MATCH_ROUNDS 10

enum kiln_match_term {
    KILN_TERM_CONSTANT,
    KILN_TERM_PATCH,
    KILN_TERM_LAPLACIAN,
    KILN_TERM_ALONG_U, /* by a shift, then in proportion to u, then to v */
    KILN_TERM_ALONG_V = KILN_TERM_ALONG_U + 3,
    KILN_TERM_COUNT = KILN_TERM_ALONG_V + 3,
};

struct kiln_feature_match {
    float x, y, to_x, to_y;
    float slopes[2][2]; /* the map's derivatives there */
    float weight;       /* as in struct kiln_point_pair; 0 if there is no match, or a bad one */
    float likeness;     /* the squared correlation of the two patches */
};

#ifdef KILN_HOST_COMPILER
/* Buffers: the image's levels, features and tally, and the patches. A group takes a feature. The
 * patches are copies, so that `next` can reuse the memory of the image's levels. */
extern const struct kiln_kernel kiln_kernel_cut_patches;
/* Buffers: the image's patches and features; the levels, features and tally of `next`; the sorted
 * claims, the picks and the matches. A group takes a claim. */
extern const struct kiln_kernel kiln_kernel_refine_matches;
#endif

struct kiln_match_side {
    struct kiln_level_view view;
    float x, y;
    struct kiln_axes axes;
    float sigma;
    float gain; /* 1 over its contrast */
};

struct kiln_match_work {
    struct kiln_match_side from, to;
    float middle; /* the sample at the feature of `next` */
    /* Weighted. The patch of `next` follows them. The padding avoids bank conflicts. */
    float terms[KILN_TERM_COUNT + 1][KILN_MATCH_SAMPLES + 1];
    float products[KILN_TERM_COUNT][KILN_TERM_COUNT]; /* of the terms; then its LDL factors */
    float sums[KILN_TERM_COUNT + 1];                  /* of each times the patch of `next` */
    float map[2][3];                                  /* takes (1, u, v) to x and y in `next` */
    float likeness;                                   /* the squared correlation of the patches */
    uint32_t is_settled;
};

/* From the patch's middle, in steps. */
KILN_INLINE float kiln_match_offset(uint32_t place)
{
    return (float)(int32_t)place - 0.5F * (KILN_MATCH_SIDE - 1);
}

KILN_INLINE float kiln_match_place(KILN_LOCAL const struct kiln_match_work *work, uint32_t axis,
                                   uint32_t i)
{
    return work->map[axis][0] + (work->map[axis][1] * kiln_match_offset(i % KILN_MATCH_SIDE) +
                                 work->map[axis][2] * kiln_match_offset(i / KILN_MATCH_SIDE));
}

/* Eight running sums, so that a CPU can use its vectors. */
KILN_INLINE float kiln_match_product(KILN_LOCAL const float *a, KILN_LOCAL const float *b)
{
    float sums[8] = {0.0F};
    KILN_KEEP_ROLLED
    for (uint32_t i = 0; i < KILN_MATCH_SAMPLES; i += 8, a += 8, b += 8)
        for (uint32_t j = 0; j < 8; j++)
            sums[j] += a[j] * b[j];
    return ((sums[0] + sums[4]) + (sums[1] + sums[5])) +
           ((sums[2] + sums[6]) + (sums[3] + sums[7]));
}

KILN_INLINE struct kiln_match_side
kiln_match_side_of(struct kiln_scale_space space, KILN_GLOBAL const struct kiln_feature *feature)
{
    struct kiln_match_side side;
    side.view = kiln_level_view_at(space, feature->level - 1);
    side.x = feature->x;
    side.y = feature->y;
    side.axes = feature->axes;
    side.sigma = 0.5F * feature->size;
    side.gain = kiln_sqrt(feature->size) / (255.0F * feature->score);
    return side;
}

/* Samples count from the one at the feature, in units of its contrast, which keeps sums precise. */
KILN_INLINE void kiln_cut_patch(KILN_GLOBAL const float *levels, struct kiln_match_side side,
                                KILN_GLOBAL float *patch)
{
    struct kiln_patch_frame frame = {side.x, side.y, side.axes, KILN_MATCH_STEP};
    float middle = kiln_level_sample(levels, side.view, side.x, side.y);
    KILN_SHARE_OUT (i, KILN_MATCH_PATCH)
        patch[i] =
            side.gain * (kiln_patch_sample(levels, side.view, frame, KILN_MATCH_SIDE, i) - middle);
}

/* The window is round, and leaves out samples that start outside either image. */
KILN_INLINE void kiln_match_set_terms(KILN_LOCAL struct kiln_match_work *work,
                                      KILN_GLOBAL const float *patch, uint32_t i,
                                      struct kiln_match_side from, struct kiln_match_side to)
{
    const uint32_t row = KILN_MATCH_SIDE + 2;
    float u = kiln_match_offset(i % KILN_MATCH_SIDE);
    float v = kiln_match_offset(i / KILN_MATCH_SIDE);
    float weight = 1.0F - (u * u + v * v) * (3.0F / KILN_MATCH_SAMPLES);
    float x = from.x + KILN_MATCH_STEP * (u * from.axes.ux + v * from.axes.vx);
    float y = from.y + KILN_MATCH_STEP * (u * from.axes.uy + v * from.axes.vy);
    bool counts =
        weight > 0.0F && kiln_level_holds(from.view, x, y) &&
        kiln_level_holds(to.view, kiln_match_place(work, 0, i), kiln_match_place(work, 1, i));
    weight = counts ? weight : 0.0F;
    uint32_t at = (i / KILN_MATCH_SIDE + 1) * row + i % KILN_MATCH_SIDE + 1;
    work->terms[KILN_TERM_CONSTANT][i] = weight;
    work->terms[KILN_TERM_PATCH][i] = weight * patch[at];
    work->terms[KILN_TERM_LAPLACIAN][i] =
        weight *
        (patch[at - 1] + patch[at + 1] + patch[at - row] + patch[at + row] - 4.0F * patch[at]);
    for (uint32_t axis = 0; axis < 2; axis++) {
        uint32_t apart = axis ? row : 1;
        float slope = 0.5F * weight * (patch[at + apart] - patch[at - apart]);
        work->terms[KILN_TERM_ALONG_U + 3 * axis][i] = slope;
        work->terms[KILN_TERM_ALONG_U + 3 * axis + 1][i] = slope * u;
        work->terms[KILN_TERM_ALONG_U + 3 * axis + 2][i] = slope * v;
    }
}

/* Gaussian elimination, in the upper triangle. Damping makes it safe on any patch. */
KILN_INLINE void kiln_match_factor(KILN_LOCAL struct kiln_match_work *work)
{
    for (uint32_t i = 0; i < KILN_TERM_COUNT; i++)
        work->products[i][i] =
            work->products[i][i] * (i < KILN_TERM_LAPLACIAN ? 1.0001F : 1.01F) + 1e-3F;
    for (uint32_t i = 0; i < KILN_TERM_COUNT; i++) {
        for (uint32_t below = i + 1; below < KILN_TERM_COUNT; below++) {
            float factor = work->products[i][below] / work->products[i][i];
            work->products[below][i] = factor;
            for (uint32_t j = below; j < KILN_TERM_COUNT; j++)
                work->products[below][j] -= factor * work->products[i][j];
        }
    }
}

/* Replaces the sums with the terms' coefficients. The likeness is the share of the variance that
 * the first three terms explain. */
KILN_INLINE void kiln_match_solve(KILN_LOCAL struct kiln_match_work *work)
{
    KILN_LOCAL float *sums = work->sums;
    for (uint32_t i = 1; i < KILN_TERM_COUNT; i++)
        for (uint32_t j = 0; j < i; j++)
            sums[i] -= work->products[i][j] * sums[j];
    float parts[KILN_TERM_ALONG_U];
    for (uint32_t i = 0; i < KILN_TERM_ALONG_U; i++)
        parts[i] = sums[i] * sums[i] / work->products[i][i];
    work->likeness = (parts[KILN_TERM_PATCH] + parts[KILN_TERM_LAPLACIAN]) /
                     (sums[KILN_TERM_COUNT] - parts[KILN_TERM_CONSTANT] + 1e-3F);
    for (uint32_t i = KILN_TERM_COUNT; i-- > 0;) {
        for (uint32_t j = i + 1; j < KILN_TERM_COUNT; j++)
            sums[i] -= work->products[i][j] * sums[j];
        sums[i] /= work->products[i][i];
    }
}

/* Composes the map with the inverse of the step, to first order. A wild step ends the match. */
KILN_INLINE void kiln_match_move(KILN_LOCAL struct kiln_match_work *work)
{
    const float settled = 0.02F; /* in steps, about halfway to the patch's edge */
    const float wild = 6.0F;
    float gain = work->sums[KILN_TERM_PATCH];
    float length = 0.0F;
    for (uint32_t i = 0; i < 6; i++)
        length += kiln_abs(work->sums[KILN_TERM_ALONG_U + i]) * (i % 3 ? 2.0F : 1.0F);
    if (!(length < wild * gain)) {
        work->likeness = 0.0F;
        work->is_settled = 1;
        return;
    }
    work->is_settled = length < settled * gain;
    for (uint32_t axis = 0; axis < 2; axis++) {
        float by_u = work->map[axis][1] / gain;
        float by_v = work->map[axis][2] / gain;
        for (uint32_t i = 0; i < 3; i++)
            work->map[axis][i] -=
                by_u * work->sums[KILN_TERM_ALONG_U + i] + by_v * work->sums[KILN_TERM_ALONG_V + i];
    }
}

/* For one lane, before kiln_refine_match. */
KILN_INLINE void kiln_match_start(KILN_LOCAL struct kiln_match_work *work,
                                  struct kiln_align_params p,
                                  KILN_GLOBAL const struct kiln_feature *feature,
                                  KILN_GLOBAL const float *next_levels,
                                  KILN_GLOBAL const struct kiln_feature *next)
{
    struct kiln_match_side to = kiln_match_side_of(p.spaces[1], next);
    work->from = kiln_match_side_of(p.spaces[0], feature);
    work->to = to;
    work->middle = kiln_level_sample(next_levels, to.view, to.x, to.y);
    work->map[0][0] = to.x;
    work->map[0][1] = KILN_MATCH_STEP * to.axes.ux;
    work->map[0][2] = KILN_MATCH_STEP * to.axes.vx;
    work->map[1][0] = to.y;
    work->map[1][1] = KILN_MATCH_STEP * to.axes.uy;
    work->map[1][2] = KILN_MATCH_STEP * to.axes.vy;
    work->is_settled = 0;
}

/* A good match is alike, has stayed near its feature, and has kept roughly its area. */
KILN_INLINE void kiln_match_finish(KILN_LOCAL const struct kiln_match_work *work,
                                   struct kiln_match_side from, struct kiln_match_side to,
                                   KILN_GLOBAL struct kiln_feature_match *match)
{
    const float least_likeness = 0.6F;
    match->x = from.x;
    match->y = from.y;
    match->to_x = work->map[0][0];
    match->to_y = work->map[1][0];
    float scale = 1.0F / (KILN_MATCH_STEP * from.sigma * from.sigma);
    for (uint32_t axis = 0; axis < 2; axis++) {
        float by_u = scale * work->map[axis][1];
        float by_v = scale * work->map[axis][2];
        match->slopes[axis][0] = by_u * from.axes.vy - by_v * from.axes.uy;
        match->slopes[axis][1] = by_v * from.axes.ux - by_u * from.axes.vx;
    }
    float zoom = KILN_MATCH_STEP * to.sigma;
    float area =
        (work->map[0][1] * work->map[1][2] - work->map[0][2] * work->map[1][1]) / (zoom * zoom);
    float moved = kiln_abs(work->map[0][0] - to.x) + kiln_abs(work->map[1][0] - to.y);
    bool is_good =
        work->likeness > least_likeness && moved < 3.0F * to.sigma && area > 0.3F && area < 3.0F;
    /* The error grows with the feature's size, and with what the patches do not share. */
    float unlikeness = work->likeness < 1.0F ? 1.0F - work->likeness : 0.0F;
    float variance = to.sigma * to.sigma * (0.01F + 0.2F * unlikeness);
    match->weight = is_good ? 1.0F / (1.0F + variance) : 0.0F;
    match->likeness = work->likeness;
}

/* Without `is_wanted` it only passes its barriers. PoCL compiles that much faster than a branch
 * round them. */
KILN_INLINE void kiln_refine_match(KILN_GLOBAL const float *patch,
                                   KILN_GLOBAL const float *next_levels, bool is_wanted,
                                   KILN_GLOBAL struct kiln_feature_match *match,
                                   KILN_LOCAL struct kiln_match_work *work)
{
    kiln_barrier();
    KILN_SHARE_OUT (i, is_wanted ? KILN_MATCH_SAMPLES : 0)
        kiln_match_set_terms(work, patch, i, work->from, work->to);
    kiln_barrier();
    KILN_SHARE_OUT (i, is_wanted ? KILN_TERM_COUNT * KILN_TERM_COUNT : 0) {
        uint32_t a = i / KILN_TERM_COUNT;
        uint32_t b = i % KILN_TERM_COUNT;
        if (a <= b)
            work->products[a][b] = kiln_match_product(work->terms[a], work->terms[b]);
    }
    kiln_barrier();
    if (KILN_LANE == 0 && is_wanted)
        kiln_match_factor(work);
    kiln_barrier();
    KILN_KEEP_ROLLED
    for (uint32_t round = 0; round < KILN_MATCH_ROUNDS; round++) {
        bool is_due = is_wanted && !work->is_settled;
        KILN_SHARE_OUT (i, is_due ? KILN_MATCH_SAMPLES : 0) {
            float sample =
                kiln_level_sample(next_levels, work->to.view, kiln_match_place(work, 0, i),
                                  kiln_match_place(work, 1, i));
            work->terms[KILN_TERM_COUNT][i] =
                work->terms[KILN_TERM_CONSTANT][i] * work->to.gain * (sample - work->middle);
        }
        kiln_barrier();
        KILN_SHARE_OUT (term, is_due ? KILN_TERM_COUNT + 1 : 0)
            work->sums[term] = kiln_match_product(work->terms[term], work->terms[KILN_TERM_COUNT]);
        kiln_barrier();
        if (KILN_LANE == 0 && is_due) {
            kiln_match_solve(work);
            kiln_match_move(work);
        }
        kiln_barrier();
    }
    if (KILN_LANE == 0 && is_wanted)
        kiln_match_finish(work, work->from, work->to, match);
}

#endif
