/* What the sums over a point's window say: which step to take, and how well the frames match.
 *
 * The next frame may have another gain and offset in each window, as after a change of exposure.
 * Whatever those two can explain is projected out of the gradients, after Hager and Belhumeur,
 * "Efficient Region Tracking with Parametric Models of Geometry and Illumination".
 *
 * Sums are floats in a fixed order: down each column, then over every eighth column, then by
 * KILN_SUM_EIGHT. Values count from the window's first pixel in the first frame, which keeps faint
 * detail on a bright ground within a float's precision. */
#ifndef KILN_KERNELS_TRACK_WINDOW_H
#define KILN_KERNELS_TRACK_WINDOW_H

#include "kernels/track/track.h"

/* Products of the first frame's gradient (x, y), its value, and the frames' difference. */
enum kiln_flow_sum {
    KILN_SUM_X_DIFFERENCE,
    KILN_SUM_Y_DIFFERENCE,
    KILN_SUM_VALUE_DIFFERENCE,
    KILN_SUM_DIFFERENCE,
    KILN_STEP_SUMS, /* the rest change only with the window, and are taken only then */
    KILN_SUM_XX = KILN_STEP_SUMS,
    KILN_SUM_XY,
    KILN_SUM_YY,
    KILN_SUM_X_VALUE,
    KILN_SUM_Y_VALUE,
    KILN_SUM_VALUE_SQUARED,
    KILN_SUM_X,
    KILN_SUM_Y,
    KILN_SUM_VALUE,
    KILN_MOST_SUMS,
};

/* Once the point has arrived, these take their place. */
enum kiln_match_sum {
    KILN_SUM_FIRST,
    KILN_SUM_NEXT,
    KILN_SUM_FIRST_SQUARED,
    KILN_SUM_NEXT_SQUARED,
    KILN_SUM_FIRST_BY_NEXT,
    KILN_SUM_ABSOLUTE_DIFFERENCE,
    KILN_MATCH_SUMS,
};

/* Each adds a pixel to the sums, or on the CPU a vector of pixels. */
#define KILN_ADD_STEP_SUMS(sums, x, y, value, difference)                                          \
    do {                                                                                           \
        (sums)[KILN_SUM_X_DIFFERENCE] += (x) * (difference);                                       \
        (sums)[KILN_SUM_Y_DIFFERENCE] += (y) * (difference);                                       \
        (sums)[KILN_SUM_VALUE_DIFFERENCE] += (value) * (difference);                               \
        (sums)[KILN_SUM_DIFFERENCE] += (difference);                                               \
    } while (0)

#define KILN_ADD_MODEL_SUMS(sums, x, y, value)                                                     \
    do {                                                                                           \
        (sums)[KILN_SUM_XX] += (x) * (x);                                                          \
        (sums)[KILN_SUM_XY] += (x) * (y);                                                          \
        (sums)[KILN_SUM_YY] += (y) * (y);                                                          \
        (sums)[KILN_SUM_X_VALUE] += (x) * (value);                                                 \
        (sums)[KILN_SUM_Y_VALUE] += (y) * (value);                                                 \
        (sums)[KILN_SUM_VALUE_SQUARED] += (value) * (value);                                       \
        (sums)[KILN_SUM_X] += (x);                                                                 \
        (sums)[KILN_SUM_Y] += (y);                                                                 \
        (sums)[KILN_SUM_VALUE] += (value);                                                         \
    } while (0)

#define KILN_SUM_EIGHT(v)                                                                          \
    ((((v)[0] + (v)[4]) + ((v)[2] + (v)[6])) + (((v)[1] + (v)[5]) + ((v)[3] + (v)[7])))

/* What a step needs to know of the first frame's window. */
struct kiln_window_model {
    float mean_x, mean_y, mean_value;
    float x_by_value, y_by_value; /* the sums of those products, about their means */
    float per_variance;           /* 1 over that sum for the value squared */
    struct kiln_tensor tensor;    /* of the projected gradients */
    bool has_texture;             /* enough to fix a position in every direction */
};

/* An empty or flat window, NaN and overflow all give a model without texture. */
KILN_INLINE struct kiln_window_model kiln_window_model_of(const float *sums, float pixels,
                                                          float least_texture)
{
    struct kiln_window_model m;
    float per_pixel = 1.0F / pixels;
    m.mean_x = sums[KILN_SUM_X] * per_pixel;
    m.mean_y = sums[KILN_SUM_Y] * per_pixel;
    m.mean_value = sums[KILN_SUM_VALUE] * per_pixel;
    m.x_by_value = sums[KILN_SUM_X_VALUE] - m.mean_x * sums[KILN_SUM_VALUE];
    m.y_by_value = sums[KILN_SUM_Y_VALUE] - m.mean_y * sums[KILN_SUM_VALUE];
    m.per_variance = 1.0F / (sums[KILN_SUM_VALUE_SQUARED] - m.mean_value * sums[KILN_SUM_VALUE]);

    float x_slope = m.x_by_value * m.per_variance;
    float y_slope = m.y_by_value * m.per_variance;
    struct kiln_tensor t;
    t.xx = sums[KILN_SUM_XX] - m.mean_x * sums[KILN_SUM_X] - x_slope * m.x_by_value;
    t.xy = sums[KILN_SUM_XY] - m.mean_x * sums[KILN_SUM_Y] - x_slope * m.y_by_value;
    t.yy = sums[KILN_SUM_YY] - m.mean_y * sums[KILN_SUM_Y] - y_slope * m.y_by_value;
    m.tensor = t;
    /* The second term is above what rounding can leave of a plain edge or slope. */
    float least = least_texture + (sums[KILN_SUM_XX] + sums[KILN_SUM_YY]) * 1e-5F;
    m.has_texture =
        t.xx > least && (t.xx - least) * (t.yy - least) > t.xy * t.xy && t.xx * t.yy < 1e37F;
    return m;
}

struct kiln_window_step {
    float x, y;
};

/* The step of Gauss and Newton, for a model that has texture. */
KILN_INLINE struct kiln_window_step kiln_window_solve(struct kiln_window_model m, const float *sums)
{
    float difference = sums[KILN_SUM_DIFFERENCE];
    float extra_gain =
        (sums[KILN_SUM_VALUE_DIFFERENCE] - m.mean_value * difference) * m.per_variance;
    float x = sums[KILN_SUM_X_DIFFERENCE] - m.mean_x * difference - m.x_by_value * extra_gain;
    float y = sums[KILN_SUM_Y_DIFFERENCE] - m.mean_y * difference - m.y_by_value * extra_gain;
    /* A gain below 1 may only mean that the windows do not match yet, so it lengthens no step. */
    float gain = extra_gain > 0.0F ? 1.0F + extra_gain : 1.0F;
    struct kiln_tensor t = m.tensor;
    float scale = KILN_SCHARR_GAIN / ((t.xx * t.yy - t.xy * t.xy) * gain);
    struct kiln_window_step step = {(t.xy * y - t.yy * x) * scale, (t.xy * x - t.xx * y) * scale};
    return step;
}

/* NaN in the sums gives NaN. */
struct kiln_window_match {
    float correlation;
    float mean_change; /* either way, in standard deviations */
};

KILN_INLINE struct kiln_window_match kiln_window_match_of(const float *sums, float pixels)
{
    float mean_first = sums[KILN_SUM_FIRST] / pixels;
    float mean_next = sums[KILN_SUM_NEXT] / pixels;
    float first = sums[KILN_SUM_FIRST_SQUARED] - mean_first * sums[KILN_SUM_FIRST];
    float next = sums[KILN_SUM_NEXT_SQUARED] - mean_next * sums[KILN_SUM_NEXT];
    float both = sums[KILN_SUM_FIRST_BY_NEXT] - mean_first * sums[KILN_SUM_NEXT];
    float spread = kiln_sqrt(first * next);
    struct kiln_window_match match = {both / spread, kiln_abs(mean_next - mean_first) /
                                                         kiln_sqrt(spread / pixels)};
    return match;
}

#endif
