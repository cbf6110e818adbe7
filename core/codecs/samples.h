/* Steps from stored samples to Kiln's pixels that several codecs need. */
#ifndef KILN_CORE_CODECS_SAMPLES_H
#define KILN_CORE_CODECS_SAMPLES_H

#include <assert.h>

#include "core/image/transform.h"

struct kiln_rectangle {
    uint32_t x, y, width, height;
};

struct kiln_palette {
    struct kiln_color colors[256];
};

static inline size_t kiln_row_bytes(struct kiln_shape shape)
{
    return (size_t)shape.width * kiln_pixel_bytes(shape);
}

/* Reads one sample of up to 16 bits from a row that is packed most significant bit first. */
static inline uint32_t kiln_load_bits(const uint8_t *row, size_t index, uint32_t bits)
{
    size_t end_bit = (index + 1) * bits;
    uint32_t window = 0;
    for (size_t byte = index * bits / 8; byte * 8 < end_bit; byte++)
        window = window << 8 | row[byte];
    return window >> (7 - (end_bit - 1) % 8) & ((1U << bits) - 1);
}

/* Maps 0..2^bits - 1 to 0..65535, rounding. */
static inline uint16_t kiln_widen_to_u16(uint32_t value, uint32_t bits)
{
    uint32_t full = (1U << bits) - 1;
    assert(full > 0);
    return (uint16_t)((KILN_MIN(value, full) * UINT16_MAX + full / 2) / full);
}

/* The value of an IEEE 754 number of 2, 4 or 8 bytes. */
float kiln_float_from_ieee(uint64_t bits, uint32_t bytes);

/* Writes the first 1, 3 or 4 channels of each index's colour. */
void kiln_palette_apply(const struct kiln_palette *palette, const uint8_t *indices, uint32_t count,
                        uint32_t channels, uint8_t *to);

/* Of one shape. The padding of rows is left behind, as it may hold another tenant's bytes. */
void kiln_copy_pixels(const struct kiln_bitmap *from, const struct kiln_bitmap *to);

/* Zeroes all that lies outside the frame, which must be inside the bitmap. */
void kiln_clear_around(const struct kiln_bitmap *pixels, struct kiln_rectangle frame);

/* Opaque and half way to white, for the pixels that a damaged file lacks. */
void kiln_fill_gray(const struct kiln_bitmap *pixels, struct kiln_rectangle area);

static inline struct kiln_rectangle kiln_whole_area(struct kiln_shape shape)
{
    return (struct kiln_rectangle){0, 0, shape.width, shape.height};
}

/* Each makes premultiplied alpha, which follows the colours, straight. The depth is not s16. */
void kiln_unpremultiply_pixel(void *pixel, uint32_t colors, enum kiln_depth depth);
void kiln_unpremultiply(const struct kiln_bitmap *pixels);

/* To RGBA, in place. Cairo's pixels are premultiplied, and have blue first. */
void kiln_convert_from_cairo(const struct kiln_bitmap *pixels);

/* Whether Cairo can hold a picture of this size. `what` starts the message. */
KILN_MUST_CHECK enum kiln_status kiln_check_cairo_size(struct kiln_shape shape, const char *what,
                                                       struct kiln_error *err);

#endif
