#include "support/support.h"

#include "api/json.h"
#include "api/problem.h"

#include <string.h>

static json_t *write_and_parse(const struct kiln_error *err)
{
    struct kiln_bytes text = {0};
    kiln_problem_write(&text, err, "id");
    json_error_t fault;
    json_t *problem = json_loadb((const char *)text.data, text.size, 0, &fault);
    if (!problem)
        fail_msg("%s in %s", fault.text, text.data);
    kiln_bytes_free(&text);
    return problem;
}

static void statuses_have_the_contracts_codes(void **state)
{
    (void)state;
    static const struct {
        const char *code;
        int http_status;
    } expected[KILN_STATUS_COUNT + 1] = {
        {"ok", 200},
        {"invalid_request", 400},
        {"unauthorized", 401},
        {"forbidden", 403},
        {"not_found", 404},
        {"method_not_allowed", 405},
        {"conflict", 409},
        {"too_large", 413},
        {"unsupported_format", 415},
        {"invalid_image", 422},
        {"rate_limited", 429},
        {"queue_full", 429},
        {"device_fault", 500},
        {"internal", 500},
        {"no_device", 503},
        {"overloaded", 503},
        {"draining", 503},
        {"deadline_exceeded", 504},
        [KILN_OUT_OF_MEMORY] = {"overloaded", 503},
        [KILN_QUOTA_EXCEEDED] = {"quota_exceeded", 429},
        [KILN_STORE_UNAVAILABLE] = {"store_unavailable", 503},
        [KILN_SOURCE_NOT_ALLOWED] = {"source_not_allowed", 403},
        [KILN_SOURCE_NOT_FOUND] = {"source_not_found", 404},
        [KILN_SOURCE_FAILED] = {"source_failed", 502},
        [KILN_STATUS_COUNT] = {"internal", 500},
    };
    for (enum kiln_status status = 0; status <= KILN_STATUS_COUNT; status++) {
        json_t *problem = write_and_parse(&(struct kiln_error){.status = status});
        int http_status = expected[status].http_status;
        assert_string_equal(json_string_value(json_object_get(problem, "code")),
                            expected[status].code);
        assert_int_equal(json_integer_value(json_object_get(problem, "status")), http_status);
        assert_int_equal(kiln_problem_kind(status)->is_transient,
                         http_status == 429 || http_status == 503);
        json_decref(problem);
    }
}

/* Jansson is the independent judge of what is UTF-8. */
static void any_bytes_give_json_and_good_text_survives(void **state)
{
    (void)state;
    static const uint8_t edges[] = {1,    '\n', '"',  '\\', 'a',  0x7f, 0x80, 0x8f,
                                    0x90, 0x9f, 0xa0, 0xbf, 0xc0, 0xc2, 0xdf, 0xe0,
                                    0xed, 0xef, 0xf0, 0xf4, 0xf5, 0xff};
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        struct kiln_error err = {.status = KILN_INVALID_REQUEST};
        for (int i = 0; i <= round % 4; i++)
            err.detail[i] = err.param[i] = (char)edges[test_random(&seed) % sizeof edges];
        json_t *problem = write_and_parse(&err);
        json_t *original = json_string(err.detail);
        const char *detail = json_string_value(json_object_get(problem, "detail"));
        if (original)
            assert_string_equal(detail, err.detail);
        else
            assert_non_null(strstr(detail, "\xef\xbf\xbd"));
        json_decref(original);
        json_decref(problem);
    }
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(statuses_have_the_contracts_codes),
        cmocka_unit_test(any_bytes_give_json_and_good_text_survives),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
