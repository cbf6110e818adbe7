/* Reads the TIFF directories of EXIF and MPF data in place. Whatever is damaged is absent. */
#ifndef KILN_CORE_CODECS_EXIF_H
#define KILN_CORE_CODECS_EXIF_H

#include "core/codecs/common.h"

enum {
    KILN_TAG_EXIF_DIRECTORY = 0x8769,
};

struct kiln_exif_directory {
    struct kiln_span tiff; /* which offsets count from */
    bool big_endian;
    const uint8_t *entries;
    uint32_t count;
};

struct kiln_exif_entry {
    uint32_t tag;
    uint32_t type;
    uint32_t count;
    struct kiln_span value; /* in the directory's byte order */
};

/* Of a TIFF structure, with or without the "Exif" prefix. */
struct kiln_exif_directory kiln_exif_first_directory(struct kiln_span exif);

/* The directory that a tag points to. */
struct kiln_exif_directory kiln_exif_child(const struct kiln_exif_directory *parent, uint32_t tag);

struct kiln_exif_entry kiln_exif_entry_at(const struct kiln_exif_directory *directory,
                                          uint32_t index);
struct kiln_exif_entry kiln_exif_find(const struct kiln_exif_directory *directory, uint32_t tag);

/* A tag's first whole number, or 0. */
uint32_t kiln_exif_number(const struct kiln_exif_directory *directory, uint32_t tag);

/* From a TIFF structure, with or without the "Exif" prefix. Upright if it is absent or damaged. */
enum kiln_orientation kiln_exif_orientation(struct kiln_span exif);
enum kiln_orientation kiln_orientation_from_tag(uint32_t value);

/* The pictures in a multi-picture JPEG, from its MPF segment; 1 if that is absent or damaged. */
uint32_t kiln_mpf_image_count(struct kiln_span mpf);

struct kiln_density kiln_exif_density(struct kiln_span exif);

/* Adobe RGB if a camera says so, which it does without a profile; else sRGB. */
struct kiln_color_label kiln_exif_label(struct kiln_span exif);

/* `unit` is a value of TIFF's ResolutionUnit: 1 for none, 2 for the inch, 3 for the centimetre. */
struct kiln_density kiln_density_from_tags(double x, double y, uint32_t unit);

#endif
