#include "core/ops/filter/canny.h"

#include <math.h>

#include "core/image/transform.h"
#include "kernels/canny/canny.h"

static const struct kiln_param params[] = {KILN_CANNY_PARAMS(0)};

static void launch_on_gpu(struct kiln_stream *stream, struct kiln_launch launch,
                          struct kiln_image edges)
{
    struct kiln_buffer *labels =
        kiln_stream_buffer(stream, kiln_shape_bytes(edges.shape) * sizeof(uint32_t));
    launch.kernel = &kiln_kernel_classify_edges;
    launch.threads[0] = kiln_stride_bytes(edges.shape) / 4;
    launch.threads[1] = (uint32_t)kiln_div_up(edges.shape.height, KILN_CANNY_ROWS_PER_THREAD);
    launch.buffers[2].buffer = labels;
    kiln_stream_launch(stream, &launch);

    struct kiln_launch hysteresis = {
        .kernel = &kiln_kernel_link_edges,
        .threads = {launch.threads[0], edges.shape.height},
        .params = launch.params,
        .params_bytes = launch.params_bytes,
        .buffers = {{edges.buffer}, {labels}},
    };
    kiln_stream_launch(stream, &hysteresis);
    hysteresis.kernel = &kiln_kernel_keep_edges;
    kiln_stream_launch(stream, &hysteresis);
    kiln_stream_release(stream, labels);
}

struct kiln_image kiln_canny(struct kiln_stream *stream, struct kiln_image image,
                             const struct kiln_canny_args *args)
{
    struct kiln_image gray = kiln_image_convert(stream, image, 1, KILN_U8, NULL);
    struct kiln_image edges = kiln_image_create(stream, gray.shape);
    struct kiln_canny_params canny = {
        .shape = gray.shape,
        .low = (int32_t)fmin(fmin(args->low, args->high), KILN_MAX_GRADIENT),
        .high = (int32_t)fmin(fmax(args->low, args->high), KILN_MAX_GRADIENT),
    };
    struct kiln_launch launch = {
        .kernel = &kiln_kernel_find_edges,
        .params = &canny,
        .params_bytes = sizeof canny,
        .buffers = {{gray.buffer, .sampled = true}, {edges.buffer}},
        .cpu_scratch_bytes = kiln_find_edges_scratch_bytes(gray.shape),
    };
    if (kiln_stream_device(stream)->runs_gpu_kernels)
        launch_on_gpu(stream, launch, edges);
    else
        kiln_stream_launch(stream, &launch);
    if (gray.buffer != image.buffer)
        kiln_stream_release(stream, gray.buffer);
    return edges;
}

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    output->channels = 1;
    output->depth = KILN_U8;
    struct kiln_limits limits = {.max_pixels = KILN_MAX_CANNY_PIXELS, .max_side = KILN_MAX_SIDE};
    return kiln_limits_check(&limits, step->input.width, step->input.height, "The image for canny",
                             err);
}

struct kiln_op_cost kiln_canny_cost(const struct kiln_op_plan *step)
{
    /* Scratch memory holds the grey image, and for each pixel a label (GPU) or a stack entry
     * (CPU). */
    return (struct kiln_op_cost){
        .work_ns = kiln_pass_ns(step->input),
        .scratch_bytes = kiln_shape_pixels(step->input) * (1 + sizeof(uint32_t)),
    };
}

static struct kiln_image apply(const struct kiln_op_run *run)
{
    return kiln_canny(run->stream, run->input, run->args);
}

static const struct kiln_known_answer answers[] = {
    {"canny u16 rgb", "canny low=30 high=600", 3, KILN_U16, 0x75119329255c4988},
};

const struct kiln_op kiln_op_canny = {
    .name = "canny",
    .summary = "Finds edges with the Canny detector.",
    .details =
        "The result is 8-bit grey: 255 on edges, and 0 elsewhere. It equals OpenCV's `Canny` on "
        "the grey image, with a 3x3 Sobel filter and the gradient |dx| + |dy|. If `low` is above "
        "`high`, they are swapped. A JPEG, WebP or AVIF input gives a PNG by default.\n\n"
        "Alpha is ignored. Other depths are scaled to 8 bits first, so the thresholds mean the "
        "same at every depth. `f32` values are clamped to the range 0 to 1, and NaN is black.",
    .params = KILN_PARAMS(params),
    .plan = plan,
    .cost = kiln_canny_cost,
    .gives_two_levels = true,
    .apply = apply,
    .answers = KILN_ANSWERS(answers),
    .band_rule = KILN_BAND_WHOLE,
};
