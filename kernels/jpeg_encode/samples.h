/* GPU code: from pixels to the samples of a tile's blocks. */
#ifndef KILN_KERNELS_JPEG_ENCODE_SAMPLES_H
#define KILN_KERNELS_JPEG_ENCODE_SAMPLES_H

#include "kernels/common/gpu.h"
#include "kernels/jpeg_encode/transform.h"

/* A tile keeps value i of the block in slot s at [i * TILE_SLOTS + s], so that threads with a block
 * each use different banks. Slots are in the scan's order. */
#define TILE_SLOTS KILN_JPEG_ENCODE_THREADS
#define TILE_ROW (8 * TILE_SLOTS)

/* Loads eight pixels from x on, each into a word. The first channel is the low byte, and bytes
 * above the last channel are unspecified. The last column repeats beyond the edge. */
KILN_INLINE void load_pixels(struct kiln_shape shape, KILN_GLOBAL const uint8_t *image, uint32_t x,
                             uint32_t y, uint32_t *pixels)
{
    KILN_GLOBAL const uint8_t *row = image + kiln_row_offset(shape, y);
    if (x + 8 > shape.width) {
        for (uint32_t i = 0; i < 8; i++) {
            KILN_GLOBAL const uint8_t *pixel = row + min(x + i, shape.width - 1) * shape.channels;
            pixels[i] = shape.channels == 1 ? pixel[0] : pixel[0] | pixel[1] << 8 | pixel[2] << 16;
        }
        return;
    }

    KILN_GLOBAL const uint64_t *words = (KILN_GLOBAL const uint64_t *)(row + x * shape.channels);
    uint64_t first = words[0];
    if (shape.channels == 1) {
        for (uint32_t i = 0; i < 8; i++)
            pixels[i] = (uint32_t)(first >> (8 * i));
        return;
    }
    uint64_t second = words[1];
    uint64_t third = words[2];
    pixels[0] = (uint32_t)first;
    pixels[1] = (uint32_t)(first >> 24);
    pixels[2] = (uint32_t)(first >> 48 | (second & 0xff) << 16);
    pixels[3] = (uint32_t)(second >> 8);
    pixels[4] = (uint32_t)(second >> 32);
    pixels[5] = (uint32_t)(second >> 56 | (third & 0xffff) << 8);
    pixels[6] = (uint32_t)(third >> 16);
    pixels[7] = (uint32_t)(third >> 40);
}

/* A strip is eight pixels across and `luma_down` rows. It gives one row of chroma samples. */
struct strip {
    uint32_t x;
    uint32_t y;
    uint32_t column; /* of its luma block in the MCU */
    uint32_t row;    /* of its chroma samples in their blocks */
};

KILN_INLINE void store_chroma(KILN_LOCAL int16_t *blue_place, int32_t red_excess,
                              int32_t blue_excess)
{
    blue_place[0] = kiln_jpeg_blue_sample((int16_t)red_excess, (int16_t)blue_excess);
    blue_place[1] = kiln_jpeg_red_sample((int16_t)red_excess, (int16_t)blue_excess);
}

/* `red` and `blue` hold each column's excess over green, summed over the strip's rows. */
KILN_INLINE void store_chroma_row(struct kiln_jpeg_frame frame, struct strip strip,
                                  const int32_t *red, const int32_t *blue, KILN_LOCAL int16_t *mcu)
{
    KILN_LOCAL int16_t *row = mcu + frame.mcu_blocks - 2 + strip.row * TILE_ROW;
    if (frame.luma_across == 1) {
        for (uint32_t i = 0; i < 8; i++)
            store_chroma(row + i * TILE_SLOTS, red[i] * KILN_JPEG_SAMPLE_SCALE,
                         blue[i] * KILN_JPEG_SAMPLE_SCALE);
        return;
    }
    int32_t scale = KILN_JPEG_SAMPLE_SCALE >> frame.luma_down;
    for (uint32_t i = 0; i < 4; i++)
        store_chroma(row + (4 * strip.column + i) * TILE_SLOTS,
                     (red[2 * i] + red[2 * i + 1]) * scale,
                     (blue[2 * i] + blue[2 * i + 1]) * scale);
}

KILN_INLINE void convert_color_strip(struct kiln_jpeg_frame frame, KILN_GLOBAL const uint8_t *image,
                                     struct strip strip, KILN_LOCAL int16_t *mcu)
{
    uint32_t luma_y = strip.row * frame.luma_down;
    KILN_LOCAL int16_t *luma =
        mcu + luma_y / 8 * frame.luma_across + strip.column + luma_y % 8 * TILE_ROW;

    int32_t red[8] = {0, 0, 0, 0, 0, 0, 0, 0};
    int32_t blue[8] = {0, 0, 0, 0, 0, 0, 0, 0};
    for (uint32_t line = 0; line < frame.luma_down; line++) {
        uint32_t pixels[8];
        load_pixels(frame.shape, image, strip.x, min(strip.y + line, frame.shape.height - 1),
                    pixels);
        for (uint32_t i = 0; i < 8; i++) {
            int32_t green = (int32_t)(pixels[i] >> 8 & 255);
            int32_t red_excess = (int32_t)(pixels[i] & 255) - green;
            int32_t blue_excess = (int32_t)(pixels[i] >> 16 & 255) - green;
            luma[line * TILE_ROW + i * TILE_SLOTS] =
                kiln_jpeg_luma_sample(green, (int16_t)red_excess, (int16_t)blue_excess);
            red[i] += red_excess;
            blue[i] += blue_excess;
        }
    }
    store_chroma_row(frame, strip, red, blue, mcu);
}

KILN_INLINE void convert_gray_strip(struct kiln_shape shape, KILN_GLOBAL const uint8_t *image,
                                    struct strip strip, KILN_LOCAL int16_t *block)
{
    uint32_t pixels[8];
    load_pixels(shape, image, strip.x, min(strip.y, shape.height - 1), pixels);
    for (uint32_t i = 0; i < 8; i++)
        block[strip.row * TILE_ROW + i * TILE_SLOTS] =
            kiln_jpeg_gray_sample((int32_t)(pixels[i] & 255));
}

/* The whole group fills the tile, whose first MCU is `first_mcu`. Neighbouring threads take
 * neighbouring pixels. MCUs that the image lacks are left as they were. */
KILN_INLINE void load_samples(struct kiln_jpeg_encode_params p, KILN_GLOBAL const uint8_t *image,
                              uint32_t first_mcu, KILN_LOCAL int16_t *tile)
{
    struct kiln_jpeg_frame frame = p.frame;
    uint32_t strips_across = (p.tile_mcus + 1) * frame.luma_across;
    for (uint32_t i = get_local_id(0); i < 8 * strips_across; i += KILN_JPEG_ENCODE_THREADS) {
        uint32_t across = i % strips_across;
        uint32_t mcu_in_tile = across >> (frame.luma_across - 1);
        uint32_t mcu = first_mcu + mcu_in_tile;
        if (mcu >= frame.mcu_count)
            continue;

        struct strip strip;
        strip.column = across & (frame.luma_across - 1);
        strip.row = i / strips_across;
        strip.x = (mcu % frame.mcus_across * frame.luma_across + strip.column) * 8;
        strip.y = (mcu / frame.mcus_across * 8 + strip.row) * frame.luma_down;
        if (frame.shape.channels == 1)
            convert_gray_strip(frame.shape, image, strip, tile + mcu_in_tile);
        else
            convert_color_strip(frame, image, strip, tile + mcu_in_tile * frame.mcu_blocks);
    }
}

#endif
