#include "api/imgproxy/rules.h"

#include "api/imgproxy/options.h"
#include "api/text.h"

#include <regex.h>
#include <sodium.h>
#include <stdlib.h>

enum {
    MAX_WILDCARDS = 9,
};

struct kiln_url_replacement {
    regex_t pattern;
    const char *text;
};

#define FIELD(field) .name = #field, .offset = offsetof(struct kiln_url_rules, field)

static const struct kiln_param scalars[] = {
    {FIELD(base64_includes_filename), .type = KILN_PARAM_BOOL},
    {FIELD(only_presets), .type = KILN_PARAM_BOOL},
    {FIELD(allow_security_options), .type = KILN_PARAM_BOOL},
    {FIELD(client_hints), .type = KILN_PARAM_BOOL},
    {FIELD(progressive), .type = KILN_PARAM_BOOL},
    {FIELD(palette), .type = KILN_PARAM_BOOL},
    {FIELD(watermark_opacity), .type = KILN_PARAM_FLOAT, .max = 1, .default_value = 1},
};

static enum kiln_status read_scalars(const json_t *object, struct kiln_url_rules *rules,
                                     struct kiln_error *err)
{
    kiln_params_set_defaults((struct kiln_params)KILN_PARAMS(scalars), rules);
    enum kiln_status status = KILN_OK;
    struct kiln_bytes text = {0};
    for (size_t i = 0; status == KILN_OK && i < KILN_COUNT(scalars); i++) {
        const json_t *value = kiln_json_member(object, scalars[i].name);
        if (!value)
            continue;
        text.size = 0;
        kiln_json_append_plain(&text, value);
        status = text.failed ? kiln_fail_memory(err)
                             : kiln_param_set(&scalars[i], rules, (const char *)text.data, err);
    }
    kiln_bytes_free(&text);
    return status;
}

static bool format_at(const json_t *list, size_t index, enum kiln_format *format)
{
    const char *name = json_string_value(json_array_get(list, index));
    return name && kiln_imgproxy_format(kiln_span_of(name), format) &&
           kiln_imgproxy_can_write(*format);
}

static enum kiln_status read_offers(const json_t *object, const char *key, uint32_t *formats,
                                    struct kiln_error *err)
{
    const json_t *list = kiln_json_member(object, key);
    bool is_valid = !list || json_is_array(list);
    for (size_t i = 0; is_valid && i < json_array_size(list); i++) {
        enum kiln_format format = KILN_FORMAT_JPEG;
        is_valid = format_at(list, i, &format) && KILN_NEGOTIATED_FORMATS & 1U << format;
        *formats |= 1U << format;
    }
    return is_valid ? KILN_OK
                    : kiln_json_fail_member(
                          err, key,
                          "a list of those among \"webp\", \"avif\" and \"jxl\" that this "
                          "build writes");
}

static enum kiln_status read_preferred(const json_t *list, struct kiln_format_order *order,
                                       struct kiln_error *err)
{
    *order = (struct kiln_format_order){
        .preferred = {KILN_FORMAT_JPEG, KILN_FORMAT_PNG, KILN_FORMAT_GIF}, .preferred_count = 3};
    if (!list)
        return KILN_OK;
    size_t count = json_array_size(list);
    bool is_valid = count > 0 && count <= KILN_COUNT(order->preferred);
    for (size_t i = 0; is_valid && i < count; i++) {
        enum kiln_format format = KILN_FORMAT_JPEG;
        is_valid = format_at(list, i, &format);
        order->preferred[i] = (uint8_t)format;
    }
    order->preferred_count = (uint8_t)count;
    return is_valid ? KILN_OK
                    : kiln_json_fail_member(
                          err, "preferred_formats",
                          "a list of formats that Kiln writes, as in [\"jpeg\", \"png\"]");
}

/* The pattern is a prefix, in which each * stands for anything but a slash. */
static bool compile_pattern(const char *pattern, regex_t *out)
{
    struct kiln_bytes expression = {0};
    size_t wildcards = 0;
    kiln_bytes_printf(&expression, "^");
    for (const char *at = pattern; *at; at++) {
        wildcards += *at == '*';
        if (*at == '*')
            kiln_bytes_printf(&expression, "([^/]*)");
        else
            kiln_bytes_printf(&expression, "%s%c", strchr("\\^$.[|()+?{", *at) ? "\\" : "", *at);
    }
    bool is_compiled = !expression.failed && wildcards <= MAX_WILDCARDS &&
                       regcomp(out, (const char *)expression.data, REG_EXTENDED) == 0;
    kiln_bytes_free(&expression);
    return is_compiled;
}

static enum kiln_status read_replacements(json_t *object, struct kiln_url_rules *rules,
                                          struct kiln_error *err)
{
    if (!object)
        return KILN_OK;
    if (!(rules->replacements = calloc(json_object_size(object) + 1, sizeof *rules->replacements)))
        return kiln_fail_memory(err);
    bool is_valid = json_is_object(object);
    for (void *at = json_object_iter(object); at && is_valid;
         at = json_object_iter_next(object, at)) {
        struct kiln_url_replacement *next = &rules->replacements[rules->replacement_count];
        next->text = json_string_value(json_object_iter_value(at));
        is_valid = next->text && compile_pattern(json_object_iter_key(at), &next->pattern);
        rules->replacement_count += is_valid;
    }
    return is_valid ? KILN_OK
                    : kiln_json_fail_member(
                          err, "url_replacements",
                          "an object, as in {\"old://*/\": \"s3://${1}/\"}, with up to nine "
                          "wildcards in a pattern");
}

static enum kiln_status check_allowed_options(const json_t *list, struct kiln_error *err)
{
    if (kiln_json_is_list_of_texts(list))
        return KILN_OK;
    return kiln_json_fail_member(err, "allowed_options", "a list of names, as in [\"rs\", \"q\"]");
}

static enum kiln_status check_presets(const struct kiln_url_rules *rules, struct kiln_error *err)
{
    json_t *presets = rules->presets;
    bool is_valid = !presets || json_is_object(presets);
    for (void *at = json_object_iter(presets); at; at = json_object_iter_next(presets, at))
        is_valid &= json_is_string(json_object_iter_value(at));
    if (!is_valid)
        return kiln_json_fail_member(err, "presets",
                                     "an object, as in {\"thumb\": \"rs:fill:200:200\"}");
    for (void *at = json_object_iter(presets); at; at = json_object_iter_next(presets, at)) {
        struct kiln_url_options options = kiln_url_options_default();
        if (kiln_url_options_apply_preset(&options, rules, kiln_span_of(json_object_iter_key(at)),
                                          err) != KILN_OK ||
            kiln_url_options_check_ops(&options, KILN_MAX_STEPS, err) != KILN_OK) {
            err->status = KILN_INVALID_REQUEST;
            return kiln_error_prefix(err, "\"presets\": \"%.60s\": ", json_object_iter_key(at));
        }
    }
    return KILN_OK;
}

static enum kiln_status take_digest(const json_t *object, struct kiln_url_rules *rules,
                                    struct kiln_error *err)
{
    static const char *const keys[] = {KILN_URL_RULE_KEYS};
    struct kiln_bytes all = {0};
    for (size_t i = 0; i < KILN_COUNT(keys); i++) {
        if (!kiln_json_member(object, keys[i]))
            continue;
        kiln_bytes_printf(&all, "\n%s=", keys[i]);
        kiln_json_append_plain(&all, kiln_json_member(object, keys[i]));
    }
    kiln_bytes_append(&all, "", 1);
    kiln_bytes_append(&all, rules->watermark.data, rules->watermark.size);
    enum kiln_status status = all.failed ? kiln_fail_memory(err) : KILN_OK;
    if (status == KILN_OK)
        crypto_generichash(rules->digest, sizeof rules->digest, all.data, all.size, NULL, 0);
    kiln_bytes_free(&all);
    return status;
}

enum kiln_status kiln_url_rules_read(const json_t *object, struct kiln_span watermark,
                                     struct kiln_url_rules *rules, struct kiln_error *err)
{
    *rules =
        (struct kiln_url_rules){.base_url = json_string_value(kiln_json_member(object, "base_url")),
                                .presets = kiln_json_member(object, "presets"),
                                .allowed_options = kiln_json_member(object, "allowed_options"),
                                .watermark = watermark};
    if (kiln_json_member(object, "base_url") && !rules->base_url)
        return kiln_json_fail_member(err, "base_url", "a string");
    if (read_scalars(object, rules, err) != KILN_OK ||
        read_offers(object, "auto_formats", &rules->auto_formats, err) != KILN_OK ||
        read_offers(object, "enforced_formats", &rules->enforced_formats, err) != KILN_OK ||
        read_preferred(kiln_json_member(object, "preferred_formats"), &rules->order, err) !=
            KILN_OK ||
        read_replacements(kiln_json_member(object, "url_replacements"), rules, err) != KILN_OK ||
        check_allowed_options(rules->allowed_options, err) != KILN_OK ||
        check_presets(rules, err) != KILN_OK)
        return err->status;
    return take_digest(object, rules, err);
}

void kiln_url_rules_destroy(struct kiln_url_rules *rules)
{
    for (size_t i = 0; i < rules->replacement_count; i++)
        regfree(&rules->replacements[i].pattern);
    free(rules->replacements);
    *rules = (struct kiln_url_rules){0};
}

static void replace(const struct kiln_url_replacement *replacement, struct kiln_bytes *url)
{
    const char *old = (const char *)url->data;
    regmatch_t matches[MAX_WILDCARDS + 1];
    if (regexec(&replacement->pattern, old, KILN_COUNT(matches), matches, 0) != 0)
        return;
    struct kiln_bytes result = {0};
    for (const char *at = replacement->text; *at; at++) {
        if (strncmp(at, "${", 2) != 0 || at[2] < '0' || at[2] > '9' || at[3] != '}') {
            kiln_bytes_append(&result, at, 1);
            continue;
        }
        regmatch_t match = matches[at[2] - '0'];
        if (match.rm_so >= 0)
            kiln_bytes_append(&result, old + match.rm_so, (size_t)(match.rm_eo - match.rm_so));
        at += strlen("{1}");
    }
    kiln_bytes_printf(&result, "%s", old + matches[0].rm_eo);
    kiln_bytes_free(url);
    *url = result;
}

void kiln_url_rules_locate(const struct kiln_url_rules *rules, const char *source,
                           struct kiln_bytes *out)
{
    struct kiln_bytes url = {0};
    kiln_bytes_printf(&url, "%s", source);
    for (size_t i = 0; !url.failed && i < rules->replacement_count; i++)
        replace(&rules->replacements[i], &url);
    out->failed |= url.failed;
    if (!url.failed) {
        const char *base = rules->base_url ? rules->base_url : "";
        const char *text = (const char *)url.data;
        kiln_bytes_printf(out, "%s%s", strncmp(text, base, strlen(base)) == 0 ? "" : base, text);
    }
    kiln_bytes_free(&url);
}
