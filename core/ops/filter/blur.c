/* blur and sharpen, which share the Gaussian. */
#include "core/ops/filter/blur.h"

#include <inttypes.h>
#include <math.h>

#include "kernels/blur/blur.h"

/* The kernel reaches this many standard deviations, as OpenCV's does for floats. */
#define REACH_SIGMAS 4.0
/* The limit on samples times taps, which is a few seconds on one core. */
#define MAX_WORK ((uint64_t)1 << 34)

struct blur_args {
    double sigma;
    double amount;
};

static const struct kiln_param params[] = {
    {.name = "sigma",
     .help = "Standard deviation of the Gaussian, in pixels",
     .type = KILN_PARAM_FLOAT,
     .min = 0.1,
     .max = KILN_BLUR_MAX_RADIUS / REACH_SIGMAS,
     .default_value = 1,
     .offset = offsetof(struct blur_args, sigma)},
    {.name = "amount",
     .help = "How much of the difference from the blurred image to add",
     .type = KILN_PARAM_FLOAT,
     .min = 0,
     .max = 10,
     .default_value = 1,
     .offset = offsetof(struct blur_args, amount)},
};

static uint32_t radius_of(double sigma)
{
    return (uint32_t)lrint(2 * REACH_SIGMAS * sigma + 1) / 2;
}

static double gaussian(uint32_t distance, double sigma)
{
    return exp(-0.5 * distance * distance / (sigma * sigma));
}

static void fill_weights(const void *key, void *table)
{
    double sigma = *(const double *)key;
    float *weights = table;
    double total = 1;
    for (uint32_t distance = radius_of(sigma); distance > 0; distance--)
        total += 2 * gaussian(distance, sigma);
    for (uint32_t distance = 0; distance <= radius_of(sigma); distance++)
        weights[distance] = (float)(gaussian(distance, sigma) / total);
}

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    const struct blur_args *args = step->args;
    uint64_t samples = kiln_shape_pixels(*output) * output->channels;
    uint64_t taps = 2 * radius_of(args->sigma) + 1;
    if (samples * taps <= MAX_WORK)
        return KILN_OK;
    return kiln_fail_too_large(err, MAX_WORK, samples * taps,
                               "A sigma of %g takes %" PRIu64 " taps for each of %" PRIu64
                               " samples, which is too much work. Lower sigma, or shrink the image "
                               "first.",
                               args->sigma, taps, samples);
}

/* The samples of a row that a group writes: as many as let its threads fill the tile's rows in one
 * round, or failing that in two. */
static uint32_t group_samples_for(uint32_t reach_samples)
{
    uint32_t one_round = 4 * KILN_BLUR_GROUP;
    uint32_t tile = 4 * reach_samples <= one_round ? one_round : KILN_BLUR_TILE_SAMPLES;
    return (tile - 2 * reach_samples) / 12 * 12;
}

static struct kiln_blur_params kernel_params(struct kiln_shape shape, uint32_t radius)
{
    struct kiln_blur_params blur = {.shape = shape, .radius = radius};
    blur.reach_samples = (uint32_t)kiln_round_up(blur.radius * shape.channels, 4);
    blur.group_samples = group_samples_for(blur.reach_samples);
    return blur;
}

struct kiln_op_cost kiln_blur_cost(struct kiln_shape shape, uint32_t radius)
{
    struct kiln_blur_params blur = kernel_params(shape, radius);
    return (struct kiln_op_cost){
        .work_ns = kiln_pass_ns(shape) + kiln_shape_pixels(shape) * shape.channels * radius / 2,
        .scratch_bytes = kiln_blur_scratch_bytes(&blur),
    };
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    return kiln_blur_cost(step->input, radius_of(((const struct blur_args *)step->args)->sigma));
}

static struct kiln_image launch(struct kiln_stream *stream, struct kiln_image image,
                                struct kiln_buffer *weights, const struct kiln_blur_params *blur)
{
    struct kiln_shape shape = image.shape;
    uint32_t across = (uint32_t)kiln_div_up(shape.width * shape.channels, blur->group_samples);
    struct kiln_image result = kiln_image_create(stream, shape);
    kiln_stream_launch(stream,
                       &(struct kiln_launch){
                           .kernel = &kiln_kernel_blur,
                           .threads = {across * KILN_BLUR_GROUP,
                                       (uint32_t)kiln_div_up(shape.height, KILN_BLUR_ROWS)},
                           .params = blur,
                           .params_bytes = sizeof *blur,
                           .buffers = {{image.buffer, .sampled = true}, {weights}, {result.buffer}},
                           .cpu_scratch_bytes = kiln_blur_scratch_bytes(blur),
                       });
    return result;
}

struct kiln_image kiln_blur_with(struct kiln_stream *stream, struct kiln_image image,
                                 struct kiln_buffer *weights, uint32_t radius)
{
    struct kiln_blur_params blur = kernel_params(image.shape, radius);
    blur.repeats_edge = true;
    return launch(stream, image, weights, &blur);
}

static struct kiln_image filter(const struct kiln_op_run *run, bool sharpen)
{
    const struct blur_args *args = run->args;
    struct kiln_blur_params blur = kernel_params(run->input.shape, radius_of(args->sigma));
    blur.sharpen = sharpen;
    blur.amount = sharpen ? (float)args->amount : 0;
    struct kiln_buffer *weights = kiln_stream_table(
        run->stream, &(struct kiln_table){fill_weights, &args->sigma, sizeof args->sigma,
                                          (blur.radius + 1) * sizeof(float)});
    return launch(run->stream, run->input, weights, &blur);
}

static struct kiln_image apply_blur(const struct kiln_op_run *run)
{
    return filter(run, false);
}

static struct kiln_image apply_sharpen(const struct kiln_op_run *run)
{
    return filter(run, true);
}

static const struct kiln_known_answer blur_answers[] = {
    {"blur u8 rgb", "blur sigma=1.5 | sharpen", 3, KILN_U8, 0x221cbb14d30828e1},
    {"blur s16 bands", "blur sigma=1", 2, KILN_S16, 0x0e585b2145c0f183, .has_band = true},
};

const struct kiln_op kiln_op_blur = {
    .name = "blur",
    .summary = "Applies a Gaussian blur.",
    .details = "The kernel extends 4 `sigma` in each direction, and edges are mirrored, as in "
               "OpenCV's `GaussianBlur` for floats. Colours are weighted by alpha. NaN and "
               "infinity spread as far as the kernel reaches.\n\n"
               "The number of samples times the kernel's width (8 `sigma` + 1) may not exceed "
               "2^34, or the reply is 413. That allows any `sigma` on 14 megapixels of RGB, and up "
               "to 29 on 24 megapixels.",
    .params = {params, 1},
    .plan = plan,
    .cost = cost,
    .apply = apply_blur,
    .answers = KILN_ANSWERS(blur_answers),
};

const struct kiln_op kiln_op_sharpen = {
    .name = "sharpen",
    .summary = "Sharpens the image with an unsharp mask.",
    .details = "The result is `image + amount * (image - blurred)`, where `blurred` is the "
               "unrounded result of [`blur`](#blur), whose size limit also applies. Integer depths "
               "are clipped, and `f32` is not. Alpha is unchanged.",
    .params = KILN_PARAMS(params),
    .plan = plan,
    .cost = cost,
    .apply = apply_sharpen,
};
