/* A power function that gives the same bits on every back end, as their own do not. */
#ifndef KILN_KERNELS_COMMON_POWER_H
#define KILN_KERNELS_COMMON_POWER_H

#include "kernels/common/maths.h"

#define KILN_LEAST_NORMAL 0x1p-126F
#define KILN_INFINITY_BITS 0x7f800000U
#define KILN_SIGN_BIT 0x80000000U

/* Of a positive normal number. With the mantissa m taken between sqrt(1/2) and sqrt(2), the series
 * ln m = 2 (t + t^3/3 + t^5/5 + ...) in t = (m - 1) / (m + 1) needs only five terms. */
KILN_INLINE float kiln_log2(float value)
{
    const int32_t root_half_bits = 0x3f3504f3;
    int32_t above = (int32_t)kiln_bits_from_float(value) - root_half_bits;
    float mantissa = kiln_float_from_bits((uint32_t)((above & 0x7fffff) + root_half_bits));
    float t = (mantissa - 1.0F) / (mantissa + 1.0F);
    float s = t * t;
    float series = 1.0F + s * (1.0F / 3 + s * (1.0F / 5 + s * (1.0F / 7 + s * (1.0F / 9))));
    return (float)(above >> 23) + 2.88539008F * t * series;
}

/* Of a power from -125 to 128, by Taylor's series about the nearest whole one. */
KILN_INLINE float kiln_exp2_in_range(float power)
{
    float whole = power + KILN_ROUNDING_BIAS - KILN_ROUNDING_BIAS;
    float t = (power - whole) * 0.693147181F;
    float series = 1.0F / 24 + t * (1.0F / 120 + t * (1.0F / 720 + t * (1.0F / 5040)));
    series = 1.0F + t * (1.0F + t * (1.0F / 2 + t * (1.0F / 6 + t * series)));
    float half_scale = kiln_float_from_bits((uint32_t)((int32_t)whole + 126) << 23);
    return 2.0F * series * half_scale;
}

/* Results below 2^-125 are 0. */
KILN_INLINE float kiln_exp2(float power)
{
    float bounded = power > -125.0F ? power : -125.0F;
    float result = kiln_exp2_in_range(bounded < 128.0F ? bounded : 128.0F);
    return power > -125.0F ? result : 0.0F;
}

/* |value| to a positive power, with the sign of `value`. NaN and infinity are kept. */
KILN_INLINE float kiln_signed_power(float value, float exponent)
{
    uint32_t sign = kiln_bits_from_float(value) & KILN_SIGN_BIT;
    float size = kiln_abs(value);
    float result = size < KILN_LEAST_NORMAL ? 0.0F : kiln_exp2(exponent * kiln_log2(size));
    result = size < kiln_float_from_bits(KILN_INFINITY_BITS) ? result : size;
    return kiln_float_from_bits(kiln_bits_from_float(result) | sign);
}

#endif
