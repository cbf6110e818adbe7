#include "core/ops/field.h"

#include "core/base/numbers.h"

enum {
    /* The room for a comma and a key, a number or flag, and a bracket on each side. */
    MEMBER_BYTES = KILN_FIELD_KEY_BYTES + KILN_NUMBER_BYTES + 2,
};

static bool is_scalar(const struct kiln_result_field *field)
{
    return field->type < KILN_FIELD_TEXT;
}

static inline char *put_scalar(char *at, enum kiln_field_type type, const char *value)
{
    if (type == KILN_FIELD_FLOAT)
        return kiln_put_float(at, *(const float *)value);
    if (type == KILN_FIELD_UINT)
        return kiln_put_uint(at, *(const uint32_t *)value);
    if (type == KILN_FIELD_UINT16)
        return kiln_put_uint(at, *(const uint16_t *)value);
    if (type == KILN_FIELD_UINT8)
        return kiln_put_uint(at, *(const uint8_t *)value);
    return *(const uint32_t *)value ? kiln_put_text(at, "true") : kiln_put_text(at, "false");
}

/* A record whose members are all scalars. Its first comma becomes the opening brace. */
static inline char *put_flat_record(char *at, struct kiln_result_fields members, const char *record)
{
    char *start = at;
    for (const struct kiln_result_field *field = members.items;
         field < members.items + members.count; field++) {
        memcpy(at, field->key, sizeof field->key);
        at = put_scalar(at + field->key_length, field->type, record + field->offset);
    }
    *start = '{';
    *at++ = '}';
    return at;
}

/* The most bytes that a value takes, or 0 if that depends on the value. */
static size_t fixed_bound(const struct kiln_result_field *field)
{
    if (is_scalar(field))
        return MEMBER_BYTES;
    for (size_t i = 0; i < field->members.count; i++)
        if (!is_scalar(&field->members.items[i]))
            return 0;
    return field->members.count * MEMBER_BYTES;
}

/* Long lists have such items, so their room is reserved once. Each is followed by a comma. */
static void write_fixed_items(struct kiln_bytes *json, const struct kiln_result_field *field,
                              struct kiln_field_list list)
{
    const struct kiln_result_field item = *field->item;
    size_t step = field->item_bytes;
    char *at = kiln_put_begin(json, list.count * fixed_bound(&item));
    if (!at)
        return;
    const char *value = list.items;
    for (size_t left = list.count; left > 0; left--, value += step) {
        at = item.type == KILN_FIELD_RECORD ? put_flat_record(at, item.members, value)
                                            : put_scalar(at, item.type, value);
        *at++ = ',';
    }
    kiln_put_end(json, at);
}

static void write_text(struct kiln_bytes *json, const char *text)
{
    kiln_bytes_append(json, "\"", 1);
    while (*text) {
        size_t plain = 0;
        while ((uint8_t)text[plain] >= ' ' && text[plain] != '"' && text[plain] != '\\')
            plain++;
        kiln_bytes_append(json, text, plain);
        text += plain;
        if (*text)
            kiln_bytes_printf(json, "\\u%04x", (unsigned)*text++);
    }
    kiln_bytes_append(json, "\"", 1);
}

// NOLINTBEGIN(misc-no-recursion): as deep as the constant tables nest
static void write_value(struct kiln_bytes *json, const struct kiln_result_field *field,
                        const char *value);

static void write_list(struct kiln_bytes *json, const struct kiln_result_field *field,
                       struct kiln_field_list list)
{
    kiln_bytes_append(json, "[", 1);
    if (fixed_bound(field->item)) {
        write_fixed_items(json, field, list);
    } else {
        for (size_t i = 0; i < list.count; i++) {
            write_value(json, field->item, (const char *)list.items + i * field->item_bytes);
            kiln_bytes_append(json, ",", 1);
        }
    }
    if (list.count > 0 && !json->failed)
        json->size--; /* the last comma */
    kiln_bytes_append(json, "]", 1);
}

static void write_value(struct kiln_bytes *json, const struct kiln_result_field *field,
                        const char *value)
{
    if (field->type == KILN_FIELD_TEXT) {
        write_text(json, *(const char *const *)value);
    } else if (field->type == KILN_FIELD_LIST) {
        write_list(json, field, *(const struct kiln_field_list *)value);
    } else if (field->type == KILN_FIELD_RECORD) {
        size_t start = json->size;
        kiln_fields_write(json, field->members, value);
        kiln_bytes_append(json, "}", 1);
        if (!json->failed)
            json->data[start] = '{';
    } else {
        char *at = kiln_put_begin(json, KILN_NUMBER_BYTES);
        if (at)
            kiln_put_end(json, put_scalar(at, field->type, value));
    }
}

void kiln_fields_write(struct kiln_bytes *json, struct kiln_result_fields fields,
                       const void *record)
{
    for (size_t i = 0; i < fields.count; i++) {
        const struct kiln_result_field *field = &fields.items[i];
        const char *value = (const char *)record + field->offset;
        if (field->is_optional && ((const struct kiln_field_list *)value)->count == 0)
            continue;
        kiln_bytes_append(json, field->key, field->key_length);
        write_value(json, field, value);
    }
}
// NOLINTEND(misc-no-recursion)
