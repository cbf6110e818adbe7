/* Lets a step that depends on pixels see every frame of an animation, before it is applied to any.
 */
#include <stdlib.h>

#include "core/job/job_state.h"

bool kiln_value_needs_survey(const struct kiln_job *job, const struct kiln_value *value)
{
    const struct kiln_op *op = value->op;
    return op->survey && !value->is_surveyed && !value->edges[KILN_EDGE_MEASUREMENT] &&
           kiln_sequence_is_animated(job) && (!op->surveys || op->surveys(value->args));
}

static bool awaits_survey(const struct kiln_value *value)
{
    return value && value->needed && value->awaits_survey;
}

uint32_t kiln_job_count_surveys(const struct kiln_job *job)
{
    uint32_t most = 0;
    KILN_FOREACH_OUTPUT (output, job) {
        uint32_t count = 0;
        for (const struct kiln_value *value = kiln_output_image(output); value->node;
             value = value->edges[KILN_PART_IMAGE])
            count += awaits_survey(value) || awaits_survey(value->edges[KILN_EDGE_MEASUREMENT]);
        most = KILN_MAX(most, count);
    }
    return most;
}

enum kiln_status kiln_job_gather(struct kiln_job *job, bool is_last_frame)
{
    KILN_FOREACH_VALUE (value, job) {
        if (!awaits_survey(value) || !value->enqueued)
            continue;
        if (!value->summary)
            value->summary = calloc(1, value->op->summary_bytes);
        if (!value->summary)
            return kiln_fail_memory(&job->result.error);
        struct kiln_op_run run = kiln_value_run(job, value);
        value->op->gather(&run, value->summary);
        value->is_surveyed = is_last_frame;
        value->awaits_survey = !is_last_frame;
    }
    return KILN_OK;
}
