#include "kernels/common/gpu.h"
#include "kernels/components/label.h"

KILN_KERNEL(KILN_COMPONENTS_GROUP, 1)
void mask_components(struct kiln_components_params p, KILN_GLOBAL const uint8_t *gray,
                     KILN_GLOBAL const uint8_t *split, KILN_GLOBAL uint32_t *masks,
                     KILN_GLOBAL struct kiln_components_head *head)
{
    if (get_global_id(0) >= kiln_mask_words(p))
        return;
    struct kiln_components_head found;
    found.zeros = found.has_hidden = found.is_shaded = found.light_lead = 0;
    kiln_mask_word(p, gray, split, masks, get_global_id(0), &found);
    if (found.zeros)
        atomic_add(&head->zeros, found.zeros);
    if (found.has_hidden)
        atomic_or(&head->has_hidden, 1U);
    if (found.is_shaded)
        atomic_or(&head->is_shaded, 1U);
    if (found.light_lead)
        atomic_add(&head->light_lead, found.light_lead);
}

/* One kernel for all stages compiles faster than one for each. */
KILN_KERNEL(KILN_COMPONENTS_GROUP, 1)
void label_components(struct kiln_components_params p, KILN_GLOBAL const uint32_t *masks,
                      KILN_GLOBAL uint32_t *labels, KILN_GLOBAL uint32_t *values,
                      KILN_GLOBAL uint64_t *keys, KILN_GLOBAL struct kiln_components_head *head)
{
    struct kiln_labeling job = {masks, labels, values, keys, head};
    uint32_t i = get_global_id(0);
    if (p.stage == KILN_COMPONENTS_SELECT) {
        if (i < min(head->count, p.capacity))
            kiln_select_component(p, job, i);
    } else if (i < kiln_mask_words(p)) {
        kiln_label_word(p, job, kiln_foreground_of(p, head), i % p.row_words, i / p.row_words);
    }
}
