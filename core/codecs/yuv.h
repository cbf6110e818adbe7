/* A picture as a video codec gives it, in planes of luma and chroma, and its conversion to pixels.
 */
#ifndef KILN_CORE_CODECS_YUV_H
#define KILN_CORE_CODECS_YUV_H

#include "core/codecs/samples.h"

enum kiln_yuv_plane {
    KILN_YUV_Y,
    KILN_YUV_CB,
    KILN_YUV_CR,
    KILN_YUV_ALPHA,
    KILN_YUV_PLANE_COUNT,
};

/* The samples are borrowed. Those of over 8 bits take two bytes, in the machine's order. */
struct kiln_yuv_planes {
    const uint8_t *samples[KILN_YUV_PLANE_COUNT]; /* NULL for the chroma of grey, or for no alpha */
    size_t stride_bytes[KILN_YUV_PLANE_COUNT];
    uint32_t width, height; /* of luma and alpha */
    uint32_t bits;
    bool halves_x, halves_y; /* of chroma, rounding up */
    bool is_full_range;      /* as alpha always is */
    bool is_premultiplied;
    uint16_t matrix, primaries; /* code points of ITU-T H.273 */
    struct kiln_rectangle shown;
};

/* Writes the part that is shown, with chroma interpolated linearly from the centres of its samples.
 * KILN_UNSUPPORTED_FORMAT for the few matrices that are not linear. The pixels must have the size,
 * channels and depth that kiln_yuv_shape gives. */
KILN_MUST_CHECK enum kiln_status kiln_yuv_convert(const struct kiln_yuv_planes *planes,
                                                  const struct kiln_bitmap *pixels,
                                                  struct kiln_error *err);

struct kiln_shape kiln_yuv_shape(const struct kiln_yuv_planes *planes);

#endif
