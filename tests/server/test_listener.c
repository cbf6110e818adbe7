#include "support/support.h"

#include "server/http/listener.h"

static void listen_addresses(void **state)
{
    (void)state;
    static const struct {
        const char *text, *name;
        bool is_loopback;
    } cases[] = {{"80", "127.0.0.1:80", true},   {"127.1.2.3:1", "127.1.2.3:1", true},
                 {"[::1]:80", "[::1]:80", true}, {":80", "0.0.0.0:80"},
                 {"[::]:80", "[::]:80"},         {"192.0.2.1:80", "192.0.2.1:80"}};
    struct kiln_listener listener;
    struct kiln_error err;
    for (size_t i = 0; i < KILN_COUNT(cases); i++) {
        assert_int_equal(kiln_listener_resolve(cases[i].text, &listener, &err), KILN_OK);
        assert_string_equal(listener.name, cases[i].name);
        assert_int_equal(listener.is_loopback, cases[i].is_loopback);
    }
    static const char *const bad[] = {"", "localhost", "127.0.0.1:", "127.0.0.1:65536", "[::1]"};
    for (size_t i = 0; i < KILN_COUNT(bad); i++)
        assert_int_equal(kiln_listener_resolve(bad[i], &listener, &err), KILN_INVALID_REQUEST);
}

int main(void)
{
    const struct CMUnitTest cases[] = {cmocka_unit_test(listen_addresses)};
    return cmocka_run_group_tests(cases, NULL, NULL);
}
