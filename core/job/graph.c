/* Gives the spec's nodes their values, and finds those that are needed. */
#include <stdlib.h>
#include <string.h>

#include "core/job/job_state.h"
#include "core/ops/color/to_srgb.h"

static struct kiln_value *view_of(struct kiln_job *job, struct kiln_job_input *input,
                                  enum kiln_view view)
{
    struct kiln_value **value = &input->views[view].value;
    if (!*value) {
        *value = &job->values[job->value_count++];
        **value = (struct kiln_value){.input = input, .has_map = true, .map = KILN_IDENTITY_MAP};
        if (input->part != KILN_PART_POINTS)
            (*value)->shape = kiln_shape_orient(input->header.shape, input->header.orientation);
        if (view == KILN_VIEW_LUMA)
            (*value)->shape.channels = 1;
        else
            (*value)->space = input->space;
    }
    return *value;
}

static bool wants_luma(const struct kiln_value *reader)
{
    const struct kiln_op *op = reader->op;
    return op->applies_to_luma ? op->applies_to_luma(reader->args)
                               : op->reads_luma && kiln_op_is_analysis(op);
}

/* A step that wants luma and reads an untouched frame or template gets the file's own luma, if it
 * has one. */
static struct kiln_value *read_by(struct kiln_job *job, const struct kiln_value *reader,
                                  struct kiln_value *value)
{
    struct kiln_job_input *input = value->input;
    bool is_analysed = input && (input->part == KILN_PART_IMAGE || input->part == KILN_PART_NEXT ||
                                 input->part == KILN_PART_TEMPLATE);
    return is_analysed && wants_luma(reader) && input->header.has_luma
               ? view_of(job, input, KILN_VIEW_LUMA)
               : value;
}

/* An input gets its value just before its first reader, and is decoded no sooner. */
static struct kiln_value *value_numbered(struct kiln_job *job, enum kiln_color_mode mode,
                                         uint32_t number)
{
    return number < job->spec->input_count ? view_of(job, &job->inputs[number], KILN_VIEW_STORED)
                                           : job->by_number[mode][number];
}

static struct kiln_value *in_srgb(struct kiln_job *job, struct kiln_value *value)
{
    static const struct kiln_node node = {.kind = KILN_NODE_APPLY, .output = KILN_ABSENT};
    if (!value || !value->space)
        return value;
    if (!value->in_srgb) {
        value->in_srgb = &job->values[job->value_count++];
        *value->in_srgb = (struct kiln_value){
            .node = &node, .op = &kiln_op_to_srgb, .edges[KILN_PART_IMAGE] = value};
    }
    return value->in_srgb;
}

/* A conversion comes as late as it can without gaining pixels. `kept` is the node's planned value
 * with its colours kept. */
static bool needs_srgb(const struct kiln_value *kept)
{
    bool grows =
        kiln_value_is(kept, KILN_NODE_APPLY) &&
        kiln_shape_pixels(kept->shape) > kiln_shape_pixels(kept->edges[KILN_PART_IMAGE]->shape);
    return !kiln_value_reads_no_pixels(kept) && (grows || !kiln_value_only_moves_pixels(kept));
}

/* The node's value in this mode, which is the one with colours kept unless the mode changes it. */
static struct kiln_value *bind_node(struct kiln_job *job, enum kiln_color_mode mode, uint32_t index)
{
    const struct kiln_node *node = &kiln_spec_nodes(job->spec)[index];
    struct kiln_value value = {.node = node,
                               .op = kiln_op_at(node->op),
                               .args = kiln_spec_args(job->spec, node),
                               .args_bytes = node->args_bytes};
    value.given_args = (struct kiln_span){value.args, value.args_bytes};
    struct kiln_value **edges = value.edges;
    for (uint32_t edge = 0; edge < KILN_EDGE_COUNT; edge++)
        if (node->edges[edge] != KILN_ABSENT)
            edges[edge] = read_by(job, &value, value_numbered(job, mode, node->edges[edge]));
    value.pair = edges[KILN_EDGE_EARLIER_PAIR] ? edges[KILN_EDGE_EARLIER_PAIR]->pair + 1 : 0;

    if (mode != KILN_COLOR_KEEP) {
        struct kiln_value *kept = job->by_number[KILN_COLOR_KEEP][job->spec->input_count + index];
        if (mode == KILN_COLOR_SRGB && needs_srgb(kept)) {
            edges[KILN_PART_IMAGE] = in_srgb(job, edges[KILN_PART_IMAGE]);
            edges[KILN_PART_NEXT] = in_srgb(job, edges[KILN_PART_NEXT]);
            edges[KILN_PART_TEMPLATE] = in_srgb(job, edges[KILN_PART_TEMPLATE]);
        }
        if (memcmp(kept->edges, edges, sizeof kept->edges) == 0 &&
            !(mode == KILN_COLOR_IGNORE && kiln_value_paints(kept)))
            return kept;
    }
    value.ignores_space = mode == KILN_COLOR_IGNORE;
    value.space = edges[KILN_PART_IMAGE]->space;
    job->values[job->value_count] = value;
    return &job->values[job->value_count++];
}

void kiln_job_bind(struct kiln_job *job, enum kiln_color_mode mode)
{
    const struct kiln_job_spec *spec = job->spec;
    struct kiln_value **values = job->by_number[mode];
    for (uint32_t i = 0; i < spec->node_count; i++)
        values[spec->input_count + i] = bind_node(job, mode, i);
    for (uint32_t i = 0; i < spec->input_count; i++)
        values[i] = value_numbered(job, mode, i);
    KILN_FOREACH_OUTPUT (output, job)
        if (mode == KILN_COLOR_SRGB && output->color == mode && kiln_output_shows_image(output))
            values[output->spec->image] = in_srgb(job, values[output->spec->image]);
}

void kiln_job_unbind(struct kiln_job *job)
{
    KILN_FOREACH_VALUE (value, job) {
        free(value->state);
        free(value->summary);
        free(value->findings);
        kiln_bytes_free(&value->measured_args);
        kiln_bytes_free(&value->laid_out_args);
    }
    job->value_count = 0;
    KILN_FOREACH_INPUT (input, job) {
        memset(input->views, 0, sizeof input->views);
        input->coder = NULL;
    }
    KILN_FOREACH_OUTPUT_OF_JOB (output, job)
        *output = (struct kiln_job_output){.spec = output->spec,
                                           .progress = output->progress,
                                           .values = job->by_number[KILN_COLOR_KEEP],
                                           .head = output->head};
}

/* Inputs take no less room in a spec than half a node. */
#define MAX_SPEC_VALUES (2 * KILN_MAX_SPEC_BYTES / sizeof(struct kiln_node))
_Static_assert(2 * sizeof(struct kiln_input) >= sizeof(struct kiln_node), "see MAX_SPEC_VALUES");

bool kiln_job_wants_node(const struct kiln_job *job, const struct kiln_node *node)
{
    const struct kiln_job_spec *spec = job->spec;
    bool is_wanted[MAX_SPEC_VALUES] = {false};
    KILN_FOREACH_OUTPUT (output, job) {
        is_wanted[output->spec->image] = true;
        for (uint32_t i = 0; i < output->spec->report_count; i++)
            is_wanted[output->spec->first_report + i] = true;
    }
    for (uint32_t i = spec->node_count; i-- > 0;) {
        const struct kiln_node *reader = &kiln_spec_nodes(spec)[i];
        if (reader == node)
            return is_wanted[spec->input_count + i];
        for (uint32_t edge = 0; is_wanted[spec->input_count + i] && edge < KILN_EDGE_COUNT; edge++)
            if (reader->edges[edge] != KILN_ABSENT)
                is_wanted[reader->edges[edge]] = true;
    }
    return true; /* it is the job's own conversion */
}

void kiln_job_mark_needed(struct kiln_job *job)
{
    KILN_FOREACH_VALUE (value, job) {
        value->needed = false;
        value->uses = 0;
    }
    KILN_FOREACH_OUTPUT (output, job) {
        for (uint32_t i = 0; i < output->spec->report_count; i++)
            kiln_output_report(output, i)->needed = true;
        /* An encoder may read its image until the job ends, so this use is never given up. */
        if (kiln_output_shows_image(output)) {
            kiln_output_image(output)->needed = true;
            kiln_output_image(output)->uses++;
        }
    }
    for (uint32_t i = job->value_count; i-- > 0;) {
        const struct kiln_value *reader = &job->values[i];
        for (uint32_t edge = 0; reader->needed && edge < KILN_EDGE_COUNT; edge++) {
            struct kiln_value *value = reader->edges[edge];
            if (!value)
                continue;
            value->needed |= !(value->input && kiln_value_reads_no_pixels(reader));
            value->uses += !reader->enqueued;
        }
    }
}
