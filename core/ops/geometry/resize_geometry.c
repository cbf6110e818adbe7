#include "core/ops/geometry/resize_geometry.h"

#include <math.h>

#include "core/ops/geometry/background.h"
#include "core/ops/geometry/gravity.h"

struct size {
    uint64_t width, height;
};

static bool has_both_sides(const struct kiln_resize_args *args)
{
    return args->width != KILN_UNSET && args->height != KILN_UNSET;
}

static bool has_frame(const struct kiln_resize_args *args)
{
    return has_both_sides(args) && (args->fit == KILN_FIT_COVER || args->fit == KILN_FIT_PAD);
}

static enum kiln_status check_size(const struct kiln_resize_args *args, struct kiln_error *err)
{
    bool has_side = args->width != KILN_UNSET || args->height != KILN_UNSET;
    bool has_scale = !isnan(args->scale);
    const char *edge = args->shorter != KILN_UNSET  ? "shorter"
                       : args->longer != KILN_UNSET ? "longer"
                                                    : NULL;
    if (!has_side && !has_scale && !edge)
        return kiln_fail_param(
            err, "width", "resize needs a size. Give width, height, scale, shorter or longer.");
    if (has_side && has_scale)
        return kiln_fail_param(err, "scale", "Give either scale, or width and height, not both.");
    if (edge && (has_side || has_scale))
        return kiln_fail_param(err, edge, "Give either %s, or %s, not both.", edge,
                               has_scale ? "scale" : "width and height");
    if (edge && args->fit != KILN_FIT_INSIDE)
        return kiln_fail_param(
            err, "fit", "%s keeps the whole image. To use fit, give width and height instead.",
            edge);
    if (args->longer != KILN_UNSET && args->shorter > args->longer)
        return kiln_fail_param(err, "longer", "longer is %d, but must be at least shorter, %d.",
                               args->longer, args->shorter);
    return KILN_OK;
}

enum kiln_status kiln_resize_check(const void *arguments, struct kiln_error *err)
{
    const struct kiln_resize_args *args = arguments;
    if (check_size(args, err) != KILN_OK)
        return err->status;
    if (args->gravity != KILN_UNSET && args->focus.count)
        return kiln_fail_param(err, "focus", "Give either gravity or focus, not both.");
    const char *placing = args->focus.count ? "focus" : "gravity";
    if ((args->focus.count || args->gravity != KILN_UNSET) && !has_frame(args))
        return kiln_fail_param(err, placing,
                               "%s places the image in a frame. Give width, height, and fit=cover "
                               "or fit=pad with it.",
                               placing);
    if (args->gravity == KILN_GRAVITY_SMART && args->fit != KILN_FIT_COVER)
        return kiln_fail_param(
            err, "gravity",
            "gravity=smart chooses what to cut off, and fit=pad cuts off nothing. Use fit=cover.");
    return KILN_OK;
}

uint32_t kiln_resize_channels(const struct kiln_resize_args *args, struct kiln_shape input)
{
    bool pads = has_frame(args) && args->fit == KILN_FIT_PAD;
    return pads ? kiln_background_channels(args->background, input) : input.channels;
}

/* side * numerator / denominator, rounded half up, and at least one pixel. */
static uint64_t in_proportion(uint64_t side, uint64_t numerator, uint64_t denominator)
{
    return KILN_MAX((2 * side * numerator + denominator) / (2 * denominator), 1);
}

/* `shorter` truncates the other side, as torchvision's Resize does. With it, `longer` is that
 * transform's max_size. */
static struct size size_by_edges(const struct kiln_resize_args *args, struct kiln_shape input)
{
    uint64_t least = KILN_MIN(input.width, input.height);
    uint64_t most = KILN_MAX(input.width, input.height);
    uint64_t shorter = (uint64_t)args->shorter;
    uint64_t longer = (uint64_t)args->longer;
    if (args->shorter == KILN_UNSET) {
        shorter = in_proportion(least, longer, most);
    } else {
        uint64_t uncapped = shorter * most / least;
        if (args->longer == KILN_UNSET || uncapped <= longer)
            longer = uncapped;
        else
            shorter = KILN_MAX(longer * shorter / uncapped, 1);
    }
    return input.width <= input.height ? (struct size){shorter, longer}
                                       : (struct size){longer, shorter};
}

static struct size asked_size(const struct kiln_resize_args *args, struct kiln_shape input)
{
    if (!isnan(args->scale))
        return (struct size){(uint64_t)fmax(round(input.width * args->scale), 1),
                             (uint64_t)fmax(round(input.height * args->scale), 1)};
    if (args->shorter != KILN_UNSET || args->longer != KILN_UNSET)
        return size_by_edges(args, input);
    uint64_t width = (uint64_t)args->width;
    uint64_t height = (uint64_t)args->height;
    bool width_decides = args->height == KILN_UNSET;
    if (has_both_sides(args)) {
        if (args->fit == KILN_FIT_FILL)
            return (struct size){width, height};
        bool width_is_tighter = width * input.height <= height * input.width;
        width_decides = width_is_tighter != (args->fit == KILN_FIT_COVER);
    }
    if (width_decides)
        return (struct size){width, in_proportion(input.height, width, input.width)};
    return (struct size){in_proportion(input.width, height, input.height), height};
}

/* The smaller of the image and the frame lies in the larger: centred on `focus`, a fraction of the
 * larger, as nearly as it fits; or aligned, if that is NULL. */
static struct kiln_resize_span place(uint64_t scaled, uint64_t frame, enum kiln_alignment alignment,
                                     const double *focus)
{
    int64_t inner = (int64_t)KILN_MIN(scaled, frame);
    int64_t outer = (int64_t)KILN_MAX(scaled, frame);
    int64_t start = kiln_align(alignment, inner, outer);
    if (focus) {
        /* A half rounds down, so that a focus of 0.5 is the same as the centre. */
        start = (int64_t)ceil(*focus * (double)outer - (double)(inner + 1) / 2);
        start = KILN_CLAMP(start, 0, outer - inner);
    }
    return (struct kiln_resize_span){scaled, frame, frame <= scaled ? start : -start};
}

struct kiln_resize_geometry kiln_resize_geometry_of(const struct kiln_resize_args *args,
                                                    struct kiln_shape input)
{
    struct size scaled = asked_size(args, input);
    if (!args->enlarge)
        scaled = (struct size){KILN_MIN(scaled.width, input.width),
                               KILN_MIN(scaled.height, input.height)};
    struct size frame = scaled;
    if (has_frame(args))
        frame = (struct size){(uint64_t)args->width, (uint64_t)args->height};
    if (args->fit == KILN_FIT_COVER)
        frame = (struct size){KILN_MIN(frame.width, scaled.width),
                              KILN_MIN(frame.height, scaled.height)};

    int32_t gravity = args->gravity == KILN_UNSET ? KILN_GRAVITY_CENTER : args->gravity;
    const double *focus = args->focus.count ? kiln_numbers_values(&args->focus) : NULL;
    return (struct kiln_resize_geometry){
        place(scaled.width, frame.width, kiln_gravity_across(gravity), focus),
        place(scaled.height, frame.height, kiln_gravity_down(gravity), focus ? focus + 1 : NULL),
    };
}
