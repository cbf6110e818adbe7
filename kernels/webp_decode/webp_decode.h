/* What VP8's parser gives to the kernels that rebuild a key frame. docs/contributing/webp.md has
 * the method.
 *
 * A *parsed frame* is a struct kiln_vp8_frame, its macroblocks, and then their levels. It comes
 * from a codec process, so the kernels must keep within their buffers whatever it holds. */
#ifndef KILN_KERNELS_WEBP_DECODE_WEBP_DECODE_H
#define KILN_KERNELS_WEBP_DECODE_WEBP_DECODE_H

#include "kernels/webp_encode/webp_encode.h"

/* A group takes a band of rows, with a thread for each line of a macroblock. */
#define KILN_VP8_GROUP_THREADS 256
#define KILN_VP8_BAND_ROWS 16
#define KILN_VP8_LAUNCH_STEPS 32

/* A row is two steps behind the one above, and bands read each other only across launches. */
#define KILN_VP8_BAND_LAG (2 * KILN_VP8_BAND_ROWS + KILN_VP8_LAUNCH_STEPS)

/* Up to this sum of a block's magnitudes, its inverse DCT fits 16 bits. Beyond, decoders differ. */
#define KILN_VP8_MAX_BLOCK_SUM 18200

struct kiln_vp8_filter {
    uint8_t edge_limit; /* between blocks; 0 turns the filter off */
    uint8_t interior_limit;
    uint8_t variance_limit;
    uint8_t is_simple;
};

struct kiln_vp8_frame {
    uint16_t steps[KILN_VP8_SEGMENTS][KILN_VP8_BLOCK_TYPES][2]; /* of DC, and of the rest */
    struct kiln_vp8_filter filters[KILN_VP8_SEGMENTS][2];       /* whole, and split */
};

/* Its levels are those of Y2 and then of each block, in zigzag order up to the block's end. A level
 * takes 16 bits: twice its magnitude, and 1 if it is negative. */
struct kiln_vp8_macroblock {
    uint32_t first_level;
    uint8_t block_modes[KILN_VP8_LUMA_BLOCKS];
    uint8_t ends[KILN_VP8_BLOCKS];
    uint8_t luma_mode, chroma_mode, segment;
};

/* What a macroblock adds to its prediction. */
struct kiln_vp8_residue {
    uint32_t pairs[KILN_VP8_PIXEL_BLOCKS * 8]; /* 16 bits a sample, each with 256 added */
    uint8_t is_coded[KILN_VP8_PIXEL_BLOCKS];
};

/* The planes follow each other in one buffer, and hold whole macroblocks. */
struct kiln_vp8_params {
    uint32_t columns, rows;
    uint32_t level_count;
    uint32_t first_band; /* these two are of one launch */
    int32_t first_step;
};

#ifdef KILN_HOST_COMPILER
#include "kernels/common/kernel.h"
extern const struct kiln_kernel kiln_kernel_vp8_transform;
extern const struct kiln_kernel kiln_kernel_vp8_predict;
extern const struct kiln_kernel kiln_kernel_vp8_filter;
#endif

KILN_INLINE uint32_t kiln_vp8_levels_offset(uint32_t macroblocks)
{
    return (uint32_t)(sizeof(struct kiln_vp8_frame) +
                      macroblocks * sizeof(struct kiln_vp8_macroblock));
}

KILN_INLINE uint32_t kiln_vp8_plane_offset(struct kiln_vp8_params p, uint32_t plane)
{
    return plane == 0 ? 0 : p.columns * p.rows * (192 + 64 * plane);
}

KILN_INLINE uint32_t kiln_vp8_side(uint32_t plane)
{
    return plane == 0 ? 16 : 8;
}

#endif
