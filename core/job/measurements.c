/* Puts measurements to use in the middle of a job. Each becomes the arguments of later steps, or
 * the findings of an analysis that the host finishes. */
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

static void set_args(struct kiln_value *value, const struct kiln_bytes *args)
{
    value->args = args->data;
    value->args_bytes = args->size;
    value->given_args = kiln_bytes_span(args);
}

static enum kiln_status adopt(struct kiln_job *job, struct kiln_value *value, const void *findings)
{
    struct kiln_error *err = &job->result.error;
    struct kiln_bytes *args = &value->measured_args;
    kiln_bytes_append(args, value->args, value->args_bytes);
    if (args->failed)
        return kiln_fail_memory(err);
    if (value->op->adopt(findings, args, err) != KILN_OK)
        return kiln_value_blame(job, value);
    set_args(value, args);
    return KILN_OK;
}

/* Hands a concluded measurement to the values that wait for it. */
static enum kiln_status share_findings(struct kiln_job *job, const struct kiln_value *measurement)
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

static enum kiln_status resolve(struct kiln_job *job, struct kiln_value *measurement)
{
    const struct kiln_op *op = measurement->op;
    if (op->conclude)
        return share_findings(job, measurement);
    struct kiln_bytes *args = &measurement->measured_args;
    struct kiln_op_run run = kiln_value_run(job, measurement);
    enum kiln_status status = kiln_args_start(op->becomes->params, args, &job->result.error);
    if (status == KILN_OK)
        status = op->resolve(&run, args, &job->result.error);
    KILN_FOREACH_VALUE (value, job) {
        if (value->edges[KILN_EDGE_MEASUREMENT] == measurement) {
            value->edges[KILN_EDGE_MEASUREMENT] = NULL;
            value->op = op->becomes;
            set_args(value, args);
        }
    }
    return status;
}

static bool is_measured(const struct kiln_value *value)
{
    return kiln_value_is(value, KILN_NODE_MEASURE) && value->needed && value->enqueued &&
           !value->awaits_survey;
}

bool kiln_job_has_measured(const struct kiln_job *job)
{
    KILN_FOREACH_VALUE (value, job)
        if (is_measured(value))
            return true;
    return false;
}

enum kiln_status kiln_job_use_measurements(struct kiln_job *job)
{
    KILN_FOREACH_VALUE (value, job)
        if (is_measured(value) && resolve(job, value) != KILN_OK)
            return job->result.error.status;
    return KILN_OK;
}
