/* Gives each keypoint its shape and its directions, and each direction a descriptor: Lowe's 4x4
 * histograms of gradients, with the square roots of Arandjelovic and Zisserman's RootSIFT.
 *
 * Each stage reads a patch of a fixed number of samples, so every feature costs the same. Votes are
 * whole numbers, so their order cannot matter. */
#ifndef KILN_KERNELS_FEATURES_DESCRIBE_H
#define KILN_KERNELS_FEATURES_DESCRIBE_H

#include "kernels/common/lanes.h"
#include "kernels/features/angles.h"
#include "kernels/features/extrema.h"

#define KILN_ORIENT_GROUP 64
#define KILN_DESCRIBE_GROUP 128
#define KILN_DESCRIPTOR_BYTES 128

/* Sides count gradients. A patch has one more sample all round. */
#define KILN_ORIENT_SIDE 15
#define KILN_ORIENT_BINS 36
#define KILN_SHAPE_ROUNDS 2
#define KILN_DESCRIBE_SIDE 20
#define KILN_PATCH_SAMPLES(side) (((side) + 2) * ((side) + 2))

struct kiln_feature {
    float x, y;
    float tip_x, tip_y; /* half of `size` from there, at `angle` */
    float size, angle, score;
    struct kiln_axes axes; /* of its descriptor, in steps of half of `size` */
    uint32_t keypoint;     /* its number, which the features of its two directions share */
    uint32_t level;
    uint32_t squares;    /* the descriptor's squared length */
    uint32_t padding[2]; /* lets descriptors be read as quads */
    uint8_t descriptor[KILN_DESCRIPTOR_BYTES];
};

#ifdef KILN_HOST_COMPILER
/* Buffers: the levels, the sorted keys, the tally and the keypoints. A group takes a key. */
extern const struct kiln_kernel kiln_kernel_orient_keypoints;
/* Buffers: the levels, the keypoints, the tally and the features. Two groups take a keypoint, one
 * for each direction that it may have. */
extern const struct kiln_kernel kiln_kernel_describe_keypoints;
#endif

KILN_INLINE uint32_t kiln_tally_count(KILN_GLOBAL const uint32_t *tally, uint32_t word,
                                      uint32_t capacity)
{
    return tally[word] < capacity ? tally[word] : capacity;
}

/* A square of samples around (x, y), `step` times the axes apart. */
struct kiln_patch_frame {
    float x, y;
    struct kiln_axes axes;
    float step;
};

/* `inner`, whose steps are given along the axes `outer`, in the image. */
KILN_INLINE struct kiln_axes kiln_axes_within(struct kiln_axes outer, struct kiln_axes inner)
{
    struct kiln_axes axes = {
        inner.ux * outer.ux + inner.uy * outer.vx, inner.ux * outer.uy + inner.uy * outer.vy,
        inner.vx * outer.ux + inner.vy * outer.vx, inner.vx * outer.uy + inner.vy * outer.vy};
    return axes;
}

KILN_INLINE float kiln_patch_sample(KILN_GLOBAL const float *levels, struct kiln_level_view view,
                                    struct kiln_patch_frame frame, uint32_t side, uint32_t i)
{
    uint32_t row = i / (side + 2);
    float u = frame.step * ((float)(int32_t)(i % (side + 2)) - 0.5F * (float)(side + 1));
    float v = frame.step * ((float)(int32_t)row - 0.5F * (float)(side + 1));
    return kiln_level_sample(levels, view, frame.x + (u * frame.axes.ux + v * frame.axes.vx),
                             frame.y + (u * frame.axes.uy + v * frame.axes.vy));
}

KILN_INLINE void kiln_patch_load(KILN_LOCAL float *patch, uint32_t side,
                                 KILN_GLOBAL const float *levels, struct kiln_level_view view,
                                 struct kiln_patch_frame frame)
{
    KILN_SHARE_OUT (i, KILN_PATCH_SAMPLES(side))
        patch[i] = kiln_patch_sample(levels, view, frame, side, i);
}

struct kiln_patch_gradient {
    float dx, dy;
    float bell; /* its weight, from a window that is near a Gaussian */
};

/* `sigma` is the window's, in steps. */
KILN_INLINE struct kiln_patch_gradient kiln_patch_gradient_at(KILN_LOCAL const float *patch,
                                                              uint32_t side, uint32_t column,
                                                              uint32_t row, float sigma)
{
    uint32_t at = (row + 1) * (side + 2) + column + 1;
    float u = (float)(int32_t)column - 0.5F * (float)(side - 1);
    float v = (float)(int32_t)row - 0.5F * (float)(side - 1);
    float bell = 1.0F - (u * u + v * v) * (1.0F / (9.0F * sigma * sigma));
    bell = bell > 0.0F ? bell * bell : 0.0F;
    struct kiln_patch_gradient gradient = {
        patch[at + 1] - patch[at - 1], patch[at + side + 2] - patch[at - side - 2], bell * bell};
    return gradient;
}

struct kiln_gradient_vote {
    float weight; /* at most 2^22, so that a patch's votes add up within 32 bits */
    float turns;
};

/* The weight is the gradient's size against the keypoint's contrast. */
KILN_INLINE struct kiln_gradient_vote kiln_patch_vote(KILN_LOCAL const float *patch, uint32_t side,
                                                      uint32_t i, float contrast, float sigma)
{
    struct kiln_patch_gradient g = kiln_patch_gradient_at(patch, side, i % side, i / side, sigma);
    float size = kiln_sqrt(g.dx * g.dx + g.dy * g.dy) * (4096.0F / contrast);
    struct kiln_gradient_vote vote = {(size < 0x1p22F ? size : 0x1p22F) * g.bell,
                                      kiln_turns_of(g.dx, g.dy)};
    return vote;
}

/* Shares a weight between the two bins of a circular histogram that are nearest to a direction. */
KILN_INLINE void kiln_cast_vote(KILN_LOCAL uint32_t *bins, uint32_t count, float turns,
                                float weight)
{
    int32_t bin = (int32_t)(turns * (float)count);
    float upper = weight * (turns * (float)count - (float)bin);
    kiln_atomic_add(bins + (uint32_t)bin % count, (uint32_t)(int32_t)(weight - upper));
    kiln_atomic_add(bins + (uint32_t)(bin + 1) % count, (uint32_t)(int32_t)upper);
}

struct kiln_orient_work {
    /* dx dx, dx dy and dy dy, summed down each column. CUDA reads them as quads, so they come first
     * and are padded, or it would also read a sample that another lane is writing. */
    float moments[KILN_ORIENT_SIDE][4];
    float patch[KILN_PATCH_SAMPLES(KILN_ORIENT_SIDE)];
    uint32_t bins[KILN_ORIENT_BINS];
    float smooth[KILN_ORIENT_BINS + 2]; /* starts with the last bin, and ends with the first */
};

KILN_INLINE void kiln_sum_moments(KILN_LOCAL struct kiln_orient_work *work, uint32_t column)
{
    const float window = 3.5F;
    float sums[3] = {0.0F, 0.0F, 0.0F};
    KILN_KEEP_ROLLED
    for (uint32_t row = 0; row < KILN_ORIENT_SIDE; row++) {
        struct kiln_patch_gradient g =
            kiln_patch_gradient_at(work->patch, KILN_ORIENT_SIDE, column, row, window);
        sums[0] += g.bell * g.dx * g.dx;
        sums[1] += g.bell * g.dx * g.dy;
        sums[2] += g.bell * g.dy * g.dy;
    }
    for (uint32_t i = 0; i < 3; i++)
        work->moments[column][i] = sums[i];
}

/* The axes, of area 1, along which the gradients would be equally strong: the inverse square root
 * of their second moments. A share of even moments bounds the stretch. */
KILN_INLINE struct kiln_axes kiln_even_axes(KILN_LOCAL const struct kiln_orient_work *work)
{
    const float even_share = 0.1F;
    float sums[3] = {1e-12F, 0.0F, 1e-12F};
    for (uint32_t column = 0; column < KILN_ORIENT_SIDE; column++)
        for (uint32_t i = 0; i < 3; i++)
            sums[i] += work->moments[column][i];
    float xx = sums[0] / (sums[0] + sums[2]) + even_share;
    float xy = sums[1] / (sums[0] + sums[2]);
    float yy = sums[2] / (sums[0] + sums[2]) + even_share;
    float root = kiln_sqrt(xx * yy - xy * xy);
    float scale = 1.0F / kiln_sqrt(root * (xx + yy + 2.0F * root));
    struct kiln_axes axes = {(yy + root) * scale, -xy * scale, -xy * scale, (xx + root) * scale};
    return axes;
}

/* Stretches the keypoint's axes until it looks round, after Baumberg, "Reliable Feature Matching
 * across Widely Separated Views". That undoes much of a slanted view's foreshortening. */
KILN_INLINE struct kiln_axes kiln_adapt_axes(struct kiln_scale_space space,
                                             KILN_GLOBAL const float *levels,
                                             struct kiln_keypoint point,
                                             KILN_LOCAL struct kiln_orient_work *work)
{
    struct kiln_level_view view = kiln_level_view_at(space, point.level - 1);
    struct kiln_patch_frame frame = {point.x, point.y, point.axes, 1.0F};
    KILN_KEEP_ROLLED
    for (uint32_t round = 0; round < KILN_SHAPE_ROUNDS; round++) {
        kiln_patch_load(work->patch, KILN_ORIENT_SIDE, levels, view, frame);
        kiln_barrier();
        KILN_SHARE_OUT (column, KILN_ORIENT_SIDE)
            kiln_sum_moments(work, column);
        kiln_barrier();
        frame.axes = kiln_axes_within(frame.axes, kiln_even_axes(work));
    }
    return frame.axes;
}

KILN_INLINE float kiln_smooth_bin(KILN_LOCAL const uint32_t *bins, uint32_t bin)
{
    float near[5];
    for (uint32_t i = 0; i < 5; i++)
        near[i] = (float)bins[(bin + KILN_ORIENT_BINS - 2 + i) % KILN_ORIENT_BINS];
    return near[0] + near[4] + 4.0F * (near[1] + near[3]) + 6.0F * near[2];
}

/* Sets the directions of the two highest peaks. True if the second is nearly as high. */
KILN_INLINE bool kiln_pick_directions(KILN_LOCAL const float *smooth, struct kiln_keypoint *point)
{
    float highest = 0.0F;
    float second = 0.0F;
    for (uint32_t bin = 0; bin < KILN_ORIENT_BINS; bin++) {
        float height = smooth[bin + 1];
        float rise = height - smooth[bin];
        float fall = height - smooth[bin + 2];
        if (rise <= 0.0F || fall < 0.0F || height <= second)
            continue;
        float turns = ((float)bin + 0.5F * (rise - fall) / (rise + fall)) / KILN_ORIENT_BINS;
        turns += turns < 0.0F ? 1.0F : 0.0F;
        turns = turns < 1.0F ? turns : 0.0F;
        bool is_highest = height > highest;
        point->turns[1] = is_highest ? point->turns[0] : turns;
        point->turns[0] = is_highest ? turns : point->turns[0];
        second = is_highest ? highest : height;
        highest = is_highest ? height : highest;
    }
    return second > 0.8F * highest;
}

KILN_INLINE void kiln_orient_keypoint(struct kiln_scale_space space,
                                      KILN_GLOBAL const float *levels, uint64_t key,
                                      uint32_t number, KILN_GLOBAL uint32_t *tally,
                                      KILN_GLOBAL struct kiln_keypoint *points,
                                      KILN_LOCAL struct kiln_orient_work *work)
{
    const float step = 0.6F; /* in sigmas, as is the window */
    const float window = 1.5F;
    struct kiln_keypoint point = kiln_keypoint_at(levels, space, (uint32_t)key);
    point.axes = kiln_adapt_axes(space, levels, point, work);
    struct kiln_patch_frame frame = {point.x, point.y, point.axes, step};
    kiln_patch_load(work->patch, KILN_ORIENT_SIDE, levels, kiln_level_view_at(space, point.level),
                    frame);
    KILN_SHARE_OUT (bin, KILN_ORIENT_BINS)
        work->bins[bin] = 0;
    kiln_barrier();
    KILN_SHARE_OUT (i, KILN_ORIENT_SIDE * KILN_ORIENT_SIDE) {
        struct kiln_gradient_vote vote =
            kiln_patch_vote(work->patch, KILN_ORIENT_SIDE, i, point.contrast, window / step);
        kiln_cast_vote(work->bins, KILN_ORIENT_BINS, vote.turns, vote.weight);
    }
    kiln_barrier();
    KILN_SHARE_OUT (i, KILN_ORIENT_BINS + 2)
        work->smooth[i] = kiln_smooth_bin(work->bins, i + KILN_ORIENT_BINS - 1);
    kiln_barrier();
    if (KILN_LANE == 0) {
        if (kiln_pick_directions(work->smooth, &point))
            kiln_atomic_set_bits(tally + KILN_FEATURE_WORD_TWINS + number / 32, 1U << number % 32);
        points[number] = point;
    }
}

struct kiln_describe_work {
    float patch[KILN_PATCH_SAMPLES(KILN_DESCRIBE_SIDE)];
    uint32_t bins[KILN_DESCRIPTOR_BYTES];
    uint32_t twins_before, total, clipped_total, squares;
};

KILN_INLINE uint32_t kiln_has_twin(KILN_GLOBAL const uint32_t *tally, uint32_t number)
{
    return tally[KILN_FEATURE_WORD_TWINS + number / 32] >> number % 32 & 1U;
}

KILN_INLINE void kiln_count_twins_before(KILN_GLOBAL const uint32_t *tally, uint32_t number,
                                         KILN_LOCAL uint32_t *count)
{
    KILN_SHARE_OUT (word, (number + 31) / 32) {
        uint32_t bits = tally[KILN_FEATURE_WORD_TWINS + word];
        bits &= word < number / 32 ? ~0U : (1U << number % 32) - 1;
        kiln_atomic_add(count, kiln_count_bits(bits));
    }
}

/* Cells are four gradients wide. Each gradient votes in the four cells whose middles are nearest.
 */
KILN_INLINE void kiln_vote_in_cells(KILN_LOCAL struct kiln_describe_work *work, uint32_t i,
                                    float contrast)
{
    struct kiln_gradient_vote vote =
        kiln_patch_vote(work->patch, KILN_DESCRIBE_SIDE, i, contrast, 0.4F * KILN_DESCRIBE_SIDE);
    uint32_t column = i % KILN_DESCRIBE_SIDE;
    uint32_t row = i / KILN_DESCRIBE_SIDE;
    float right = 0.25F * (float)(int32_t)(column % 4) + 0.125F;
    float lower = 0.25F * (float)(int32_t)(row % 4) + 0.125F;
    KILN_UNROLL
    for (uint32_t corner = 0; corner < 4; corner++) {
        uint32_t x = column / 4 + corner % 2 - 1; /* wraps round outside the first cell */
        uint32_t y = row / 4 + corner / 2 - 1;
        float share = (corner % 2 ? right : 1.0F - right) * (corner / 2 ? lower : 1.0F - lower);
        uint32_t first_bin = (4 * y + x) * 8;
        if (x < 4 && y < 4)
            kiln_cast_vote(work->bins + first_bin, 8, vote.turns, vote.weight * share);
    }
}

/* Clipping the largest bins makes a descriptor depend less on lighting. Its length is then 512. */
KILN_INLINE void kiln_normalize_bins(KILN_LOCAL struct kiln_describe_work *work)
{
    KILN_SHARE_OUT (bin, KILN_DESCRIPTOR_BYTES)
        kiln_atomic_add(&work->total, work->bins[bin]);
    kiln_barrier();
    KILN_SHARE_OUT (bin, KILN_DESCRIPTOR_BYTES) {
        work->bins[bin] =
            (uint32_t)kiln_least((int32_t)work->bins[bin], (int32_t)(work->total / 32));
        kiln_atomic_add(&work->clipped_total, work->bins[bin]);
    }
    kiln_barrier();
    KILN_SHARE_OUT (bin, KILN_DESCRIPTOR_BYTES) {
        float root = kiln_sqrt((float)work->bins[bin] / (float)(work->clipped_total + 1));
        work->bins[bin] = (uint32_t)kiln_least((int32_t)(512.0F * root + 0.5F), 255);
        kiln_atomic_add(&work->squares, work->bins[bin] * work->bins[bin]);
    }
    kiln_barrier();
}

KILN_INLINE void kiln_write_feature(KILN_GLOBAL struct kiln_feature *feature,
                                    struct kiln_keypoint point, uint32_t number, uint32_t squares)
{
    float turns = kiln_turns_of(point.axes.vy, -point.axes.vx); /* a gradient is across v */
    feature->x = point.x;
    feature->y = point.y;
    feature->tip_x = point.x + point.sigma * kiln_sine_of_turns(turns + 0.25F);
    feature->tip_y = point.y + point.sigma * kiln_sine_of_turns(turns);
    feature->size = 2.0F * point.sigma;
    feature->angle = 360.0F * turns < 360.0F ? 360.0F * turns : 0.0F;
    feature->score = kiln_keypoint_score(point);
    feature->axes = point.axes;
    feature->keypoint = number;
    feature->level = point.level;
    feature->squares = squares;
}

/* `twin` is 1 for the keypoint's second direction. */
KILN_INLINE void kiln_describe_keypoint(struct kiln_feature_params p,
                                        KILN_GLOBAL const float *levels, struct kiln_keypoint point,
                                        uint32_t number, uint32_t twin, KILN_GLOBAL uint32_t *tally,
                                        KILN_GLOBAL struct kiln_feature *features,
                                        KILN_LOCAL struct kiln_describe_work *work)
{
    const float step = 0.75F; /* in sigmas */
    float turns = twin ? point.turns[1] : point.turns[0];
    float cosine = kiln_sine_of_turns(turns + 0.25F);
    float sine = kiln_sine_of_turns(turns);
    struct kiln_axes turned = {cosine, sine, -sine, cosine};
    point.axes = kiln_axes_within(point.axes, turned);
    struct kiln_patch_frame frame = {point.x, point.y, point.axes, step};
    kiln_patch_load(work->patch, KILN_DESCRIBE_SIDE, levels,
                    kiln_level_view_at(p.space, point.level - 1), frame);
    KILN_SHARE_OUT (bin, KILN_DESCRIPTOR_BYTES)
        work->bins[bin] = 0;
    if (KILN_LANE == 0)
        work->twins_before = work->total = work->clipped_total = work->squares = 0;
    kiln_barrier();
    kiln_count_twins_before(tally, number, &work->twins_before);
    KILN_SHARE_OUT (i, KILN_DESCRIBE_SIDE * KILN_DESCRIBE_SIDE)
        kiln_vote_in_cells(work, i, point.contrast);
    kiln_barrier();
    kiln_normalize_bins(work);

    uint32_t slot = number + work->twins_before + twin;
    if (KILN_LANE == 0)
        kiln_atomic_raise(tally + KILN_FEATURE_WORD_COUNT, slot + 1);
    if (slot >= p.capacity)
        return;
    KILN_GLOBAL struct kiln_feature *feature = features + slot;
    KILN_SHARE_OUT (bin, KILN_DESCRIPTOR_BYTES)
        feature->descriptor[bin] = (uint8_t)work->bins[bin];
    if (KILN_LANE == 0)
        kiln_write_feature(feature, point, number, work->squares);
}

#endif
