#include "kernels/clahe/clahe.h"
#include "kernels/common/gpu.h"

/* Groups lie with a tile for each along the first axis, and its bands of rows along the second. */
KILN_KERNEL(KILN_CLAHE_GROUP_X, KILN_CLAHE_GROUP_Y)
void clahe_count(struct kiln_clahe_params p, KILN_GLOBAL const uint8_t *source,
                 KILN_GLOBAL uint32_t *counts)
{
    KILN_SHARED uint32_t tally[KILN_CLAHE_LEVELS];
    uint32_t level = get_local_id(1) * KILN_CLAHE_GROUP_X + get_local_id(0);
    tally[level] = 0;
    kiln_barrier();

    uint32_t tile = get_group_id(0);
    uint32_t left = tile % p.tiles * p.tile_width;
    uint32_t top = tile / p.tiles * p.tile_height;
    uint32_t first = get_group_id(1) * KILN_CLAHE_ROWS;
    uint32_t end = min(first + KILN_CLAHE_ROWS, p.tile_height);
    for (uint32_t y = first + get_local_id(1); y < end; y += KILN_CLAHE_GROUP_Y) {
        KILN_GLOBAL const uint8_t *row =
            source + kiln_row_offset(p.shape, kiln_mirror((int32_t)(top + y), p.shape.height));
        for (uint32_t x = get_local_id(0); x < p.tile_width; x += KILN_CLAHE_GROUP_X)
            atomic_add(tally +
                           row[kiln_mirror((int32_t)(left + x), p.shape.width) * p.shape.channels],
                       1U);
    }
    kiln_barrier();

    if (tally[level])
        atomic_add(counts + tile * KILN_CLAHE_LEVELS + level, tally[level]);
}

KILN_KERNEL(KILN_CLAHE_GROUP_X, 1)
void clahe_curves(struct kiln_clahe_params p, KILN_GLOBAL const uint32_t *restrict counts,
                  KILN_GLOBAL uint8_t *restrict curves)
{
    uint32_t tile = get_global_id(0);
    if (tile < p.tiles * p.tiles)
        kiln_clahe_curve(p, counts + tile * KILN_CLAHE_LEVELS, curves + tile * KILN_CLAHE_LEVELS);
}

KILN_KERNEL(KILN_CLAHE_GROUP_X, KILN_CLAHE_GROUP_Y)
void clahe_blend(struct kiln_clahe_params p, KILN_GLOBAL const uint8_t *source,
                 KILN_GLOBAL const uint8_t *curves, KILN_GLOBAL uint8_t *target)
{
    uint32_t x = get_global_id(0);
    uint32_t y = get_global_id(1);
    if (x >= p.shape.width || y >= p.shape.height)
        return;
    uint64_t at = kiln_pixel_offset(p.shape, x, y);
    struct kiln_clahe_place across = kiln_clahe_place_of(x, p.tiles_per_x);
    struct kiln_clahe_place down = kiln_clahe_place_of(y, p.tiles_per_y);
    target[at] = kiln_clahe_mix(kiln_clahe_four(p, curves, across.next, down.next, source[at]),
                                across.share, down.share);
    if (kiln_has_alpha(p.shape))
        target[at + 1] = source[at + 1];
}
