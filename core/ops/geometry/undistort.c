#include "core/ops/geometry/sampling.h"
#include "core/ops/op.h"

#define LEAST_FOCAL_PIXELS 1

struct undistort_args {
    struct kiln_numbers camera;
    struct kiln_numbers distortion;
    struct kiln_sampling_args sampling;
};

static const struct kiln_param params[] = {
    {.name = "camera",
     .help = "fx,fy,cx,cy: the focal lengths and the principal point, in pixels",
     .type = KILN_PARAM_NUMBERS,
     .presence = KILN_PARAM_REQUIRED,
     .min = -1e7,
     .max = 1e7,
     .min_count = 4,
     .max_count = 4,
     .offset = offsetof(struct undistort_args, camera)},
    {.name = "distortion",
     .help = "k1,k2,p1,p2,k3: the radial and tangential coefficients, in OpenCV's order. Missing "
             "ones are 0",
     .type = KILN_PARAM_NUMBERS,
     .presence = KILN_PARAM_REQUIRED,
     .min = -1e6,
     .max = 1e6,
     .max_count = 5,
     .offset = offsetof(struct undistort_args, distortion)},
    KILN_SAMPLING_PARAMS(offsetof(struct undistort_args, sampling)),
};

static enum kiln_status check(const void *arguments, struct kiln_error *err)
{
    const struct undistort_args *args = arguments;
    const double *camera = kiln_numbers_values(&args->camera);
    if (camera[0] < LEAST_FOCAL_PIXELS || camera[1] < LEAST_FOCAL_PIXELS)
        return kiln_fail_param(
            err, "camera", "camera is fx,fy,cx,cy in pixels, and fx and fy must be at least %d.",
            LEAST_FOCAL_PIXELS);
    return kiln_sampling_check(&args->sampling, err);
}

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    (void)err;
    const struct undistort_args *args = step->args;
    output->channels = kiln_background_channels(args->sampling.background, step->input);
    return KILN_OK;
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    const struct undistort_args *args = step->args;
    struct kiln_shape output = step->output;
    struct kiln_warp warp = kiln_sampling_warp(&args->sampling, output);
    return (struct kiln_op_cost){kiln_warp_ns(&warp, output),
                                 kiln_channels_copy_bytes(step->input, output.channels)};
}

static bool map(const struct kiln_op_plan *step, struct kiln_shape output, struct kiln_map *out)
{
    (void)step;
    (void)output;
    (void)out;
    return false;
}

static struct kiln_lens lens_of(const struct undistort_args *args)
{
    const double *camera = kiln_numbers_values(&args->camera);
    float k[5] = {0};
    for (uint32_t i = 0; i < args->distortion.count; i++)
        k[i] = (float)kiln_numbers_values(&args->distortion)[i];
    return (struct kiln_lens){(float)camera[0],
                              (float)camera[1],
                              (float)camera[2],
                              (float)camera[3],
                              k[0],
                              k[1],
                              k[2],
                              k[3],
                              k[4]};
}

static struct kiln_image apply(const struct kiln_op_run *run)
{
    const struct undistort_args *args = run->args;
    struct kiln_lens lens = lens_of(args);
    struct kiln_warp warp = kiln_sampling_warp(&args->sampling, run->output);
    warp.lens = &lens;
    struct kiln_image image =
        kiln_image_with_channels(run->stream, run->input, run->output.channels);
    return kiln_image_warp(run->stream, image, &warp);
}

static const struct kiln_known_answer answers[] = {
    {"undistort f32 grey", "undistort camera=50,52,31,22 distortion=0.3,-0.1,0.01,-0.02,0.05", 1,
     KILN_F32, 0x652ebf690cb0ae1e},
};

const struct kiln_op kiln_op_undistort = {
    .name = "undistort",
    .summary = "Removes lens distortion, so that straight lines look straight.",
    .details =
        "Use the values that OpenCV's `calibrateCamera` gives for upright images of this size. As "
        "with OpenCV's `undistort`, the result has the same size and camera matrix. Positions are "
        "accurate to 0.001 pixels, for displacements of up to 1,000 pixels. The reply has no "
        "`Kiln-Transform`, because no matrix can describe the change.\n\n" KILN_SAMPLING_DETAILS,
    .params = KILN_PARAMS(params),
    .check = check,
    .plan = plan,
    .cost = cost,
    .map = map,
    .apply = apply,
    .answers = KILN_ANSWERS(answers),
};
