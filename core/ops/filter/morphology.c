/* Each shape is a union of rectangles about one centre, which get wider as they get lower. A pass
 * can triple a window's width or height, so a rectangle takes a few passes, and an ellipse about
 * two for each step of its outline. */
#include "kernels/morphology/morphology.h"

#include <math.h>

#include "core/ops/op.h"

enum morphology_kind {
    ERODE,
    DILATE,
    OPEN,
    CLOSE,
    GRADIENT,
    TOPHAT,
    BLACKHAT
};
enum morphology_shape {
    RECT,
    ELLIPSE,
    CROSS
};

static const char *const kinds[] = {"erode",    "dilate", "open",     "close",
                                    "gradient", "tophat", "blackhat", NULL};
static const char *const shapes[] = {"rect", "ellipse", "cross", NULL};

struct morphology_args {
    int32_t kind, size, shape;
};

static const struct kiln_param params[] = {
    {.name = "kind",
     .help = "The operation to apply",
     .type = KILN_PARAM_CHOICE,
     .choices = kinds,
     .default_value = OPEN,
     .offset = offsetof(struct morphology_args, kind)},
    {.name = "size",
     .help = "Width and height of the window",
     .type = KILN_PARAM_INT,
     .min = 1,
     .max = 501,
     .default_value = 3,
     .offset = offsetof(struct morphology_args, size)},
    {.name = "shape",
     .help = "Shape of the window",
     .type = KILN_PARAM_CHOICE,
     .choices = shapes,
     .default_value = RECT,
     .offset = offsetof(struct morphology_args, shape)},
};

/* How far a window reaches from its centre along one axis. */
struct window_reach {
    uint32_t before, after;
};

/* A window of even size has one pixel less after its centre. */
static struct window_reach reach_of(const struct morphology_args *args, uint32_t radius)
{
    return (struct window_reach){radius, KILN_MIN(radius, (uint32_t)(args->size - 1) / 2)};
}

static struct window_reach reach_between(struct window_reach near, struct window_reach far)
{
    return (struct window_reach){far.before - near.before, far.after - near.after};
}

/* Of the shape's row at this distance from the centre. */
static uint32_t row_radius(const struct morphology_args *args, uint32_t distance)
{
    uint32_t radius = (uint32_t)args->size / 2;
    if (args->shape == ELLIPSE)
        return (uint32_t)lrint(sqrt(radius * radius - distance * distance));
    return args->shape == RECT || distance == 0 ? radius : 0;
}

/* One erosion or dilation on its way. Without a stream, it only counts its passes. */
struct sweep {
    struct kiln_stream *stream;
    bool takes_least;
    struct kiln_image input;
    struct kiln_buffer *rows;   /* the extremes along rows, as wide as the latest rectangle */
    struct kiln_buffer *result; /* of the rectangles so far, each less the latest one's height */
    uint32_t passes;
};

/* Replaces `result` if the pass is vertical, and else `rows`. */
static void run_pass(struct sweep *sweep, bool is_vertical, struct window_reach step,
                     struct kiln_buffer *other)
{
    sweep->passes++;
    if (!sweep->stream)
        return;
    struct kiln_shape shape = sweep->input.shape;
    struct kiln_buffer **image = is_vertical ? &sweep->result : &sweep->rows;
    struct kiln_buffer *source = *image;
    *image = kiln_image_create(sweep->stream, shape).buffer;
    struct kiln_extreme_params p = {shape, step.before, step.after, is_vertical,
                                    sweep->takes_least};
    kiln_stream_launch(sweep->stream, &(struct kiln_launch){
                                          .kernel = &kiln_kernel_take_extreme,
                                          .threads = {kiln_stride_bytes(shape) / 4, shape.height},
                                          .params = &p,
                                          .params_bytes = sizeof p,
                                          .buffers = {{source}, {other ? other : source}, {*image}},
                                          .cpu_scratch_bytes = kiln_extreme_scratch_bytes(
                                              shape, KILN_MAX(step.before, step.after)),
                                      });
    if (source != sweep->input.buffer && source != sweep->rows && source != sweep->result)
        kiln_stream_release(sweep->stream, source);
}

/* Grows a window, by steps that leave no gap in it. The last also takes in `other`, if given. */
static void grow(struct sweep *sweep, bool is_vertical, struct window_reach from,
                 struct window_reach to, struct kiln_buffer *other)
{
    while (from.before < to.before || from.after < to.after) {
        uint32_t length = from.before + from.after + 1;
        struct window_reach step = {KILN_MIN(to.before - from.before, length),
                                    KILN_MIN(to.after - from.after, length)};
        from.before += step.before;
        from.after += step.after;
        bool is_last = from.before == to.before && from.after == to.after;
        run_pass(sweep, is_vertical, step, is_last ? other : NULL);
    }
}

/* From the tallest rectangle to the widest. As in Horner's rule, the height that they have in
 * common is added once, for all of them. */
static void run_sweep(struct sweep *sweep, const struct morphology_args *args)
{
    const struct window_reach none = {0, 0};
    uint32_t radius = (uint32_t)args->size / 2;
    struct window_reach across = reach_of(args, row_radius(args, radius));
    struct window_reach down = reach_of(args, radius);
    sweep->rows = sweep->input.buffer;
    grow(sweep, false, none, across, NULL);
    sweep->result = sweep->rows;
    for (uint32_t distance = radius; distance-- > 0;) {
        struct window_reach wider = reach_of(args, row_radius(args, distance));
        struct window_reach lower = reach_of(args, distance);
        if (wider.before == across.before)
            continue;
        grow(sweep, false, across, wider, NULL);
        grow(sweep, true, none, reach_between(lower, down), sweep->rows);
        across = wider;
        down = lower;
    }
    sweep->rows = NULL;
    grow(sweep, true, none, down, NULL);
    if (radius == 0)
        run_pass(sweep, true, none, NULL);
}

/* Always a new image. */
static struct kiln_image extremes(const struct kiln_op_run *run, struct kiln_image image,
                                  bool takes_least)
{
    uint64_t mark = kiln_stream_mark(run->stream);
    struct sweep sweep = {run->stream, takes_least, image};
    run_sweep(&sweep, run->args);
    kiln_stream_release_since(run->stream, mark, sweep.result);
    return (struct kiln_image){image.shape, sweep.result};
}

static struct kiln_image open_or_close(const struct kiln_op_run *run, bool opens)
{
    struct kiln_image first = extremes(run, run->input, opens);
    struct kiln_image result = extremes(run, first, !opens);
    kiln_stream_release(run->stream, first.buffer);
    return result;
}

static struct kiln_image difference(const struct kiln_op_run *run, struct kiln_image from,
                                    struct kiln_image less)
{
    struct kiln_difference_params p = {from.shape};
    struct kiln_image result = kiln_image_create(run->stream, p.shape);
    kiln_stream_launch(
        run->stream,
        &(struct kiln_launch){
            .kernel = &kiln_kernel_take_difference,
            .threads = {p.shape.width * p.shape.channels, p.shape.height},
            .params = &p,
            .params_bytes = sizeof p,
            .buffers = {{from.buffer}, {less.buffer}, {run->input.buffer}, {result.buffer}},
        });
    return result;
}

static struct kiln_image apply(const struct kiln_op_run *run)
{
    int32_t kind = ((const struct morphology_args *)run->args)->kind;
    if (kind == ERODE || kind == DILATE)
        return extremes(run, run->input, kind == ERODE);
    if (kind == OPEN || kind == CLOSE)
        return open_or_close(run, kind == OPEN);
    if (kind == TOPHAT)
        return difference(run, run->input, open_or_close(run, true));
    if (kind == BLACKHAT)
        return difference(run, open_or_close(run, false), run->input);
    struct kiln_image dilated = extremes(run, run->input, false);
    return difference(run, dilated, extremes(run, run->input, true));
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    const struct morphology_args *args = step->args;
    const uint64_t row_ns = 60;
    struct sweep counted = {0};
    run_sweep(&counted, args);
    uint64_t sweeps = args->kind == ERODE || args->kind == DILATE ? 1 : 2;
    uint64_t bytes = kiln_shape_bytes(step->input);
    return (struct kiln_op_cost){
        .work_ns = bytes + sweeps * counted.passes * (bytes / 4 + step->input.height * row_ns),
        .scratch_bytes = bytes * (sweeps + (args->shape != RECT)) +
                         kiln_extreme_scratch_bytes(step->input, (uint32_t)args->size),
    };
}

static const struct kiln_known_answer answers[] = {
    {"tophat u8 rgba", "morphology kind=tophat size=6 shape=ellipse", 4, KILN_U8,
     0xbc6998963e4feda9},
    {"erode f32 grey", "morphology kind=erode size=5", 1, KILN_F32, 0xec5f5dc1db38a8ed},
};

const struct kiln_op kiln_op_morphology = {
    .name = "morphology",
    .summary = "Shrinks or grows light areas, to remove specks, close gaps or remove a background.",
    .details = "Each `kind` works on the window around each pixel:\n\n"
               "| `kind` | Result |\n"
               "| --- | --- |\n"
               "| `erode` | The minimum of the window |\n"
               "| `dilate` | The maximum of the window |\n"
               "| `open` | Erosion and then dilation, which removes small light spots |\n"
               "| `close` | Dilation and then erosion, which removes small dark spots |\n"
               "| `gradient` | The dilation minus the erosion, which leaves outlines |\n"
               "| `tophat` | The image minus its opening, which leaves small light objects |\n"
               "| `blackhat` | The closing minus the image, which leaves small dark objects |\n\n"
               "The result equals OpenCV's `morphologyEx` with `getStructuringElement`. Pixels "
               "outside the image are ignored, and so is NaN unless it fills the window. A window "
               "of even `size` extends one pixel further up and left, so `open` and `close` then "
               "shift the image by a pixel.\n\n"
               "Each channel, including alpha, is filtered separately. The last three kinds keep "
               "the image's alpha instead, and are clipped at integer depths. A large `ellipse` is "
               "much slower than a large `rect` or `cross`.",
    .params = KILN_PARAMS(params),
    .cost = cost,
    .apply = apply,
    .answers = KILN_ANSWERS(answers),
};
