/* The parts of sources that need no socket: URLs, rules, addresses and the delivery object. */
#include "support/support.h"

#include "server/config/tenant_config.h"
#include "server/sources/address.h"
#include "server/sources/s3.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

/* The normal form goes to `out`, which the caller frees. */
static enum kiln_status normalize(const char *text, struct kiln_bytes *out)
{
    struct kiln_source_url url;
    struct kiln_error err;
    enum kiln_status status = kiln_source_url_parse(text, &url, &err);
    if (status == KILN_OK)
        kiln_source_url_write(out, &url);
    kiln_source_url_destroy(&url);
    return status;
}

static void urls_have_one_normal_form(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"HTTPS://A.Example:443", "https://a.example/"},
        {"http://a:080?q", "http://a/?q"},
        {"http://a:443/b/./c/../%64%2f%zz#e", "http://a:443/b/d%2F%25zz"},
        {"http://a/../../b//c/%2e%2E", "http://a/b//"},
        {"http://a/\xc3\xa9 %", "http://a/%C3%A9%20%25"},
        {"http://a/?x=%7e+ /../", "http://a/?x=%7e+%20/../"},
        {"http://u:p%40@[0:0::FFFF:7f00:1]:81/", "http://u:p%40@[::ffff:127.0.0.1]:81/"},
        {"s3://Bucket/a b//%41?1", "s3://Bucket/a b//%41?1"},
        {"local://a//b/../%41#?v=2", "local:///a/%41#"},
    };
    for (size_t i = 0; i < KILN_COUNT(cases); i++) {
        struct kiln_bytes text = {0};
        assert_int_equal(normalize(cases[i][0], &text), KILN_OK);
        assert_string_equal((const char *)text.data, cases[i][1]);
        kiln_bytes_free(&text);
    }
}

static void ambiguous_urls_are_refused(void **state)
{
    (void)state;
    static const char *const malformed[] = {
        "",           "a.jpg",        "http:/a",        "http:///a",     "http://a\\@b/",
        "http://a:0", "http://a:1x/", "http://a:65536", "http://a@b@c/", "http://%61/",
        "http://*/",  "http://[::1",  "http://[::1%1]", "http://a/\r\n", "http://a/%00",
        "s3://b",     "s3://../k",    "s3://u@b/k",     "http://a b/",   "http://[::1]x/"};
    static const char *const barred[] = {
        "file:///a",       "ftp://a/",        "httpss://a/",   "http://a/..%2Fb", "http://a/..;/b",
        "http://a/b%5c..", "http://a/%2f../", "s3://b/a/../c", "local:///../a",   "local://.."};
    struct kiln_bytes text = {0};
    for (size_t i = 0; i < KILN_COUNT(malformed); i++)
        if (normalize(malformed[i], &text) != KILN_INVALID_REQUEST)
            fail_msg("%s", malformed[i]);
    for (size_t i = 0; i < KILN_COUNT(barred); i++)
        if (normalize(barred[i], &text) != KILN_SOURCE_NOT_ALLOWED)
            fail_msg("%s", barred[i]);
}

/* What libcurl makes of a normal form must be what the rules saw. */
static void check_against_libcurl(const char *normal)
{
    struct kiln_source_url url;
    struct kiln_error err;
    assert_int_equal(kiln_source_url_parse(normal, &url, &err), KILN_OK);
    CURLU *theirs = curl_url();
    char *host = NULL;
    char *path = NULL;
    if (curl_url_set(theirs, CURLUPART_URL, normal, 0) == CURLUE_OK) {
        assert_int_equal(curl_url_get(theirs, CURLUPART_HOST, &host, 0), CURLUE_OK);
        assert_int_equal(curl_url_get(theirs, CURLUPART_PATH, &path, 0), CURLUE_OK);
        assert_string_equal(host, url.host);
        assert_string_equal(path, url.path);
    }
    curl_free(host);
    curl_free(path);
    curl_url_cleanup(theirs);
    kiln_source_url_destroy(&url);
}

static void random_urls_normalize_once_and_for_all(void **state)
{
    (void)state;
    static const char *const pieces[] = {"/", "/",  "/",   ".",   "..", "%2e", "%2F", "%",
                                         "a", "B",  "@",   ":",   "?",  "#",   "\\",  " ",
                                         ";", "%2", "%25", ":80", "[",  "]",   "\xff"};
    unsigned seed = 1;
    size_t accepted = 0;
    for (int round = 0; round < 20000; round++) {
        struct kiln_bytes texts[3] = {0};
        kiln_bytes_printf(&texts[0], "http://h");
        for (int count = rand_r(&seed) % 12; count > 0; count--)
            kiln_bytes_printf(&texts[0], "%s", pieces[(size_t)rand_r(&seed) % KILN_COUNT(pieces)]);
        if (normalize((const char *)texts[0].data, &texts[1]) == KILN_OK) {
            accepted++;
            assert_int_equal(normalize((const char *)texts[1].data, &texts[2]), KILN_OK);
            assert_string_equal((const char *)texts[1].data, (const char *)texts[2].data);
            check_against_libcurl((const char *)texts[1].data);
        }
        for (size_t i = 0; i < KILN_COUNT(texts); i++)
            kiln_bytes_free(&texts[i]);
    }
    assert_true(accepted > 2000);
}

static void rules_match_whole_hosts_and_segments(void **state)
{
    (void)state;
    static const struct {
        const char *rule, *url;
        enum kiln_source_reach reach;
    } cases[] = {
        {"https://a.example", "https://A.example:443/x", KILN_REACH_ANY},
        {"https://a.example", "https://a.example.net/"},
        {"https://a.example", "https://a.example@b.example/"},
        {"https://a.example", "https://a.example:444/"},
        {"https://a.example", "http://a.example/"},
        {"https://a/b", "https://a/b", KILN_REACH_ANY},
        {"https://a/b", "https://a/b/c", KILN_REACH_ANY},
        {"https://a/b", "https://a/bc"},
        {"https://a/b", "https://a/b%2Fc"},
        {"https://a/b/", "https://a/b"},
        {"https://a/b/", "https://a/?/b/"},
        {"https://a/*/c-*/", "https://a/b/c-1/d", KILN_REACH_ANY},
        {"https://a/*/c/", "https://a/b/b/c/d"},
        {"https://*.a/", "https://x.y.a/", KILN_REACH_PUBLIC},
        {"https://*.a/", "https://a/"},
        {"https://*.a/", "https://b/x.a/"},
        {"https://*.a/", "https://x.a.b/"},
        {"https://", "https://[::1]/", KILN_REACH_PUBLIC},
        {"https://*", "https://a:8443/"},
        {"s3://", "s3://b/k", KILN_REACH_ANY},
        {"s3://photos", "s3://photos2/k"},
        {"local://", "local:///a", KILN_REACH_ANY},
        {"local:///a/", "local:///a/../b"},
    };
    for (size_t i = 0; i < KILN_COUNT(cases); i++) {
        struct kiln_source_url rule;
        struct kiln_source_url url;
        struct kiln_error err;
        assert_int_equal(kiln_source_rule_parse(cases[i].rule, &rule, &err), KILN_OK);
        assert_int_equal(kiln_source_url_parse(cases[i].url, &url, &err), KILN_OK);
        if (kiln_source_rules_reach(&rule, 1, &url) != cases[i].reach)
            fail_msg("%s under %s", cases[i].url, cases[i].rule);
        kiln_source_url_destroy(&rule);
        kiln_source_url_destroy(&url);
    }
}

static void check_address(const char *text, bool is_public)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6};
    const void *address = &v4;
    if (inet_pton(AF_INET, text, &v4.sin_addr) != 1) {
        assert_int_equal(inet_pton(AF_INET6, text, &v6.sin6_addr), 1);
        address = &v6;
    }
    if (kiln_address_is_public(address) != is_public ||
        kiln_address_text_is_public(text) != is_public)
        fail_msg("%s", text);
}

static void only_the_internets_addresses_are_public(void **state)
{
    (void)state;
    static const char *const public[] = {
        "1.0.0.0",     "9.255.255.255",  "11.0.0.0",        "100.63.255.255",  "100.128.0.0",
        "172.32.0.0",  "172.15.255.255", "223.255.255.255", "198.20.0.0",      "2606:4700::1",
        "2001:200::1", "::ffff:8.8.8.8", "2002:808:808::",  "64:ff9b::8.8.8.8"};
    static const char *const others[] = {"0.0.0.0",
                                         "10.0.0.1",
                                         "100.64.0.0",
                                         "100.127.255.255",
                                         "127.255.0.1",
                                         "169.254.169.254",
                                         "172.16.0.0",
                                         "172.31.255.255",
                                         "192.0.0.192",
                                         "192.168.1.1",
                                         "198.19.0.1",
                                         "224.0.0.1",
                                         "255.255.255.255",
                                         "168.63.129.16",
                                         "::",
                                         "::1",
                                         "fe80::1",
                                         "fd00:ec2::254",
                                         "fec0::1",
                                         "ff02::1",
                                         "::ffff:10.0.0.1",
                                         "::10.0.0.1",
                                         "::ffff:0:10.0.0.1",
                                         "64:ff9b::127.0.0.1",
                                         "64:ff9b:1::1",
                                         "2002:a9fe:a9fe::",
                                         "2001::1",
                                         "2001:db8::1"};
    for (size_t i = 0; i < KILN_COUNT(public); i++)
        check_address(public[i], true);
    for (size_t i = 0; i < KILN_COUNT(others); i++)
        check_address(others[i], false);
    assert_false(kiln_address_text_is_public(""));
    assert_false(kiln_address_is_public(&(struct sockaddr){.sa_family = AF_UNIX}));
}

/* The text has single quotes for double ones. */
static json_t *parse_json(const char *text)
{
    char *copy = strdup(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *value = json_loads(copy, 0, NULL);
    assert_non_null(value);
    free(copy);
    return value;
}

static void faults_in_a_delivery_are_named_without_secrets(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"[]", "object"},
        {"{'source': []}", "sources"},
        {"{'sources': 'https://a/'}", "list"},
        {"{'sources': ['https://a/', 'a.example']}", "sources[1]"},
        {"{'sources': ['https://u:hush@a/']}", "password"},
        {"{'sources': ['local:///']}", "local_root"},
        {"{'sources': ['s3://b/']}", "\"s3\""},
        {"{'local_root': '/dev/null'}", "Not a directory"},
        {"{'local_root': '/usr/lib'}", "device hosts"},
        {"{'s3': {'access_key': 'a'}}", "secret_key_file"},
        {"{'s3': {'endpoint': 'https://u:hush@a'}}", "endpoint"},
        {"{'s3': {'access_key': 'a', 'secret_key_file': '/dev/null'}}", "only the key"},
        {"{'signing': [{'key': 'hush', 'salt': '00'}]}", "signing[0]: \"key\""},
        {"{'signing': [{'key': '00', 'salt': '000'}]}", "salt"},
        {"{'signing': [{'key': '00', 'salt': '00'}], 'allow_unsigned': true}", "allow_unsigned"},
        {"{'ca_file': '/dev/null'}", "PEM"},
        {"{'hosts': ['https://a']}", "hosts"},
        {"{'auto_formats': ['png']}", "auto_formats"},
        {"{'watermark': '/dev/null'}", "watermark"},
        {"{'ttl_seconds': -1}", "ttl_seconds"},
    };
    for (size_t i = 0; i < KILN_COUNT(cases); i++) {
        json_t *object = parse_json(cases[i][0]);
        struct kiln_delivery *delivery;
        struct kiln_error err;
        assert_int_not_equal(kiln_delivery_read(object, &delivery, &err), KILN_OK);
        if (!strstr(err.detail, cases[i][1]) || strstr(err.detail, "hush"))
            fail_msg("%s gave: %s", cases[i][0], err.detail);
        json_decref(object);
    }
}

static void a_host_belongs_to_one_tenant(void **state)
{
    (void)state;
    json_t *file = parse_json("{'tenants': [{'id': 'a', 'keys': [], 'delivery': {'hosts': ['x']}},"
                              "{'id': 'b', 'keys': [], 'delivery': {'hosts': ['y', 'X']}}]}");
    struct kiln_tenant_config config;
    struct kiln_error err;
    assert_int_equal(kiln_tenant_config_read(file, &config, &err), KILN_INVALID_REQUEST);
    assert_non_null(strstr(err.detail, "belongs to 'a'"));
    kiln_tenant_config_destroy(&config);
    json_decref(file);
}

static void aws_has_the_bucket_in_the_host_where_it_can(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"s3://photos/a b+c", "https://photos.s3.eu-west-1.amazonaws.com/a%20b%2Bc"},
        {"s3://my.photos/a", "https://s3.eu-west-1.amazonaws.com/my.photos/a"},
    };
    json_t *object = parse_json("{'s3': {'region': 'eu-west-1'}}");
    struct kiln_delivery *delivery;
    struct kiln_error err;
    assert_int_equal(kiln_delivery_read(object, &delivery, &err), KILN_OK);
    for (size_t i = 0; i < KILN_COUNT(cases); i++) {
        struct kiln_source_url url;
        struct kiln_bytes text = {0};
        assert_int_equal(kiln_source_url_parse(cases[i][0], &url, &err), KILN_OK);
        kiln_s3_write_url(&text, &delivery->s3, &url);
        assert_string_equal((const char *)text.data, cases[i][1]);
        kiln_bytes_free(&text);
        kiln_source_url_destroy(&url);
    }
    kiln_delivery_release(&delivery);
    json_decref(object);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urls_have_one_normal_form),
        cmocka_unit_test(ambiguous_urls_are_refused),
        cmocka_unit_test(random_urls_normalize_once_and_for_all),
        cmocka_unit_test(rules_match_whole_hosts_and_segments),
        cmocka_unit_test(only_the_internets_addresses_are_public),
        cmocka_unit_test(faults_in_a_delivery_are_named_without_secrets),
        cmocka_unit_test(a_host_belongs_to_one_tenant),
        cmocka_unit_test(aws_has_the_bucket_in_the_host_where_it_can),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
