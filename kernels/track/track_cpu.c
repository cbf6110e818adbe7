/* Follows one point at a time, in strips of eight columns. A strip's lanes outside the window hold
 * whatever lies there, and are masked once the strip is summed. */
#include <string.h>

#include "kernels/track/search.h"

enum {
    LANES = 8,
    STRIPS = (KILN_MAX_WINDOW + LANES - 1) / LANES,
    PATCH_SIDE = KILN_MAX_WINDOW + 2,
    PATCH_STRIDE = (STRIPS + 2) * LANES,
    BANDS = 256,
};

typedef float lanes __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t lane_bits __attribute__((vector_size(LANES * sizeof(float))));
typedef float loose_lanes
    __attribute__((vector_size(LANES * sizeof(float)), aligned(4), may_alias));

/* Macros, because a function that returns such a vector has no portable calling convention. */
#define LOAD(at) (*(const loose_lanes *)(at))
#define LERP(from, to, part) ((from) + (part) * ((to) - (from)))

/* One row of one strip of the first frame's window. */
struct reference {
    lanes value, across, down;
};

struct track_scratch {
    struct reference strips[STRIPS][KILN_MAX_WINDOW];
    float patch[PATCH_SIDE][PATCH_STRIDE];
    float clamped[PATCH_SIDE + 1][PATCH_STRIDE]; /* the pixels under a patch at the image's edge */
    uint32_t order[];                            /* of the points */
};

uint64_t kiln_track_scratch_bytes(uint32_t capacity)
{
    return sizeof(struct track_scratch) + capacity * sizeof(uint32_t);
}

static void copy_clamped(const struct kiln_point_flow *flow, int32_t side, const float *frame,
                         struct track_scratch *work)
{
    struct kiln_level level = flow->level;
    int32_t left = flow->x.from - 1;
    int32_t first = kiln_greatest(-left, 0);
    int32_t end = kiln_least((int32_t)level.width - left, side);
    for (int32_t y = 0; y < side; y++) {
        const float *row =
            frame + (size_t)kiln_clamp_index(flow->y.from - 1 + y, level.height) * level.width;
        for (int32_t x = first; x < end; x += LANES)
            memcpy(&work->clamped[y][x], row + left + x, sizeof(lanes));
        /* Pixels further out affect only columns that are masked off. */
        if (first > 0)
            work->clamped[y][first - 1] = row[0];
        work->clamped[y][end] = row[level.width - 1];
    }
}

static void load_patch(const struct kiln_point_flow *flow, int32_t window, const float *pyramid,
                       struct track_scratch *work)
{
    struct kiln_level level = flow->level;
    const float *pixels = pyramid + level.start;
    size_t stride = level.width;
    if (flow->x.from >= 1 && flow->x.from + window + 2 <= (int32_t)level.width &&
        flow->y.from >= 1 && flow->y.from + window + 2 <= (int32_t)level.height) {
        pixels += (size_t)(flow->y.from - 1) * stride + (size_t)(flow->x.from - 1);
    } else {
        copy_clamped(flow, window + 3, pixels, work);
        pixels = (const float *)work->clamped;
        stride = PATCH_STRIDE;
    }
    float part_x = flow->x.from_part;
    float part_y = flow->y.from_part;
    for (int32_t x = 0; x < window + 2; x += LANES) {
        const float *at = pixels + x;
        lanes above = LERP(LOAD(at), LOAD(at + 1), part_x);
        for (int32_t y = 0; y < window + 2; y++) {
            at += stride;
            lanes below = LERP(LOAD(at), LOAD(at + 1), part_x);
            *(loose_lanes *)&work->patch[y][x] = LERP(above, below, part_y);
            above = below;
        }
    }
}

static void differentiate_strip(const float *at, int32_t window, struct reference *strip)
{
    lanes rise_above = LOAD(at + 2) - LOAD(at);
    lanes smooth_above = KILN_SCHARR(LOAD(at), LOAD(at + 1), LOAD(at + 2));
    at += PATCH_STRIDE;
    lanes rise = LOAD(at + 2) - LOAD(at);
    lanes smooth = KILN_SCHARR(LOAD(at), LOAD(at + 1), LOAD(at + 2));
    for (int32_t y = 0; y < window; y++) {
        lanes value = LOAD(at + 1);
        at += PATCH_STRIDE;
        lanes rise_below = LOAD(at + 2) - LOAD(at);
        lanes smooth_below = KILN_SCHARR(LOAD(at), LOAD(at + 1), LOAD(at + 2));
        strip[y].value = value;
        strip[y].across = KILN_SCHARR(rise_above, rise, rise_below);
        strip[y].down = smooth_below - smooth_above;
        rise_above = rise;
        rise = rise_below;
        smooth_above = smooth;
        smooth = smooth_below;
    }
}

/* The first counted row of the strip that starts at column `x`, in the next frame's pyramid. */
static const float *strip_start(const struct kiln_point_flow *flow, const float *pyramid, int32_t x)
{
    return pyramid + flow->level.start + (size_t)(flow->y.to + flow->y.first) * flow->level.width +
           (flow->x.to + x);
}

KILN_INLINE void sum_strip(const struct kiln_point_flow *flow, const float *next,
                           const struct reference *strip, float origin, bool with_model,
                           lanes *sums)
{
    float part_x = flow->x.to_part;
    float part_y = flow->y.to_part;
    size_t stride = flow->level.width;
    lanes above = LERP(LOAD(next), LOAD(next + 1), part_x);
    for (const struct reference *row = strip + flow->y.first; row < strip + flow->y.end; row++) {
        next += stride;
        lanes below = LERP(LOAD(next), LOAD(next + 1), part_x);
        lanes difference = LERP(above, below, part_y) - row->value;
        above = below;
        lanes value = row->value - origin;
        KILN_ADD_STEP_SUMS(sums, row->across, row->down, value, difference);
        if (with_model)
            KILN_ADD_MODEL_SUMS(sums, row->across, row->down, value);
    }
}

KILN_INLINE void match_strip(const struct kiln_point_flow *flow, const float *at,
                             const struct reference *strip, float origin, lanes *sums)
{
    lanes above = LERP(LOAD(at), LOAD(at + 1), flow->x.to_part);
    for (const struct reference *row = strip + flow->y.first; row < strip + flow->y.end; row++) {
        at += flow->level.width;
        lanes below = LERP(LOAD(at), LOAD(at + 1), flow->x.to_part);
        lanes value = LERP(above, below, flow->y.to_part);
        lanes first = row->value - origin;
        lanes next = value - origin;
        sums[KILN_SUM_FIRST] += first;
        sums[KILN_SUM_NEXT] += next;
        sums[KILN_SUM_FIRST_SQUARED] += first * first;
        sums[KILN_SUM_NEXT_SQUARED] += next * next;
        sums[KILN_SUM_FIRST_BY_NEXT] += first * next;
        sums[KILN_SUM_ABSOLUTE_DIFFERENCE] += (lanes)((lane_bits)(value - row->value) & INT32_MAX);
        above = below;
    }
}

/* `count` is that of kiln_flow_sum_count, as a constant. */
KILN_INLINE void sum_window(const struct kiln_point_flow *flow, const float *pyramid,
                            const struct track_scratch *work, uint32_t count, float *sums)
{
    lanes totals[KILN_MOST_SUMS] = {{0}};
    bool is_empty = flow->x.first >= flow->x.end || flow->y.first >= flow->y.end;
    for (int32_t x = flow->x.first / LANES * LANES; !is_empty && x < flow->x.end; x += LANES) {
        const float *next = strip_start(flow, pyramid, x);
        float origin = work->patch[flow->y.first + 1][flow->x.first + 1];
        lanes of_strip[KILN_MOST_SUMS] = {{0}};
        if (count == KILN_MATCH_SUMS)
            match_strip(flow, next, work->strips[x / LANES], origin, of_strip);
        else
            sum_strip(flow, next, work->strips[x / LANES], origin, count == KILN_MOST_SUMS,
                      of_strip);
        lane_bits columns = (lane_bits){0, 1, 2, 3, 4, 5, 6, 7} + x;
        lane_bits inside = (columns >= flow->x.first) & (columns < flow->x.end);
        for (uint32_t i = 0; i < count; i++)
            totals[i] += (lanes)((lane_bits)of_strip[i] & inside);
    }
    for (uint32_t i = 0; i < count; i++)
        sums[i] = KILN_SUM_EIGHT(totals[i]);
}

static void track_point(struct kiln_track_params p, void *const *pyramids, struct kiln_track *track,
                        struct track_scratch *work)
{
    int32_t window = (int32_t)p.window;
    struct kiln_point_flow flow = {0};
    float sums[KILN_MOST_SUMS] = {0};
    for (bool more = kiln_flow_begin(p, &flow, *track); more;
         more = kiln_flow_advance(p, &flow, sums)) {
        if (flow.needs_patch) {
            load_patch(&flow, window, pyramids[flow.returning], work);
            for (int32_t x = 0; x < window; x += LANES)
                differentiate_strip((const float *)work->patch + x, window,
                                    work->strips[x / LANES]);
        }
        const float *next = pyramids[!flow.returning];
        if (flow.arrived)
            sum_window(&flow, next, work, KILN_MATCH_SUMS, sums);
        else if (flow.needs_model)
            sum_window(&flow, next, work, KILN_MOST_SUMS, sums);
        else
            sum_window(&flow, next, work, KILN_STEP_SUMS, sums);
    }
    if (flow.track.found)
        *track = flow.track;
}

static uint32_t band_of(float y, uint32_t height)
{
    return y > 0 && y < (float)height ? (uint32_t)y * BANDS / height : 0;
}

/* Orders the points from the top down, so that each window finds most of its rows in the cache. */
static void order_points(const struct kiln_track *points, uint32_t count, uint32_t height,
                         uint32_t *order)
{
    uint32_t starts[BANDS + 1] = {0};
    for (uint32_t i = 0; i < count; i++)
        starts[band_of(points[i].y, height) + 1]++;
    for (uint32_t band = 0; band < BANDS; band++)
        starts[band + 1] += starts[band];
    for (uint32_t i = 0; i < count; i++)
        order[starts[band_of(points[i].y, height)]++] = i;
}

static void track_points(const struct kiln_cpu_call *call)
{
    const struct kiln_track_params p = *(const struct kiln_track_params *)call->params;
    struct kiln_track_list *list = (void *)((uint32_t *)call->buffers[2] + p.list_word);
    struct kiln_track *tracks = (struct kiln_track *)(list + 1);
    struct track_scratch *work = call->scratch;
    memset(work, 0, sizeof *work);
    order_points(tracks, list->head.count, p.height, work->order);
    for (uint32_t i = 0; i < list->head.count && !kiln_should_stop(call->stop); i++)
        track_point(p, call->buffers, &tracks[work->order[i]], work);
}

static void start_tracks(const struct kiln_cpu_call *call)
{
    const struct kiln_start_params p = *(const struct kiln_start_params *)call->params;
    const struct kiln_track_list *earlier = (void *)((uint32_t *)call->buffers[0] + p.earlier_word);
    struct kiln_track_list *list = (void *)((uint32_t *)call->buffers[2] + p.list_word);
    uint32_t continued = kiln_continue_tracks((const struct kiln_track *)(earlier + 1), 0,
                                              p.has_earlier ? earlier->head.count : 0,
                                              (struct kiln_track *)(list + 1), 0);
    kiln_add_corners(p, earlier, call->buffers[1], list, continued, 0, 1);
}

KILN_CPU_KERNEL(track_points);
static const struct kiln_cpu_kernel start_tracks_cpu = {start_tracks, NULL};

extern const struct kiln_program kiln_program_track;

const struct kiln_kernel kiln_kernel_start_tracks = {
    "start_tracks", &kiln_program_track, {KILN_START_GROUP, 1}, &start_tracks_cpu};
const struct kiln_kernel kiln_kernel_track_small = {
    "track_small", &kiln_program_track, {KILN_TRACK_GROUP, 1}, &track_points_cpu};
const struct kiln_kernel kiln_kernel_track_large = {
    "track_large", &kiln_program_track, {KILN_TRACK_GROUP, 1}, &track_points_cpu};
