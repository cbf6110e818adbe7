/* GPU code: the DCT and quantisation of one block of a tile, to the bit as libjpeg's JDCT_ISLOW. */
#ifndef KILN_KERNELS_JPEG_ENCODE_FORWARD_DCT_H
#define KILN_KERNELS_JPEG_ENCODE_FORWARD_DCT_H

#include "kernels/jpeg_encode/samples.h"

#define DCT_FACTOR_BITS 13
#define DCT_GUARD_BITS 2 /* kept between the two passes */

/* The eight-point DCT of Loeffler, Ligtenberg and Moschytz, times sqrt(8), with `shift` of its
 * DCT_FACTOR_BITS fraction bits rounded off. */
KILN_INLINE void transform_line(KILN_LOCAL const int16_t *line, uint32_t step, uint32_t shift,
                                int32_t *out)
{
    int32_t sum[4];
    int32_t difference[4];
    for (uint32_t i = 0; i < 4; i++) {
        int32_t near = line[i * step];
        int32_t far = line[(7 - i) * step];
        sum[i] = near + far;
        difference[i] = near - far;
    }

    int32_t outer = sum[0] - sum[3];
    int32_t inner = sum[1] - sum[2];
    int32_t even = (outer + inner) * 4433;
    out[0] = (sum[0] + sum[3] + sum[1] + sum[2]) * (1 << DCT_FACTOR_BITS);
    out[4] = (sum[0] + sum[3] - sum[1] - sum[2]) * (1 << DCT_FACTOR_BITS);
    out[2] = even + outer * 6270;
    out[6] = even - inner * 15137;

    int32_t odd = (difference[0] + difference[1] + difference[2] + difference[3]) * 9633;
    int32_t pair_02 = odd - (difference[0] + difference[2]) * 3196;
    int32_t pair_13 = odd - (difference[1] + difference[3]) * 16069;
    int32_t pair_03 = (difference[0] + difference[3]) * -7373;
    int32_t pair_12 = (difference[1] + difference[2]) * -20995;
    out[1] = difference[0] * 12299 + pair_03 + pair_02;
    out[3] = difference[1] * 25172 + pair_12 + pair_13;
    out[5] = difference[2] * 16819 + pair_12 + pair_02;
    out[7] = difference[3] * 2446 + pair_03 + pair_13;

    for (uint32_t i = 0; i < 8; i++)
        out[i] = (out[i] + (1 << (shift - 1))) >> shift;
}

/* The two passes leave a coefficient eight times too large. Halves round away from zero. */
KILN_INLINE int32_t quantise(int32_t coefficient, uint32_t quantiser)
{
    uint32_t dividend = ((uint32_t)abs(coefficient) + 4 * (quantiser & 255)) / 8;
    int32_t magnitude = (int32_t)(dividend * (quantiser >> 8) >> KILN_JPEG_RECIPROCAL_BITS);
    return coefficient < 0 ? -magnitude : magnitude;
}

/* Replaces samples by quantised coefficients. Returns a bit for each AC coefficient that is not
 * zero, in zigzag order from the top bit down. */
KILN_INLINE uint64_t transform_block(KILN_LOCAL int16_t *block,
                                     KILN_LOCAL const uint32_t *quantisers,
                                     KILN_LOCAL const uint32_t *zigzag_of_natural)
{
    int32_t line[8];
    for (uint32_t y = 0; y < 8; y++) {
        transform_line(block + y * TILE_ROW, TILE_SLOTS, DCT_FACTOR_BITS - DCT_GUARD_BITS, line);
        for (uint32_t x = 0; x < 8; x++)
            block[y * TILE_ROW + x * TILE_SLOTS] = (int16_t)line[x];
    }

    uint64_t nonzero = 0;
    for (uint32_t x = 0; x < 8; x++) {
        transform_line(block + x * TILE_SLOTS, TILE_ROW, DCT_FACTOR_BITS + DCT_GUARD_BITS, line);
        for (uint32_t y = 0; y < 8; y++) {
            int32_t value = quantise(line[y], quantisers[8 * y + x]);
            block[y * TILE_ROW + x * TILE_SLOTS] = (int16_t)value;
            nonzero |= (uint64_t)(value != 0) << (63 - zigzag_of_natural[8 * y + x]);
        }
    }
    return nonzero << 1;
}

#endif
