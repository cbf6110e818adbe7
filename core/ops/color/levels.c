/* equalize and threshold, which both give 8-bit grey. */
#include "core/image/levels.h"

#include <math.h>

#include "core/ops/op.h"

struct threshold_args {
    double value;
};

struct levels_state {
    const uint32_t *counts;
};

static const struct kiln_param threshold_params[] = {
    {.name = "value",
     .help = "Grey above this turns white, in the image's own units; without it, Otsu's threshold",
     .type = KILN_PARAM_FLOAT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = -1e38,
     .max = 1e38,
     .offset = offsetof(struct threshold_args, value)},
};

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    output->channels = kiln_gray_channels(step->input);
    output->depth = KILN_U8;
    return kiln_histogram_check_size(step->input, err);
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    return (struct kiln_op_cost){kiln_pass_ns(step->input), kiln_levels_scratch_bytes(step->input)};
}

static void survey(const struct kiln_op_run *run)
{
    struct levels_state *state = run->state;
    state->counts = kiln_image_count_levels(run->stream, run->input);
}

static void gather(const struct kiln_op_run *run, void *summary)
{
    const struct levels_state *state = run->state;
    kiln_level_counts_add(summary, run->input.shape, state->counts);
}

static bool uses_otsu(const void *args)
{
    return isnan(((const struct threshold_args *)args)->value);
}

static struct kiln_image apply_equalize(const struct kiln_op_run *run)
{
    return kiln_image_equalize(run->stream, run->input, run->summary);
}

static struct kiln_image apply_threshold(const struct kiln_op_run *run)
{
    const struct threshold_args *args = run->args;
    if (uses_otsu(args))
        return kiln_image_threshold_otsu(run->stream, run->input, run->summary);
    /* Rounding to a float could carry a value just below a level up to it. */
    double value = run->input.shape.depth == KILN_F32 ? args->value : floor(args->value);
    return kiln_image_threshold(run->stream, run->input, (float)value);
}

static const struct kiln_known_answer equalize_answers[] = {
    {"equalize u8 rgb", "equalize", 3, KILN_U8, 0x2d793335beed0ad2},
    {"equalize f32 rgba", "equalize", 4, KILN_F32, 0xeb722e6d9d47fed4},
};

const struct kiln_op kiln_op_equalize = {
    .name = "equalize",
    .summary = "Spreads the grey levels evenly, to raise the contrast.",
    .details =
        "The result is 8-bit grey. For `u8` it has exactly the levels of OpenCV's "
        "`equalizeHist`. Deeper images get the same rule over 65,536 levels, so a narrow range "
        "keeps its detail. "
        "Alpha is kept, and plays no part in the count. A flat image keeps its brightness. The "
        "frames of an animation are counted together.\n\n"
        "In `f32`, the levels run evenly from the image's least finite value to its greatest. NaN "
        "counts as the least, and an infinity as the nearer end.",
    .plan = plan,
    .cost = cost,
    .state_bytes = sizeof(struct levels_state),
    .survey = survey,
    .gather = gather,
    .summary_bytes = sizeof(struct kiln_level_counts),
    .apply = apply_equalize,
    .answers = KILN_ANSWERS(equalize_answers),
    .band_rule = KILN_BAND_WHOLE,
};

static const struct kiln_known_answer threshold_answers[] = {
    {"otsu u8 grey", "threshold", 1, KILN_U8, 0x2c527f7bb9b70d2a},
    {"otsu s16 rgb", "threshold", 3, KILN_S16, 0x2c527f7bb9b70d2a},
    {"threshold f32 grey+alpha", "threshold value=0.4", 2, KILN_F32, 0xfa91739da1a99b40},
};

const struct kiln_op kiln_op_threshold = {
    .name = "threshold",
    .summary = "Makes each pixel black or white.",
    .details =
        "The result is 8-bit grey: 255 where the image's grey is above the threshold, and 0 "
        "elsewhere and for NaN, as with OpenCV's `THRESH_BINARY`. Alpha is kept. A JPEG, WebP or "
        "AVIF is answered with a PNG by default.\n\n"
        "`value` is compared at the image's own depth, so mid-grey is 127 in `u8`, 32767 in "
        "`u16` and 0.5 in `f32`. Without it, Otsu's method picks the level that best splits all "
        "the pixels in two, among the levels that [`equalize`](#equalize) counts. Of exactly equal "
        "splits it "
        "takes the lowest, where OpenCV leaves the choice to rounding. For a flat image it "
        "takes black. An animation has one threshold for all its frames.",
    .params = KILN_PARAMS(threshold_params),
    .plan = plan,
    .cost = cost,
    .gives_two_levels = true,
    .surveys = uses_otsu,
    .state_bytes = sizeof(struct levels_state),
    .survey = survey,
    .gather = gather,
    .summary_bytes = sizeof(struct kiln_level_counts),
    .apply = apply_threshold,
    .answers = KILN_ANSWERS(threshold_answers),
    .band_rule = KILN_BAND_WHOLE,
};
