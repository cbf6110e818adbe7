/* From RGB to VP8's YUV 4:2:0, which is BT.601's, for a group that works on one macroblock.
 *
 * A decoder interpolates chroma, which blurs it and shifts the brightness at coloured edges. So
 * chroma is sharpened a little, and each luma sample is then chosen to give its pixel the right
 * luminance together with the chroma that the decoder will give it. */
#ifndef KILN_KERNELS_WEBP_ENCODE_CONVERT_H
#define KILN_KERNELS_WEBP_ENCODE_CONVERT_H

#include "kernels/webp_encode/webp_encode.h"

/* The macroblock's chroma with a margin of one sample, and the pixels that it is made from. */
#define CHROMA_SIDE 10
#define RGB_MARGIN 3
#define RGB_SIDE (16 + 2 * RGB_MARGIN)

#define CHROMA_SHARPENING 4
#define INVISIBLE 0x1000000U

struct webp_conversion {
    uint32_t rgb[RGB_SIDE * RGB_SIDE]; /* or INVISIBLE */
    uint32_t visible_sums[4];          /* of each channel, and the count */
    uint8_t chroma[2][CHROMA_SIDE * CHROMA_SIDE];
    uint8_t luma[16 * 16]; /* block by block */
    uint32_t flatness[KILN_VP8_LUMA_BLOCKS];
};

struct webp_color {
    int32_t red;
    int32_t green;
    int32_t blue;
};

KILN_INLINE struct webp_color unpack_color(uint32_t word)
{
    struct webp_color color = {(int32_t)(word & 255), (int32_t)(word >> 8 & 255),
                               (int32_t)(word >> 16)};
    return color;
}

/* Beyond the image, its edge repeats. */
KILN_INLINE void load_rgb(struct kiln_shape shape, KILN_GLOBAL const uint8_t *image,
                          KILN_LOCAL struct webp_conversion *work)
{
    int32_t left = 16 * (int32_t)get_group_id(0) - RGB_MARGIN;
    int32_t top = 16 * (int32_t)get_group_id(1) - RGB_MARGIN;
    for (int32_t i = get_local_id(0); i < RGB_SIDE * RGB_SIDE; i += KILN_WEBP_THREADS) {
        KILN_GLOBAL const uint8_t *pixel =
            image + kiln_pixel_offset(shape, kiln_clamp_index(left + i % RGB_SIDE, shape.width),
                                      kiln_clamp_index(top + i / RGB_SIDE, shape.height));
        uint32_t color = pixel[0] | (uint32_t)pixel[1] << 8 | (uint32_t)pixel[2] << 16;
        work->rgb[i] = shape.channels == 4 && pixel[3] == 0 ? INVISIBLE : color;
    }
}

/* The first threads each add up a row. */
KILN_INLINE void sum_visible(KILN_LOCAL struct webp_conversion *work)
{
    uint32_t row = get_local_id(0);
    uint32_t sums[4] = {0, 0, 0, 0};
    for (uint32_t x = 0; row < RGB_SIDE && x < RGB_SIDE; x++) {
        uint32_t color = work->rgb[row * RGB_SIDE + x];
        for (uint32_t i = 0; i < 3; i++)
            sums[i] += color >> 8 * i & 255;
        sums[3] += color != INVISIBLE;
    }
    for (uint32_t i = 0; row < RGB_SIDE && i < 4; i++)
        atomic_add(&work->visible_sums[i], sums[i]);
}

/* Invisible pixels get the mean colour of the others, which takes few bits and leaves no fringe. */
KILN_INLINE void fill_invisible(KILN_LOCAL struct webp_conversion *work)
{
    uint32_t mean = 0;
    for (uint32_t i = 0; i < 3; i++)
        mean |= work->visible_sums[i] / max(work->visible_sums[3], 1U) << 8 * i;
    for (uint32_t i = get_local_id(0); i < RGB_SIDE * RGB_SIDE; i += KILN_WEBP_THREADS)
        if (work->rgb[i] == INVISIBLE)
            work->rgb[i] = mean;
}

/* Of four, in 32nds. */
KILN_INLINE int32_t chroma_tap(uint32_t tap)
{
    return tap == 0 || tap == 3 ? -CHROMA_SHARPENING : 16 + CHROMA_SHARPENING;
}

KILN_INLINE void subsample_chroma(uint32_t place, KILN_LOCAL struct webp_conversion *work)
{
    KILN_LOCAL const uint32_t *rgb =
        work->rgb + 2 * (place / CHROMA_SIDE * RGB_SIDE + place % CHROMA_SIDE);
    struct webp_color sum = {0, 0, 0};
    for (uint32_t i = 0; i < 16; i++) {
        struct webp_color color = unpack_color(rgb[i / 4 * RGB_SIDE + i % 4]);
        int32_t weight = chroma_tap(i / 4) * chroma_tap(i % 4);
        sum.red += weight * color.red;
        sum.green += weight * color.green;
        sum.blue += weight * color.blue;
    }
    /* The sums have 10 bits of fraction, and the factors 12. */
    int32_t u = 1799 * sum.blue - 607 * sum.red - 1192 * sum.green;
    int32_t v = 1799 * sum.red - 1506 * sum.green - 293 * sum.blue;
    work->chroma[0][place] = (uint8_t)clamp(128 + ((u + (1 << 21)) >> 22), 0, 255);
    work->chroma[1][place] = (uint8_t)clamp(128 + ((v + (1 << 21)) >> 22), 0, 255);
}

/* As a decoder interpolates it: in 16ths, around 0. */
KILN_INLINE int32_t chroma_at(KILN_LOCAL const uint8_t *plane, uint32_t x, uint32_t y)
{
    KILN_LOCAL const uint8_t *near = plane + (y / 2 + 1) * CHROMA_SIDE + x / 2 + 1;
    int32_t across = x % 2 ? 1 : -1;
    int32_t down = y % 2 ? CHROMA_SIDE : -CHROMA_SIDE;
    return 9 * near[0] + 3 * (near[across] + near[down]) + near[across + down] - 16 * 128;
}

/* With the weights of BT.709, in 64ths. */
KILN_INLINE int32_t weigh_channels(int32_t red, int32_t green, int32_t blue)
{
    return 14 * red + 45 * green + 5 * blue;
}

/* Two steps of Newton's method, on values in 16ths whose squares stand for light. */
KILN_INLINE uint32_t choose_luma(KILN_LOCAL const struct webp_conversion *work, uint32_t x,
                                 uint32_t y)
{
    struct webp_color want = unpack_color(work->rgb[(y + RGB_MARGIN) * RGB_SIDE + x + RGB_MARGIN]);
    int32_t light =
        256 * weigh_channels(want.red * want.red, want.green * want.green, want.blue * want.blue);
    int32_t u = chroma_at(work->chroma[0], x, y);
    int32_t v = chroma_at(work->chroma[1], x, y);
    struct webp_color tint = {(6537 * v) >> 12, (-1605 * u - 3330 * v) >> 12, (8263 * u) >> 12};
    int32_t gray = (1225 * want.red + 2404 * want.green + 467 * want.blue + 128) >> 8;
    for (uint32_t i = 0; i < 2; i++) {
        int32_t red = clamp(gray + tint.red, 0, 16 * 255);
        int32_t green = clamp(gray + tint.green, 0, 16 * 255);
        int32_t blue = clamp(gray + tint.blue, 0, 16 * 255);
        int32_t slope = 2 * weigh_channels(red, green, blue) + 8192; /* not 0 in black */
        gray += (light - weigh_channels(red * red, green * green, blue * blue)) / slope;
    }
    return (uint32_t)clamp(16 + ((3518 * gray + 32768) >> 16), 0, 255);
}

/* How well errors show in a block, in 4,096ths: less as its variance rises, and as it is lighter.
 */
KILN_INLINE uint32_t measure_flatness(KILN_LOCAL const uint8_t *block)
{
    const uint32_t halving_variance = 15 * 256;
    uint32_t sum = 0;
    uint32_t squares = 0;
    for (uint32_t i = 0; i < 16; i++) {
        sum += block[i];
        squares += (uint32_t)block[i] * block[i];
    }
    uint32_t variance = 16 * squares - sum * sum; /* in 256ths */
    return (4946 - sum * 17 / 32) * halving_variance / (variance + halving_variance);
}

/* From 0, for the macroblocks that need the finest steps. */
KILN_INLINE uint32_t choose_segment(KILN_LOCAL const struct webp_conversion *work)
{
    uint32_t flatness = 0;
    for (uint32_t block = 0; block < KILN_VP8_LUMA_BLOCKS; block++)
        flatness += work->flatness[block];
    uint32_t percent = 100 * flatness / (4096 * KILN_VP8_LUMA_BLOCKS);
    return (percent < 76) + (percent < 57) + (percent < 15);
}

#endif
