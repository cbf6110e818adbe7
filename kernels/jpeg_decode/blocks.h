/* For kernels in which a thread gathers one block's coefficients, and turns them into samples. */
#ifndef KILN_KERNELS_JPEG_DECODE_BLOCKS_H
#define KILN_KERNELS_JPEG_DECODE_BLOCKS_H

#include "kernels/jpeg_decode/idct.h"
#include "kernels/jpeg_decode/layout.h"

KILN_INLINE uint32_t sample_clamp(int32_t value)
{
    return (uint32_t)clamp(value, 0, 255);
}

/* The threads' coefficients are interleaved, to avoid shared-memory bank conflicts. */
KILN_INLINE uint32_t coefficient_index(uint32_t natural)
{
    return natural * KILN_JPEG_BLOCK_THREADS + (uint32_t)get_local_id(0);
}

/* Returns whether the coefficient is in range. `dequantise` is a word of the upload's header. */
KILN_INLINE bool coefficient_store(KILN_LOCAL int16_t *coefficients, uint32_t dequantise,
                                   int32_t quantised)
{
    int32_t value = quantised * (int32_t)(dequantise >> 8);
    coefficients[coefficient_index(dequantise & 63)] = (int16_t)value;
    return beyond_bits(value, IDCT_COEFFICIENT_BITS) == 0;
}

KILN_INLINE void coefficients_clear(KILN_LOCAL int16_t *coefficients)
{
#pragma unroll
    for (uint32_t i = 0; i < KILN_JPEG_COEFFICIENTS; i++)
        coefficients[coefficient_index(i)] = 0;
}

/* The block's place in a scan of all components. */
KILN_INLINE uint32_t block_index(const struct kiln_jpeg_block_params *p,
                                 const struct kiln_jpeg_plane *plane, uint32_t column, uint32_t row)
{
    uint32_t mcu = row / plane->mcu_rows * p->mcus_across + column / plane->mcu_columns;
    return mcu * p->mcu_blocks + plane->first_slot + row % plane->mcu_rows * plane->mcu_columns +
           column % plane->mcu_columns;
}

/* The stride leaves room for all eight columns. */
KILN_INLINE void block_store(KILN_GLOBAL uint8_t *samples, const struct kiln_jpeg_plane *plane,
                             uint32_t column, uint32_t row, const int32_t *block)
{
#pragma unroll
    for (uint32_t y = 0; y < 8; y++) {
        uint64_t line = 0;
#pragma unroll
        for (uint32_t x = 0; x < 8; x++)
            line |= (uint64_t)sample_clamp(block[8 * y + x] + 128) << 8 * x;
        uint64_t offset = kiln_row_offset(plane->shape, plane->first_row + 8 * row + y);
        if (8 * row + y < plane->shape.height)
            ((KILN_GLOBAL uint64_t *)(samples + offset))[column] = line;
    }
}

/* Transforms and stores the block. Returns whether every value stayed in range. */
KILN_INLINE bool block_finish(KILN_LOCAL const int16_t *coefficients, KILN_GLOBAL uint8_t *samples,
                              const struct kiln_jpeg_plane *plane, uint32_t column, uint32_t row)
{
    int32_t values[KILN_JPEG_COEFFICIENTS];
#pragma unroll
    for (uint32_t i = 0; i < KILN_JPEG_COEFFICIENTS; i++)
        values[i] = coefficients[coefficient_index(i)];
    bool in_range = idct_block(values);
    block_store(samples, plane, column, row, values);
    return in_range;
}

#endif
