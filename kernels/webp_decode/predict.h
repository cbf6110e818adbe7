/* Predicts a macroblock from its unfiltered neighbours (RFC 6386, section 12). */
#ifndef KILN_KERNELS_WEBP_DECODE_PREDICT_H
#define KILN_KERNELS_WEBP_DECODE_PREDICT_H

#include "kernels/webp_decode/place.h"

/* Luma, and chroma to its right, each with a rim above and to the left. */
#define CANVAS_STRIDE 44

struct vp8_canvas {
    uint32_t pairs[KILN_VP8_PIXEL_BLOCKS * 8];
    uint8_t samples[17 * CANVAS_STRIDE];
    uint8_t block_modes[KILN_VP8_LUMA_BLOCKS];
};

KILN_INLINE KILN_LOCAL uint8_t *samples_of(KILN_LOCAL struct vp8_canvas *canvas, uint32_t plane)
{
    return canvas->samples + CANVAS_STRIDE + (plane == 0 ? 1 : 12 + 10 * plane);
}

/* A sample of the rim. Above the frame all are 127, and to its left 129. */
KILN_INLINE uint8_t neighbour(struct kiln_vp8_params p, KILN_GLOBAL const uint8_t *planes,
                              struct vp8_place at, uint32_t plane, int32_t x, int32_t y)
{
    if (y < 0 && at.row == 0)
        return 127;
    if (x < 0 && at.column == 0)
        return 129;
    return planes[origin_of(p, at, plane) + y * stride_of(p, plane) + x];
}

KILN_INLINE void load_rims(struct kiln_vp8_params p, KILN_GLOBAL const uint8_t *planes,
                           struct vp8_place at, KILN_LOCAL struct vp8_canvas *canvas)
{
    KILN_UNROLL
    for (uint32_t is_chroma = 0; is_chroma < 2; is_chroma++) {
        uint32_t plane = is_chroma ? 1 + at.lane / 8 : 0;
        int32_t i = (int32_t)(at.lane % kiln_vp8_side(plane));
        KILN_LOCAL uint8_t *samples = samples_of(canvas, plane);
        samples[i - CANVAS_STRIDE] = neighbour(p, planes, at, plane, i, -1);
        samples[i * CANVAS_STRIDE - 1] = neighbour(p, planes, at, plane, -1, i);
        if (i == 0)
            samples[-CANVAS_STRIDE - 1] = neighbour(p, planes, at, plane, -1, -1);
    }
    /* All four blocks on the right look at the same samples, above the next macroblock. */
    int32_t x = 16 + (int32_t)(at.lane % 4);
    samples_of(canvas, 0)[((int32_t)(at.lane / 4 * 4) - 1) * CANVAS_STRIDE + x] =
        neighbour(p, planes, at, 0, at.column + 1 < p.columns ? x : 15, -1);
}

KILN_INLINE uint8_t add_residue(KILN_LOCAL const struct vp8_canvas *canvas, int32_t prediction,
                                uint32_t sample)
{
    int32_t residue = (int32_t)(canvas->pairs[sample / 2] >> sample % 2 * 16 & 0xffffU) - 256;
    return (uint8_t)clamp(clamp(prediction, 0, 255) + residue, 0, 255);
}

KILN_INLINE int32_t mean_of_rim(KILN_LOCAL const uint8_t *samples, struct vp8_place at,
                                int32_t side)
{
    int32_t above = 0;
    int32_t left = 0;
    for (int32_t i = 0; i < side; i++) {
        above += samples[i - CANVAS_STRIDE];
        left += samples[i * CANVAS_STRIDE - 1];
    }
    if (at.row == 0 && at.column == 0)
        return 128;
    return ((at.row ? above : left) + (at.column ? left : above) + side) >> (side == 16 ? 5 : 4);
}

/* One line of a plane that is predicted whole. */
KILN_INLINE void rebuild_line(KILN_LOCAL struct vp8_canvas *canvas, struct vp8_place at,
                              uint32_t plane, uint32_t mode)
{
    int32_t side = (int32_t)kiln_vp8_side(plane);
    int32_t y = (int32_t)at.lane & (side - 1);
    KILN_LOCAL uint8_t *samples = samples_of(canvas, plane);
    int32_t base = samples[y * CANVAS_STRIDE - 1];
    if (mode == KILN_VP8_DC)
        base = mean_of_rim(samples, at, side);
    else if (mode == KILN_VP8_TRUE_MOTION)
        base -= samples[-CANVAS_STRIDE - 1];
    else if (mode == KILN_VP8_VERTICAL)
        base = 0;
    int32_t looks_up = mode == KILN_VP8_TRUE_MOTION || mode == KILN_VP8_VERTICAL;
    int32_t first = (plane == 0 ? 0 : 192 + 64 * (int32_t)plane) + y / 4 * 4 * side + y % 4 * 4;
    for (int32_t x = 0; x < side; x++)
        samples[y * CANVAS_STRIDE + x] =
            add_residue(canvas, base + looks_up * samples[x - CANVAS_STRIDE],
                        (uint32_t)(first + x / 4 * 16 + x % 4));
}

KILN_INLINE uint64_t source_field(uint32_t mode, int32_t half_places)
{
    return (uint64_t)(max(half_places, -2) + 2) << 5 * mode;
}

/* A directional mode gives a pixel the mean around a point of the rim: of three samples if the
 * point is on one, and else of two. These are the points, in halves, with 5 bits for each mode. */
KILN_INLINE uint64_t sources_of_pixel(int32_t x, int32_t y)
{
    int32_t steep = 2 * x - y;
    int32_t flat = 2 * y - x;
    return source_field(KILN_VP8_VERTICAL, 10 + 2 * x) |
           source_field(KILN_VP8_HORIZONTAL, 6 - 2 * y) |
           source_field(KILN_VP8_LEFT_DOWN, 12 + 2 * (x + y)) |
           source_field(KILN_VP8_RIGHT_DOWN, 8 + 2 * (x - y)) |
           source_field(KILN_VP8_VERTICAL_RIGHT, min(9 + steep, 10 + 2 * steep)) |
           source_field(KILN_VP8_HORIZONTAL_DOWN, max(7 - flat, 6 - 2 * flat)) |
           source_field(KILN_VP8_VERTICAL_LEFT, max(11 + 2 * x + y, 4 + 4 * x + 2 * y)) |
           source_field(KILN_VP8_HORIZONTAL_UP, 5 - x - 2 * y);
}

/* The rim runs up the block's left (0 to 3), through the corner, and along 8 pixels above. */
KILN_INLINE int32_t rim_at(KILN_LOCAL const uint8_t *block, int32_t place)
{
    int32_t inside = clamp(place, 0, 12);
    return block[inside < 4 ? (3 - inside) * CANVAS_STRIDE - 1 : inside - 5 - CANVAS_STRIDE];
}

KILN_INLINE void rebuild_pixel(KILN_LOCAL struct vp8_canvas *canvas, uint32_t block, uint32_t lane,
                               uint64_t sources)
{
    KILN_LOCAL uint8_t *samples =
        samples_of(canvas, 0) + block / 4 * 4 * CANVAS_STRIDE + block % 4 * 4;
    int32_t x = (int32_t)(lane % 4);
    int32_t y = (int32_t)(lane / 4);
    uint32_t mode = canvas->block_modes[block];
    int32_t point = (int32_t)(sources >> 5 * mode & 31) - 2;
    int32_t prediction = 2;
    int32_t sum = 4;
    KILN_UNROLL
    for (int32_t i = 0; i < 4; i++) {
        prediction += rim_at(samples, (point - 1 + i) >> 1);
        sum += rim_at(samples, i) + rim_at(samples, 5 + i);
    }
    int32_t motion =
        samples[y * CANVAS_STRIDE - 1] + samples[x - CANVAS_STRIDE] - samples[-CANVAS_STRIDE - 1];
    prediction = mode == KILN_VP8_DC            ? sum >> 3
                 : mode == KILN_VP8_TRUE_MOTION ? motion
                                                : prediction >> 2;
    samples[y * CANVAS_STRIDE + x] = add_residue(canvas, prediction, 16 * block + lane);
}

KILN_INLINE void store_line(struct kiln_vp8_params p, KILN_GLOBAL uint8_t *planes,
                            struct vp8_place at, KILN_LOCAL struct vp8_canvas *canvas,
                            uint32_t plane)
{
    int32_t side = (int32_t)kiln_vp8_side(plane);
    int32_t y = (int32_t)at.lane & (side - 1);
    KILN_LOCAL const uint8_t *from = samples_of(canvas, plane) + y * CANVAS_STRIDE;
    KILN_GLOBAL uint32_t *to =
        (KILN_GLOBAL uint32_t *)(planes + origin_of(p, at, plane) + y * stride_of(p, plane));
    for (int32_t x = 0; x < side; x += 4)
        to[x / 4] = from[x] | (uint32_t)from[x + 1] << 8 | (uint32_t)from[x + 2] << 16 |
                    (uint32_t)from[x + 3] << 24;
}

#endif
