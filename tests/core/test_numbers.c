#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/numbers.h"
#include "kernels/common/sample.h"
#include "support/support.h"

struct text {
    char chars[KILN_NUMBER_BYTES + 1];
};

static struct text float_text(float value)
{
    struct text text;
    text.chars[KILN_NUMBER_BYTES] = '#';
    char *end = kiln_put_float(text.chars, value);
    assert_int_equal(text.chars[KILN_NUMBER_BYTES], '#');
    *end = 0;
    return text;
}

static void integers_match_printf(void **state)
{
    (void)state;
    uint64_t seed = 1;
    const uint32_t edges[] = {0, 9, 10, 99999999, 100000000, INT32_MAX, 1U << 31, UINT32_MAX};
    for (uint32_t i = 0; i < 20000; i++) {
        uint32_t value = i < KILN_COUNT(edges) ? edges[i] : test_random(&seed) >> i % 32;
        char actual[2 * KILN_NUMBER_BYTES];
        char expected[2 * KILN_NUMBER_BYTES];
        *kiln_put_int(kiln_put_text(kiln_put_uint(actual, value), ","), (int32_t)value) = 0;
        (void)snprintf(expected, sizeof expected, "%u,%d", value, (int32_t)value);
        assert_string_equal(actual, expected);
    }
}

static void floats_are_written_as_people_write_them(void **state)
{
    (void)state;
    const char *const texts[] = {"0",       "1",     "-17",      "0.1",    "-0.25",  "1919.5",
                                 "10.1234", "0.001", "0.000123", "1.5e-5", "1e-30",  "16777216",
                                 "1e8",     "1e10",  "-3.25e38", "0.01",   "99.9999"};
    for (size_t i = 0; i < KILN_COUNT(texts); i++) {
        struct text text = float_text(strtof(texts[i], NULL));
        assert_string_equal(text.chars, texts[i]);
    }
    const float others[] = {NAN, INFINITY, -INFINITY, -0.0F};
    for (size_t i = 0; i < KILN_COUNT(others); i++) {
        struct text text = float_text(others[i]);
        assert_string_equal(text.chars, others[i] == 0 ? "0" : "null");
    }
}

static void assert_reads_back(uint32_t bits)
{
    float value = kiln_float_from_bits(bits);
    struct text text = float_text(value);
    if (isfinite(value) && (float)strtod(text.chars, NULL) != value)
        fail_msg("%.9g was written as %s", value, text.chars);
}

static void floats_read_back_the_same(void **state)
{
    (void)state;
    for (uint32_t exponent = 0; exponent < 256; exponent++)
        for (uint32_t near = 0; near < 3; near++)
            assert_reads_back((exponent << 23) + near - 1);
    for (int exponent = -45; exponent <= FLT_MAX_10_EXP; exponent++)
        for (uint32_t near = 0; near < 3; near++)
            assert_reads_back(kiln_bits_from_float((float)pow(10, exponent)) + near - 1);
    uint32_t step = test_long_run() ? 101 : 40009;
    for (uint64_t bits = 0; bits <= UINT32_MAX; bits += step)
        assert_reads_back((uint32_t)bits);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(integers_match_printf),
        cmocka_unit_test(floats_are_written_as_people_write_them),
        cmocka_unit_test(floats_read_back_the_same),
    };
    return cmocka_run_group_tests_name("numbers", cases, NULL, NULL);
}
