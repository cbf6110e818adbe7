/* Sparse optical flow, after Bouguet, "Pyramidal Implementation of the Lucas Kanade Feature
 * Tracker". There is no border: a window counts only the pixels that lie inside both frames.
 * A track is then followed back to its start, after Kalal, Mikolajczyk and Matas, "Forward-Backward
 * Error: Automatic Detection of Tracking Failures".
 *
 * Every back end runs the same state machine for a point. It computes the sums over the window that
 * `struct kiln_point_flow` describes, and passes them to kiln_flow_advance. A try is one search
 * from some level down to the frame itself, and the way back. */
#ifndef KILN_KERNELS_TRACK_SEARCH_H
#define KILN_KERNELS_TRACK_SEARCH_H

#include "kernels/track/window.h"

/* It reaches some tens of pixels, and sees little but the point's own motion. */
#define KILN_MIDDLE_LEVEL 3

/* How alike a checked track's two windows must be. Blur and noise stay above this. */
#define KILN_LEAST_CORRELATION 0.3F
/* Look-alikes are far more common at another brightness, so a change of that asks for more. */
#define KILN_CORRELATION_PER_DEVIATION 2.0F
#define KILN_RELIT_CORRELATION 0.9F
/* A short search often settles on a look-alike nearby. */
#define KILN_RETRY_CORRELATION 0.95F

/* In pixels: too short to have jumped to the next cell of a pattern. */
#define KILN_SHORT_TRACK 4.0F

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
    bool needs_model;
    bool arrived;   /* only the match is left to measure */
    bool returning; /* the frames have changed places, and it starts from the track's end */
    struct kiln_window_model model;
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
    flow->needs_patch = flow->needs_model = true;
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
    return flow->arrived ? KILN_MATCH_SUMS : flow->needs_model ? KILN_MOST_SUMS : KILN_STEP_SUMS;
}

/* Of the window, inside both frames. */
KILN_INLINE float kiln_flow_pixels(const struct kiln_point_flow *flow)
{
    return (float)(kiln_greatest(flow->x.end - flow->x.first, 0) *
                   kiln_greatest(flow->y.end - flow->y.first, 0));
}

enum kiln_flow_step {
    KILN_FLOW_MOVING,
    KILN_FLOW_SETTLED,
    KILN_FLOW_STUCK,
};

KILN_INLINE enum kiln_flow_step kiln_flow_step(struct kiln_track_params p,
                                               struct kiln_point_flow *flow, const float *sums)
{
    if (!flow->model.has_texture)
        return KILN_FLOW_STUCK;
    struct kiln_window_step step = kiln_window_solve(flow->model, sums);
    /* This also keeps every shift far inside 32 bits, and catches NaN in the next frame. */
    if (!(kiln_abs(flow->x.shift + step.x) < (float)(flow->level.width + p.window) &&
          kiln_abs(flow->y.shift + step.y) < (float)(flow->level.height + p.window)))
        return KILN_FLOW_STUCK;

    /* A step that undoes the last one has jumped over the answer. */
    bool swings = flow->steps > 0 && kiln_abs(step.x + flow->x.last_step) < 0.01F &&
                  kiln_abs(step.y + flow->y.last_step) < 0.01F;
    bool is_small = step.x * step.x + step.y * step.y <=
                    (flow->level_number > 0 ? p.coarse_epsilon_squared : p.epsilon_squared);
    flow->x.shift += swings && !is_small ? 0.5F * step.x : step.x;
    flow->y.shift += swings && !is_small ? 0.5F * step.y : step.y;
    flow->x.last_step = step.x;
    flow->y.last_step = step.y;
    flow->steps++;
    return swings || is_small || flow->steps == p.iterations ? KILN_FLOW_SETTLED : KILN_FLOW_MOVING;
}

KILN_INLINE bool kiln_flow_is_alike(struct kiln_track_params p, const struct kiln_point_flow *flow,
                                    struct kiln_window_match match)
{
    if (flow->top_level < p.top_level)
        return match.correlation >= KILN_RETRY_CORRELATION;
    return p.max_back_error == 0.0F || match.correlation >= KILN_RELIT_CORRELATION ||
           match.correlation >=
               KILN_LEAST_CORRELATION + KILN_CORRELATION_PER_DEVIATION * match.mean_change;
}

/* Whether the point has arrived at a place that is worth following back from. */
KILN_INLINE bool kiln_flow_judge(struct kiln_track_params p, struct kiln_point_flow *flow,
                                 const float *sums)
{
    flow->end_x = flow->track.x + flow->x.shift;
    flow->end_y = flow->track.y + flow->y.shift;
    float pixels = kiln_flow_pixels(flow);
    if (!kiln_flow_is_inside(p, flow->end_x, flow->end_y) || pixels == 0.0F ||
        !(sums[KILN_SUM_ABSOLUTE_DIFFERENCE] < 1e38F))
        return false;
    flow->error = sums[KILN_SUM_ABSOLUTE_DIFFERENCE] / pixels;
    /* Of two places that match about equally well, the one from the shorter search is likelier. */
    bool is_as_good = !flow->track.found || flow->error <= 1.25F * flow->track.error + 0.05F;
    return is_as_good && kiln_flow_is_alike(p, flow, kiln_window_match_of(sums, pixels));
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
    if (flow->needs_model) {
        /* Halving averages out rounding noise, so coarse levels need less texture. */
        float least = p.least_texture * kiln_level_scale(2 * flow->level_number);
        flow->model = kiln_window_model_of(sums, kiln_flow_pixels(flow), least);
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
    flow->needs_model = columns_changed || rows_changed;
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

#endif
