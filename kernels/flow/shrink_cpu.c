#include "kernels/common/rows.h"
#include "kernels/flow/contrast.h"

static void flow_contrast(const struct kiln_cpu_call *call)
{
    const struct kiln_flow_contrast_params *p = call->params;
    float *contrasts = call->buffers[2];
    for (uint32_t frame = 0; frame < 2; frame++) {
        float ranges[KILN_CONTRAST_CELLS];
        for (uint32_t cell = 0; cell < KILN_CONTRAST_CELLS; cell++)
            ranges[cell] = kiln_contrast_of_cell(p->sources[frame], call->buffers[frame], cell);
        for (uint32_t cell = 0; cell < KILN_CONTRAST_CELLS; cell++)
            if (kiln_contrast_cell_decides(ranges, cell, p->rank_divisor))
                contrasts[frame] = ranges[cell];
    }
}

/* Weighs four rows of a source into `line`, whose first value is for column -1. */
static void weigh_down(const struct kiln_cpu_call *call, uint32_t frame, uint32_t y,
                       float *restrict line)
{
    const struct kiln_flow_shrink_params p = *(const struct kiln_flow_shrink_params *)call->params;
    const struct kiln_shape shape = p.sources[frame];
    const uint8_t *source =
        (const uint8_t *)((const float *)call->buffers[frame] + (size_t)frame * p.next_offset);
    const size_t width = shape.width;
    float *rows = call->scratch;
    for (uint32_t i = 0; i < 4; i++)
        kiln_row_load(
            source + kiln_row_offset(shape,
                                     kiln_clamp_index((int32_t)(p.step * y + i) - 1, shape.height)),
            rows + i * width, shape);
    float gain = kiln_flow_gain(p.scaling, call->buffers[3], frame);
    if (shape.depth == KILN_F32 || p.scaling != KILN_FLOW_SCALE_FIXED)
        for (size_t i = 0; i < 4 * width; i++)
            rows[i] = kiln_flow_tame(gain * rows[i]);
    for (size_t x = 0; x < width; x++) {
        const float column[4] = {rows[x], rows[width + x], rows[2 * width + x],
                                 rows[3 * width + x]};
        line[1 + x] = KILN_FLOW_WEIGH(p.weights, column);
    }
    line[0] = line[1];
    for (size_t x = width; x < p.step * p.level.width + 2; x++)
        line[1 + x] = line[width];
}

KILN_INLINE void weigh_across(struct kiln_flow_shrink_params p, const float *line, size_t step,
                              float *restrict out)
{
    for (size_t x = 0; x < p.level.width; x++, line += step)
        out[x] = p.scale * KILN_FLOW_WEIGH(p.weights, line);
}

static void flow_shrink(const struct kiln_cpu_call *call)
{
    const struct kiln_flow_shrink_params p = *(const struct kiln_flow_shrink_params *)call->params;
    float *line = (float *)call->scratch + 4 * (size_t)p.sources[0].width;
    for (uint32_t frame = 0; frame < 2; frame++) {
        float *out = (float *)call->buffers[2] + (size_t)frame * p.level.plane;
        for (uint32_t y = 0; y < p.level.height && !kiln_should_stop(call->stop);
             y++, out += p.level.stride) {
            weigh_down(call, frame, y, line);
            if (p.step == 2)
                weigh_across(p, line, 2, out);
            else
                weigh_across(p, line, 1, out);
        }
    }
}

KILN_CPU_KERNEL(flow_contrast);
KILN_CPU_KERNEL(flow_shrink);

const struct kiln_kernel kiln_kernel_flow_contrast = {
    "flow_contrast", &kiln_program_flow, {KILN_CONTRAST_CELLS, 1}, &flow_contrast_cpu};
const struct kiln_kernel kiln_kernel_flow_shrink = {
    "flow_shrink", &kiln_program_flow, {KILN_FLOW_GROUP_X, KILN_FLOW_GROUP_Y}, &flow_shrink_cpu};
