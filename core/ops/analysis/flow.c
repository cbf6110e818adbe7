#include <math.h>

#include "core/codecs/npy.h"
#include "core/ops/analysis/flow_field.h"
#include "core/ops/op.h"
#include "kernels/flow/result.h"

enum {
    MAX_FULL_PIXELS = 400000, /* of frames that are not halved by default */
    LEVEL_NS_PER_PIXEL = 500, /* of the finest level, for noise, in which no guess is skipped */
};

struct flow_args {
    int32_t resolution; /* the number of halvings */
    double max_motion;
};

static const char *const resolutions[] = {"full", "half", "quarter", NULL};

static const struct kiln_param params[] = {
    {.name = "resolution",
     .help = "The resolution at which motion is computed. Default: full up to 400,000 pixels, and "
             "half above that",
     .type = KILN_PARAM_CHOICE,
     .presence = KILN_PARAM_OPTIONAL,
     .choices = resolutions,
     .offset = offsetof(struct flow_args, resolution)},
    {.name = "max_motion",
     .help = "With `draw`, the motion in pixels that gets full colour. Default: close to the "
             "largest motion, and at least 1",
     .type = KILN_PARAM_FLOAT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = 0.01,
     .max = KILN_MAX_SIDE,
     .offset = offsetof(struct flow_args, max_motion)},
};

static uint32_t halvings_of(const struct flow_args *args, struct kiln_shape frame)
{
    if (args->resolution != KILN_UNSET)
        return (uint32_t)args->resolution;
    return kiln_shape_pixels(frame) > MAX_FULL_PIXELS;
}

static uint64_t array_bytes(struct kiln_shape frame)
{
    return kiln_shape_pixels(frame) * sizeof(struct kiln_flow_motion);
}

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    (void)output;
    if (kiln_part_check_size(step, KILN_PART_NEXT, err) != KILN_OK)
        return err->status;
    struct kiln_limits limits = {KILN_MAX_FLOW_PIXELS, KILN_MAX_SIDE};
    return kiln_limits_check(&limits, step->input.width, step->input.height, "A frame", err);
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    struct kiln_shape next = step->parts[KILN_PART_NEXT];
    uint32_t halvings = halvings_of(step->args, step->input);
    uint64_t level_pixels = kiln_flow_level_at(step->input, halvings).plane;
    return (struct kiln_op_cost){
        .work_ns =
            kiln_pass_ns(step->input) + kiln_pass_ns(next) + level_pixels * LEVEL_NS_PER_PIXEL,
        .scratch_bytes = kiln_gray_copy_bytes(step->input) + kiln_gray_copy_bytes(next) +
                         kiln_flow_field_bytes(step->input, halvings),
        .report_bytes = KILN_NPY_HEADER_BYTES + array_bytes(step->input),
    };
}

/* Returns the field, and says how to enlarge it. */
static struct kiln_buffer *find_field(const struct kiln_op_run *run,
                                      struct kiln_flow_result_params *p)
{
    const struct flow_args *args = run->args;
    struct kiln_shape frame = run->input.shape;
    uint32_t halvings = halvings_of(args, frame);
    *p = (struct kiln_flow_result_params){
        .level = kiln_flow_level_at(frame, halvings),
        .picture = {frame.width, frame.height, 3, KILN_U8},
        .zoom = (float)(1U << halvings),
        .max_motion = isnan(args->max_motion) ? 0 : (float)args->max_motion,
    };
    struct kiln_image first = kiln_image_gray(run->stream, run->input);
    struct kiln_image next = kiln_image_gray(run->stream, run->parts[KILN_PART_NEXT]);
    return kiln_flow_field_find(run->stream, first, next, halvings);
}

static struct kiln_launch launch_over_picture(const struct kiln_kernel *kernel,
                                              const struct kiln_flow_result_params *p,
                                              struct kiln_buffer *field, struct kiln_buffer *second)
{
    return (struct kiln_launch){.kernel = kernel,
                                .threads = {p->picture.width, p->picture.height},
                                .params = p,
                                .params_bytes = sizeof *p,
                                .buffers = {{field}, {second}},
                                .cpu_scratch_bytes = kiln_flow_result_scratch_bytes(p)};
}

static struct kiln_span write_array(const struct kiln_op_run *run, struct kiln_bytes *head)
{
    struct kiln_flow_result_params p;
    struct kiln_buffer *field = find_field(run, &p);
    uint64_t bytes = array_bytes(p.picture);
    struct kiln_buffer *motions = kiln_stream_buffer(run->stream, bytes);
    struct kiln_launch launch = launch_over_picture(&kiln_kernel_flow_expand, &p, field, motions);
    kiln_stream_launch(run->stream, &launch);
    kiln_npy_write_header(head, "f4", (const uint32_t[]){p.picture.height, p.picture.width, 2}, 3);
    return (struct kiln_span){kiln_stream_download(run->stream, motions, 0, bytes), bytes};
}

static struct kiln_image draw(const struct kiln_op_run *run, struct kiln_image canvas)
{
    (void)canvas;
    struct kiln_flow_result_params p;
    struct kiln_buffer *field = find_field(run, &p);
    struct kiln_buffer *reading = kiln_stream_buffer(run->stream, sizeof(float));
    if (p.max_motion == 0)
        kiln_stream_launch(run->stream, &(struct kiln_launch){.kernel = &kiln_kernel_flow_gauge,
                                                              .threads = {KILN_GAUGE_PROBES},
                                                              .params = &p,
                                                              .params_bytes = sizeof p,
                                                              .buffers = {{field}, {reading}}});
    struct kiln_image picture = kiln_image_create(run->stream, p.picture);
    struct kiln_launch launch = launch_over_picture(&kiln_kernel_flow_paint, &p, field, reading);
    launch.buffers[2].buffer = picture.buffer;
    kiln_stream_launch(run->stream, &launch);
    return picture;
}

static const struct kiln_known_answer answers[] = {
    {"flow u16 rgb", "flow resolution=half", 3, KILN_U16, 0xae3d2a33bebef311, .paired = true},
    {"flow drawn", "flow", 1, KILN_U8, 0xa8d7c6b4eefe9642, .paired = true, .draw = true},
};

const struct kiln_op kiln_op_flow = {
    .name = "flow",
    .summary = "Computes how every pixel moves between two frames (dense optical flow).",
    .details = "Send the second frame as the part `next`, with the same size as the image. The "
               "reply is an `f32` npy array of height x width x 2. As in OpenCV, the pixel at (x, "
               "y) moves to `(x + flow[y, x, 0], y + flow[y, x, 1])`. It must be the last step.\n\n"
               "The method is dense inverse search with variational refinement, and it tolerates "
               "changes in brightness and contrast. A pixel that has no texture, becomes hidden or "
               "leaves the frame gets the motion of its neighbours. A small object that moves much "
               "farther than its own size is missed. A lower `resolution` takes less time and "
               "memory, but blurs the outlines of moving objects.\n\n"
               "The frames are converted to grey, and may differ in depth and channels. Their "
               "values may have any range. Alpha is "
               "ignored, and NaN is black. Every value in the result is finite. A frame may have "
               "up to 100 megapixels.\n\n"
               "`draw=true` returns a picture in which hue shows the direction: red is right, "
               "yellow-green is down, cyan is left and violet is up. White means no motion.",
    .params = KILN_PARAMS(params),
    .required_parts = KILN_PART_BIT(KILN_PART_NEXT),
    .plan = plan,
    .cost = cost,
    .reads_luma = true,
    .write = write_array,
    .format = KILN_FORMAT_NPY,
    .plots_each_pixel = true,
    .draw = draw,
    .answers = KILN_ANSWERS(answers),
};
