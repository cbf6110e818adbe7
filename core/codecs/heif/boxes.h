/* Reads the boxes of a HEIC or AVIF file (ISO 14496-12 and 23008-12) in place, for what their
 * libraries do not tell. Damage is left for those to report. */
#ifndef KILN_CORE_CODECS_HEIF_BOXES_H
#define KILN_CORE_CODECS_HEIF_BOXES_H

#include "core/codecs/common.h"

enum {
    KILN_BOX_VERSION_BYTES = 4, /* with the flags */
    KILN_MAX_ITEM_PROPERTIES = 255,
};

struct kiln_box {
    struct kiln_span whole, type, content;
};

/* An entry of the `iinf` box. */
struct kiln_heif_item {
    uint32_t id;
    struct kiln_span type;
};

/* Of one item, in the order in which they apply. */
struct kiln_heif_properties {
    uint32_t count;
    struct kiln_box boxes[KILN_MAX_ITEM_PROPERTIES];
};

/* Each consumes bytes from *rest, fewer if it is short. Numbers are big-endian. */
static inline struct kiln_span kiln_take_span(struct kiln_span *rest, uint64_t bytes)
{
    struct kiln_span taken = {rest->data, KILN_MIN(bytes, rest->size)};
    *rest = kiln_span_after(*rest, taken.size);
    return taken;
}

static inline uint64_t kiln_take_number(struct kiln_span *rest, uint32_t bytes)
{
    struct kiln_span digits = kiln_take_span(rest, bytes);
    uint64_t value = 0;
    for (size_t i = 0; i < digits.size; i++)
        value = value << 8 | digits.data[i];
    return value;
}

static inline uint32_t kiln_take_version(struct kiln_span *rest)
{
    return (uint32_t)(kiln_take_number(rest, KILN_BOX_VERSION_BYTES) >> 24);
}

static inline void kiln_store_number(uint8_t *to, uint64_t value, uint32_t bytes)
{
    for (uint32_t i = 0; i < bytes; i++)
        to[i] = (uint8_t)(value >> 8 * (bytes - 1 - i));
}

/* An Exif box or item starts with the offset of its TIFF structure. */
static inline struct kiln_span kiln_exif_after_offset(struct kiln_span block)
{
    uint64_t offset = kiln_take_number(&block, 4);
    return kiln_span_after(block, offset);
}

bool kiln_take_box(struct kiln_span *rest, struct kiln_box *box);

static inline bool kiln_box_is(const struct kiln_box *box, const char type[4])
{
    return kiln_span_has(box->type, 0, type, 4);
}

/* The first of a type; all empty if there is none. */
struct kiln_box kiln_find_box(struct kiln_span boxes, const char type[4]);

/* The children of the `meta` box, which the functions below take. */
struct kiln_span kiln_heif_meta(struct kiln_span file);

uint32_t kiln_heif_primary_id(struct kiln_span meta);

/* The entries of `iinf`, for kiln_heif_take_item. */
struct kiln_span kiln_heif_items(struct kiln_span meta);
bool kiln_heif_take_item(struct kiln_span *rest, struct kiln_heif_item *item);
uint32_t kiln_heif_count_items(struct kiln_span meta, const char type[4]);

void kiln_heif_list_properties(struct kiln_span meta, uint32_t id,
                               struct kiln_heif_properties *out);

/* The content of an item's property; empty if it has none of that type. */
struct kiln_span kiln_heif_property(struct kiln_span meta, uint32_t id, const char type[4]);

/* The item's MaxCLL, or 0. */
uint16_t kiln_heif_peak_nits(struct kiln_span meta, uint32_t id);

/* How often the first track plays; 0 for endlessly, as browsers do if the file does not say. */
uint32_t kiln_heif_plays(struct kiln_span file);

/* The orientation that results if an `irot` or an `imir` of this value follows another. */
enum kiln_orientation kiln_heif_rotate(enum kiln_orientation orientation, uint32_t angle);
enum kiln_orientation kiln_heif_mirror(enum kiln_orientation orientation, uint32_t axis);

#endif
