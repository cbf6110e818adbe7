#include "kernels/common/gpu.h"
#include "kernels/threshold/threshold.h"

#define GROUP_PIXELS (KILN_BOX_GROUP * KILN_BOX_RUN)

KILN_INLINE uint32_t level_at(struct kiln_shape shape, KILN_GLOBAL const uint8_t *source,
                              uint32_t x, int32_t y)
{
    return source[kiln_row_offset(shape, kiln_clamp_index(y, shape.height)) + x];
}

KILN_KERNEL(KILN_BOX_GROUP, 1)
void box_columns(struct kiln_box_params p, KILN_GLOBAL const uint8_t *restrict source,
                 KILN_GLOBAL uint32_t *restrict sums)
{
    uint32_t x = get_global_id(0);
    if (x >= p.shape.width)
        return;
    int32_t radius = (int32_t)p.radius;
    int32_t first = (int32_t)get_global_id(1) * KILN_BOX_ROWS;
    uint32_t sum = 0;
    for (int32_t y = first - radius; y < first + radius; y++)
        sum += level_at(p.shape, source, x, y);
    for (int32_t y = first; y < min(first + KILN_BOX_ROWS, (int32_t)p.shape.height); y++) {
        sum += level_at(p.shape, source, x, y + radius);
        sums[(uint64_t)y * p.shape.width + x] = sum;
        sum -= level_at(p.shape, source, x, y - radius);
    }
}

/* Rows lie along the first axis of groups, since the second is too short for tall images. */
KILN_KERNEL(KILN_BOX_GROUP, 1)
void box_rows(struct kiln_box_params p, KILN_GLOBAL const uint32_t *sums,
              KILN_GLOBAL uint8_t *target)
{
    KILN_SHARED uint32_t columns[GROUP_PIXELS + 2 * KILN_BOX_MAX_RADIUS];
    uint32_t y = get_group_id(0);
    uint32_t left = get_group_id(1) * GROUP_PIXELS;
    uint32_t count = min((uint32_t)GROUP_PIXELS, p.shape.width - left);
    for (uint32_t i = get_local_id(0); i < count + 2 * p.radius; i += KILN_BOX_GROUP)
        columns[i] = sums[(uint64_t)y * p.shape.width +
                          kiln_clamp_index((int32_t)(left + i - p.radius), p.shape.width)];
    kiln_barrier();

    uint32_t first = get_local_id(0) * KILN_BOX_RUN;
    uint32_t sum = 0;
    for (uint32_t i = 0; first < count && i < 2 * p.radius; i++)
        sum += columns[first + i];
    for (uint32_t i = first; i < min(first + KILN_BOX_RUN, count); i++) {
        sum += columns[i + 2 * p.radius];
        target[kiln_row_offset(p.shape, y) + left + i] = kiln_box_mean_of(sum, p.radius);
        sum -= columns[i];
    }
}

KILN_KERNEL(KILN_CONTRAST_GROUP_X, KILN_CONTRAST_GROUP_Y)
void threshold_contrast(struct kiln_contrast_params p, KILN_GLOBAL const uint8_t *source,
                        KILN_GLOBAL const uint8_t *means, KILN_GLOBAL uint8_t *target,
                        KILN_GLOBAL const struct kiln_sample_range *range)
{
    uint32_t x = get_global_id(0);
    uint32_t y = get_global_id(1);
    struct kiln_contrast_params fitted = p;
    fitted.limit = kiln_contrast_limit(p, range);
    if (x < p.source.width && y < p.source.height)
        kiln_contrast_pixel(fitted, source + kiln_row_offset(p.source, y),
                            means + kiln_row_offset(p.means, y),
                            target + kiln_row_offset(p.target, y), x);
}
