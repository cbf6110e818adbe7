#include "kernels/clahe/clahe.h"

static void count_row(struct kiln_clahe_params p, const uint8_t *row, uint32_t *restrict counts)
{
    size_t channels = p.shape.channels;
    for (uint32_t tile = 0; tile < p.tiles; tile++, counts += KILN_CLAHE_LEVELS) {
        int32_t x = (int32_t)(tile * p.tile_width);
        int32_t end = x + (int32_t)p.tile_width;
        int32_t inside = kiln_least(end, (int32_t)p.shape.width);
#pragma GCC unroll 4
        for (; x < inside; x++)
            counts[row[x * channels]]++;
        for (; x < end; x++)
            counts[row[kiln_mirror(x, p.shape.width) * channels]]++;
    }
}

static void clahe_count(const struct kiln_cpu_call *call)
{
    const struct kiln_clahe_params p = *(const struct kiln_clahe_params *)call->params;
    for (uint32_t y = 0; y < p.tiles * p.tile_height && !kiln_should_stop(call->stop); y++)
        count_row(p,
                  (const uint8_t *)call->buffers[0] +
                      kiln_row_offset(p.shape, kiln_mirror((int32_t)y, p.shape.height)),
                  (uint32_t *)call->buffers[1] +
                      (size_t)(y / p.tile_height) * p.tiles * KILN_CLAHE_LEVELS);
}

static void clahe_curves(const struct kiln_cpu_call *call)
{
    const struct kiln_clahe_params *p = call->params;
    for (size_t at = 0; at < (size_t)p->tiles * p->tiles * KILN_CLAHE_LEVELS;
         at += KILN_CLAHE_LEVELS)
        kiln_clahe_curve(*p, (const uint32_t *)call->buffers[0] + at,
                         (uint8_t *)call->buffers[1] + at);
}

/* Lets a pixel get its four levels from one lookup, and a row be blended in vectors. */
struct blend_tables {
    uint32_t *fours;  /* for each next tile across, and each level */
    uint32_t *starts; /* for each column: of its next tile, in `fours` */
    float *shares;    /* for each column */
    uint32_t *found;  /* for each column */
};

uint64_t kiln_clahe_scratch_bytes(const struct kiln_clahe_params *p)
{
    return sizeof(uint32_t) * ((p->tiles + 1) * KILN_CLAHE_LEVELS + 3 * p->shape.width);
}

static struct blend_tables start_tables(struct kiln_clahe_params p, uint32_t *scratch)
{
    size_t width = p.shape.width;
    struct blend_tables tables = {scratch + 3 * width, scratch, (float *)scratch + width,
                                  scratch + 2 * width};
    for (uint32_t x = 0; x < width; x++) {
        struct kiln_clahe_place across = kiln_clahe_place_of(x, p.tiles_per_x);
        tables.starts[x] = (uint32_t)across.next * KILN_CLAHE_LEVELS;
        tables.shares[x] = across.share;
    }
    return tables;
}

/* Vectorises when `channels` is a constant. */
KILN_INLINE void blend_row(struct blend_tables tables, const uint8_t *in, uint8_t *restrict out,
                           size_t width, size_t channels, float lower)
{
#pragma GCC unroll 4
    for (size_t x = 0; x < width; x++)
        tables.found[x] = tables.fours[tables.starts[x] + in[x * channels]];
    for (size_t x = 0; x < width; x++) {
        out[x * channels] = kiln_clahe_mix(tables.found[x], tables.shares[x], lower);
        if (channels == 2)
            out[2 * x + 1] = in[2 * x + 1];
    }
}

static void clahe_blend(const struct kiln_cpu_call *call)
{
    const struct kiln_clahe_params p = *(const struct kiln_clahe_params *)call->params;
    struct blend_tables tables = start_tables(p, call->scratch);
    int32_t next_y = -1;
    for (uint32_t y = 0; y < p.shape.height && !kiln_should_stop(call->stop); y++) {
        struct kiln_clahe_place down = kiln_clahe_place_of(y, p.tiles_per_y);
        for (uint32_t i = 0; down.next != next_y && i < (p.tiles + 1) * KILN_CLAHE_LEVELS; i++)
            tables.fours[i] = kiln_clahe_four(p, call->buffers[1], (int32_t)(i / KILN_CLAHE_LEVELS),
                                              down.next, i % KILN_CLAHE_LEVELS);
        next_y = down.next;
        const uint8_t *in = (const uint8_t *)call->buffers[0] + kiln_row_offset(p.shape, y);
        uint8_t *out = (uint8_t *)call->buffers[2] + kiln_row_offset(p.shape, y);
        if (p.shape.channels == 1)
            blend_row(tables, in, out, p.shape.width, 1, down.share);
        else
            blend_row(tables, in, out, p.shape.width, 2, down.share);
    }
}

KILN_CPU_KERNEL(clahe_count);
KILN_CPU_KERNEL(clahe_curves);
KILN_CPU_KERNEL(clahe_blend);

extern const struct kiln_program kiln_program_clahe;

const struct kiln_kernel kiln_kernel_clahe_count = {
    "clahe_count", &kiln_program_clahe, {KILN_CLAHE_GROUP_X, KILN_CLAHE_GROUP_Y}, &clahe_count_cpu};
const struct kiln_kernel kiln_kernel_clahe_curves = {
    "clahe_curves", &kiln_program_clahe, {KILN_CLAHE_GROUP_X, 1}, &clahe_curves_cpu};
const struct kiln_kernel kiln_kernel_clahe_blend = {
    "clahe_blend", &kiln_program_clahe, {KILN_CLAHE_GROUP_X, KILN_CLAHE_GROUP_Y}, &clahe_blend_cpu};
