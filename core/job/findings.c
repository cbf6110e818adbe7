/* Lets the host finish an analysis in the middle of a job, for its report and for later steps. */
#include <stdlib.h>

#include "core/job/job_state.h"

struct kiln_value *kiln_job_next_conclusion(const struct kiln_job *job)
{
    KILN_FOREACH_VALUE (value, job)
        if (kiln_value_is(value, KILN_NODE_MEASURE) && value->op->conclude && value->enqueued &&
            !value->findings)
            return value;
    return NULL;
}

enum kiln_status kiln_value_conclude(struct kiln_job *job, struct kiln_value *measurement)
{
    measurement->findings = calloc(1, measurement->op->findings_bytes);
    if (!measurement->findings)
        return kiln_fail_memory(&job->result.error);
    struct kiln_op_run run = kiln_value_run(job, measurement);
    measurement->op->conclude(&run, measurement->findings);
    return KILN_OK;
}

static enum kiln_status adopt(struct kiln_job *job, struct kiln_value *value, const void *findings)
{
    struct kiln_error *err = &job->result.error;
    struct kiln_bytes *args = &value->measured_args;
    kiln_bytes_append(args, value->args, value->args_bytes);
    if (args->failed)
        return kiln_fail_memory(err);
    if (value->op->adopt(findings, args, err) != KILN_OK) {
        uint16_t output = value->node->output;
        return output == KILN_ABSENT ? err->status
                                     : kiln_error_name_output(err, job->outputs[output].spec->name);
    }
    value->args = args->data;
    value->args_bytes = args->size;
    value->given_args = kiln_bytes_span(args);
    return KILN_OK;
}

enum kiln_status kiln_value_share_findings(struct kiln_job *job,
                                           const struct kiln_value *measurement)
{
    KILN_FOREACH_VALUE (value, job) {
        if (!value->needed || value->edges[KILN_EDGE_MEASUREMENT] != measurement)
            continue;
        value->edges[KILN_EDGE_MEASUREMENT] = NULL;
        if (kiln_value_is(value, KILN_NODE_REPORT))
            value->reported = measurement;
        else if (adopt(job, value, measurement->findings) != KILN_OK)
            return job->result.error.status;
    }
    return KILN_OK;
}
