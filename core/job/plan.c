/* Gives every value its shape and cost, and applies the limits, before any pixel is allocated. */
#include <inttypes.h>

#include "core/job/job_state.h"
#include "core/ops/color/to_srgb.h"

struct kiln_op_plan kiln_value_plan(const struct kiln_job *job, const struct kiln_value *value)
{
    struct kiln_op_plan plan = {.args = value->args, .limits = &job->spec->limits};
    for (int part = 0; part < KILN_IMAGE_PART_COUNT; part++)
        if (value->edges[part])
            plan.parts[part] = value->edges[part]->shape;
    kiln_value_spaces(value, plan.spaces);
    plan.input = plan.drawn = plan.parts[KILN_PART_IMAGE];
    const struct kiln_job_input *input = value->edges[KILN_PART_IMAGE]->input;
    if (input && input->header.drawn_width > 0)
        plan.drawn = kiln_decoded_shape(&input->header, &(struct kiln_decode_options){0});
    const struct kiln_value *points = value->edges[KILN_PART_POINTS];
    plan.has_points = points != NULL;
    plan.most_points = points ? points->input->outline.most_points : 0;
    plan.pair = (struct kiln_clip_pair){value->pair, job->pair_count};
    return plan;
}

static struct kiln_op_cost cost_of(const struct kiln_value *value, const struct kiln_op_plan *plan)
{
    const struct kiln_op *op = value->op;
    if (kiln_value_reads_no_pixels(value))
        return (struct kiln_op_cost){0};
    if (op->cost)
        return op->cost(plan);
    return (struct kiln_op_cost){KILN_MAX(kiln_pass_ns(plan->input), kiln_pass_ns(value->shape))};
}

static void plan_map(struct kiln_value *value, const struct kiln_op_plan *plan)
{
    const struct kiln_value *input = value->edges[KILN_PART_IMAGE];
    value->has_map = input->has_map;
    value->map = input->map;
    struct kiln_map step;
    if (!value->op->map)
        value->has_map &=
            value->shape.width == plan->input.width && value->shape.height == plan->input.height;
    else if (value->op->map(plan, value->shape, &step))
        value->map = kiln_map_compose(&input->map, &step);
    else
        value->has_map = false;
}

/* Says which part named `next` an image step has failed on, if it was one of those. */
static void name_frame(struct kiln_job *job, const struct kiln_value *value)
{
    if (!kiln_value_is(value, KILN_NODE_APPLY))
        return;
    while (value->node)
        value = value->edges[KILN_PART_IMAGE];
    if (value->input->part != KILN_PART_NEXT)
        return;
    if (job->pair_count == 1)
        kiln_error_prefix(&job->result.error, "Part 'next': ");
    else
        kiln_error_name_next(&job->result.error,
                             (struct kiln_clip_pair){value->input->pair, job->pair_count});
}

static enum kiln_status plan_value(struct kiln_job *job, struct kiln_value *value)
{
    struct kiln_error *err = &job->result.error;
    value->provisional = value->edges[KILN_EDGE_MEASUREMENT] != NULL;
    for (int part = 0; part < KILN_PART_COUNT; part++)
        value->provisional |= value->edges[part] && (value->edges[part]->provisional ||
                                                     value->edges[part]->awaits_survey);
    value->awaits_survey = kiln_value_needs_survey(job, value);
    if (kiln_value_lay_out(job, value) != KILN_OK)
        return err->status;

    struct kiln_op_plan plan = kiln_value_plan(job, value);
    value->shape = plan.input;
    enum kiln_status status =
        value->op->plan ? value->op->plan(&plan, &value->shape, err) : KILN_OK;
    if (status == KILN_OK)
        status = kiln_limits_check(plan.limits, value->shape.width, value->shape.height,
                                   "The result", err);
    /* A space of colour says nothing of the grey that a step makes from it. */
    bool turns_gray = plan.input.channels >= 3 && value->shape.channels < 3;
    value->space =
        turns_gray || value->op == &kiln_op_to_srgb ? NULL : value->edges[KILN_PART_IMAGE]->space;
    if (status == KILN_OK) {
        plan.output = value->shape;
        value->cost = cost_of(value, &plan);
        if (value->op->write && job->outputs[value->node->output].spec->encoding.draw)
            value->cost.report_bytes = 0; /* a picture takes its file's place */
        kiln_value_plan_band(job, value);
        plan_map(value, &plan);
        return KILN_OK;
    }
    /* The measured size may suit it where the guess does not, and so may its own round's page. */
    if (value->provisional || !kiln_job_wants_node(job, value->node)) {
        value->shape = plan.input;
        return KILN_OK;
    }
    name_frame(job, value);
    if (kiln_sequence_page(job) > 0)
        kiln_error_prefix(err, "Frame %u: ", kiln_sequence_page(job));
    return kiln_value_blame(job, value);
}

static enum kiln_status plan_graph(struct kiln_job *job, bool only_needed)
{
    enum kiln_status status = KILN_OK;
    KILN_FOREACH_VALUE (value, job)
        if (status == KILN_OK && value->node && (value->needed || !only_needed))
            status = plan_value(job, value);
    KILN_FOREACH_OUTPUT (output, job)
        if (status == KILN_OK && (status = kiln_output_plan(job, output)) != KILN_OK)
            kiln_error_name_output(&job->result.error, output->spec->name);
    return status;
}

static uint64_t value_work_ns(const struct kiln_value *value)
{
    const struct kiln_job_input *input = value->input;
    if (!input || input->part == KILN_PART_POINTS)
        return value->cost.work_ns;
    return kiln_decode_ns(&input->header, input->file.size);
}

static uint64_t count_work(struct kiln_job *job)
{
    uint64_t steps_ns = 0;
    uint64_t outputs_ns = 0;
    KILN_FOREACH_VALUE (value, job)
        if (value->needed && !(value->input == job->inputs && kiln_sequence_reads_frames(job)))
            steps_ns += value_work_ns(value);
    KILN_FOREACH_OUTPUT (output, job)
        outputs_ns += output->cost.work_ns;
    return job->sequence.is_used ? kiln_sequence_count_work(job, steps_ns, outputs_ns)
                                 : steps_ns + outputs_ns;
}

/* One step on a device cannot be stopped, and a job holds its memory for as long as it runs. */
static enum kiln_status check_work(struct kiln_job *job)
{
    uint64_t work_ns = count_work(job);
    uint64_t limit = job->spec->limits.max_work_seconds;
    uint64_t seconds = kiln_div_up(work_ns, KILN_NS_PER_SECOND);
    if (limit == 0 || seconds <= limit)
        return KILN_OK;
    return kiln_fail_too_large(
        &job->result.error, limit, seconds,
        "The job could take one core %" PRIu64 " seconds, and the limit is %" PRIu64
        ". Shrink the image first, use fewer or lighter steps, or ask for %s.",
        seconds, limit,
        job->sequence.is_used ? "only the first frame or page with frame=0"
        : job->pair_count > 1 ? "fewer frames or points at a time"
                              : "format=jpeg");
}

static enum kiln_status check_costs(struct kiln_job *job)
{
    KILN_FOREACH_OUTPUT (output, job)
        kiln_output_plan_cost(job, output);
    enum kiln_status status = job->sequence.is_used ? kiln_sequence_check_pixels(job) : KILN_OK;
    if (status == KILN_OK)
        status = check_work(job);
    return status == KILN_OK ? kiln_job_check_reply(job) : status;
}

/* How an output treats colour follows from its shape and format, so those are planned first. */
static enum kiln_status plan_color(struct kiln_job *job)
{
    bool has_space = false;
    KILN_FOREACH_INPUT (input, job)
        has_space |= input->space != NULL;
    bool is_used[KILN_COLOR_MODE_COUNT] = {false};
    KILN_FOREACH_OUTPUT (output, job) {
        output->color = has_space ? kiln_output_color_mode(job, output) : KILN_COLOR_KEEP;
        output->values = job->by_number[output->color];
        is_used[output->color] = true;
    }
    if (is_used[KILN_COLOR_SRGB])
        kiln_job_bind(job, KILN_COLOR_SRGB);
    if (is_used[KILN_COLOR_IGNORE])
        kiln_job_bind(job, KILN_COLOR_IGNORE);
    return is_used[KILN_COLOR_SRGB] || is_used[KILN_COLOR_IGNORE] ? plan_graph(job, false)
                                                                  : KILN_OK;
}

/* A clip's frames share the limit on pixels, as an animation's do. A lone pair does not. */
static enum kiln_status check_clip_pixels(struct kiln_job *job)
{
    uint64_t pixels = 0;
    KILN_FOREACH_INPUT (input, job)
        if (input->part == KILN_PART_IMAGE || input->part == KILN_PART_NEXT)
            pixels += kiln_shape_pixels(input->header.shape);
    uint64_t limit = job->spec->limits.max_pixels;
    if (job->pair_count <= 1 || pixels <= limit)
        return KILN_OK;
    kiln_fail_too_large(&job->result.error, limit, pixels,
                        "The clip's %u frames have %" PRIu64
                        " pixels together, and the limit is %" PRIu64
                        ". Send fewer at a time, with each reply as the next request's 'points'.",
                        job->pair_count + 1, pixels, limit);
    return kiln_error_blame(&job->result.error, kiln_part_name(KILN_PART_NEXT));
}

enum kiln_status kiln_job_plan(struct kiln_job *job)
{
    if (check_clip_pixels(job) != KILN_OK)
        return job->result.error.status;
    kiln_job_bind(job, KILN_COLOR_KEEP);
    enum kiln_status status = plan_graph(job, false);
    if (status == KILN_OK)
        status = plan_color(job);
    if (status != KILN_OK)
        return status;
    kiln_job_mark_needed(job);
    kiln_job_choose_decoders(job);
    if (kiln_job_size_drawings(job))
        status = plan_graph(job, true);
    return status == KILN_OK ? check_costs(job) : status;
}

enum kiln_status kiln_job_resolve(struct kiln_job *job)
{
    enum kiln_status status = kiln_job_use_measurements(job);
    if (status != KILN_OK)
        return status;
    kiln_job_mark_needed(job);
    status = plan_graph(job, true);
    return status == KILN_OK ? check_costs(job) : status;
}
