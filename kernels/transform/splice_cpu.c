#include "kernels/transform/transform.h"

static void splice_channels(const struct kiln_cpu_call *call)
{
    const struct kiln_splice_params p = *(const struct kiln_splice_params *)call->params;
    for (uint32_t y = 0; y < p.target.height && !kiln_should_stop(call->stop); y++)
        for (uint32_t sample = 0; sample < p.target.width * p.target.channels; sample++)
            kiln_splice_sample(p, call->buffers[0], call->buffers[1], call->buffers[2], sample, y);
}

KILN_CPU_KERNEL(splice_channels);

extern const struct kiln_program kiln_program_transform;

const struct kiln_kernel kiln_kernel_splice = {
    .name = "splice_channels",
    .program = &kiln_program_transform,
    .group = {KILN_TRANSFORM_GROUP_X, KILN_TRANSFORM_GROUP_Y},
    .cpu = &splice_channels_cpu,
};
