#include "api/imgproxy/arguments.h"

#include "api/text.h"
#include "core/base/suggest.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct short_text {
    char chars[48];
};

void kiln_option_fail(struct kiln_option_reader *reader, const char *format, ...)
{
    if (reader->status != KILN_OK)
        return;
    struct kiln_error *err = reader->err;
    char message[sizeof err->detail];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    reader->status =
        kiln_fail(err, KILN_NOT_FOUND, "The option '%.*s' %s", KILN_QUOTED(reader->name), message);
    (void)snprintf(err->param, sizeof err->param, "%.*s", KILN_QUOTED(reader->name));
}

bool kiln_option_is_given(struct kiln_option_reader *reader)
{
    if (!kiln_option_has_more(reader))
        return false;
    if (reader->rest.size > 0 && reader->rest.data[0] != ':')
        return true;
    kiln_option_text(reader);
    return false;
}

struct kiln_span kiln_option_text(struct kiln_option_reader *reader)
{
    return kiln_option_has_more(reader) ? kiln_span_cut(&reader->rest, ':') : kiln_span_of("");
}

bool kiln_option_flag(struct kiln_option_reader *reader)
{
    static const char *const truths[] = {"1", "t", "T", "true", "True", "TRUE"};
    struct kiln_span text = kiln_option_text(reader);
    for (size_t i = 0; i < KILN_COUNT(truths); i++)
        if (kiln_span_is(text, truths[i]))
            return true;
    return false;
}

/* Empty unless it is short, and made of those letters. */
static struct short_text copy_of(struct kiln_span text, const char *letters)
{
    struct short_text copy = {0};
    if (text.size < sizeof copy.chars)
        memcpy(copy.chars, text.data, text.size);
    return strspn(copy.chars, letters) == text.size ? copy : (struct short_text){0};
}

double kiln_option_number(struct kiln_option_reader *reader, double min, double max)
{
    struct kiln_span text = kiln_option_text(reader);
    struct short_text copy = copy_of(text, "0123456789+-.eE");
    char *end = NULL;
    double number = strtod(copy.chars, &end);
    if (end > copy.chars && !*end && number >= min && number <= max)
        return number;
    kiln_option_fail(reader, "has '%.*s' where it takes a number from %.10g to %.10g.",
                     KILN_QUOTED(text), min, max);
    return min;
}

int64_t kiln_option_integer(struct kiln_option_reader *reader, int64_t min, int64_t max)
{
    struct kiln_span text = kiln_option_text(reader);
    struct short_text copy = copy_of(text, "0123456789+-");
    char *end = NULL;
    errno = 0;
    int64_t number = strtoll(copy.chars, &end, 10);
    if (end > copy.chars && !*end && errno == 0 && number >= min && number <= max)
        return number;
    kiln_option_fail(reader,
                     "has '%.*s' where it takes a whole number from %" PRId64 " to %" PRId64 ".",
                     KILN_QUOTED(text), min, max);
    return min;
}

int32_t kiln_option_count(struct kiln_option_reader *reader)
{
    return (int32_t)kiln_option_integer(reader, 0, INT32_MAX);
}

enum kiln_format kiln_option_format(struct kiln_option_reader *reader)
{
    struct kiln_span text = kiln_option_text(reader);
    enum kiln_format format = KILN_FORMAT_JPEG;
    if (!kiln_imgproxy_format(text, &format))
        kiln_option_fail(reader,
                         "has '%.*s' where it takes a format: jpg, png, webp, avif, jxl, gif or "
                         "tiff.",
                         KILN_QUOTED(text));
    return format;
}

struct kiln_color kiln_option_hex_color(struct kiln_option_reader *reader)
{
    struct kiln_span text = kiln_option_text(reader);
    struct short_text copy = copy_of(text, "0123456789abcdefABCDEF");
    unsigned long rgb = strtoul(copy.chars, NULL, 16);
    if (strlen(copy.chars) == 3)
        rgb = ((rgb & 0xf00) << 8 | (rgb & 0xf0) << 4 | (rgb & 0xf)) * 0x11;
    else if (strlen(copy.chars) != 6)
        kiln_option_fail(reader, "has '%.*s' where it takes a colour of 3 or 6 hex digits.",
                         KILN_QUOTED(text));
    return (struct kiln_color){(uint8_t)(rgb >> 16), (uint8_t)(rgb >> 8), (uint8_t)rgb, 255};
}

int kiln_option_choice(struct kiln_option_reader *reader, const char *const *words)
{
    struct kiln_span text = kiln_option_text(reader);
    for (int i = 0; text.size > 0 && words[i]; i++)
        if (kiln_span_is(text, words[i]))
            return i;
    char typed[64];
    (void)snprintf(typed, sizeof typed, "%.*s", KILN_QUOTED(text));
    struct kiln_suggestion suggestion = {.typed = typed};
    for (int i = 0; words[i]; i++)
        if (*words[i])
            kiln_suggestion_offer(&suggestion, words[i]);
    kiln_option_fail(reader, "cannot have '%s'. %s", typed, kiln_suggestion_advice(&suggestion));
    return 0;
}
