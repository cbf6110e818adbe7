#include "kernels/median/median.h"

#include "core/ops/op.h"

enum {
    /* A band's first window costs as much as half its size in rows, so bands grow with it. */
    MIN_BAND_ROWS = 32,
};

struct median_args {
    int32_t size;
};

static const struct kiln_param params[] = {
    {.name = "size",
     .help = "Width and height of the window, which must be odd",
     .type = KILN_PARAM_INT,
     .min = 1,
     .max = KILN_MEDIAN_MAX_SIZE,
     .default_value = 3,
     .offset = offsetof(struct median_args, size)},
};

static enum kiln_status check(const void *args, struct kiln_error *err)
{
    return kiln_param_check_odd("size", ((const struct median_args *)args)->size, err);
}

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    const struct median_args *args = step->args;
    if (output->depth == KILN_U8 || args->size <= KILN_MEDIAN_MAX_DEEP_SIZE)
        return KILN_OK;
    return kiln_fail_param(err, "size",
                           "size is %d, but a %s image allows at most %d. Lower it, or make the "
                           "image u8 with levels first.",
                           args->size, kiln_depth_name(output->depth), KILN_MEDIAN_MAX_DEEP_SIZE);
}

static struct kiln_median_params kernel_params(const struct median_args *args,
                                               struct kiln_shape shape)
{
    uint32_t size = (uint32_t)args->size;
    return (struct kiln_median_params){shape, size, KILN_MAX(size, MIN_BAND_ROWS)};
}

struct median_method {
    const struct kiln_kernel *kernel;
    uint32_t thread_rows;
    uint64_t scratch_bytes;
    uint64_t sample_ns;
};

static struct median_method method_for(const struct kiln_median_params *p)
{
    uint32_t height = p->shape.height;
    uint64_t bits = 8 * kiln_sample_bytes(p->shape.depth);
    if (p->size <= KILN_MEDIAN_MAX_NETWORK_SIZE)
        return (struct median_method){&kiln_kernel_median_network, height,
                                      kiln_median_network_scratch_bytes(p), bits / 2};
    if (p->shape.depth == KILN_U8)
        return (struct median_method){&kiln_kernel_median_slide,
                                      (uint32_t)kiln_div_up(height, p->band_rows),
                                      kiln_median_slide_scratch_bytes(p), 30};
    /* Only a GPU's work grows with the area. Counting it keeps the largest job's launch short. */
    return (struct median_method){&kiln_kernel_median_deep, height,
                                  kiln_median_deep_scratch_bytes(),
                                  60 + bits * p->size * p->size / 20};
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    struct kiln_median_params p = kernel_params(step->args, step->input);
    struct median_method method = method_for(&p);
    /* A narrow image still pays for its margins. */
    uint64_t samples =
        (uint64_t)(p.shape.width + p.size) * (p.shape.height + p.size) * p.shape.channels;
    return (struct kiln_op_cost){samples * method.sample_ns, method.scratch_bytes,
                                 .returns_input = p.size == 1};
}

static struct kiln_image apply(const struct kiln_op_run *run)
{
    struct kiln_median_params p = kernel_params(run->args, run->input.shape);
    if (p.size == 1)
        return run->input;
    struct median_method method = method_for(&p);
    struct kiln_image result = kiln_image_create(run->stream, p.shape);
    kiln_stream_launch(run->stream,
                       &(struct kiln_launch){
                           .kernel = method.kernel,
                           .threads = {p.shape.width * p.shape.channels, method.thread_rows},
                           .params = &p,
                           .params_bytes = sizeof p,
                           .buffers = {{run->input.buffer}, {result.buffer}},
                           .cpu_scratch_bytes = method.scratch_bytes,
                       });
    return result;
}

static const struct kiln_known_answer answers[] = {
    {"median u8 grey", "median size=7 | median", 1, KILN_U8, 0xddf128e574c09dbe},
    {"median s16 grey", "median size=5 | median size=7", 1, KILN_S16, 0x9410439de1fb6a36},
};

const struct kiln_op kiln_op_median = {
    .name = "median",
    .summary = "Removes specks and noise, and keeps edges sharp.",
    .details = "Each sample becomes the median of the square window around it, as in OpenCV's "
               "`medianBlur`. Edge pixels are repeated. Each channel, including alpha, is filtered "
               "separately. NaN counts as the lowest value.\n\n"
               "At depths other than `u8`, `size` may be at most 31.",
    .params = KILN_PARAMS(params),
    .check = check,
    .plan = plan,
    .cost = cost,
    .apply = apply,
    .answers = KILN_ANSWERS(answers),
};
