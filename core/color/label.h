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

/* The white of paper or of graphics in an HDR picture (ITU-R BT.2408). */
#define KILN_SDR_WHITE_NITS 203
/* The peak of HLG's reference display, and of a PQ picture that states none. */
#define KILN_HDR_PEAK_NITS 1000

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

/* BT.709's curve, under any of its numbers. It describes a camera, and no display. Browsers show it
 * as sRGB's, and so does a label. */
bool kiln_transfer_is_video(uint8_t transfer);

bool kiln_cicp_is_known(uint8_t primaries, uint8_t transfer);

/* The label with only what Kiln knows and what bears on such pixels, so that sRGB is all zero. It
 * has either `primaries` and `transfer`, or else no `primaries`. */
struct kiln_color_label kiln_label_normalize(struct kiln_color_label label, bool is_gray);

/* The rest take a normalised label. */

bool kiln_label_is_srgb(const struct kiln_color_label *label);
bool kiln_label_has_srgb_primaries(const struct kiln_color_label *label);
struct kiln_chromaticities kiln_label_chromaticities(const struct kiln_color_label *label);

/* Light is (a x + b) ^ g for a sample x from d on, and c x below that, as in an ICC profile. */
struct kiln_transfer_curve {
    double g, a, b, c, d;
};

/* Linear for HDR, whose curves are not of this form. */
struct kiln_transfer_curve kiln_label_curve(const struct kiln_color_label *label);

/* An HDR sample from 0 to 1, as light in which SDR's white is 1. For HLG that is the scene's light,
 * which kernels/color/color.h takes to the display's. */
double kiln_label_hdr_light(const struct kiln_color_label *label, double sample);

#endif
