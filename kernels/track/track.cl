#include "kernels/common/gpu.h"
#include "kernels/track/search.h"

KILN_KERNEL(KILN_PYRAMID_GROUP_X, KILN_PYRAMID_GROUP_Y)
void load_frame(struct kiln_shape shape, KILN_SOURCE(frame), KILN_GLOBAL float *pyramid)
{
    uint32_t x = get_global_id(0);
    uint32_t y = get_global_id(1);
    if (x >= shape.width || y >= shape.height)
        return;
    float sample =
        kiln_source_sample(KILN_PASS(frame), kiln_pixel_offset(shape, x, y), shape.depth);
    pyramid[KILN_PYRAMID_MARGIN + y * shape.width + x] = kiln_pyramid_value(sample, shape.depth);
}

KILN_KERNEL(KILN_PYRAMID_GROUP_X, KILN_PYRAMID_GROUP_Y)
void halve_frame(struct kiln_level level, KILN_GLOBAL float *pyramid)
{
    struct kiln_level above = kiln_level_above(level);
    uint32_t x = get_global_id(0);
    uint32_t y = get_global_id(1);
    if (x >= above.width || y >= above.height)
        return;
    uint32_t columns[5];
    uint32_t rows[5];
#pragma unroll
    for (int32_t i = 0; i < 5; i++) {
        columns[i] = kiln_mirror(2 * (int32_t)x - 2 + i, level.width);
        rows[i] = kiln_mirror(2 * (int32_t)y - 2 + i, level.height) * level.width;
    }
    float sums[5];
#pragma unroll
    for (uint32_t i = 0; i < 5; i++) {
        uint32_t at = level.start + columns[i];
        sums[i] = kiln_binomial(pyramid[at + rows[0]], pyramid[at + rows[1]], pyramid[at + rows[2]],
                                pyramid[at + rows[3]], pyramid[at + rows[4]]);
    }
    pyramid[above.start + y * above.width + x] =
        kiln_binomial(sums[0], sums[1], sums[2], sums[3], sums[4]);
}

/* Each thread takes a run of the earlier tracks, so the found ones keep their order. */
KILN_SPARSE_KERNEL(KILN_START_GROUP, 1)
void start_tracks(struct kiln_start_params p, KILN_GLOBAL const uint32_t *earlier_words,
                  KILN_GLOBAL const struct kiln_list_head *corners, KILN_GLOBAL uint32_t *words)
{
    KILN_SHARED uint32_t found_in_run[KILN_START_GROUP];
    KILN_GLOBAL const struct kiln_track_list *earlier =
        (KILN_GLOBAL const struct kiln_track_list *)(earlier_words + p.earlier_word);
    KILN_GLOBAL const struct kiln_track *tracks =
        (KILN_GLOBAL const struct kiln_track *)(earlier + 1);
    KILN_GLOBAL struct kiln_track_list *list =
        (KILN_GLOBAL struct kiln_track_list *)(words + p.list_word);
    uint32_t lane = get_local_id(0);
    uint32_t count = p.has_earlier ? earlier->head.count : 0;
    uint32_t run = (count + KILN_START_GROUP - 1) / KILN_START_GROUP;
    uint32_t end = min((lane + 1) * run, count);
    uint32_t found = 0;
    for (uint32_t i = lane * run; i < end; i++)
        found += tracks[i].found;
    found_in_run[lane] = found;
    kiln_barrier();

    uint32_t place = 0;
    uint32_t continued = 0;
    for (uint32_t other = 0; other < min(count, (uint32_t)KILN_START_GROUP); other++) {
        place += other < lane ? found_in_run[other] : 0;
        continued += found_in_run[other];
    }
    kiln_continue_tracks(tracks, lane * run, end, (KILN_GLOBAL struct kiln_track *)(list + 1),
                         place);
    kiln_add_corners(p, earlier, corners, list, continued, lane, KILN_START_GROUP);
}

/* A group's shared memory, for windows of up to `side` pixels. It holds the patch, then the sums of
 * each column, then eight partial totals of each sum. */
#define PATCH_FLOATS(side) (((side) + 2) * ((side) + 2))
#define COLUMNS(side) (((side) + 7) / 8 * 8)
#define SHARED_FLOATS(side) (PATCH_FLOATS(side) + KILN_MOST_SUMS * (COLUMNS(side) + 8))

/* Each thread fills a column. Only the one-pixel rim around the counted pixels can lie outside the
 * image. */
KILN_INLINE void load_patch(const struct kiln_point_flow *flow, uint32_t window,
                            KILN_GLOBAL const float *pyramid, KILN_LOCAL float *patch,
                            uint32_t stride)
{
    struct kiln_level level = flow->level;
    for (int32_t x = get_local_id(0); x < (int32_t)window + 2; x += KILN_TRACK_GROUP) {
        uint32_t left = level.start + kiln_clamp_index(flow->x.from - 1 + x, level.width);
        uint32_t right = level.start + kiln_clamp_index(flow->x.from + x, level.width);
        float above = 0.0F;
#pragma unroll 4
        for (int32_t y = -1; y < (int32_t)window + 2; y++) {
            uint32_t row = kiln_clamp_index(flow->y.from + y, level.height) * level.width;
            float below = kiln_lerp(pyramid[row + left], pyramid[row + right], flow->x.from_part);
            if (y >= 0)
                patch[y * (int32_t)stride + x] = kiln_lerp(above, below, flow->y.from_part);
            above = below;
        }
    }
}

struct patch_row {
    float middle, smooth, rise;
};

KILN_INLINE struct patch_row read_patch_row(KILN_LOCAL const float *at)
{
    struct patch_row row = {at[1], KILN_SCHARR(at[0], at[1], at[2]), at[2] - at[0]};
    return row;
}

/* Of a column's counted pixels, in the next frame's pyramid. */
KILN_INLINE uint32_t column_start(const struct kiln_point_flow *flow, int32_t x)
{
    return flow->level.start + (uint32_t)(flow->y.to + flow->y.first) * flow->level.width +
           (uint32_t)(flow->x.to + x);
}

/* Gradients are worked out again on each walk down a column. Keeping them would take three times
 * the shared memory, and as many loads. */
KILN_INLINE void sum_column(const struct kiln_point_flow *flow, KILN_GLOBAL const float *pyramid,
                            KILN_LOCAL const float *patch, uint32_t stride, int32_t x,
                            bool with_model, float *sums)
{
    struct kiln_level level = flow->level;
    KILN_GLOBAL const float *next = pyramid + column_start(flow, x);
    float origin = patch[(flow->y.first + 1) * (int32_t)stride + flow->x.first + 1];
    patch += flow->y.first * (int32_t)stride + x;
    float next_above = kiln_lerp(next[0], next[1], flow->x.to_part);
    struct patch_row above = read_patch_row(patch);
    struct patch_row here = read_patch_row(patch + stride);
#pragma unroll 7
    for (int32_t y = flow->y.first; y < flow->y.end; y++) {
        struct patch_row below = read_patch_row(patch + 2 * stride);
        patch += stride;
        next += level.width;
        float next_below = kiln_lerp(next[0], next[1], flow->x.to_part);
        float difference = kiln_lerp(next_above, next_below, flow->y.to_part) - here.middle;
        float across = KILN_SCHARR(above.rise, here.rise, below.rise);
        float down = below.smooth - above.smooth;
        float value = here.middle - origin;
        KILN_ADD_STEP_SUMS(sums, across, down, value, difference);
        if (with_model)
            KILN_ADD_MODEL_SUMS(sums, across, down, value);
        next_above = next_below;
        above = here;
        here = below;
    }
}

KILN_INLINE void match_column(const struct kiln_point_flow *flow, KILN_GLOBAL const float *pyramid,
                              KILN_LOCAL const float *patch, uint32_t stride, int32_t x,
                              float *sums)
{
    KILN_GLOBAL const float *at = pyramid + column_start(flow, x);
    patch += (flow->y.first + 1) * (int32_t)stride + 1;
    float origin = patch[flow->x.first];
    float above = kiln_lerp(at[0], at[1], flow->x.to_part);
    for (int32_t y = flow->y.first; y < flow->y.end; y++, patch += stride) {
        at += flow->level.width;
        float below = kiln_lerp(at[0], at[1], flow->x.to_part);
        float value = kiln_lerp(above, below, flow->y.to_part);
        float first = patch[x] - origin;
        float next = value - origin;
        sums[KILN_SUM_FIRST] += first;
        sums[KILN_SUM_NEXT] += next;
        sums[KILN_SUM_FIRST_SQUARED] += first * first;
        sums[KILN_SUM_NEXT_SQUARED] += next * next;
        sums[KILN_SUM_FIRST_BY_NEXT] += first * next;
        sums[KILN_SUM_ABSOLUTE_DIFFERENCE] += kiln_abs(value - patch[x]);
        above = below;
    }
}

KILN_INLINE void sum_columns(const struct kiln_point_flow *flow, KILN_GLOBAL const float *pyramid,
                             KILN_LOCAL float *shared, uint32_t side)
{
    for (int32_t x = get_local_id(0); x < (int32_t)COLUMNS(side); x += KILN_TRACK_GROUP) {
        float sums[KILN_MOST_SUMS] = {0.0F};
        bool inside = x >= flow->x.first && x < flow->x.end && flow->y.first < flow->y.end;
        if (inside && flow->arrived)
            match_column(flow, pyramid, shared, side + 2, x, sums);
        else if (inside && flow->needs_model)
            sum_column(flow, pyramid, shared, side + 2, x, true, sums);
        else if (inside)
            sum_column(flow, pyramid, shared, side + 2, x, false, sums);
#pragma unroll
        for (uint32_t i = 0; i < KILN_MOST_SUMS; i++)
            if (i < kiln_flow_sum_count(flow))
                shared[PATCH_FLOATS(side) + i * COLUMNS(side) + (uint32_t)x] = sums[i];
    }
}

KILN_INLINE void track_point(struct kiln_track_params p, KILN_GLOBAL const float *first,
                             KILN_GLOBAL const float *next, KILN_GLOBAL uint32_t *words,
                             KILN_LOCAL float *shared, uint32_t side)
{
    KILN_LOCAL float *columns = shared + PATCH_FLOATS(side);
    KILN_LOCAL float *eighths = columns + KILN_MOST_SUMS * COLUMNS(side);
    uint32_t index = get_group_id(0);
    uint32_t lane = get_local_id(0);
    KILN_GLOBAL struct kiln_track_list *list =
        (KILN_GLOBAL struct kiln_track_list *)(words + p.list_word);
    KILN_GLOBAL struct kiln_track *track = (KILN_GLOBAL struct kiln_track *)(list + 1) + index;
    struct kiln_point_flow flow;
    if (index >= list->head.count || !kiln_flow_begin(p, &flow, *track))
        return;

    float sums[KILN_MOST_SUMS];
    do {
        if (flow.needs_patch)
            load_patch(&flow, p.window, flow.returning ? next : first, shared, side + 2);
        kiln_barrier();
        sum_columns(&flow, flow.returning ? first : next, shared, side);
        kiln_barrier();
        uint32_t wanted = kiln_flow_sum_count(&flow);
        for (uint32_t i = lane; i < 8 * wanted; i += KILN_TRACK_GROUP) {
            float sum = 0.0F;
            for (uint32_t x = 0; x < COLUMNS(side); x += 8)
                sum += columns[i / 8 * COLUMNS(side) + x + i % 8];
            eighths[i] = sum;
        }
        kiln_barrier();
#pragma unroll
        for (uint32_t i = 0; i < KILN_MOST_SUMS; i++)
            sums[i] = i < wanted ? KILN_SUM_EIGHT(eighths + 8 * i) : 0.0F;
    } while (kiln_flow_advance(p, &flow, sums));
    if (lane == 0 && flow.track.found)
        *track = flow.track;
}

KILN_KERNEL(KILN_TRACK_GROUP, 1)
void track_small(struct kiln_track_params p, KILN_GLOBAL const float *restrict first,
                 KILN_GLOBAL const float *restrict next, KILN_GLOBAL uint32_t *words)
{
    KILN_SHARED float shared[SHARED_FLOATS(KILN_SMALL_WINDOW)];
    track_point(p, first, next, words, shared, KILN_SMALL_WINDOW);
}

KILN_KERNEL(KILN_TRACK_GROUP, 1)
void track_large(struct kiln_track_params p, KILN_GLOBAL const float *restrict first,
                 KILN_GLOBAL const float *restrict next, KILN_GLOBAL uint32_t *words)
{
    KILN_SHARED float shared[SHARED_FLOATS(KILN_MAX_WINDOW)];
    track_point(p, first, next, words, shared, KILN_MAX_WINDOW);
}
