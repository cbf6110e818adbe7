/* A parameter table describes a plain struct of arguments. It drives defaults, validation and the
 * published description of the API.
 *
 * Lists and texts have no fixed size, so they follow the struct in one block of memory. The struct
 * finds them by offset, which lets the block be copied whole, also to another process. */
#ifndef KILN_CORE_OPS_PARAM_H
#define KILN_CORE_OPS_PARAM_H

#include "core/base/bytes.h"
#include "core/base/error.h"
#include "core/image/transform.h"

enum kiln_param_type {
    KILN_PARAM_INT,     /* int32_t */
    KILN_PARAM_FLOAT,   /* double, finite */
    KILN_PARAM_BOOL,    /* bool; int32_t if it is optional */
    KILN_PARAM_CHOICE,  /* int32_t, an index into `choices` */
    KILN_PARAM_COLOR,   /* struct kiln_color, by default 0xRRGGBBAA; or kiln_optional_color */
    KILN_PARAM_NUMBERS, /* struct kiln_numbers, each within `min` and `max` */
    KILN_PARAM_TEXT,    /* struct kiln_text; empty when absent */
};

enum kiln_param_presence {
    KILN_PARAM_DEFAULTED, /* `default_value` when absent */
    KILN_PARAM_OPTIONAL,  /* when absent: KILN_UNSET, NaN for a float, no numbers for a list */
    KILN_PARAM_REQUIRED,
};

#define KILN_UNSET INT32_MIN

struct kiln_optional_color {
    struct kiln_color color;
    bool is_set;
};

struct kiln_numbers {
    uint16_t count;
    uint16_t is_word;      /* the parameter's `word` was given, and so there are no values */
    uint32_t offset_bytes; /* from this struct to the values */
};

struct kiln_text {
    uint32_t length;
    uint32_t offset_bytes; /* from this struct to the characters */
};

/* Pass a pointer into the arguments, not to a copy of the field. */
static inline const double *kiln_numbers_values(const struct kiln_numbers *numbers)
{
    return (const double *)((const char *)numbers + numbers->offset_bytes);
}

static inline const char *kiln_text_chars(const struct kiln_text *text)
{
    return text->length ? (const char *)text + text->offset_bytes : "";
}

struct kiln_param {
    const char *name;
    const char *help;
    enum kiln_param_type type;
    enum kiln_param_presence presence;
    double min, max; /* inclusive */
    double default_value;
    uint32_t min_count, max_count; /* of a list's numbers, or of a text's bytes */
    const char *const *choices;    /* ends with NULL */
    const char *word;              /* that a pipeline may give in place of a list */
    size_t offset;
};

struct kiln_params {
    const struct kiln_param *items;
    size_t count;
};

#define KILN_PARAMS(table)                                                                         \
    {                                                                                              \
        table, KILN_COUNT(table)                                                                   \
    }

/* NULL if the table has no such name. */
const struct kiln_param *kiln_params_find(struct kiln_params params, const char *name);

/* Required parameters start unset, like optional ones. */
void kiln_params_set_defaults(struct kiln_params params, void *args);

/* Sets a parameter that is no list or text. It reads the text as people write it: any case,
 * "640.0", an empty flag. A failure changes nothing. */
KILN_MUST_CHECK enum kiln_status kiln_param_set(const struct kiln_param *param, void *args,
                                                const char *text, struct kiln_error *err);

/* Makes the empty `block` a struct that holds the defaults. Free it whatever the outcome. */
KILN_MUST_CHECK enum kiln_status kiln_args_start(struct kiln_params params,
                                                 struct kiln_bytes *block, struct kiln_error *err);

/* Sets a parameter of any type, which may move the block. An unknown name gets a suggestion. */
KILN_MUST_CHECK enum kiln_status kiln_args_set(struct kiln_params params, struct kiln_bytes *block,
                                               const char *name, const char *text,
                                               struct kiln_error *err);

/* For the size of a window that needs a centre pixel. */
KILN_MUST_CHECK enum kiln_status kiln_param_check_odd(const char *name, int32_t value,
                                                      struct kiln_error *err);

KILN_MUST_CHECK enum kiln_status
kiln_params_check_required(struct kiln_params params, const void *args, struct kiln_error *err);

#endif
