#include "kernels/morphology/morphology.h"

#include "kernels/common/margins.h"

/* The four rows whose extreme is taken. */
struct extreme_rows {
    const uint8_t *before, *after, *centre, *other;
};

/* Integers are compared at their own width, which fills a vector with more of them. `flip` makes
 * the wanted extreme the greatest unsigned value. */
#define DEFINE_EXTREMES(name, type)                                                                \
    static void name(struct extreme_rows rows, void *restrict target, size_t count, type flip)     \
    {                                                                                              \
        for (size_t i = 0; i < count; i++) {                                                       \
            type a = ((const type *)rows.before)[i] ^ flip;                                        \
            type b = ((const type *)rows.after)[i] ^ flip;                                         \
            type c = ((const type *)rows.centre)[i] ^ flip;                                        \
            type d = ((const type *)rows.other)[i] ^ flip;                                         \
            a = a > b ? a : b;                                                                     \
            c = c > d ? c : d;                                                                     \
            ((type *)target)[i] = (a > c ? a : c) ^ flip;                                          \
        }                                                                                          \
    }

DEFINE_EXTREMES(extremes_of_bytes, uint8_t)
DEFINE_EXTREMES(extremes_of_shorts, uint16_t)

static void extremes_of_floats(struct extreme_rows rows, uint8_t *restrict target, size_t count,
                               bool takes_least)
{
    for (size_t i = 0, at = 0; i < count; i++, at += sizeof(float))
        kiln_key_store(target + at, 0, KILN_F32,
                       kiln_extreme_of(kiln_key_load(rows.before + at, 0, KILN_F32),
                                       kiln_key_load(rows.after + at, 0, KILN_F32),
                                       kiln_key_load(rows.centre + at, 0, KILN_F32),
                                       kiln_key_load(rows.other + at, 0, KILN_F32), takes_least));
}

static struct extreme_rows rows_at(const struct kiln_cpu_call *call, uint32_t y)
{
    const struct kiln_extreme_params *p = call->params;
    struct kiln_shape shape = p->shape;
    const uint8_t *source = call->buffers[0];
    struct extreme_rows rows = {
        .centre = source + kiln_row_offset(shape, y),
        .other = (const uint8_t *)call->buffers[1] + kiln_row_offset(shape, y),
    };
    if (p->is_vertical) {
        rows.before = source + kiln_row_offset(
                                   shape, kiln_clamp_index((int32_t)(y - p->before), shape.height));
        rows.after = source + kiln_row_offset(
                                  shape, kiln_clamp_index((int32_t)(y + p->after), shape.height));
        return rows;
    }
    size_t pixel_bytes = kiln_pixel_bytes(shape);
    size_t margin = p->before > p->after ? p->before : p->after;
    uint8_t *copy = (uint8_t *)call->scratch + margin * pixel_bytes;
    memcpy(copy, rows.centre, shape.width * pixel_bytes);
    kiln_repeat_margins(copy, shape.width, pixel_bytes, margin);
    rows.before = copy - p->before * pixel_bytes;
    rows.after = copy + p->after * pixel_bytes;
    return rows;
}

static void take_extreme(const struct kiln_cpu_call *call)
{
    const struct kiln_extreme_params p = *(const struct kiln_extreme_params *)call->params;
    size_t count = (size_t)p.shape.width * p.shape.channels;
    uint16_t flip = (p.takes_least ? 0xffff : 0) ^ (p.shape.depth == KILN_S16 ? 0x8000 : 0);
    for (uint32_t y = 0; y < p.shape.height && !kiln_should_stop(call->stop); y++) {
        struct extreme_rows rows = rows_at(call, y);
        uint8_t *target = (uint8_t *)call->buffers[2] + kiln_row_offset(p.shape, y);
        if (p.shape.depth == KILN_U8)
            extremes_of_bytes(rows, target, count, (uint8_t)flip);
        else if (p.shape.depth == KILN_F32)
            extremes_of_floats(rows, target, count, p.takes_least);
        else
            extremes_of_shorts(rows, target, count, flip);
    }
}

/* Vectorises when `depth` is a constant. */
KILN_INLINE void subtract_as(const uint8_t *from, const uint8_t *less, uint8_t *restrict target,
                             size_t count, uint32_t depth)
{
    size_t bytes = kiln_sample_bytes(depth);
    for (size_t i = 0; i < count; i++)
        kiln_difference_store(from + i * bytes, less + i * bytes, target + i * bytes, 0, depth);
}

static void subtract(const uint8_t *from, const uint8_t *less, uint8_t *restrict target,
                     struct kiln_shape shape)
{
    size_t count = (size_t)shape.width * shape.channels;
    if (shape.depth == KILN_U8)
        for (size_t i = 0; i < count; i++)
            target[i] = (uint8_t)((from[i] > less[i] ? from[i] : less[i]) - less[i]);
    else if (shape.depth == KILN_U16)
        subtract_as(from, less, target, count, KILN_U16);
    else if (shape.depth == KILN_S16)
        subtract_as(from, less, target, count, KILN_S16);
    else
        subtract_as(from, less, target, count, KILN_F32);
}

static void take_difference(const struct kiln_cpu_call *call)
{
    struct kiln_shape shape = ((const struct kiln_difference_params *)call->params)->shape;
    uint32_t alphas_end = kiln_has_alpha(shape) ? shape.width * shape.channels : 0;
    for (uint32_t y = 0; y < shape.height && !kiln_should_stop(call->stop); y++) {
        uint64_t row = kiln_row_offset(shape, y);
        const uint8_t *original = (const uint8_t *)call->buffers[2] + row;
        uint8_t *target = (uint8_t *)call->buffers[3] + row;
        subtract((const uint8_t *)call->buffers[0] + row, (const uint8_t *)call->buffers[1] + row,
                 target, shape);
        for (uint32_t i = shape.channels - 1; i < alphas_end; i += shape.channels)
            kiln_bits_store(target, i, shape.depth, kiln_bits_load(original, i, shape.depth));
    }
}

KILN_CPU_KERNEL(take_extreme);
KILN_CPU_KERNEL(take_difference);

extern const struct kiln_program kiln_program_morphology;

const struct kiln_kernel kiln_kernel_take_extreme = {
    "take_extreme",
    &kiln_program_morphology,
    {KILN_MORPHOLOGY_GROUP_X, KILN_MORPHOLOGY_GROUP_Y},
    &take_extreme_cpu};
const struct kiln_kernel kiln_kernel_take_difference = {
    "take_difference",
    &kiln_program_morphology,
    {KILN_MORPHOLOGY_GROUP_X, KILN_MORPHOLOGY_GROUP_Y},
    &take_difference_cpu};
