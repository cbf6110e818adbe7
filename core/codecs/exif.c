/* The few facts that Kiln takes from the TIFF directories inside EXIF and MPF data. */
#include "core/codecs/common.h"

enum {
    TIFF_HEADER_BYTES = 8,
    ENTRY_BYTES = 12,
    TAG_ORIENTATION = 0x0112,
    TAG_MPF_IMAGE_COUNT = 0xB001,
    TYPE_SHORT = 3,
    TYPE_LONG = 4,
};

/* A tag's value in the first directory, or 0. */
static uint32_t find_number(struct kiln_span tiff, uint32_t tag)
{
    bool big_endian = KILN_SPAN_HAS(tiff, 0, "MM\0*");
    if (tiff.size < TIFF_HEADER_BYTES || !(big_endian || KILN_SPAN_HAS(tiff, 0, "II*\0")))
        return 0;
    uint32_t (*load16)(const uint8_t *) = big_endian ? kiln_load_be16 : kiln_load_le16;
    uint32_t (*load32)(const uint8_t *) = big_endian ? kiln_load_be32 : kiln_load_le32;

    struct kiln_span directory = kiln_span_after(tiff, load32(tiff.data + 4));
    if (directory.size < 2)
        return 0;
    size_t count = KILN_MIN(load16(directory.data), (directory.size - 2) / ENTRY_BYTES);
    for (size_t i = 0; i < count; i++) {
        const uint8_t *entry = directory.data + 2 + i * ENTRY_BYTES;
        if (load16(entry) == tag && load16(entry + 2) == TYPE_SHORT)
            return load16(entry + 8);
        if (load16(entry) == tag && load16(entry + 2) == TYPE_LONG)
            return load32(entry + 8);
    }
    return 0;
}

enum kiln_orientation kiln_orientation_from_tag(uint32_t value)
{
    bool valid = value >= KILN_UPRIGHT && value <= KILN_TURN_270_CLOCKWISE;
    return valid ? (enum kiln_orientation)value : KILN_UPRIGHT;
}

enum kiln_orientation kiln_exif_orientation(struct kiln_span exif)
{
    if (KILN_SPAN_HAS(exif, 0, "Exif\0"))
        exif = kiln_span_after(exif, 6);
    return kiln_orientation_from_tag(find_number(exif, TAG_ORIENTATION));
}

uint32_t kiln_mpf_image_count(struct kiln_span mpf)
{
    uint32_t count = find_number(mpf, TAG_MPF_IMAGE_COUNT);
    return KILN_MAX(count, 1);
}
