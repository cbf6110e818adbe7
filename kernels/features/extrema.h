/* Finds the places where the difference of two neighbouring levels is greater, or less, than at the
 * 26 places around it in space and scale. A cell of 2x2 pixels gives at most its best one, which
 * bounds the list. */
#ifndef KILN_KERNELS_FEATURES_EXTREMA_H
#define KILN_KERNELS_FEATURES_EXTREMA_H

#include "kernels/common/power.h"
#include "kernels/features/scale_space.h"

#define KILN_EXTREMA_GROUP 128
#define KILN_OCTAVE_MARGIN 3 /* pixels along each edge that no cell covers */

/* The tally is a buffer of counters and flags that starts zeroed. These are its words. */
enum kiln_feature_word {
    KILN_FEATURE_WORD_EXTREMA,
    KILN_FEATURE_WORD_COUNT, /* it can exceed the capacity */
    KILN_FEATURE_WORD_TWINS, /* from here on, a bit for each keypoint with a second direction */
};

struct kiln_feature_params {
    struct kiln_scale_space space;
    struct kiln_shape mask; /* one channel; the width is 0 without a mask */
    float least_contrast;   /* in 8-bit levels */
    uint32_t capacity;      /* of keypoints, and of features */
};

/* Where a step along each of a patch's own axes, u and v, leads in the image. */
struct kiln_axes {
    float ux, uy, vx, vy;
};

/* In the image's coordinates. */
struct kiln_keypoint {
    float x, y, sigma;
    float contrast;        /* 0 if the extremum is of no use */
    uint32_t level;        /* counted through all octaves */
    struct kiln_axes axes; /* of an area of sigma squared, in which it looks round */
    float turns[2];        /* from u towards v */
};

#ifdef KILN_HOST_COMPILER
/* Buffers: the levels, the mask (or the levels again), the tally and the keys. A thread searches a
 * cell. A key has the score's bits, and then the extremum's offset in the levels. */
extern const struct kiln_kernel kiln_kernel_find_extrema;
#endif

KILN_INLINE uint32_t kiln_cells_along(uint32_t side)
{
    return side / 2 - KILN_OCTAVE_MARGIN;
}

KILN_INLINE uint32_t kiln_octave_cells(struct kiln_octave octave)
{
    return kiln_cells_along(octave.width) * kiln_cells_along(octave.height);
}

/* Of its top left pixel, within a level. */
KILN_INLINE uint32_t kiln_cell_offset(struct kiln_octave octave, uint32_t column, uint32_t row)
{
    return (2 * row + KILN_OCTAVE_MARGIN) * octave.stride + 2 * column + KILN_OCTAVE_MARGIN;
}

/* A place in the levels, and the steps from there to the next row and the next level. */
struct kiln_level_place {
    KILN_GLOBAL const float *at;
    int32_t row, level;
};

KILN_INLINE struct kiln_level_place kiln_level_place_at(KILN_GLOBAL const float *levels,
                                                        struct kiln_octave octave, uint32_t offset)
{
    struct kiln_level_place place = {levels + offset, (int32_t)octave.stride,
                                     (int32_t)(octave.stride * octave.height)};
    return place;
}

KILN_INLINE float kiln_difference(struct kiln_level_place place, int32_t dx, int32_t dy, int32_t up)
{
    int32_t offset = up * place.level + dy * place.row + dx;
    return place.at[offset + place.level] - place.at[offset];
}

/* Whether it beats the 3x3 places `up` levels from it. Of equal places, the first wins. */
KILN_INLINE bool kiln_beats_layer(struct kiln_level_place place, float value, int32_t up)
{
    float sign = value < 0.0F ? -1.0F : 1.0F;
    bool beats = true;
    KILN_UNROLL
    for (int32_t i = 0; i < 9; i++) {
        float lead = sign * (value - kiln_difference(place, i % 3 - 1, i / 3 - 1, up));
        beats &= 9 * up + i < 4 ? lead > 0.0F : lead >= 0.0F;
    }
    return beats;
}

/* Fits a quadratic around an extremum, and returns its peak's contrast, or 0 if the extremum lies
 * along an edge or the peak is not near. `shift` gets the peak's offset in x, y and levels. */
KILN_INLINE float kiln_fit_extremum(struct kiln_level_place at, float *shift)
{
    const float edge_ratio = 12.1F; /* (r + 1)^2 / r, for curvatures that differ by r = 10 */
    float value = kiln_difference(at, 0, 0, 0);
    float scale = 1.0F / value; /* keeps products of three terms in range */
    float slope[3];
    float curve[3]; /* along each axis */
    float twist[3]; /* across the two other axes */
    for (int32_t axis = 0; axis < 3; axis++) {
        int32_t x = axis == 0;
        int32_t y = axis == 1;
        int32_t z = axis == 2;
        float after = kiln_difference(at, x, y, z);
        float before = kiln_difference(at, -x, -y, -z);
        slope[axis] = 0.5F * (after - before) * scale;
        curve[axis] = (after + before - 2.0F * value) * scale;
        twist[axis] =
            0.25F * scale *
            (kiln_difference(at, z + y, x + z, y + x) +
             kiln_difference(at, -z - y, -x - z, -y - x) -
             kiln_difference(at, z - y, x - z, y - x) - kiln_difference(at, y - z, z - x, x - y));
    }
    float minors[3];
    float crosses[3];
    for (int32_t i = 0; i < 3; i++) {
        minors[i] = curve[(i + 1) % 3] * curve[(i + 2) % 3] - twist[i] * twist[i];
        crosses[i] = twist[(i + 1) % 3] * twist[(i + 2) % 3] - twist[i] * curve[i];
    }
    float determinant = curve[0] * minors[0] + twist[2] * crosses[2] + twist[1] * crosses[1];
    bool is_good = (curve[0] + curve[1]) * (curve[0] + curve[1]) < edge_ratio * minors[2];
    float peak = 1.0F;
    for (int32_t i = 0; i < 3; i++) {
        int32_t j = (i + 1) % 3;
        int32_t k = (i + 2) % 3;
        shift[i] =
            -(minors[i] * slope[i] + crosses[k] * slope[j] + crosses[j] * slope[k]) / determinant;
        is_good &= kiln_abs(shift[i]) < 1.0F;
        peak += 0.5F * slope[i] * shift[i];
    }
    return is_good ? kiln_abs(peak * value) : 0.0F;
}

KILN_INLINE struct kiln_keypoint kiln_keypoint_at(KILN_GLOBAL const float *levels,
                                                  struct kiln_scale_space space, uint32_t offset)
{
    uint32_t number = 0;
    struct kiln_octave octave = kiln_octave_at(space, 0);
    for (; offset >= kiln_level_start(octave, KILN_OCTAVE_LEVELS); number++)
        octave = kiln_octave_after(octave);
    uint32_t row = (offset - octave.start) / octave.stride;
    uint32_t level = row / octave.height;
    float shift[3];
    float unit = space.unit * (float)(1U << number);
    float origin = 0.5F * space.unit - 0.5F;
    struct kiln_keypoint point;
    point.contrast = kiln_fit_extremum(kiln_level_place_at(levels, octave, offset), shift);
    point.x = ((float)((offset - octave.start) % octave.stride) + shift[0]) * unit + origin;
    point.y = ((float)(row % octave.height) + shift[1]) * unit + origin;
    point.sigma =
        KILN_LEVEL_SIGMA * unit * kiln_exp2(((float)level + shift[2]) / KILN_OCTAVE_LAYERS);
    point.level = number * KILN_OCTAVE_LEVELS + level;
    point.axes.ux = point.axes.vy = point.sigma;
    point.axes.uy = point.axes.vx = 0.0F;
    point.turns[0] = point.turns[1] = 0.0F;
    return point;
}

/* Large features are few, and only they survive blur and zoom, so they get a lead. */
KILN_INLINE float kiln_keypoint_score(struct kiln_keypoint point)
{
    return point.contrast * (1.0F / 255) * kiln_sqrt(2.0F * point.sigma);
}

KILN_INLINE bool kiln_mask_admits(KILN_GLOBAL const uint8_t *mask, struct kiln_shape shape,
                                  struct kiln_keypoint point)
{
    if (shape.width == 0)
        return true;
    uint32_t x = kiln_clamp_index((int32_t)(point.x + 0.5F), shape.width);
    uint32_t y = kiln_clamp_index((int32_t)(point.y + 0.5F), shape.height);
    return kiln_sample_load(mask + kiln_row_offset(shape, y), x, shape.depth) != 0.0F;
}

/* The offset of the greatest difference, of either sign, among a cell's four pixels. */
KILN_INLINE uint32_t kiln_strongest_in_cell(KILN_GLOBAL const float *levels,
                                            struct kiln_octave octave, uint32_t corner)
{
    struct kiln_level_place place = kiln_level_place_at(levels, octave, corner);
    float most = 0.0F;
    uint32_t offset = corner;
    KILN_UNROLL
    for (uint32_t i = 0; i < 4; i++) {
        float size = kiln_abs(kiln_difference(place, (int32_t)i % 2, (int32_t)i / 2, 0));
        offset = size > most ? corner + i / 2 * octave.stride + i % 2 : offset;
        most = size > most ? size : most;
    }
    return offset;
}

/* The key of the cell's best extremum, or 0. */
KILN_INLINE uint64_t kiln_cell_key(struct kiln_feature_params p, KILN_GLOBAL const float *levels,
                                   KILN_GLOBAL const uint8_t *mask, struct kiln_octave octave,
                                   uint32_t column, uint32_t row)
{
    uint32_t cell = kiln_cell_offset(octave, column, row);
    uint64_t best = 0;
    for (uint32_t level = 1; level <= KILN_OCTAVE_LAYERS; level++) {
        uint32_t offset =
            kiln_strongest_in_cell(levels, octave, kiln_level_start(octave, level) + cell);
        struct kiln_level_place place = kiln_level_place_at(levels, octave, offset);
        float value = kiln_difference(place, 0, 0, 0);
        float above = kiln_difference(place, 0, 0, 1);
        float below = kiln_difference(place, 0, 0, -1);
        /* Two places rule out most, before 24 more are read. */
        if (kiln_abs(value) < p.least_contrast || (value - above) * (value - below) < 0.0F ||
            !kiln_beats_layer(place, value, 0) || !kiln_beats_layer(place, value, -1) ||
            !kiln_beats_layer(place, value, 1))
            continue;
        struct kiln_keypoint point = kiln_keypoint_at(levels, p.space, offset);
        if (point.contrast == 0.0F || !kiln_mask_admits(mask, p.mask, point))
            continue;
        uint64_t key = (uint64_t)kiln_bits_from_float(kiln_keypoint_score(point)) << 32 | offset;
        best = key > best ? key : best;
    }
    return best;
}

#endif
