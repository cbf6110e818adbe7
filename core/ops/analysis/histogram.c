#include "kernels/levels/histogram.h"

#include <math.h>

#include "core/image/levels.h"
#include "core/ops/op.h"

extern const struct kiln_op kiln_op_histogram;

struct histogram_args {
    int32_t bins;
    double min, max;
};

struct histogram_state {
    struct kiln_buffer *buffer;
    const uint32_t *counts;
};

static const struct kiln_param params[] = {
    {.name = "bins",
     .help = "Number of equal bins",
     .type = KILN_PARAM_INT,
     .min = 1,
     .max = 65536,
     .default_value = 256,
     .offset = offsetof(struct histogram_args, bins)},
    {.name = "min",
     .help = "Start of the first bin. Default: black",
     .type = KILN_PARAM_FLOAT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = -1e38,
     .max = 1e38,
     .offset = offsetof(struct histogram_args, min)},
    {.name = "max",
     .help = "End of the last bin, which is excluded. Default: just above white",
     .type = KILN_PARAM_FLOAT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = -1e38,
     .max = 1e38,
     .offset = offsetof(struct histogram_args, max)},
};

static struct kiln_binning binning_of(const struct histogram_args *args, uint32_t depth)
{
    float end = depth == KILN_F32 ? 1 : kiln_depth_max(depth) + 1;
    return (struct kiln_binning){
        .bins = (uint32_t)args->bins,
        .min = isnan(args->min) ? kiln_depth_min(depth) : (float)args->min,
        .max = isnan(args->max) ? end : (float)args->max,
        .counts_max = isnan(args->max) && depth == KILN_F32,
    };
}

static enum kiln_status check_range(const struct histogram_args *args, uint32_t depth,
                                    struct kiln_error *err)
{
    struct kiln_binning binning = binning_of(args, depth);
    if (binning.min < binning.max)
        return KILN_OK;
    return kiln_fail_param(err, isnan(args->min) ? "max" : "min",
                           "min is %g and max is %g, which leaves no range. Give a min below max.",
                           binning.min, binning.max);
}

static enum kiln_status check(const void *arguments, struct kiln_error *err)
{
    const struct histogram_args *args = arguments;
    bool needs_depth = isnan(args->min) || isnan(args->max);
    return needs_depth ? KILN_OK : check_range(args, KILN_F32, err);
}

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    enum kiln_status status = kiln_part_check_size(step, KILN_PART_MASK, err);
    if (status == KILN_OK)
        status = check_range(step->args, output->depth, err);
    return status == KILN_OK ? kiln_histogram_check_size(*output, err) : status;
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    const struct histogram_args *args = step->args;
    const uint64_t count_bytes = sizeof(uint32_t) + sizeof "4294967295";
    return (struct kiln_op_cost){
        .work_ns = kiln_pass_ns(step->input),
        .scratch_bytes = kiln_gray_copy_bytes(step->parts[KILN_PART_MASK]),
        .report_bytes = (uint64_t)args->bins * step->input.channels * count_bytes,
    };
}

static void analyse(const struct kiln_op_run *run)
{
    struct histogram_state *state = run->state;
    struct kiln_binning binning = binning_of(run->args, run->input.shape.depth);
    struct kiln_image mask = run->parts[KILN_PART_MASK];
    bool masked = mask.shape.width != 0;
    if (masked)
        mask = kiln_image_gray(run->stream, mask);
    state->buffer = kiln_image_histogram(run->stream, run->input, masked ? &mask : NULL, &binning);
    state->counts = kiln_stream_download(run->stream, state->buffer, 0,
                                         sizeof(uint32_t) * binning.bins * run->output.channels);
}

struct histogram_result {
    float min, max;
    struct kiln_field_list counts;
};

static const struct kiln_result_field count_field = {.type = KILN_FIELD_UINT};
static const struct kiln_result_field channel_field = {
    .type = KILN_FIELD_LIST, .item = &count_field, .item_bytes = sizeof(uint32_t)};

static const struct kiln_result_field results[] = {
    {KILN_FIELD(struct histogram_result, min), .type = KILN_FIELD_FLOAT,
     .help = "Start of the range that was used"},
    {KILN_FIELD(struct histogram_result, max), .type = KILN_FIELD_FLOAT,
     .help = "End of that range"},
    {KILN_FIELD(struct histogram_result, counts), .type = KILN_FIELD_LIST, .item = &channel_field,
     .item_bytes = sizeof(struct kiln_field_list), .figure = KILN_FIGURE_HISTOGRAM,
     .help = "A list for each channel, alpha included"},
};

static void report(const struct kiln_op_run *run, struct kiln_bytes *json)
{
    const struct histogram_state *state = run->state;
    struct kiln_binning binning = binning_of(run->args, run->output.depth);
    struct kiln_field_list channels[KILN_MAX_CHANNELS];
    for (size_t c = 0; c < run->output.channels; c++)
        channels[c] = (struct kiln_field_list){state->counts + c * binning.bins, binning.bins};
    struct histogram_result result = {binning.min, binning.max, {channels, run->output.channels}};
    kiln_fields_write(json, (struct kiln_result_fields)KILN_FIELDS(results), &result);
}

static struct kiln_image draw(const struct kiln_op_run *run, struct kiln_image canvas)
{
    const struct histogram_args *args = run->args;
    const struct histogram_state *state = run->state;
    struct kiln_plot_params plot = {run->output.channels, (uint32_t)args->bins};
    canvas = kiln_image_create(run->stream, kiln_op_histogram.plot);
    kiln_stream_launch(run->stream, &(struct kiln_launch){
                                        .kernel = &kiln_kernel_histogram_plot,
                                        .threads = {KILN_PLOT_WIDTH},
                                        .params = &plot,
                                        .params_bytes = sizeof plot,
                                        .buffers = {{state->buffer}, {canvas.buffer}},
                                    });
    return canvas;
}

static const struct kiln_known_answer answers[] = {
    {"histogram u16 rgb", "histogram bins=50 min=999", 3, KILN_U16, 0x8e1626a23796f3fd},
    {"histogram drawn", "histogram bins=9", 1, KILN_U8, 0x66a1de7ab2e183df, .draw = true},
};

const struct kiln_op kiln_op_histogram = {
    .name = "histogram",
    .summary = "Computes a histogram of each channel.",
    .details =
        "As in OpenCV's `calcHist`, a sample is counted if `min` <= sample < `max`, with both "
        "limits rounded to 32-bit floats. NaN and infinity are never counted.\n\n"
        "The default range is 0 to 256 for `u8`, 0 to 65536 for `u16`, and -32768 to 32768 for "
        "`s16`. For `f32` it is 0 to 1, including 1 itself.\n\n"
        "With a `mask` of the image's size, only pixels where the mask is not 0 are counted.\n\n"
        "`draw=true` replaces the image with a 512x256 plot of the grey or colour channels.",
    .params = KILN_PARAMS(params),
    .optional_parts = KILN_PART_BIT(KILN_PART_MASK),
    .check = check,
    .plan = plan,
    .cost = cost,
    .plot = {KILN_PLOT_WIDTH, KILN_PLOT_HEIGHT, 3, KILN_U8},
    .state_bytes = sizeof(struct histogram_state),
    .analyse = analyse,
    .results = KILN_FIELDS(results),
    .report = report,
    .draw = draw,
    .answers = KILN_ANSWERS(answers),
    .band_rule = KILN_BAND_WHOLE,
};
