/* Sparse optical flow, after Bouguet, "Pyramidal Implementation of the Lucas Kanade Feature
 * Tracker". There is no border: a window counts only the pixels that lie inside both frames.
 * A track is then followed back to its start, after Kalal, Mikolajczyk and Matas, "Forward-Backward
 * Error: Automatic Detection of Tracking Failures".
 *
 * Every back end runs the same state machine for a point. It computes the sums over the window that
 * `struct kiln_point_flow` describes, and passes them to kiln_flow_advance. Sums are floats in a
 * fixed order: down each column, then over every eighth column, then by KILN_SUM_EIGHT. */
#ifndef KILN_KERNELS_TRACK_TRACK_H
#define KILN_KERNELS_TRACK_TRACK_H

#include "kernels/corners/corners.h"

#define KILN_PYRAMID_GROUP_X 32
#define KILN_PYRAMID_GROUP_Y 8
#define KILN_TRACK_GROUP 32
#define KILN_START_GROUP 256
#define KILN_SMALL_WINDOW 21
#define KILN_MAX_WINDOW 63
#define KILN_MAX_LEVELS 10
#define KILN_MIDDLE_LEVEL                                                                          \
    3 /* reaches some tens of pixels, and sees little but the point's own motion */

/* How alike a checked track's two windows must be. Blur and noise stay above the first. A short
 * search often settles on a look-alike nearby, so a retry must reach the second. */
#define KILN_LEAST_CORRELATION 0.3F
#define KILN_RETRY_CORRELATION 0.95F

/* In pixels: too short to have jumped to the next cell of a pattern. */
#define KILN_SHORT_TRACK 4.0F

/* A frame's pyramid is one buffer of floats, from 0 for black to 255 for white, with no gaps
 * between rows or levels. The CPU loads whole vectors, so the buffer has this many spare floats at
 * each end. */
#define KILN_PYRAMID_MARGIN 16

struct kiln_level {
    uint32_t width, height;
    uint32_t start; /* in floats */
};

struct kiln_track_params {
    uint32_t width, height;
    uint32_t window;
    uint32_t top_level;
    uint32_t adapts_levels; /* by kiln_retry_level and kiln_return_level */
    uint32_t iterations;
    float epsilon_squared;
    float passing_epsilon_squared; /* from below a try's top to the middle level */
    float least_texture;           /* of the smaller eigenvalue, at level 0 */
    float max_back_error;          /* 0 for no way back */
    uint32_t list_word;            /* where the list of tracks starts in its buffer */
};

struct kiln_track {
    float x, y, to_x, to_y;
    uint32_t found;
    float error;
    uint32_t id;
};

/* Its tracks follow it. */
struct kiln_track_list {
    uint32_t next_id; /* above every id so far */
    struct kiln_list_head head;
};

/* A new list is the earlier list's found tracks, from where they ended, and then the corners. */
struct kiln_start_params {
    uint32_t has_earlier, has_corners;
    uint32_t earlier_word, list_word; /* where those lists start in their buffers */
    uint32_t capacity;                /* of the new list, whose unused records are zeroed */
};

#ifdef KILN_HOST_COMPILER
/* Takes the frame's struct kiln_shape, of one channel. Buffers: the frame, sampled, and its
 * pyramid. A thread writes a pixel. */
extern const struct kiln_kernel kiln_kernel_load_frame;
/* Takes the struct kiln_level to halve. Buffers: the pyramid. A thread writes a pixel. The CPU
 * needs scratch memory for the level's row and 4 floats. */
extern const struct kiln_kernel kiln_kernel_halve_frame;
/* Buffers: the earlier list, a list of struct kiln_corner, and the new list. One group. */
extern const struct kiln_kernel kiln_kernel_start_tracks;
/* Buffers: the pyramids of both frames, and the started list. A group follows a point. The first is
 * for windows up to KILN_SMALL_WINDOW, and needs less memory. */
extern const struct kiln_kernel kiln_kernel_track_small;
extern const struct kiln_kernel kiln_kernel_track_large;

uint64_t kiln_track_scratch_bytes(uint32_t capacity);
#endif

/* A track that is not found, or not followed yet, ends where it starts. */
KILN_INLINE struct kiln_track kiln_track_at(float x, float y, uint32_t id)
{
    struct kiln_track track = {x, y, x, y, 0, 0.0F, id};
    return track;
}

/* Writes the found ones of some earlier tracks from `place` on, and returns the next place. */
KILN_INLINE uint32_t kiln_continue_tracks(KILN_GLOBAL const struct kiln_track *earlier,
                                          uint32_t first, uint32_t end,
                                          KILN_GLOBAL struct kiln_track *tracks, uint32_t place)
{
    for (uint32_t i = first; i < end; i++)
        if (earlier[i].found)
            tracks[place++] = kiln_track_at(earlier[i].to_x, earlier[i].to_y, earlier[i].id);
    return place;
}

/* Does one lane's share of the list after its `continued` tracks, and lane 0 writes its head. */
KILN_INLINE void kiln_add_corners(struct kiln_start_params p,
                                  KILN_GLOBAL const struct kiln_track_list *earlier,
                                  KILN_GLOBAL const struct kiln_list_head *corners,
                                  KILN_GLOBAL struct kiln_track_list *list, uint32_t continued,
                                  uint32_t lane, uint32_t lanes)
{
    uint32_t first_id = p.has_earlier ? earlier->next_id : 0;
    uint32_t added = p.has_corners ? corners->count : 0;
    KILN_GLOBAL const struct kiln_corner *corner =
        (KILN_GLOBAL const struct kiln_corner *)(corners + 1);
    KILN_GLOBAL struct kiln_track *tracks = (KILN_GLOBAL struct kiln_track *)(list + 1) + continued;
    for (uint32_t i = lane; i < p.capacity - continued; i += lanes)
        tracks[i] = i < added ? kiln_track_at(corner[i].x, corner[i].y, first_id + i)
                              : kiln_track_at(0.0F, 0.0F, 0);
    if (lane == 0) {
        list->next_id = first_id + added;
        list->head.count = continued + added;
        list->head.truncated = p.has_corners ? corners->truncated : 0;
    }
}

KILN_INLINE float kiln_pyramid_value(float sample, uint32_t depth)
{
    return (sample - kiln_depth_min(depth)) * (depth == KILN_U8    ? 1.0F
                                               : depth == KILN_F32 ? 255.0F
                                                                   : 1.0F / 257.0F);
}

/* Burt and Adelson's weights, which add up to 1. */
KILN_INLINE float kiln_binomial(float a, float b, float c, float d, float e)
{
    return ((a + e) + 4.0F * (b + d) + 6.0F * c) * 0.0625F;
}

KILN_INLINE struct kiln_level kiln_level_above(struct kiln_level level)
{
    struct kiln_level above = {(level.width + 1) / 2, (level.height + 1) / 2,
                               level.start + level.width * level.height};
    return above;
}

KILN_INLINE struct kiln_level kiln_level_at(uint32_t width, uint32_t height, uint32_t number)
{
    struct kiln_level level = {width, height, KILN_PYRAMID_MARGIN};
    for (uint32_t i = 0; i < number; i++)
        level = kiln_level_above(level);
    return level;
}

/* From the frame's pixels to a level's. */
KILN_INLINE float kiln_level_scale(uint32_t number)
{
    return kiln_float_from_bits((127 - number) << 23);
}

/* Scharr's weights. With a difference over two pixels, they give this many times the gradient. */
#define KILN_SCHARR_GAIN 3.2F
#define KILN_SCHARR(before, middle, after) (((before) + (after)) * 0.3F + (middle))

/* The sums over a window: products of the first frame's gradient (x, y) and the difference between
 * the frames. */
enum kiln_flow_sum {
    KILN_SUM_X_DIFFERENCE,
    KILN_SUM_Y_DIFFERENCE,
    KILN_STEP_SUMS, /* the rest are taken only if `needs_tensor` */
    KILN_SUM_XX = KILN_STEP_SUMS,
    KILN_SUM_XY,
    KILN_SUM_YY,
    KILN_TENSOR_SUMS,
};

/* Once the point has `arrived`, these take their place. Values count from the window's first pixel
 * in the first frame, which keeps faint detail on a bright ground within a float's precision. */
enum kiln_match_sum {
    KILN_SUM_FIRST,
    KILN_SUM_NEXT,
    KILN_SUM_FIRST_SQUARED,
    KILN_SUM_NEXT_SQUARED,
    KILN_SUM_FIRST_BY_NEXT,
    KILN_SUM_ABSOLUTE_DIFFERENCE,
    KILN_ALL_SUMS,
};

/* One axis of a point's window, in the pixels of the current level. */
struct kiln_flow_axis {
    int32_t from, to;         /* where it starts in the first frame and in the next */
    float from_part, to_part; /* and the fractions of a pixel */
    int32_t first, end;       /* the part of it that lies inside both frames */
    float shift;
    float last_step;
};

struct kiln_point_flow {
    struct kiln_flow_axis x, y;
    struct kiln_level level;
    uint32_t level_number;
    uint32_t top_level; /* of this try */
    uint32_t steps;
    bool needs_patch; /* the first frame's window, with a rim of one pixel, is new */
    bool needs_tensor;
    bool arrived;   /* only the match is left to measure */
    bool returning; /* the frames have changed places, and it starts from the track's end */
    struct kiln_tensor tensor;
    float end_x, end_y, error; /* of this try, once it has arrived */
    struct kiln_track track;   /* the best so far */
};

KILN_INLINE bool kiln_flow_is_inside(struct kiln_track_params p, float x, float y)
{
    return x >= -0.5F && y >= -0.5F && x <= (float)p.width - 0.5F && y <= (float)p.height - 0.5F;
}

/* Clips the window to both frames, and returns whether that part has changed. Interpolation reads
 * one pixel further. */
KILN_INLINE bool kiln_flow_place(struct kiln_flow_axis *axis, uint32_t window, uint32_t size)
{
    float offset = axis->from_part + axis->shift;
    int32_t whole = kiln_floor(offset);
    axis->to = axis->from + whole;
    axis->to_part = offset - (float)whole;
    int32_t first = kiln_greatest(-kiln_least(axis->from, axis->to), 0);
    int32_t end =
        kiln_least((int32_t)size - 1 - kiln_greatest(axis->from, axis->to), (int32_t)window);
    bool changed = first != axis->first || end != axis->end;
    axis->first = first;
    axis->end = end;
    return changed;
}

KILN_INLINE void kiln_flow_enter_axis(struct kiln_flow_axis *axis, float centre, uint32_t window,
                                      uint32_t size)
{
    float from = centre - (float)(window - 1) * 0.5F;
    axis->from = kiln_floor(from);
    axis->from_part = from - (float)axis->from;
    /* Just below 0, the fraction can round up to a whole pixel. */
    axis->from_part = axis->from_part < 1.0F ? axis->from_part : 0.99999994F;
    axis->shift *= 2.0F;
    kiln_flow_place(axis, window, size);
}

KILN_INLINE void kiln_flow_enter(struct kiln_track_params p, struct kiln_point_flow *flow,
                                 uint32_t level_number)
{
    float scale = kiln_level_scale(level_number);
    flow->level = kiln_level_at(p.width, p.height, level_number);
    flow->level_number = level_number;
    flow->steps = 0;
    flow->needs_patch = flow->needs_tensor = true;
    float x = flow->returning ? flow->end_x : flow->track.x;
    float y = flow->returning ? flow->end_y : flow->track.y;
    kiln_flow_enter_axis(&flow->x, x * scale, p.window, flow->level.width);
    kiln_flow_enter_axis(&flow->y, y * scale, p.window, flow->level.height);
}

KILN_INLINE bool kiln_is_within(float x, float y, float distance)
{
    return x * x + y * y <= distance * distance;
}

/* The way back also starts from no motion, but can leave out the levels on which the whole track is
 * under half a pixel long. */
KILN_INLINE uint32_t kiln_return_level(const struct kiln_point_flow *flow)
{
    uint32_t level = flow->top_level;
    while (level > KILN_MIDDLE_LEVEL &&
           kiln_is_within(flow->end_x - flow->track.x, flow->end_y - flow->track.y,
                          (float)(1U << level) * 0.5F))
        level--;
    return level;
}

KILN_INLINE void kiln_flow_set_out(struct kiln_track_params p, struct kiln_point_flow *flow,
                                   bool returning)
{
    flow->x.first = flow->x.end = flow->y.first = flow->y.end = 0;
    flow->x.shift = flow->y.shift = flow->x.last_step = flow->y.last_step = 0.0F;
    flow->tensor.xx = flow->tensor.xy = flow->tensor.yy = 0.0F;
    flow->arrived = false;
    flow->returning = returning;
    kiln_flow_enter(p, flow,
                    returning && p.adapts_levels ? kiln_return_level(flow) : flow->top_level);
}

/* The coarsest levels mislead on a regular pattern, and on a small thing that moves against its
 * background. So a point that is lost from there, or carried far, is tried from this level too,
 * unless it is 0. */
KILN_INLINE uint32_t kiln_retry_level(uint32_t top_level)
{
    return top_level > KILN_MIDDLE_LEVEL ? KILN_MIDDLE_LEVEL : top_level > 1;
}

/* Returns whether there are sums to take. */
KILN_INLINE bool kiln_flow_begin(struct kiln_track_params p, struct kiln_point_flow *flow,
                                 struct kiln_track start)
{
    flow->track = start;
    flow->top_level = p.top_level;
    flow->end_x = flow->end_y = flow->error = 0.0F;
    if (!kiln_flow_is_inside(p, start.x, start.y))
        return false;
    kiln_flow_set_out(p, flow, false);
    return true;
}

KILN_INLINE uint32_t kiln_flow_sum_count(const struct kiln_point_flow *flow)
{
    return flow->arrived ? KILN_ALL_SUMS : flow->needs_tensor ? KILN_TENSOR_SUMS : KILN_STEP_SUMS;
}

/* Whether the window has enough texture to fix a position in every direction. Halving averages out
 * rounding noise, so coarse levels need less. NaN and overflow give false. */
KILN_INLINE bool kiln_flow_has_texture(struct kiln_track_params p,
                                       const struct kiln_point_flow *flow)
{
    struct kiln_tensor t = flow->tensor;
    float least = p.least_texture * kiln_float_from_bits((127 - 2 * flow->level_number) << 23);
    least += (t.xx + t.yy) * 1e-5F;
    return t.xx > least && (t.xx - least) * (t.yy - least) > t.xy * t.xy && t.xx * t.yy < 1e37F;
}

enum kiln_flow_step {
    KILN_FLOW_MOVING,
    KILN_FLOW_SETTLED,
    KILN_FLOW_STUCK,
};

KILN_INLINE enum kiln_flow_step kiln_flow_step(struct kiln_track_params p,
                                               struct kiln_point_flow *flow, const float *sums)
{
    if (!kiln_flow_has_texture(p, flow))
        return KILN_FLOW_STUCK;
    struct kiln_tensor t = flow->tensor;
    float gain = KILN_SCHARR_GAIN / (t.xx * t.yy - t.xy * t.xy);
    float step_x = (t.xy * sums[KILN_SUM_Y_DIFFERENCE] - t.yy * sums[KILN_SUM_X_DIFFERENCE]) * gain;
    float step_y = (t.xy * sums[KILN_SUM_X_DIFFERENCE] - t.xx * sums[KILN_SUM_Y_DIFFERENCE]) * gain;
    /* This also keeps every shift far inside 32 bits, and catches NaN in the next frame. */
    if (!(kiln_abs(flow->x.shift + step_x) < (float)(flow->level.width + p.window) &&
          kiln_abs(flow->y.shift + step_y) < (float)(flow->level.height + p.window)))
        return KILN_FLOW_STUCK;

    /* A step that undoes the last one has jumped over the answer. */
    bool swings = flow->steps > 0 && kiln_abs(step_x + flow->x.last_step) < 0.01F &&
                  kiln_abs(step_y + flow->y.last_step) < 0.01F;
    bool is_passing =
        flow->level_number >= KILN_MIDDLE_LEVEL && flow->level_number < flow->top_level;
    bool is_small = step_x * step_x + step_y * step_y <=
                    (is_passing ? p.passing_epsilon_squared : p.epsilon_squared);
    flow->x.shift += swings && !is_small ? 0.5F * step_x : step_x;
    flow->y.shift += swings && !is_small ? 0.5F * step_y : step_y;
    flow->x.last_step = step_x;
    flow->y.last_step = step_y;
    flow->steps++;
    return swings || is_small || flow->steps == p.iterations ? KILN_FLOW_SETTLED : KILN_FLOW_MOVING;
}

/* By their normalised correlation, which a change of exposure leaves alone. NaN gives false. */
KILN_INLINE bool kiln_flow_windows_match(const float *sums, float pixels, float least)
{
    float mean_first = sums[KILN_SUM_FIRST] / pixels;
    float mean_next = sums[KILN_SUM_NEXT] / pixels;
    float first = sums[KILN_SUM_FIRST_SQUARED] - mean_first * sums[KILN_SUM_FIRST];
    float next = sums[KILN_SUM_NEXT_SQUARED] - mean_next * sums[KILN_SUM_NEXT];
    float both = sums[KILN_SUM_FIRST_BY_NEXT] - mean_first * sums[KILN_SUM_NEXT];
    return least == 0.0F || (both > 0.0F && both >= least * kiln_sqrt(first * next));
}

/* Whether the point has arrived at a place that is worth following back from. */
KILN_INLINE bool kiln_flow_judge(struct kiln_track_params p, struct kiln_point_flow *flow,
                                 const float *sums)
{
    flow->end_x = flow->track.x + flow->x.shift;
    flow->end_y = flow->track.y + flow->y.shift;
    int32_t columns = flow->x.end - flow->x.first;
    int32_t rows = flow->y.end - flow->y.first;
    if (!kiln_flow_is_inside(p, flow->end_x, flow->end_y) || columns <= 0 || rows <= 0 ||
        !(sums[KILN_SUM_ABSOLUTE_DIFFERENCE] < 1e38F))
        return false;
    float pixels = (float)(columns * rows);
    flow->error = sums[KILN_SUM_ABSOLUTE_DIFFERENCE] / pixels;
    float least = p.max_back_error > 0.0F ? KILN_LEAST_CORRELATION : 0.0F;
    least = flow->top_level < p.top_level ? KILN_RETRY_CORRELATION : least;
    /* Of two places that match about equally well, the one from the shorter search is likelier. */
    bool is_as_good = !flow->track.found || flow->error <= 1.25F * flow->track.error + 0.05F;
    return is_as_good && kiln_flow_windows_match(sums, pixels, least);
}

/* Whether a retry's first level has led where an earlier try went, so that the rest is needless. */
KILN_INLINE bool kiln_flow_confirms(const struct kiln_point_flow *flow)
{
    struct kiln_track track = flow->track;
    float scale = kiln_level_scale(flow->level_number);
    return track.found && !flow->returning && flow->level_number == flow->top_level &&
           kiln_is_within((track.to_x - track.x) * scale - flow->x.shift,
                          (track.to_y - track.y) * scale - flow->y.shift, 0.5F);
}

enum kiln_flow_outcome {
    KILN_TRY_GOES_ON,
    KILN_TRY_TURNS_BACK,
    KILN_TRY_SUCCEEDS,
    KILN_TRY_CONFIRMS,
    KILN_TRY_FAILS,
};

/* Takes one step. If a level cannot move the point, the next finer goes on from where it is. */
KILN_INLINE enum kiln_flow_outcome
kiln_flow_descend(struct kiln_track_params p, struct kiln_point_flow *flow, const float *sums)
{
    if (flow->needs_tensor) {
        flow->tensor.xx = sums[KILN_SUM_XX];
        flow->tensor.xy = sums[KILN_SUM_XY];
        flow->tensor.yy = sums[KILN_SUM_YY];
    }
    enum kiln_flow_step step = kiln_flow_step(p, flow, sums);
    if (kiln_flow_confirms(flow))
        return KILN_TRY_CONFIRMS;
    if (step != KILN_FLOW_MOVING && flow->level_number > 0) {
        kiln_flow_enter(p, flow, flow->level_number - 1);
        return KILN_TRY_GOES_ON;
    }
    if (step == KILN_FLOW_SETTLED && flow->returning)
        return kiln_is_within((flow->end_x - flow->track.x) + flow->x.shift,
                              (flow->end_y - flow->track.y) + flow->y.shift, p.max_back_error)
                   ? KILN_TRY_SUCCEEDS
                   : KILN_TRY_FAILS;
    bool columns_changed = kiln_flow_place(&flow->x, p.window, flow->level.width);
    bool rows_changed = kiln_flow_place(&flow->y, p.window, flow->level.height);
    flow->arrived = step == KILN_FLOW_SETTLED;
    flow->needs_patch = false;
    flow->needs_tensor = columns_changed || rows_changed;
    return step == KILN_FLOW_STUCK ? KILN_TRY_FAILS : KILN_TRY_GOES_ON;
}

/* Keeps what a try has found, and returns whether another follows. */
KILN_INLINE bool kiln_flow_end_try(struct kiln_track_params p, struct kiln_point_flow *flow,
                                   enum kiln_flow_outcome outcome)
{
    struct kiln_track *track = &flow->track;
    bool is_sure = outcome == KILN_TRY_CONFIRMS;
    if (outcome == KILN_TRY_SUCCEEDS) {
        track->to_x = flow->end_x;
        track->to_y = flow->end_y;
        track->error = flow->error;
        track->found = 1;
        is_sure = flow->top_level < p.top_level ||
                  kiln_is_within(track->to_x - track->x, track->to_y - track->y, KILN_SHORT_TRACK);
    }
    flow->top_level = kiln_retry_level(flow->top_level);
    return p.adapts_levels && !is_sure && flow->top_level > 0;
}

/* Returns whether more sums are needed. */
KILN_INLINE bool kiln_flow_advance(struct kiln_track_params p, struct kiln_point_flow *flow,
                                   const float *sums)
{
    enum kiln_flow_outcome outcome = KILN_TRY_FAILS;
    if (!flow->arrived)
        outcome = kiln_flow_descend(p, flow, sums);
    else if (kiln_flow_judge(p, flow, sums))
        outcome = p.max_back_error > 0.0F ? KILN_TRY_TURNS_BACK : KILN_TRY_SUCCEEDS;
    if (outcome == KILN_TRY_GOES_ON)
        return true;
    if (outcome != KILN_TRY_TURNS_BACK && !kiln_flow_end_try(p, flow, outcome))
        return false;
    kiln_flow_set_out(p, flow, outcome == KILN_TRY_TURNS_BACK);
    return true;
}

#define KILN_SUM_EIGHT(v)                                                                          \
    ((((v)[0] + (v)[4]) + ((v)[2] + (v)[6])) + (((v)[1] + (v)[5]) + ((v)[3] + (v)[7])))

#endif
