/* Counts the values of the part `points`. The parser takes up to a hundred times a text's size in
 * memory, and a clip's reply is megabytes of which only the end matters. */
#include <string.h>

#include "core/ops/points.h"

enum {
    MAX_DEPTH = 32,
    /* A clip's reply lists its last tracks twice, and OpenCV wraps each point in a second list. */
    MAX_LISTS_PER_POINT = 2,
    MAX_VALUES_PER_LIST = 8,
    MAX_OTHER_VALUES = 256,

    /* What jansson allocates for an empty object, and for a member with its share of the table. */
    LIST_BYTES = 256,
    VALUE_BYTES = 160,
};

struct value_counts {
    uint64_t lists; /* and objects */
    uint64_t commas;
    uint64_t most_children; /* that are lists or objects, in any one of those */
};

struct outline_scan {
    struct kiln_points_outline *outline;
    struct value_counts counts;
    uint32_t depth;
    uint64_t children[MAX_DEPTH + 1]; /* of each open list or object */
    uint32_t frames_depth;            /* inside the first list named `frames`; else 0 */
    struct value_counts before_frames;
};

/* Returns the offset of the closing quote, or the text's size. */
static size_t string_end(struct kiln_span text, size_t quote)
{
    size_t at = quote + 1;
    while (at < text.size && text.data[at] != '"')
        at += text.data[at] == '\\' ? 2 : 1;
    return KILN_MIN(at, text.size);
}

static void open_value(struct outline_scan *scan, size_t at, bool is_frames)
{
    if (scan->frames_depth > 0 && scan->depth == scan->frames_depth) {
        scan->outline->skip_end = at;
        scan->counts = scan->before_frames;
        scan->children[scan->depth] = 0;
    }
    uint64_t children = ++scan->children[scan->depth];
    scan->counts.most_children = KILN_MAX(scan->counts.most_children, children);
    scan->counts.lists++;
    scan->children[++scan->depth] = 0;
    if (is_frames && scan->outline->skip_start == 0) {
        scan->outline->skip_start = scan->outline->skip_end = at + 1;
        scan->frames_depth = scan->depth;
        scan->before_frames = scan->counts;
    }
}

static void close_value(struct outline_scan *scan)
{
    if (scan->depth == scan->frames_depth)
        scan->frames_depth = 0;
    scan->depth -= scan->depth > 0;
}

/* False if the text nests too deeply. Any other fault is left for the parser to name. */
static bool scan_text(struct kiln_span text, struct outline_scan *scan)
{
    static const char key[] = "\"frames\"";
    bool follows_key = false;
    for (size_t at = 0; at < text.size; at++) {
        uint8_t byte = text.data[at];
        if (byte == '"') {
            size_t quote = at;
            at = string_end(text, quote);
            follows_key = at < text.size && at + 1 - quote == strlen(key) &&
                          memcmp(text.data + quote, key, strlen(key)) == 0;
        } else if (byte == ',') {
            scan->counts.commas++;
            follows_key = false;
        } else if (byte == '[' || byte == '{') {
            if (scan->depth == MAX_DEPTH)
                return false;
            open_value(scan, at, follows_key && byte == '[');
            follows_key = false;
        } else if (byte == ']' || byte == '}') {
            close_value(scan);
        }
    }
    return true;
}

static enum kiln_status check_counts(struct value_counts counts, uint32_t max_points,
                                     struct kiln_error *err)
{
    uint64_t most_lists = (uint64_t)max_points * MAX_LISTS_PER_POINT + MAX_OTHER_VALUES;
    uint64_t most_values = most_lists * MAX_VALUES_PER_LIST;
    uint64_t values = counts.lists + counts.commas;
    if (counts.lists <= most_lists && values <= most_values)
        return KILN_OK;
    if (counts.most_children > max_points)
        kiln_fail_too_large(err, max_points, counts.most_children,
                            "The list has more than the limit of %u points. Send fewer.",
                            max_points);
    else
        kiln_fail_too_large(err, values > most_values ? most_values : most_lists,
                            values > most_values ? values : counts.lists,
                            "The part holds more values than %u points need. " KILN_POINTS_ADVICE,
                            max_points);
    return kiln_error_blame(err, "points");
}

enum kiln_status kiln_points_outline(struct kiln_span text, uint32_t max_points,
                                     struct kiln_points_outline *out, struct kiln_error *err)
{
    *out = (struct kiln_points_outline){0};
    struct outline_scan scan = {.outline = out};
    if (!scan_text(text, &scan))
        return kiln_fail_param(err, "points",
                               "The points are nested more than %d deep. " KILN_POINTS_ADVICE,
                               MAX_DEPTH);
    struct value_counts counts = scan.counts;
    out->most_points = (uint32_t)KILN_MIN(counts.most_children, max_points);
    /* A long string is held by the lexer, in a buffer that doubles, and then as a key or a value.
     */
    uint64_t string_bytes = 3 * (text.size - (out->skip_end - out->skip_start));
    out->parsing_bytes =
        counts.lists * LIST_BYTES + (counts.lists + counts.commas) * VALUE_BYTES + string_bytes;
    return check_counts(counts, max_points, err);
}
