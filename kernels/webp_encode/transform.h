/* VP8's DCT and Walsh-Hadamard transform of a 4x4 block. They differ only in one rotation. */
#ifndef KILN_KERNELS_WEBP_ENCODE_TRANSFORM_H
#define KILN_KERNELS_WEBP_ENCODE_TRANSFORM_H

#include "kernels/webp_encode/webp_encode.h"

/* The place, row by row, of the coefficient at a place in zigzag order. */
KILN_INLINE uint32_t unzigzag(uint32_t place)
{
    return (uint32_t)(0xfeb7adc963258410UL >> 4 * place) & 15;
}

KILN_INLINE void forward_pass(float *values, uint32_t stride, float cosine, float sine)
{
    float outer_sum = values[0] + values[3 * stride];
    float inner_sum = values[stride] + values[2 * stride];
    float outer_difference = values[0] - values[3 * stride];
    float inner_difference = values[stride] - values[2 * stride];
    values[0] = outer_sum + inner_sum;
    values[stride] = fma(outer_difference, cosine, inner_difference * sine);
    values[2 * stride] = outer_sum - inner_sum;
    values[3 * stride] = fma(outer_difference, sine, inner_difference * -cosine);
}

/* In place, to twice the format's scale. */
KILN_INLINE void forward_transform(float *values, bool is_walsh)
{
    float cosine = is_walsh ? 1.0F : 1.306563F;
    float sine = is_walsh ? 1.0F : 0.5411961F;
    KILN_UNROLL
    for (uint32_t row = 0; row < 4; row++)
        forward_pass(values + 4 * row, 1, cosine, sine);
    KILN_UNROLL
    for (uint32_t column = 0; column < 4; column++)
        forward_pass(values + column, 4, cosine, sine);
}

/* One of the four results of an inverse pass, rounded as the format demands. */
KILN_INLINE int32_t inverse_pass(int32_t c0, int32_t c1, int32_t c2, int32_t c3, uint32_t place,
                                 bool is_walsh)
{
    int32_t cosine = is_walsh ? 1 : 85627;
    int32_t sine = is_walsh ? 1 : 35468;
    int32_t shift = is_walsh ? 0 : 16;
    int32_t is_inner =
        (int32_t)((place ^ place >> 1) & 1); /* arithmetic is quicker than selection */
    int32_t side = 1 - 2 * is_inner;
    int32_t swap = is_inner * (cosine - sine);
    int32_t odd = ((c1 * (cosine - swap)) >> shift) + side * ((c3 * (sine + swap)) >> shift);
    return c0 + side * c2 + (1 - (int32_t)(place & 2)) * odd;
}

/* One sample of the inverse, from coefficients that lie row by row. */
KILN_INLINE int32_t inverse_transform(const int32_t *c, uint32_t sample, bool is_walsh)
{
    int32_t row[4];
    KILN_UNROLL
    for (uint32_t x = 0; x < 4; x++)
        row[x] = inverse_pass(c[x], c[4 + x], c[8 + x], c[12 + x], sample / 4, is_walsh);
    int32_t sum = inverse_pass(row[0], row[1], row[2], row[3], sample % 4, is_walsh);
    return (sum + (is_walsh ? 3 : 4)) >> 3;
}

KILN_INLINE int32_t inverse_of_shared(KILN_LOCAL const int32_t *shared, uint32_t sample,
                                      bool is_walsh)
{
    int32_t coefficients[16];
    KILN_UNROLL
    for (uint32_t i = 0; i < 16; i++)
        coefficients[i] = shared[i];
    return inverse_transform(coefficients, sample, is_walsh);
}

#endif
