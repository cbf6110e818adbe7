#include "api/text.h"
#include "support/support.h"

#include "api/multipart.h"

#include <stdlib.h>
#include <string.h>

#define TYPE "multipart/form-data; boundary=b"
#define HEAD(attributes) "--b\r\nContent-Disposition: form-data; " attributes "\r\n\r\n"
#define END "\r\n--b--\r\n"

static void dialects(void **state)
{
    (void)state;
    static const struct {
        const char *type, *body, *content;
        bool is_file;
    } cases[] = {
        {TYPE, HEAD("name=\"a\"") "x" END, "x"},
        {TYPE, HEAD("name=a; filename=f") "x" END, "x", true},
        {TYPE, HEAD("name=a; filename*=utf-8''f") "x" END, "x", true},
        {TYPE, HEAD("filename=\"; name=z \\\"; name=y\"; NAME = \"a\"") "x" END, "x", true},
        {TYPE, HEAD("name=a; filename=\"\"") END, ""},
        {TYPE, HEAD("name=a") END, ""},
        {TYPE, HEAD("name=a") "--b--", ""},
        {TYPE, HEAD("name=a") "\r\n\r" END, "\r\n\r"},
        {TYPE, HEAD("name=a") "--bb\r\n--bb\r\nx--b\r\n" END, "--bb\r\n--bb\r\nx--b\r\n"},
        {TYPE, "preamble\r\n" HEAD("name=a") "x" END "epilogue", "x"},
        {TYPE, "--b \t\r\ncontent-disposition:form-data;name=a\r\nX: y\r\n\r\nx\r\n--b--", "x"},
        {TYPE, "--b\nContent-Disposition: form-data; name=a\n\nx\r\n--b--\n", "x\r"},
        {"Multipart/Form-Data; charset=utf-8; Boundary=\"b\"; x=1", HEAD("name=a") "x" END, "x"},
        {"multipart/form-data; boundary=stale", HEAD("name=a") "x" END, "x"},
        {NULL, HEAD("name=a") "x" END, "x"},
    };
    for (size_t i = 0; i < KILN_COUNT(cases); i++) {
        struct kiln_form form;
        struct kiln_error err;
        if (kiln_form_read(kiln_span_of(cases[i].body), cases[i].type, &form, &err) != KILN_OK ||
            form.count != 1)
            fail_msg("case %zu was not read as one part", i);
        assert_string_equal(form.parts[0].name, "a");
        assert_int_equal(form.parts[0].is_file, cases[i].is_file);
        assert_int_equal(form.parts[0].content.size, strlen(cases[i].content));
        assert_memory_equal(form.parts[0].content.data, cases[i].content, strlen(cases[i].content));
    }
}

/* Reads from an allocation of the exact size, so that a sanitizer sees any overrun. */
static enum kiln_status read_copy(const char *text, size_t size, struct kiln_form *form)
{
    struct kiln_error err;
    uint8_t *copy = malloc(size);
    assert_non_null(copy);
    memcpy(copy, text, size);
    enum kiln_status status = kiln_form_read((struct kiln_span){copy, size}, TYPE, form, &err);
    for (size_t i = 0; status == KILN_OK && i < form->count; i++) {
        struct kiln_span content = form->parts[i].content;
        assert_true(content.data >= copy && content.data + content.size <= copy + size);
    }
    free(copy);
    return status;
}

static const char two_parts[] =
    HEAD("name=\"a\"") "one\r\n" HEAD("name=b; filename=\"c\\\"\"") "two\r\n--b--";

static void no_cut_form_passes(void **state)
{
    (void)state;
    struct kiln_form form;
    assert_int_equal(read_copy(two_parts, strlen(two_parts), &form), KILN_OK);
    assert_int_equal(form.count, 2);
    for (size_t size = strlen("--b"); size < strlen(two_parts); size++)
        assert_int_equal(read_copy(two_parts, size, &form), KILN_INVALID_REQUEST);
}

static void mutations_stay_inside_the_body(void **state)
{
    (void)state;
    static const char letters[] = "\r\n-b\";=\\ ";
    uint64_t seed = 1;
    size_t accepted = 0;
    for (int round = 0; round < 20000; round++) {
        char text[sizeof two_parts];
        memcpy(text, two_parts, sizeof text);
        for (int change = 0; change <= round % 6; change++)
            text[test_random(&seed) % sizeof text] = letters[test_random(&seed) % sizeof letters];
        struct kiln_form form;
        accepted += read_copy(text, sizeof text - 1, &form) == KILN_OK;
    }
    assert_in_range(accepted, 1000, 19000);
}

static void too_many_parts(void **state)
{
    (void)state;
    for (int count = KILN_MAX_FORM_PARTS; count <= KILN_MAX_FORM_PARTS + 1; count++) {
        struct kiln_bytes body = {0};
        for (int i = 0; i < count; i++)
            kiln_bytes_printf(&body, HEAD("name=a") "\r\n");
        kiln_bytes_printf(&body, "--b--");
        struct kiln_form form;
        assert_int_equal(read_copy((const char *)body.data, body.size, &form),
                         count > KILN_MAX_FORM_PARTS ? KILN_INVALID_REQUEST : KILN_OK);
        kiln_bytes_free(&body);
    }
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(dialects),
        cmocka_unit_test(no_cut_form_passes),
        cmocka_unit_test(mutations_stay_inside_the_body),
        cmocka_unit_test(too_many_parts),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
