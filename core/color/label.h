/* The colour space that a file states with numbers, in place of an ICC profile. */
#ifndef KILN_CORE_COLOR_LABEL_H
#define KILN_CORE_COLOR_LABEL_H

#include <stdbool.h>
#include <stdint.h>

/* Code points of ITU-T H.273 (CICP) that the code names. A label may hold any other. */
enum {
    KILN_PRIMARIES_SRGB = 1,
    KILN_PRIMARIES_BT2020 = 9,
    KILN_PRIMARIES_DISPLAY_P3 = 12,

    KILN_TRANSFER_LINEAR = 8,
    KILN_TRANSFER_SRGB = 13,
    KILN_TRANSFER_PQ = 16,
    KILN_TRANSFER_HLG = 18,
};

/* `gamma` and the chromaticities are multiplied by this, as in PNG. */
#define KILN_LABEL_UNIT 100000U

struct kiln_chromaticities {
    uint32_t white[2], red[2], green[2], blue[2]; /* CIE x and y */
};

/* It describes full-range RGB or grey samples. What is 0, or has no meaning, is as in sRGB. Any
 * bytes are a valid label, and it has no padding, so it may be compared as memory. */
struct kiln_color_label {
    uint8_t primaries;  /* a code point, which overrides `chromaticities` */
    uint8_t transfer;   /* a code point, which overrides `gamma` */
    uint16_t peak_nits; /* of HDR: the brightest pixel (MaxCLL), or 0 if that is not known */
    uint32_t gamma;     /* a sample is light to this power: 45455 for a "gamma of 2.2" */
    struct kiln_chromaticities chromaticities;
};

static inline bool kiln_label_is_hdr(const struct kiln_color_label *label)
{
    return label->transfer == KILN_TRANSFER_PQ || label->transfer == KILN_TRANSFER_HLG;
}

#endif
