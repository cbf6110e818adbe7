/* The size of a job's reply: what to reserve for it, and whether it can ever be kept. */
#include "core/job/job_state.h"

static uint64_t entry_bytes(const struct kiln_job *job)
{
    return job->spec->output_count * sizeof(struct kiln_file_entry);
}

uint64_t kiln_job_estimate_reply(const struct kiln_job *job)
{
    uint64_t bytes = entry_bytes(job);
    KILN_FOREACH_OUTPUT (output, job)
        bytes += output->cost.file_bytes;
    return KILN_MIN(bytes, job->allowance.max_reply_bytes);
}

static uint64_t least_file_bytes(const struct kiln_job_output *output)
{
    if (kiln_output_has_frames(output))
        return output->progress.sink.written_bytes;
    if (output->state == KILN_OUTPUT_WRITTEN || output->progress.is_done)
        return output->head.size + output->tail.size;
    bool is_certain = output->cost.is_exact && !kiln_output_image(output)->provisional;
    return is_certain ? output->cost.file_bytes : 0;
}

enum kiln_status kiln_job_check_reply(struct kiln_job *job)
{
    uint64_t bytes = entry_bytes(job);
    KILN_FOREACH_OUTPUT_OF_JOB (output, job)
        bytes += least_file_bytes(output);
    if (bytes <= job->allowance.max_reply_bytes)
        return KILN_OK;
    job->result.refused_reply_bytes = bytes;
    return kiln_fail_reply_too_large(&job->result.error, job->allowance.max_reply_bytes, bytes);
}
