#include "api/trace.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HEX_DIGITS "0123456789abcdef"
#define KEY_STARTS "abcdefghijklmnopqrstuvwxyz0123456789"
#define KEY_LETTERS KEY_STARTS "_-*/@"

enum {
    /* Where the fields of a traceparent begin. */
    TRACE_ID_AT = 3,
    PARENT_ID_AT = 36,
    FLAGS_AT = 53,
    END_AT = 55,
    KNOWN_FLAGS = 0x03, /* sampled, and random trace id */

    MAX_ENTRIES = 32,
    MAX_KEY_OR_VALUE = 256,
    LONG_ENTRY = 128,
};

static bool is_id(const char *field, size_t digits)
{
    return strspn(field, HEX_DIGITS) == digits && field[digits] == '-' &&
           strspn(field, "0") < digits;
}

/* A later version may add fields. A comma shows that the request had the header twice. */
static bool is_traceparent(const char *header)
{
    if (strspn(header, HEX_DIGITS) != 2 || header[2] != '-' || strncmp(header, "ff", 2) == 0 ||
        !is_id(header + TRACE_ID_AT, 32) || !is_id(header + PARENT_ID_AT, 16) ||
        strspn(header + FLAGS_AT, HEX_DIGITS) != 2)
        return false;
    return !header[END_AT] ||
           (header[END_AT] == '-' && strncmp(header, "00", 2) != 0 && !strchr(header, ','));
}

bool kiln_traceparent_read(const char *header, struct kiln_trace *out)
{
    *out = (struct kiln_trace){0};
    if (!header || !is_traceparent(header))
        return false;
    memcpy(out->trace_id, header + TRACE_ID_AT, sizeof out->trace_id - 1);
    memcpy(out->parent_id, header + PARENT_ID_AT, sizeof out->parent_id - 1);
    uint8_t flags = (uint8_t)strtoul(header + FLAGS_AT, NULL, 16);
    if (strncmp(header, "00", 2) != 0)
        flags &= KNOWN_FLAGS;
    (void)snprintf(out->header, sizeof out->header, "00-%s-%s-%02x", out->trace_id, out->parent_id,
                   flags);
    return true;
}

struct trace_entry {
    const char *text;
    size_t length; /* 0 once it is dropped */
};

static bool is_entry(struct trace_entry entry)
{
    size_t key = strspn(entry.text, KEY_LETTERS);
    if (!strchr(KEY_STARTS, entry.text[0]) || key > MAX_KEY_OR_VALUE || entry.text[key] != '=')
        return false;
    for (size_t i = key + 1; i < entry.length; i++)
        if (entry.text[i] < ' ' || entry.text[i] > '~' || entry.text[i] == '=')
            return false;
    return entry.length > key + 1 && entry.length - key - 1 <= MAX_KEY_OR_VALUE;
}

/* Returns their count, which is 0 for an invalid list. */
static size_t split_entries(const char *list, struct trace_entry entries[MAX_ENTRIES])
{
    size_t count = 0;
    for (; *(list += strspn(list, ", \t")); list += strcspn(list, ",")) {
        struct trace_entry entry = {list, strcspn(list, ",")};
        while (strchr(" \t", list[entry.length - 1]))
            entry.length--;
        if (count == MAX_ENTRIES || !is_entry(entry))
            return 0;
        entries[count++] = entry;
    }
    return count;
}

/* The standard's order: long entries go first, and then the oldest, which are the last. */
static void drop_until_fit(struct trace_entry *entries, size_t count)
{
    static const size_t longest_kept[] = {LONG_ENTRY, 0};
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += entries[i].length + 1;
    for (size_t pass = 0; pass < KILN_COUNT(longest_kept); pass++) {
        for (size_t i = count; i-- > 0 && bytes > KILN_TRACESTATE_BYTES;) {
            if (entries[i].length > longest_kept[pass]) {
                bytes -= entries[i].length + 1;
                entries[i].length = 0;
            }
        }
    }
}

void kiln_tracestate_read(const char *header, char out[KILN_TRACESTATE_BYTES])
{
    struct trace_entry entries[MAX_ENTRIES];
    size_t count = header ? split_entries(header, entries) : 0;
    drop_until_fit(entries, count);
    char *end = out;
    for (size_t i = 0; i < count; i++) {
        if (end > out && entries[i].length > 0)
            *end++ = ',';
        end = mempcpy(end, entries[i].text, entries[i].length);
    }
    *end = '\0';
}
