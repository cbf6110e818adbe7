/* A field table describes a plain struct of results. It drives an analysis's JSON, its OpenAPI
 * schema, its entry in GET /v1/ops and the manual, and how the console shows it. Lists and records
 * nest to any depth. */
#ifndef KILN_CORE_OPS_FIELD_H
#define KILN_CORE_OPS_FIELD_H

#include "core/base/bytes.h"

enum kiln_field_type {
    KILN_FIELD_FLOAT,  /* float; NaN and infinity are written as null */
    KILN_FIELD_UINT,   /* uint32_t */
    KILN_FIELD_UINT16, /* uint16_t */
    KILN_FIELD_UINT8,  /* uint8_t */
    KILN_FIELD_FLAG,   /* uint32_t, as kernels write it; a boolean in JSON */
    KILN_FIELD_TEXT,   /* const char *, UTF-8 */
    KILN_FIELD_LIST,   /* struct kiln_field_list */
    KILN_FIELD_RECORD, /* a struct */
};

/* What a list stands for. All but a histogram read the first members of each of its records. */
enum kiln_field_figure {
    KILN_FIGURE_NONE,
    KILN_FIGURE_POINTS,    /* x, y */
    KILN_FIGURE_LINES,     /* x and y of one end, then of the other */
    KILN_FIGURE_ARROWS,    /* as lines, and then a flag that is false for a lost point */
    KILN_FIGURE_BOXES,     /* x and y of the top left pixel, then width and height */
    KILN_FIGURE_HISTOGRAM, /* a list of counts for each channel, beside fields `min` and `max` */
};

struct kiln_field_list {
    const void *items;
    size_t count;
};

struct kiln_result_fields {
    const struct kiln_result_field *items;
    size_t count;
};

#define KILN_FIELDS(table)                                                                         \
    {                                                                                              \
        table, KILN_COUNT(table)                                                                   \
    }

#define KILN_FIELD_KEY_BYTES 32

struct kiln_result_field {
    char key[KILN_FIELD_KEY_BYTES]; /* `,"name":`, of a fixed size so that it is copied quickly */
    size_t key_length;
    const char *name;
    size_t offset;

    enum kiln_field_type type;
    const char *help;
    uint32_t min, max;                 /* of an integer, if `max` is not 0 */
    const char *const *choices;        /* of a text, if it has few values; ends with NULL */
    struct kiln_result_fields members; /* of a record */

    /* Of a list. Its item needs only a type, and what belongs to that. */
    const struct kiln_result_field *item;
    size_t item_bytes;
    enum kiln_field_figure figure;
    bool is_optional; /* it is left out when it is empty */
};

/* Starts a row of a table, for a member of a struct whose name it takes. */
#define KILN_FIELD(record, member)                                                                 \
    .key = ",\"" #member "\":", .key_length = sizeof #member + 3, .name = #member,                 \
    .offset = offsetof(record, member)

/* Continues a row: a list of structs, whose members the table describes. */
#define KILN_LIST_OF(record, table)                                                                \
    .type = KILN_FIELD_LIST, .item_bytes = sizeof(record),                                         \
    .item = &(const struct kiln_result_field)                                                      \
    {                                                                                              \
        .type = KILN_FIELD_RECORD, .members = KILN_FIELDS(table)                                   \
    }

/* Appends each member of `record` as `,"name":value`. */
void kiln_fields_write(struct kiln_bytes *json, struct kiln_result_fields fields,
                       const void *record);

#endif
