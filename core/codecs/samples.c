#include "core/codecs/samples.h"

#include "core/codecs/codec.h"

#include <math.h>
#include <string.h>

static float float_from_half(uint32_t bits)
{
    uint32_t exponent = bits >> 10 & 0x1F;
    uint32_t fraction = bits & 0x3FF;
    float magnitude = exponent == 0x1F ? (fraction ? NAN : INFINITY)
                      : exponent == 0  ? ldexpf((float)fraction, -24)
                                       : ldexpf((float)(fraction | 0x400), (int)exponent - 25);
    return bits & 0x8000 ? -magnitude : magnitude;
}

float kiln_float_from_ieee(uint64_t bits, uint32_t bytes)
{
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } number = {bits};
    if (bytes == 2)
        return float_from_half((uint32_t)bits);
    return bytes == 4 ? number.narrow : (float)number.wide;
}

void kiln_palette_apply(const struct kiln_palette *palette, const uint8_t *indices, uint32_t count,
                        uint32_t channels, uint8_t *to)
{
    for (size_t i = 0; i < count; i++) {
        const struct kiln_color *color = &palette->colors[indices[i]];
        if (channels == 1)
            to[i] = color->red;
        else if (channels == 3)
            memcpy(to + 3 * i, color, 3);
        else
            memcpy(to + 4 * i, color, 4);
    }
}

void kiln_copy_pixels(const struct kiln_bitmap *from, const struct kiln_bitmap *to)
{
    for (uint32_t y = 0; y < from->shape.height; y++)
        memcpy(kiln_bitmap_row(to, y), kiln_bitmap_row(from, y), kiln_row_bytes(from->shape));
}

void kiln_clear_around(const struct kiln_bitmap *pixels, struct kiln_rectangle frame)
{
    size_t row_bytes = kiln_row_bytes(pixels->shape);
    size_t left = (size_t)frame.x * kiln_pixel_bytes(pixels->shape);
    size_t right = left + (size_t)frame.width * kiln_pixel_bytes(pixels->shape);
    for (uint32_t y = 0; y < pixels->shape.height; y++) {
        uint8_t *row = kiln_bitmap_row(pixels, y);
        bool crosses_frame = y >= frame.y && y - frame.y < frame.height;
        memset(row, 0, crosses_frame ? left : right);
        memset(row + right, 0, row_bytes - right);
    }
}

void kiln_fill_gray(const struct kiln_bitmap *pixels, struct kiln_rectangle area)
{
    /* Each depth's grey and its opaque alpha, as little-endian bits. */
    static const uint32_t levels[KILN_DEPTH_COUNT][2] = {[KILN_U8] = {0x80, 0xFF},
                                                         [KILN_U16] = {0x8080, 0xFFFF},
                                                         [KILN_S16] = {0x0080, 0x7FFF},
                                                         [KILN_F32] = {0x3F000000, 0x3F800000}};
    struct kiln_shape shape = pixels->shape;
    size_t sample_bytes = kiln_sample_bytes(shape.depth);
    size_t count = (size_t)area.width * shape.channels;
    uint8_t *first = pixels->pixels + kiln_pixel_offset(shape, area.x, area.y);
    for (size_t i = 0; area.height > 0 && i < count; i++) {
        bool is_alpha = kiln_has_alpha(shape) && (i + 1) % shape.channels == 0;
        memcpy(first + i * sample_bytes, &levels[shape.depth][is_alpha], sample_bytes);
    }
    for (uint32_t y = 1; y < area.height; y++)
        memcpy(first + kiln_row_offset(shape, y), first, count * sample_bytes);
}

static uint32_t divide_by_alpha(uint32_t value, uint32_t alpha, uint32_t full)
{
    return alpha ? KILN_MIN((value * full + alpha / 2) / alpha, full) : 0;
}

void kiln_unpremultiply_pixel(void *pixel, uint32_t colors, enum kiln_depth depth)
{
    uint8_t *narrow = pixel;
    uint16_t *wide = pixel;
    float *real = pixel;
    for (uint32_t c = 0; c < colors; c++) {
        if (depth == KILN_U8)
            narrow[c] = (uint8_t)divide_by_alpha(narrow[c], narrow[colors], UINT8_MAX);
        else if (depth == KILN_U16)
            wide[c] = (uint16_t)divide_by_alpha(wide[c], wide[colors], UINT16_MAX);
        else
            real[c] = real[colors] > 0 ? real[c] / real[colors] : 0;
    }
}

void kiln_unpremultiply(const struct kiln_bitmap *pixels)
{
    for (uint32_t y = 0; y < pixels->shape.height; y++)
        for (uint32_t x = 0; x < pixels->shape.width; x++)
            kiln_unpremultiply_pixel(pixels->pixels + kiln_pixel_offset(pixels->shape, x, y),
                                     pixels->shape.channels - 1, pixels->shape.depth);
}

void kiln_convert_from_cairo(const struct kiln_bitmap *pixels)
{
    for (uint32_t y = 0; y < pixels->shape.height; y++) {
        uint8_t *pixel = kiln_bitmap_row(pixels, y);
        for (uint32_t x = 0; x < pixels->shape.width; x++, pixel += 4) {
            uint8_t blue = pixel[0];
            pixel[0] = pixel[2];
            pixel[2] = blue;
            if (pixel[3] > 0 && pixel[3] < UINT8_MAX)
                kiln_unpremultiply_pixel(pixel, 3, KILN_U8);
        }
    }
}

enum kiln_status kiln_check_cairo_size(struct kiln_shape shape, const char *what,
                                       struct kiln_error *err)
{
    struct kiln_limits limits = {.max_pixels = INT32_MAX / 4, .max_side = KILN_MAX_DRAWN_SIDE};
    return kiln_limits_check(&limits, shape.width, shape.height, what, err);
}
