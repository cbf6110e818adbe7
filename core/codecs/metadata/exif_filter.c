/* Copies chosen tags into a new EXIF block, which libexif writes. The directories of GPS and of the
 * thumbnail are never read. */
#include "core/codecs/metadata/metadata.h"

#include <libexif/exif-data.h>
#include <stdlib.h>

#include "core/codecs/exif.h"

enum {
    TAG_RATING = 0x4746,
    PREFIX_BYTES = 6, /* "Exif" and two zeros */
    ENTRY_BYTES = 12,
};

struct exif_copy {
    ExifData *data;
    enum kiln_metadata_level level;
    size_t bytes;
    bool failed;
};

/* The rest of the first directory describes how the input's pixels were stored. */
static bool keeps_first(uint32_t tag, enum kiln_metadata_level level)
{
    switch (tag) {
    case EXIF_TAG_ARTIST:
    case EXIF_TAG_COPYRIGHT:
    case EXIF_TAG_XP_AUTHOR:
        return true;
    case EXIF_TAG_DATE_TIME:
    case EXIF_TAG_DOCUMENT_NAME:
    case EXIF_TAG_IMAGE_DESCRIPTION:
    case EXIF_TAG_MAKE:
    case EXIF_TAG_MODEL:
    case EXIF_TAG_SOFTWARE:
    case EXIF_TAG_XP_COMMENT:
    case EXIF_TAG_XP_KEYWORDS:
    case EXIF_TAG_XP_SUBJECT:
    case EXIF_TAG_XP_TITLE:
    case TAG_RATING:
        return level == KILN_METADATA_ALL;
    default:
        return false;
    }
}

/* A maker's note, like a tag that libexif does not know, may hold a place or a preview. The others
 * that go would be untrue of the reply's pixels. */
static bool keeps_of_camera(uint32_t tag)
{
    switch (tag) {
    case EXIF_TAG_MAKER_NOTE:
    case EXIF_TAG_COLOR_SPACE:
    case EXIF_TAG_COMPONENTS_CONFIGURATION:
    case EXIF_TAG_COMPRESSED_BITS_PER_PIXEL:
    case EXIF_TAG_GAMMA:
    case EXIF_TAG_INTEROPERABILITY_IFD_POINTER:
    case EXIF_TAG_PIXEL_X_DIMENSION:
    case EXIF_TAG_PIXEL_Y_DIMENSION:
    case EXIF_TAG_SUBJECT_AREA:
    case EXIF_TAG_SUBJECT_LOCATION:
        return false;
    default:
        return exif_tag_get_support_level_in_ifd((ExifTag)tag, EXIF_IFD_EXIF,
                                                 EXIF_DATA_TYPE_COMPRESSED) >
               EXIF_SUPPORT_LEVEL_NOT_RECORDED;
    }
}

static void add_entry(struct exif_copy *copy, ExifIfd ifd, struct kiln_exif_entry from)
{
    ExifContent *content = copy->data->ifd[ifd];
    if (from.value.size == 0 || exif_format_get_size((ExifFormat)from.type) == 0 ||
        copy->bytes > KILN_MAX_KEPT_METADATA_BYTES ||
        exif_content_get_entry(content, (ExifTag)from.tag))
        return;
    ExifEntry *entry = exif_entry_new();
    if (entry && (entry->data = malloc(from.value.size))) {
        entry->tag = (ExifTag)from.tag;
        entry->format = (ExifFormat)from.type;
        entry->components = from.count;
        entry->size = (unsigned)from.value.size;
        memcpy(entry->data, from.value.data, from.value.size);
        exif_content_add_entry(content, entry);
    }
    copy->failed |= !entry || !entry->parent;
    copy->bytes += ENTRY_BYTES + from.value.size;
    if (entry)
        exif_entry_unref(entry);
}

static void copy_entries(struct exif_copy *copy, const struct kiln_exif_directory *first)
{
    for (uint32_t i = 0; i < first->count; i++) {
        struct kiln_exif_entry entry = kiln_exif_entry_at(first, i);
        if (keeps_first(entry.tag, copy->level))
            add_entry(copy, EXIF_IFD_0, entry);
    }
    if (copy->level != KILN_METADATA_ALL)
        return;
    struct kiln_exif_directory camera = kiln_exif_child(first, KILN_TAG_EXIF_DIRECTORY);
    for (uint32_t i = 0; i < camera.count; i++) {
        struct kiln_exif_entry entry = kiln_exif_entry_at(&camera, i);
        if (keeps_of_camera(entry.tag))
            add_entry(copy, EXIF_IFD_EXIF, entry);
    }
    const uint8_t upright[] = {!first->big_endian, first->big_endian};
    if (copy->bytes > 0)
        add_entry(copy, EXIF_IFD_0,
                  (struct kiln_exif_entry){
                      EXIF_TAG_ORIENTATION, EXIF_FORMAT_SHORT, 1, {upright, sizeof upright}});
}

void kiln_exif_filter(struct kiln_span exif, enum kiln_metadata_level level, struct kiln_bytes *out)
{
    struct kiln_exif_directory first = kiln_exif_first_directory(exif);
    struct exif_copy copy = {.data = exif_data_new(), .level = level};
    if (!copy.data) {
        out->failed = true;
        return;
    }
    exif_data_set_byte_order(copy.data,
                             first.big_endian ? EXIF_BYTE_ORDER_MOTOROLA : EXIF_BYTE_ORDER_INTEL);
    copy_entries(&copy, &first);
    uint8_t *block = NULL;
    unsigned size = 0;
    if (copy.bytes > 0)
        exif_data_save_data(copy.data, &block, &size);
    if (size > PREFIX_BYTES)
        kiln_bytes_append(out, block + PREFIX_BYTES, size - PREFIX_BYTES);
    out->failed |= copy.failed || size < copy.bytes;
    free(block);
    exif_data_unref(copy.data);
}
