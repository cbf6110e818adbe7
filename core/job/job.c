/* Creates and destroys a job, and gives its caller the results. stages.c has the work between. */
#include <stdlib.h>

#include "core/job/job_state.h"

/* The values are left uncleared, as most jobs use few of them. */
static bool allocate_graph(struct kiln_job *job)
{
    const struct kiln_job_spec *spec = job->spec;
    size_t numbers = (size_t)spec->input_count + spec->node_count;
    size_t conversions = numbers;
    size_t most_values = (size_t)spec->input_count * KILN_VIEW_COUNT +
                         spec->node_count * KILN_COUNT(job->by_number) + conversions;
    job->inputs = calloc(spec->input_count, sizeof job->inputs[0]);
    job->outputs = calloc(spec->output_count, sizeof job->outputs[0]);
    job->entries = calloc(spec->output_count, sizeof job->entries[0]);
    job->values = malloc(most_values * sizeof job->values[0]);
    struct kiln_value **lists =
        calloc(numbers * KILN_COLOR_MODE_COUNT, sizeof(struct kiln_value *));
    for (size_t mode = 0; lists && mode < KILN_COLOR_MODE_COUNT; mode++)
        job->by_number[mode] = lists + mode * numbers;
    return job->inputs && job->outputs && job->entries && job->values && lists;
}

static void free_graph(struct kiln_job *job)
{
    free(job->inputs);
    free(job->outputs);
    free(job->entries);
    free(job->values);
    free(job->by_number[0]);
    free(job);
}

enum kiln_status kiln_job_create(struct kiln_stream *stream, const struct kiln_codec_calls *codecs,
                                 const struct kiln_job_spec *spec, struct kiln_span body,
                                 const struct kiln_job_allowance *allowance, struct kiln_job **out,
                                 struct kiln_error *err)
{
    *out = NULL;
    /* The spec came from another process: a fault there must not become a bad access here. */
    if (!kiln_spec_is_sound(spec, body.size))
        return kiln_fail(err, KILN_INTERNAL, "The job's description does not match its body.");
    struct kiln_job *job = malloc(sizeof *job);
    if (!job)
        return kiln_fail_memory(err);
    *job = (struct kiln_job){.stream = stream,
                             .codecs = codecs,
                             .spec = spec,
                             .stage = kiln_job_start,
                             .allowance = *allowance};
    if (!allocate_graph(job)) {
        free_graph(job);
        return kiln_fail_memory(err);
    }
    for (uint32_t i = 0; i < spec->input_count; i++) {
        const struct kiln_input *input = &kiln_spec_inputs(spec)[i];
        const uint8_t *data = body.size ? body.data + input->extent.offset : (const uint8_t *)"";
        job->inputs[i].part = input->part;
        job->inputs[i].pair = input->part == KILN_PART_NEXT ? job->pair_count++ : 0;
        job->inputs[i].file = (struct kiln_span){data, input->extent.size};
    }
    for (uint32_t i = 0; i < spec->output_count; i++) {
        job->outputs[i].spec = &kiln_spec_outputs(spec)[i];
        job->outputs[i].values = job->by_number[KILN_COLOR_KEEP];
    }
    *out = job;
    return KILN_OK;
}

enum kiln_job_next kiln_job_advance(struct kiln_job *job)
{
    return job->stage ? job->stage(job) : KILN_JOB_DONE;
}

void kiln_job_run(struct kiln_job *job)
{
    while (job->stage)
        job->stage(job);
}

uint64_t kiln_job_memory_bytes(const struct kiln_job *job)
{
    return job->memory_bytes;
}

uint64_t kiln_job_reply_bytes(const struct kiln_job *job)
{
    return job->reply_bytes;
}

bool kiln_job_codecs_are_trusted(const struct kiln_job *job)
{
    KILN_FOREACH_OUTPUT (output, job)
        if (output->codec && !output->codec->is_trusted)
            return false;
    return kiln_job_headers_are_trusted(job);
}

const struct kiln_job_result *kiln_job_result(const struct kiln_job *job)
{
    return &job->result;
}

void kiln_job_reply(const struct kiln_job *job, struct kiln_job_reply *reply)
{
    reply->count = 0;
    reply->pieces[reply->count++] = (struct kiln_span){
        (const uint8_t *)job->entries, job->spec->output_count * sizeof job->entries[0]};
    reply->bytes = reply->pieces[0].size;
    KILN_FOREACH_OUTPUT_OF_JOB (output, job) {
        reply->pieces[reply->count++] = kiln_bytes_span(&output->head);
        if (output->tail.size > 0)
            reply->pieces[reply->count++] = output->tail;
        reply->bytes += output->head.size + output->tail.size;
    }
}

void kiln_job_destroy(struct kiln_job **job_pointer)
{
    struct kiln_job *job = *job_pointer;
    if (!job)
        return;
    kiln_stream_reset(job->stream); /* first: pending work may read the bitmaps */
    kiln_job_free_pixels(job);
    KILN_FOREACH_INPUT (input, job) {
        kiln_header_destroy(&input->header);
        kiln_color_space_unref(&input->space);
        free(input->points);
    }
    kiln_job_unbind(job);
    kiln_sequence_restart(job); /* which frees every file */
    for (int level = 0; level < KILN_METADATA_LEVEL_COUNT; level++)
        kiln_bytes_free(&job->metadata[level].bytes);
    free_graph(job);
    *job_pointer = NULL;
}
