/* Conversion between colour spaces. HDR is tone-mapped unless it stays HDR, and SDR's white becomes
 * HDR's reference white. */
#ifndef KILN_CORE_COLOR_CONVERT_H
#define KILN_CORE_COLOR_CONVERT_H

#include "core/color/space.h"
#include "core/image/transform.h"

struct kiln_color_conversion {
    const struct kiln_color_space *from;
    const struct kiln_color_space *to; /* sRGB stands in for one that does not hold sRGB */
};

/* Enqueues on the stream. The result has the image's channels and alpha, at `depth`. If the two
 * spaces are one, it is the image itself, at its own depth. */
struct kiln_image kiln_image_convert_colors(struct kiln_stream *stream, struct kiln_image image,
                                            struct kiln_color_conversion conversion,
                                            enum kiln_depth depth);

/* Of the tables that such a call may keep on the device until the job ends. */
uint64_t kiln_conversion_table_bytes(struct kiln_color_conversion conversion);

/* About how long one core takes. */
uint64_t kiln_conversion_ns(struct kiln_color_conversion conversion, struct kiln_shape shape);

/* Whether the colour has the same samples in the space as in sRGB, as black has. */
bool kiln_color_is_same_in(struct kiln_color color, const struct kiln_color_space *space);

/* The samples that show an sRGB colour in the space. Unchanged if that does not hold sRGB. */
struct kiln_color kiln_color_in_space(struct kiln_color color,
                                      const struct kiln_color_space *space);

#endif
