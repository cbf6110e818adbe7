/* pyr_down and pyr_up, which share their parameters. */
#include "core/image/pyramid.h"

#include <inttypes.h>

#include "core/ops/op.h"

struct pyramid_args {
    int32_t levels;
    int32_t width;
    int32_t height;
};

static const struct kiln_param params[] = {
    {.name = "levels",
     .help = "Number of pyramid levels",
     .type = KILN_PARAM_INT,
     .min = 1,
     .max = 16,
     .default_value = 1,
     .offset = offsetof(struct pyramid_args, levels)},
    {.name = "width",
     .help = "Width of the result, to override the rounding of odd sizes",
     .type = KILN_PARAM_INT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = 1,
     .max = INT32_MAX,
     .offset = offsetof(struct pyramid_args, width)},
    {.name = "height",
     .help = "Height of the result, to override the rounding of odd sizes",
     .type = KILN_PARAM_INT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = 1,
     .max = INT32_MAX,
     .offset = offsetof(struct pyramid_args, height)},
};

/* The sizes that one side of the result may have. */
struct choice {
    uint64_t usual, least, most;
};

static uint32_t halved(uint32_t side, int32_t times)
{
    return (uint32_t)kiln_div_up(side, (uint64_t)1 << times);
}

static struct choice choice_down(uint32_t side, int32_t levels)
{
    uint32_t before = halved(side, levels - 1);
    return (struct choice){halved(before, 1), KILN_MAX((before - 1) / 2, 1), before / 2 + 1};
}

static struct choice choice_up(uint32_t side, int32_t levels)
{
    uint64_t usual = (uint64_t)side << levels;
    return (struct choice){usual, usual - ((uint64_t)1 << levels) + 1, usual + 1};
}

static enum kiln_status choose(struct choice choice, const char *name, int32_t asked,
                               uint64_t *side, struct kiln_error *err)
{
    *side = asked == KILN_UNSET ? choice.usual : (uint64_t)asked;
    if (*side >= choice.least && *side <= choice.most)
        return KILN_OK;
    return kiln_fail_param(err, name,
                           "For this image, %s must be from %" PRIu64 " to %" PRIu64
                           ", not %" PRId32 ". Use resize for other sizes.",
                           name, choice.least, choice.most, asked);
}

static enum kiln_status plan_size(const struct kiln_op_plan *step,
                                  struct choice (*choice_of)(uint32_t side, int32_t levels),
                                  struct kiln_shape *output, struct kiln_error *err)
{
    const struct pyramid_args *args = step->args;
    uint64_t width;
    uint64_t height;
    if (choose(choice_of(step->input.width, args->levels), "width", args->width, &width, err) ||
        choose(choice_of(step->input.height, args->levels), "height", args->height, &height, err))
        return err->status;
    output->width = (uint32_t)width;
    output->height = (uint32_t)height;
    return kiln_limits_check(step->limits, width, height, "The result", err);
}

static enum kiln_status plan_down(const struct kiln_op_plan *step, struct kiln_shape *output,
                                  struct kiln_error *err)
{
    return plan_size(step, choice_down, output, err);
}

static enum kiln_status plan_up(const struct kiln_op_plan *step, struct kiln_shape *output,
                                struct kiln_error *err)
{
    return plan_size(step, choice_up, output, err);
}

/* The levels between the two ends are all held until the step ends. */
static struct kiln_op_cost cost_from(struct kiln_shape largest, int32_t levels)
{
    struct kiln_op_cost total = {.work_ns = kiln_pass_ns(largest)};
    for (int32_t level = 1; level < levels; level++)
        total.scratch_bytes += kiln_shape_bytes(
            (struct kiln_shape){halved(largest.width, level), halved(largest.height, level),
                                largest.channels, largest.depth});
    return total;
}

static struct kiln_op_cost cost_down(const struct kiln_op_plan *step)
{
    const struct pyramid_args *args = step->args;
    return cost_from(step->input, args->levels);
}

static struct kiln_op_cost cost_up(const struct kiln_op_plan *step)
{
    const struct pyramid_args *args = step->args;
    return cost_from(step->output, args->levels);
}

/* A level keeps the even pixels of the one below, so the first pixel's centre stays in place. */
static bool map_down(const struct kiln_op_plan *step, struct kiln_shape output,
                     struct kiln_map *out)
{
    (void)output;
    const struct pyramid_args *args = step->args;
    double scale = 1.0 / (1 << args->levels);
    *out = kiln_map_axes(scale, 0, scale, 0);
    return true;
}

static bool map_up(const struct kiln_op_plan *step, struct kiln_shape output, struct kiln_map *out)
{
    (void)output;
    const struct pyramid_args *args = step->args;
    *out = kiln_map_axes(1 << args->levels, 0, 1 << args->levels, 0);
    return true;
}

static struct kiln_image apply_down(const struct kiln_op_run *run)
{
    const struct pyramid_args *args = run->args;
    struct kiln_image image = run->input;
    for (int32_t level = 1; level < args->levels; level++)
        image = kiln_image_pyramid_down(run->stream, image, halved(image.shape.width, 1),
                                        halved(image.shape.height, 1));
    return kiln_image_pyramid_down(run->stream, image, run->output.width, run->output.height);
}

/* Each level takes the size that pyr_down would give it on the way back from the result. */
static struct kiln_image apply_up(const struct kiln_op_run *run)
{
    const struct pyramid_args *args = run->args;
    struct kiln_image image = run->input;
    for (int32_t left = args->levels - 1; left > 0; left--)
        image = kiln_image_pyramid_up(
            run->stream, image, KILN_MIN(halved(run->output.width, left), 2 * image.shape.width),
            KILN_MIN(halved(run->output.height, left), 2 * image.shape.height));
    return kiln_image_pyramid_up(run->stream, image, run->output.width, run->output.height);
}

#define SHARED_DETAILS                                                                             \
    "Colours are weighted by alpha. NaN and infinity spread as far as the filter reaches."

/* Each layout has a kernel of its own. */
static const struct kiln_known_answer pyr_down_answers[] = {
    {"shrink u8 grey+alpha", "pyr_down", 2, KILN_U8, 0x16eb68b0a99f6f62},
    {"shrink u8 rgba", "pyr_down | resize width=29", 4, KILN_U8, 0x310869f4e653972f},
    {"shrink u16 grey", "pyr_down", 1, KILN_U16, 0x8e9e3bd8bfa4dae6},
    {"shrink u16 grey+alpha", "pyr_down", 2, KILN_U16, 0x979d61e943eeda2e},
    {"shrink f32 rgb", "pyr_down | resize width=29", 3, KILN_F32, 0xb1fbfac4308cf250},
    {"shrink f32 grey+alpha", "pyr_down", 2, KILN_F32, 0x6ceddc0dbcde6762},
    {"shrink f32 rgba", "pyr_down", 4, KILN_F32, 0xf86ef225d861afda},
};

const struct kiln_op kiln_op_pyr_down = {
    .name = "pyr_down",
    .summary = "Smooths the image and halves its size, as one level of a Gaussian pyramid.",
    .details =
        "It applies the filter 1 4 6 4 1 in both directions, with mirrored edges, and keeps every "
        "second row and column. For opaque images of integer depth, the result equals OpenCV's "
        "`pyrDown`.\n\n"
        "An odd side is rounded up. `width` and `height` override the size of the last level. When "
        "doubled, they must be within 2 pixels of the previous level's size.\n\n" SHARED_DETAILS,
    .params = KILN_PARAMS(params),
    .plan = plan_down,
    .cost = cost_down,
    .map = map_down,
    .apply = apply_down,
    .answers = KILN_ANSWERS(pyr_down_answers),
};

static const struct kiln_known_answer pyr_up_answers[] = {
    {"pyramid u8 rgb", "pyr_up width=155 | pyr_down levels=2", 3, KILN_U8, 0xfdfdbfc09dca8f84},
    {"pyramid s16 rgba", "pyr_down | pyr_up height=53", 4, KILN_S16, 0xb2c1ac1ebd6c62ce},
};

const struct kiln_op kiln_op_pyr_up = {
    .name = "pyr_up",
    .summary = "Doubles the image's size and smooths it, as one level of a Gaussian pyramid.",
    .details =
        "It inserts zeros between the pixels, and applies the filter 1 4 6 4 1 in both directions. "
        "For opaque images of integer depth, the result equals OpenCV's `pyrUp`.\n\n"
        "Use `width` and `height` to restore the size that an image had before `pyr_down`. They "
        "may be any size that `pyr_down` with the same `levels` would reduce to the input's, or "
        "one pixel more than the default. An extra column repeats the last one, and an extra row "
        "repeats the second to last. OpenCV 4.6 gives different values in two cases: the last row "
        "if the height is one short, and the extra column if there are several "
        "channels.\n\n" SHARED_DETAILS,
    .params = KILN_PARAMS(params),
    .plan = plan_up,
    .cost = cost_up,
    .map = map_up,
    .apply = apply_up,
    .answers = KILN_ANSWERS(pyr_up_answers),
};
