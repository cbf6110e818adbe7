#include "support/support.h"

#include "server/config/tenant_config.h"
#include "server/tenants/tenants.h"

#include <sodium.h>
#include <string.h>

#define KEY "hunter2-and-more"
#define HEX32 "9f86d081884c7d659a2feaa0c55ad015"
#define HEX64 HEX32 HEX32
#define LIST(...) ((char *[]){__VA_ARGS__, NULL})

struct loaded {
    struct kiln_settings settings;
    struct kiln_tenant_config tenant_config;
    struct kiln_error err;
};

/* The file is written with single quotes, to spare the backslashes. */
static enum kiln_status load(const char *text, char **flags, char **environment, struct loaded *out)
{
    char json[512];
    (void)snprintf(json, sizeof json, "%s", text);
    for (char *at = json; (at = strchr(at, '\''));)
        *at = '"';
    json_t *file = json_loads(json, 0, NULL);
    assert_non_null(file);
    out->tenant_config = (struct kiln_tenant_config){0};
    enum kiln_status status = kiln_settings_read(
        &(struct kiln_invocation){flags, environment}, file,
        (const char *const[]){"tenants", "admin_keys", NULL}, &out->settings, &out->err);
    if (status == KILN_OK)
        status = kiln_tenant_config_read(file, &out->tenant_config, &out->err);
    if (status == KILN_OK)
        kiln_tenant_config_complete(&out->tenant_config, &out->settings, 65536 * KILN_MIB);
    json_decref(file);
    return status;
}

static void defaults_are_the_contracts(void **state)
{
    (void)state;
    struct loaded loaded;
    assert_int_equal(load("{}", LIST(NULL), LIST(NULL), &loaded), KILN_OK);
    const struct kiln_settings *settings = &loaded.settings;
    assert_string_equal(settings->listen, "127.0.0.1:8080");
    assert_int_equal(settings->max_body_bytes, 128 * KILN_MIB);
    assert_int_equal(settings->max_pixels, KILN_DEFAULT_LIMITS.max_pixels);
    assert_int_equal(settings->max_side, KILN_DEFAULT_LIMITS.max_side);
    assert_int_equal(settings->max_points, KILN_DEFAULT_LIMITS.max_points);
    assert_int_equal(settings->max_work_seconds, KILN_DEFAULT_LIMITS.max_work_seconds);
    assert_true(settings->idle_timeout_ms > 60000);
    assert_true(loaded.tenant_config.is_open && !settings->open);
    assert_true(loaded.tenant_config.tenants[0].quota.rate_per_second == 0);
    kiln_tenant_config_destroy(&loaded.tenant_config);
}

static void spellings_and_precedence(void **state)
{
    (void)state;
    struct loaded loaded;
    assert_int_equal(load("{'devices': ['cpu:0', 'cuda'], 'workers': 3.0, 'max_pixels': 5e7, "
                          "'streams': null, 'open': true, 'grace_ms': '7', 'max_side': 1}",
                          LIST("--max_queued", "9", "--max-body-bytes=1.5 MB", "--open=false"),
                          LIST("KILN_MAX_QUEUED=8", "KILN_WORKERS=", "KILN_MAX_SIDE=2\r",
                               "KILN_MAX_QUEUED_BYTES=2GiB"),
                          &loaded),
                     KILN_OK);
    const struct kiln_settings *settings = &loaded.settings;
    assert_string_equal(settings->devices, "cpu:0,cuda");
    assert_true(settings->workers == 3 && settings->max_pixels == 50000000 && !settings->open);
    assert_true(settings->grace_ms == 7 && settings->max_side == 2 && settings->max_queued == 9);
    assert_int_equal(settings->max_body_bytes, 1500000);
    assert_int_equal(settings->max_queued_bytes, 2048 * KILN_MIB);
    kiln_tenant_config_destroy(&loaded.tenant_config);
}

static void faults_name_their_key(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'workers': 0}", "\"workers\" must be a whole number from 1"},
        {"{'workers': '4K'}", "\"workers\" must be"},
        {"{'open': 'perhaps'}", "true or false"},
        {"{'listen': 8080}", "\"listen\" must be a string"},
        {"{'config': 'other.json'}", "no key 'config'"},
        {"{'admin_keys': 'hunter2'}", "\"admin_keys\" must be a list"},
        {"{'admin_keys': null}", "\"admin_keys\" must be a list"},
        {"{'admin_keys': [' ']}", "admin_keys[0] is empty"},
        {"{'admin_keys': ['" KEY "', 'sha256:hunter2']}", "admin_keys[1] needs 64 hex digits"},
        {"{'admin_keys': ['hunter2\\u00a0']}", "position 8"},
        {"{'tenants': {'a': 1}}", "\"tenants\" must be a list"},
        {"{'tenants': [{'keys': []}]}", "tenants[0]: \"id\""},
        {"{'tenants': [{'id': 'a b', 'keys': []}]}", "tenants[0]: \"id\""},
        {"{'tenants': [{'id': 'admin', 'keys': []}]}", "reserved"},
        {"{'tenants': [{'id': 'a', 'key': []}]}", "Did you mean 'keys'?"},
        {"{'tenants': [{'id': 'a', 'keys': [1]}]}", "keys[0] must be a string"},
        {"{'tenants': [{'id': 'a', 'keys': [], 'weight': 0}]}", "tenants[0]: 'weight'"},
        {"{'tenants': [{'id': 'a', 'keys': [], 'max_queued': -1}]}", "tenants[0]: max_queued"},
        {"{'tenants': [{'id': 'a', 'keys': [], 'dedicated': true}]}", "list of devices"},
        {"{'tenants': [{'id': 'a', 'keys': [], 'dedicated': ['cpu:0']}]}", "list of devices"},
        {"{'tenants': [{'id': 'a', 'keys': [], 'dedicated': {'devices': []}}]}", "list of devices"},
        {"{'tenants': [{'id': 'a', 'keys': [], 'dedicated': {'devices': ['']}}]}",
         "list of devices"},
        {"{'tenants': [{'id': 'a', 'keys': [], 'dedicated': {'device': 0}}]}", "mean 'devices'?"},
        {"{'tenants': [{'id': 'a', 'keys': [], 'dedicated': {'devices': ['cpu'], 'workers': 0}}]}",
         "tenants[0]: \"dedicated\": workers must be"},
        {"{'tenants': [{'id': 'a', 'keys': [], 'burst': 5}]}", "needs \"rate_per_second\""},
        {"{'tenants': [{'id': 'a', 'keys': []}, {'id': 'a', 'keys': []}]}",
         "tenants[1]: tenants[0]"},
        {"{'tenants': [{'id': 'a', 'keys': ['" KEY "']}], 'admin_keys': ['" KEY "']}",
         "admin_keys[0] is also a key of 'a'"},
    };
    for (size_t i = 0; i < KILN_COUNT(cases); i++) {
        struct loaded loaded = {0};
        if (load(cases[i][0], LIST(NULL), LIST(NULL), &loaded) != KILN_INVALID_REQUEST ||
            !strstr(loaded.err.detail, cases[i][1]) || strstr(loaded.err.detail, "hunter2"))
            fail_msg("%s gave: %s", cases[i][0], loaded.err.detail);
        kiln_tenant_config_destroy(&loaded.tenant_config);
    }
}

static void text_that_others_may_know_is_no_key(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"a", "fewer than 16"},
        {"  fifteen-letters  ", "fewer than 16"},
        {HEX64, "looks like a hash"},
        {"0x" HEX64, "looks like a hash"},
        {HEX64 "  -", "looks like a hash"},
        {"SHA2-256(stdin)= " HEX64, "looks like a hash"},
        {"sha265:" HEX64, "looks like a hash"},
        {"'sha256:" HEX64 "'", "looks like a hash"},
        {HEX64 HEX64, "looks like a hash"},
        {HEX32, "looks like a hash"},
        {HEX32 "0123ABCD", "looks like a hash"},
        {"n4bQgYhMfWWaL+qgxVrQFaO/TxsrC4Is0V1sFbDwCgg=", "looks like a hash"},
        {"$2b$12$R9h/cIPz0gi.URNNX3kh2OPST9/PgBkqquzi", "looks like a hash"},
        {"sha256: " HEX64, "64 hex digits"},
        {"hash: sha256:" HEX64, "label"},
        {"key:  kiln_" HEX32, "label"},
        {"Bearer kiln_" HEX32, "label"},
        {"sha256:...", "placeholder"},
        {"sha256:…", "placeholder"},
        {"${KILN_ADMIN_KEY_HASH}", "placeholder"},
        {"$KILN_SHOP_ADMIN_KEY", "placeholder"},
        {"{{ vault_kiln_key }}", "placeholder"},
        {"<the hash from keygen>", "placeholder"},
        {"YOUR_API_KEY_GOES_IN", "placeholder"},
        {"please-change-me-soon", "placeholder"},
        {"kiln_xxxxxxxxxxxxxxxx", "placeholder"},
    };
    for (size_t i = 0; i < KILN_COUNT(cases); i++) {
        struct kiln_digest digest;
        struct kiln_error err = {0};
        if (kiln_key_read(cases[i][0], "keys[0]", &digest, &err) != KILN_INVALID_REQUEST ||
            !strstr(err.detail, cases[i][1]) || strstr(err.detail, "9f86"))
            fail_msg("%s gave: %s", cases[i][0], err.detail);
    }
}

static void a_key_and_its_hash_give_one_digest(void **state)
{
    (void)state;
    struct kiln_key_text made = kiln_key_generate();
    const char *const keys[] = {made.text, KEY, "correct horse battery staple",
                                "3f2504e0-4f89-41d3-9a0c-0305e82c3301"};
    for (size_t i = 0; i < KILN_COUNT(keys); i++) {
        struct kiln_digest wanted = kiln_key_digest(keys[i], strlen(keys[i]));
        struct kiln_digest plain;
        struct kiln_digest hashed;
        struct kiln_error err;
        assert_int_equal(kiln_key_read(keys[i], "", &plain, &err), KILN_OK);
        assert_int_equal(kiln_key_read(kiln_digest_format(&wanted).text, "", &hashed, &err),
                         KILN_OK);
        assert_true(kiln_digest_equal(&plain, &wanted) && kiln_digest_equal(&hashed, &wanted));
    }
}

static struct kiln_tenants *tenants_from(const char *text)
{
    struct loaded loaded;
    struct kiln_tenants *tenants = kiln_tenants_create();
    assert_int_equal(load(text, LIST(NULL), LIST(NULL), &loaded), KILN_OK);
    assert_int_equal(kiln_tenants_replace(tenants, &loaded.tenant_config, NULL, &loaded.err),
                     KILN_OK);
    kiln_tenant_config_destroy(&loaded.tenant_config);
    return tenants;
}

static void tenants_without_keys_do_not_open_the_server(void **state)
{
    (void)state;
    struct kiln_tenants *tenants = tenants_from("{'tenants': [{'id': 'a', 'keys': []}]}");
    assert_null(kiln_tenants_identify(tenants, NULL, 0).tenant);
    assert_null(kiln_tenants_identify(tenants, "", 0).tenant);
    kiln_tenants_destroy(&tenants);
}

static void expect_shut_out(void *tenants, struct kiln_tenant *tenant)
{
    function_called();
    assert_null(kiln_tenants_find(tenants, kiln_tenant_id(tenant)).tenant);
    assert_null(kiln_tenants_identify(tenants, KEY, strlen(KEY)).tenant);
}

static void ignore_addition(void *user, struct kiln_tenant *tenant, bool is_back)
{
    (void)user;
    (void)tenant;
    (void)is_back;
}

static enum kiln_status prepare_nothing(void *user, const struct kiln_tenant_config *tenant_config,
                                        struct kiln_error *err)
{
    (void)user;
    (void)tenant_config;
    (void)err;
    return KILN_OK;
}

static void a_tenant_is_shut_out_before_its_jobs_are_ended(void **state)
{
    (void)state;
    struct loaded loaded;
    struct kiln_tenants *tenants = tenants_from("{'tenants': [{'id': 'a', 'keys': ['" KEY "']}]}");
    const struct kiln_tenant_hooks hooks = {.removed = expect_shut_out,
                                            .added = ignore_addition,
                                            .prepare = prepare_nothing,
                                            .user = tenants};
    assert_int_equal(
        load("{'tenants': [{'id': 'b', 'keys': []}]}", LIST(NULL), LIST(NULL), &loaded), KILN_OK);
    expect_function_call(expect_shut_out);
    assert_int_equal(kiln_tenants_replace(tenants, &loaded.tenant_config, &hooks, &loaded.err),
                     KILN_OK);
    kiln_tenant_config_destroy(&loaded.tenant_config);
    kiln_tenants_destroy(&tenants);
}

static void no_tenant_can_fill_a_shared_bound_by_default(void **state)
{
    (void)state;
    struct kiln_tenants *tenants =
        tenants_from("{'tenants': [{'id': 'a', 'keys': ['" KEY "']}, {'id': 'b', 'keys': []}]}");
    struct kiln_quota quota = kiln_tenants_identify(tenants, KEY, strlen(KEY)).quota;
    assert_int_equal(quota.max_queued, 256);
    assert_int_equal(quota.max_requests, 2048);
    assert_int_equal(quota.max_bytes_in_flight, 512 * KILN_MIB);
    kiln_tenants_destroy(&tenants);
}

static void default_shares_shrink_with_the_machine(void **state)
{
    (void)state;
    struct loaded loaded;
    const char *file = "{'tenants': [{'id': 'a', 'keys': []}, {'id': 'b', 'keys': []}]}";
    assert_int_equal(load(file, LIST(NULL), LIST(NULL), &loaded), KILN_OK);
    struct kiln_quota *quota = &loaded.tenant_config.tenants[0].quota;
    quota->max_bytes_in_flight = 0;
    kiln_tenant_config_complete(&loaded.tenant_config, &loaded.settings, 2048 * KILN_MIB);
    assert_int_equal(quota->max_bytes_in_flight, 128 * KILN_MIB); /* of 512 for all */
    kiln_tenant_config_destroy(&loaded.tenant_config);
}

static int admitted(struct kiln_tenant *tenant, uint64_t from_ns, uint64_t step_ns, int tries)
{
    int count = 0;
    for (int i = 0; i < tries; i++) {
        struct kiln_error err;
        uint32_t wait_s = 0;
        bool ok =
            kiln_tenant_enter(tenant, from_ns + (uint64_t)i * step_ns, &wait_s, &err) == KILN_OK;
        assert_int_equal(wait_s, ok ? 0 : 1);
        kiln_tenant_leave(tenant);
        count += ok;
    }
    return count;
}

static void the_rate_holds_and_saves_up_one_burst(void **state)
{
    (void)state;
    struct kiln_tenants *tenants =
        tenants_from("{'tenants': [{'id': 'a', 'keys': ['" KEY "'], 'rate_per_second': 20}]}");
    struct kiln_tenant *tenant = kiln_tenants_identify(tenants, KEY, strlen(KEY)).tenant;
    assert_int_equal(admitted(tenant, 1000 * KILN_NS_PER_MS, 0, 100), 20);
    assert_int_equal(admitted(tenant, 1000 * KILN_NS_PER_MS, KILN_NS_PER_MS, 10025), 200);
    assert_int_equal(admitted(tenant, 900000 * KILN_NS_PER_MS, 0, 100), 20);
    /* A thread's reading of the clock may be stale. */
    assert_int_equal(admitted(tenant, 800000 * KILN_NS_PER_MS, 0, 100), 0);
    kiln_tenants_destroy(&tenants);
}

int main(void)
{
    if (sodium_init() < 0)
        return 1;
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(defaults_are_the_contracts),
        cmocka_unit_test(spellings_and_precedence),
        cmocka_unit_test(faults_name_their_key),
        cmocka_unit_test(text_that_others_may_know_is_no_key),
        cmocka_unit_test(a_key_and_its_hash_give_one_digest),
        cmocka_unit_test(tenants_without_keys_do_not_open_the_server),
        cmocka_unit_test(a_tenant_is_shut_out_before_its_jobs_are_ended),
        cmocka_unit_test(no_tenant_can_fill_a_shared_bound_by_default),
        cmocka_unit_test(default_shares_shrink_with_the_machine),
        cmocka_unit_test(the_rate_holds_and_saves_up_one_burst),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
