#include <math.h>

#include "core/ops/color/gray_levels.h"
#include "core/ops/color/local_threshold.h"

enum threshold_method {
    OTSU,
    MEAN,
    GAUSSIAN
};

static const char *const methods[] = {"otsu", "mean", "gaussian", NULL};

/* For a page that fills the picture: a block of two or three lines of text, and an offset above the
 * grain of paper and sensor. */
enum {
    BLOCKS_ACROSS = 16,
    LEAST_DEFAULT_BLOCK = 15,
    DEFAULT_OFFSET_LEVELS = 12, /* of 255 */
};

struct threshold_args {
    double value, offset;
    int32_t method, block;
    bool invert;
};

static const struct kiln_param params[] = {
    {.name = "value",
     .help = "A fixed threshold, in the image's own units, instead of `method`",
     .type = KILN_PARAM_FLOAT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = -1e38,
     .max = 1e38,
     .offset = offsetof(struct threshold_args, value)},
    {.name = "method",
     .help = "How to compute the threshold. Default: otsu, unless `value` is given",
     .type = KILN_PARAM_CHOICE,
     .presence = KILN_PARAM_OPTIONAL,
     .choices = methods,
     .offset = offsetof(struct threshold_args, method)},
    {.name = "block",
     .help = "Block size for mean and gaussian, which must be odd. Default: a sixteenth of the "
             "shorter side, and at least 15",
     .type = KILN_PARAM_INT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = 3,
     .max = KILN_MAX_THRESHOLD_BLOCK,
     .offset = offsetof(struct threshold_args, block)},
    {.name = "offset",
     .help = "Amount to subtract from the block's mean, in the image's own units. Default: 12 in "
             "`u8`, scaled for other depths, and in `u16` to the bits that the image uses",
     .type = KILN_PARAM_FLOAT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = -1e38,
     .max = 1e38,
     .offset = offsetof(struct threshold_args, offset)},
    {.name = "invert",
     .help = "Swaps black and white in the result",
     .type = KILN_PARAM_BOOL,
     .offset = offsetof(struct threshold_args, invert)},
};

static bool is_local(const void *arguments)
{
    const struct threshold_args *args = arguments;
    return args->method == MEAN || args->method == GAUSSIAN;
}

static bool uses_otsu(const void *arguments)
{
    const struct threshold_args *args = arguments;
    return isnan(args->value) && !is_local(args);
}

static enum kiln_status check(const void *arguments, struct kiln_error *err)
{
    const struct threshold_args *args = arguments;
    if (!isnan(args->value) && args->method != KILN_UNSET)
        return kiln_fail_param(
            err, "value", "method=%s finds the threshold by itself. Give either value or method.",
            methods[args->method]);
    const char *local = args->block != KILN_UNSET ? "block"
                        : !isnan(args->offset)    ? "offset"
                                                  : NULL;
    if (local && !is_local(args))
        return kiln_fail_param(err, local, "%s needs method=mean or method=gaussian.", local);
    return args->block == KILN_UNSET ? KILN_OK : kiln_param_check_odd("block", args->block, err);
}

static struct kiln_local_threshold local_threshold(const struct threshold_args *args,
                                                   struct kiln_shape image)
{
    uint32_t block =
        KILN_MAX(KILN_MIN(image.width, image.height) / BLOCKS_ACROSS, LEAST_DEFAULT_BLOCK);
    double range = kiln_depth_max(image.depth) - kiln_depth_min(image.depth);
    return (struct kiln_local_threshold){
        .block = args->block == KILN_UNSET ? KILN_MIN(block | 1, KILN_MAX_THRESHOLD_BLOCK)
                                           : (uint32_t)args->block,
        .is_gaussian = args->method == GAUSSIAN,
        .invert = args->invert,
        .offset = isnan(args->offset) ? range / 255 * DEFAULT_OFFSET_LEVELS : args->offset,
        .fits_offset = isnan(args->offset) && image.depth == KILN_U16,
    };
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    if (!is_local(step->args))
        return kiln_gray_levels_cost(step);
    struct kiln_local_threshold how = local_threshold(step->args, step->input);
    return kiln_local_threshold_cost(step->input, &how);
}

static struct kiln_image apply(const struct kiln_op_run *run)
{
    const struct threshold_args *args = run->args;
    if (is_local(args)) {
        struct kiln_local_threshold how = local_threshold(args, run->input.shape);
        return kiln_threshold_locally(run->stream, run->input, &how);
    }
    if (uses_otsu(args))
        return kiln_image_threshold_otsu(run->stream, run->input, run->summary, args->invert);
    /* Rounding to a float could carry a value just below a level up to it. */
    double value = run->input.shape.depth == KILN_F32 ? args->value : floor(args->value);
    return kiln_image_threshold(run->stream, run->input, (float)value, args->invert);
}

static const struct kiln_known_answer answers[] = {
    {"otsu u8 grey", "threshold", 1, KILN_U8, 0x2c527f7bb9b70d2a},
    {"otsu s16 rgb", "threshold", 3, KILN_S16, 0x2c527f7bb9b70d2a},
    {"threshold f32 grey+alpha", "threshold value=0.4", 2, KILN_F32, 0xfa91739da1a99b40},
    {"local mean u8 rgba", "threshold method=mean invert", 4, KILN_U8, 0x3b762daa98fd37ca},
    {"local gaussian u16 grey", "threshold method=gaussian block=9", 1, KILN_U16,
     0x0c5827b78037e1f9},
};

const struct kiln_op kiln_op_threshold = {
    .name = "threshold",
    .summary = "Makes each pixel black or white.",
    .details =
        "The result is 8-bit grey: 255 where the grey value is above the threshold, and 0 "
        "elsewhere, as with OpenCV's `THRESH_BINARY`. NaN gives 0, and alpha is kept. A JPEG, WebP "
        "or AVIF input gives a PNG by default. There are three ways to set the threshold:\n\n"
        "- `value` is a fixed threshold in the image's own units. Mid-grey is 127 in `u8`, 32767 "
        "in `u16` and 0.5 in `f32`.\n"
        "- `otsu` finds the level that best splits the pixels into two groups, which suits objects "
        "on a plain background. It takes the lowest level in a tie, and black for an image with "
        "only one value. All frames of an animation share one threshold.\n"
        "- `mean` and `gaussian` compare each pixel with the mean of the block around it, minus "
        "`offset`, which suits a page in uneven light. A dark area that is wider than the block "
        "keeps only its outline. A JPEG is read as [its luma](#pixels). Edge pixels are repeated, "
        "and a block that contains NaN gives black. Larger blocks are slower, except for `mean` in "
        "`u8`.\n\n"
        "For `u8`, `mean` equals OpenCV's `adaptiveThreshold`, apart from rare rounding "
        "differences in the last seven columns if `block` exceeds 163. `gaussian` differs only "
        "where the mean is within 0.001 of a half. As in OpenCV, integer depths round the mean, "
        "and round `offset` up, or down with `invert`.",
    .params = KILN_PARAMS(params),
    .check = check,
    .plan = kiln_gray_levels_plan,
    .cost = cost,
    .gives_two_levels = true,
    .surveys = uses_otsu,
    .state_bytes = sizeof(struct kiln_gray_levels_state),
    .survey = kiln_gray_levels_survey,
    .gather = kiln_gray_levels_gather,
    .summary_bytes = sizeof(struct kiln_level_counts),
    .applies_to_luma = is_local,
    .apply = apply,
    .answers = KILN_ANSWERS(answers),
    .band_rule = KILN_BAND_WHOLE,
};
