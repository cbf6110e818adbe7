#include "core/codecs/heif/boxes.h"

enum {
    MAX_CHILD_BOXES = 1 << 16, /* more than the libraries take */
};

bool kiln_take_box(struct kiln_span *rest, struct kiln_box *box)
{
    struct kiln_span before = *rest;
    uint64_t size = kiln_take_number(rest, 4);
    box->type = kiln_take_span(rest, 4);
    if (size == 1)
        size = kiln_take_number(rest, 8);
    size_t head = before.size - rest->size;
    box->content = kiln_take_span(rest, size == 0 ? rest->size : size - KILN_MIN(size, head));
    box->whole = (struct kiln_span){before.data, before.size - rest->size};
    return box->type.size == 4;
}

struct kiln_box kiln_find_box(struct kiln_span boxes, const char type[4])
{
    struct kiln_box box;
    for (uint32_t i = 0; i < MAX_CHILD_BOXES && kiln_take_box(&boxes, &box); i++)
        if (kiln_box_is(&box, type))
            return box;
    return (struct kiln_box){0};
}

struct kiln_span kiln_heif_meta(struct kiln_span file)
{
    struct kiln_span meta = {file.data, 0};
    for (struct kiln_box box; kiln_take_box(&file, &box);) /* libheif goes by the last */
        if (kiln_box_is(&box, "meta"))
            meta = kiln_span_after(box.content, KILN_BOX_VERSION_BYTES);
    return meta;
}

uint32_t kiln_heif_primary_id(struct kiln_span meta)
{
    struct kiln_span rest = kiln_find_box(meta, "pitm").content;
    uint32_t id_bytes = kiln_take_version(&rest) == 0 ? 2 : 4;
    return (uint32_t)kiln_take_number(&rest, id_bytes);
}

struct kiln_span kiln_heif_items(struct kiln_span meta)
{
    struct kiln_span rest = kiln_find_box(meta, "iinf").content;
    uint32_t count_bytes = kiln_take_version(&rest) == 0 ? 2 : 4;
    return kiln_span_after(rest, count_bytes);
}

bool kiln_heif_take_item(struct kiln_span *rest, struct kiln_heif_item *item)
{
    struct kiln_box box;
    if (!kiln_take_box(rest, &box))
        return false;
    uint32_t id_bytes = kiln_take_version(&box.content) <= 2 ? 2 : 4;
    item->id = (uint32_t)kiln_take_number(&box.content, id_bytes);
    box.content = kiln_span_after(box.content, 2); /* its protection */
    item->type = kiln_take_span(&box.content, 4);
    return true;
}

uint32_t kiln_heif_count_items(struct kiln_span meta, const char type[4])
{
    uint32_t count = 0;
    struct kiln_span rest = kiln_heif_items(meta);
    for (struct kiln_heif_item item; kiln_heif_take_item(&rest, &item);)
        count += kiln_span_has(item.type, 0, type, 4);
    return count;
}

/* Properties are numbered from 1. */
static void add_property(struct kiln_span all, uint64_t number, struct kiln_heif_properties *out)
{
    for (struct kiln_box box; number > 0 && kiln_take_box(&all, &box);)
        if (--number == 0)
            out->boxes[out->count++] = box;
}

void kiln_heif_list_properties(struct kiln_span meta, uint32_t id, struct kiln_heif_properties *out)
{
    out->count = 0;
    struct kiln_span children = kiln_find_box(meta, "iprp").content;
    struct kiln_span all = kiln_find_box(children, "ipco").content;
    for (struct kiln_box box; out->count == 0 && kiln_take_box(&children, &box);) {
        struct kiln_span rest = box.content;
        uint64_t version_and_flags = kiln_take_number(&rest, KILN_BOX_VERSION_BYTES);
        uint32_t id_bytes = version_and_flags >> 24 == 0 ? 2 : 4;
        uint32_t link_bytes = version_and_flags & 1 ? 2 : 1;
        uint64_t essential_bit = UINT64_C(1) << (8 * link_bytes - 1);
        rest = kiln_span_after(rest, 4); /* the count */
        while (kiln_box_is(&box, "ipma") && rest.size > 0) {
            bool is_wanted = kiln_take_number(&rest, id_bytes) == id;
            struct kiln_span links = kiln_take_span(&rest, kiln_take_number(&rest, 1) * link_bytes);
            while (is_wanted && links.size > 0)
                add_property(all, kiln_take_number(&links, link_bytes) & ~essential_bit, out);
            if (is_wanted)
                return;
        }
    }
}

struct kiln_span kiln_heif_property(struct kiln_span meta, uint32_t id, const char type[4])
{
    struct kiln_heif_properties properties;
    kiln_heif_list_properties(meta, id, &properties);
    for (uint32_t i = 0; i < properties.count; i++)
        if (kiln_box_is(&properties.boxes[i], type))
            return properties.boxes[i].content;
    return (struct kiln_span){0};
}

uint16_t kiln_heif_peak_nits(struct kiln_span meta, uint32_t id)
{
    struct kiln_span levels = kiln_heif_property(meta, id, "clli");
    return (uint16_t)kiln_take_number(&levels, 2);
}

/* An edit list that repeats fills the track's duration. */
uint32_t kiln_heif_plays(struct kiln_span file)
{
    struct kiln_span track = kiln_find_box(kiln_find_box(file, "moov").content, "trak").content;
    struct kiln_span edits = kiln_find_box(kiln_find_box(track, "edts").content, "elst").content;
    if (edits.size == 0)
        return 0;
    uint64_t version_and_flags = kiln_take_number(&edits, KILN_BOX_VERSION_BYTES);
    if (!(version_and_flags & 1))
        return 1;
    edits = kiln_span_after(edits, 4); /* the count */
    uint64_t once = kiln_take_number(&edits, version_and_flags >> 24 ? 8 : 4);

    struct kiln_span head = kiln_find_box(track, "tkhd").content;
    uint32_t time_bytes = kiln_take_version(&head) ? 8 : 4;
    head = kiln_span_after(head, 2 * time_bytes + 8); /* two dates, its id, and a gap */
    uint64_t duration = kiln_take_number(&head, time_bytes);
    if (once == 0 || duration == UINT32_MAX || duration / once >= UINT16_MAX)
        return 0;
    return (uint32_t)(duration / once + (duration % once != 0));
}

/* The angle counts quarter turns, anticlockwise. */
enum kiln_orientation kiln_heif_rotate(enum kiln_orientation orientation, uint32_t angle)
{
    static const uint8_t turned[] = {0, 8, 5, 6, 7, 4, 1, 2, 3};
    for (uint32_t i = 0; i < angle % 4; i++)
        orientation = turned[orientation];
    return orientation;
}

/* Axis 0 exchanges top and bottom, and 1 left and right. */
enum kiln_orientation kiln_heif_mirror(enum kiln_orientation orientation, uint32_t axis)
{
    static const uint8_t upside_down[] = {0, 4, 3, 2, 1, 8, 7, 6, 5};
    return kiln_heif_rotate(upside_down[orientation], axis % 2 * 2);
}
