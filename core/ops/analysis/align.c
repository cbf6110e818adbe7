#include <math.h>
#include <string.h>

#include "core/image/draw.h"
#include "core/ops/analysis/alignment.h"
#include "core/ops/analysis/feature_search.h"
#include "core/ops/analysis/sort.h"

_Static_assert(KILN_MAX_FEATURES <= KILN_FEATURE_INDEX_MASK, "a key holds any feature's index");

/* Each side of the outline is drawn in pieces, so that those behind the horizon can be left out. */
#define SIDE_PIECES 16

struct align_args {
    int32_t model;
    int32_t max_features;
    double max_error;
};

struct align_state {
    const struct kiln_feature_match *matches;
    uint32_t count;
};

static const char *const models[] = {
    [KILN_MODEL_HOMOGRAPHY] = "homography",
    [KILN_MODEL_AFFINE] = "affine",
    [KILN_MODEL_SIMILARITY] = "similarity",
    [KILN_MODEL_TRANSLATION] = "translation",
    NULL,
};

static const struct kiln_param params[] = {
    {.name = "model",
     .help = "The kind of transform. A similarity shifts, rotates and scales",
     .type = KILN_PARAM_CHOICE,
     .choices = models,
     .default_value = KILN_MODEL_HOMOGRAPHY,
     .offset = offsetof(struct align_args, model)},
    {.name = "max_features",
     .help = "Maximum number of features in each image, up to the server's limit on points",
     .type = KILN_PARAM_INT,
     .min = 1,
     .max = KILN_MAX_FEATURES,
     .default_value = 4000,
     .offset = offsetof(struct align_args, max_features)},
    {.name = "max_error",
     .help = "Maximum error of an inlier, in pixels of `next`. Large or indistinct features are "
             "allowed more",
     .type = KILN_PARAM_FLOAT,
     .min = 0.1,
     .max = 50,
     .default_value = 2,
     .offset = offsetof(struct align_args, max_error)},
};

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    (void)output;
    const struct align_args *args = step->args;
    return kiln_features_check(step, args->max_features, err);
}

static struct kiln_align_params kernel_params(const struct align_args *args,
                                              struct kiln_shape image, struct kiln_shape next)
{
    struct kiln_feature_params from = kiln_features_params(image, args->max_features);
    struct kiln_feature_params to = kiln_features_params(next, args->max_features);
    return (struct kiln_align_params){{from.space, to.space},
                                      {from.capacity, to.capacity},
                                      KILN_MIN(to.capacity, KILN_MAX_MATCHES)};
}

static uint64_t patches_bytes(const struct kiln_align_params *p)
{
    return p->capacities[0] * sizeof(float[KILN_MATCH_PATCH]);
}

static uint64_t slices_bytes(const struct kiln_align_params *p)
{
    return p->capacities[0] * sizeof(struct kiln_nearest_two[KILN_COMPARE_SLICES]);
}

/* The two searches take turns with the same memory. */
static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    const uint64_t comparison_ns = 12;
    const uint64_t match_ns = 100000;
    const struct align_args *args = step->args;
    struct kiln_shape next = step->parts[KILN_PART_NEXT];
    struct kiln_align_params p = kernel_params(args, step->input, next);
    struct kiln_op_cost from =
        kiln_features_cost(step->input, step->parts[KILN_PART_MASK], args->max_features);
    struct kiln_op_cost to = kiln_features_cost(next, (struct kiln_shape){0}, args->max_features);
    return (struct kiln_op_cost){
        .work_ns = from.work_ns + to.work_ns + comparison_ns * p.capacities[0] * p.capacities[1] +
                   match_ns * p.max_matches + KILN_FIT_MAX_NS,
        .scratch_bytes = KILN_MAX(from.scratch_bytes, to.scratch_bytes) + patches_bytes(&p) +
                         p.capacities[0] * sizeof(struct kiln_feature) + slices_bytes(&p) +
                         kiln_compare_features_scratch_bytes(&p),
        .report_bytes = p.max_matches * sizeof(struct kiln_feature_match),
    };
}

/* Returns the patches, and releases the set's levels. */
static struct kiln_buffer *cut_patches(struct kiln_stream *stream,
                                       const struct kiln_align_params *p,
                                       const struct kiln_feature_set *set)
{
    struct kiln_buffer *patches = kiln_stream_buffer(stream, patches_bytes(p));
    kiln_stream_launch(stream,
                       &(struct kiln_launch){
                           .kernel = &kiln_kernel_cut_patches,
                           .threads = {p->capacities[0] * KILN_MATCH_GROUP},
                           .params = p,
                           .params_bytes = sizeof *p,
                           .buffers = {{set->levels}, {set->features}, {set->tally}, {patches}},
                       });
    kiln_stream_release(stream, set->levels);
    return patches;
}

/* Fills `picks`, and returns the claims, clearest first. */
static struct kiln_buffer *claim_matches(struct kiln_stream *stream,
                                         const struct kiln_align_params *p,
                                         const struct kiln_feature_set *from,
                                         const struct kiln_feature_set *to,
                                         struct kiln_buffer *picks)
{
    uint64_t claims_bytes = p->capacities[1] * sizeof(uint64_t);
    struct kiln_buffer *slices = kiln_stream_buffer(stream, slices_bytes(p));
    struct kiln_buffer *claims = kiln_stream_buffer(stream, claims_bytes);
    kiln_stream_fill(stream, claims, 0, claims_bytes);
    kiln_stream_launch(
        stream,
        &(struct kiln_launch){
            .kernel = &kiln_kernel_compare_features,
            .threads = {p->capacities[0], KILN_COMPARE_SLICES},
            .params = p,
            .params_bytes = sizeof *p,
            .buffers = {{from->features}, {from->tally}, {to->features}, {to->tally}, {slices}},
            .cpu_scratch_bytes = kiln_compare_features_scratch_bytes(p),
        });
    kiln_stream_launch(stream,
                       &(struct kiln_launch){
                           .kernel = &kiln_kernel_claim_matches,
                           .threads = {p->capacities[0]},
                           .params = p,
                           .params_bytes = sizeof *p,
                           .buffers = {{from->tally}, {to->features}, {slices}, {picks}, {claims}},
                       });
    return kiln_sort_descending(stream,
                                &(struct kiln_sort){claims, to->tally, KILN_FEATURE_WORD_COUNT,
                                                    p->capacities[1], p->max_matches});
}

static void measure(const struct kiln_op_run *run)
{
    const struct align_args *args = run->args;
    struct kiln_stream *stream = run->stream;
    struct kiln_image next = run->parts[KILN_PART_NEXT];
    const struct kiln_align_params p = kernel_params(args, run->input.shape, next.shape);
    struct kiln_feature_set from =
        kiln_features_find(stream, run->input, run->parts[KILN_PART_MASK], args->max_features);
    struct kiln_buffer *patches = cut_patches(stream, &p, &from);
    struct kiln_feature_set to =
        kiln_features_find(stream, next, (struct kiln_image){0}, args->max_features);

    uint64_t bytes = p.max_matches * sizeof(struct kiln_feature_match);
    struct kiln_buffer *picks = kiln_stream_buffer(stream, p.capacities[0] * sizeof(uint32_t));
    struct kiln_buffer *claims = claim_matches(stream, &p, &from, &to, picks);
    struct kiln_buffer *matches = kiln_stream_buffer(stream, bytes);
    kiln_stream_launch(stream, &(struct kiln_launch){
                                   .kernel = &kiln_kernel_refine_matches,
                                   .threads = {p.max_matches * KILN_MATCH_GROUP},
                                   .params = &p,
                                   .params_bytes = sizeof p,
                                   .buffers = {{patches},
                                               {from.features},
                                               {to.levels},
                                               {to.features},
                                               {to.tally},
                                               {claims},
                                               {picks},
                                               {matches}},
                               });
    *(struct align_state *)run->state =
        (struct align_state){kiln_stream_download(stream, matches, 0, bytes), p.max_matches};
}

static void conclude(const struct kiln_op_run *run, void *findings)
{
    const struct align_args *args = run->args;
    const struct align_state *state = run->state;
    kiln_alignment_decide(&(struct kiln_alignment_problem){args->model, args->max_error,
                                                           run->parts[KILN_PART_NEXT].shape,
                                                           state->matches, state->count},
                          findings);
}

struct align_result {
    uint32_t found;
    struct kiln_field_list matrix;
    uint32_t inliers;
    float rms;
    uint32_t matches;
};

static const struct kiln_result_field results[] = {
    {KILN_FIELD(struct align_result, found), .type = KILN_FIELD_FLAG,
     .help = "Whether a transform was found"},
    {KILN_FIELD(struct align_result, matrix), .type = KILN_FIELD_LIST, .item_bytes = sizeof(float),
     .item = &(const struct kiln_result_field){.type = KILN_FIELD_FLOAT},
     .help = "The 3x3 transform from the image to `next`, row by row. It is the identity if none "
             "was found"},
    {KILN_FIELD(struct align_result, inliers), .type = KILN_FIELD_UINT,
     .help = "Number of matches that agree with the matrix; 0 if none was found"},
    {KILN_FIELD(struct align_result, rms), .type = KILN_FIELD_FLOAT,
     .help = "Root mean square error of the inliers, in pixels of `next`"},
    {KILN_FIELD(struct align_result, matches), .type = KILN_FIELD_UINT,
     .help = "Number of matched pairs of features"},
};

static void report(const struct kiln_op_run *run, struct kiln_bytes *json)
{
    const struct kiln_align_findings *alignment = run->findings;
    struct align_result result = {alignment->found,
                                  {alignment->matrix, KILN_COUNT(alignment->matrix)},
                                  alignment->inliers,
                                  alignment->rms,
                                  alignment->matches};
    kiln_fields_write(json, (struct kiln_result_fields)KILN_FIELDS(results), &result);
}

/* Points round the edge of `next`, in the image, each followed by the next to make a line. */
static void trace_outline(const struct kiln_align_findings *alignment,
                          float points[4 * SIDE_PIECES + 1][2])
{
    struct kiln_map map;
    for (int i = 0; i < 9; i++)
        map.rows[i / 3][i % 3] = alignment->matrix[i];
    struct kiln_map back = kiln_map_adjugate(&map);
    for (int i = 0; i <= 4 * SIDE_PIECES; i++) {
        int across = KILN_MIN(KILN_MIN(i, SIDE_PIECES), KILN_MAX(3 * SIDE_PIECES - i, 0));
        int down = KILN_MIN(KILN_CLAMP(i - SIDE_PIECES, 0, SIDE_PIECES), 4 * SIDE_PIECES - i);
        double x = (alignment->next.width - 1.0) * across / SIDE_PIECES;
        double y = (alignment->next.height - 1.0) * down / SIDE_PIECES;
        double at[3];
        for (int row = 0; row < 3; row++)
            at[row] = back.rows[row][0] * x + back.rows[row][1] * y + back.rows[row][2];
        for (int axis = 0; axis < 2; axis++)
            points[i][axis] = at[2] > 0 ? (float)(at[axis] / at[2]) : NAN;
    }
}

static void draw_from_host(struct kiln_stream *stream, struct kiln_image canvas,
                           struct kiln_marks marks, const void *records, size_t bytes)
{
    void *staged = kiln_stream_staging(stream, bytes);
    if (!staged)
        return;
    memcpy(staged, records, bytes);
    marks.records = kiln_stream_import(stream, staged, bytes);
    kiln_image_draw(stream, canvas, &marks);
}

static struct kiln_image draw(const struct kiln_op_run *run, struct kiln_image canvas)
{
    const struct kiln_align_findings *alignment = run->findings;
    struct kiln_marks rings = {
        .mark = KILN_MARK_RING,
        .color = {60, 255, 90, 255},
        .record_words = sizeof(struct kiln_match_mark) / sizeof(uint32_t),
        .flag_word = offsetof(struct kiln_match_mark, is_inlier) / sizeof(uint32_t),
        .capacity = alignment->matches,
    };
    draw_from_host(run->stream, canvas, rings, alignment->marks, sizeof alignment->marks);
    if (!alignment->found)
        return canvas;
    float outline[4 * SIDE_PIECES + 1][2];
    trace_outline(alignment, outline);
    struct kiln_marks lines = {.mark = KILN_MARK_LINE,
                               .color = {255, 225, 40, 255},
                               .record_words = 2,
                               .capacity = 4 * SIDE_PIECES};
    draw_from_host(run->stream, canvas, lines, outline, sizeof outline);
    return canvas;
}

/* The crop has just enough to be found. An emulator takes minutes over the whole scene. */
static const struct kiln_known_answer answers[] = {
    {"align u8 grey", "crop x=33 y=21 width=16 height=32 | align model=translation max_features=16",
     1, KILN_U8, 0x027161e9473aa411, .paired = true},
};

const struct kiln_op kiln_op_align = {
    .name = "align",
    .summary = "Finds the transform from the image to another picture of the same scene.",
    .details =
        "Send the other picture as the part `next`. It may have any size, depth and channels. Kiln "
        "matches the [`features`](#features) of both, refines up to 1,024 of the best matches, and "
        "fits the transform that most of them agree on. The fit is deterministic. Mirror images do "
        "not match.\n\n"
        "`found` is true only if at least four more matches than the transform requires agree in "
        "position, rotation and scale. More are needed if other strong matches disagree, so an "
        "exactly repeating pattern may not be found. A large logo or caption that both pictures "
        "share can be enough, so exclude it with a `mask`.\n\n"
        "Kiln returns a similarity in place of a homography or an affine transform if the matches "
        "show no more than that, because it is more accurate far from them.\n\n"
        "To apply the result, add the step `{\"op\": \"warp\", \"matrix\": \"align\"}` to the same "
        "output or a later one. Steps that change the image before `align` apply to both pictures. "
        "A `mask` restricts the features of the first picture.\n\n"
        "`draw=true` circles inliers in green and other matches in red, and draws the outline of "
        "`next`.",
    .params = KILN_PARAMS(params),
    .required_parts = KILN_PART_BIT(KILN_PART_NEXT),
    .optional_parts = KILN_PART_BIT(KILN_PART_MASK),
    .plan = plan,
    .cost = cost,
    .state_bytes = sizeof(struct align_state),
    .band_rule = KILN_BAND_WHOLE,
    .reads_luma = true,
    .measure = measure,
    .conclude = conclude,
    .findings_bytes = sizeof(struct kiln_align_findings),
    .results = KILN_FIELDS(results),
    .report = report,
    .draw = draw,
    .answers = KILN_ANSWERS(answers),
};
