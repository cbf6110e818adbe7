#include "support/support.h"

#include "server/config/calendar.h"
#include "server/tenants/tenant.h"

#include <string.h>

static void expect_day(const struct kiln_bytes *rows, const char *date, int64_t succeeded,
                       int64_t worker_ns)
{
    const struct kiln_usage_day *days = (const void *)rows->data;
    size_t matches = 0;
    for (size_t i = 0; i < rows->size / sizeof *days; i++) {
        if (strcmp(kiln_date_format(days[i].day).text, date) != 0)
            continue;
        matches++;
        assert_string_equal(days[i].account, "shop#1");
        assert_int_equal(days[i].counts[KILN_USED_SUCCEEDED], succeeded);
        assert_int_equal(days[i].counts[KILN_USED_WORKER_NS], worker_ns);
    }
    assert_int_equal(matches, 1);
}

/* A thread may read the clock before midnight, and add its count after another's of the new day. */
static void midnight_divides_usage_exactly(void **state)
{
    (void)state;
    struct kiln_active_tenants active = {0};
    struct kiln_tenant *tenant = kiln_tenant_create("shop", 1, &active);
    struct kiln_bytes rows = {0};
    int64_t eve = 0;
    assert_true(kiln_date_read("2027-12-31", &eve));

    kiln_tenant_add_usage(tenant, (struct kiln_usage){.succeeded = 1}, eve);
    kiln_tenant_add_usage(tenant, (struct kiln_usage){.succeeded = 2}, eve + 1);
    kiln_tenant_add_usage(tenant, (struct kiln_usage){.succeeded = 4}, eve);
    kiln_tenant_add_worker_time(tenant, 8, eve + 1);
    kiln_active_tenants_collect_usage(&active, &rows);
    assert_int_equal(rows.size, 2 * sizeof(struct kiln_usage_day));
    expect_day(&rows, "2027-12-31", 5, 0);
    expect_day(&rows, "2028-01-01", 2, 8);

    rows.size = 0;
    kiln_tenant_add_usage(tenant, (struct kiln_usage){.succeeded = 16}, eve + 2);
    kiln_active_tenants_collect_usage(&active, &rows);
    kiln_active_tenants_collect_usage(&active, &rows);
    assert_int_equal(rows.size, sizeof(struct kiln_usage_day));
    expect_day(&rows, "2028-01-02", 16, 0);

    kiln_bytes_free(&rows);
    kiln_tenant_destroy(&tenant);
}

/* It stays in memory until the server stops, so it must be small. */
static void a_removed_tenant_keeps_no_failures(void **state)
{
    (void)state;
    struct kiln_active_tenants active = {0};
    struct kiln_tenant *tenant = kiln_tenant_create("shop", 1, &active);
    const struct kiln_failure failure = {.http_status = 415};
    struct kiln_failure listed[KILN_MAX_FAILURES];

    kiln_tenant_add(tenant);
    kiln_tenant_add_failure(tenant, &failure);
    assert_int_equal(kiln_tenant_failures(tenant, listed), 1);
    kiln_tenant_remove(tenant);
    kiln_tenant_add_failure(tenant, &failure);
    assert_int_equal(kiln_tenant_failures(tenant, listed), 0);
    kiln_tenant_destroy(&tenant);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(midnight_divides_usage_exactly),
        cmocka_unit_test(a_removed_tenant_keeps_no_failures),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
