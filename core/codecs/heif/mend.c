#include "core/codecs/heif/mend.h"

enum {
    BOX_HEAD_BYTES = 8,
    MAX_RENDITIONS = 16,
};

struct references {
    uint32_t id_bytes;
    uint32_t primary_id;
    uint32_t rendition_count;
    uint32_t rendition_ids[MAX_RENDITIONS]; /* of `tmap` items */
};

static void append_number(struct kiln_bytes *out, uint64_t value, uint32_t bytes)
{
    uint8_t digits[sizeof value];
    kiln_store_number(digits, value, bytes);
    kiln_bytes_append(out, digits, bytes);
}

static bool is_turn(const struct kiln_box *box)
{
    return (kiln_box_is(box, "irot") || kiln_box_is(box, "imir")) && box->content.size > 0;
}

/* Whether turning can wait until after decoding. It cannot if an image is cropped after it is
 * turned, or is derived from one that may be turned. */
static bool can_turn_last(struct kiln_span meta)
{
    struct kiln_heif_properties properties;
    kiln_heif_list_properties(meta, kiln_heif_primary_id(meta), &properties);
    bool is_turned = false;
    for (uint32_t i = 0; i < properties.count; i++) {
        if (is_turned && kiln_box_is(&properties.boxes[i], "clap"))
            return false;
        is_turned |= is_turn(&properties.boxes[i]);
    }
    return kiln_heif_count_items(meta, "iden") + kiln_heif_count_items(meta, "iovl") == 0;
}

enum kiln_orientation kiln_heif_orientation(struct kiln_span meta, uint32_t id)
{
    enum kiln_orientation orientation = KILN_UPRIGHT;
    if (!can_turn_last(meta))
        return orientation;
    struct kiln_heif_properties properties;
    kiln_heif_list_properties(meta, id, &properties);
    for (const struct kiln_box *box = properties.boxes; box < properties.boxes + properties.count;
         box++) {
        if (is_turn(box))
            orientation = kiln_box_is(box, "irot")
                              ? kiln_heif_rotate(orientation, box->content.data[0])
                              : kiln_heif_mirror(orientation, box->content.data[0]);
    }
    return orientation;
}

/* Each becomes a rotation by 0 degrees. */
static void remove_turns(struct kiln_span meta, uint8_t *copy)
{
    struct kiln_span rest = kiln_find_box(kiln_find_box(meta, "iprp").content, "ipco").content;
    for (struct kiln_box box; kiln_take_box(&rest, &box);) {
        if (is_turn(&box)) {
            memcpy(copy + (box.type.data - meta.data), (const char[]){'i', 'r', 'o', 't'}, 4);
            copy[box.content.data - meta.data] = 0;
        }
    }
}

static void list_renditions(struct kiln_span meta, struct references *references)
{
    struct kiln_span rest = kiln_heif_items(meta);
    for (struct kiln_heif_item item; kiln_heif_take_item(&rest, &item);)
        if (KILN_SPAN_HAS(item.type, 0, "tmap") && references->rendition_count < MAX_RENDITIONS)
            references->rendition_ids[references->rendition_count++] = item.id;
}

/* The primary image if it is among them, or else the first that is no rendition; or 0. */
static uint64_t choose_owner(const struct references *references, struct kiln_span ids)
{
    uint64_t owner = 0;
    while (ids.size >= references->id_bytes) {
        uint64_t id = kiln_take_number(&ids, references->id_bytes);
        bool is_rendition = false;
        for (uint32_t i = 0; i < references->rendition_count; i++)
            is_rendition |= id == references->rendition_ids[i];
        if (!is_rendition && (owner == 0 || id == references->primary_id))
            owner = id;
    }
    return owner;
}

/* Never appends more than the box's own size. */
static void append_reference(const struct references *references, struct kiln_box box,
                             struct kiln_bytes *out)
{
    if (!kiln_box_is(&box, "auxl") && !kiln_box_is(&box, "thmb") && !kiln_box_is(&box, "cdsc")) {
        kiln_bytes_append(out, box.whole.data, box.whole.size);
        return;
    }
    uint64_t id = kiln_take_number(&box.content, references->id_bytes);
    uint64_t owner = choose_owner(references, kiln_span_after(box.content, 2));
    if (owner == 0)
        return;
    append_number(out, BOX_HEAD_BYTES + 2 * references->id_bytes + 2, 4);
    kiln_bytes_append(out, box.type.data, box.type.size);
    append_number(out, id, references->id_bytes);
    append_number(out, 1, 2);
    append_number(out, owner, references->id_bytes);
}

/* What `iref` loses, `hdlr` gains: it comes first, and zeros may follow the name that ends it.
 * False if memory ran out. */
static bool keep_single_owners(struct kiln_span meta, uint8_t *copy)
{
    struct kiln_box handler = kiln_find_box(meta, "hdlr");
    struct kiln_box list = kiln_find_box(meta, "iref");
    if (handler.whole.data != meta.data || handler.content.data != meta.data + BOX_HEAD_BYTES ||
        list.content.size <= KILN_BOX_VERSION_BYTES)
        return true;
    struct kiln_span rest = list.content;
    struct references references = {.id_bytes = kiln_take_version(&rest) == 0 ? 2 : 4,
                                    .primary_id = kiln_heif_primary_id(meta)};
    list_renditions(meta, &references);

    struct kiln_bytes shorter = {0};
    kiln_bytes_append(&shorter, list.whole.data, BOX_HEAD_BYTES);
    kiln_bytes_append(&shorter, list.content.data, KILN_BOX_VERSION_BYTES);
    for (struct kiln_box box; kiln_take_box(&rest, &box);)
        append_reference(&references, box, &shorter);
    bool has_memory = !shorter.failed;
    if (has_memory) {
        size_t saved = list.whole.size - shorter.size;
        size_t start = (size_t)(list.whole.data - meta.data);
        uint8_t *gap = copy + handler.whole.size;
        memmove(gap + saved, gap, start - handler.whole.size);
        memset(gap, 0, saved);
        kiln_store_number(copy, handler.whole.size + saved, 4);
        kiln_store_number(shorter.data, shorter.size, 4);
        memcpy(copy + start + saved, shorter.data, shorter.size);
    }
    kiln_bytes_free(&shorter);
    return has_memory;
}

void kiln_heif_mend(struct kiln_span meta, struct kiln_bytes *out)
{
    if (meta.size == 0)
        return;
    kiln_bytes_append(out, meta.data, meta.size);
    if (out->failed)
        return;
    uint8_t *copy = out->data + out->size - meta.size;
    if (can_turn_last(meta))
        remove_turns(meta, copy);
    out->failed = !keep_single_owners(meta, copy);
}
