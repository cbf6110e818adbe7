#include <inttypes.h>
#include <math.h>

#include "core/ops/geometry/gravity.h"
#include "core/ops/geometry/smart.h"
#include "core/ops/op.h"

extern const struct kiln_op kiln_op_crop;

struct crop_args {
    int32_t x, y;
    int32_t width, height;
    int32_t gravity;
};

static const struct kiln_param params[] = {
    {.name = "x",
     .help = "Left edge of the rectangle. Default: 0",
     .type = KILN_PARAM_INT,
     .presence = KILN_PARAM_OPTIONAL,
     .max = INT32_MAX,
     .offset = offsetof(struct crop_args, x)},
    {.name = "y",
     .help = "Top edge of the rectangle. Default: 0",
     .type = KILN_PARAM_INT,
     .presence = KILN_PARAM_OPTIONAL,
     .max = INT32_MAX,
     .offset = offsetof(struct crop_args, y)},
    {.name = "width",
     .help = "Width of the rectangle. Default: up to the image's right edge",
     .type = KILN_PARAM_INT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = 1,
     .max = INT32_MAX,
     .offset = offsetof(struct crop_args, width)},
    {.name = "height",
     .help = "Height of the rectangle. Default: down to the image's bottom edge",
     .type = KILN_PARAM_INT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = 1,
     .max = INT32_MAX,
     .offset = offsetof(struct crop_args, height)},
    KILN_GRAVITY_PARAM(kiln_cutting_gravities,
                       "The side or corner to keep, instead of x and y. smart finds the subject",
                       offsetof(struct crop_args, gravity)),
};

static enum kiln_status check(const void *arguments, struct kiln_error *err)
{
    const struct crop_args *args = arguments;
    return kiln_gravity_check(args->gravity, args->x, args->y, err);
}

/* Checks one axis. *side comes in as the image's size, and goes out as the region's. */
static enum kiln_status cut(const char *start_name, int32_t start, const char *side_name,
                            int32_t asked, uint32_t *side, struct kiln_error *err)
{
    if (start == KILN_UNSET && asked != KILN_UNSET && (uint32_t)asked > *side)
        return kiln_fail_param(err, side_name,
                               "The region is larger than the image: %s can be at most %" PRIu32
                               ". Resize or pad the image first.",
                               side_name, *side);
    start = KILN_MAX(start, 0);
    if ((uint32_t)start >= *side)
        return kiln_fail_param(err, start_name,
                               "%s is %" PRId32 ", outside the image. It must be below the image's "
                               "%s, %" PRIu32 ".",
                               start_name, start, side_name, *side);
    uint32_t room = *side - (uint32_t)start;
    if (asked != KILN_UNSET && (uint32_t)asked > room)
        return kiln_fail_param(err, side_name,
                               "The region leaves the image, whose %s is %" PRIu32
                               ". With %s at %" PRId32 ", %s can be at most %" PRIu32 ".",
                               side_name, *side, start_name, start, side_name, room);
    *side = asked == KILN_UNSET ? room : (uint32_t)asked;
    return KILN_OK;
}

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    const struct crop_args *args = step->args;
    enum kiln_status status = cut("x", args->x, "width", args->width, &output->width, err);
    if (status != KILN_OK)
        return status;
    return cut("y", args->y, "height", args->height, &output->height, err);
}

static bool is_smart(const void *arguments)
{
    const struct crop_args *args = arguments;
    return args->gravity == KILN_GRAVITY_SMART;
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    struct kiln_op_cost total = {kiln_pass_ns(step->input)};
    if (is_smart(step->args))
        kiln_smart_add_cost(step->input, &total);
    return total;
}

/* The same region, at an x and a y. */
static enum kiln_status resolve(const struct kiln_op_run *run, struct kiln_bytes *block,
                                struct kiln_error *err)
{
    const struct kiln_smart_state *state = run->state;
    struct kiln_shape image = run->input.shape;
    struct kiln_shape region = run->output;
    struct kiln_slide across = {(double)region.width / image.width};
    struct kiln_slide down = {(double)region.height / image.height};
    if (kiln_saliency_place(&state->thumbnail, &across, &down, err) != KILN_OK)
        return err->status;
    struct crop_args *args = (struct crop_args *)block->data;
    args->x = (int32_t)lrint(across.place * (image.width - region.width));
    args->y = (int32_t)lrint(down.place * (image.height - region.height));
    args->width = (int32_t)region.width;
    args->height = (int32_t)region.height;
    return KILN_OK;
}

/* In the middle, half a pixel rounds to even, as in torchvision's CenterCrop. */
static int32_t aligned_start(enum kiln_alignment alignment, uint32_t region, uint32_t image)
{
    bool rounds_up = alignment == KILN_ALIGN_MIDDLE && (image - region) % 4 == 3;
    return (int32_t)kiln_align(alignment, region, image) + rounds_up;
}

static struct kiln_window region_of(const void *arguments, struct kiln_shape input,
                                    struct kiln_shape output)
{
    const struct crop_args *args = arguments;
    struct kiln_window region = {KILN_MAX(args->x, 0), KILN_MAX(args->y, 0), output.width,
                                 output.height};
    if (args->gravity != KILN_UNSET) {
        region.x = aligned_start(kiln_gravity_across(args->gravity), output.width, input.width);
        region.y = aligned_start(kiln_gravity_down(args->gravity), output.height, input.height);
    }
    return region;
}

static bool map(const struct kiln_op_plan *step, struct kiln_shape output, struct kiln_map *out)
{
    struct kiln_window region = region_of(step->args, step->input, output);
    *out = kiln_map_axes(1, -region.x, 1, -region.y);
    return true;
}

static struct kiln_image apply(const struct kiln_op_run *run)
{
    struct kiln_window region = region_of(run->args, run->input.shape, run->output);
    return kiln_image_window(run->stream, run->input, &region);
}

const struct kiln_op kiln_op_crop = {
    .name = "crop",
    .summary = "Cuts out a rectangle.",
    .details = "The rectangle must lie inside the image. Pixel values are copied exactly.\n\n"
               "With `gravity`, a missing `width` or `height` is the image's own. If centring "
               "leaves half a pixel, the offset is rounded to an even number, as in torchvision's "
               "`CenterCrop`.\n\n" KILN_SMART_DETAILS,
    .params = KILN_PARAMS(params),
    .check = check,
    .plan = plan,
    .cost = cost,
    .map = map,
    .state_bytes = sizeof(struct kiln_smart_state),
    .measures = is_smart,
    .measure = kiln_smart_measure,
    .resolve = resolve,
    .becomes = &kiln_op_crop,
    .only_moves_pixels = kiln_for_any_args,
    .apply = apply,
    .region = region_of,
    .band_rule = KILN_BAND_WHOLE,
};
