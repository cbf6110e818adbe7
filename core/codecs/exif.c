#include "core/codecs/exif.h"

enum {
    PREFIX_BYTES = 6,
    TIFF_HEADER_BYTES = 8,
    ENTRY_BYTES = 12,
    TAG_ORIENTATION = 0x0112,
    TAG_X_RESOLUTION = 0x011A,
    TAG_Y_RESOLUTION = 0x011B,
    TAG_RESOLUTION_UNIT = 0x0128,
    TAG_COLOR_SPACE = 0xA001,
    TAG_INTEROPERABILITY_DIRECTORY = 0xA005,
    TAG_INTEROPERABILITY_INDEX = 0x0001,
    TAG_MPF_IMAGE_COUNT = 0xB001,
    TYPE_SHORT = 3,
    TYPE_LONG = 4,
    TYPE_RATIONAL = 5,
    TYPE_DIRECTORY = 13,
    UNIT_NONE = 1,
    UNIT_CENTIMETER = 3,
    COLOR_SPACE_ADOBE_RGB = 2,
    COLOR_SPACE_UNCALIBRATED = 0xFFFF,
};

static uint32_t load16(const struct kiln_exif_directory *directory, const uint8_t *bytes)
{
    return directory->big_endian ? kiln_load_be16(bytes) : kiln_load_le16(bytes);
}

static uint32_t load32(const struct kiln_exif_directory *directory, const uint8_t *bytes)
{
    return directory->big_endian ? kiln_load_be32(bytes) : kiln_load_le32(bytes);
}

static struct kiln_exif_directory directory_at(struct kiln_exif_directory directory,
                                               uint32_t offset)
{
    struct kiln_span rest = kiln_span_after(directory.tiff, offset);
    if (offset < TIFF_HEADER_BYTES || rest.size < 2)
        return (struct kiln_exif_directory){0};
    directory.entries = rest.data + 2;
    directory.count =
        (uint32_t)KILN_MIN(load16(&directory, rest.data), (rest.size - 2) / ENTRY_BYTES);
    return directory;
}

struct kiln_exif_directory kiln_exif_first_directory(struct kiln_span exif)
{
    if (KILN_SPAN_HAS(exif, 0, "Exif\0"))
        exif = kiln_span_after(exif, PREFIX_BYTES);
    struct kiln_exif_directory head = {exif, KILN_SPAN_HAS(exif, 0, "MM\0*")};
    if (exif.size < TIFF_HEADER_BYTES || !(head.big_endian || KILN_SPAN_HAS(exif, 0, "II*\0")))
        return (struct kiln_exif_directory){0};
    return directory_at(head, load32(&head, exif.data + 4));
}

struct kiln_exif_directory kiln_exif_child(const struct kiln_exif_directory *parent, uint32_t tag)
{
    return directory_at(*parent, kiln_exif_number(parent, tag));
}

/* A value of up to four bytes lies in the entry itself, in place of its offset. */
struct kiln_exif_entry kiln_exif_entry_at(const struct kiln_exif_directory *directory,
                                          uint32_t index)
{
    static const uint8_t type_bytes[] = {0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4};
    const uint8_t *at = directory->entries + (size_t)index * ENTRY_BYTES;
    struct kiln_exif_entry entry = {load16(directory, at), load16(directory, at + 2),
                                    load32(directory, at + 4)};
    uint64_t bytes =
        entry.type < KILN_COUNT(type_bytes) ? (uint64_t)type_bytes[entry.type] * entry.count : 0;
    entry.value = bytes <= 4 ? (struct kiln_span){at + 8, 4}
                             : kiln_span_after(directory->tiff, load32(directory, at + 8));
    if (bytes == 0 || bytes > entry.value.size)
        return (struct kiln_exif_entry){0};
    entry.value.size = bytes;
    return entry;
}

struct kiln_exif_entry kiln_exif_find(const struct kiln_exif_directory *directory, uint32_t tag)
{
    for (uint32_t i = 0; i < directory->count; i++)
        if (load16(directory, directory->entries + (size_t)i * ENTRY_BYTES) == tag)
            return kiln_exif_entry_at(directory, i);
    return (struct kiln_exif_entry){0};
}

uint32_t kiln_exif_number(const struct kiln_exif_directory *directory, uint32_t tag)
{
    struct kiln_exif_entry entry = kiln_exif_find(directory, tag);
    if (entry.type == TYPE_SHORT)
        return load16(directory, entry.value.data);
    return entry.type == TYPE_LONG || entry.type == TYPE_DIRECTORY
               ? load32(directory, entry.value.data)
               : 0;
}

static double find_fraction(const struct kiln_exif_directory *directory, uint32_t tag)
{
    struct kiln_exif_entry entry = kiln_exif_find(directory, tag);
    if (entry.type != TYPE_RATIONAL)
        return kiln_exif_number(directory, tag);
    uint32_t divisor = load32(directory, entry.value.data + 4);
    return divisor ? (double)load32(directory, entry.value.data) / divisor : 0;
}

struct kiln_density kiln_density_from_tags(double x, double y, uint32_t unit)
{
    double scale = unit == UNIT_CENTIMETER ? 100 * KILN_METERS_PER_INCH : 1;
    return (struct kiln_density){x * scale, y * scale, unit == UNIT_NONE};
}

struct kiln_density kiln_exif_density(struct kiln_span exif)
{
    struct kiln_exif_directory first = kiln_exif_first_directory(exif);
    return kiln_density_from_tags(find_fraction(&first, TAG_X_RESOLUTION),
                                  find_fraction(&first, TAG_Y_RESOLUTION),
                                  kiln_exif_number(&first, TAG_RESOLUTION_UNIT));
}

enum kiln_orientation kiln_orientation_from_tag(uint32_t value)
{
    bool valid = value >= KILN_UPRIGHT && value <= KILN_TURN_270_CLOCKWISE;
    return valid ? (enum kiln_orientation)value : KILN_UPRIGHT;
}

enum kiln_orientation kiln_exif_orientation(struct kiln_span exif)
{
    struct kiln_exif_directory first = kiln_exif_first_directory(exif);
    return kiln_orientation_from_tag(kiln_exif_number(&first, TAG_ORIENTATION));
}

/* The DCF standard has "uncalibrated" with the index R03. Some cameras write 2 instead. */
struct kiln_color_label kiln_exif_label(struct kiln_span exif)
{
    static const struct kiln_color_label adobe_rgb = {
        .gamma = 45471, /* 256 / 563 */
        .chromaticities = {{31270, 32900}, {64000, 33000}, {21000, 71000}, {15000, 6000}}};
    struct kiln_exif_directory first = kiln_exif_first_directory(exif);
    struct kiln_exif_directory photo = kiln_exif_child(&first, KILN_TAG_EXIF_DIRECTORY);
    uint32_t space = kiln_exif_number(&photo, TAG_COLOR_SPACE);
    struct kiln_exif_directory rules = kiln_exif_child(&photo, TAG_INTEROPERABILITY_DIRECTORY);
    bool is_adobe_rgb =
        space == COLOR_SPACE_ADOBE_RGB ||
        (space == COLOR_SPACE_UNCALIBRATED &&
         KILN_SPAN_HAS(kiln_exif_find(&rules, TAG_INTEROPERABILITY_INDEX).value, 0, "R03"));
    return is_adobe_rgb ? adobe_rgb : (struct kiln_color_label){0};
}

uint32_t kiln_mpf_image_count(struct kiln_span mpf)
{
    struct kiln_exif_directory first = kiln_exif_first_directory(mpf);
    uint32_t count = kiln_exif_number(&first, TAG_MPF_IMAGE_COUNT);
    return KILN_MAX(count, 1);
}
