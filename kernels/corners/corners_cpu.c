/* From sorted peaks to the list of corners. */
#include <string.h>

#include "kernels/corners/refine.h"

static void block_taken(const struct kiln_cpu_call *call)
{
    const struct kiln_taken_params p = *(const struct kiln_taken_params *)call->params;
    const uint32_t *words = call->buffers[0];
    for (uint32_t i = 0; i < words[p.head_word] && !kiln_should_stop(call->stop); i++)
        kiln_block_taken(p, words, i, call->buffers[1], 0, 1);
}

static void select_corners(const struct kiln_cpu_call *call)
{
    const struct kiln_corner_params p = *(const struct kiln_corner_params *)call->params;
    const uint64_t *keys = call->buffers[0];
    uint32_t *tally = call->buffers[1];
    struct kiln_list_head *list = call->buffers[2];
    struct kiln_corner *corners = (struct kiln_corner *)(list + 1);
    memset(list, 0, sizeof *list + p.capacity * sizeof *corners);

    for (uint32_t i = 0; i < tally[KILN_TALLY_KEYS] && !kiln_should_stop(call->stop); i++) {
        /* A corner blocks its own pixel too, so each peak of the pair is taken once at most. */
        for (uint32_t peaks; (peaks = kiln_free_peaks(p, keys[i], tally));) {
            if (list->count == kiln_corner_room(p, tally)) {
                list->truncated = true;
                return;
            }
            uint32_t x = kiln_key_x(p, keys[i]) + peaks / 2;
            uint32_t y = kiln_key_y(p, keys[i]);
            corners[list->count++] =
                (struct kiln_corner){(float)x, (float)y, kiln_key_score(keys[i])};
            for (uint32_t row = 0; row < kiln_disc_rows(p); row++)
                kiln_block_disc_row(p, x, y, row, tally);
        }
    }
}

static void refine_corner(const struct kiln_refine_params *p, const uint8_t *image,
                          struct kiln_corner *corner)
{
    float pixels[KILN_REFINE_SIDE * KILN_REFINE_SIDE];
    float patch[KILN_REFINE_SIDE * KILN_REFINE_SIDE];
    float columns[KILN_REFINE_SUMS * KILN_REFINE_WINDOW];
    struct kiln_refinement r = {corner->x, corner->y};
    struct kiln_refinement loaded = r;
    do {
        bool moved_a_pixel = kiln_floor(r.offset_x) != kiln_floor(loaded.offset_x) ||
                             kiln_floor(r.offset_y) != kiln_floor(loaded.offset_y);
        if (r.steps == 0 || moved_a_pixel)
            for (uint32_t i = 0; i < KILN_REFINE_SIDE * KILN_REFINE_SIDE; i++)
                pixels[i] =
                    kiln_sample_load(image + kiln_refine_pixel(p->image, r, i), 0, p->image.depth);
        loaded = r;
        kiln_refine_interpolate(r, pixels, patch, 0, 1);
        kiln_refine_sum(p->weights, patch, columns, 0, 1);
    } while (kiln_refine_step(p->image, &r, columns));
    corner->x = r.start_x + r.offset_x;
    corner->y = r.start_y + r.offset_y;
}

static void refine_corners(const struct kiln_cpu_call *call)
{
    struct kiln_list_head *list = call->buffers[1];
    for (uint32_t i = 0; i < list->count && !kiln_should_stop(call->stop); i++)
        refine_corner(call->params, call->buffers[0], (struct kiln_corner *)(list + 1) + i);
}

static const struct kiln_cpu_kernel block_taken_cpu = {block_taken, NULL};
static const struct kiln_cpu_kernel select_corners_cpu = {select_corners, NULL};
KILN_CPU_KERNEL(refine_corners);

extern const struct kiln_program kiln_program_corners;

const struct kiln_kernel kiln_kernel_block_taken = {
    "block_taken", &kiln_program_corners, {KILN_BLOCK_GROUP, 1}, &block_taken_cpu};
const struct kiln_kernel kiln_kernel_select_corners = {
    "select_corners", &kiln_program_corners, {KILN_SELECT_GROUP, 1}, &select_corners_cpu};
const struct kiln_kernel kiln_kernel_refine_corners = {
    "refine_corners", &kiln_program_corners, {KILN_REFINE_GROUP, 1}, &refine_corners_cpu};
