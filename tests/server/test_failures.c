#include "support/support.h"

#include "server/tenants/failures.h"

static void a_full_list_drops_its_oldest_cause(void **state)
{
    (void)state;
    struct kiln_failures failures = {0};
    enum {
        ADDED = 3 * KILN_MAX_FAILURES
    };
    for (unsigned i = 0; i < ADDED; i++) {
        struct kiln_failure failure = {.http_status = i};
        kiln_fail(&failure.error, (enum kiln_status)(1 + i % (KILN_STATUS_COUNT - 1)), "%u", i);
        kiln_failures_add(&failures, &failure);
    }
    assert_int_equal(failures.count, KILN_MAX_FAILURES);
    for (size_t i = 0; i < failures.count; i++) {
        assert_int_equal(failures.items[i].http_status, ADDED - KILN_MAX_FAILURES + i);
        assert_int_equal(failures.items[i].count, 1);
    }
    kiln_failures_clear(&failures);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(a_full_list_drops_its_oldest_cause),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
