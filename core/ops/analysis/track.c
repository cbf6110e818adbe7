#include <inttypes.h>

#include "core/ops/analysis/corners.h"
#include "core/ops/analysis/track_reply.h"
#include "core/ops/points.h"
#include "kernels/track/search.h"

/* Points times window pixels times steps at all levels, for one pair of frames and one way: a few
 * seconds of one core, at worst. */
#define MAX_WORK 20000000000U

/* Of a clip's lists together, which are indexed in 32 bits. */
#define MAX_TRACKS 100000000U

/* The least mean square gradient, in the weakest direction, in the input's own steps a pixel. */
#define LEAST_TEXTURE 0.1

/* A smaller level has too little in it to trust, unless finer levels get a try of their own. */
#define MIN_LEVEL_SIDE 12
#define MIN_RETRIED_LEVEL_SIDE 7

/* A coarse level need only bring the point within reach of the next. */
#define COARSE_EPSILON 0.2

struct track_args {
    struct kiln_corner_args corners; /* first, where corners.h expects it */
    int32_t window;
    int32_t levels;
    int32_t iterations;
    double epsilon;
    double max_back_error;
    bool replenish;
};

struct track_state {
    struct kiln_clip_tracks tracks;
    struct kiln_buffer *pyramid; /* of the latest `next` */
};

static const struct kiln_param params[] = {
    {.name = "window",
     .help = "Side of the square that is matched around each point, in pixels",
     .type = KILN_PARAM_INT,
     .min = 3,
     .max = KILN_MAX_WINDOW,
     .default_value = 21,
     .offset = offsetof(struct track_args, window)},
    {.name = "levels",
     .help = "Number of pyramid levels; each doubles the motion that can be followed. Default: as "
             "many as the frames' size allows",
     .type = KILN_PARAM_INT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = 0,
     .max = KILN_MAX_LEVELS,
     .offset = offsetof(struct track_args, levels)},
    {.name = "iterations",
     .help = "Maximum number of steps at each level",
     .type = KILN_PARAM_INT,
     .min = 1,
     .max = 100,
     .default_value = 30,
     .offset = offsetof(struct track_args, iterations)},
    {.name = "epsilon",
     .help = "A level ends once a step moves no more than this many of its pixels",
     .type = KILN_PARAM_FLOAT,
     .min = 0,
     .max = 10,
     .default_value = 0.01,
     .offset = offsetof(struct track_args, epsilon)},
    {.name = "max_back_error",
     .help = "Maximum distance in pixels from its start when a point is tracked backwards. 0 turns "
             "the check off",
     .type = KILN_PARAM_FLOAT,
     .min = 0,
     .max = 1e9,
     .default_value = 0.5,
     .offset = offsetof(struct track_args, max_back_error)},
    {.name = "replenish",
     .help = "Whether to add new corners in each frame, up to a total of max_corners tracks",
     .type = KILN_PARAM_BOOL,
     .offset = offsetof(struct track_args, replenish)},
    KILN_CORNER_PARAMS,
};

static uint32_t top_level(const struct track_args *args, struct kiln_shape frame)
{
    uint32_t most = args->levels == KILN_UNSET ? KILN_MAX_LEVELS : (uint32_t)args->levels;
    uint32_t least_side = args->levels == KILN_UNSET ? MIN_RETRIED_LEVEL_SIDE : MIN_LEVEL_SIDE;
    uint32_t top = 0;
    for (; top < most; top++) {
        struct kiln_level above = kiln_level_at(frame.width, frame.height, top + 1);
        if (KILN_MIN(above.width, above.height) < least_side)
            break;
    }
    return top;
}

static uint64_t pyramid_bytes(const struct track_args *args, struct kiln_shape frame)
{
    uint64_t floats = kiln_level_at(frame.width, frame.height, top_level(args, frame) + 1).start;
    return (floats + KILN_PYRAMID_MARGIN) * sizeof(float);
}

static bool finds_corners(const struct track_args *args, bool has_points, uint32_t pair)
{
    return args->replenish || (pair == 0 && !has_points);
}

/* The most tracks that a frame can have. */
static uint32_t capacity_for(const struct track_args *args, struct kiln_shape frame,
                             bool has_points, uint32_t points)
{
    bool has_corners = finds_corners(args, has_points, 0);
    return KILN_MAX(points, has_corners ? kiln_corners_capacity(&args->corners, frame) : 1);
}

/* In all tries together. */
static uint64_t levels_searched(const struct track_args *args, struct kiln_shape frame)
{
    if (args->levels != KILN_UNSET)
        return (uint64_t)args->levels + 1;
    uint32_t top = top_level(args, frame);
    uint64_t levels = top + 1;
    while ((top = kiln_retry_level(top)) > 0)
        levels += top + 1;
    return levels;
}

/* Of keeping new corners away from one track, in the units of MAX_WORK. */
static uint64_t spacing_work(const struct track_args *args, struct kiln_shape frame)
{
    const uint64_t work_per_word = 16;
    uint64_t disc = 2 * (uint64_t)args->corners.min_distance + 1;
    uint64_t words = KILN_MIN(disc, frame.height) * (KILN_MIN(disc, frame.width) / 32 + 2);
    return args->replenish ? words * work_per_word : 0;
}

static uint64_t work_per_point(const struct track_args *args, struct kiln_shape frame)
{
    uint64_t steps = levels_searched(args, frame) * (uint64_t)args->iterations;
    return (uint64_t)args->window * (uint64_t)args->window * steps + spacing_work(args, frame);
}

static enum kiln_status check_work(const struct kiln_op_plan *step, struct kiln_error *err)
{
    const struct track_args *args = step->args;
    bool has_corners = finds_corners(args, step->has_points, 0);
    uint32_t count =
        KILN_MAX(step->most_points, has_corners ? (uint32_t)args->corners.max_corners : 0);
    uint64_t most =
        KILN_MIN(MAX_WORK / work_per_point(args, step->input), MAX_TRACKS / step->pair.count);
    if (count <= most)
        return KILN_OK;
    return kiln_fail_too_large(err, most, count,
                               "With this window, levels and iterations%s, at most %" PRIu64
                               " points can be tracked, not %u. Lower one of them, or track fewer.",
                               args->replenish ? ", and this min_distance" : "", most, count);
}

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    struct kiln_shape image = step->input;
    if (kiln_part_check_size(step, KILN_PART_NEXT, err) != KILN_OK) {
        kiln_error_name_next(err, step->pair);
        return err->status;
    }
    /* The pyramid is indexed in 32 bits. */
    struct kiln_limits limits = {KILN_MAX_CORNER_PIXELS, KILN_MAX_SIDE};
    enum kiln_status status = kiln_limits_check(&limits, image.width, image.height, "A frame", err);
    if (status == KILN_OK && finds_corners(step->args, step->has_points, step->pair.index))
        status = kiln_corners_plan(step, output, err);
    return status == KILN_OK ? check_work(step, err) : status;
}

static bool is_last(struct kiln_clip_pair pair)
{
    return pair.index + 1 == pair.count;
}

static uint64_t point_ns(const struct track_args *args, struct kiln_shape frame)
{
    const uint64_t fixed_ns = 2000;
    const uint64_t least_step_ns = 60;
    uint64_t pixels = (uint64_t)args->window * (uint64_t)args->window;
    uint64_t level_ns = pixels + (uint64_t)args->iterations * KILN_MAX(pixels / 4, least_step_ns);
    uint64_t ways = args->max_back_error > 0 ? 2 : 1;
    return fixed_ns + ways * levels_searched(args, frame) * level_ns +
           spacing_work(args, frame) / 4;
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    const struct track_args *args = step->args;
    bool is_first = step->pair.index == 0;
    uint32_t points = capacity_for(args, step->input, step->has_points, step->most_points);
    struct kiln_op_cost total = finds_corners(args, step->has_points, step->pair.index)
                                    ? kiln_corners_cost(step)
                                    : (struct kiln_op_cost){0};
    total.work_ns += kiln_pass_ns(step->input) + points * point_ns(args, step->input);
    uint64_t pyramid = pyramid_bytes(args, step->input);
    uint64_t lists = kiln_clip_tracks_bytes(points, step->pair.count);
    uint64_t started = is_first ? pyramid + lists + kiln_points_bytes(points) : 0;
    total.scratch_bytes += started + pyramid + kiln_track_scratch_bytes(points) +
                           kiln_gray_copy_bytes(step->input) +
                           kiln_gray_copy_bytes(step->parts[KILN_PART_NEXT]);
    total.carried_bytes = is_last(step->pair) ? 0 : pyramid + lists;
    total.report_bytes = is_last(step->pair) ? kiln_track_reply_bytes(points, step->pair.count) : 0;
    return total;
}

static struct kiln_buffer *build_pyramid(const struct kiln_op_run *run, struct kiln_image gray)
{
    struct kiln_stream *stream = run->stream;
    struct kiln_shape frame = gray.shape;
    struct kiln_buffer *pyramid = kiln_stream_buffer(stream, pyramid_bytes(run->args, frame));
    kiln_stream_launch(stream, &(struct kiln_launch){
                                   .kernel = &kiln_kernel_load_frame,
                                   .threads = {frame.width, frame.height},
                                   .params = &frame,
                                   .params_bytes = sizeof frame,
                                   .buffers = {{gray.buffer, .sampled = true}, {pyramid}},
                               });
    for (uint32_t number = 0; number < top_level(run->args, frame); number++) {
        struct kiln_level level = kiln_level_at(frame.width, frame.height, number);
        struct kiln_level above = kiln_level_above(level);
        kiln_stream_launch(stream, &(struct kiln_launch){
                                       .kernel = &kiln_kernel_halve_frame,
                                       .threads = {above.width, above.height},
                                       .params = &level,
                                       .params_bytes = sizeof level,
                                       .buffers = {{pyramid}},
                                       .cpu_scratch_bytes = (level.width + 4) * sizeof(float),
                                   });
    }
    return pyramid;
}

/* The part `points` has the form of an earlier pair's tracks, so a clip that is sent in several
 * requests takes the same steps as in one. The buffer is NULL if there is neither. */
static struct kiln_list earlier_tracks(const struct kiln_op_run *run)
{
    const struct track_state *state = run->state;
    if (run->pair.index > 0)
        return kiln_clip_tracks_list(&state->tracks, run->pair.index - 1);
    if (!run->points)
        return (struct kiln_list){0};
    uint32_t count = run->points->list.head.count;
    struct kiln_clip_tracks given = {
        kiln_stream_import(run->stream, run->points, kiln_points_bytes(count)), KILN_MAX(count, 1)};
    return kiln_clip_tracks_list(&given, 0);
}

/* Where the struct kiln_track_list starts, of which the list's head is a member. */
static uint32_t start_word(struct kiln_list list)
{
    return list.head_word - offsetof(struct kiln_track_list, head) / sizeof(uint32_t);
}

/* `gray` is the pair's first frame, if corners are to be found in it. */
static void start_tracks(const struct kiln_op_run *run, struct kiln_image gray,
                         struct kiln_list list)
{
    struct kiln_list earlier = earlier_tracks(run);
    struct kiln_taken_points taken = {earlier,
                                      offsetof(struct kiln_track, to_x) / sizeof(uint32_t)};
    bool has_corners = finds_corners(run->args, run->points, run->pair.index);
    struct kiln_list corners = has_corners ? kiln_corners_find(run, gray, taken) : list;
    const struct kiln_start_params p = {.has_earlier = earlier.buffer != NULL,
                                        .has_corners = has_corners,
                                        .earlier_word = earlier.buffer ? start_word(earlier) : 0,
                                        .list_word = start_word(list),
                                        .capacity = list.capacity};
    kiln_stream_launch(run->stream, &(struct kiln_launch){
                                        .kernel = &kiln_kernel_start_tracks,
                                        .threads = {KILN_START_GROUP},
                                        .params = &p,
                                        .params_bytes = sizeof p,
                                        .buffers = {{earlier.buffer ? earlier.buffer : list.buffer},
                                                    {corners.buffer},
                                                    {list.buffer}},
                                    });
}

static void follow_tracks(const struct kiln_op_run *run, struct kiln_buffer *first,
                          struct kiln_buffer *next, struct kiln_list list)
{
    const struct track_args *args = run->args;
    struct kiln_shape frame = run->input.shape;
    double step = (frame.depth == KILN_U8 ? 1.0 : 1.0 / 257) * KILN_SCHARR_GAIN;
    bool is_automatic = args->levels == KILN_UNSET;
    double coarse_epsilon = KILN_MAX(args->epsilon, is_automatic ? COARSE_EPSILON : 0);
    const struct kiln_track_params p = {
        .width = frame.width,
        .height = frame.height,
        .window = (uint32_t)args->window,
        .top_level = top_level(args, frame),
        .adapts_levels = is_automatic,
        .iterations = (uint32_t)args->iterations,
        .epsilon_squared = (float)(args->epsilon * args->epsilon),
        .coarse_epsilon_squared = (float)(coarse_epsilon * coarse_epsilon),
        .least_texture = (float)(LEAST_TEXTURE * step * step * args->window * args->window),
        .max_back_error = (float)args->max_back_error,
        .list_word = start_word(list),
    };
    kiln_stream_launch(run->stream,
                       &(struct kiln_launch){
                           .kernel = p.window <= KILN_SMALL_WINDOW ? &kiln_kernel_track_small
                                                                   : &kiln_kernel_track_large,
                           .threads = {list.capacity * KILN_TRACK_GROUP},
                           .params = &p,
                           .params_bytes = sizeof p,
                           .buffers = {{first}, {next}, {list.buffer}},
                           .cpu_scratch_bytes = kiln_track_scratch_bytes(list.capacity),
                       });
}

static void analyse(const struct kiln_op_run *run)
{
    struct track_state *state = run->state;
    struct kiln_clip_tracks *tracks = &state->tracks;
    struct kiln_stream *stream = run->stream;
    bool is_first = run->pair.index == 0;
    if (is_first) {
        uint32_t points = run->points ? run->points->list.head.count : 0;
        tracks->capacity = capacity_for(run->args, run->input.shape, run->points, points);
        tracks->count = run->pair.count;
        tracks->buffer =
            kiln_stream_buffer(stream, kiln_clip_tracks_bytes(tracks->capacity, tracks->count));
    }
    struct kiln_list list = kiln_clip_tracks_list(tracks, run->pair.index);
    uint64_t mark = kiln_stream_mark(stream);
    bool needs_gray = is_first || finds_corners(run->args, run->points, run->pair.index);
    struct kiln_image gray = needs_gray ? kiln_image_gray(stream, run->input) : run->input;
    start_tracks(run, gray, list);
    struct kiln_buffer *first = is_first ? build_pyramid(run, gray) : state->pyramid;
    state->pyramid = build_pyramid(run, kiln_image_gray(stream, run->parts[KILN_PART_NEXT]));
    follow_tracks(run, first, state->pyramid, list);
    kiln_stream_release(stream, first);
    kiln_stream_release_since(stream, mark, state->pyramid);
    if (is_last(run->pair))
        tracks->downloaded =
            kiln_stream_download(stream, tracks->buffer, 0, kiln_list_end_bytes(list));
}

static void report(const struct kiln_op_run *run, struct kiln_bytes *json)
{
    const struct track_state *state = run->state;
    kiln_track_reply_write(&state->tracks, json);
}

/* A clip's tracks become trails of lines, and only the last pair's have an arrow's head. */
static struct kiln_image draw(const struct kiln_op_run *run, struct kiln_image canvas)
{
    const struct track_state *state = run->state;
    uint32_t last = state->tracks.count - 1;
    for (uint32_t pair = 0; pair <= last; pair++) {
        uint8_t age = (uint8_t)(last ? 100 * (last - pair) / last : 0);
        kiln_list_draw(run->stream, canvas, kiln_clip_tracks_list(&state->tracks, pair),
                       (struct kiln_marks){
                           .mark = pair == last ? KILN_MARK_ARROW : KILN_MARK_LINE,
                           .color = {255 - 2 * age, 225, 40 + 2 * age, 255},
                           .flag_word = offsetof(struct kiln_track, found) / sizeof(uint32_t),
                       });
    }
    return canvas;
}

static const struct kiln_known_answer answers[] = {
    {"track u16 rgb clip", "track window=11 max_corners=8 harris=true replenish=true", 3, KILN_U16,
     0xfc9a6df39bf7067e, .paired = true, .clip = true},
    {"track large window", "track window=25 max_corners=3", 1, KILN_F32, 0xa4c04637710717ac,
     .paired = true},
};

const struct kiln_op kiln_op_track = {
    .name = "track",
    .summary = "Follows points from frame to frame, with the pyramidal Lucas-Kanade method.",
    .details =
        "Send the second frame as the part `next`, with the same size as the image. For a clip, "
        "repeat `next`; all its frames share the server's limit on pixels. Frames are converted to "
        "grey, and may differ in depth and channels. Each window is matched at its own brightness "
        "and contrast, so a change of exposure does not move the tracks.\n\n"
        "By default, Kiln finds [`corners`](#corners) and tracks those. To choose the points "
        "yourself, send JSON as the part `points`. The corner parameters and `mask` then apply "
        "only with `replenish`. These forms are accepted:\n\n"
        "- `[[x, y], ...]`, or OpenCV's `[[[x, y]], ...]`. The points are numbered in order.\n"
        "- `[{\"x\": x, \"y\": y}, ...]`. A point may have an `id`, which is a whole number below "
        "2^31.\n"
        "- A reply from `corners`, `features`, `match`, `components` or `track`, alone or in a "
        "pipeline. Components give their centres, and tracks give the end points that were found "
        "in the last frame.\n\n"
        "To continue a clip, send its last frame as the image, and the previous reply (or the last "
        "of its `frames`) as `points`. With the same parameters, the results and ids are exactly "
        "those that a single request would give.\n\n"
        "A lost track has `found` set to false, ends where it started, has an `error` of 0, and is "
        "omitted from later frames. A track is lost in any of these cases:\n\n"
        "- It starts or ends outside the image, or its window contains NaN or infinity.\n"
        "- Its window has too little texture: the mean squared gradient in some direction is below "
        "0.1, in 8-bit levels for `u8` and in 16-bit levels otherwise. An even slope of "
        "brightness is no texture.\n"
        "- Tracking it backwards misses its start by more than `max_back_error`, or its two "
        "windows have a correlation below 0.3. That limit rises to 0.9 as their brightness "
        "differs. Setting `max_back_error=0` turns off both checks.\n\n"
        "Coarse pyramid levels can be misled by a repeating pattern, or by a small object that "
        "moves against its background. So unless you set `levels`, Kiln retries a point that is "
        "lost or moves far, with 3 levels and then with 1. It accepts a retry that has a "
        "correlation of at least 0.95 and a similar `error`. It also uses an `epsilon` of at least "
        "0.2 on the coarse levels. The pyramid stops before a side falls below 7 pixels, or 12 if "
        "you set `levels`.\n\n"
        "`matrix` is the shift, rotation and zoom that most tracks share, so objects that move "
        "across a still background do not affect it. Coordinates are 32-bit floats. `error` is on "
        "a scale of 0 to 255 at every depth.\n\n"
        "The product of the number of points (or `max_corners`), `window` squared, `levels` + 1 "
        "and `iterations` may not exceed 20 billion. Retries count towards that limit, and so does "
        "a large `min_distance` with `replenish`.\n\n"
        "`draw=true` draws an arrow for each track, and a red circle for each lost point. For a "
        "clip, it draws each track on the first frame, as a trail from blue to yellow.",
    .params = KILN_PARAMS(params),
    .required_parts = KILN_PART_BIT(KILN_PART_NEXT),
    .optional_parts = KILN_PART_BIT(KILN_PART_POINTS) | KILN_PART_BIT(KILN_PART_MASK),
    .takes_clip = true,
    .band_rule = KILN_BAND_WHOLE,
    .plan = plan,
    .cost = cost,
    .state_bytes = sizeof(struct track_state),
    .reads_luma = true,
    .analyse = analyse,
    .results = KILN_FIELDS(kiln_track_results),
    .report = report,
    .draw = draw,
    .answers = KILN_ANSWERS(answers),
};
