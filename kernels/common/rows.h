/* For CPU kernels: whole rows to and from floats, in loops that vectorise. */
#ifndef KILN_KERNELS_COMMON_ROWS_H
#define KILN_KERNELS_COMMON_ROWS_H

#include "kernels/common/sample.h"

KILN_INLINE void kiln_row_load_as(const uint8_t *restrict row, float *restrict values, size_t count,
                                  uint32_t depth)
{
    size_t sample_bytes = kiln_sample_bytes(depth);
    for (size_t i = 0; i < count; i++)
        values[i] = kiln_sample_load(row + i * sample_bytes, 0, depth);
}

KILN_INLINE void kiln_row_store_as(uint8_t *restrict row, const float *restrict values,
                                   size_t count, uint32_t depth)
{
    size_t sample_bytes = kiln_sample_bytes(depth);
    for (size_t i = 0; i < count; i++)
        kiln_sample_store(row + i * sample_bytes, 0, depth, values[i]);
}

KILN_INLINE void kiln_row_load(const uint8_t *row, float *values, struct kiln_shape shape)
{
    size_t count = (size_t)shape.width * shape.channels;
    if (shape.depth == KILN_U8)
        kiln_row_load_as(row, values, count, KILN_U8);
    else if (shape.depth == KILN_U16)
        kiln_row_load_as(row, values, count, KILN_U16);
    else if (shape.depth == KILN_S16)
        kiln_row_load_as(row, values, count, KILN_S16);
    else
        kiln_row_load_as(row, values, count, KILN_F32);
}

KILN_INLINE void kiln_row_store(uint8_t *row, const float *values, struct kiln_shape shape)
{
    size_t count = (size_t)shape.width * shape.channels;
    if (shape.depth == KILN_U8)
        kiln_row_store_as(row, values, count, KILN_U8);
    else if (shape.depth == KILN_U16)
        kiln_row_store_as(row, values, count, KILN_U16);
    else if (shape.depth == KILN_S16)
        kiln_row_store_as(row, values, count, KILN_S16);
    else
        kiln_row_store_as(row, values, count, KILN_F32);
}

/* Both need a shape with alpha; see kiln_alpha_weight. */
KILN_INLINE void kiln_row_weigh_by_alpha(float *values, struct kiln_shape shape)
{
    uint32_t last = shape.channels - 1;
    for (uint32_t x = 0; x < shape.width; x++, values += shape.channels) {
        values[last] = kiln_alpha_weight(values[last]);
        for (uint32_t c = 0; c < last; c++)
            values[c] *= values[last];
    }
}

KILN_INLINE void kiln_row_divide_by_alpha(float *values, struct kiln_shape shape)
{
    uint32_t last = shape.channels - 1;
    for (uint32_t x = 0; x < shape.width; x++, values += shape.channels)
        for (uint32_t c = 0; c < last; c++)
            values[c] = kiln_alpha_divide(values[c], values[last], shape.depth);
}

#endif
