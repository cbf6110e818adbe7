#include "core/ops/op.h"

struct flip_args {
    int32_t axis;
};

static const char *const axes[] = {"horizontal", "vertical", "both", NULL};
static const enum kiln_orientation orientations[] = {KILN_MIRROR_HORIZONTAL, KILN_MIRROR_VERTICAL,
                                                     KILN_TURN_180};

static const struct kiln_param params[] = {
    {.name = "axis",
     .help = "horizontal swaps left and right, and vertical swaps top and bottom",
     .type = KILN_PARAM_CHOICE,
     .choices = axes,
     .offset = offsetof(struct flip_args, axis)},
};

static bool map(const struct kiln_op_plan *step, struct kiln_shape output, struct kiln_map *out)
{
    const struct flip_args *args = step->args;
    bool x = kiln_orientation_reverses_x(orientations[args->axis]);
    bool y = kiln_orientation_reverses_y(orientations[args->axis]);
    *out =
        kiln_map_axes(x ? -1 : 1, x ? output.width - 1 : 0, y ? -1 : 1, y ? output.height - 1 : 0);
    return true;
}

static struct kiln_image apply(const struct kiln_op_run *run)
{
    const struct flip_args *args = run->args;
    return kiln_image_orient(run->stream, run->input, orientations[args->axis]);
}

static const struct kiln_known_answer answers[] = {
    {"flip u16 rgb", "flip axis=both", 3, KILN_U16, 0xe1d0c1216b851727},
};

const struct kiln_op kiln_op_flip = {
    .name = "flip",
    .summary = "Mirrors the image.",
    .details = "Pixel values are copied exactly.",
    .params = KILN_PARAMS(params),
    .map = map,
    .only_moves_pixels = kiln_for_any_args,
    .apply = apply,
    .answers = KILN_ANSWERS(answers),
    .band_rule = KILN_BAND_WHOLE,
};
