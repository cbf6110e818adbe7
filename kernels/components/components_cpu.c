#include "kernels/components/label.h"

static void mask_components(const struct kiln_cpu_call *call)
{
    const struct kiln_components_params p = *(const struct kiln_components_params *)call->params;
    struct kiln_components_head found = {0};
    for (uint32_t y = 0; y < p.image.height && !kiln_should_stop(call->stop); y++)
        for (uint32_t word = y * p.row_words; word < (y + 1) * p.row_words; word++)
            kiln_mask_word(p, call->buffers[0], call->buffers[1], call->buffers[2], word, &found);
    *(struct kiln_components_head *)call->buffers[3] = found;
}

static void label_components(const struct kiln_cpu_call *call)
{
    const struct kiln_components_params p = *(const struct kiln_components_params *)call->params;
    void *const *buffers = call->buffers;
    struct kiln_labeling job = {buffers[0], buffers[1], buffers[2], buffers[3], buffers[4]};
    if (p.stage == KILN_COMPONENTS_FLATTEN) /* one thread gains nothing by it */
        return;
    if (p.stage == KILN_COMPONENTS_SELECT) {
        for (uint32_t i = 0; i < job.head->count && i < p.capacity; i++)
            kiln_select_component(p, job, i);
        return;
    }
    uint32_t foreground = kiln_foreground_of(p, job.head);
    for (uint32_t y = 0; y < p.image.height && !kiln_should_stop(call->stop); y++)
        for (uint32_t column = 0; column < p.row_words; column++)
            kiln_label_word(p, job, foreground, column, y);
}

KILN_CPU_KERNEL(mask_components);
KILN_CPU_KERNEL(label_components);

extern const struct kiln_program kiln_program_components;

const struct kiln_kernel kiln_kernel_mask_components = {
    "mask_components", &kiln_program_components, {KILN_COMPONENTS_GROUP, 1}, &mask_components_cpu};
const struct kiln_kernel kiln_kernel_label_components = {"label_components",
                                                         &kiln_program_components,
                                                         {KILN_COMPONENTS_GROUP, 1},
                                                         &label_components_cpu};
