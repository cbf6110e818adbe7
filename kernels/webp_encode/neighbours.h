/* Loads what the teams need of their macroblock and of those above it and to its left.
 *
 * All loads come before any branch, so that they wait for memory together. In place of a neighbour
 * beyond the frame they read the macroblock itself, and what they get is then replaced. */
#ifndef KILN_KERNELS_WEBP_ENCODE_NEIGHBOURS_H
#define KILN_KERNELS_WEBP_ENCODE_NEIGHBOURS_H

#include "kernels/webp_encode/team.h"

/* What the format puts beyond the frame. */
#define ABOVE_THE_FRAME 127
#define LEFT_OF_THE_FRAME 129

/* One pixel along a side, and what belongs to its block. */
struct webp_border {
    uint8_t pixel;
    uint8_t end;
    uint8_t mode;
    uint8_t y2_context;
};

/* The block of the neighbour on that side which touches an edge. */
KILN_INLINE uint32_t block_at_edge(uint32_t edge, uint32_t side)
{
    if (edge < 4)
        return side == ABOVE ? 12 + edge : 4 * edge + 3;
    uint32_t first = 8 + 4 * (edge / 2);
    return first + (side == ABOVE ? 2 + edge % 2 : 2 * (edge % 2) + 1);
}

/* In macroblocks; 0 if there is none. */
KILN_INLINE uint32_t distance_to(struct kiln_webp_params p, const struct webp_lane *lane,
                                 uint32_t side)
{
    return side == ABOVE ? (lane->y > 0 ? p.columns : 0) : lane->x > 0;
}

KILN_INLINE struct webp_border load_border(const struct webp_lane *lane, uint32_t distance,
                                           uint32_t side)
{
    uint32_t along = lane->index % 4;
    uint32_t block = block_at_edge(lane->index / 4, side);
    KILN_GLOBAL const struct kiln_webp_macroblock *neighbour = lane->macroblock - distance;
    KILN_GLOBAL const uint8_t *pixels = lane->pixels - distance * KILN_WEBP_PIXEL_BYTES;
    struct webp_border border = {
        pixels[16 * block + (side == ABOVE ? 12 + along : 4 * along + 3)], neighbour->ends[block],
        neighbour->block_modes[block % KILN_VP8_LUMA_BLOCKS], neighbour->y2_context[side]};
    return border;
}

KILN_INLINE void keep_border(const struct webp_lane *lane, struct webp_border border,
                             uint32_t distance, uint32_t side)
{
    KILN_LOCAL struct webp_work *work = lane->work;
    struct webp_border beyond = {(uint8_t)(side == ABOVE ? ABOVE_THE_FRAME : LEFT_OF_THE_FRAME), 0,
                                 KILN_VP8_DC, 0};
    if (distance == 0)
        border = beyond;
    uint32_t edge = lane->index / 4;
    work->edges[side][lane->index] = float_of_pixel(border.pixel);
    if (lane->index < 16) {
        uint32_t stride = side == ABOVE ? 1 : CANVAS_STRIDE;
        work->canvas[CANVAS_ORIGIN - CANVAS_STRIDE - 1 + (lane->index + 1) * stride] = border.pixel;
    }
    if (lane->index % 4 == 0)
        work->coded_edges[side][edge] = border.end > 0;
    if (lane->index % 4 == 0 && edge < 4) {
        uint32_t cell = (edge + 1) * (side == ABOVE ? 1 : GRID_STRIDE);
        work->split_modes[cell] = border.mode;
        work->split_ends[cell] = border.end;
    }
    if (lane->index == 0)
        work->coded_edges[side][8] = border.y2_context;
}

/* For one team, with a lane for each block. */
KILN_INLINE void load_source(struct kiln_webp_params p, const struct webp_lane *lane)
{
    KILN_LOCAL struct webp_work *work = lane->work;
    uint32_t back = distance_to(p, lane, LEFT);
    kiln_quad source =
        ((KILN_GLOBAL const kiln_quad *)lane->pixels)[lane->index % KILN_VP8_PIXEL_BLOCKS];
    uint32_t segment = lane->macroblock->segment;
    uint32_t credit = p.mode_allowance + back * (lane->macroblock - back)->mode_credit;

    uint32_t rows[4] = {source.x, source.y, source.z, source.w};
    if (lane->index < KILN_VP8_PIXEL_BLOCKS) {
        KILN_UNROLL
        for (uint32_t i = 0; i < 16; i++)
            work->source[lane->index][i] = float_of_pixel(rows[i / 4] >> 8 * (i % 4) & 255);
    }
    if (lane->index == 0) {
        work->segment = segment;
        work->mode_credit = credit;
        work->mode_weight = credit < KILN_WEBP_AMPLE_MODE_RATE
                                ? (float)KILN_WEBP_AMPLE_MODE_RATE / (float)credit
                                : 1;
    }
}

/* For the other team. */
KILN_INLINE void load_neighbours(struct kiln_webp_params p, const struct webp_lane *lane)
{
    uint32_t up = distance_to(p, lane, ABOVE);
    uint32_t back = distance_to(p, lane, LEFT);
    KILN_GLOBAL const uint8_t *pixels_above = lane->pixels - up * KILN_WEBP_PIXEL_BYTES;
    uint32_t corner_place = 16 * (15 + 4 * (lane->index % 3)) + 15;
    /* Of the four pixels above and to the right. At the frame's side, the last one repeats. */
    uint32_t ahead_place = up && lane->x + 1 < p.columns
                               ? KILN_WEBP_PIXEL_BYTES + 16 * 12 + 12 + lane->index % 4
                               : 255;

    struct webp_border above = load_border(lane, up, ABOVE);
    struct webp_border left = load_border(lane, back, LEFT);
    uint8_t corner = (pixels_above - back * KILN_WEBP_PIXEL_BYTES)[corner_place];
    uint8_t ahead = pixels_above[ahead_place];

    KILN_LOCAL struct webp_work *work = lane->work;
    keep_border(lane, above, up, ABOVE);
    keep_border(lane, left, back, LEFT);
    corner = !up ? ABOVE_THE_FRAME : !back ? LEFT_OF_THE_FRAME : corner;
    if (lane->index < 16) /* every block of the last column is predicted from the same four */
        canvas_of_block(work, lane->index | 3)[4 - CANVAS_STRIDE + (int32_t)(lane->index % 4)] =
            up ? ahead : ABOVE_THE_FRAME;
    if (lane->index < 3)
        work->corners[lane->index] = float_of_pixel(corner);
    if (lane->index == 0)
        work->canvas[CANVAS_ORIGIN - CANVAS_STRIDE - 1] = corner;
}

#endif
