/* From pixels to quantised coefficients on the CPU, a strip of MCUs at a time. */
#ifndef KILN_CORE_CODECS_JPEG_CPU_TRANSFORM_H
#define KILN_CORE_CODECS_JPEG_CPU_TRANSFORM_H

#include "core/codecs/jpeg/encode_tables.h"

/* A strip is one MCU high and this many pixels wide, so that it stays in the first-level cache. */
#define KILN_JPEG_STRIP_WIDTH 128U
#define KILN_JPEG_STRIP_BLOCKS (3 * KILN_JPEG_STRIP_WIDTH / 8)

struct kiln_jpeg_source {
    const struct kiln_bitmap *pixels;
    struct kiln_jpeg_frame frame;
    struct kiln_jpeg_encode_tables tables;
    uint32_t zigzag_bits[2]
                        [64]; /* the low and high half of each AC coefficient's bit in `nonzero` */
    uint32_t strips_across;
    uint32_t strip_count;
};

/* A token has a symbol in its low 16 bits, and above them its value as a scan states it: a
 * negative one less 1. */
static inline uint32_t kiln_jpeg_token(uint32_t symbol, int32_t value)
{
    return (uint32_t)(value - (value < 0)) << 16 | symbol;
}

static inline int32_t kiln_jpeg_value_of(uint32_t token)
{
    int32_t stated = (int16_t)(token >> 16);
    return stated + (stated < 0);
}

struct kiln_jpeg_coefficients {
    uint32_t tokens[64]; /* of the nonzero AC, with luma's symbols and no run; column by column */
    uint64_t nonzero;    /* bit n is for the AC coefficient at place n in zigzag order */
    int32_t dc;
};

struct kiln_jpeg_strip {
    uint32_t mcu_x, mcu_y;
    uint32_t mcu_count;
    struct kiln_jpeg_coefficients blocks[KILN_JPEG_STRIP_BLOCKS]; /* in the scan's order */
};

/* Borrows the pixels, which are 8-bit grey or RGB. */
void kiln_jpeg_source_init(struct kiln_jpeg_source *source, const struct kiln_bitmap *pixels,
                           const struct kiln_encode_options *options);

/* Strips are numbered in the scan's order. */
void kiln_jpeg_transform_strip(const struct kiln_jpeg_source *source, uint32_t index,
                               struct kiln_jpeg_strip *strip);

#endif
