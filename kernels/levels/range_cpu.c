#include "kernels/levels/range.h"

/* Vectorises when `depth` is a constant. */
KILN_INLINE void widen_as(struct kiln_sample_range *range, const uint8_t *row,
                          struct kiln_shape shape, uint32_t depth)
{
    struct kiln_sample_range widened = *range;
    size_t count = (size_t)shape.width * shape.channels;
    uint32_t alpha_bits = kiln_has_alpha(shape) ? shape.channels - 1 : ~0U;
    uint32_t next = 1;
    for (size_t i = 0; i < count; i++, next++)
        kiln_range_widen(&widened, kiln_sample_load(row + i * kiln_sample_bytes(depth), 0, depth),
                         (next & alpha_bits) != 0);
    *range = widened;
}

static void widen_by_bytes(struct kiln_sample_range *range, const uint8_t *row, size_t count)
{
    uint8_t least = UINT8_MAX;
    uint8_t greatest = 0;
    for (size_t i = 0; i < count; i++) {
        least = row[i] < least ? row[i] : least;
        greatest = row[i] > greatest ? row[i] : greatest;
    }
    kiln_range_widen(range, least, true);
    kiln_range_widen(range, greatest, true);
}

static void widen_by_visible(struct kiln_sample_range *range, const uint8_t *row,
                             struct kiln_range_params p)
{
    uint32_t channels = p.source.channels;
    struct kiln_sample_range widened = *range;
    for (uint32_t pixel = 0; pixel < p.source.width * channels; pixel += channels) {
        bool counts = kiln_range_counts(p, row, pixel);
        for (uint32_t i = pixel; i < pixel + channels - 1; i++)
            kiln_range_widen(&widened, kiln_sample_load(row, i, p.source.depth), counts);
    }
    *range = widened;
}

static void find_range(const struct kiln_cpu_call *call)
{
    const struct kiln_range_params p = *(const struct kiln_range_params *)call->params;
    struct kiln_shape shape = p.source;
    for (uint32_t y = 0; y < shape.height && !kiln_should_stop(call->stop); y++) {
        const uint8_t *row = (const uint8_t *)call->buffers[0] + kiln_row_offset(shape, y);
        if (p.skips_hidden)
            widen_by_visible(call->buffers[1], row, p);
        else if (shape.depth == KILN_F32)
            widen_as(call->buffers[1], row, shape, KILN_F32);
        else if (shape.depth == KILN_S16)
            widen_as(call->buffers[1], row, shape, KILN_S16);
        else if (shape.depth == KILN_U16)
            widen_as(call->buffers[1], row, shape, KILN_U16);
        else if (kiln_has_alpha(shape))
            widen_as(call->buffers[1], row, shape, KILN_U8);
        else
            widen_by_bytes(call->buffers[1], row, (size_t)shape.width * shape.channels);
    }
}

KILN_CPU_KERNEL(find_range);

extern const struct kiln_program kiln_program_levels;

const struct kiln_kernel kiln_kernel_find_range = {
    "find_range", &kiln_program_levels, {KILN_RANGE_GROUP, 1}, &find_range_cpu};
