#include "core/image/draw.h"
#include "core/ops/analysis/correlation.h"
#include "core/ops/analysis/sort.h"
#include "kernels/match/peaks.h"

enum {
    MIN_REACH = 2,
};

struct match_args {
    double min_score;
    int32_t max_matches;
};

struct match_state {
    struct kiln_buffer *list;
    const uint32_t *reply; /* the list, on the host */
    uint32_t capacity;
};

static const struct kiln_param params[] = {
    {.name = "min_score",
     .help = "Minimum score of a match. A perfect match scores 1",
     .type = KILN_PARAM_FLOAT,
     .max = 1,
     .default_value = 0.8,
     .offset = offsetof(struct match_args, min_score)},
    {.name = "max_matches",
     .help = "Maximum number of matches; the best are kept",
     .type = KILN_PARAM_INT,
     .min = 1,
     .max = 100000,
     .default_value = 100,
     .offset = offsetof(struct match_args, max_matches)},
};

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    struct kiln_shape pattern = step->parts[KILN_PART_TEMPLATE];
    if (pattern.width > output->width || pattern.height > output->height)
        return kiln_fail_param(err, "template",
                               "The part 'template' is %ux%u, but the image is only %ux%u. Send "
                               "one that fits inside it.",
                               pattern.width, pattern.height, output->width, output->height);
    struct kiln_limits limits = {KILN_MATCH_MAX_PIXELS, KILN_MATCH_MAX_SIDE};
    return kiln_limits_check(&limits, output->width, output->height, "The image to search", err);
}

static uint32_t cell_count(struct kiln_peak_params p)
{
    return kiln_cells_along(p.scores.width, p.reach_x) *
           kiln_cells_along(p.scores.height, p.reach_y);
}

static struct kiln_peak_params peaks_for(const struct match_args *args, struct kiln_shape image,
                                         struct kiln_shape pattern)
{
    struct kiln_peak_params p = {
        .pattern = pattern,
        .scores = kiln_correlation_shape(image, pattern),
        .reach_x = KILN_MAX((int32_t)pattern.width / 2, MIN_REACH),
        .reach_y = KILN_MAX((int32_t)pattern.height / 2, MIN_REACH),
        .min_score = (float)args->min_score,
    };
    p.capacity = KILN_MIN((uint32_t)args->max_matches, cell_count(p));
    return p;
}

static uint64_t list_bytes(uint32_t capacity)
{
    return sizeof(uint32_t) + capacity * sizeof(struct kiln_match);
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    struct kiln_peak_params p = peaks_for(step->args, step->input, step->parts[KILN_PART_TEMPLATE]);
    struct kiln_op_cost total = kiln_correlation_cost(step->input, p.pattern);
    uint64_t peak_bytes = kiln_shape_bytes(p.scores) + 2 * sizeof(uint64_t) * cell_count(p);
    total.work_ns += kiln_pass_ns(p.scores) + 50 * (uint64_t)cell_count(p);
    total.scratch_bytes = KILN_MAX(total.scratch_bytes, peak_bytes);
    total.report_bytes = p.capacity * KILN_REPORT_ITEM_BYTES;
    return total;
}

static void analyse(const struct kiln_op_run *run)
{
    struct kiln_stream *stream = run->stream;
    struct kiln_image pattern = run->parts[KILN_PART_TEMPLATE];
    struct kiln_peak_params p = peaks_for(run->args, run->input.shape, pattern.shape);
    struct kiln_buffer *list = kiln_stream_buffer(stream, list_bytes(p.capacity));
    kiln_stream_fill(stream, list, 0, list_bytes(p.capacity));

    uint64_t mark = kiln_stream_mark(stream);
    struct kiln_image scores = kiln_correlate(stream, run->input, pattern);
    struct kiln_buffer *keys = kiln_stream_buffer(stream, cell_count(p) * sizeof(uint64_t));
    kiln_stream_launch(
        stream, &(struct kiln_launch){
                    .kernel = &kiln_kernel_match_peaks,
                    .threads = {kiln_cells_along(p.scores.width, p.reach_x) * KILN_MATCH_GROUP,
                                kiln_cells_along(p.scores.height, p.reach_y)},
                    .params = &p,
                    .params_bytes = sizeof p,
                    .buffers = {{scores.buffer}, {keys}, {list}}});
    keys =
        kiln_sort_descending(stream, &(struct kiln_sort){keys, list, 0, cell_count(p), p.capacity});
    kiln_stream_launch(stream, &(struct kiln_launch){.kernel = &kiln_kernel_match_list,
                                                     .threads = {p.capacity},
                                                     .params = &p,
                                                     .params_bytes = sizeof p,
                                                     .buffers = {{keys}, {list}}});
    kiln_stream_release_since(stream, mark, NULL);
    *(struct match_state *)run->state = (struct match_state){
        list, kiln_stream_download(stream, list, 0, list_bytes(p.capacity)), p.capacity};
}

struct match_result {
    struct kiln_field_list matches;
    uint32_t truncated;
};

static const struct kiln_result_field match_fields[] = {
    {KILN_FIELD(struct kiln_match, x), .type = KILN_FIELD_FLOAT,
     .help = "Column of the template's top left pixel"},
    {KILN_FIELD(struct kiln_match, y), .type = KILN_FIELD_FLOAT, .help = "Row of that pixel"},
    {KILN_FIELD(struct kiln_match, score), .type = KILN_FIELD_FLOAT,
     .help = "Above 0, and at most 1"},
};

static const struct kiln_result_field results[] = {
    {KILN_FIELD(struct match_result, matches), KILN_LIST_OF(struct kiln_match, match_fields),
     .figure = KILN_FIGURE_POINTS,
     .help = "The matches, best first. Ties are ordered by y, then x"},
    {KILN_FIELD(struct match_result, truncated), .type = KILN_FIELD_FLAG,
     .help = "Whether there were more than max_matches"},
};

static void report(const struct kiln_op_run *run, struct kiln_bytes *json)
{
    const struct match_state *state = run->state;
    uint32_t found = state->reply[0];
    struct match_result result = {{state->reply + 1, KILN_MIN(found, state->capacity)},
                                  found > state->capacity};
    kiln_fields_write(json, (struct kiln_result_fields)KILN_FIELDS(results), &result);
}

static struct kiln_image draw(const struct kiln_op_run *run, struct kiln_image canvas)
{
    const struct match_state *state = run->state;
    kiln_image_draw(run->stream, canvas,
                    &(struct kiln_marks){
                        .mark = KILN_MARK_BOX,
                        .color = {255, 220, 0, 255},
                        .records = state->list,
                        .first_word = 1,
                        .record_words = sizeof(struct kiln_match) / sizeof(uint32_t),
                        .capacity = state->capacity,
                        .count = state->list,
                    });
    return canvas;
}

static const struct kiln_known_answer answers[] = {
    {"match f32 grey", "pad left=50 top=9 | match min_score=0.1", 1, KILN_F32, 0x53ad51eb58fe483e,
     .paired = true},
};

const struct kiln_op kiln_op_match = {
    .name = "match",
    .summary = "Finds where a smaller image appears (template matching).",
    .details =
        "Send the smaller image as the part `template`. It is compared at every position where it "
        "fits entirely, without scaling or rotation. Earlier steps do not change it.\n\n"
        "`score` is the normalised correlation of the grey values, as in OpenCV's "
        "`TM_CCOEFF_NORMED`, so brightness and contrast do not matter. A match must have the best "
        "score within half the template's width and height, or within 2 pixels if that is more.\n\n"
        "A plain template matches nothing. Neither does a region whose standard deviation is below "
        "0.003% of the whole image's. Where it is at least 1%, scores are accurate to 0.0001.\n\n"
        "The two images may differ in depth, and alpha is ignored. An `f32` image is first rounded "
        "to 65,536 levels across its finite values, with NaN as the lowest. The image may have at "
        "most 65,535 pixels a side and 2^28 pixels in all. A large template needs more memory, but "
        "little more time.\n\n"
        "`draw=true` outlines each match in yellow.",
    .params = KILN_PARAMS(params),
    .required_parts = KILN_PART_BIT(KILN_PART_TEMPLATE),
    .plan = plan,
    .cost = cost,
    .state_bytes = sizeof(struct match_state),
    .reads_luma = true,
    .analyse = analyse,
    .results = KILN_FIELDS(results),
    .report = report,
    .draw = draw,
    .answers = KILN_ANSWERS(answers),
};
