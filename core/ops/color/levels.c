#include <math.h>

#include "core/image/stretch.h"
#include "core/ops/op.h"
#include "kernels/common/lookup_template.h"

struct levels_args {
    double min, max;
    int32_t depth;
};

struct levels_state {
    const struct kiln_sample_range *range;
};

static const struct kiln_param params[] = {
    {.name = "min",
     .help = "The value that becomes black, in the image's own units. Default: the lowest sample",
     .type = KILN_PARAM_FLOAT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = -1e38,
     .max = 1e38,
     .offset = offsetof(struct levels_args, min)},
    {.name = "max",
     .help = "The value that becomes white. Default: the highest sample",
     .type = KILN_PARAM_FLOAT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = -1e38,
     .max = 1e38,
     .offset = offsetof(struct levels_args, max)},
    {.name = "depth",
     .help = "Depth of the result. Default: the image's",
     .type = KILN_PARAM_CHOICE,
     .presence = KILN_PARAM_OPTIONAL,
     .choices = kiln_depth_names,
     .offset = offsetof(struct levels_args, depth)},
};

static bool needs_own_range(const void *arguments)
{
    const struct levels_args *args = arguments;
    return isnan(args->min) || isnan(args->max);
}

static enum kiln_status check(const void *arguments, struct kiln_error *err)
{
    const struct levels_args *args = arguments;
    if (needs_own_range(args) || (float)args->min < (float)args->max)
        return KILN_OK;
    return kiln_fail_param(err, "min",
                           "min is %g and max is %g, which leaves no range. Give a min below max.",
                           args->min, args->max);
}

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    (void)err;
    const struct levels_args *args = step->args;
    if (args->depth != KILN_UNSET)
        output->depth = (uint32_t)args->depth;
    return KILN_OK;
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    return (struct kiln_op_cost){kiln_pass_ns(step->input), kiln_lookup_scratch_bytes(step->input)};
}

static void survey(const struct kiln_op_run *run)
{
    struct levels_state *state = run->state;
    state->range = kiln_stream_download(
        run->stream, kiln_image_range(run->stream, run->input, true), 0, sizeof *state->range);
}

static void gather(const struct kiln_op_run *run, void *summary)
{
    const struct levels_state *state = run->state;
    kiln_range_widen(summary, kiln_range_least(state->range), true);
    kiln_range_widen(summary, kiln_range_greatest(state->range), true);
}

static struct kiln_image apply(const struct kiln_op_run *run)
{
    const struct levels_args *args = run->args;
    struct kiln_level_stretch how = {(float)args->min, (float)args->max, run->output.depth,
                                     .skips_hidden = true, .known = run->summary};
    return kiln_image_stretch(run->stream, run->input, &how);
}

static const struct kiln_known_answer answers[] = {
    {"levels s16 rgba", "levels min=-9000 depth=f32", 4, KILN_S16, 0x77c2980fa17ab9d9},
};

const struct kiln_op kiln_op_levels = {
    .name = "levels",
    .summary = "Stretches a range of values to run from black to white.",
    .details = "Use it to brighten a dull photo, or to display 12-bit data or an array of "
               "measurements. Values outside the range are clipped, and alpha is kept. All colour "
               "channels and all frames share one range, so colours do not shift.\n\n"
               "The default range ignores NaN, infinity and fully transparent pixels. NaN is "
               "kept in `f32`, and becomes black at other depths. An image with only one value "
               "keeps its brightness. An array's last band, if it is not alpha, is stretched over "
               "its own range.",
    .params = KILN_PARAMS(params),
    .check = check,
    .plan = plan,
    .cost = cost,
    .state_bytes = sizeof(struct levels_state),
    .surveys = needs_own_range,
    .survey = survey,
    .gather = gather,
    .summary_bytes = sizeof(struct kiln_sample_range),
    .apply = apply,
    .answers = KILN_ANSWERS(answers),
    .band_rule = KILN_BAND_APART,
};
