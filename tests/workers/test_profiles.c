#include <stdlib.h>

#include "support/support.h"
#include "workers/codec/profiles.h"

enum {
    QUIET = 1,
    FLOODER = 2,
    PROFILE_BYTES = 100000,
};

struct profiles_rig {
    struct kiln_profile_cache *cache;
    struct kiln_color_space *space;
    uint32_t icc[PROFILE_BYTES / sizeof(uint32_t)];
};

static int set_up(void **state)
{
    struct profiles_rig *rig = *state = calloc(1, sizeof *rig);
    struct kiln_space_head head = {KILN_MODEL_SRGB};
    struct kiln_span description = {(const uint8_t *)&head, sizeof head};
    struct kiln_error err;
    return !rig || !(rig->cache = kiln_profile_cache_create()) ||
           kiln_color_space_create(description, &rig->space, &err) != KILN_OK;
}

static int tear_down(void **state)
{
    struct profiles_rig *rig = *state;
    kiln_profile_cache_destroy(&rig->cache);
    unsigned references = rig->space->refcount;
    kiln_color_space_unref(&rig->space);
    free(rig);
    return references != 1;
}

/* Profiles differ in their last word. */
static struct kiln_color_statement profile(struct profiles_rig *rig, uint32_t number)
{
    rig->icc[KILN_COUNT(rig->icc) - 1] = number;
    return (struct kiln_color_statement){{(const uint8_t *)rig->icc, sizeof rig->icc}};
}

static void add(struct profiles_rig *rig, uint64_t tenant, struct kiln_color_statement statement)
{
    kiln_profile_cache_add(rig->cache, tenant, &statement, rig->space);
}

static bool has(struct profiles_rig *rig, uint64_t tenant, struct kiln_color_statement statement)
{
    struct kiln_color_space *space = kiln_profile_cache_find(rig->cache, tenant, &statement);
    bool found = space == rig->space;
    kiln_color_space_unref(&space);
    return found;
}

static size_t held_bytes(const struct profiles_rig *rig)
{
    return (size_t)(rig->space->refcount - 1) * PROFILE_BYTES;
}

static void a_space_serves_one_tenant_and_one_statement(void **state)
{
    struct profiles_rig *rig = *state;
    struct kiln_color_statement gamma = {.label.gamma = 55556};
    add(rig, QUIET, profile(rig, 0));
    add(rig, QUIET, profile(rig, 0));
    assert_int_equal(held_bytes(rig), PROFILE_BYTES);
    add(rig, QUIET, gamma);
    assert_true(has(rig, QUIET, profile(rig, 0)) && has(rig, QUIET, gamma));
    assert_false(has(rig, FLOODER, profile(rig, 0)) || has(rig, FLOODER, gamma));
    assert_false(has(rig, QUIET, profile(rig, 1)));
    assert_false(has(rig, QUIET, (struct kiln_color_statement){.label.gamma = 55555}));
    gamma.is_gray = true;
    assert_false(has(rig, QUIET, gamma));
}

static void a_flood_costs_only_its_tenant_s_oldest(void **state)
{
    struct profiles_rig *rig = *state;
    add(rig, QUIET, profile(rig, 0));
    for (uint32_t number = 0; number < 200; number++) {
        add(rig, FLOODER, profile(rig, number));
        assert_true(has(rig, FLOODER, profile(rig, 0)));
        assert_true(held_bytes(rig) <= KILN_PROFILE_TENANT_BYTES + PROFILE_BYTES);
    }
    assert_false(has(rig, FLOODER, profile(rig, 1)));
    assert_true(has(rig, QUIET, profile(rig, 0)));
}

static void many_floods_keep_to_the_bound_and_spare_a_quiet_tenant(void **state)
{
    struct profiles_rig *rig = *state;
    add(rig, QUIET, profile(rig, 0));
    for (uint32_t number = 0; number < 300; number++) {
        add(rig, FLOODER + number % 10, profile(rig, number));
        assert_true(held_bytes(rig) <= KILN_PROFILE_CACHE_BYTES);
    }
    assert_true(held_bytes(rig) > KILN_PROFILE_CACHE_BYTES / 2);
    assert_true(has(rig, QUIET, profile(rig, 0)));
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest cases[] = {
        CASE(a_space_serves_one_tenant_and_one_statement),
        CASE(a_flood_costs_only_its_tenant_s_oldest),
        CASE(many_floods_keep_to_the_bound_and_spare_a_quiet_tenant),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
