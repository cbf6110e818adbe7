#include <stdio.h>

#include "core/ops/geometry/background.h"
#include "core/ops/geometry/gravity.h"
#include "core/ops/geometry/resize_geometry.h"
#include "core/ops/geometry/resize_passes.h"
#include "core/ops/geometry/smart.h"
#include "core/ops/op.h"

extern const struct kiln_op kiln_op_resize;

static const char *const fits[] = {"inside", "cover", "fill", "pad", NULL};
static const char *const filters[] = {"lanczos", "cubic", "linear", "area", "nearest", NULL};

static const struct kiln_param params[] = {
    {.name = "width",
     .help = "Width in pixels. Alone, it keeps the aspect ratio",
     .type = KILN_PARAM_INT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = 1,
     .max = INT32_MAX,
     .offset = offsetof(struct kiln_resize_args, width)},
    {.name = "height",
     .help = "Height in pixels. Alone, it keeps the aspect ratio",
     .type = KILN_PARAM_INT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = 1,
     .max = INT32_MAX,
     .offset = offsetof(struct kiln_resize_args, height)},
    {.name = "scale",
     .help = "Scale factor for both sides, instead of width and height",
     .type = KILN_PARAM_FLOAT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = 1e-6,
     .max = 1e6,
     .offset = offsetof(struct kiln_resize_args, scale)},
    {.name = "shorter",
     .help = "Length of the shorter side, instead of width and height",
     .type = KILN_PARAM_INT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = 1,
     .max = INT32_MAX,
     .offset = offsetof(struct kiln_resize_args, shorter)},
    {.name = "longer",
     .help = "Length of the longer side. Together with shorter, it is an upper limit",
     .type = KILN_PARAM_INT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = 1,
     .max = INT32_MAX,
     .offset = offsetof(struct kiln_resize_args, longer)},
    {.name = "fit",
     .help = "How to fit the image to both width and height: inside them, cropped to cover them, "
             "stretched to fill them, or padded",
     .type = KILN_PARAM_CHOICE,
     .choices = fits,
     .default_value = KILN_FIT_INSIDE,
     .offset = offsetof(struct kiln_resize_args, fit)},
    {.name = "enlarge",
     .help = "Whether the image may be scaled up",
     .type = KILN_PARAM_BOOL,
     .default_value = true,
     .offset = offsetof(struct kiln_resize_args, enlarge)},
    KILN_GRAVITY_PARAM(kiln_cutting_gravities,
                       "The part of the image that cover keeps, or where pad places it. With "
                       "cover, smart finds the subject. Default: center",
                       offsetof(struct kiln_resize_args, gravity)),
    {.name = "focus",
     .help = "An x,y position from 0 to 1, instead of gravity. With cover, the crop is centred on "
             "this point of the image. With pad, the image is centred on this point of the result",
     .type = KILN_PARAM_NUMBERS,
     .presence = KILN_PARAM_OPTIONAL,
     .max = 1,
     .min_count = 2,
     .max_count = 2,
     .offset = offsetof(struct kiln_resize_args, focus)},
    {.name = "filter",
     .help = "Resampling filter",
     .type = KILN_PARAM_CHOICE,
     .choices = filters,
     .default_value = KILN_FILTER_LANCZOS,
     .offset = offsetof(struct kiln_resize_args, filter)},
    {.name = "antialias",
     .help = "Whether to antialias when shrinking, as Pillow does. Use false to match OpenCV",
     .type = KILN_PARAM_BOOL,
     .default_value = true,
     .offset = offsetof(struct kiln_resize_args, antialias)},
    KILN_BACKGROUND_PARAM(
        "Colour of the padding. Default: white, or transparent if the image has alpha", 0xffffff00,
        offsetof(struct kiln_resize_args, background)),
};

static bool is_smart(const void *arguments)
{
    const struct kiln_resize_args *args = arguments;
    return args->gravity == KILN_GRAVITY_SMART;
}

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    struct kiln_resize_geometry geometry = kiln_resize_geometry_of(step->args, step->input);
    output->width = (uint32_t)geometry.across.frame;
    output->height = (uint32_t)geometry.down.frame;
    output->channels = kiln_resize_channels(step->args, step->input);
    return kiln_limits_check(step->limits, geometry.across.frame, geometry.down.frame,
                             "The resized image", err);
}

static struct kiln_resize_axis axis_of(const struct kiln_resize_args *args, uint32_t inputs,
                                       struct kiln_resize_span span)
{
    uint64_t outputs = KILN_MIN(span.scaled, span.frame);
    return (struct kiln_resize_axis){.scaled = span.scaled,
                                     .skipped = (uint64_t)KILN_MAX(span.frame_start, 0),
                                     .extent = inputs,
                                     .inputs = inputs,
                                     .outputs = (uint32_t)outputs,
                                     .filter = (uint16_t)args->filter,
                                     .antialias = args->antialias};
}

/* Whether the passes give the result, with no padding or channel left to add. */
static bool is_finished(struct kiln_resize_axis across, struct kiln_resize_axis down,
                        struct kiln_shape input, struct kiln_shape output)
{
    return across.outputs == output.width && down.outputs == output.height &&
           input.channels == output.channels;
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    struct kiln_shape input = step->drawn;
    struct kiln_resize_geometry geometry = kiln_resize_geometry_of(step->args, step->input);
    struct kiln_shape output = step->output;
    struct kiln_resize_axis across = axis_of(step->args, input.width, geometry.across);
    struct kiln_resize_axis down = axis_of(step->args, input.height, geometry.down);
    struct kiln_op_cost total = kiln_resize_passes_cost(input, across, down);
    total.work_ns = KILN_MAX(kiln_pass_ns(input), kiln_pass_ns(output));
    struct kiln_shape scaled = {across.outputs, down.outputs, input.channels, input.depth};
    if (!is_finished(across, down, input, output))
        total.scratch_bytes +=
            kiln_shape_bytes(scaled) + kiln_channels_copy_bytes(scaled, output.channels);
    if (is_smart(step->args))
        kiln_smart_add_cost(input, &total);
    return total;
}

/* Scaling keeps the image's outer edge in place, which is half a pixel before the first centre. */
static bool map(const struct kiln_op_plan *step, struct kiln_shape output, struct kiln_map *out)
{
    (void)output;
    struct kiln_resize_geometry geometry = kiln_resize_geometry_of(step->args, step->input);
    double x = (double)geometry.across.scaled / step->input.width;
    double y = (double)geometry.down.scaled / step->input.height;
    *out = kiln_map_axes(x, (x - 1) / 2 - (double)geometry.across.frame_start, y,
                         (y - 1) / 2 - (double)geometry.down.frame_start);
    return true;
}

/* The decoder shrinks with a box filter. So it must leave the real filter a factor of at least 1.5
 * to do after one halving, and of 2 after more. Photos then stay above 38 dB from the exact result.
 */
static uint32_t max_shrink_on_load(const void *arguments, struct kiln_shape input)
{
    const struct kiln_resize_args *args = arguments;
    if (!args->antialias || args->filter == KILN_FILTER_NEAREST)
        return 0;
    struct kiln_resize_geometry geometry = kiln_resize_geometry_of(args, input);
    uint32_t halvings = 0;
    for (uint64_t factor = 3; input.width >= factor * geometry.across.scaled &&
                              input.height >= factor * geometry.down.scaled;
         factor = 4U << halvings)
        halvings++;
    return is_smart(args) ? KILN_MIN(halvings, kiln_smart_max_shrink_on_load(input)) : halvings;
}

static bool only_moves_pixels(const void *arguments)
{
    const struct kiln_resize_args *args = arguments;
    return args->fit != KILN_FIT_PAD;
}

static bool scaled_size(const struct kiln_op_plan *step, enum kiln_part part,
                        struct kiln_shape *size)
{
    (void)part;
    struct kiln_resize_geometry geometry = kiln_resize_geometry_of(step->args, step->input);
    size->width = (uint32_t)KILN_MIN(geometry.across.scaled, UINT32_MAX);
    size->height = (uint32_t)KILN_MIN(geometry.down.scaled, UINT32_MAX);
    return true;
}

static double focus_of(struct kiln_slide frame)
{
    return 0.5 + (frame.place - 0.5) * (1 - frame.length);
}

/* The same arguments, with a focus in place of the gravity. */
static enum kiln_status resolve(const struct kiln_op_run *run, struct kiln_bytes *block,
                                struct kiln_error *err)
{
    const struct kiln_smart_state *state = run->state;
    struct kiln_resize_geometry geometry =
        kiln_resize_geometry_of(run->args, kiln_planned_input(run));
    struct kiln_slide across = {(double)geometry.across.frame / (double)geometry.across.scaled};
    struct kiln_slide down = {(double)geometry.down.frame / (double)geometry.down.scaled};
    if (kiln_saliency_place(&state->thumbnail, &across, &down, err) != KILN_OK)
        return err->status;
    struct kiln_resize_args *args = (struct kiln_resize_args *)block->data;
    *args = *(const struct kiln_resize_args *)run->args;
    args->gravity = KILN_UNSET;
    char focus[64];
    (void)snprintf(focus, sizeof focus, "%.17g,%.17g", focus_of(across), focus_of(down));
    return kiln_args_set(kiln_op_resize.params, block, "focus", focus, err);
}

static struct kiln_image apply_to_region(const struct kiln_op_run *run,
                                         const struct kiln_window *region)
{
    const struct kiln_resize_args *args = run->args;
    struct kiln_image image = run->input;
    struct kiln_resize_geometry geometry = kiln_resize_geometry_of(args, kiln_planned_input(run));
    int64_t left = geometry.across.frame_start;
    int64_t top = geometry.down.frame_start;
    if (geometry.across.scaled != image.shape.width || geometry.down.scaled != image.shape.height) {
        struct kiln_resize_axis across = axis_of(args, image.shape.width, geometry.across);
        struct kiln_resize_axis down = axis_of(args, image.shape.height, geometry.down);
        kiln_resize_allow_for_shrinkage(&run->shrinkage, &across, &down);
        if (is_finished(across, down, image.shape, run->output))
            return kiln_resize_region(run->stream, image, across, down, region);
        image = kiln_resize_passes(run->stream, image, across, down);
        /* The passes have cropped already, and leave only the padding. */
        left = KILN_MIN(left, 0);
        top = KILN_MIN(top, 0);
    }
    struct kiln_window frame = {(int32_t)left + region->x, (int32_t)top + region->y, region->width,
                                region->height, args->background.color};
    image = kiln_image_with_channels(run->stream, image, run->output.channels);
    return kiln_image_window(run->stream, image, &frame);
}

static struct kiln_image apply(const struct kiln_op_run *run)
{
    return apply_to_region(run, &(struct kiln_window){0, 0, run->output.width, run->output.height});
}

static const struct kiln_known_answer answers[] = {
    {"resize u8 rgb", "resize width=29", 3, KILN_U8, 0xdd6cbda3af45d237},
    {"resize s16 rgba", "resize width=90 height=21 fit=pad filter=cubic", 4, KILN_S16,
     0xc310bebe5fafb162},
    {"resize f32 grey", "resize width=11 height=99 fit=fill filter=linear", 1, KILN_F32,
     0x7fdc6344dc90ca2a},
    {"resize smart", "resize width=12 height=30 fit=cover gravity=smart", 3, KILN_U8,
     0xacefce0bca0b7513},
};

const struct kiln_op kiln_op_resize = {
    .name = "resize",
    .summary = "Shrinks or enlarges the image.",
    .details =
        "Set the size in one of three ways: with `width` and `height`, with `scale`, or with "
        "`shorter` and `longer`. Either member of a pair also works alone. If you give both "
        "`width` and `height`, `fit` decides the result:\n\n"
        "| `fit` | Result |\n"
        "| --- | --- |\n"
        "| `inside` | The image fits within that size, and keeps its aspect ratio |\n"
        "| `cover` | The image covers that size, and the excess is cropped |\n"
        "| `fill` | The image is stretched to that size |\n"
        "| `pad` | The image fits within that size, and the rest is filled with `background` |\n\n"
        "A side that is computed from the aspect ratio is rounded to the nearest pixel, and is at "
        "least 1. With `shorter` it is rounded down, to match torchvision's `Resize`, whose "
        "`max_size` is `longer`. With `enlarge=false`, no side is scaled up: `cover` crops only "
        "what is too large, and `pad` still pads to the full size.\n\n" KILN_SMART_DETAILS
        " If two regions score almost the same, devices may choose differently unless you set "
        "`exact=true`.\n\n"
        "Only `fit=pad` uses the background. " KILN_BACKGROUND_DETAILS "\n\n"
        "Colours are weighted by alpha, so transparent pixels do not bleed into their neighbours. "
        "`antialias` chooses between two conventions:\n\n"
        "| | `antialias=true`, as in Pillow | `antialias=false`, as in OpenCV |\n"
        "| --- | --- | --- |\n"
        "| Filter width | Grows as the image shrinks | Fixed |\n"
        "| Pixels beyond the edge | Ignored | Copies of the edge |\n"
        "| `lanczos` | 3 lobes | 4 lobes |\n"
        "| `cubic` | a = -0.5 | a = -0.75 |\n"
        "| `nearest` | Samples at the pixel's centre | Samples at its top left corner |\n\n"
        "With antialiasing, `lanczos`, `cubic` and `linear` are within one level of Pillow, except "
        "where Pillow's 8-bit arithmetic clips an overshoot or rounds translucent colours. `area` "
        "always averages the exact overlap. In `f32`, `lanczos` and `cubic` can give values "
        "outside 0 to 1, and NaN and infinity spread as far as the filter reaches.",
    .params = KILN_PARAMS(params),
    .check = kiln_resize_check,
    .plan = plan,
    .cost = cost,
    .map = map,
    .only_moves_pixels = only_moves_pixels,
    .max_shrink_on_load = max_shrink_on_load,
    .scaled_size = scaled_size,
    .state_bytes = sizeof(struct kiln_smart_state),
    .measures = is_smart,
    .measure = kiln_smart_measure,
    .resolve = resolve,
    .becomes = &kiln_op_resize,
    .apply = apply,
    .apply_to_region = apply_to_region,
    .answers = KILN_ANSWERS(answers),
};
