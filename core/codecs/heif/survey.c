#include "core/codecs/heif/survey.h"

#include <stdlib.h>

enum {
    HEVC_CONFIG_BYTES = 22,
    MAX_EXTENTS = 1 << 16,
};

struct survey {
    struct kiln_span file;
    struct kiln_span inline_data;
    uint32_t *items; /* the ids of those coded with HEVC, in order */
    size_t item_count;
    struct kiln_bytes joined; /* the extents of one item */
    uint64_t bytes_left;      /* items can name the same bytes any number of times */
    uint32_t extents_left;
    uint64_t largest;
};

/* The widths of the fields in a table of locations, in bytes. */
struct location_format {
    uint32_t id, method, offset, length, base, index;
};

uint32_t kiln_heif_count_frames(struct kiln_span file)
{
    static const char path[][5] = {"moov", "trak", "mdia", "minf", "stbl", "stsz"};
    for (size_t i = 0; i < KILN_COUNT(path); i++)
        file = kiln_find_box(file, path[i]).content;
    file = kiln_span_after(file, KILN_BOX_VERSION_BYTES + 4);
    uint64_t samples = kiln_take_number(&file, 4);
    return (uint32_t)KILN_MIN(samples, KILN_MAX_FRAMES);
}

static void note_nal_unit(struct survey *survey, struct kiln_span *rest, uint32_t length_bytes)
{
    uint64_t length = kiln_take_number(rest, length_bytes);
    uint64_t pixels = kiln_hevc_picture_pixels(kiln_take_span(rest, length));
    survey->largest = KILN_MAX(survey->largest, pixels);
}

static void note_hevc_config(struct survey *survey, struct kiln_span rest)
{
    rest = kiln_span_after(rest, HEVC_CONFIG_BYTES);
    for (uint64_t arrays = kiln_take_number(&rest, 1); arrays > 0; arrays--) {
        rest = kiln_span_after(rest, 1);
        for (uint64_t units = kiln_take_number(&rest, 2); units > 0 && rest.size > 0; units--)
            note_nal_unit(survey, &rest, 2);
    }
}

static void note_properties(struct survey *survey, struct kiln_span rest)
{
    for (struct kiln_box box; kiln_take_box(&rest, &box);)
        if (kiln_box_is(&box, "hvcC"))
            note_hevc_config(survey, box.content);
}

static int compare_ids(const void *a, const void *b)
{
    uint32_t first = *(const uint32_t *)a;
    uint32_t second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

/* False if memory ran out. */
static bool list_coded_items(struct survey *survey, struct kiln_span meta)
{
    survey->items = calloc((size_t)kiln_heif_count_items(meta, "hvc1") + 1, sizeof *survey->items);
    if (!survey->items)
        return false;
    struct kiln_span rest = kiln_heif_items(meta);
    for (struct kiln_heif_item item; kiln_heif_take_item(&rest, &item);)
        if (KILN_SPAN_HAS(item.type, 0, "hvc1"))
            survey->items[survey->item_count++] = item.id;
    qsort(survey->items, survey->item_count, sizeof *survey->items, compare_ids);
    return true;
}

/* Takes one item's location off *rest. False if the budget is spent. */
static bool note_item(struct survey *survey, const struct location_format *format,
                      struct kiln_span *rest)
{
    uint32_t id = (uint32_t)kiln_take_number(rest, format->id);
    bool is_coded = bsearch(&id, survey->items, survey->item_count, sizeof id, compare_ids);
    bool is_inline = (kiln_take_number(rest, format->method) & 15) == 1;
    *rest = kiln_span_after(*rest, 2);
    uint64_t base = kiln_take_number(rest, format->base);

    survey->joined.size = 0;
    for (uint64_t extents = kiln_take_number(rest, 2); extents > 0; extents--) {
        *rest = kiln_span_after(*rest, format->index);
        struct kiln_span from = kiln_span_after(is_inline ? survey->inline_data : survey->file,
                                                base + kiln_take_number(rest, format->offset));
        struct kiln_span extent = kiln_take_span(&from, kiln_take_number(rest, format->length));
        if (survey->extents_left-- == 0 || (is_coded && extent.size > survey->bytes_left))
            return false;
        if (is_coded && extent.size > 0) {
            survey->bytes_left -= extent.size;
            kiln_bytes_append(&survey->joined, extent.data, extent.size);
        }
    }
    struct kiln_span stream = kiln_bytes_span(&survey->joined);
    while (stream.size > 0)
        note_nal_unit(survey, &stream, 4);
    return true;
}

static bool note_items(struct survey *survey, struct kiln_span rest)
{
    uint32_t version = kiln_take_version(&rest);
    uint32_t widths = (uint32_t)kiln_take_number(&rest, 2);
    struct location_format format = {.id = version < 2 ? 2 : 4,
                                     .method = version > 0 ? 2 : 0,
                                     .offset = widths >> 12,
                                     .length = widths >> 8 & 15,
                                     .base = widths >> 4 & 15,
                                     .index = version > 0 ? widths & 15 : 0};
    for (uint64_t count = kiln_take_number(&rest, format.id); count > 0 && rest.size > 0; count--)
        if (!note_item(survey, &format, &rest))
            return false;
    return true;
}

enum kiln_status kiln_heif_largest_picture(struct kiln_span file, uint64_t *pixels,
                                           struct kiln_error *err)
{
    struct kiln_span meta = kiln_heif_meta(file);
    struct survey survey = {.file = file,
                            .inline_data = kiln_find_box(meta, "idat").content,
                            .bytes_left = KILN_MIB + 2 * (uint64_t)file.size,
                            .extents_left = MAX_EXTENTS};
    note_properties(&survey, kiln_find_box(kiln_find_box(meta, "iprp").content, "ipco").content);
    bool listed = list_coded_items(&survey, meta);
    enum kiln_status status = KILN_OK;
    if (listed && !note_items(&survey, kiln_find_box(meta, "iloc").content))
        status = kiln_fail(err, KILN_INVALID_IMAGE,
                           "The file's pictures are made of the same bytes many times over. Save "
                           "it again.");
    else if (!listed || survey.joined.failed)
        status = kiln_fail_memory(err);
    free(survey.items);
    kiln_bytes_free(&survey.joined);
    *pixels = survey.largest;
    return status;
}
