/* Runs operations on an array whose last channel is a band, which they would take for alpha. */
#include "core/job/job_state.h"

static bool input_has_band(const struct kiln_job *job, const struct kiln_job_input *input)
{
    if (input->header.format != KILN_FORMAT_NPY || !kiln_has_alpha(input->header.shape))
        return false;
    if (job->spec->alpha == KILN_WISH_NONE)
        return input->header.shape.depth != KILN_U8;
    return job->spec->alpha == KILN_WISH_NO;
}

bool kiln_value_has_band(const struct kiln_job *job, const struct kiln_value *value)
{
    while (value->node && kiln_has_alpha(value->shape))
        value = value->edges[KILN_PART_IMAGE];
    return !value->node && input_has_band(job, value->input);
}

bool kiln_value_splits_band(const struct kiln_job *job, const struct kiln_value *value)
{
    return value->op->band_rule != KILN_BAND_WHOLE &&
           kiln_value_has_band(job, value->edges[KILN_PART_IMAGE]);
}

/* The parts of an image, and those of the result, take about as much as each does whole. */
void kiln_value_plan_band(const struct kiln_job *job, struct kiln_value *value)
{
    if (!kiln_value_splits_band(job, value))
        return;
    struct kiln_shape input = value->edges[KILN_PART_IMAGE]->shape;
    value->cost.returns_input = false;
    value->cost.work_ns += kiln_pass_ns(input) / 2;
    value->cost.scratch_bytes += kiln_shape_bytes(input);
    if (kiln_value_is(value, KILN_NODE_APPLY)) {
        value->cost.work_ns += kiln_pass_ns(value->shape) / 2;
        value->cost.scratch_bytes += kiln_shape_bytes(value->shape);
        value->cost.table_bytes *= 2;
    }
}

static void set_input(struct kiln_op_run *run, struct kiln_image input)
{
    run->input = run->parts[KILN_PART_IMAGE] = input;
}

void kiln_run_drop_band(struct kiln_op_run *run)
{
    set_input(run,
              kiln_image_take_channels(run->stream, run->input, 0, run->input.shape.channels - 1));
    run->output.channels -= kiln_has_alpha(run->output);
}

struct kiln_image kiln_run_apply_with_band(const struct kiln_op *op,
                                           const struct kiln_op_run *whole)
{
    struct kiln_stream *stream = whole->stream;
    struct kiln_op_run run = *whole;
    kiln_run_drop_band(&run);
    struct kiln_image colors = op->apply(&run);
    if (!kiln_has_alpha(whole->output))
        return colors;
    struct kiln_image band =
        kiln_image_take_channels(stream, whole->input, whole->input.shape.channels - 1, 1);
    if (op->band_rule == KILN_BAND_APART) {
        set_input(&run, band);
        run.output.channels = 1;
        band = op->apply(&run);
    }
    colors = kiln_image_with_channels(stream, colors, whole->output.channels - 1);
    return kiln_image_add_channel(stream, colors, kiln_image_gray(stream, band));
}

/* A file with room for alpha keeps the band there, so that no data is lost, unless the client has
 * said that it is no alpha. npy and TIFF are for data, and always keep it. */
bool kiln_output_drops_band(const struct kiln_job *job, const struct kiln_job_output *output)
{
    return job->spec->alpha == KILN_WISH_NO && output->format != KILN_FORMAT_NPY &&
           output->format != KILN_FORMAT_TIFF && kiln_has_alpha(output->picture) &&
           kiln_value_has_band(job, kiln_output_image(output));
}
