/* For CPU kernels: the border that repeats a row's first and last pixels, as in aaa|abcd|ddd. */
#ifndef KILN_KERNELS_COMMON_MARGINS_H
#define KILN_KERNELS_COMMON_MARGINS_H

#include <string.h>

#include "kernels/common/types.h"

/* Each copy doubles what is there. */
KILN_INLINE void kiln_repeat_pixel(uint8_t *out, const uint8_t *pixel, size_t pixel_bytes,
                                   size_t bytes)
{
    if (bytes > 0)
        memcpy(out, pixel, pixel_bytes);
    for (size_t done = pixel_bytes; done < bytes; done *= 2)
        memcpy(out + done, out, done < bytes - done ? done : bytes - done);
}

/* Writes `margin` pixels on each side of the row. */
KILN_INLINE void kiln_repeat_margins(void *row, size_t width, size_t pixel_bytes, size_t margin)
{
    size_t bytes = margin * pixel_bytes;
    uint8_t *start = row;
    uint8_t *end = start + width * pixel_bytes;
    kiln_repeat_pixel(start - bytes, start, pixel_bytes, bytes);
    kiln_repeat_pixel(end, end - pixel_bytes, pixel_bytes, bytes);
}

#endif
