/* JPEG XL's curves have H.273's code points. Its primaries are apart from their white point. */
#include <math.h>

#include "core/codecs/jxl/jxl.h"

enum {
    PRIMARIES_DCI_P3 = 11,
    DCI_GAMMA = KILN_LABEL_UNIT * 10 / 26,
};

static uint32_t in_units(double value)
{
    return (uint32_t)lround(fmin(fmax(value, 0), 2) * KILN_LABEL_UNIT);
}

struct kiln_color_label kiln_jxl_label(const JxlColorEncoding *encoding, float peak_nits)
{
    struct kiln_color_label label = {0};
    if (encoding->transfer_function == JXL_TRANSFER_FUNCTION_GAMMA)
        label.gamma = in_units(encoding->gamma);
    else if (encoding->transfer_function == JXL_TRANSFER_FUNCTION_DCI)
        label.gamma = DCI_GAMMA;
    else
        label.transfer = (uint8_t)encoding->transfer_function;
    /* For PQ, an encoder that knows no better writes the curve's own peak. */
    if (label.transfer == KILN_TRANSFER_PQ && peak_nits < 10000)
        label.peak_nits = (uint16_t)peak_nits;

    if (encoding->color_space == JXL_COLOR_SPACE_GRAY)
        label.primaries = KILN_PRIMARIES_SRGB;
    else if (encoding->white_point == JXL_WHITE_POINT_D65 &&
             encoding->primaries != JXL_PRIMARIES_CUSTOM)
        label.primaries = encoding->primaries == JXL_PRIMARIES_P3 ? KILN_PRIMARIES_DISPLAY_P3
                                                                  : (uint8_t)encoding->primaries;
    for (size_t i = 0; i < 2 && !label.primaries; i++) {
        label.chromaticities.white[i] = in_units(encoding->white_point_xy[i]);
        label.chromaticities.red[i] = in_units(encoding->primaries_red_xy[i]);
        label.chromaticities.green[i] = in_units(encoding->primaries_green_xy[i]);
        label.chromaticities.blue[i] = in_units(encoding->primaries_blue_xy[i]);
    }
    return label;
}

static bool set_primaries(const struct kiln_color_label *label, JxlColorEncoding *out)
{
    out->white_point =
        label->primaries == PRIMARIES_DCI_P3 ? JXL_WHITE_POINT_DCI : JXL_WHITE_POINT_D65;
    switch (label->primaries) {
    case 0:
    case KILN_PRIMARIES_SRGB:
        out->primaries = JXL_PRIMARIES_SRGB;
        return label->primaries || label->chromaticities.white[1] == 0;
    case KILN_PRIMARIES_BT2020:
        out->primaries = JXL_PRIMARIES_2100;
        return true;
    case PRIMARIES_DCI_P3:
    case KILN_PRIMARIES_DISPLAY_P3:
        out->primaries = JXL_PRIMARIES_P3;
        return true;
    default:
        return false;
    }
}

static bool set_curve(const struct kiln_color_label *label, JxlColorEncoding *out)
{
    switch (label->transfer) {
    case 0:
        out->transfer_function =
            label->gamma ? JXL_TRANSFER_FUNCTION_GAMMA : JXL_TRANSFER_FUNCTION_SRGB;
        out->gamma = (double)label->gamma / KILN_LABEL_UNIT;
        return out->gamma <= 1;
    case KILN_TRANSFER_LINEAR:
    case KILN_TRANSFER_SRGB:
    case KILN_TRANSFER_PQ:
    case KILN_TRANSFER_HLG:
        out->transfer_function = label->transfer;
        return true;
    default:
        return false;
    }
}

bool kiln_jxl_encoding(const struct kiln_color_label *label, bool is_gray, JxlColorEncoding *out)
{
    *out = (JxlColorEncoding){.color_space = is_gray ? JXL_COLOR_SPACE_GRAY : JXL_COLOR_SPACE_RGB,
                              .primaries = JXL_PRIMARIES_SRGB,
                              .transfer_function = JXL_TRANSFER_FUNCTION_SRGB,
                              .rendering_intent = JXL_RENDERING_INTENT_RELATIVE};
    bool has_primaries = set_primaries(label, out);
    return set_curve(label, out) && has_primaries;
}
