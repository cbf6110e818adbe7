/* Walks the boxes of an ISO media file (ISO 14496-12) in place. */
#include "core/codecs/heif/survey.h"

#include <stdlib.h>

enum {
    VERSION_BYTES = 4, /* with the flags */
    AV1_CONFIG_BYTES = 4,
    HEVC_CONFIG_BYTES = 22,
    MAX_CHILD_BOXES = 1 << 16, /* more than libheif takes */
    MAX_EXTENTS = 1 << 16,
};

struct box {
    struct kiln_span type;
    struct kiln_span content;
};

struct coded_item {
    uint32_t id;
    bool is_av1; /* or else HEVC */
};

struct survey {
    struct kiln_span file;
    struct kiln_span inline_data;
    struct coded_item *items; /* by id */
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

static bool take_box(struct kiln_span *rest, struct box *box)
{
    size_t before = rest->size;
    uint64_t size = kiln_take_number(rest, 4);
    box->type = kiln_take_span(rest, 4);
    if (size == 1)
        size = kiln_take_number(rest, 8);
    size_t head = before - rest->size;
    box->content = kiln_take_span(rest, size == 0 ? rest->size : size - KILN_MIN(size, head));
    return box->type.size == 4;
}

/* The content of the first box of a type; empty if there is none. */
static struct kiln_span find_box(struct kiln_span rest, const char type[4])
{
    struct box box;
    for (uint32_t i = 0; i < MAX_CHILD_BOXES && take_box(&rest, &box); i++)
        if (kiln_span_has(box.type, 0, type, 4))
            return box.content;
    return (struct kiln_span){0};
}

uint32_t kiln_heif_count_frames(struct kiln_span file)
{
    static const char path[][5] = {"moov", "trak", "mdia", "minf", "stbl", "stsz"};
    for (size_t i = 0; i < KILN_COUNT(path); i++)
        file = find_box(file, path[i]);
    file = kiln_span_after(file, VERSION_BYTES + 4);
    uint64_t samples = kiln_take_number(&file, 4);
    return (uint32_t)KILN_MIN(samples, KILN_MAX_FRAMES);
}

static void note(struct survey *survey, uint64_t pixels)
{
    survey->largest = KILN_MAX(survey->largest, pixels);
}

static void note_nal_unit(struct survey *survey, struct kiln_span *rest, uint32_t length_bytes)
{
    uint64_t length = kiln_take_number(rest, length_bytes);
    note(survey, kiln_hevc_picture_pixels(kiln_take_span(rest, length)));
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
    for (struct box box; take_box(&rest, &box);) {
        if (KILN_SPAN_HAS(box.type, 0, "hvcC"))
            note_hevc_config(survey, box.content);
        else if (KILN_SPAN_HAS(box.type, 0, "av1C"))
            note(survey, kiln_av1_picture_pixels(kiln_span_after(box.content, AV1_CONFIG_BYTES)));
    }
}

static uint32_t take_version(struct kiln_span *rest)
{
    return (uint32_t)(kiln_take_number(rest, VERSION_BYTES) >> 24);
}

static int compare_ids(const void *a, const void *b)
{
    uint32_t first = ((const struct coded_item *)a)->id;
    uint32_t second = ((const struct coded_item *)b)->id;
    return (first > second) - (first < second);
}

/* False if memory ran out. */
static bool list_coded_items(struct survey *survey, struct kiln_span rest)
{
    uint32_t count_bytes = take_version(&rest) == 0 ? 2 : 4;
    rest = kiln_span_after(rest, count_bytes);
    /* The entry of a coded item takes at least 20 bytes. */
    survey->items = calloc(rest.size / 20 + 1, sizeof *survey->items);
    if (!survey->items)
        return false;
    for (struct box box; take_box(&rest, &box);) {
        uint32_t id_bytes = take_version(&box.content) <= 2 ? 2 : 4;
        uint32_t id = (uint32_t)kiln_take_number(&box.content, id_bytes);
        bool is_av1 = KILN_SPAN_HAS(box.content, 2, "av01");
        if (is_av1 || KILN_SPAN_HAS(box.content, 2, "hvc1"))
            survey->items[survey->item_count++] = (struct coded_item){id, is_av1};
    }
    qsort(survey->items, survey->item_count, sizeof *survey->items, compare_ids);
    return true;
}

/* Takes one item's location off *rest. False if the budget is spent. */
static bool note_item(struct survey *survey, const struct location_format *format,
                      struct kiln_span *rest)
{
    struct coded_item key = {.id = (uint32_t)kiln_take_number(rest, format->id)};
    const struct coded_item *item =
        bsearch(&key, survey->items, survey->item_count, sizeof key, compare_ids);
    bool is_inline = (kiln_take_number(rest, format->method) & 15) == 1;
    *rest = kiln_span_after(*rest, 2);
    uint64_t base = kiln_take_number(rest, format->base);

    survey->joined.size = 0;
    for (uint64_t extents = kiln_take_number(rest, 2); extents > 0; extents--) {
        *rest = kiln_span_after(*rest, format->index);
        struct kiln_span from = kiln_span_after(is_inline ? survey->inline_data : survey->file,
                                                base + kiln_take_number(rest, format->offset));
        struct kiln_span extent = kiln_take_span(&from, kiln_take_number(rest, format->length));
        if (survey->extents_left-- == 0 || (item && extent.size > survey->bytes_left))
            return false;
        if (item && extent.size > 0) {
            survey->bytes_left -= extent.size;
            kiln_bytes_append(&survey->joined, extent.data, extent.size);
        }
    }
    struct kiln_span stream = kiln_bytes_span(&survey->joined);
    if (item && item->is_av1)
        note(survey, kiln_av1_picture_pixels(stream));
    while (item && !item->is_av1 && stream.size > 0)
        note_nal_unit(survey, &stream, 4);
    return true;
}

static bool note_items(struct survey *survey, struct kiln_span rest)
{
    uint32_t version = take_version(&rest);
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
    struct kiln_span meta = {0};
    struct kiln_span rest = file;
    for (struct box box; take_box(&rest, &box);) /* libheif goes by the last */
        if (KILN_SPAN_HAS(box.type, 0, "meta"))
            meta = kiln_span_after(box.content, VERSION_BYTES);

    struct survey survey = {.file = file,
                            .inline_data = find_box(meta, "idat"),
                            .bytes_left = KILN_MIB + 2 * (uint64_t)file.size,
                            .extents_left = MAX_EXTENTS};
    note_properties(&survey, find_box(find_box(meta, "iprp"), "ipco"));
    bool listed = list_coded_items(&survey, find_box(meta, "iinf"));
    enum kiln_status status = KILN_OK;
    if (listed && !note_items(&survey, find_box(meta, "iloc")))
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
