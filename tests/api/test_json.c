#include "api/text.h"
#include "support/support.h"

#include "api/json.h"

#include <string.h>

static void common_slips_are_named(void **state)
{
    (void)state;
    static const struct {
        const char *text, *ending;
    } cases[] = {
        {"// secret\n{}", "line 1, column 1. JSON has no comments."},
        {"{\"a\": 1 # secret\n}", "JSON has no comments."},
        {"{\"a\": 1,\r\n}", "line 2, column 1. Remove the comma before it."},
        {"\xef\xbb\xbf[1,]", "Remove the comma before it."},
        {"[{'secret': 1}]", "Put text in double quotes."},
        {"[{secret: 1}]", "Put text in double quotes."},
        {"{\"a\": }", "line 1, column 7."},
        {"{\"secret/", "line 1, column 9."},
    };
    for (size_t i = 0; i < KILN_COUNT(cases); i++) {
        json_t *value = NULL;
        struct kiln_error err;
        assert_int_equal(kiln_json_parse(kiln_span_of(cases[i].text), "It", &value, &err),
                         KILN_INVALID_REQUEST);
        const char *ending = strstr(err.detail, cases[i].ending);
        if (!ending || strcmp(ending, cases[i].ending) != 0 || strstr(err.detail, "secret"))
            fail_msg("case %zu gave: %s", i, err.detail);
    }
}

static void numbers_keep_their_value_and_their_look(void **state)
{
    (void)state;
    static const char *const texts[] = {"0.05", "0.30000000000000004", "640"};
    for (size_t i = 0; i < KILN_COUNT(texts); i++) {
        json_t *value = json_loads(texts[i], JSON_DECODE_ANY, NULL);
        struct kiln_bytes plain = {0};
        kiln_json_append_plain(&plain, value);
        assert_string_equal((const char *)plain.data, texts[i]);
        kiln_bytes_free(&plain);
        json_decref(value);
    }
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(common_slips_are_named),
        cmocka_unit_test(numbers_keep_their_value_and_their_look),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
