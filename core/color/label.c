#include "core/color/label.h"

#include <math.h>

#include "core/base/util.h"

enum {
    LEAST_GAMMA = KILN_LABEL_UNIT / 10,
    MOST_GAMMA = KILN_LABEL_UNIT * 10,
    MOST_NITS = 10000,
    CHROMATICITY_SLACK = 100, /* writers round sRGB's in several ways */
};

/* By code point. */
static const struct kiln_chromaticities known_primaries[] = {
    [KILN_PRIMARIES_SRGB] = {{31270, 32900}, {64000, 33000}, {30000, 60000}, {15000, 6000}},
    [4] = {{31000, 31600}, {67000, 33000}, {21000, 71000}, {14000, 8000}}, /* NTSC of 1953 */
    [5] = {{31270, 32900}, {64000, 33000}, {29000, 60000}, {15000, 6000}}, /* PAL */
    [6] = {{31270, 32900}, {63000, 34000}, {31000, 59500}, {15500, 7000}}, /* SMPTE 170M */
    [7] = {{31270, 32900}, {63000, 34000}, {31000, 59500}, {15500, 7000}}, /* SMPTE 240M */
    [8] = {{31000, 31600}, {68100, 31900}, {24300, 69200}, {14500, 4900}}, /* film */
    [KILN_PRIMARIES_BT2020] = {{31270, 32900}, {70800, 29200}, {17000, 79700}, {13100, 4600}},
    [10] = {{33333, 33333}, {100000, 0}, {0, 100000}, {0, 0}},              /* CIE XYZ */
    [11] = {{31400, 35100}, {68000, 32000}, {26500, 69000}, {15000, 6000}}, /* DCI-P3 */
    [KILN_PRIMARIES_DISPLAY_P3] = {{31270, 32900}, {68000, 32000}, {26500, 69000}, {15000, 6000}},
    [22] = {{31270, 32900}, {63000, 34000}, {29500, 60500}, {15500, 7700}}, /* EBU 3213 */
};

/* By code point, but for those of video. */
static const struct kiln_transfer_curve known_curves[] = {
    [4] = {2.2, 1},
    [5] = {2.8, 1},
    [7] = {1 / 0.45, 1 / 1.1115, 0.1115 / 1.1115, 1 / 4.0, 0.0912}, /* SMPTE 240M */
    [KILN_TRANSFER_LINEAR] = {1, 1},
    [KILN_TRANSFER_SRGB] = {2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045},
    [KILN_TRANSFER_PQ] = {1, 1},
    [17] = {2.6, 1.034081}, /* SMPTE ST 428-1 */
    [KILN_TRANSFER_HLG] = {1, 1},
};

static bool is_point(const uint32_t xy[2])
{
    return xy[0] <= KILN_LABEL_UNIT && xy[1] <= KILN_LABEL_UNIT;
}

static bool are_possible(const struct kiln_chromaticities *points)
{
    return is_point(points->white) && is_point(points->red) && is_point(points->green) &&
           is_point(points->blue) && points->white[0] > 0 && points->white[1] > 0;
}

static bool knows_primaries(uint8_t code)
{
    return code < KILN_COUNT(known_primaries) && are_possible(&known_primaries[code]);
}

static bool knows_transfer(uint8_t code)
{
    return code < KILN_COUNT(known_curves) && known_curves[code].g > 0;
}

bool kiln_transfer_is_video(uint8_t transfer)
{
    return transfer == 1 || transfer == 6 || transfer == 11 || transfer == 14 || transfer == 15;
}

bool kiln_cicp_is_known(uint8_t primaries, uint8_t transfer)
{
    return knows_primaries(primaries) &&
           (knows_transfer(transfer) || kiln_transfer_is_video(transfer));
}

static bool is_near(const uint32_t xy[2], const uint32_t other[2])
{
    return fabs((double)xy[0] - other[0]) <= CHROMATICITY_SLACK &&
           fabs((double)xy[1] - other[1]) <= CHROMATICITY_SLACK;
}

struct kiln_chromaticities kiln_label_chromaticities(const struct kiln_color_label *label)
{
    if (knows_primaries(label->primaries))
        return known_primaries[label->primaries];
    return are_possible(&label->chromaticities) ? label->chromaticities
                                                : known_primaries[KILN_PRIMARIES_SRGB];
}

static bool are_near(struct kiln_chromaticities points, const struct kiln_chromaticities *other)
{
    return is_near(points.white, other->white) && is_near(points.red, other->red) &&
           is_near(points.green, other->green) && is_near(points.blue, other->blue);
}

bool kiln_label_has_srgb_primaries(const struct kiln_color_label *label)
{
    return are_near(kiln_label_chromaticities(label), &known_primaries[KILN_PRIMARIES_SRGB]);
}

/* The code point of the label's primaries, however it states them; 0 if they have none. */
static uint8_t primaries_code(const struct kiln_color_label *label)
{
    for (size_t code = 1; code < KILN_COUNT(known_primaries); code++)
        if (are_near(kiln_label_chromaticities(label), &known_primaries[code]))
            return (uint8_t)code;
    return 0;
}

struct kiln_color_label kiln_label_normalize(struct kiln_color_label label, bool is_gray)
{
    struct kiln_color_label normal = {0};
    if (is_gray)
        label.primaries = KILN_PRIMARIES_SRGB;
    if (knows_transfer(label.transfer))
        normal.transfer = label.transfer;
    else if (label.gamma >= LEAST_GAMMA && label.gamma <= MOST_GAMMA)
        normal.gamma = label.gamma;
    else
        normal.transfer = KILN_TRANSFER_SRGB;
    if (normal.transfer == KILN_TRANSFER_SRGB && kiln_label_has_srgb_primaries(&label))
        return (struct kiln_color_label){0};

    normal.primaries = normal.transfer ? primaries_code(&label) : 0;
    if (!normal.primaries)
        normal.chromaticities = kiln_label_chromaticities(&label);
    if (kiln_label_is_hdr(&normal))
        normal.peak_nits = KILN_MIN(label.peak_nits, MOST_NITS);
    return normal;
}

bool kiln_label_is_srgb(const struct kiln_color_label *label)
{
    return label->transfer == 0 && label->gamma == 0;
}

struct kiln_transfer_curve kiln_label_curve(const struct kiln_color_label *label)
{
    if (label->gamma)
        return (struct kiln_transfer_curve){(double)KILN_LABEL_UNIT / label->gamma, 1};
    return known_curves[label->transfer ? label->transfer : KILN_TRANSFER_SRGB];
}

/* Both curves are those of ITU-R BT.2100. */
double kiln_label_hdr_light(const struct kiln_color_label *label, double sample)
{
    if (label->transfer == KILN_TRANSFER_PQ) {
        double root = pow(sample, 32.0 / 2523);
        double ratio = fmax(root - 107.0 / 128, 0) / (2413.0 / 128 - 2392.0 / 128 * root);
        return pow(ratio, 8192.0 / 1305) * MOST_NITS / KILN_SDR_WHITE_NITS;
    }
    double scene = sample <= 0.5 ? sample * sample / 3
                                 : (exp((sample - 0.55991073) / 0.17883277) + 0.28466892) / 12;
    return scene * pow((double)KILN_HDR_PEAK_NITS / KILN_SDR_WHITE_NITS, 1 / 1.2);
}
