#include "core/ops/color/gray_levels.h"

enum kiln_status kiln_gray_levels_plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                                       struct kiln_error *err)
{
    output->channels = kiln_gray_channels(step->input);
    output->depth = KILN_U8;
    return kiln_histogram_check_size(step->input, err);
}

struct kiln_op_cost kiln_gray_levels_cost(const struct kiln_op_plan *step)
{
    return (struct kiln_op_cost){kiln_pass_ns(step->input), kiln_levels_scratch_bytes(step->input)};
}

void kiln_gray_levels_survey(const struct kiln_op_run *run)
{
    struct kiln_gray_levels_state *state = run->state;
    state->counts = kiln_image_count_levels(run->stream, run->input);
}

void kiln_gray_levels_gather(const struct kiln_op_run *run, void *summary)
{
    const struct kiln_gray_levels_state *state = run->state;
    kiln_level_counts_add(summary, run->input.shape, state->counts);
}
