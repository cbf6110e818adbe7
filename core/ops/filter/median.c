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
     .help = "Width and height of the window; odd",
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

static bool slides(const struct kiln_median_params *p)
{
    return p->shape.depth == KILN_U8 && p->size > KILN_MEDIAN_MAX_NETWORK_SIZE;
}

static uint64_t scratch_bytes(const struct kiln_median_params *p)
{
    return slides(p) ? kiln_median_slide_scratch_bytes(p) : kiln_median_select_scratch_bytes(p);
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    const uint64_t slide_ns = 30, comparisons_per_ns = 8;
    struct kiln_median_params p = kernel_params(step->args, step->input);
    uint64_t bits = 8 * kiln_sample_bytes(p.shape.depth);
    uint64_t sample_ns = slides(&p) ? slide_ns
                         : p.size <= KILN_MEDIAN_MAX_NETWORK_SIZE
                             ? bits / 2
                             : bits * p.size * p.size / comparisons_per_ns;
    /* A narrow image still pays for its margins. */
    uint64_t samples = (uint64_t)(p.shape.width + p.size) * p.shape.height * p.shape.channels;
    return (struct kiln_op_cost){samples * sample_ns, scratch_bytes(&p),
                                 .returns_input = p.size == 1};
}

static struct kiln_image apply(const struct kiln_op_run *run)
{
    struct kiln_median_params p = kernel_params(run->args, run->input.shape);
    if (p.size == 1)
        return run->input;
    struct kiln_image result = kiln_image_create(run->stream, p.shape);
    uint32_t rows =
        slides(&p) ? (uint32_t)kiln_div_up(p.shape.height, p.band_rows) : p.shape.height;
    kiln_stream_launch(run->stream, &(struct kiln_launch){
                                        .kernel = slides(&p) ? &kiln_kernel_median_slide
                                                             : &kiln_kernel_median_select,
                                        .threads = {p.shape.width * p.shape.channels, rows},
                                        .params = &p,
                                        .params_bytes = sizeof p,
                                        .buffers = {{run->input.buffer}, {result.buffer}},
                                        .cpu_scratch_bytes = scratch_bytes(&p),
                                    });
    return result;
}

static const struct kiln_known_answer answers[] = {
    {"median u8 grey", "median size=7 | median", 1, KILN_U8, 0xddf128e574c09dbe},
    {"median s16 grey", "median size=5", 1, KILN_S16, 0x11ec433133a0154e},
};

const struct kiln_op kiln_op_median = {
    .name = "median",
    .summary = "Removes specks and noise, and keeps edges sharp.",
    .details =
        "Each sample becomes the median of its square window, with the image's edge repeated. "
        "The result equals OpenCV's `medianBlur`. Depth and channels are kept, and each "
        "channel is filtered by itself, alpha too. NaN counts as the least value.\n\n"
        "Depths other than `u8` allow a `size` of up to 31, and their time grows with the "
        "window's area.",
    .params = KILN_PARAMS(params),
    .check = check,
    .plan = plan,
    .cost = cost,
    .apply = apply,
    .answers = KILN_ANSWERS(answers),
};
