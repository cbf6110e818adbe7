/* The arithmetic from pixels to coefficients, which the CPU and the GPU share to the bit. */
#ifndef KILN_KERNELS_JPEG_ENCODE_TRANSFORM_H
#define KILN_KERNELS_JPEG_ENCODE_TRANSFORM_H

#include "kernels/common/maths.h"
#include "kernels/jpeg_encode/jpeg_encode.h"

/* Samples are centred on zero, in 128ths of a level. Whole levels would add noise that costs bits,
 * and 16 bits are what a tile has room for. */
#define KILN_JPEG_SAMPLE_SCALE 128

KILN_INLINE int16_t kiln_jpeg_weigh(int16_t sample, int16_t weight_65536ths)
{
    return (int16_t)(sample * weight_65536ths >> 16);
}

KILN_INLINE int16_t kiln_jpeg_gray_sample(int32_t level)
{
    return (int16_t)((level - 128) * KILN_JPEG_SAMPLE_SCALE);
}

/* JFIF's matrix, applied to red and blue less green, so that greys are exact. */
KILN_INLINE int16_t kiln_jpeg_luma_sample(int32_t green, int16_t red_excess, int16_t blue_excess)
{
    return (int16_t)(kiln_jpeg_gray_sample(green) +
                     kiln_jpeg_weigh((int16_t)(red_excess * KILN_JPEG_SAMPLE_SCALE), 19595) +
                     kiln_jpeg_weigh((int16_t)(blue_excess * KILN_JPEG_SAMPLE_SCALE), 7471));
}

/* Here the excesses are means over the sample's pixels, in 128ths. */
KILN_INLINE int16_t kiln_jpeg_blue_sample(int16_t red_excess, int16_t blue_excess)
{
    return (int16_t)((blue_excess >> 1) + kiln_jpeg_weigh(red_excess, -11058));
}

KILN_INLINE int16_t kiln_jpeg_red_sample(int16_t red_excess, int16_t blue_excess)
{
    return (int16_t)((red_excess >> 1) + kiln_jpeg_weigh(blue_excess, -5329));
}

/* The eight-point DCT of Arai, Agui and Nakajima, over values that lie `step` apart. Output k is
 * too large by 4 cos(k pi / 16), or by sqrt(8) for k = 0, which the quantiser's scales undo. */
KILN_INLINE void kiln_jpeg_transform_line(float *line, size_t step)
{
    float sum_0 = line[0] + line[7 * step];
    float sum_1 = line[step] + line[6 * step];
    float sum_2 = line[2 * step] + line[5 * step];
    float sum_3 = line[3 * step] + line[4 * step];
    float gap_0 = line[0] - line[7 * step];
    float gap_1 = line[step] - line[6 * step];
    float gap_2 = line[2 * step] - line[5 * step];
    float gap_3 = line[3 * step] - line[4 * step];

    float outer = sum_0 - sum_3;
    float slanted = (outer + (sum_1 - sum_2)) * 0.70710678F;
    line[0] = (sum_0 + sum_3) + (sum_1 + sum_2);
    line[4 * step] = (sum_0 + sum_3) - (sum_1 + sum_2);
    line[2 * step] = outer + slanted;
    line[6 * step] = outer - slanted;

    float near = gap_0 + gap_1;
    float far = gap_2 + gap_3;
    float middle = (gap_1 + gap_2) * 0.70710678F;
    float common = (far - near) * 0.38268343F;
    float turned_near = near * 1.30656296F + common;
    float turned_far = far * 0.54119610F + common;
    line[step] = (gap_0 + middle) + turned_near;
    line[7 * step] = (gap_0 + middle) - turned_near;
    line[5 * step] = (gap_0 - middle) + turned_far;
    line[3 * step] = (gap_0 - middle) - turned_far;
}

/* To the nearest whole number, and a half to the even one: the sum has no bits for a fraction. */
KILN_INLINE float kiln_jpeg_round(float steps)
{
    return steps + 12582912.0F - 12582912.0F;
}

/* Whether a luma block only pads its MCU, and lies wholly outside the image. It is coded as the
 * block before it, without any AC. An MCU's first block is never one. */
KILN_INLINE bool kiln_jpeg_is_dummy(struct kiln_jpeg_frame frame, uint32_t mcu_x, uint32_t mcu_y,
                                    uint32_t block)
{
    uint32_t column = mcu_x * frame.luma_across + (block & (frame.luma_across - 1));
    uint32_t row = mcu_y * frame.luma_down + block / 2;
    return 8 * column >= frame.shape.width || 8 * row >= frame.shape.height;
}

#endif
