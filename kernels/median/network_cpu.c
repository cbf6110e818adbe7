/* Medians of 3x3 and 5x5, for many neighbouring windows at once. */
#include "kernels/common/margins.h"
#include "kernels/median/median.h"

KILN_DEFINE_MEDIAN_NETWORK(median_of_bytes, uint8_t)

/* Bytes are their own keys, which fills a vector with four times as many. */
static size_t key_bytes(struct kiln_shape shape)
{
    return shape.depth == KILN_U8 ? sizeof(uint8_t) : sizeof(int32_t);
}

/* With margins. */
static size_t key_row_bytes(const struct kiln_median_params *p)
{
    return (size_t)(p->shape.width + p->size) * p->shape.channels * key_bytes(p->shape);
}

/* A ring of the window's rows as keys, and a row of medians. */
uint64_t kiln_median_network_scratch_bytes(const struct kiln_median_params *p)
{
    return (p->size + 1) * key_row_bytes(p);
}

/* These two vectorise when `depth` is a constant. */
KILN_INLINE void load_keys(const uint8_t *row, int32_t *restrict keys, size_t count, uint32_t depth)
{
    for (size_t i = 0; i < count; i++)
        keys[i] = kiln_key_load(row + i * kiln_sample_bytes(depth), 0, depth);
}

KILN_INLINE void store_keys(uint8_t *restrict row, const int32_t *keys, size_t count,
                            uint32_t depth)
{
    for (size_t i = 0; i < count; i++)
        kiln_key_store(row + i * kiln_sample_bytes(depth), 0, depth, keys[i]);
}

static void load_row(const struct kiln_median_params *p, const uint8_t *row, uint8_t *slot)
{
    struct kiln_shape shape = p->shape;
    size_t count = (size_t)shape.width * shape.channels;
    size_t pixel_bytes = shape.channels * key_bytes(shape);
    void *keys = slot + p->size / 2 * pixel_bytes;
    if (shape.depth == KILN_U8)
        memcpy(keys, row, count);
    else if (shape.depth == KILN_U16)
        load_keys(row, keys, count, KILN_U16);
    else if (shape.depth == KILN_S16)
        load_keys(row, keys, count, KILN_S16);
    else
        load_keys(row, keys, count, KILN_F32);
    kiln_repeat_margins(keys, shape.width, pixel_bytes, p->size / 2);
}

/* The order of a window's rows cannot change its median, so the ring is read as it lies. */
struct key_ring {
    const void *keys;
    size_t row_keys, channels;
    size_t count; /* of a row's samples */
};

#define DEFINE_NETWORK_ROW(name, network, type)                                                    \
    KILN_INLINE void name(struct key_ring ring, type medians[restrict], uint32_t size)             \
    {                                                                                              \
        const type *keys = ring.keys;                                                              \
        _Pragma("GCC ivdep") for (size_t i = 0; i < ring.count; i++)                               \
        {                                                                                          \
            type window[KILN_MEDIAN_MAX_NETWORK_SIZE * KILN_MEDIAN_MAX_NETWORK_SIZE] = {0};        \
            KILN_UNROLL                                                                            \
            for (uint32_t at = 0; at < size * size; at++)                                          \
                window[at] = keys[at / size * ring.row_keys + at % size * ring.channels + i];      \
            medians[i] = network(window, size);                                                    \
        }                                                                                          \
    }

DEFINE_NETWORK_ROW(bytes_by_network, median_of_bytes, uint8_t)
DEFINE_NETWORK_ROW(keys_by_network, kiln_median_of_keys, int32_t)

static void write_deep_row(const struct kiln_cpu_call *call, struct key_ring ring, uint8_t *row)
{
    const struct kiln_median_params *p = call->params;
    int32_t *medians = (int32_t *)call->scratch + p->size * ring.row_keys;
    if (p->size == 3)
        keys_by_network(ring, medians, 3);
    else
        keys_by_network(ring, medians, 5);
    if (p->shape.depth == KILN_F32)
        store_keys(row, medians, ring.count, KILN_F32);
    else
        store_keys(row, medians, ring.count, KILN_U16);
}

static void median_network(const struct kiln_cpu_call *call)
{
    const struct kiln_median_params *p = call->params;
    struct kiln_shape shape = p->shape;
    uint8_t *slots = call->scratch;
    struct key_ring ring = {slots, key_row_bytes(p) / key_bytes(shape), shape.channels,
                            (size_t)shape.width * shape.channels};
    for (uint32_t i = 0; i < shape.height + p->size - 1 && !kiln_should_stop(call->stop); i++) {
        uint32_t y = kiln_clamp_index((int32_t)(i - p->size / 2), shape.height);
        load_row(p, (const uint8_t *)call->buffers[0] + kiln_row_offset(shape, y),
                 slots + i % p->size * key_row_bytes(p));
        if (i < p->size - 1)
            continue;
        uint8_t *row = (uint8_t *)call->buffers[1] + kiln_row_offset(shape, i - (p->size - 1));
        if (shape.depth != KILN_U8)
            write_deep_row(call, ring, row);
        else if (p->size == 3)
            bytes_by_network(ring, row, 3);
        else
            bytes_by_network(ring, row, 5);
    }
}

KILN_CPU_KERNEL(median_network);

extern const struct kiln_program kiln_program_median;

const struct kiln_kernel kiln_kernel_median_network = {"median_network",
                                                       &kiln_program_median,
                                                       {KILN_MEDIAN_GROUP_X, KILN_MEDIAN_GROUP_Y},
                                                       &median_network_cpu};
