#include "kernels/flow/search.h"

static void flow_search(const struct kiln_cpu_call *call)
{
    const struct kiln_flow_search_params p = *(const struct kiln_flow_search_params *)call->params;
    struct kiln_flow_patch *patch = call->buffers[2];
    float *votes = call->buffers[3];
    struct kiln_search search = {.level = p.level, .frames = call->buffers[0], .noise = p.noise};
    struct kiln_search_fit best = {0};
    for (int32_t row = 0; row < (int32_t)p.rows && !kiln_should_stop(call->stop); row++) {
        search.y = row * KILN_PATCH_STEP;
        for (int32_t column = 0; column < (int32_t)p.columns;
             column++, votes += KILN_PATCH_PIXELS) {
            search.x = column * KILN_PATCH_STEP;
            *patch++ =
                kiln_search_patch(&search, p, call->buffers[1], &best, p.is_last ? votes : NULL);
        }
    }
}

/* Four pixels of a row lie under the same patches. They may end in the row's padding. */
static void blend_four(const struct kiln_flow_search_params *p, void *const *buffers, uint32_t x,
                       uint32_t y)
{
    const struct kiln_flow_patch *patches = buffers[0];
    const float *votes = buffers[1];
    kiln_pixel_vector total = {0};
    kiln_pixel_vector sums[4] = {0};
    KILN_UNROLL
    for (uint32_t i = 0; i < 4; i++) {
        struct kiln_patch_cover cover = kiln_patch_cover_of(*p, x, y, i);
        kiln_pixel_vector vote = kiln_pixel_get(votes + cover.vote);
        const struct kiln_flow_patch *patch = &patches[cover.patch];
        total += vote;
        sums[0] += vote * patch->motion.x;
        sums[1] += vote * patch->motion.y;
        sums[2] += vote * patch->gain;
        sums[3] += vote * patch->bias;
    }
    size_t at = (size_t)y * p->level.stride + x;
    KILN_UNROLL
    for (size_t i = 0; i < 4; i++)
        kiln_pixel_put((float *)buffers[2 + i / 2] + i % 2 * p->level.plane + at, sums[i] / total);
}

static void flow_blend(const struct kiln_cpu_call *call)
{
    const struct kiln_flow_search_params p = *(const struct kiln_flow_search_params *)call->params;
    for (uint32_t y = 0; y < p.level.height && !kiln_should_stop(call->stop); y++)
        for (uint32_t x = 0; x < p.level.width; x += KILN_PATCH_STEP)
            blend_four(&p, call->buffers, x, y);
}

KILN_CPU_KERNEL(flow_search);
KILN_CPU_KERNEL(flow_blend);

const struct kiln_kernel kiln_kernel_flow_search = {
    "flow_search", &kiln_program_flow, {KILN_SEARCH_GROUP, 1}, &flow_search_cpu};
const struct kiln_kernel kiln_kernel_flow_blend = {
    "flow_blend", &kiln_program_flow, {KILN_FLOW_GROUP_X, KILN_FLOW_GROUP_Y}, &flow_blend_cpu};
