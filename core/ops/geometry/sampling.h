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
     .help = "What lies outside the source", \
     .type = KILN_PARAM_CHOICE, \
     .choices = kiln_warp_border_names, \
     .offset = (base) + offsetof(struct kiln_sampling_args, border)}, \
    KILN_BACKGROUND_PARAM( \
        "Colour outside the source; without it, black, or transparent in an image with alpha", 0, \
        (base) + offsetof(struct kiln_sampling_args, background))
// clang-format on

#define KILN_SAMPLING_DETAILS                                                                      \
    "Beyond the row `abcd`, `border=replicate` gives `ddd`, `mirror` gives `cba` and `wrap` "      \
    "gives "                                                                                       \
    "`abc`. By default, edges blend into the background. `cubic` has a = -0.75, as in OpenCV. "    \
    "Depth is kept, and colour is weighed by alpha. A sample that is interpolated from NaN or "    \
    "infinity is not finite either.\n\n" KILN_BACKGROUND_DETAILS

KILN_MUST_CHECK enum kiln_status kiln_sampling_check(const struct kiln_sampling_args *args,
                                                     struct kiln_error *err);

/* A warp that still needs its matrix or its lens. */
struct kiln_warp kiln_sampling_warp(const struct kiln_sampling_args *args,
                                    struct kiln_shape output);

#endif
