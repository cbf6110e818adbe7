#include <stdlib.h>

#include "core/image/draw.h"
#include "core/ops/analysis/feature_search.h"

/* As JSON: its numbers, and up to three digits and a comma for each byte of its descriptor. */
#define FEATURE_JSON_BYTES (KILN_REPORT_ITEM_BYTES + (uint64_t)4 * KILN_DESCRIPTOR_BYTES)

struct features_args {
    int32_t max_features;
};

struct features_state {
    struct kiln_feature_set set;
    const uint32_t *tally;
    const struct kiln_feature *features;
};

static const struct kiln_param params[] = {
    {.name = "max_features",
     .help = "Maximum number of features, up to the server's limit on points",
     .type = KILN_PARAM_INT,
     .min = 1,
     .max = KILN_MAX_FEATURES,
     .default_value = 2000,
     .offset = offsetof(struct features_args, max_features)},
};

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    (void)output;
    const struct features_args *args = step->args;
    return kiln_features_check(step, args->max_features, err);
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    const struct features_args *args = step->args;
    struct kiln_op_cost total =
        kiln_features_cost(step->input, step->parts[KILN_PART_MASK], args->max_features);
    total.report_bytes =
        kiln_features_params(step->input, args->max_features).capacity * FEATURE_JSON_BYTES;
    return total;
}

static void analyse(const struct kiln_op_run *run)
{
    const struct features_args *args = run->args;
    struct features_state *state = run->state;
    state->set =
        kiln_features_find(run->stream, run->input, run->parts[KILN_PART_MASK], args->max_features);
    state->tally = kiln_stream_download(run->stream, state->set.tally, 0,
                                        KILN_FEATURE_WORD_TWINS * sizeof(uint32_t));
    state->features =
        kiln_stream_download(run->stream, state->set.features, 0,
                             state->set.params.capacity * sizeof(struct kiln_feature));
}

struct listed_feature {
    float x, y, size, angle, score;
    struct kiln_field_list descriptor;
};

struct features_result {
    struct kiln_field_list features;
    uint32_t truncated;
};

static const struct kiln_result_field feature_fields[] = {
    {KILN_FIELD(struct listed_feature, x), .type = KILN_FIELD_FLOAT, .help = "Column"},
    {KILN_FIELD(struct listed_feature, y), .type = KILN_FIELD_FLOAT, .help = "Row"},
    {KILN_FIELD(struct listed_feature, size), .type = KILN_FIELD_FLOAT,
     .help = "Diameter in pixels, which is twice the scale"},
    {KILN_FIELD(struct listed_feature, angle), .type = KILN_FIELD_FLOAT,
     .help = "Direction of its main gradient, in degrees clockwise from the right"},
    {KILN_FIELD(struct listed_feature, score), .type = KILN_FIELD_FLOAT, .help = "Strength"},
    {KILN_FIELD(struct listed_feature, descriptor), .type = KILN_FIELD_LIST, .item_bytes = 1,
     .item = &(const struct kiln_result_field){.type = KILN_FIELD_UINT8, .max = UINT8_MAX},
     .help = "128 numbers, to compare by Euclidean distance"},
};

static const struct kiln_result_field results[] = {
    {KILN_FIELD(struct features_result, features),
     KILN_LIST_OF(struct listed_feature, feature_fields), .figure = KILN_FIGURE_POINTS,
     .help = "Strongest first"},
    {KILN_FIELD(struct features_result, truncated), .type = KILN_FIELD_FLAG,
     .help = "Whether there were more than max_features"},
};

static void report(const struct kiln_op_run *run, struct kiln_bytes *json)
{
    const struct features_state *state = run->state;
    uint32_t capacity = state->set.params.capacity;
    uint32_t count = kiln_tally_count(state->tally, KILN_FEATURE_WORD_COUNT, capacity);
    struct listed_feature *listed = malloc(capacity * sizeof *listed);
    if (!listed) {
        json->failed = true;
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        const struct kiln_feature *found = &state->features[i];
        listed[i] = (struct listed_feature){
            found->x,     found->y,     found->size,
            found->angle, found->score, {found->descriptor, KILN_DESCRIPTOR_BYTES}};
    }
    uint32_t wanted =
        KILN_MAX(state->tally[KILN_FEATURE_WORD_EXTREMA], state->tally[KILN_FEATURE_WORD_COUNT]);
    struct features_result result = {{listed, count}, wanted > capacity};
    kiln_fields_write(json, (struct kiln_result_fields)KILN_FIELDS(results), &result);
    free(listed);
}

static struct kiln_image draw(const struct kiln_op_run *run, struct kiln_image canvas)
{
    const struct features_state *state = run->state;
    kiln_image_draw(run->stream, canvas,
                    &(struct kiln_marks){
                        .mark = KILN_MARK_DIAL,
                        .color = {60, 255, 90, 255},
                        .records = state->set.features,
                        .record_words = sizeof(struct kiln_feature) / sizeof(uint32_t),
                        .capacity = state->set.params.capacity,
                        .count = state->set.tally,
                        .count_word = KILN_FEATURE_WORD_COUNT,
                    });
    return canvas;
}

static const struct kiln_known_answer answers[] = {
    {"features u16 grey", "crop x=33 y=21 width=16 height=32 | features max_features=3", 1,
     KILN_U16, 0xbbd8e097e574c2e1},
};

const struct kiln_op kiln_op_features = {
    .name = "features",
    .summary = "Finds and describes keypoints that can be recognised at another scale or rotation.",
    .details =
        "The method is like SIFT. Keypoints are the extrema of a difference of Gaussians. Each is "
        "corrected for a slanted view, and gets a RootSIFT descriptor. `size` and `angle` mean the "
        "same as in OpenCV's SIFT, but the descriptors are not compatible with OpenCV's. A "
        "keypoint with two main directions is listed twice.\n\n"
        "`score` is the contrast, on a scale of 0 to 1, times the square root of `size`. Kiln "
        "finds features as faint as a fifth of an 8-bit level in `u8`, or of a 16-bit level at "
        "other depths, so filter by `score` to exclude noise. NaN and infinity count as black, and "
        "alpha is ignored.\n\n"
        "The search covers at most 4,194,304 pixels. A small image is doubled, and its smallest "
        "`size` is then about 1.5. A large image is shrunk by a whole factor, and its smallest "
        "`size` is about 3 times that factor. An image with a side of less than 8 pixels has no "
        "features.\n\n"
        "With a `mask` of the image's size, features are found only where the mask is not 0.\n\n"
        "`draw=true` draws each feature as a circle of its `size`, with a line that shows its "
        "`angle`.",
    .params = KILN_PARAMS(params),
    .optional_parts = KILN_PART_BIT(KILN_PART_MASK),
    .plan = plan,
    .cost = cost,
    .state_bytes = sizeof(struct features_state),
    .band_rule = KILN_BAND_WHOLE,
    .reads_luma = true,
    .analyse = analyse,
    .results = KILN_FIELDS(results),
    .report = report,
    .draw = draw,
    .answers = KILN_ANSWERS(answers),
};
