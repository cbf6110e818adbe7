#include "core/ops/geometry/background.h"
#include "core/ops/op.h"

struct pad_args {
    int32_t top, right, bottom, left;
    struct kiln_optional_color background;
};

#define MARGIN(side, text)                                                                         \
    {                                                                                              \
        .name = #side, .help = (text), .type = KILN_PARAM_INT, .max = INT32_MAX,                   \
        .offset = offsetof(struct pad_args, side)                                                  \
    }

static const struct kiln_param params[] = {
    MARGIN(top, "Rows to add above the image"),
    MARGIN(right, "Columns to add on its right"),
    MARGIN(bottom, "Rows to add below it"),
    MARGIN(left, "Columns to add on its left"),
    KILN_BACKGROUND_PARAM(
        "Colour of the border. Default: white, or transparent if the image has alpha", 0xffffff00,
        offsetof(struct pad_args, background)),
};

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    const struct pad_args *args = step->args;
    uint64_t width = (uint64_t)output->width + (uint64_t)args->left + (uint64_t)args->right;
    uint64_t height = (uint64_t)output->height + (uint64_t)args->top + (uint64_t)args->bottom;
    output->width = (uint32_t)width;
    output->height = (uint32_t)height;
    output->channels = kiln_background_channels(args->background, step->input);
    return kiln_limits_check(step->limits, width, height, "The padded image", err);
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    return (struct kiln_op_cost){kiln_pass_ns(step->output),
                                 kiln_channels_copy_bytes(step->input, step->output.channels)};
}

static bool map(const struct kiln_op_plan *step, struct kiln_shape output, struct kiln_map *out)
{
    (void)output;
    const struct pad_args *args = step->args;
    *out = kiln_map_axes(1, args->left, 1, args->top);
    return true;
}

static struct kiln_image apply(const struct kiln_op_run *run)
{
    const struct pad_args *args = run->args;
    struct kiln_window frame = {-args->left, -args->top, run->output.width, run->output.height,
                                args->background.color};
    struct kiln_image image =
        kiln_image_with_channels(run->stream, run->input, run->output.channels);
    return kiln_image_window(run->stream, image, &frame);
}

static const struct kiln_known_answer answers[] = {
    {"pad u16 rgb", "pad top=1 right=2 left=5 background=20406080", 3, KILN_U16,
     0xe56d0beac47be365},
};

const struct kiln_op kiln_op_pad = {
    .name = "pad",
    .summary = "Adds a border around the image.",
    .details = "The image's own pixels are copied exactly, so its transparent areas stay "
               "transparent. " KILN_BACKGROUND_DETAILS,
    .params = KILN_PARAMS(params),
    .plan = plan,
    .cost = cost,
    .map = map,
    .apply = apply,
    .answers = KILN_ANSWERS(answers),
};
