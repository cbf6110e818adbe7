#include "api/json.h"

#include "core/base/suggest.h"

#include <ctype.h>
#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistr.h>

/* The length of the well-formed UTF-8 sequence that starts here, or 0. */
static size_t sequence_length(const uint8_t *text)
{
    ucs4_t letter = 0;
    int length = u8_mbtoucr(&letter, text, strnlen((const char *)text, 4));
    return length > 0 ? (size_t)length : 0;
}

static bool is_plain(uint8_t byte)
{
    return byte >= 0x20 && byte < 0x7f && byte != '"' && byte != '\\';
}

void kiln_json_quote(struct kiln_bytes *out, const char *text)
{
    kiln_bytes_append(out, "\"", 1);
    for (const uint8_t *at = (const uint8_t *)text; *at;) {
        size_t length = 0;
        while (is_plain(at[length]))
            length++;
        kiln_bytes_append(out, at, length);
        at += length;
        if (!*at)
            break;
        length = sequence_length(at);
        if (length == 0)
            kiln_bytes_append(out, "\\ufffd", 6);
        else if (*at == '"' || *at == '\\')
            kiln_bytes_printf(out, "\\%c", *at);
        else if (length == 1 || (at[0] == 0xc2 && at[1] < 0xa0)) /* terminals obey C1 too */
            kiln_bytes_printf(out, "\\u%04x", at[length - 1]);
        else
            kiln_bytes_append(out, at, length);
        at += KILN_MAX(length, 1);
    }
    kiln_bytes_append(out, "\"", 1);
}

json_t *kiln_json_text(const char *text)
{
    if (!text || !*text)
        return json_null();
    struct kiln_bytes quoted = {0};
    kiln_json_quote(&quoted, text);
    json_t *value =
        quoted.failed ? NULL : json_loadb((char *)quoted.data, quoted.size, JSON_DECODE_ANY, NULL);
    kiln_bytes_free(&quoted);
    return value;
}

static bool starts_with(struct kiln_span text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

/* Jansson says what it expected, which does not name the slips that people make. `token` is what
 * it found, and `end` the offset after that. */
static const char *advise(struct kiln_span text, const char *token, size_t end)
{
    if (*token == '/' || *token == '#')
        return " JSON has no comments.";
    if (*token == '`')
        return " Remove the lines of backquotes around it.";
    if (*token == '\'' || isalpha((unsigned char)*token))
        return " Put text in double quotes.";
    if ((*token != '}' && *token != ']') || end < 2 || end > text.size)
        return "";
    size_t before = end - 2;
    while (before > 0 && isspace(text.data[before]))
        before--;
    return text.data[before] == ',' ? " Remove the comma before it." : "";
}

enum kiln_status kiln_json_parse(struct kiln_span text, const char *subject, json_t **out,
                                 struct kiln_error *err)
{
    *out = NULL;
    if (starts_with(text, "\xff\xfe") || starts_with(text, "\xfe\xff"))
        return kiln_fail(err, KILN_INVALID_REQUEST, "%s is UTF-16. Save it as UTF-8.", subject);
    if (starts_with(text, "\xef\xbb\xbf"))
        text = (struct kiln_span){text.data + 3, text.size - 3};
    if (text.size == 0)
        return kiln_fail(err, KILN_INVALID_REQUEST, "%s is empty, where JSON is needed.", subject);

    json_error_t fault;
    *out = json_loadb((const char *)text.data, text.size, JSON_REJECT_DUPLICATES, &fault);
    if (*out)
        return KILN_OK;
    if (json_error_code(&fault) == json_error_out_of_memory)
        return kiln_fail_memory(err);
    char *quotation = strstr(fault.text, " near '");
    const char *advice = "";
    if (quotation) {
        advice = advise(text, quotation + strlen(" near '"), (size_t)fault.position);
        *quotation = '\0';
    }
    return kiln_fail(err, KILN_INVALID_REQUEST, "%s is not valid JSON: %s at line %d, column %d.%s",
                     subject, fault.text, fault.line, fault.column, advice);
}

static int append_piece(const char *piece, size_t size, void *out)
{
    kiln_bytes_append(out, piece, size);
    return 0;
}

static void append_value(struct kiln_bytes *out, const json_t *value, size_t flags)
{
    if (json_dump_callback(value, append_piece, out, JSON_COMPACT | JSON_ENCODE_ANY | flags) != 0)
        out->failed = true;
}

/* Enough to keep the value, but for a lone number few enough that an error quotes 0.05 as such. */
static size_t digits_needed(const json_t *value)
{
    char text[32];
    double number = json_real_value(value);
    (void)snprintf(text, sizeof text, "%.*g", DBL_DIG, number);
    return json_is_real(value) && strtod(text, NULL) == number ? DBL_DIG : DBL_DECIMAL_DIG;
}

void kiln_json_append_plain(struct kiln_bytes *out, const json_t *value)
{
    if (json_is_string(value))
        kiln_bytes_append(out, json_string_value(value), json_string_length(value));
    else
        append_value(out, value, JSON_REAL_PRECISION(digits_needed(value)));
    kiln_bytes_printf(out, "%s", ""); /* for the NUL */
}

void kiln_json_dump(struct kiln_bytes *out, json_t *value)
{
    append_value(out, value, JSON_REAL_PRECISION(DBL_DIG));
    kiln_bytes_append(out, "\n", 1);
    json_decref(value);
}

json_t *kiln_json_push(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

json_t *kiln_json_member(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

bool kiln_json_is_list_of_texts(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_is_string(json_array_get(list, i)))
            return false;
    return !list || json_is_array(list);
}

enum kiln_status kiln_json_fail_member(struct kiln_error *err, const char *key,
                                       const char *expected)
{
    return kiln_fail(err, KILN_INVALID_REQUEST, "\"%s\" must be %s.", key, expected);
}

enum kiln_status kiln_json_check_keys(json_t *object, const char *const *known,
                                      struct kiln_error *err)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(object, key, value)
    {
        struct kiln_suggestion suggestion = {.typed = key};
        const char *const *name = known;
        for (; *name && strcmp(*name, key) != 0; name++)
            kiln_suggestion_offer(&suggestion, *name);
        if (!*name)
            return kiln_fail_param(err, key, "There is no key '%.60s'. %s", key,
                                   kiln_suggestion_advice(&suggestion));
    }
    return KILN_OK;
}

json_t *kiln_json_time(int64_t ms)
{
    struct tm utc;
    char text[32];
    if (ms == 0 || !gmtime_r(&(time_t){(time_t)(ms / 1000)}, &utc) ||
        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &utc) == 0)
        return json_null();
    return json_sprintf("%s.%03dZ", text, (int)(ms % 1000));
}
