/* Variational refinement. The field should keep the frames' gradients and brightness, and be
 * smooth but for jumps (Brox, Bruhn, Papenberg and Weickert, 2004). Each constraint is divided by
 * its own contrast (Zimmer, Bruhn and Weickert, 2011), so dim and bright frames are treated alike.
 *
 * A round has three kernels. flow_warp samples the next frame along the field, and ties each pixel
 * to its neighbours. flow_linearise makes two linear equations for each pixel. flow_solve relaxes
 * them by Jacobi sweeps with Chebyshev's acceleration, which need no order among the pixels. */
#ifndef KILN_KERNELS_FLOW_REFINE_H
#define KILN_KERNELS_FLOW_REFINE_H

#include "kernels/flow/flow.h"

#define KILN_FLOW_SWEEPS 7

/* Chebyshev's factors suit a Jacobi sweep with this squared spectral radius. */
#define KILN_FLOW_RADIUS_SQUARED 0.995F

/* Weights in the energy, beside 1 for keeping the gradients. */
#define KILN_FLOW_SMOOTHNESS 2.0F
#define KILN_FLOW_BRIGHTNESS 0.5F

/* An error counts as its square up to about this many pixels, and then as its size. */
#define KILN_FLOW_DATA_SOFTNESS 0.2F

/* Keys's parameter. Toward -0.75, it keeps fine detail better but shifts coarse detail. */
#define KILN_FLOW_CUBIC (-0.625F)

/* The planes of the buffer `links`. */
enum kiln_flow_link_plane {
    KILN_FLOW_WARPED,
    KILN_FLOW_TIE_RIGHT, /* 0 in the last column */
    KILN_FLOW_TIE_DOWN,  /* 0 in the last row */
    KILN_FLOW_LINK_PLANES,
};

/* A pixel's motion is `rest` plus this symmetric matrix times the pull of its neighbours. The
 * buffer `system` has a plane for each member. */
struct kiln_flow_equations {
    float xx, xy, yy;
    struct kiln_flow_motion rest;
};

#define KILN_FLOW_SYSTEM_PLANES 5

/* Buffers of flow_warp: the frames, the field and the links. Of flow_linearise: those, the light
 * and the system. Of flow_solve: the field, which it may spoil, the links, the system, and the new
 * field. */
struct kiln_flow_refine_params {
    struct kiln_flow_level level;
    float noise;
    float softness; /* as KILN_FLOW_DATA_SOFTNESS, for the difference between neighbours */
};

/* A pixel, and the offsets to its neighbours. One that would lie outside is the pixel itself. */
struct kiln_flow_cell {
    int32_t x, y;
    int32_t left, right, up, down;
};

KILN_INLINE struct kiln_flow_cell kiln_flow_cell_at(struct kiln_flow_level level, int32_t x,
                                                    int32_t y)
{
    int32_t stride = (int32_t)level.stride;
    struct kiln_flow_cell cell = {x,
                                  y,
                                  x > 0 ? -1 : 0,
                                  x + 1 < (int32_t)level.width ? 1 : 0,
                                  y > 0 ? -stride : 0,
                                  y + 1 < (int32_t)level.height ? stride : 0};
    return cell;
}

KILN_INLINE uint32_t kiln_flow_index(struct kiln_flow_level level, struct kiln_flow_cell cell)
{
    return (uint32_t)cell.y * level.stride + (uint32_t)cell.x;
}

/* Here and below, `field`, `links` and `system` point at the pixel in their first plane. */
KILN_INLINE float kiln_flow_tie(KILN_GLOBAL const float *field, int32_t plane, int32_t offset,
                                float softness)
{
    float x = field[offset] - field[0];
    float y = (field + plane)[offset] - field[plane];
    return (offset ? KILN_FLOW_SMOOTHNESS : 0.0F) / kiln_sqrt(x * x + y * y + softness * softness);
}

/* The first of four pixels along an axis, and their weights in Keys's cubic. A
 * linear filter would blur the next frame by more at some motions than at others. */
struct kiln_flow_taps {
    int32_t first;
    float weights[4];
};

KILN_INLINE struct kiln_flow_taps kiln_flow_taps_at(float position, uint32_t size)
{
    struct kiln_flow_span span = kiln_flow_span_at(position, size);
    const float a = KILN_FLOW_CUBIC;
    float share = span.share;
    float rest = 1.0F - share;
    float before = a * share * rest * rest;
    float beyond = a * rest * share * share;
    float after = ((a + 2.0F) * rest - (a + 3.0F)) * rest * rest + 1.0F;
    struct kiln_flow_taps taps = {span.from - 1,
                                  {before, 1.0F - after - (before + beyond), after, beyond}};
    return taps;
}

KILN_INLINE float kiln_flow_sample_cubic(struct kiln_flow_level level,
                                         KILN_GLOBAL const float *frame, float x, float y)
{
    struct kiln_flow_taps across = kiln_flow_taps_at(x, level.width);
    struct kiln_flow_taps down = kiln_flow_taps_at(y, level.height);
    float columns[4];
    KILN_UNROLL
    for (int32_t i = 0; i < 4; i++) {
        uint32_t column = kiln_clamp_index(across.first + i, level.width);
        float pixels[4];
        KILN_UNROLL
        for (int32_t j = 0; j < 4; j++)
            pixels[j] =
                frame[kiln_clamp_index(down.first + j, level.height) * level.stride + column];
        columns[i] = KILN_FLOW_WEIGH(down.weights, pixels);
    }
    return KILN_FLOW_WEIGH(across.weights, columns);
}

struct kiln_flow_slopes {
    float value, x, y, xx, xy, yy;
};

/* A pixel's value, and its first and second derivatives. */
KILN_INLINE struct kiln_flow_slopes kiln_flow_slopes_at(KILN_GLOBAL const float *at,
                                                        struct kiln_flow_cell c)
{
    KILN_GLOBAL const float *above = at + c.up;
    KILN_GLOBAL const float *below = at + c.down;
    struct kiln_flow_slopes slopes = {
        at[0],
        0.5F * (at[c.right] - at[c.left]),
        0.5F * (below[0] - above[0]),
        (at[c.right] - at[0]) + (at[c.left] - at[0]),
        0.25F * ((below[c.right] - below[c.left]) - (above[c.right] - above[c.left])),
        (below[0] - at[0]) + (above[0] - at[0])};
    return slopes;
}

/* The constraint x * dx + y * dy + change = 0, for a further motion (dx, dy). */
struct kiln_flow_constraint {
    float x, y, change;
    float scale; /* one over its squared contrast */
};

KILN_INLINE struct kiln_flow_constraint kiln_flow_constraint_of(float x, float y, float change,
                                                                float least)
{
    struct kiln_flow_constraint c = {x, y, change, 1.0F / (x * x + y * y + least)};
    return c;
}

/* Adds to normal equations, with the right side in `rest`. */
KILN_INLINE void kiln_flow_constrain(struct kiln_flow_equations *sums,
                                     struct kiln_flow_constraint c, float weight)
{
    float x = weight * c.scale * c.x;
    float y = weight * c.scale * c.y;
    sums->xx += x * c.x;
    sums->xy += x * c.y;
    sums->yy += y * c.y;
    sums->rest.x -= x * c.change;
    sums->rest.y -= y * c.change;
}

KILN_INLINE float kiln_flow_error_squared(struct kiln_flow_constraint c)
{
    return c.change * c.scale * c.change;
}

/* What the frames say about a pixel. `trust` is 1, or 0 to ignore them. */
KILN_INLINE struct kiln_flow_equations kiln_flow_evidence(struct kiln_flow_slopes own,
                                                          struct kiln_flow_slopes next, float gain,
                                                          float bias, float noise, float trust)
{
    float least = noise * noise;
    float xy = 0.5F * (own.xy + gain * next.xy);
    struct kiln_flow_constraint across =
        kiln_flow_constraint_of(0.5F * (own.xx + gain * next.xx), xy, gain * next.x - own.x, least);
    struct kiln_flow_constraint down =
        kiln_flow_constraint_of(xy, 0.5F * (own.yy + gain * next.yy), gain * next.y - own.y, least);
    struct kiln_flow_constraint level =
        kiln_flow_constraint_of(0.5F * (own.x + gain * next.x), 0.5F * (own.y + gain * next.y),
                                gain * next.value + bias - own.value, least);
    float weight =
        trust / kiln_sqrt(kiln_flow_error_squared(across) + kiln_flow_error_squared(down) +
                          KILN_FLOW_BRIGHTNESS * kiln_flow_error_squared(level) +
                          KILN_FLOW_DATA_SOFTNESS * KILN_FLOW_DATA_SOFTNESS);
    struct kiln_flow_equations sums = {0.0F, 0.0F, 0.0F, {0.0F, 0.0F}};
    kiln_flow_constrain(&sums, across, weight);
    kiln_flow_constrain(&sums, down, weight);
    kiln_flow_constrain(&sums, level, weight * KILN_FLOW_BRIGHTNESS);
    return sums;
}

struct kiln_flow_ties {
    float left, right, up, down;
};

KILN_INLINE struct kiln_flow_ties kiln_flow_ties_at(KILN_GLOBAL const float *links, int64_t plane,
                                                    struct kiln_flow_cell cell)
{
    KILN_GLOBAL const float *right = links + KILN_FLOW_TIE_RIGHT * plane;
    KILN_GLOBAL const float *down = links + KILN_FLOW_TIE_DOWN * plane;
    struct kiln_flow_ties ties = {right[cell.left] * (cell.left ? 1.0F : 0.0F), right[0],
                                  down[cell.up] * (cell.up ? 1.0F : 0.0F), down[0]};
    return ties;
}

struct kiln_flow_inputs {
    KILN_GLOBAL const float *frames, *field, *links, *light;
};

/* A pixel that leaves the frame follows its neighbours alone. */
KILN_INLINE struct kiln_flow_equations kiln_flow_linearise(struct kiln_flow_refine_params p,
                                                           struct kiln_flow_inputs in,
                                                           struct kiln_flow_cell cell)
{
    int32_t plane = (int32_t)p.level.plane;
    struct kiln_flow_motion motion = {in.field[0], in.field[plane]};
    float x = (float)cell.x + motion.x;
    float y = (float)cell.y + motion.y;
    int32_t stays = (x >= 0.0F) & (y >= 0.0F) & (x <= (float)((int32_t)p.level.width - 1)) &
                    (y <= (float)((int32_t)p.level.height - 1));
    struct kiln_flow_equations e = kiln_flow_evidence(
        kiln_flow_slopes_at(in.frames, cell), kiln_flow_slopes_at(in.links, cell), in.light[0],
        in.light[plane], p.noise, stays ? 1.0F : 0.0F);
    struct kiln_flow_ties ties = kiln_flow_ties_at(in.links, plane, cell);
    float tied = (ties.left + ties.right) + (ties.up + ties.down);
    /* The evidence's own determinant is negative only through rounding. */
    float scale = 1.0F / (kiln_abs(e.xx * e.yy - e.xy * e.xy) + tied * (e.xx + e.yy + tied));
    struct kiln_flow_equations solved = {(e.yy + tied) * scale, -e.xy * scale,
                                         (e.xx + tied) * scale, motion};
    float free_x = e.rest.x - tied * motion.x;
    float free_y = e.rest.y - tied * motion.y;
    solved.rest.x += solved.xx * free_x + solved.xy * free_y;
    solved.rest.y += solved.xy * free_x + solved.yy * free_y;
    return solved;
}

KILN_INLINE void kiln_flow_equations_store(KILN_GLOBAL float *system, int64_t plane,
                                           struct kiln_flow_equations e)
{
    system[0] = e.xx;
    system[plane] = e.xy;
    system[2 * plane] = e.yy;
    system[3 * plane] = e.rest.x;
    system[4 * plane] = e.rest.y;
}

KILN_INLINE struct kiln_flow_equations kiln_flow_equations_load(KILN_GLOBAL const float *system,
                                                                int64_t plane)
{
    struct kiln_flow_equations e = {
        system[0], system[plane], system[2 * plane], {system[3 * plane], system[4 * plane]}};
    return e;
}

KILN_INLINE float kiln_flow_pull(struct kiln_flow_ties ties, float left, float right, float up,
                                 float down)
{
    return (ties.left * left + ties.right * right) + (ties.up * up + ties.down * down);
}

/* Chebyshev's factor for the sweep after one with `factor`. The first sweep has 1. */
KILN_INLINE float kiln_flow_next_factor(float factor, int32_t sweep)
{
    return 1.0F / (1.0F - KILN_FLOW_RADIUS_SQUARED * (sweep == 0 ? 0.5F : 0.25F * factor));
}

/* `older` is the pixel's motion before the last sweep. */
KILN_INLINE struct kiln_flow_motion kiln_flow_relax(struct kiln_flow_equations e,
                                                    struct kiln_flow_motion pull,
                                                    struct kiln_flow_motion older, float factor)
{
    struct kiln_flow_motion motion = {
        kiln_lerp(older.x, e.rest.x + (e.xx * pull.x + e.xy * pull.y), factor),
        kiln_lerp(older.y, e.rest.y + (e.xy * pull.x + e.yy * pull.y), factor)};
    return motion;
}

/* flow_solve keeps a square tile in shared memory. Each sweep spoils one more ring of it. */
#define KILN_SOLVE_TILE KILN_FLOW_GROUP_X
#define KILN_SOLVE_KEPT (KILN_SOLVE_TILE - 2 * KILN_FLOW_SWEEPS)

#ifdef KILN_HOST_COMPILER
extern const struct kiln_kernel kiln_kernel_flow_warp;
extern const struct kiln_kernel kiln_kernel_flow_linearise;
extern const struct kiln_kernel kiln_kernel_flow_solve;
#endif

#endif
