/* Reads the arguments of one processing option. After a failure nothing more is read, so a caller
 * checks `status` once, at the end. */
#ifndef KILN_API_IMGPROXY_ARGUMENTS_H
#define KILN_API_IMGPROXY_ARGUMENTS_H

#include "api/imgproxy/options.h"

struct kiln_option_reader {
    struct kiln_span name; /* as it was written */
    struct kiln_span rest; /* the arguments that are left; its data is NULL after the last */
    struct kiln_url_options *options;
    const struct kiln_url_rules *rules;
    enum kiln_status status;
    struct kiln_error *err;
};

/* The message follows the option's name. */
KILN_PRINTF(2) void kiln_option_fail(struct kiln_option_reader *reader, const char *format, ...);

static inline bool kiln_option_has_more(const struct kiln_option_reader *reader)
{
    return reader->status == KILN_OK && reader->rest.data;
}

/* False if the next argument is absent or empty, and it is then passed over. */
bool kiln_option_is_given(struct kiln_option_reader *reader);

/* Each takes the next argument. A flag is never wrong: what is not true is false. */
struct kiln_span kiln_option_text(struct kiln_option_reader *reader);
bool kiln_option_flag(struct kiln_option_reader *reader);
double kiln_option_number(struct kiln_option_reader *reader, double min, double max);
int64_t kiln_option_integer(struct kiln_option_reader *reader, int64_t min, int64_t max);
int32_t kiln_option_count(struct kiln_option_reader *reader); /* from 0 */
enum kiln_format kiln_option_format(struct kiln_option_reader *reader);
struct kiln_color kiln_option_hex_color(struct kiln_option_reader *reader);

/* An index into `words`, which ends with NULL. An empty word is never chosen. */
int kiln_option_choice(struct kiln_option_reader *reader, const char *const *words);

#endif
