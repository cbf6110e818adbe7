#include <math.h>

#include "core/image/clahe.h"
#include "core/ops/color/gray_levels.h"

enum {
    DEFAULT_TILES = 8,
};

struct equalize_args {
    double clip;
    int32_t tiles;
};

static const struct kiln_param params[] = {
    {.name = "clip",
     .help = "Turns on CLAHE, and sets its contrast limit. 2 to 4 is typical, and 0 means no limit",
     .type = KILN_PARAM_FLOAT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = 0,
     .max = 256,
     .offset = offsetof(struct equalize_args, clip)},
    {.name = "tiles",
     .help = "Number of CLAHE tiles along each side. Default: 8",
     .type = KILN_PARAM_INT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = 1,
     .max = 64,
     .offset = offsetof(struct equalize_args, tiles)},
};

static bool is_global(const void *args)
{
    return isnan(((const struct equalize_args *)args)->clip);
}

static enum kiln_status check(const void *arguments, struct kiln_error *err)
{
    const struct equalize_args *args = arguments;
    if (args->tiles == KILN_UNSET || !is_global(args))
        return KILN_OK;
    return kiln_fail_param(err, "tiles", "tiles needs clip. Add clip=2, or clip=0 for no limit.");
}

static struct kiln_clahe clahe_of(const struct equalize_args *args)
{
    return (struct kiln_clahe){args->tiles == KILN_UNSET ? DEFAULT_TILES : (uint32_t)args->tiles,
                               args->clip};
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    if (is_global(step->args))
        return kiln_gray_levels_cost(step);
    const uint64_t tile_ns = 2000;
    struct kiln_clahe how = clahe_of(step->args);
    return (struct kiln_op_cost){kiln_pass_ns(step->input) + tile_ns * how.tiles * how.tiles,
                                 kiln_image_clahe_bytes(step->input, how)};
}

static struct kiln_image apply(const struct kiln_op_run *run)
{
    if (is_global(run->args))
        return kiln_image_equalize(run->stream, run->input, run->summary);
    return kiln_image_clahe(run->stream, run->input, clahe_of(run->args));
}

static const struct kiln_known_answer answers[] = {
    {"equalize u8 rgb", "equalize", 3, KILN_U8, 0x2d793335beed0ad2},
    {"equalize f32 rgba", "equalize", 4, KILN_F32, 0xeb722e6d9d47fed4},
    {"clahe u16 grey+alpha", "equalize clip=3 tiles=3", 2, KILN_U16, 0x44886ee4ecd72dbe},
};

const struct kiln_op kiln_op_equalize = {
    .name = "equalize",
    .summary = "Raises the contrast by equalising the histogram.",
    .details = "The result is 8-bit grey. For `u8` input it equals OpenCV's `equalizeHist`. Deeper "
               "images are equalised over 65,536 levels, so a narrow range keeps its detail. Alpha "
               "is kept, and does not affect the result. An image with only one value keeps its "
               "brightness. All frames of an animation share one histogram.\n\n"
               "In `f32`, the levels span the image's finite values. NaN counts as the minimum, "
               "and an infinity as the nearer end of the range.\n\n"
               "With `clip`, each tile of each frame is equalised separately (CLAHE). For `u8`, "
               "the result is within one level of OpenCV's `createCLAHE`. Deeper images are first "
               "converted to `u8`, as by [`levels`](#levels).",
    .params = KILN_PARAMS(params),
    .check = check,
    .plan = kiln_gray_levels_plan,
    .cost = cost,
    .state_bytes = sizeof(struct kiln_gray_levels_state),
    .surveys = is_global,
    .survey = kiln_gray_levels_survey,
    .gather = kiln_gray_levels_gather,
    .summary_bytes = sizeof(struct kiln_level_counts),
    .apply = apply,
    .answers = KILN_ANSWERS(answers),
    .band_rule = KILN_BAND_WHOLE,
};
