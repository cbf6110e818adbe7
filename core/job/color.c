/* Finds the inputs' colour spaces, and decides how each output treats them. graph.c then puts the
 * conversions among the job's values. */
#include <string.h>

#include "core/codecs/icc.h"
#include "core/color/describe.h"
#include "core/job/job_state.h"

/* False if the input is taken as sRGB without a look. A mask holds weights, not colours. */
static bool states_color(const struct kiln_job_input *input, struct kiln_color_statement *statement)
{
    if (input->part == KILN_PART_POINTS || input->part == KILN_PART_MASK)
        return false;
    *statement = (struct kiln_color_statement){.icc = kiln_bytes_span(&input->header.icc),
                                               .is_gray = input->header.shape.channels < 3};
    if (statement->icc.size > 0)
        return true;
    statement->label = kiln_label_normalize(input->header.label, statement->is_gray);
    return !kiln_label_is_srgb(&statement->label);
}

/* Inputs that state the same share a space, so that nothing is converted between them. */
static bool shares_space(const struct kiln_job *job, struct kiln_job_input *input,
                         const struct kiln_color_statement *statement)
{
    struct kiln_job_input *image = &job->inputs[0];
    struct kiln_color_statement first;
    if (input == image || !states_color(image, &first) ||
        !kiln_color_statements_match(statement, &first))
        return false;
    input->space = image->space ? kiln_color_space_ref(image->space) : NULL;
    return true;
}

/* False if a space is not known yet and `err` is NULL, or if describing it fails. */
static bool take_space(struct kiln_job *job, struct kiln_job_input *input, struct kiln_error *err)
{
    const struct kiln_codec_calls *calls = job->codecs;
    struct kiln_color_statement statement;
    kiln_color_space_unref(&input->space);
    if (!states_color(input, &statement) || shares_space(job, input, &statement))
        return true;
    input->space = calls->recall_space(calls->user, &statement);
    if (!input->space &&
        (!err || calls->describe_space(calls->user, &statement, &input->space, err) != KILN_OK))
        return false;
    if (input->space->head.model == KILN_MODEL_SRGB)
        kiln_color_space_unref(&input->space);
    return true;
}

bool kiln_job_recall_spaces(struct kiln_job *job)
{
    KILN_FOREACH_INPUT (input, job)
        if (!take_space(job, input, NULL))
            return false;
    return true;
}

enum kiln_status kiln_job_find_spaces(struct kiln_job *job)
{
    struct kiln_error *err = &job->result.error;
    KILN_FOREACH_INPUT (input, job)
        if (!take_space(job, input, err))
            return kiln_job_blame_input(job, input);
    return KILN_OK;
}

uint64_t kiln_job_find_spaces_bytes(const struct kiln_job *job)
{
    uint64_t icc_bytes = 0;
    KILN_FOREACH_INPUT (input, job)
        icc_bytes += input->header.icc.size;
    return 2 * icc_bytes + kiln_color_describe_bytes(icc_bytes); /* one copy goes to lcms2 */
}

bool kiln_value_only_moves_pixels(const struct kiln_value *value)
{
    return value->op->only_moves_pixels && value->op->only_moves_pixels(value->args);
}

static struct kiln_color color_at(const void *args, const struct kiln_param *param)
{
    return *(const struct kiln_color *)((const uint8_t *)args + param->offset);
}

bool kiln_value_paints(const struct kiln_value *value)
{
    const struct kiln_color_space *space = value->edges[KILN_PART_IMAGE]->space;
    if (!space || value->ignores_space || kiln_value_only_moves_pixels(value))
        return false;
    bool paints = value->edges[KILN_PART_OVERLAY] || value->op->draw_layer;
    struct kiln_params params = value->op->params;
    for (const struct kiln_param *param = params.items; param < params.items + params.count;
         param++)
        paints |= param->type == KILN_PARAM_COLOR &&
                  !kiln_color_is_same_in(color_at(value->args, param), space);
    return paints;
}

void kiln_value_convert_args(const struct kiln_value *value, struct kiln_bytes *args)
{
    const struct kiln_value *image = value->edges[KILN_PART_IMAGE];
    kiln_bytes_append(args, value->args, value->args_bytes);
    struct kiln_params params = value->op->params;
    for (size_t i = 0; !args->failed && i < params.count; i++) {
        if (params.items[i].type != KILN_PARAM_COLOR)
            continue;
        struct kiln_color color =
            kiln_color_in_space(color_at(value->args, &params.items[i]), image->space);
        memcpy(args->data + params.items[i].offset, &color, sizeof color);
    }
}

static bool reports_colors(const struct kiln_job_output *output)
{
    for (uint32_t i = 0; i < output->spec->report_count; i++)
        if (kiln_output_report(output, i)->op->reads_srgb)
            return true;
    return false;
}

/* Whether it needs an sRGB colour that the space of its pixels may lack. */
static bool paints_beyond_space(const struct kiln_job_output *output)
{
    const struct kiln_value *value = kiln_output_image(output);
    bool flattens =
        output->codec && kiln_has_alpha(output->picture) && !kiln_has_alpha(output->written);
    if (flattens && value->space && !value->space->holds_srgb &&
        !kiln_color_is_same_in(output->spec->encoding.background, value->space))
        return true;
    for (; value->node; value = value->edges[KILN_PART_IMAGE])
        if (kiln_value_paints(value) && !value->edges[KILN_PART_IMAGE]->space->holds_srgb)
            return true;
    return false;
}

static bool has_hdr_frame(const struct kiln_job *job)
{
    KILN_FOREACH_INPUT (input, job)
        if (input->part != KILN_PART_OVERLAY && kiln_color_space_is_hdr(input->space))
            return true;
    return false;
}

/* Whether its file is the image's own samples, with marks on none of them. */
static bool is_plain_picture(const struct kiln_job_output *output)
{
    return output->codec && !output->spec->encoding.draw;
}

/* Most readers of a PNG or a JPEG overlook that it is HDR, as Chromium does in a grey JPEG XL. So
 * only a file that came so stays so. */
static bool can_state_hdr(const struct kiln_job *job, const struct kiln_job_output *output)
{
    const struct kiln_color_space *space = kiln_output_image(output)->space;
    if (!is_plain_picture(output) || !kiln_color_space_is_hdr(space) ||
        !space->head.label.primaries)
        return false;
    return output->format == job->inputs[0].header.format ||
           (output->codec->carries_hdr && output->written.channels >= 3);
}

/* A step, a background or the format can turn grey into colour, which its profile does not suit. */
static bool misstates_space(const struct kiln_job *job, const struct kiln_job_output *output)
{
    if (!is_plain_picture(output) || output->codec->is_array || !kiln_output_image(output)->space)
        return false;
    bool turns_color = job->inputs[0].header.shape.channels < 3 && output->written.channels >= 3;
    return turns_color || !output->codec->carries_icc;
}

enum kiln_color_mode kiln_output_color_mode(const struct kiln_job *job,
                                            const struct kiln_job_output *output)
{
    enum kiln_color_mode asked = output->spec->encoding.color;
    if (asked != KILN_COLOR_KEEP)
        return asked;
    if (reports_colors(output) || (has_hdr_frame(job) && !can_state_hdr(job, output)))
        return KILN_COLOR_SRGB;
    /* To a model, samples and padding alike are plain numbers. */
    if (output->spec->report_count > 0 && kiln_output_report(output, 0)->op->write)
        return KILN_COLOR_IGNORE;
    return misstates_space(job, output) || paints_beyond_space(output) ? KILN_COLOR_SRGB
                                                                       : KILN_COLOR_KEEP;
}

const struct kiln_color_space *kiln_output_space(const struct kiln_job_output *output)
{
    return output->color == KILN_COLOR_IGNORE ? NULL : kiln_output_image(output)->space;
}

void kiln_output_state_color(const struct kiln_job *job, const struct kiln_job_output *output,
                             struct kiln_encode_options *options)
{
    const struct kiln_color_space *space = kiln_output_space(output);
    if (!space || !is_plain_picture(output))
        return;
    struct kiln_span own = kiln_bytes_span(&job->inputs[0].header.icc);
    struct kiln_span icc = own.size > 0 ? own : space->made_icc;
    options->icc = kiln_icc_fits(icc, output->written) ? icc : (struct kiln_span){0};
    options->label = space->head.label;
}
