/* Samples of any depth as integers that sort in the same order, for kernels that only compare. */
#ifndef KILN_KERNELS_COMMON_ORDER_H
#define KILN_KERNELS_COMMON_ORDER_H

#include "kernels/common/maths.h"

/* Below the key of every number. */
#define KILN_NAN_KEY (-0x7fffffff - 1)

/* Negative floats grow the other way. This is its own inverse. */
KILN_INLINE uint32_t kiln_reverse_negative(uint32_t bits)
{
    return bits ^ (0U - (bits >> 31)) >> 1;
}

/* An integer sample is its own key. */
KILN_INLINE int32_t kiln_key_load(KILN_GLOBAL const uint8_t *row, uint32_t index, uint32_t depth)
{
    uint32_t bits = kiln_bits_load(row, index, depth);
    if (depth != KILN_F32)
        return depth == KILN_S16 ? (int16_t)bits : (int32_t)bits;
    /* The NaN of all ones has the lowest key. A mask in place of a choice lets loops vectorise. */
    uint32_t nan_mask = 0U - (uint32_t)((bits & ~KILN_SIGN_BIT) > KILN_EXPONENT_BITS);
    return (int32_t)kiln_reverse_negative(bits | nan_mask);
}

/* The sample's very bits, except that all NaNs become one. */
KILN_INLINE void kiln_key_store(KILN_GLOBAL uint8_t *row, uint32_t index, uint32_t depth,
                                int32_t key)
{
    uint32_t bits = (uint32_t)key;
    if (depth == KILN_F32)
        bits = key == KILN_NAN_KEY ? KILN_QUIET_NAN_BITS : kiln_reverse_negative(bits);
    kiln_bits_store(row, index, depth, bits);
}

#endif
