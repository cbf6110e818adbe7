#include <math.h>
#include <string.h>

#include "core/image/warp.h"
#include "core/ops/geometry/background.h"
#include "core/ops/op.h"

struct rotate_args {
    double angle;
    bool expand;
    struct kiln_optional_color background;
};

static const struct kiln_param params[] = {
    {.name = "angle",
     .help = "Degrees, clockwise",
     .type = KILN_PARAM_FLOAT,
     .presence = KILN_PARAM_REQUIRED,
     .min = -36000,
     .max = 36000,
     .offset = offsetof(struct rotate_args, angle)},
    {.name = "expand",
     .help = "Whether to enlarge the result so that the whole image fits",
     .type = KILN_PARAM_BOOL,
     .default_value = true,
     .offset = offsetof(struct rotate_args, expand)},
    KILN_BACKGROUND_PARAM(
        "Colour of the empty corners. Default: black, or transparent if the image has alpha", 0,
        offsetof(struct rotate_args, background)),
};

struct turn {
    double cosine, sine;
    int quarters; /* 0 to 3, or -1 unless the angle is a multiple of 90 degrees */
};

static struct turn turn_of(double degrees)
{
    static const struct turn exact[] = {{1, 0, 0}, {0, 1, 1}, {-1, 0, 2}, {0, -1, 3}};
    degrees = fmod(degrees, 360);
    if (fmod(degrees, 90) == 0)
        return exact[((int)(degrees / 90) + 4) % 4];
    return (struct turn){cos(degrees * M_PI / 180), sin(degrees * M_PI / 180), -1};
}

/* The slack keeps rounding error from adding a pixel. */
static uint32_t extent(struct turn turn, uint32_t along, uint32_t other)
{
    return (uint32_t)ceil(fabs(turn.cosine) * along + fabs(turn.sine) * other - 1e-6);
}

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    (void)err;
    const struct rotate_args *args = step->args;
    struct turn turn = turn_of(args->angle);
    if (args->expand) {
        output->width = extent(turn, step->input.width, step->input.height);
        output->height = extent(turn, step->input.height, step->input.width);
    }
    bool fills_result = turn.quarters >= 0 && (args->expand || turn.quarters % 2 == 0);
    if (!fills_result)
        output->channels = kiln_background_channels(args->background, step->input);
    return KILN_OK;
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    return (struct kiln_op_cost){kiln_pass_ns(step->output),
                                 kiln_channels_copy_bytes(step->input, step->output.channels)};
}

/* Turns about the centre of one image, and puts that on the centre of the other. */
static struct kiln_map turn_between(double cosine, double sine, struct kiln_shape from,
                                    struct kiln_shape to)
{
    double x = (from.width - 1) / 2.0;
    double y = (from.height - 1) / 2.0;
    return (struct kiln_map){{{cosine, -sine, (to.width - 1) / 2.0 - cosine * x + sine * y},
                              {sine, cosine, (to.height - 1) / 2.0 - sine * x - cosine * y},
                              {0, 0, 1}}};
}

static bool map(const struct kiln_op_plan *step, struct kiln_shape output, struct kiln_map *out)
{
    const struct rotate_args *args = step->args;
    struct turn turn = turn_of(args->angle);
    *out = turn_between(turn.cosine, turn.sine, step->input, output);
    return true;
}

static struct kiln_image apply(const struct kiln_op_run *run)
{
    static const enum kiln_orientation orientations[] = {KILN_UPRIGHT, KILN_TURN_90_CLOCKWISE,
                                                         KILN_TURN_180, KILN_TURN_270_CLOCKWISE};
    const struct rotate_args *args = run->args;
    struct kiln_image image =
        kiln_image_with_channels(run->stream, run->input, run->output.channels);
    struct kiln_shape input = image.shape;
    struct turn turn = turn_of(args->angle);
    if (turn.quarters >= 0 && extent(turn, input.width, input.height) == run->output.width)
        return kiln_image_orient(run->stream, image, orientations[turn.quarters]);

    struct kiln_map back = turn_between(turn.cosine, -turn.sine, run->output, input);
    struct kiln_warp warp = {
        .width = run->output.width,
        .height = run->output.height,
        .background = args->background.color,
    };
    memcpy(warp.to_source, back.rows, sizeof warp.to_source);
    return kiln_image_warp(run->stream, image, &warp);
}

const struct kiln_op kiln_op_rotate = {
    .name = "rotate",
    .summary = "Rotates the image about its centre.",
    .details =
        "A multiple of 90 degrees copies the pixels exactly, unless `expand=false` crops the "
        "image. Other angles are interpolated as in [`warp`](#warp). The result is the bounding "
        "box of the rotated image, rounded up to whole pixels.\n\n" KILN_BACKGROUND_DETAILS
        " That does not happen for an angle that never leaves corners to fill.",
    .params = KILN_PARAMS(params),
    .plan = plan,
    .cost = cost,
    .map = map,
    .apply = apply,
};
