/* How well a patch fits the next frame at one motion, and the Gauss-Newton step from there. The
 * step uses the first frame's gradients, so its matrix is inverted once for each patch.
 *
 * Patches are compared at equal mean and contrast, and only where both lie inside their frames. */
#ifndef KILN_KERNELS_FLOW_FIT_H
#define KILN_KERNELS_FLOW_FIT_H

#include "kernels/flow/lanes.h"
#include "kernels/flow/patches.h"

#define KILN_FIT_DAMPING 0.01F        /* of the matrix's trace */
#define KILN_FIT_NOISE_DAMPING 6.0F   /* of the noise's square */
#define KILN_FIT_LEAST_VARIANCE 40.0F /* likewise; fainter patches keep a gain near 1 */
#define KILN_FIT_MAX_GAIN 2.0F
#define KILN_FIT_MAX_STEP 2.0F /* in pixels, along each axis */

struct kiln_search {
    struct kiln_lane_team team;
    struct kiln_flow_level level;
    KILN_GLOBAL const float *frames;
    float noise;
    int32_t x, y; /* of the patch's first pixel */
    /* Less `base`, so that sums of squares keep their precision. */
    kiln_lanes pixels[KILN_PATCH_SIDE];
    float base;
    float variance;
    kiln_lanes slope_x[KILN_PATCH_SIDE], slope_y[KILN_PATCH_SIDE];
    float inverse_xx, inverse_xy, inverse_yy;
};

struct kiln_search_fit {
    struct kiln_flow_patch patch;
    float squares, count; /* of the misfits that lie inside both frames */
    struct kiln_flow_motion step;
    kiln_lanes misfits[KILN_PATCH_SIDE];
};

KILN_INLINE kiln_lanes kiln_search_load(const struct kiln_search *s, uint32_t frame, int32_t x,
                                        int32_t y, bool is_inside)
{
    uint32_t row = is_inside ? (uint32_t)y : kiln_clamp_index(y, s->level.height);
    return kiln_lanes_load(s->team, s->frames + (frame * s->level.plane + row * s->level.stride), x,
                           s->level.width, is_inside);
}

/* Whether a square lies inside the level. On a GPU that is not worth a branch. */
KILN_INLINE bool kiln_search_is_inside(const struct kiln_search *s, int32_t x, int32_t y,
                                       int32_t side)
{
    return KILN_LANES_MAY_SKIP && x >= 0 && y >= 0 && x + side <= (int32_t)s->level.width &&
           y + side <= (int32_t)s->level.height;
}

KILN_INLINE void kiln_search_read_patch(struct kiln_search *s, bool is_inside)
{
    s->base = s->frames[(uint32_t)(s->y + 3) * s->level.stride + (uint32_t)s->x + 3];
    KILN_UNROLL
    for (int32_t i = 0; i < KILN_PATCH_SIDE; i++) {
        int32_t y = s->y + i;
        s->pixels[i] = kiln_search_load(s, 0, s->x, y, is_inside) - s->base;
        s->slope_x[i] = 0.5F * (kiln_search_load(s, 0, s->x + 1, y, is_inside) -
                                kiln_search_load(s, 0, s->x - 1, y, is_inside));
        s->slope_y[i] = 0.5F * (kiln_search_load(s, 0, s->x, y + 1, is_inside) -
                                kiln_search_load(s, 0, s->x, y - 1, is_inside));
    }
}

/* A mean slope looks like a change of brightness, so it tells nothing about motion. */
KILN_INLINE void kiln_search_prepare(struct kiln_search *s)
{
    if (kiln_search_is_inside(s, s->x - 1, s->y - 1, KILN_PATCH_SIDE + 2))
        kiln_search_read_patch(s, true);
    else
        kiln_search_read_patch(s, false);
    kiln_lanes zero = kiln_lanes_between(s->team, 0, 0);
    kiln_lanes first[4] = {zero, zero, zero, zero};
    KILN_UNROLL
    for (int32_t i = 0; i < KILN_PATCH_SIDE; i++) {
        first[0] += s->slope_x[i];
        first[1] += s->slope_y[i];
        first[2] += s->pixels[i];
        first[3] += s->pixels[i] * s->pixels[i];
    }
    const float share = 1.0F / KILN_PATCH_PIXELS;
    struct kiln_lane_sums sums = kiln_lanes_sum(s->team, first);
    s->variance = (sums.d - sums.c * sums.c * share) * share;
    kiln_lanes second[4] = {zero, zero, zero, zero};
    KILN_UNROLL
    for (int32_t i = 0; i < KILN_PATCH_SIDE; i++) {
        s->slope_x[i] -= sums.a * share;
        s->slope_y[i] -= sums.b * share;
        second[0] += s->slope_x[i] * s->slope_x[i];
        second[1] += s->slope_x[i] * s->slope_y[i];
        second[2] += s->slope_y[i] * s->slope_y[i];
    }
    sums = kiln_lanes_sum(s->team, second);
    /* Damping holds a patch still along a plain edge, and wholly where it is flat. */
    float damping =
        KILN_FIT_DAMPING * (sums.a + sums.c) + KILN_FIT_NOISE_DAMPING * s->noise * s->noise;
    float scale = 1.0F / (sums.a + sums.c + damping);
    float xx = (sums.a + damping) * scale;
    float xy = sums.b * scale;
    float yy = (sums.c + damping) * scale;
    scale /= xx * yy - xy * xy;
    s->inverse_xx = yy * scale;
    s->inverse_xy = -xy * scale;
    s->inverse_yy = xx * scale;
}

/* A patch's place in the next frame, and which of its columns and rows lie inside both frames. */
struct kiln_search_place {
    int32_t x, y;
    float across, down;
    int32_t left, right, top, bottom; /* `right` and `bottom` are one past the last */
};

KILN_INLINE struct kiln_search_place kiln_search_place_of(const struct kiln_search *s,
                                                          struct kiln_flow_motion motion)
{
    struct kiln_search_place at;
    at.x = kiln_floor(motion.x);
    at.y = kiln_floor(motion.y);
    at.across = motion.x - (float)at.x;
    at.down = motion.y - (float)at.y;
    at.x += s->x;
    at.y += s->y;
    int32_t nearest_x = at.x + (at.across >= 0.5F);
    int32_t nearest_y = at.y + (at.down >= 0.5F);
    at.left = kiln_greatest(-nearest_x, 0);
    at.top = kiln_greatest(-nearest_y, 0);
    at.right =
        kiln_least((int32_t)s->level.width - kiln_greatest(nearest_x, s->x), KILN_PATCH_SIDE);
    at.bottom =
        kiln_least((int32_t)s->level.height - kiln_greatest(nearest_y, s->y), KILN_PATCH_SIDE);
    return at;
}

KILN_INLINE kiln_lanes kiln_search_row(const struct kiln_search *s, struct kiln_search_place at,
                                       int32_t row, bool is_inside)
{
    kiln_lanes left = kiln_search_load(s, 1, at.x, at.y + row, is_inside);
    kiln_lanes right = kiln_search_load(s, 1, at.x + 1, at.y + row, is_inside);
    return (left - s->base) + at.across * (right - left);
}

/* Zeroes what lies outside either frame. */
KILN_INLINE kiln_lanes kiln_search_mask(const struct kiln_search *s, struct kiln_search_place at,
                                        int32_t row, kiln_lanes values, bool is_inside)
{
    if (is_inside)
        return values;
    return values * kiln_lanes_between(s->team, at.left, at.right) *
           (row >= at.top && row < at.bottom ? 1.0F : 0.0F);
}

/* Samples the next frame into the fit's misfits, and finds the gain and bias that suit `count`
 * pixels. The bias is between values less `base`. */
KILN_INLINE void kiln_search_sample(const struct kiln_search *s, struct kiln_search_place at,
                                    float count, bool is_inside, struct kiln_search_fit *fit)
{
    kiln_lanes zero = kiln_lanes_between(s->team, 0, 0);
    kiln_lanes totals[4] = {zero, zero, zero, zero};
    kiln_lanes upper = kiln_search_row(s, at, 0, is_inside);
    KILN_UNROLL
    for (int32_t i = 0; i < KILN_PATCH_SIDE; i++) {
        kiln_lanes lower = kiln_search_row(s, at, i + 1, is_inside);
        kiln_lanes next = kiln_search_mask(s, at, i, upper + at.down * (lower - upper), is_inside);
        kiln_lanes own = kiln_search_mask(s, at, i, s->pixels[i], is_inside);
        upper = lower;
        fit->misfits[i] = next;
        totals[0] += own;
        totals[1] += own * own;
        totals[2] += next;
        totals[3] += next * next;
    }
    struct kiln_lane_sums sums = kiln_lanes_sum(s->team, totals);
    float share = 1.0F / count;
    float least = KILN_FIT_LEAST_VARIANCE * count * s->noise * s->noise;
    float own = kiln_abs(sums.b - sums.a * sums.a * share) + least;
    float next = kiln_abs(sums.d - sums.c * sums.c * share) + least;
    float gain = kiln_sqrt(own / next);
    gain = gain < KILN_FIT_MAX_GAIN ? gain : KILN_FIT_MAX_GAIN;
    gain = gain > 1.0F / KILN_FIT_MAX_GAIN ? gain : 1.0F / KILN_FIT_MAX_GAIN;
    fit->patch.gain = gain;
    fit->patch.bias = (sums.a - gain * sums.c) * share;
}

KILN_INLINE void kiln_search_compare(const struct kiln_search *s, struct kiln_search_place at,
                                     bool is_inside, struct kiln_search_fit *fit)
{
    float count =
        (float)(kiln_greatest(at.right - at.left, 0) * kiln_greatest(at.bottom - at.top, 0));
    kiln_search_sample(s, at, count > 0.0F ? count : 1.0F, is_inside, fit);
    kiln_lanes zero = kiln_lanes_between(s->team, 0, 0);
    kiln_lanes totals[4] = {zero, zero, zero, zero};
    KILN_UNROLL
    for (int32_t i = 0; i < KILN_PATCH_SIDE; i++) {
        kiln_lanes misfit = kiln_search_mask(
            s, at, i, fit->patch.gain * fit->misfits[i] + fit->patch.bias - s->pixels[i],
            is_inside);
        fit->misfits[i] = misfit;
        totals[0] += misfit * misfit;
        totals[1] += misfit * s->slope_x[i];
        totals[2] += misfit * s->slope_y[i];
    }
    struct kiln_lane_sums sums = kiln_lanes_sum(s->team, totals);
    fit->squares = sums.a;
    fit->count = count;
    fit->step.x =
        -kiln_flow_limit(s->inverse_xx * sums.b + s->inverse_xy * sums.c, KILN_FIT_MAX_STEP);
    fit->step.y =
        -kiln_flow_limit(s->inverse_xy * sums.b + s->inverse_yy * sums.c, KILN_FIT_MAX_STEP);
}

KILN_INLINE void kiln_search_try(const struct kiln_search *s, struct kiln_flow_motion motion,
                                 struct kiln_search_fit *fit)
{
    struct kiln_search_place at = kiln_search_place_of(s, motion);
    fit->patch.motion = motion;
    if (kiln_search_is_inside(s, at.x, at.y, KILN_PATCH_SIDE + 1) &&
        kiln_search_is_inside(s, s->x, s->y, KILN_PATCH_SIDE))
        kiln_search_compare(s, at, true, fit);
    else
        kiln_search_compare(s, at, false, fit);
}

#endif
