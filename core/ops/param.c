#include "core/ops/param.h"

#include "core/base/suggest.h"

#include <assert.h>
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SPACE " \t\r\n"

static struct kiln_color color_from_rgba(uint32_t rgba)
{
    return (struct kiln_color){(uint8_t)(rgba >> 24), (uint8_t)(rgba >> 16), (uint8_t)(rgba >> 8),
                               (uint8_t)rgba};
}

static void set_default(const struct kiln_param *param, void *field)
{
    bool defaulted = param->presence == KILN_PARAM_DEFAULTED;
    switch (param->type) {
    case KILN_PARAM_INT:
    case KILN_PARAM_CHOICE:
        *(int32_t *)field = defaulted ? (int32_t)param->default_value : KILN_UNSET;
        break;
    case KILN_PARAM_FLOAT:
        *(double *)field = defaulted ? param->default_value : NAN;
        break;
    case KILN_PARAM_BOOL:
        if (defaulted)
            *(bool *)field = param->default_value != 0;
        else
            *(int32_t *)field = KILN_UNSET;
        break;
    case KILN_PARAM_COLOR:
        *(struct kiln_color *)field = color_from_rgba((uint32_t)param->default_value);
        if (!defaulted)
            ((struct kiln_optional_color *)field)->is_set = false;
        break;
    case KILN_PARAM_NUMBERS:
        memset(field, 0, sizeof(struct kiln_numbers));
        break;
    case KILN_PARAM_TEXT:
        memset(field, 0, sizeof(struct kiln_text));
        break;
    }
}

static bool is_unset(const struct kiln_param *param, const void *field)
{
    switch (param->type) {
    case KILN_PARAM_INT:
    case KILN_PARAM_CHOICE:
        return *(const int32_t *)field == KILN_UNSET;
    case KILN_PARAM_FLOAT:
        return isnan(*(const double *)field);
    case KILN_PARAM_COLOR:
        return !((const struct kiln_optional_color *)field)->is_set;
    case KILN_PARAM_NUMBERS:
        return ((const struct kiln_numbers *)field)->count == 0;
    case KILN_PARAM_TEXT:
        return ((const struct kiln_text *)field)->length == 0;
    default:
        return false;
    }
}

/* Whether the text is this word, but for its case and the white space after it. */
static bool is_word(const char *text, const char *word)
{
    size_t length = strlen(word);
    return strncasecmp(text, word, length) == 0 && !text[length + strspn(text + length, SPACE)];
}

/* Reads a finite decimal number and returns what follows it, or NULL. */
static const char *read_number(const char *text, double *value)
{
    char *end = NULL;
    *value = strtod(text, &end);
    bool is_decimal = end > text && (size_t)(end - text) <= strspn(text, "0123456789+-.eE");
    return is_decimal && isfinite(*value) ? end : NULL;
}

static enum kiln_status set_number(const struct kiln_param *param, void *field, const char *text,
                                   struct kiln_error *err)
{
    bool whole = param->type == KILN_PARAM_INT;
    double value = 0;
    const char *rest = read_number(text, &value);
    if (!rest || !is_word(rest, "") || value < param->min || value > param->max ||
        (whole && (value != trunc(value) || fabs(value) > INT32_MAX)))
        return kiln_fail_param(err, param->name,
                               "'%s' must be a %s from %.15g to %.15g, not '%.60s'.", param->name,
                               whole ? "whole number" : "number", param->min, param->max, text);
    if (whole)
        *(int32_t *)field = (int32_t)value;
    else
        *(double *)field = value;
    return KILN_OK;
}

static enum kiln_status set_bool(const struct kiln_param *param, void *field, const char *text,
                                 struct kiln_error *err)
{
    static const struct {
        const char *word;
        bool value;
    } words[] = {{"", true},       {"true", true}, {"1", true},   {"yes", true}, {"on", true},
                 {"false", false}, {"0", false},   {"no", false}, {"off", false}};
    for (size_t i = 0; i < KILN_COUNT(words); i++) {
        if (is_word(text, words[i].word)) {
            if (param->presence == KILN_PARAM_DEFAULTED)
                *(bool *)field = words[i].value;
            else
                *(int32_t *)field = words[i].value;
            return KILN_OK;
        }
    }
    return kiln_fail_param(err, param->name, "'%s' must be true or false, not '%.60s'.",
                           param->name, text);
}

static const char *usual_spelling(const char *text)
{
    static const struct {
        const char *other, *usual;
    } spellings[] = {{"jpg", "jpeg"},      {"tif", "tiff"},        {"centre", "center"},
                     {"bicubic", "cubic"}, {"bilinear", "linear"}, {"4:2:0", "420"},
                     {"4:2:2", "422"},     {"4:4:4", "444"}};
    for (size_t i = 0; i < KILN_COUNT(spellings); i++)
        if (is_word(text, spellings[i].other))
            return spellings[i].usual;
    return text;
}

static enum kiln_status set_choice(const struct kiln_param *param, int32_t *field, const char *text,
                                   struct kiln_error *err)
{
    const char *usual = usual_spelling(text);
    for (int32_t i = 0; param->choices[i]; i++) {
        if (is_word(text, param->choices[i]) || is_word(usual, param->choices[i])) {
            *field = i;
            return KILN_OK;
        }
    }
    struct kiln_suggestion suggestion = {.typed = text};
    for (const char *const *choice = param->choices; *choice; choice++)
        kiln_suggestion_offer(&suggestion, *choice);
    return kiln_fail_param(err, param->name, "'%s' cannot be '%.60s'. %s", param->name, text,
                           kiln_suggestion_advice(&suggestion));
}

/* RGB, RGBA, RRGGBB or RRGGBBAA, as in CSS. */
static bool read_hex_color(const char *text, uint32_t *rgba)
{
    text += *text == '#';
    size_t digits = strspn(text, "0123456789abcdefABCDEF");
    if (!is_word(text + digits, "") || (digits != 3 && digits != 4 && digits != 6 && digits != 8))
        return false;
    *rgba = 0;
    for (size_t i = 0; i < digits; i++) {
        int letter = tolower((unsigned char)text[i]);
        uint32_t digit = (uint32_t)(isdigit(letter) ? letter - '0' : letter - 'a' + 10);
        *rgba = digits <= 4 ? *rgba << 8 | digit * 0x11 : *rgba << 4 | digit;
    }
    if (digits % 3 == 0)
        *rgba = *rgba << 8 | 0xff;
    return true;
}

/* Returns how many numbers the list has, or 0 if it is not one that `rules` allows. `values` has
 * room for the most that it allows, or is NULL. */
static uint32_t read_list(const char *text, const struct kiln_param *rules, double *values)
{
    static const char separators[] = SPACE ",;[]";
    uint32_t count = 0;
    while (*(text += strspn(text, separators))) {
        double value = 0;
        text = read_number(text, &value);
        if (!text || !strchr(separators, *text) || value < rules->min || value > rules->max ||
            count == rules->max_count)
            return 0;
        if (values)
            values[count] = value;
        count++;
        if (*text == ',' && text[1 + strspn(text + 1, SPACE)] == ',')
            return 0; /* a number is missing, and the rest would shift */
    }
    return count >= rules->min_count ? count : 0;
}

static bool read_listed_color(const char *text, uint32_t *rgba)
{
    static const struct kiln_param rules = {.max = 255, .min_count = 3, .max_count = 4};
    double values[] = {0, 0, 0, 255};
    if (read_list(text, &rules, values) == 0)
        return false;
    *rgba = 0;
    for (size_t i = 0; i < KILN_COUNT(values); i++) {
        if (values[i] != trunc(values[i]))
            return false;
        *rgba = *rgba << 8 | (uint32_t)values[i];
    }
    return true;
}

static bool read_named_color(const char *text, uint32_t *rgba)
{
    static const struct {
        const char *name;
        uint32_t rgba;
    } colors[] = {{"white", 0xffffffff},   {"black", 0x000000ff}, {"transparent", 0},
                  {"gray", 0x808080ff},    {"grey", 0x808080ff},  {"red", 0xff0000ff},
                  {"green", 0x008000ff},   {"blue", 0x0000ffff},  {"cyan", 0x00ffffff},
                  {"magenta", 0xff00ffff}, {"yellow", 0xffff00ff}};
    for (size_t i = 0; i < KILN_COUNT(colors); i++) {
        if (is_word(text, colors[i].name)) {
            *rgba = colors[i].rgba;
            return true;
        }
    }
    return false;
}

static enum kiln_status set_color(const struct kiln_param *param, struct kiln_color *field,
                                  const char *text, struct kiln_error *err)
{
    uint32_t rgba = 0;
    if (!read_named_color(text, &rgba) && !read_hex_color(text, &rgba) &&
        !read_listed_color(text, &rgba))
        return kiln_fail_param(err, param->name,
                               "'%s' must be a colour such as white, ff8800, ff880080 or "
                               "255,136,0, not '%.60s'. In a URL, leave out the #.",
                               param->name, text);
    *field = color_from_rgba(rgba);
    if (param->presence != KILN_PARAM_DEFAULTED)
        ((struct kiln_optional_color *)field)->is_set = true;
    return KILN_OK;
}

/* Adds zeroed bytes to the block, and keeps its size a multiple of any field's alignment. */
static uint8_t *extend(struct kiln_bytes *block, size_t bytes)
{
    bytes = kiln_round_up(KILN_MAX(bytes, 1), sizeof(double));
    uint8_t *added = kiln_bytes_reserve(block, bytes);
    if (added) {
        memset(added, 0, bytes);
        block->size += bytes;
    }
    return added;
}

static enum kiln_status set_numbers(const struct kiln_param *param, struct kiln_bytes *block,
                                    const char *text, struct kiln_error *err)
{
    if (param->word && is_word(text + strspn(text, SPACE), param->word)) {
        *(struct kiln_numbers *)(block->data + param->offset) =
            (struct kiln_numbers){.is_word = true};
        return KILN_OK;
    }
    uint32_t count = read_list(text, param, NULL);
    if (count == 0)
        return kiln_fail_param(err, param->name,
                               "'%s' must be a list of %s%u numbers from %.15g to %.15g, "
                               "with commas between them, not '%.100s'.",
                               param->name, param->min_count == param->max_count ? "" : "at most ",
                               param->max_count, param->min, param->max, text);
    uint8_t *values = extend(block, count * sizeof(double));
    if (!values)
        return kiln_fail_memory(err);
    read_list(text, param, (double *)values);
    uint8_t *field = block->data + param->offset;
    *(struct kiln_numbers *)field =
        (struct kiln_numbers){.count = (uint16_t)count, .offset_bytes = (uint32_t)(values - field)};
    return KILN_OK;
}

static enum kiln_status set_text(const struct kiln_param *param, struct kiln_bytes *block,
                                 const char *text, struct kiln_error *err)
{
    size_t length = strlen(text);
    if (length < param->min_count || length > param->max_count)
        return kiln_fail_param(err, param->name, "'%s' must have %u to %u bytes, not %zu.",
                               param->name, param->min_count, param->max_count, length);
    uint8_t *chars = extend(block, length + 1);
    if (!chars)
        return kiln_fail_memory(err);
    memcpy(chars, text, length + 1);
    uint8_t *field = block->data + param->offset;
    *(struct kiln_text *)field = (struct kiln_text){(uint32_t)length, (uint32_t)(chars - field)};
    return KILN_OK;
}

void kiln_params_set_defaults(struct kiln_params params, void *args)
{
    for (size_t i = 0; i < params.count; i++)
        set_default(&params.items[i], (char *)args + params.items[i].offset);
}

const struct kiln_param *kiln_params_find(struct kiln_params params, const char *name)
{
    for (size_t i = 0; i < params.count; i++)
        if (strcmp(params.items[i].name, name) == 0)
            return &params.items[i];
    return NULL;
}

enum kiln_status kiln_param_set(const struct kiln_param *param, void *args, const char *text,
                                struct kiln_error *err)
{
    void *field = (char *)args + param->offset;
    text += strspn(text, SPACE);
    switch (param->type) {
    case KILN_PARAM_BOOL:
        return set_bool(param, field, text, err);
    case KILN_PARAM_CHOICE:
        return set_choice(param, field, text, err);
    case KILN_PARAM_COLOR:
        return set_color(param, field, text, err);
    default:
        assert(param->type == KILN_PARAM_INT || param->type == KILN_PARAM_FLOAT);
        return set_number(param, field, text, err);
    }
}

enum kiln_status kiln_args_start(struct kiln_params params, struct kiln_bytes *block,
                                 struct kiln_error *err)
{
    size_t last_offset = 0;
    for (size_t i = 0; i < params.count; i++)
        last_offset = KILN_MAX(last_offset, params.items[i].offset);
    if (!extend(block, last_offset + sizeof(double))) /* no field is larger */
        return kiln_fail_memory(err);
    kiln_params_set_defaults(params, block->data);
    return KILN_OK;
}

enum kiln_status kiln_args_set(struct kiln_params params, struct kiln_bytes *block,
                               const char *name, const char *text, struct kiln_error *err)
{
    const struct kiln_param *param = kiln_params_find(params, name);
    if (param && param->type == KILN_PARAM_NUMBERS)
        return set_numbers(param, block, text, err);
    if (param && param->type == KILN_PARAM_TEXT)
        return set_text(param, block, text, err);
    if (param)
        return kiln_param_set(param, block->data, text, err);
    struct kiln_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < params.count; i++)
        kiln_suggestion_offer(&suggestion, params.items[i].name);
    return kiln_fail_param(err, name, "There is no parameter '%.60s'. %s", name,
                           kiln_suggestion_advice(&suggestion));
}

enum kiln_status kiln_params_check_required(struct kiln_params params, const void *args,
                                            struct kiln_error *err)
{
    for (size_t i = 0; i < params.count; i++) {
        const struct kiln_param *param = &params.items[i];
        if (param->presence == KILN_PARAM_REQUIRED &&
            is_unset(param, (const char *)args + param->offset))
            return kiln_fail_param(err, param->name, "Add the required parameter '%s': %s",
                                   param->name, param->help);
    }
    return KILN_OK;
}

enum kiln_status kiln_param_check_odd(const char *name, int32_t value, struct kiln_error *err)
{
    if (value % 2)
        return KILN_OK;
    return kiln_fail_param(err, name, "%s is %d, but must be odd. Use %d or %d.", name, value,
                           value - 1, value + 1);
}
