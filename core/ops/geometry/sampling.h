/* The parameters of operations that sample an image between its pixels and beyond its edge. */
#ifndef KILN_CORE_OPS_GEOMETRY_SAMPLING_H
#define KILN_CORE_OPS_GEOMETRY_SAMPLING_H

#include "core/image/warp.h"
#include "core/ops/geometry/background.h"

struct kiln_sampling_args {
    int32_t filter;
    int32_t border;
    struct kiln_optional_color background;
};

extern const char *const kiln_warp_filter_names[];
extern const char *const kiln_warp_border_names[];

/* Rows of a parameter table, for a struct kiln_sampling_args at `base`. */
// clang-format off
#define KILN_SAMPLING_PARAMS(base) \
    {.name = "filter", \
     .help = "Interpolation between pixels", \
     .type = KILN_PARAM_CHOICE, \
     .choices = kiln_warp_filter_names, \
     .offset = (base) + offsetof(struct kiln_sampling_args, filter)}, \
    {.name = "border", \
     .help = "How to fill the area outside the input", \
     .type = KILN_PARAM_CHOICE, \
     .choices = kiln_warp_border_names, \
     .offset = (base) + offsetof(struct kiln_sampling_args, border)}, \
    KILN_BACKGROUND_PARAM( \
        "Colour outside the input. Default: black, or transparent if the image has alpha", 0, \
        (base) + offsetof(struct kiln_sampling_args, background))
// clang-format on

#define KILN_SAMPLING_DETAILS                                                                      \
    "By default, the image's edges blend into the background. After a row of pixels `abcd`, "      \
    "`border=replicate` continues with `ddd`, `mirror` with `cba`, and `wrap` with `abc`. "        \
    "`cubic` is OpenCV's filter, with a = -0.75. Colours are weighted by alpha, and NaN and "      \
    "infinity spread to the pixels that are interpolated from them.\n\n" KILN_BACKGROUND_DETAILS

KILN_MUST_CHECK enum kiln_status kiln_sampling_check(const struct kiln_sampling_args *args,
                                                     struct kiln_error *err);

/* A warp that still needs its matrix or its lens. */
struct kiln_warp kiln_sampling_warp(const struct kiln_sampling_args *args,
                                    struct kiln_shape output);

#endif
