/* The shared memory of those who code one macroblock: two *teams* of 32 threads, or lanes.
 *
 * One team tries the macroblock split into blocks with modes of their own (split.h). The other
 * meanwhile tries the modes of the whole (whole.h). They meet to choose (choice.h). */
#ifndef KILN_KERNELS_WEBP_ENCODE_TEAM_H
#define KILN_KERNELS_WEBP_ENCODE_TEAM_H

#include "kernels/webp_encode/webp_encode.h"

#define CANVAS_STRIDE 24
#define CANVAS_ORIGIN (CANVAS_STRIDE + 4)
#define GRID_STRIDE 5

/* The side of a macroblock that a neighbour lies on. */
#define ABOVE 0
#define LEFT 1

/* In CUDA a team is a warp, which waits for no other, and passes over work that is not its own. In
 * OpenCL every thread of the group must reach each barrier, so there the teams take turns. */
#ifdef __CUDACC__
#define team_barrier() __syncwarp()
#define TEAMS_ARE_WARPS true
#else
#define team_barrier() kiln_barrier()
#define TEAMS_ARE_WARPS false
#endif

#define IN_QUADS __attribute__((aligned(KILN_QUAD_BYTES)))

/* What the split team has of one of the two blocks of a round. */
struct webp_block_work {
    float coefficients[KILN_VP8_MODES][20] IN_QUADS; /* the padding avoids bank conflicts */
    int32_t dequantised[16];
    uint32_t ranks[KILN_VP8_MODES];
    uint16_t mode_rates[KILN_VP8_MODES];
    uint8_t ends[KILN_VP8_MODES];
    float palette[KILN_WEBP_PALETTE_SIZE];
    float total_cost; /* of all rounds */
    uint32_t total_mode_rate;
};

/* Pixels in floats run from 0 to 1. GPUs take floats twice as fast as integers. */
struct webp_work {
    float source[KILN_VP8_PIXEL_BLOCKS][16] IN_QUADS;

    /* The pixels along each side: 16 of luma, 8 of U and 8 of V. Each four are an *edge*. */
    float edges[2][32];
    float corners[3];              /* of each plane */
    float means[3];                /* likewise: the prediction of the DC mode */
    uint8_t coded_edges[2][8 + 1]; /* whether the block beyond each edge has levels; then Y2 */

    /* Luma as it is when split, each with a row above and a column to the left. */
    uint8_t canvas[17 * CANVAS_STRIDE] IN_QUADS;
    uint8_t split_modes[GRID_STRIDE * GRID_STRIDE];
    uint8_t split_ends[GRID_STRIDE * GRID_STRIDE];
    struct webp_block_work blocks[2];

    float whole_dcs[KILN_VP8_WHOLE_MODES][KILN_VP8_LUMA_BLOCKS] IN_QUADS;
    float whole_costs[KILN_VP8_WHOLE_MODES][KILN_VP8_BLOCKS + 3];
    int32_t y2_dequantised[16];
    uint32_t luma_ranks[KILN_VP8_WHOLE_MODES];
    uint32_t chroma_ranks[KILN_VP8_WHOLE_MODES];
    uint8_t whole_ends[KILN_VP8_BLOCKS];

    uint32_t segment;
    uint32_t mode_credit;
    float mode_weight; /* of the rate of modes, which rises as the credit runs out */
};

/* What each lane knows of its macroblock. */
struct webp_lane {
    uint32_t index;
    uint32_t x;
    uint32_t y;
    KILN_LOCAL struct webp_work *work;
    KILN_LOCAL const struct kiln_webp_search *search;
    KILN_GLOBAL struct kiln_webp_macroblock *macroblock;
    KILN_GLOBAL uint8_t *pixels;
};

KILN_INLINE float float_of_pixel(int32_t pixel)
{
    return (float)pixel * (1.0F / 255);
}

KILN_INLINE int32_t pixel_of_float(float value)
{
    return (int32_t)(kiln_bits_from_float(fma(value, 255.0F, KILN_ROUNDING_BIAS)) & 0xffff);
}

KILN_INLINE float clamp_to_unit(float value)
{
#ifdef __CUDACC__
    return __saturatef(value);
#else
    return clamp(value, 0.0F, 1.0F);
#endif
}

/* The edge on that side which is in line with the block. */
KILN_INLINE uint32_t edge_of_block(uint32_t block, uint32_t side)
{
    if (block < KILN_VP8_LUMA_BLOCKS)
        return side == ABOVE ? block % 4 : block / 4;
    return side == ABOVE ? block / 4 * 2 + block % 2 - 4 : block / 2 - 4;
}

KILN_INLINE KILN_LOCAL uint8_t *canvas_of_block(KILN_LOCAL struct webp_work *work, uint32_t block)
{
    return work->canvas + CANVAS_ORIGIN + 4 * (block / 4 * CANVAS_STRIDE + block % 4);
}

/* Where a luma block lies in the grids of modes and ends. */
KILN_INLINE uint32_t cell_of_block(uint32_t block)
{
    return GRID_STRIDE + 1 + block + block / 4;
}

KILN_INLINE KILN_LOCAL const struct kiln_webp_quantiser *quantiser_of(const struct webp_lane *lane,
                                                                      uint32_t type)
{
    return &lane->search->quantisers[lane->work->segment][type];
}

#endif
