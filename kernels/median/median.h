/* The median of a square window, for each channel. The edge repeats.
 *
 * Windows of 3 and 5 go through a fixed network of comparisons. Larger ones slide a histogram for
 * u8. Deeper samples have too many levels for that: the CPU ranks those of a tile, and a GPU finds
 * each median a bit at a time. */
#ifndef KILN_KERNELS_MEDIAN_MEDIAN_H
#define KILN_KERNELS_MEDIAN_MEDIAN_H

#include "kernels/common/order.h"

#define KILN_MEDIAN_MAX_SIZE 255 /* so that counts fit 16 bits */
#define KILN_MEDIAN_MAX_DEEP_SIZE 31
#define KILN_MEDIAN_MAX_NETWORK_SIZE 5
#define KILN_MEDIAN_GROUP_X 32
#define KILN_MEDIAN_GROUP_Y 8 /* but median_slide has one row of threads */

/* Buffers: the source and the target. A thread writes one sample, or in median_slide one in each of
 * `band_rows` rows. */
struct kiln_median_params {
    struct kiln_shape shape;
    uint32_t size;
    uint32_t band_rows;
};

#ifdef KILN_HOST_COMPILER
#include "kernels/common/kernel.h"
extern const struct kiln_kernel kiln_kernel_median_network;
extern const struct kiln_kernel kiln_kernel_median_slide;
extern const struct kiln_kernel kiln_kernel_median_deep;
uint64_t kiln_median_network_scratch_bytes(const struct kiln_median_params *p);
uint64_t kiln_median_slide_scratch_bytes(const struct kiln_median_params *p);
uint64_t kiln_median_deep_scratch_bytes(void);
#endif

/* How many of the window's samples come before its median. */
KILN_INLINE uint32_t kiln_median_rank(uint32_t size)
{
    return size * size / 2;
}

KILN_INLINE int32_t kiln_median_lowest_key(uint32_t depth)
{
    return depth == KILN_F32 ? KILN_NAN_KEY : (int32_t)kiln_depth_min(depth);
}

/* Defines `name`(window, size), which reorders a window of 3x3 or 5x5 and returns its median.
 *
 * Once the columns and then the rows are sorted, the median of 3x3 is that of the rising diagonal.
 * For 5x5 it is the median of that, the greatest of the diagonal above and the least of the one
 * below. Compilers drop the comparisons whose results go unused. */
#define KILN_DEFINE_MEDIAN_NETWORK(name, type)                                                     \
    KILN_INLINE void name##_order(type v[], uint32_t low, uint32_t high)                           \
    {                                                                                              \
        type a = v[low];                                                                           \
        type b = v[high];                                                                          \
        v[low] = a < b ? a : b;                                                                    \
        v[high] = a < b ? b : a;                                                                   \
    }                                                                                              \
    KILN_INLINE void name##_sort(type v[], uint32_t at, uint32_t step, uint32_t count)             \
    {                                                                                              \
        name##_order(v, at, at + step);                                                            \
        if (count == 3) {                                                                          \
            name##_order(v, at + step, at + 2 * step);                                             \
            name##_order(v, at, at + step);                                                        \
            return;                                                                                \
        }                                                                                          \
        name##_order(v, at + 2 * step, at + 3 * step);                                             \
        name##_order(v, at, at + 2 * step);                                                        \
        name##_order(v, at + step, at + 3 * step);                                                 \
        name##_order(v, at + step, at + 2 * step);                                                 \
        if (count == 4)                                                                            \
            return;                                                                                \
        name##_order(v, at, at + 4 * step);                                                        \
        name##_order(v, at + 2 * step, at + 4 * step);                                             \
        name##_order(v, at + step, at + 2 * step);                                                 \
        name##_order(v, at + 3 * step, at + 4 * step);                                             \
    }                                                                                              \
    KILN_INLINE type name(type v[], uint32_t size)                                                 \
    {                                                                                              \
        KILN_UNROLL                                                                                \
        for (uint32_t column = 0; column < KILN_MEDIAN_MAX_NETWORK_SIZE; column++)                 \
            if (column < size)                                                                     \
                name##_sort(v, column, size, size);                                                \
        KILN_UNROLL                                                                                \
        for (uint32_t row = 0; row < KILN_MEDIAN_MAX_NETWORK_SIZE; row++)                          \
            if (row < size)                                                                        \
                name##_sort(v, row *size, 1, size);                                                \
        name##_sort(v, size - 1, size - 1, size);                                                  \
        if (size == 5) {                                                                           \
            name##_sort(v, 3, 4, 4);                                                               \
            name##_sort(v, 9, 4, 4);                                                               \
            name##_sort(v, 9, 3, 3);                                                               \
        }                                                                                          \
        return v[kiln_median_rank(size)];                                                          \
    }

KILN_DEFINE_MEDIAN_NETWORK(kiln_median_of_keys, int32_t)

#endif
