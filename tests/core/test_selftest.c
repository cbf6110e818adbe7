#include "core/job/selftest.h"
#include "support/support.h"

static void every_known_answer_holds(void **state)
{
    const struct test_device *test = *state;
    uint32_t failures = 0;
    for (uint32_t index = 0; index < kiln_selftest_count(); index++) {
        struct kiln_error err;
        if (kiln_selftest_case(test->stream, index, &err) != KILN_OK) {
            print_error("%s\n", err.detail);
            failures++;
        }
    }
    assert_int_equal(failures, 0);
}

int main(void)
{
    const struct CMUnitTest cases[] = {cmocka_unit_test(every_known_answer_holds)};
    return test_run_on_devices("selftest", cases, KILN_COUNT(cases));
}
