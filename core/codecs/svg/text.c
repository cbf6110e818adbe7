#include "core/codecs/svg/text.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <unistr.h>

enum {
    MAX_PROLOG_CHARACTERS = 1 << 18, /* of comments and declarations, before the root element */
    MAX_NAME_CHARACTERS = 64,
};

/* Reads either kind of text by its code units, which is enough to find ASCII in it. */
struct xml_cursor {
    struct kiln_span units;
    uint32_t unit_bytes;
    bool is_big_endian;
};

/* UTF-16 shows in its mark, or in the zero beside its first character. */
static struct xml_cursor start_of(struct kiln_span file)
{
    bool has_mark = KILN_SPAN_HAS(file, 0, "\xFE\xFF") || KILN_SPAN_HAS(file, 0, "\xFF\xFE");
    if (!has_mark && !KILN_SPAN_HAS(file, 0, "\0") && !KILN_SPAN_HAS(file, 1, "\0"))
        return (struct xml_cursor){kiln_span_after_bom(file), 1};
    return (struct xml_cursor){kiln_span_after(file, has_mark ? 2 : 0), 2,
                               file.data[0] == 0xFE || file.data[0] == 0};
}

/* 0 past the end. */
static uint32_t peek(const struct xml_cursor *cursor, size_t index)
{
    if (index >= cursor->units.size / cursor->unit_bytes)
        return 0;
    const uint8_t *unit = cursor->units.data + index * cursor->unit_bytes;
    if (cursor->unit_bytes == 1)
        return *unit;
    return cursor->is_big_endian ? kiln_load_be16(unit) : kiln_load_le16(unit);
}

static void advance(struct xml_cursor *cursor, size_t count)
{
    cursor->units = kiln_span_after(cursor->units, count * cursor->unit_bytes);
}

static bool take(struct xml_cursor *cursor, const char *text)
{
    size_t count = 0;
    for (; text[count]; count++)
        if (peek(cursor, count) != (uint8_t)text[count])
            return false;
    advance(cursor, count);
    return true;
}

static bool is_at_one_of(const struct xml_cursor *cursor, const char *set)
{
    uint32_t unit = peek(cursor, 0);
    return unit > 0 && unit < 0x80 && strchr(set, (int)unit);
}

static void skip_any_of(struct xml_cursor *cursor, const char *set)
{
    while (is_at_one_of(cursor, set))
        advance(cursor, 1);
}

static void skip_past(struct xml_cursor *cursor, const char *end)
{
    while (cursor->units.size > 0 && !take(cursor, end))
        advance(cursor, 1);
}

/* Stops after its end, or after the bracket that opens the declarations inside a DOCTYPE. */
static void skip_declaration(struct xml_cursor *cursor)
{
    while (cursor->units.size > 0 && !take(cursor, ">") && !take(cursor, "[")) {
        if (take(cursor, "\""))
            skip_past(cursor, "\"");
        else if (take(cursor, "'"))
            skip_past(cursor, "'");
        else
            advance(cursor, 1);
    }
}

static bool take_prolog_item(struct xml_cursor *cursor)
{
    skip_any_of(cursor, " \t\r\n");
    if (take(cursor, "<?"))
        skip_past(cursor, "?>");
    else if (take(cursor, "<!--"))
        skip_past(cursor, "-->");
    else if (take(cursor, "<!") || take(cursor, "]"))
        skip_declaration(cursor);
    else
        return false;
    return true;
}

bool kiln_is_svg(struct kiln_span file)
{
    struct xml_cursor cursor = start_of(file);
    cursor.units.size = KILN_MIN(cursor.units.size, MAX_PROLOG_CHARACTERS * cursor.unit_bytes);
    while (take_prolog_item(&cursor))
        continue;
    if (!take(&cursor, "<"))
        return false;
    for (size_t i = 0; i < MAX_NAME_CHARACTERS && peek(&cursor, i) > ' ' && peek(&cursor, i) != '>';
         i++) {
        if (peek(&cursor, i) == ':') { /* which ends a namespace's prefix */
            advance(&cursor, i + 1);
            break;
        }
    }
    return take(&cursor, "svg") && is_at_one_of(&cursor, " \t\r\n/>");
}

uint64_t kiln_svg_stated_bytes(struct kiln_span file)
{
    return kiln_is_gzip(file) && file.size >= 4 ? kiln_load_le32(file.data + file.size - 4)
                                                : file.size;
}

static enum kiln_status inflate_file(struct kiln_span file, struct kiln_bytes *out,
                                     struct kiln_error *err)
{
    size_t size = kiln_svg_stated_bytes(file);
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    uint8_t *to = inflater ? kiln_bytes_reserve(out, size + 1) : NULL;
    bool is_whole = to && libdeflate_gzip_decompress(inflater, file.data, file.size, to, size,
                                                     &out->size) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    if (!to)
        return kiln_fail_memory(err);
    if (is_whole && kiln_is_svg(kiln_bytes_span(out)))
        return KILN_OK;
    return kiln_fail_unsupported(err, is_whole ? "compressed with gzip, and is not an SVG"
                                               : "compressed with gzip, and is damaged or cut off");
}

/* Half of a surrogate pair becomes U+FFFD. */
static void append_as_utf8(struct xml_cursor cursor, struct kiln_bytes *out)
{
    for (uint8_t *to; cursor.units.size >= 2 && (to = kiln_bytes_reserve(out, 4));) {
        uint16_t units[] = {(uint16_t)peek(&cursor, 0), (uint16_t)peek(&cursor, 1)};
        ucs4_t character;
        advance(&cursor, (size_t)u16_mbtouc(&character, units, KILN_COUNT(units)));
        out->size += (size_t)u8_uctomb(to, character, 4);
    }
}

/* Editors and shells convert a file, and leave its declaration as it was. */
static struct kiln_span without_false_start(struct kiln_span text, bool was_converted)
{
    struct xml_cursor cursor = start_of(text);
    skip_any_of(&cursor, " \t\r\n");
    struct kiln_span whole = cursor.units;
    if (!take(&cursor, "<?xml") || !is_at_one_of(&cursor, " \t\r\n"))
        return whole;
    skip_past(&cursor, "?>");
    size_t length = whole.size - cursor.units.size;
    bool is_false = was_converted || KILN_SPAN_HAS(text, 0, "\xEF\xBB\xBF") ||
                    memmem(whole.data, length, "-16", 3);
    return is_false ? cursor.units : whole;
}

enum kiln_status kiln_svg_text(struct kiln_span file, struct kiln_bytes *room,
                               struct kiln_span *text, struct kiln_error *err)
{
    uint64_t bytes = kiln_svg_stated_bytes(file);
    if (kiln_is_gzip(file) && bytes / KILN_DEFLATE_MAX_RATIO > file.size)
        return kiln_fail_unsupported(err, "compressed with gzip, and is damaged or cut off");
    if (bytes > KILN_MAX_SVG_BYTES)
        return kiln_fail_too_large(err, KILN_MAX_SVG_BYTES, bytes,
                                   "An SVG may hold %zu bytes of text, and this file %s %" PRIu64
                                   ". Simplify the drawing, or convert it to PNG.",
                                   KILN_MAX_SVG_BYTES,
                                   kiln_is_gzip(file) ? "says that it inflates to" : "has", bytes);
    if (kiln_is_gzip(file)) {
        if (inflate_file(file, room, err) != KILN_OK)
            return err->status;
        file = kiln_bytes_span(room);
    }
    struct xml_cursor cursor = start_of(file);
    if (cursor.unit_bytes == 2) {
        struct kiln_bytes converted = {0};
        append_as_utf8(cursor, &converted);
        kiln_bytes_free(room);
        *room = converted;
        file = kiln_bytes_span(room);
    }
    if (room->failed)
        return kiln_fail_memory(err);
    *text = without_false_start(file, cursor.unit_bytes == 2);
    return KILN_OK;
}
