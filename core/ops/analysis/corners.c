#include "core/ops/analysis/corners.h"

#include <math.h>

#include "core/ops/analysis/sort.h"
#include "kernels/corners/refine.h"

struct corners_state {
    struct kiln_list list;
    const struct kiln_list_head *downloaded;
};

static const struct kiln_param params[] = {KILN_CORNER_PARAMS};

enum kiln_status kiln_corners_plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                                   struct kiln_error *err)
{
    (void)output;
    const struct kiln_corner_args *args = step->args;
    struct kiln_shape image = step->input;
    if (kiln_part_check_size(step, KILN_PART_MASK, err) != KILN_OK)
        return err->status;
    if ((uint32_t)args->max_corners > step->limits->max_points)
        return kiln_fail_param(
            err, "max_corners",
            "max_corners is %d, but this server allows %u points. Ask for fewer.",
            args->max_corners, step->limits->max_points);
    struct kiln_limits limits = {KILN_MAX_CORNER_PIXELS, KILN_MAX_SIDE};
    return kiln_limits_check(&limits, image.width, image.height, "The image to search", err);
}

uint32_t kiln_corners_capacity(const struct kiln_corner_args *args, struct kiln_shape image)
{
    return (uint32_t)KILN_MIN((uint64_t)args->max_corners, kiln_shape_pixels(image));
}

struct kiln_op_cost kiln_corners_cost(const struct kiln_op_plan *step)
{
    const struct kiln_corner_args *args = step->args;
    const uint64_t pixel_ns = 24 + (uint64_t)args->block_size;
    const uint64_t corner_ns = args->subpixel ? 10000 : 500;
    uint64_t pixels = kiln_shape_pixels(step->input);
    uint64_t corners = kiln_corners_capacity(args, step->input);
    return (struct kiln_op_cost){
        .work_ns = pixels * pixel_ns + corners * corner_ns,
        /* A key for each pair of pixels, and as many to sort into. */
        .scratch_bytes = pixels * sizeof(uint64_t) + kiln_gray_copy_bytes(step->input),
        .report_bytes = corners * KILN_REPORT_ITEM_BYTES,
    };
}

/* Makes scores those of an image from 0 to 1, with OpenCV's scale for the gradients. The kernel's
 * smaller eigenvalue is doubled. */
static float score_scale(const struct kiln_corner_args *args, enum kiln_depth depth)
{
    double unit = 4.0 * args->block_size * (kiln_depth_max(depth) - kiln_depth_min(depth));
    return (float)(args->harris ? 1 / (unit * unit * unit * unit) : 0.5 / (unit * unit));
}

static struct kiln_corner_params kernel_params(const struct kiln_corner_args *args,
                                               struct kiln_shape image, struct kiln_shape mask)
{
    struct kiln_corner_params p = {
        .image = image,
        .mask = mask,
        .block_size = (uint32_t)args->block_size,
        .harris = args->harris,
        .k = (float)args->k,
        .score_scale = score_scale(args, image.depth),
        .quality = (float)args->quality_level,
        .column_bits = 32 - (uint32_t)__builtin_clz((image.width - 1) | 1),
        .distance_squared = (uint32_t)fmax(ceil(args->min_distance * args->min_distance), 1),
        .capacity = kiln_corners_capacity(args, image),
    };
    p.reach = kiln_reach_across(p.distance_squared, 0);
    return p;
}

/* Returns the keys, sorted. There is room for every pixel to be a peak. */
static struct kiln_buffer *find_peaks(struct kiln_stream *stream,
                                      const struct kiln_corner_params *p, struct kiln_buffer *gray,
                                      struct kiln_buffer *mask, struct kiln_buffer *tally)
{
    uint32_t pairs = (p->image.width + 1) / 2 * p->image.height;
    uint32_t tiles_across = (uint32_t)kiln_div_up(p->image.width, KILN_PEAK_TILE_WIDTH - 2);
    uint32_t tiles_down = (uint32_t)kiln_div_up(p->image.height, KILN_PEAK_TILE_HEIGHT - 2);
    struct kiln_buffer *keys = kiln_stream_buffer(stream, pairs * sizeof(uint64_t));
    kiln_stream_launch(
        stream,
        &(struct kiln_launch){
            .kernel = &kiln_kernel_find_peaks,
            .threads = {tiles_across * KILN_PEAK_TILE_WIDTH, tiles_down * KILN_PEAK_GROUP_Y},
            .params = p,
            .params_bytes = sizeof *p,
            .buffers = {{gray, .sampled = true}, {mask, .sampled = true}, {tally}, {keys}},
            .cpu_scratch_bytes = kiln_find_peaks_scratch_bytes(p),
        });
    return kiln_sort_descending(stream,
                                &(struct kiln_sort){keys, tally, KILN_TALLY_KEYS, pairs, pairs});
}

static void refine(struct kiln_stream *stream, struct kiln_image gray, struct kiln_list list)
{
    /* exp(-(offset / radius)^2), written out because C libraries round it differently. */
    const struct kiln_refine_params p = {gray.shape,
                                         {0.36787944F, 0.52729242F, 0.69767633F, 0.85214379F,
                                          0.96078944F, 1, 0.96078944F, 0.85214379F, 0.69767633F,
                                          0.52729242F, 0.36787944F}};
    kiln_stream_launch(stream, &(struct kiln_launch){
                                   .kernel = &kiln_kernel_refine_corners,
                                   .threads = {list.capacity * KILN_REFINE_GROUP},
                                   .params = &p,
                                   .params_bytes = sizeof p,
                                   .buffers = {{gray.buffer, .sampled = true}, {list.buffer}},
                               });
}

static void block_taken(struct kiln_stream *stream, const struct kiln_corner_params *corners,
                        struct kiln_taken_points taken, struct kiln_buffer *tally)
{
    const struct kiln_taken_params p = {*corners, taken.list.head_word,
                                        taken.list.record_bytes / sizeof(uint32_t), taken.x_word};
    kiln_stream_launch(stream, &(struct kiln_launch){
                                   .kernel = &kiln_kernel_block_taken,
                                   .threads = {taken.list.capacity * KILN_BLOCK_GROUP},
                                   .params = &p,
                                   .params_bytes = sizeof p,
                                   .buffers = {{taken.list.buffer}, {tally}},
                               });
}

struct kiln_list kiln_corners_find(const struct kiln_op_run *run, struct kiln_image gray,
                                   struct kiln_taken_points taken)
{
    const struct kiln_corner_args *args = run->args;
    struct kiln_stream *stream = run->stream;
    uint64_t mark = kiln_stream_mark(stream);
    struct kiln_image mask = run->parts[KILN_PART_MASK];
    mask = mask.shape.width ? kiln_image_gray(stream, mask)
                            : (struct kiln_image){.buffer = gray.buffer};
    const struct kiln_corner_params p = kernel_params(args, gray.shape, mask.shape);

    uint64_t tally_bytes = kiln_blocked_word(p, 0, gray.shape.height) * sizeof(uint32_t);
    struct kiln_buffer *tally = kiln_stream_buffer(stream, tally_bytes);
    kiln_stream_fill(stream, tally, 0, tally_bytes);
    struct kiln_buffer *keys = find_peaks(stream, &p, gray.buffer, mask.buffer, tally);
    if (taken.list.buffer)
        block_taken(stream, &p, taken, tally);

    struct kiln_list list = {.capacity = p.capacity, .record_bytes = sizeof(struct kiln_corner)};
    list.buffer = kiln_stream_buffer(stream, kiln_list_end_bytes(list));
    kiln_stream_launch(stream, &(struct kiln_launch){.kernel = &kiln_kernel_select_corners,
                                                     .threads = {KILN_SELECT_GROUP},
                                                     .params = &p,
                                                     .params_bytes = sizeof p,
                                                     .buffers = {{keys}, {tally}, {list.buffer}}});
    if (args->subpixel)
        refine(stream, gray, list);
    kiln_stream_release_since(stream, mark, list.buffer);
    return list;
}

static void analyse(const struct kiln_op_run *run)
{
    struct corners_state *state = run->state;
    state->list = kiln_corners_find(run, kiln_image_gray(run->stream, run->input),
                                    (struct kiln_taken_points){0});
    state->downloaded =
        kiln_stream_download(run->stream, state->list.buffer, 0, kiln_list_end_bytes(state->list));
}

struct corners_result {
    struct kiln_field_list corners;
    uint32_t truncated;
};

static const struct kiln_result_field corner_fields[] = {
    {KILN_FIELD(struct kiln_corner, x), .type = KILN_FIELD_FLOAT, .help = "Column"},
    {KILN_FIELD(struct kiln_corner, y), .type = KILN_FIELD_FLOAT, .help = "Row"},
    {KILN_FIELD(struct kiln_corner, score), .type = KILN_FIELD_FLOAT, .help = "Strength"},
};

static const struct kiln_result_field results[] = {
    {KILN_FIELD(struct corners_result, corners), KILN_LIST_OF(struct kiln_corner, corner_fields),
     .figure = KILN_FIGURE_POINTS, .help = "Strongest first"},
    {KILN_FIELD(struct corners_result, truncated), .type = KILN_FIELD_FLAG,
     .help = "Whether there were more than max_corners"},
};

static void report(const struct kiln_op_run *run, struct kiln_bytes *json)
{
    const struct corners_state *state = run->state;
    const struct kiln_list_head *head = state->downloaded;
    struct corners_result result = {kiln_list_records(state->list, head), head->truncated};
    kiln_fields_write(json, (struct kiln_result_fields)KILN_FIELDS(results), &result);
}

static struct kiln_image draw(const struct kiln_op_run *run, struct kiln_image canvas)
{
    const struct corners_state *state = run->state;
    kiln_list_draw(run->stream, canvas, state->list,
                   (struct kiln_marks){.mark = KILN_MARK_RING, .color = {60, 255, 90, 255}});
    return canvas;
}

static const struct kiln_known_answer answers[] = {
    {"corners u8 grey", "corners min_distance=4 subpixel=true", 1, KILN_U8, 0x73a86814eb8ede12},
};

const struct kiln_op kiln_op_corners = {
    .name = "corners",
    .summary = "Finds the strongest corners that lie a minimum distance apart.",
    .details =
        "The rules are those of OpenCV's `goodFeaturesToTrack`. A candidate must score at least as "
        "much as its eight neighbours, and more than `quality_level` times the best score. Pixels "
        "on the border are never candidates. Candidates are taken in descending order of score, "
        "then `y`, then `x`. Each is kept unless an earlier corner is closer than "
        "`min_distance`.\n\n"
        "`score` is the Shi-Tomasi or Harris measure, on OpenCV's scale, with black as 0 and white "
        "as 1. Alpha is ignored. No corner is found where the block contains NaN or infinity, or "
        "where the score overflows.\n\n"
        "With a `mask` of the image's size, only pixels where the mask is not 0 are considered, "
        "also for the best score.\n\n"
        "`subpixel` refines each corner within an 11x11 window, in up to 40 steps, as "
        "`cornerSubPix` does. A corner stays where it is if it would move more than 5 pixels along "
        "an axis, or leave the image. Refined corners can be closer than `min_distance`.\n\n"
        "`draw=true` circles each corner.",
    .params = KILN_PARAMS(params),
    .optional_parts = KILN_PART_BIT(KILN_PART_MASK),
    .plan = kiln_corners_plan,
    .cost = kiln_corners_cost,
    .state_bytes = sizeof(struct corners_state),
    .reads_luma = true,
    .analyse = analyse,
    .results = KILN_FIELDS(results),
    .report = report,
    .draw = draw,
    .answers = KILN_ANSWERS(answers),
};
