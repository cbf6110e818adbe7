/* Calls a node's operation, and releases each image at its last use. */
#include <stdlib.h>

#include "core/job/job_state.h"

/* The decoder rounds up at the stored right and bottom, which orientation may bring to the front.
 */
static struct kiln_shrinkage shrinkage_of(const struct kiln_value *value)
{
    const struct kiln_job_input *input = value->input;
    if (!input || input->coder)
        return (struct kiln_shrinkage){0};
    enum kiln_orientation turn = input->header.orientation;
    uint32_t mask = (1U << input->halvings) - 1;
    return (struct kiln_shrinkage){
        .halvings = input->halvings,
        .width = value->shape.width,
        .height = value->shape.height,
        .overhang_x = kiln_orientation_reverses_x(turn) ? -value->shape.width & mask : 0,
        .overhang_y = kiln_orientation_reverses_y(turn) ? -value->shape.height & mask : 0,
    };
}

void kiln_value_spaces(const struct kiln_value *value,
                       const struct kiln_color_space *spaces[KILN_IMAGE_PART_COUNT])
{
    const struct kiln_color_space *own = value->edges[KILN_PART_IMAGE]->space;
    for (int part = 0; part < KILN_IMAGE_PART_COUNT; part++) {
        const struct kiln_color_space *space =
            value->edges[part] ? value->edges[part]->space : NULL;
        spaces[part] = value->ignores_space && space == own ? NULL : space;
    }
}

struct kiln_op_run kiln_value_run(const struct kiln_job *job, const struct kiln_value *value)
{
    const struct kiln_value *points = value->edges[KILN_PART_POINTS];
    struct kiln_op_run run = {.stream = job->stream,
                              .args = value->args,
                              .header = &job->inputs[0].header,
                              .shrinkage = shrinkage_of(value->edges[KILN_PART_IMAGE]),
                              .points = points ? points->input->points : NULL,
                              .pair = {value->pair, job->pair_count},
                              .layer = &value->layer,
                              .output = value->shape,
                              .state = value->state,
                              .summary = value->is_surveyed ? value->summary : NULL,
                              .findings = value->reported ? value->reported->findings : NULL};
    for (int part = 0; part < KILN_IMAGE_PART_COUNT; part++)
        if (value->edges[part])
            run.parts[part] = value->edges[part]->image;
    kiln_value_spaces(value, run.spaces);
    run.input = run.parts[KILN_PART_IMAGE];
    return run;
}

enum kiln_status kiln_value_blame(struct kiln_job *job, const struct kiln_value *value)
{
    uint16_t output = value->node->output;
    return kiln_error_name_output(&job->result.error,
                                  output == KILN_ABSENT ? "" : job->outputs[output].spec->name);
}

static void fail_memory(const struct kiln_job *job)
{
    struct kiln_error err;
    kiln_fail_memory(&err);
    kiln_stream_fail(job->stream, &err);
}

bool kiln_value_begin(const struct kiln_job *job, struct kiln_value *value)
{
    free(value->state);
    struct kiln_value *earlier = value->edges[KILN_EDGE_EARLIER_PAIR];
    if (earlier) {
        value->state = earlier->state;
        earlier->state = NULL;
    } else {
        value->state = value->op->state_bytes ? calloc(1, value->op->state_bytes) : NULL;
    }
    if (value->op->state_bytes && !value->state)
        fail_memory(job);
    return !kiln_stream_failed(job->stream);
}

/* An operation with nothing to do returns its input, so several values can share a buffer. */
static bool is_in_use(const struct kiln_job *job, const struct kiln_buffer *buffer)
{
    KILN_FOREACH_VALUE (value, job)
        if (value->enqueued && value->uses > 0 && value->image.buffer == buffer)
            return true;
    return false;
}

void kiln_value_end(const struct kiln_job *job, struct kiln_value *value)
{
    value->enqueued = true;
    for (int part = 0; part < KILN_IMAGE_PART_COUNT; part++) {
        struct kiln_value *read = value->edges[part];
        if (read && --read->uses == 0 && !is_in_use(job, read->image.buffer))
            kiln_stream_release(job->stream, read->image.buffer);
    }
}

/* The crop that is the value's only reader, if the value can be made for its region alone. */
static struct kiln_value *crop_to_fold(const struct kiln_job *job, const struct kiln_value *value)
{
    if (!value->op->apply_to_region || value->uses != 1 || kiln_value_splits_band(job, value))
        return NULL;
    KILN_FOREACH_VALUE (reader, job)
        if (reader->needed && !reader->provisional && reader->edges[KILN_PART_IMAGE] == value &&
            reader->op->region)
            return reader;
    return NULL;
}

static void enqueue_with(const struct kiln_job *job, struct kiln_value *value, const void *args)
{
    if (!kiln_value_begin(job, value))
        return;
    struct kiln_op_run run = kiln_value_run(job, value);
    run.args = args;
    uint64_t mark = kiln_stream_mark(job->stream);
    struct kiln_value *crop = crop_to_fold(job, value);
    if (value->awaits_survey) {
        value->op->survey(&run);
    } else if (kiln_value_is(value, KILN_NODE_MEASURE)) {
        if (kiln_value_splits_band(job, value))
            kiln_run_drop_band(&run);
        value->op->measure(&run);
    } else if (kiln_value_splits_band(job, value)) {
        value->image = kiln_run_apply_with_band(value->op, &run);
    } else if (crop) {
        struct kiln_window region = crop->op->region(crop->args, value->shape, crop->shape);
        value->image = crop->image = value->op->apply_to_region(&run, &region);
    } else {
        value->image = value->op->apply(&run);
    }
    kiln_stream_release_since(job->stream, mark, value->image.buffer);
    kiln_value_end(job, value);
    if (crop)
        kiln_value_end(job, crop);
}

/* Its buffers are not released, as the next pair goes on from some of them. */
static void enqueue_pair(const struct kiln_job *job, struct kiln_value *value)
{
    if (!kiln_value_begin(job, value))
        return;
    struct kiln_op_run run = kiln_value_run(job, value);
    value->op->analyse(&run);
    kiln_value_end(job, value);
}

void kiln_value_enqueue(const struct kiln_job *job, struct kiln_value *value)
{
    if (kiln_value_is(value, KILN_NODE_PAIR)) {
        enqueue_pair(job, value);
        return;
    }
    struct kiln_bytes converted = {0};
    if (kiln_value_paints(value))
        kiln_value_convert_args(value, &converted);
    if (converted.failed)
        fail_memory(job);
    enqueue_with(job, value, converted.data ? converted.data : value->args);
    kiln_bytes_free(&converted);
}
