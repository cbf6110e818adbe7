#include <math.h>

#include "core/ops/color/layer.h"
#include "core/ops/geometry/resize_passes.h"

struct overlay_args {
    struct kiln_placing placing;
    double scale;
    double opacity;
};

static const struct kiln_param params[] = {
    KILN_PLACING_PARAMS(offsetof(struct overlay_args, placing)),
    {.name = "scale",
     .help = "Width of the overlay, as a fraction of the image's width. Default: its own size",
     .type = KILN_PARAM_FLOAT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = 1e-6,
     .max = 10,
     .offset = offsetof(struct overlay_args, scale)},
    {.name = "opacity",
     .help = "Multiplies the overlay's alpha",
     .type = KILN_PARAM_FLOAT,
     .min = 0,
     .max = 1,
     .default_value = 1,
     .offset = offsetof(struct overlay_args, opacity)},
};

static enum kiln_status check(const void *arguments, struct kiln_error *err)
{
    const struct overlay_args *args = arguments;
    return kiln_placing_check(&args->placing, err);
}

/* A height beyond 32 bits saturates, and so fails the limits. */
static struct kiln_shape scaled_shape(const struct overlay_args *args, struct kiln_shape layer,
                                      struct kiln_shape base)
{
    if (isnan(args->scale))
        return layer;
    double width = fmax(round(base.width * args->scale), 1);
    double height = fmin(fmax(round(layer.height * width / layer.width), 1), UINT32_MAX);
    return (struct kiln_shape){(uint32_t)width, (uint32_t)height, layer.channels, layer.depth};
}

static bool scaled_size(const struct kiln_op_plan *step, enum kiln_part part,
                        struct kiln_shape *size)
{
    *size = scaled_shape(step->args, step->parts[KILN_PART_OVERLAY], step->input);
    return part == KILN_PART_OVERLAY;
}

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    struct kiln_shape layer = scaled_shape(step->args, step->parts[KILN_PART_OVERLAY], step->input);
    if (output->channels < 3 && layer.channels >= 3)
        output->channels += 2;
    return kiln_limits_check(step->limits, layer.width, layer.height, "The scaled overlay", err);
}

/* Scaling and converting can multiply the layer's bytes, so only what shows is made. */
struct layout {
    struct kiln_layer_placing placement;
    bool shows, is_scaled;
    struct kiln_resize_axis across, down;
};

static struct kiln_resize_axis axis_of(uint32_t inputs, uint32_t scaled, int32_t first,
                                       uint32_t count)
{
    return kiln_resize_axis_part(kiln_resize_whole_axis(inputs, scaled, KILN_FILTER_LANCZOS), first,
                                 count);
}

static struct layout layout_of(const struct overlay_args *args, struct kiln_shape layer,
                               struct kiln_shape base)
{
    struct kiln_shape scaled = scaled_shape(args, layer, base);
    struct kiln_layer_placing placement = kiln_place(&args->placing, scaled, base);
    struct kiln_window visible = placement.visible;
    return (struct layout){
        .placement = placement,
        .shows = visible.width > 0 && visible.height > 0,
        .is_scaled = scaled.width != layer.width,
        .across = axis_of(layer.width, scaled.width, visible.x, visible.width),
        .down = axis_of(layer.height, scaled.height, visible.y, visible.height),
    };
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    struct kiln_shape base = step->output;
    struct kiln_shape layer = step->parts[KILN_PART_OVERLAY];
    struct layout layout = layout_of(step->args, layer, base);
    if (!layout.shows)
        return (struct kiln_op_cost){kiln_pass_ns(base)};
    struct kiln_shape cut = {layout.across.outputs, layout.down.outputs, layer.channels,
                             layer.depth};
    struct kiln_op_cost total = kiln_layer_cost(step, cut, &layout.placement);
    total.scratch_bytes += kiln_shape_bytes(cut);
    if (layout.is_scaled) {
        struct kiln_op_cost scaling = kiln_resize_passes_cost(layer, layout.across, layout.down);
        total.work_ns += scaling.work_ns + kiln_pass_ns(layer);
        total.scratch_bytes += scaling.scratch_bytes;
        total.table_bytes += scaling.table_bytes;
    }
    return total;
}

static struct kiln_image apply(const struct kiln_op_run *run)
{
    const struct overlay_args *args = run->args;
    struct kiln_image layer = run->parts[KILN_PART_OVERLAY];
    struct layout layout = layout_of(args, layer.shape, run->output);
    struct kiln_image visible = {0};
    if (layout.shows && layout.is_scaled)
        visible = kiln_resize_passes(run->stream, layer, layout.across, layout.down);
    else if (layout.shows)
        visible = kiln_image_window(run->stream, layer, &layout.placement.visible);
    return kiln_layer_apply(run, visible, &layout.placement, args->opacity);
}

static const struct kiln_known_answer answers[] = {
    {"overlay tiled", "overlay scale=0.3 tile=true margin=4 gravity=southeast opacity=0.7", 4,
     KILN_U8, 0x3f1222d78da26a1d, .paired = true},
};

const struct kiln_op kiln_op_overlay = {
    .name = "overlay",
    .summary = "Draws a second image over the image, such as a watermark.",
    .details =
        "Send the second image as the part `overlay`. " KILN_PLACING_DETAILS "\n\n"
        "The overlay is converted to the image's colour space, and blended by its alpha. `scale` "
        "resizes it with the defaults of `resize`. The result keeps the image's size and depth, "
        "and has alpha only if the image does. A colour overlay turns a grey image into RGB. An "
        "`f32` alpha is clamped to the range 0 to 1, and NaN is transparent.",
    .params = KILN_PARAMS(params),
    .required_parts = KILN_PART_BIT(KILN_PART_OVERLAY),
    .check = check,
    .plan = plan,
    .scaled_size = scaled_size,
    .cost = cost,
    .apply = apply,
    .answers = KILN_ANSWERS(answers),
    .band_rule = KILN_BAND_SPARED,
};
