/* Layers, such as text, that a step has drawn on the CPU before it is enqueued. Each is drawn once
 * its step's input has its final size, and serves every frame of an animation. */
#include "core/job/job_state.h"

struct kiln_value *kiln_job_next_layer(const struct kiln_job *job)
{
    KILN_FOREACH_VALUE (value, job)
        if (value->node && value->op->draw_layer && value->needed && !value->provisional &&
            value->layer.whole.width == 0)
            return value;
    return NULL;
}

enum kiln_status kiln_value_draw_layer(struct kiln_job *job, struct kiln_value *value)
{
    struct kiln_op_plan plan = kiln_value_plan(job, value);
    enum kiln_status status =
        value->op->draw_layer(&plan, job->codecs, &value->layer, &job->result.error);
    return status == KILN_OK ? KILN_OK : kiln_value_blame(job, value);
}

void kiln_job_free_layers(struct kiln_job *job)
{
    KILN_FOREACH_VALUE (value, job) {
        kiln_bitmap_destroy(&value->layer.visible);
        value->layer = (struct kiln_layer){0};
    }
}
