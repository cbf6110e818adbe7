/* The copy of a batch's replies. */
#include "support/support.h"
#include "workers/host/copy.h"

#include <string.h>

enum {
    ROOM_BYTES = 70000,
    GUARD = 0xff,
};

static void it_equals_memcpy_at_every_alignment(void **state)
{
    (void)state;
    const size_t sizes[] = {0, 1, 65535, 65536, 65537, 69001};
    uint8_t source[ROOM_BYTES];
    uint8_t actual[ROOM_BYTES];
    uint8_t expected[ROOM_BYTES];
    for (size_t i = 0; i < ROOM_BYTES; i++)
        source[i] = (uint8_t)(i % 251);
    for (size_t i = 0; i < KILN_COUNT(sizes); i++) {
        for (size_t offset = 1; offset <= 64; offset++) {
            memset(actual, GUARD, sizeof actual);
            memset(expected, GUARD, sizeof expected);
            kiln_copy_past_cache(actual + offset, source + offset / 3, sizes[i]);
            memcpy(expected + offset, source + offset / 3, sizes[i]);
            assert_memory_equal(actual, expected, ROOM_BYTES);
        }
    }
}

int main(void)
{
    const struct CMUnitTest cases[] = {cmocka_unit_test(it_equals_memcpy_at_every_alignment)};
    return cmocka_run_group_tests(cases, NULL, NULL);
}
