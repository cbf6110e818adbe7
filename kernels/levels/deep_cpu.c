#include "kernels/levels/deep.h"

enum {
    RUN_SAMPLES = 256,
};

static void count_integers(struct kiln_deep_curve *curve, const uint16_t *row,
                           struct kiln_shape shape)
{
    uint32_t sign = shape.depth == KILN_S16 ? 0x8000 : 0;
#pragma GCC unroll 4
    for (size_t x = 0; x < shape.width; x++)
        curve->counts[row[x * shape.channels] ^ sign]++;
}

/* Finding the levels vectorises, and counting them does not, so each has its own loop. */
static void count_floats(struct kiln_deep_curve *curve, const float *row, struct kiln_shape shape)
{
    struct kiln_deep_scale scale = kiln_deep_scale_of(curve);
    size_t samples = (size_t)shape.width * shape.channels;
    uint32_t levels[RUN_SAMPLES];
    for (size_t first = 0; first < samples; first += RUN_SAMPLES) {
        size_t count = samples - first < RUN_SAMPLES ? samples - first : RUN_SAMPLES;
        for (size_t i = 0; i < count; i++)
            levels[i] = kiln_deep_level(scale, row[first + i], KILN_F32);
        for (size_t i = 0; i < count; i += shape.channels)
            curve->counts[levels[i]]++;
    }
}

static void deep_count(const struct kiln_cpu_call *call)
{
    struct kiln_shape shape = ((const struct kiln_deep_params *)call->params)->source;
    for (uint32_t y = 0; y < shape.height && !kiln_should_stop(call->stop); y++) {
        const void *row = (const uint8_t *)call->buffers[0] + kiln_row_offset(shape, y);
        if (shape.depth == KILN_F32)
            count_floats(call->buffers[1], row, shape);
        else
            count_integers(call->buffers[1], row, shape);
    }
}

static void deep_sum(const struct kiln_cpu_call *call)
{
    for (uint32_t block = 0; block < KILN_DEEP_BLOCKS; block++)
        kiln_deep_sum_block(call->buffers[0], block);
}

static void deep_curve(const struct kiln_cpu_call *call)
{
    const struct kiln_curve_params *p = call->params;
    for (uint32_t block = 0; block < KILN_DEEP_BLOCKS; block++)
        kiln_deep_curve_block(*p, call->buffers[0], block);
}

static void deep_pick(const struct kiln_cpu_call *call)
{
    kiln_deep_pick_threshold(call->buffers[0]);
}

extern const struct kiln_program kiln_program_levels;

#define DESCRIBE(name, group)                                                                      \
    KILN_CPU_KERNEL(name);                                                                         \
    const struct kiln_kernel kiln_kernel_##name = {                                                \
        #name, &kiln_program_levels, {group, 1}, &name##_cpu}

DESCRIBE(deep_count, KILN_DEEP_GROUP);
DESCRIBE(deep_sum, KILN_DEEP_GROUP);
DESCRIBE(deep_curve, KILN_DEEP_GROUP);
DESCRIBE(deep_pick, 1);
