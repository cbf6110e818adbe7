#include "api/multipart.h"

#include "api/percent.h"
#include "api/text.h"

#include <string.h>
#include <strings.h>

enum {
    MAX_BOUNDARY_BYTES = 200,
    MAX_HEAD_BYTES = 8192,  /* of a preamble, or of one part's headers */
    MAX_NEAR_MISSES = 4096, /* lines of a form that only start like the boundary */
    MAX_FILE_NAME_BYTES = 1024,
};

/* "\n--" and the boundary. */
struct delimiter {
    char text[3 + MAX_BOUNDARY_BYTES + 1];
    size_t size;
    int near_misses; /* so far; each restarts the search */
};

static struct kiln_span after(struct kiln_span text, size_t count)
{
    return (struct kiln_span){text.data + count, text.size - count};
}

static bool starts_with(struct kiln_span text, const char *prefix)
{
    size_t length = strlen(prefix);
    return text.size >= length && strncasecmp((const char *)text.data, prefix, length) == 0;
}

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

static struct kiln_span skip_blanks(struct kiln_span text)
{
    while (text.size > 0 && is_blank(text.data[0]))
        text = after(text, 1);
    return text;
}

/* Takes one line off *text, without its ending and the blanks before that. */
static bool take_line(struct kiln_span *text, struct kiln_span *line)
{
    const uint8_t *end = memchr(text->data, '\n', KILN_MIN(text->size, (size_t)MAX_HEAD_BYTES));
    if (!end)
        return false;
    *line = (struct kiln_span){text->data, (size_t)(end - text->data)};
    *text = after(*text, line->size + 1);
    while (line->size > 0 && is_blank(line->data[line->size - 1]))
        line->size--;
    return true;
}

/* Takes a token or a quoted string off *text. */
static struct kiln_span take_value(struct kiln_span *text)
{
    bool is_quoted = starts_with(*text, "\"");
    struct kiln_span value = after(*text, is_quoted);
    size_t length = 0;
    while (length < value.size) {
        uint8_t byte = value.data[length];
        if (is_quoted ? byte == '"' : byte == ';' || is_blank(byte))
            break;
        length += is_quoted && byte == '\\' && length + 1 < value.size ? 2 : 1;
    }
    *text = after(value, length);
    return (struct kiln_span){value.data, length};
}

/* Finds `; name=value` in a header. */
static bool find_attribute(struct kiln_span header, const char *name, struct kiln_span *value)
{
    while (header.size > 0) {
        uint8_t byte = header.data[0];
        header = skip_blanks(after(header, 1));
        if (byte == '=') {
            (void)take_value(&header);
        } else if (byte == ';' && starts_with(header, name)) {
            struct kiln_span rest = skip_blanks(after(header, strlen(name)));
            if (starts_with(rest, "=")) {
                rest = skip_blanks(after(rest, 1));
                *value = take_value(&rest);
                return true;
            }
        }
    }
    return false;
}

static bool delimiter_make(struct kiln_span boundary, struct delimiter *delimiter)
{
    if (boundary.size == 0 || boundary.size > MAX_BOUNDARY_BYTES)
        return false;
    memcpy(delimiter->text, "\n--", 4);
    memcpy(delimiter->text + 3, boundary.data, boundary.size);
    delimiter->size = 3 + boundary.size;
    delimiter->near_misses = 0;
    return true;
}

/* Finds the next delimiter that ends its line or the form. *rest is what follows the boundary. */
static const uint8_t *delimiter_find(struct delimiter *delimiter, struct kiln_span text,
                                     struct kiln_span *rest)
{
    for (; delimiter->near_misses < MAX_NEAR_MISSES; delimiter->near_misses++) {
        const uint8_t *found = memmem(text.data, text.size, delimiter->text, delimiter->size);
        if (!found)
            break;
        text = after(text, (size_t)(found - text.data) + delimiter->size);
        if (starts_with(text, "--") || starts_with(skip_blanks(text), "\n")) {
            *rest = text;
            return found;
        }
    }
    return NULL;
}

static bool open_as_declared(struct kiln_span body, const char *content_type,
                             struct delimiter *delimiter, struct kiln_span *rest)
{
    struct kiln_span header = kiln_span_of(content_type);
    struct kiln_span boundary;
    if (!starts_with(header, "multipart/") || !find_attribute(header, "boundary", &boundary) ||
        !delimiter_make(boundary, delimiter))
        return false;
    size_t first_size = delimiter->size - 1; /* the first needs no line before it */
    if (body.size >= first_size && memcmp(body.data, delimiter->text + 1, first_size) == 0) {
        *rest = after(body, first_size);
        return true;
    }
    struct kiln_span head = {body.data, KILN_MIN(body.size, (size_t)MAX_HEAD_BYTES)};
    if (!delimiter_find(delimiter, head, rest))
        return false;
    *rest = after(body, (size_t)(rest->data - body.data));
    return true;
}

static bool open_by_first_line(struct kiln_span body, struct delimiter *delimiter,
                               struct kiln_span *rest)
{
    struct kiln_span headers = body;
    struct kiln_span line;
    if (!starts_with(body, "--") || !take_line(&headers, &line) ||
        !starts_with(headers, "Content-") || !delimiter_make(after(line, 2), delimiter))
        return false;
    *rest = after(body, line.size);
    return true;
}

/* Takes the rest of the boundary's line, and the headers, off *text. */
static bool take_headers(struct kiln_span *text, struct kiln_form_part *part)
{
    const uint8_t *start = text->data;
    struct kiln_span line;
    *part = (struct kiln_form_part){0};
    if (!take_line(text, &line))
        return false;
    while (text->data - start < MAX_HEAD_BYTES && take_line(text, &line)) {
        if (line.size == 0)
            return true;
        if (starts_with(line, KILN_SOURCE_ERROR_HEADER))
            part->source_error = after(line, strlen(KILN_SOURCE_ERROR_HEADER));
        if (!starts_with(line, "Content-Disposition:"))
            continue;
        struct kiln_span value;
        if (find_attribute(line, "name", &value))
            memcpy(part->name, value.data, KILN_MIN(value.size, sizeof part->name - 1));
        part->is_file = (find_attribute(line, "filename", &value) && value.size > 0) ||
                        find_attribute(line, "filename*", &value);
        part->disposition = line;
    }
    return false;
}

/* Takes one part, and the boundary after it, off *text. */
static bool take_part(struct kiln_span *text, struct delimiter *delimiter,
                      struct kiln_form_part *part)
{
    if (!take_headers(text, part))
        return false;
    /* With bare line feeds, a carriage return before the delimiter is the content's own. */
    bool uses_crlf = text->data[-2] == '\r';
    const uint8_t *start = text->data;
    /* From the blank line's end, which an empty part may share with the delimiter. */
    const uint8_t *end =
        delimiter_find(delimiter, (struct kiln_span){start - 1, text->size + 1}, text);
    if (!end)
        return false;
    if (uses_crlf && end > start && end[-1] == '\r')
        end--;
    part->content = (struct kiln_span){start, end > start ? (size_t)(end - start) : 0};
    return true;
}

/* The last component alone, as RFC 7578 asks. `filename*` is CHARSET'LANGUAGE'ESCAPED-NAME. */
static const char *read_file_name(struct kiln_span disposition, char out[MAX_FILE_NAME_BYTES])
{
    struct kiln_span value = {0};
    bool is_escaped = find_attribute(disposition, "filename*", &value);
    if (!is_escaped && !find_attribute(disposition, "filename", &value))
        return "";
    size_t size = 0;
    for (size_t i = 0; i < value.size && size < MAX_FILE_NAME_BYTES - 1; i++)
        if (!starts_with(after(value, i), "\\\""))
            out[size++] = (char)value.data[i];
    out[size] = '\0';
    char *name = out;
    for (int i = 0; is_escaped && i < 2 && strchr(name, '\''); i++)
        name = strchr(name, '\'') + 1;
    if (is_escaped)
        kiln_percent_decode(name);
    for (char *separator; (separator = strpbrk(name, "/\\"));)
        name = separator + 1;
    return name;
}

static enum kiln_status add_image(struct kiln_span body, const struct kiln_form_part *part,
                                  struct kiln_uploads *images, struct kiln_error *err)
{
    char name[MAX_FILE_NAME_BYTES];
    if (part->source_error.size > 0)
        return kiln_uploads_add_unfetched(images, read_file_name(part->disposition, name),
                                          part->source_error, err);
    struct kiln_extent extent = {(uint64_t)(part->content.data - body.data), part->content.size};
    return kiln_uploads_add(images, read_file_name(part->disposition, name), extent,
                            KILN_UPLOAD_SOUND, err);
}

/* Some clients send every value as a file, and some call their image "source". */
static bool is_source(const struct kiln_form_part *part)
{
    struct kiln_span text = part->content;
    if (strcmp(part->name, KILN_SOURCE_FIELD) != 0)
        return false;
    return part->is_file
               ? memmem(text.data, KILN_MIN(text.size, strlen("https://")), "://", 3) != NULL
               : !memchr(text.data, 0, text.size);
}

enum kiln_status kiln_form_read_batch(struct kiln_span body, const char *content_type,
                                      struct kiln_form *form, struct kiln_uploads *images,
                                      struct kiln_uploads *sources, struct kiln_error *err)
{
    struct delimiter delimiter;
    struct kiln_span rest = {0};
    form->count = 0;
    form->is_form = body.size > 0 &&
                    ((content_type && open_as_declared(body, content_type, &delimiter, &rest)) ||
                     open_by_first_line(body, &delimiter, &rest));
    for (size_t number = 1; form->is_form && !starts_with(rest, "--"); number++) {
        struct kiln_form_part part;
        if (!take_part(&rest, &delimiter, &part))
            return kiln_fail_param(err, "body",
                                   "The multipart form is cut short or malformed at part %zu. Each "
                                   "part needs headers, a blank line and a boundary after it.",
                                   number);
        if (images && strcmp(part.name, kiln_part_name(KILN_PART_IMAGE)) == 0) {
            if (add_image(body, &part, images, err) != KILN_OK)
                return err->status;
        } else if (sources && is_source(&part)) {
            if (part.content.size > 0 &&
                kiln_uploads_add_url(sources, part.content, err) != KILN_OK)
                return err->status;
        } else if (form->count < KILN_MAX_FORM_PARTS) {
            form->parts[form->count++] = part;
        } else if (strcmp(part.name, kiln_part_name(KILN_PART_NEXT)) == 0) {
            return kiln_fail_long_clip(err);
        } else {
            return kiln_fail_param(err, "body",
                                   "The form has more than %d parts. For many images, name each "
                                   "'image', and send them to /v1/batch.",
                                   KILN_MAX_FORM_PARTS);
        }
    }
    return KILN_OK;
}

enum kiln_status kiln_form_read(struct kiln_span body, const char *content_type,
                                struct kiln_form *form, struct kiln_error *err)
{
    return kiln_form_read_batch(body, content_type, form, NULL, NULL, err);
}
