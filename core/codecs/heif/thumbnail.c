#include "core/codecs/heif/thumbnail.h"

#include "core/codecs/heif/boxes.h"

/* The first reference that gives the primary item a thumbnail, and that thumbnail's id. */
static bool find_thumbnail(struct kiln_span meta, struct kiln_box *reference, uint64_t *id)
{
    uint32_t primary_id = kiln_heif_primary_id(meta);
    struct kiln_span rest = kiln_find_box(meta, "iref").content;
    uint32_t id_bytes = kiln_take_version(&rest) == 0 ? 2 : 4;
    while (kiln_take_box(&rest, reference)) {
        struct kiln_span ids = reference->content;
        *id = kiln_take_number(&ids, id_bytes);
        ids = kiln_span_after(ids, 2); /* their count */
        while (kiln_box_is(reference, "thmb") && ids.size > 0)
            if (kiln_take_number(&ids, id_bytes) == primary_id)
                return true;
    }
    return false;
}

void kiln_heif_promote_thumbnail(struct kiln_span file, struct kiln_bytes *start)
{
    struct kiln_span meta = kiln_heif_meta(file);
    struct kiln_span primary = kiln_find_box(meta, "pitm").content;
    uint32_t id_bytes = kiln_take_version(&primary) == 0 ? 2 : 4;
    struct kiln_box reference;
    uint64_t id = 0;
    if (primary.size < id_bytes || !find_thumbnail(meta, &reference, &id))
        return;
    kiln_bytes_append(start, file.data, (size_t)(meta.data - file.data) + meta.size);
    if (start->failed)
        return;
    kiln_store_number(start->data + (primary.data - file.data), id, id_bytes);
    /* Decoders pass over a thumbnail, and over a kind of reference that they do not know. */
    memcpy(start->data + (reference.type.data - file.data), (const char[]){'f', 'r', 'e', 'e'}, 4);
}
