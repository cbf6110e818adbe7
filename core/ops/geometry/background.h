/* The colour around an image that an operation frames or turns. */
#ifndef KILN_CORE_OPS_GEOMETRY_BACKGROUND_H
#define KILN_CORE_OPS_GEOMETRY_BACKGROUND_H

#include "core/ops/param.h"

/* A row of a parameter table, for a struct kiln_optional_color. Without the parameter, its colour
 * is `rgba`, and the image keeps its channels. */
#define KILN_BACKGROUND_PARAM(text, rgba, field_offset)                                            \
    {                                                                                              \
        .name = "background", .help = (text), .type = KILN_PARAM_COLOR,                            \
        .presence = KILN_PARAM_OPTIONAL, .default_value = (rgba), .offset = (field_offset)         \
    }

#define KILN_BACKGROUND_DETAILS                                                                    \
    "A translucent `background` adds an alpha channel, and a coloured one turns a grey image "     \
    "into RGB."

/* The image's channels, and those that it needs to show the background. */
static inline uint32_t kiln_background_channels(struct kiln_optional_color background,
                                                struct kiln_shape image)
{
    struct kiln_color color = background.color;
    if (!background.is_set)
        return image.channels;
    bool has_color = image.channels >= 3 || (color.alpha > 0 && !kiln_color_is_gray(color));
    bool has_alpha = kiln_has_alpha(image) || color.alpha < 255;
    return (has_color ? 3U : 1U) + has_alpha;
}

#endif
