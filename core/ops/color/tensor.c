#include "kernels/tensor/tensor.h"

#include "core/codecs/npy.h"
#include "core/image/levels.h"
#include "core/ops/op.h"

enum axis_order {
    LAYOUT_CHW,
    LAYOUT_HWC,
};

enum channels {
    CHANNELS_RGB,
    CHANNELS_BGR,
    CHANNELS_GRAY,
};

struct tensor_args {
    int32_t dtype;
    int32_t layout;
    int32_t channels;
    struct kiln_numbers mean;
    struct kiln_numbers std;
};

static const struct kiln_param params[] = {
    {.name = "dtype",
     .help = "Element type. u8 runs from 0 to 255, and cannot be used with mean or std",
     .type = KILN_PARAM_CHOICE,
     .choices = (const char *const[]){"f32", "f16", "u8", NULL},
     .offset = offsetof(struct tensor_args, dtype)},
    {.name = "layout",
     .help = "Order of the axes: channels, height and width",
     .type = KILN_PARAM_CHOICE,
     .choices = (const char *const[]){"chw", "hwc", NULL},
     .offset = offsetof(struct tensor_args, layout)},
    {.name = "channels",
     .help = "Channels of the tensor; the image is converted to match",
     .type = KILN_PARAM_CHOICE,
     .choices = (const char *const[]){"rgb", "bgr", "gray", NULL},
     .offset = offsetof(struct tensor_args, channels)},
    {.name = "mean",
     .help = "Mean to subtract, on a scale of 0 to 1: one number, or one for each channel of the "
             "tensor",
     .type = KILN_PARAM_NUMBERS,
     .presence = KILN_PARAM_OPTIONAL,
     .min = -1,
     .max = 1,
     .max_count = 3,
     .offset = offsetof(struct tensor_args, mean)},
    {.name = "std",
     .help = "Standard deviation to divide by: one number, or one for each channel",
     .type = KILN_PARAM_NUMBERS,
     .presence = KILN_PARAM_OPTIONAL,
     .min = 1e-6,
     .max = 10,
     .max_count = 3,
     .offset = offsetof(struct tensor_args, std)},
};

static uint32_t channel_count(const struct tensor_args *args)
{
    return args->channels == CHANNELS_GRAY ? 1 : 3;
}

static enum kiln_status check_list(const struct tensor_args *args, const char *name, uint32_t count,
                                   struct kiln_error *err)
{
    if (count > 0 && args->dtype == KILN_DTYPE_U8)
        return kiln_fail_param(err, name,
                               "dtype=u8 takes no '%s'. Leave it out, or use f32 or f16.", name);
    if (count > 1 && count != channel_count(args))
        return kiln_fail_param(err, name,
                               "'%s' has %u numbers. Give one, or one for each of the tensor's "
                               "channels, of which it has %u.",
                               name, count, channel_count(args));
    return KILN_OK;
}

static enum kiln_status check(const void *arguments, struct kiln_error *err)
{
    const struct tensor_args *args = arguments;
    enum kiln_status status = check_list(args, "mean", args->mean.count, err);
    return status == KILN_OK ? check_list(args, "std", args->std.count, err) : status;
}

static uint64_t tensor_bytes(const struct tensor_args *args, struct kiln_shape image)
{
    return kiln_shape_pixels(image) * channel_count(args) *
           kiln_sample_bytes(kiln_dtype_depth((uint32_t)args->dtype));
}

/* What the kernel reads: the image, without its colour for a grey tensor. */
static struct kiln_shape source_shape(const struct tensor_args *args, struct kiln_shape image)
{
    if (args->channels == CHANNELS_GRAY)
        image.channels = kiln_gray_channels(image);
    return image;
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    struct kiln_shape source = source_shape(step->args, step->input);
    return (struct kiln_op_cost){
        .work_ns = kiln_shape_pixels(source) * KILN_MAX_CHANNELS * KILN_PASS_NS_PER_SAMPLE,
        .scratch_bytes = source.channels == step->input.channels ? 0 : kiln_shape_bytes(source),
        .report_bytes = KILN_NPY_HEADER_BYTES + tensor_bytes(step->args, step->input),
    };
}

static float number_for(const struct kiln_numbers *list, uint32_t channel, float absent)
{
    return list->count ? (float)kiln_numbers_values(list)[channel % list->count] : absent;
}

static void write_header(const struct kiln_tensor_params *tensor, struct kiln_bytes *head)
{
    static const char *const types[] = {
        [KILN_DTYPE_F32] = "f4", [KILN_DTYPE_F16] = "f2", [KILN_DTYPE_U8] = "u1"};
    const uint32_t sides[] = {tensor->channels, tensor->source.height, tensor->source.width,
                              tensor->channels};
    kiln_npy_write_header(head, types[tensor->dtype], tensor->is_planar ? sides : sides + 1, 3);
}

static struct kiln_span write_tensor(const struct kiln_op_run *run, struct kiln_bytes *head)
{
    const struct tensor_args *args = run->args;
    struct kiln_shape shape = source_shape(args, run->input.shape);
    struct kiln_image source = kiln_image_with_channels(run->stream, run->input, shape.channels);
    struct kiln_tensor_params packing = {
        .source = shape,
        .dtype = (uint32_t)args->dtype,
        .channels = channel_count(args),
        .is_planar = args->layout == LAYOUT_CHW,
        .is_reversed = args->channels == CHANNELS_BGR,
    };
    float background[KILN_MAX_CHANNELS];
    kiln_color_samples(run->background, (struct kiln_shape){1, 1, packing.channels, shape.depth},
                       background);
    for (uint32_t c = 0; c < packing.channels; c++) {
        packing.background[c] = background[packing.is_reversed ? 2 - c : c];
        packing.mean[c] = number_for(&args->mean, c, 0);
        packing.std[c] = number_for(&args->std, c, 1);
    }
    write_header(&packing, head);

    uint64_t bytes = tensor_bytes(args, shape);
    /* Only in planes do neighbouring threads write neighbouring bytes, as the bus needs. */
    struct kiln_buffer *tensor = packing.is_planar ? kiln_stream_result_buffer(run->stream, bytes)
                                                   : kiln_stream_buffer(run->stream, bytes);
    kiln_stream_launch(run->stream, &(struct kiln_launch){
                                        .kernel = &kiln_kernel_pack_tensor,
                                        .threads = {shape.width, shape.height},
                                        .params = &packing,
                                        .params_bytes = sizeof packing,
                                        .buffers = {{source.buffer}, {tensor}},
                                    });
    return (struct kiln_span){kiln_stream_download(run->stream, tensor, 0, bytes), bytes};
}

static const struct kiln_known_answer answers[] = {
    {"tensor u8 rgba", "tensor dtype=f16 channels=bgr mean=0.4,0.5,0.6 std=0.25", 4, KILN_U8,
     0x59dbd92528fbf6ef},
};

const struct kiln_op kiln_op_tensor = {
    .name = "tensor",
    .summary = "Converts the image into an npy array for a neural network.",
    .details =
        "Each element is (value - `mean`) / `std`, where the value runs from 0 for black to 1 for "
        "white, at every depth. The array always has three axes. A grey image is repeated for "
        "`rgb` and `bgr`, and transparency is flattened onto the job's `background`.\n\n"
        "It must be the last step. The array is identical on every device, even without "
        "`exact=true`.",
    .params = KILN_PARAMS(params),
    .check = check,
    .cost = cost,
    .write = write_tensor,
    .format = KILN_FORMAT_NPY,
    .answers = KILN_ANSWERS(answers),
};
