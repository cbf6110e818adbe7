/* Converts pixels from one colour space to another, by way of light: linear sRGB, in which SDR's
 * white is 1 and nothing is clipped.
 *
 * Buffers: the source, its space's table, the target space's table, and the target. A thread writes
 * one pixel. No table's contents can move a read outside that table. */
#ifndef KILN_KERNELS_COLOR_COLOR_H
#define KILN_KERNELS_COLOR_COLOR_H

#include "kernels/common/power.h"
#include "kernels/common/rgba.h"

#define KILN_COLOR_GROUP_X 32
#define KILN_COLOR_GROUP_Y 8

/* Of each curve. Every 8-bit sample falls on a point. */
#define KILN_CURVE_POINTS (4 * 255 + 1)
#define KILN_GRID_SIDE 33

enum kiln_color_model {
    KILN_MODEL_SRGB,   /* no table */
    KILN_MODEL_CURVES, /* a curve for each of red, green and blue, and then the matrix */
    KILN_MODEL_GRID,   /* light for each point of a cube, with blue fastest; never the target's */
};

struct kiln_color_side {
    uint32_t model;
    uint32_t is_hlg;
    float matrix[9]; /* by rows: to light for the source, from light for the target */
};

/* Light up to SDR's white is multiplied by `white`. From there to `peak` it follows a quadratic
 * Bezier curve, whose point at t is (1 + x1 t + x2 t^2, white + y1 t + y2 t^2). */
struct kiln_tone_curve {
    float peak; /* 0 for no tone mapping */
    float white;
    float x1, x2, y1, y2;
};

struct kiln_color_params {
    struct kiln_shape source, target;
    struct kiln_color_side from, to;
    struct kiln_tone_curve tone;
};

#ifdef KILN_HOST_COMPILER
#include "kernels/common/kernel.h"
extern const struct kiln_kernel kiln_kernel_convert_colors;
#endif

/* NaN gives 0. */
KILN_INLINE float kiln_color_bound(float value, float most)
{
    value = value > 0.0F ? value : 0.0F;
    return value < most ? value : most;
}

/* From 0 for black to 1 for white. An f32 sample may lie beyond, but is kept from sizes whose
 * products overflow or become subnormal, as devices disagree on those. NaN is black. */
KILN_INLINE float kiln_color_unit(float sample, uint32_t depth)
{
    float unit = kiln_unit_from_sample(sample, depth);
    unit = kiln_abs(unit) > 1e-12F ? unit : 0.0F;
    unit = unit > -1e6F ? unit : -1e6F;
    return unit < 1e6F ? unit : 1e6F;
}

KILN_INLINE float kiln_srgb_to_linear(float unit)
{
    float curved = kiln_exp2(2.4F * kiln_log2(kiln_abs(unit + 0.055F) * (1.0F / 1.055F)));
    return unit > 0.04045F ? curved : unit * (1.0F / 12.92F);
}

/* Written so that 1 gives exactly 1. It selects by a mask, as GCC would make a condition a branch,
 * and leave the CPU's loop unvectorised. */
KILN_INLINE float kiln_srgb_from_linear(float linear)
{
    float root = kiln_exp2_in_range(1.0F / 2.4F * kiln_log2(kiln_abs(linear)));
    uint32_t curved = kiln_bits_from_float(1.0F + 1.055F * (root - 1.0F));
    uint32_t straight = kiln_bits_from_float(linear * 12.92F);
    uint32_t mask = 0U - (uint32_t)(linear > 0.0031308F);
    return kiln_float_from_bits((curved & mask) | (straight & ~mask));
}

/* Beyond its ends, which only f32 reaches, the curve goes on straight. */
KILN_INLINE float kiln_curve_at(KILN_GLOBAL const float *curve, float unit)
{
    float place = unit * (float)(KILN_CURVE_POINTS - 1);
    int32_t index = (int32_t)kiln_color_bound(place, (float)(KILN_CURVE_POINTS - 2));
    return kiln_lerp(curve[index], curve[index + 1], place - (float)index);
}

/* A binary search for the last point of a rising curve that lies below a value. It starts at 0,
 * with this step, which then halves. */
#define KILN_CURVE_FIRST_STEP 512

KILN_INLINE int32_t kiln_curve_step(KILN_GLOBAL const float *curve, float linear, int32_t index,
                                    int32_t step)
{
    int32_t next = kiln_least(index + step, KILN_CURVE_POINTS - 2);
    return index + (next - index) * (curve[next] < linear);
}

/* From that point to where the curve reaches the value, from 0 to 1. */
KILN_INLINE float kiln_curve_finish(KILN_GLOBAL const float *curve, float linear, int32_t index)
{
    float rise = curve[index + 1] - curve[index];
    float part = rise > 0.0F ? kiln_color_bound((linear - curve[index]) / rise, 1.0F) : 0.0F;
    return ((float)index + part) / (float)(KILN_CURVE_POINTS - 1);
}

KILN_INLINE float kiln_curve_find(KILN_GLOBAL const float *curve, float linear)
{
    int32_t index = 0;
    for (int32_t step = KILN_CURVE_FIRST_STEP; step > 0; step /= 2)
        index = kiln_curve_step(curve, linear, index, step);
    return kiln_curve_finish(curve, linear, index);
}

/* Tetrahedral interpolation: it walks from a cell's first corner to its last, taking the axes in
 * the order of how far along them the colour lies. Greys thus depend on grey points alone. */
KILN_INLINE void kiln_grid_at(KILN_GLOBAL const float *grid, float *color)
{
    const int32_t steps[3] = {3 * KILN_GRID_SIDE * KILN_GRID_SIDE, 3 * KILN_GRID_SIDE, 3};
    float part[3];
    int32_t first = 0;
    KILN_UNROLL
    for (int c = 0; c < 3; c++) {
        float place = kiln_color_bound(color[c], 1.0F) * (float)(KILN_GRID_SIDE - 1);
        int32_t index = kiln_least((int32_t)place, KILN_GRID_SIDE - 2);
        part[c] = place - (float)index;
        first += index * steps[c];
    }
    bool red_leads = part[0] >= part[1];
    float high = red_leads ? part[0] : part[1];
    float low = red_leads ? part[1] : part[0];
    int32_t last = first + steps[0] + steps[1] + steps[2];
    int32_t second = first + (part[2] > high ? steps[2] : red_leads ? steps[0] : steps[1]);
    int32_t third = last - (part[2] <= low ? steps[2] : red_leads ? steps[1] : steps[0]);
    float most = part[2] > high ? part[2] : high;
    float middle = part[2] > high ? high : part[2] > low ? part[2] : low;
    float least = part[2] > low ? low : part[2];
    KILN_UNROLL
    for (int c = 0; c < 3; c++)
        color[c] = grid[first + c] + most * (grid[second + c] - grid[first + c]) +
                   middle * (grid[third + c] - grid[second + c]) +
                   least * (grid[last + c] - grid[third + c]);
}

KILN_INLINE float kiln_color_weigh(const float *color, float red, float green, float blue)
{
    return color[0] * red + color[1] * green + color[2] * blue;
}

KILN_INLINE void kiln_color_multiply(struct kiln_color_side side, float *color)
{
    float red = kiln_color_weigh(color, side.matrix[0], side.matrix[1], side.matrix[2]);
    float green = kiln_color_weigh(color, side.matrix[3], side.matrix[4], side.matrix[5]);
    color[2] = kiln_color_weigh(color, side.matrix[6], side.matrix[7], side.matrix[8]);
    color[0] = red;
    color[1] = green;
}

KILN_INLINE void kiln_color_scale(float *color, float gain)
{
    color[0] *= gain;
    color[1] *= gain;
    color[2] *= gain;
}

/* HLG holds the scene's light, whose luminance a display of 1,000 nits raises to the power 1.2
 * (ITU-R BT.2100). */
#define KILN_HLG_GAMMA 1.2F

KILN_INLINE void kiln_color_raise_luminance(float *light, float power)
{
    float luminance = kiln_color_weigh(light, 0.2126F, 0.7152F, 0.0722F);
    luminance = luminance > 1e-9F ? luminance : 1e-9F;
    kiln_color_scale(light, kiln_exp2((power - 1.0F) * kiln_log2(luminance)));
}

/* One gain for all three channels keeps the hue. It follows the greatest of them in BT.2020. */
KILN_INLINE void kiln_color_map_tone(struct kiln_tone_curve tone, float *light)
{
    float red = kiln_color_weigh(light, 0.627404F, 0.329283F, 0.043313F);
    float green = kiln_color_weigh(light, 0.069097F, 0.919540F, 0.011362F);
    float blue = kiln_color_weigh(light, 0.016391F, 0.088013F, 0.895595F);
    float level = red > green ? red : green;
    level = level > blue ? level : blue;
    level = level > 1.0F ? level : 1.0F;
    float above = (level < tone.peak ? level : tone.peak) - 1.0F;
    float t = 2.0F * above / (tone.x1 + kiln_sqrt(tone.x1 * tone.x1 + 4.0F * tone.x2 * above));
    kiln_color_scale(light, (tone.white + t * (tone.y1 + t * tone.y2)) / level);
}

KILN_INLINE float kiln_color_alpha_scale(struct kiln_color_params p)
{
    return kiln_depth_max(p.target.depth) / kiln_depth_max(p.source.depth);
}

/* Takes and gives red, green and blue from 0 to 1. color_cpu.c has the same steps, as loops. */
KILN_INLINE void kiln_color_convert(struct kiln_color_params p, KILN_GLOBAL const float *from,
                                    KILN_GLOBAL const float *to, float *color)
{
    if (p.from.model == KILN_MODEL_GRID) {
        kiln_grid_at(from, color);
    } else if (p.from.model == KILN_MODEL_CURVES) {
        KILN_UNROLL
        for (int c = 0; c < 3; c++, from += KILN_CURVE_POINTS)
            color[c] = kiln_curve_at(from, color[c]);
        kiln_color_multiply(p.from, color);
    } else {
        KILN_UNROLL
        for (int c = 0; c < 3; c++)
            color[c] = kiln_srgb_to_linear(color[c]);
    }

    if (p.from.is_hlg)
        kiln_color_raise_luminance(color, KILN_HLG_GAMMA);
    if (p.tone.peak > 0.0F)
        kiln_color_map_tone(p.tone, color);
    if (p.to.is_hlg)
        kiln_color_raise_luminance(color, 1.0F / KILN_HLG_GAMMA);

    if (p.to.model == KILN_MODEL_CURVES) {
        kiln_color_multiply(p.to, color);
        KILN_UNROLL
        for (int c = 0; c < 3; c++, to += KILN_CURVE_POINTS)
            color[c] = kiln_curve_find(to, color[c]);
    } else {
        KILN_UNROLL
        for (int c = 0; c < 3; c++)
            color[c] = kiln_srgb_from_linear(color[c]);
    }
}

#endif
