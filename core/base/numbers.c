#include "core/base/numbers.h"

#include <math.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "digits are stored a word at a time");

#define ASCII_ZEROS 0x3030303030303030U
#define HUNDRED_MILLION 100000000U

/* The eight digits of a value below 10^8, one a byte, the first in the lowest. Each step divides
 * all the fields of the word at once. */
static uint64_t eight_digits(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x7f0000007fU;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = twos * 103 >> 10 & 0xf000f000f000fU;
    return tens | (twos - 10 * tens) << 8;
}

static void store_digits(char *at, uint64_t digits)
{
    digits |= ASCII_ZEROS;
    memcpy(at, &digits, sizeof digits);
}

static char *put_up_to_eight_digits(char *at, uint32_t value)
{
    uint64_t digits = eight_digits(value);
    int leading_zeros = __builtin_ctzll(digits | (uint64_t)1 << 56) / 8;
    store_digits(at, digits >> 8 * leading_zeros);
    return at + 8 - leading_zeros;
}

char *kiln_put_uint(char *at, uint32_t value)
{
    if (value < HUNDRED_MILLION)
        return put_up_to_eight_digits(at, value);
    at = put_up_to_eight_digits(at, value / HUNDRED_MILLION);
    store_digits(at, eight_digits(value % HUNDRED_MILLION));
    return at + 8;
}

char *kiln_put_int(char *at, int32_t value)
{
    *at = '-';
    return kiln_put_uint(at + (value < 0), value < 0 ? 0 - (uint32_t)value : (uint32_t)value);
}

/* By IEEE operations alone, so that every machine writes the same digits. */
static double power_of_ten(int exponent)
{
    static const double small[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                   1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    static const double large[] = {1e-32, 1e-16, 1e0, 1e16, 1e32, 1e48};
    unsigned index = (unsigned)(exponent + 32);
    return large[index / 16] * small[index % 16];
}

/* digits / 10^8 * 10^exponent, with exactly nine digits. */
struct decimal {
    uint32_t digits;
    int exponent;
};

/* For a finite value above 0. */
static struct decimal to_decimal(float value)
{
    double wide = value;
    uint64_t bits;
    memcpy(&bits, &wide, sizeof bits);
    int binary_exponent = (int)(bits >> 52) - 1023;
    int exponent = binary_exponent * 1233 >> 12; /* times log10(2): right, or one too low */
    exponent += wide * power_of_ten(8 - exponent) >= 1e9;
    double scale = power_of_ten(8 - exponent);
    double scaled = wide * scale;

    /* Digits read back as the value if they are within half the gap to the float below, which is
     * never the wider gap. The margin covers the rounding of `scaled`. */
    uint32_t below_bits;
    float below;
    memcpy(&below_bits, &value, sizeof below_bits);
    below_bits--;
    memcpy(&below, &below_bits, sizeof below);
    double slack = (wide - below) * scale * 0.499999;

    uint32_t whole = (uint32_t)scaled;
    uint32_t digits = (uint32_t)(scaled + 0.5); // NOLINT(bugprone-incorrect-roundings): positive
    for (uint32_t unit = 10; unit <= 1000; unit *= 10) {
        uint32_t shorter = (whole + unit / 2) / unit * unit;
        digits = fabs(shorter - scaled) < slack ? shorter : digits;
    }
    if (digits == 10 * HUNDRED_MILLION)
        return (struct decimal){HUNDRED_MILLION, exponent + 1};
    return (struct decimal){digits, exponent};
}

static char *put_decimal(char *at, struct decimal number)
{
    char first = (char)('0' + number.digits / HUNDRED_MILLION);
    uint64_t rest = eight_digits(number.digits % HUNDRED_MILLION);
    int rest_count = rest ? 8 - __builtin_clzll(rest) / 8 : 0;
    if (number.exponent < 0 && number.exponent >= -4) {
        store_digits(at, 0);
        at[1] = '.';
        at += 1 - number.exponent;
        *at++ = first;
        store_digits(at, rest);
        return at + rest_count;
    }
    int before_point = number.exponent > 0 && number.exponent < 8 ? number.exponent : 0;
    *at++ = first;
    store_digits(at, rest);
    at += before_point;
    if (rest_count > before_point) {
        *at++ = '.';
        store_digits(at, rest >> 8 * before_point);
        at += rest_count - before_point;
    }
    if (number.exponent == before_point)
        return at;
    *at++ = 'e';
    return kiln_put_int(at, number.exponent);
}

char *kiln_put_float(char *at, float value)
{
    if (!isfinite(value))
        return kiln_put_text(at, "null");
    *at = '-';
    at += value < 0;
    value = fabsf(value);
    if (value < 1e7F && value == (float)(uint32_t)value)
        return put_up_to_eight_digits(at, (uint32_t)value);
    return put_decimal(at, to_decimal(value));
}
