/* VP8's loop filters (RFC 6386, section 15). A thread takes a line across a macroblock's edges. */
#ifndef KILN_KERNELS_WEBP_DECODE_FILTER_H
#define KILN_KERNELS_WEBP_DECODE_FILTER_H

#include "kernels/webp_decode/place.h"

KILN_INLINE int32_t gap(int32_t a, int32_t b)
{
    return max(a - b, b - a);
}

KILN_INLINE int32_t signed_byte(int32_t value)
{
    return clamp(value, -128, 127);
}

/* Moves two samples towards each other. The edge lies between s[3] and s[4]. */
KILN_INLINE void narrow(int32_t *s, int32_t depth, int32_t before, int32_t after)
{
    s[3 - depth] = clamp(s[3 - depth] + before, 0, 255);
    s[4 + depth] = clamp(s[4 + depth] - after, 0, 255);
}

KILN_INLINE void filter_edge(int32_t *s, struct kiln_vp8_filter filter, bool is_outer)
{
    int32_t near = max(gap(s[2], s[3]), gap(s[4], s[5]));
    int32_t far = max(max(gap(s[0], s[1]), gap(s[1], s[2])), max(gap(s[5], s[6]), gap(s[6], s[7])));
    if (2 * gap(s[3], s[4]) + (gap(s[2], s[5]) >> 1) > filter.edge_limit + (is_outer ? 4 : 0) ||
        (!filter.is_simple && max(near, far) > filter.interior_limit))
        return;
    bool is_short = filter.is_simple || near > filter.variance_limit;
    int32_t step =
        signed_byte(3 * (s[4] - s[3]) + (is_short || is_outer ? signed_byte(s[2] - s[5]) : 0));
    if (is_outer && !is_short) {
        KILN_UNROLL
        for (int32_t depth = 0; depth < 3; depth++) {
            int32_t share = ((27 - 9 * depth) * step + 63) >> 7;
            narrow(s, depth, share, share);
        }
        return;
    }
    int32_t after = signed_byte(step + 4) >> 3;
    narrow(s, 0, signed_byte(step + 3) >> 3, after);
    if (!is_short)
        narrow(s, 1, (after + 1) >> 1, (after + 1) >> 1);
}

/* Four samples of a line. In a row they move as one word, as each thread has a row of its own. */
KILN_INLINE void load_four(KILN_GLOBAL const uint8_t *from, int32_t pitch, int32_t *s)
{
    uint32_t word = pitch == 1 ? *(KILN_GLOBAL const uint32_t *)from : 0;
    KILN_UNROLL
    for (int32_t i = 0; i < 4; i++)
        s[i] = pitch == 1 ? (int32_t)(word >> 8 * i & 255) : from[i * pitch];
}

KILN_INLINE void store_four(KILN_GLOBAL uint8_t *to, int32_t pitch, const int32_t *s)
{
    if (pitch == 1) {
        *(KILN_GLOBAL uint32_t *)to = (uint32_t)(s[0] | s[1] << 8 | s[2] << 16) | (uint32_t)s[3]
                                                                                      << 24;
        return;
    }
    KILN_UNROLL
    for (int32_t i = 0; i < 4; i++)
        to[i * pitch] = (uint8_t)s[i];
}

/* The line stays in registers, with the four samples before it. */
KILN_INLINE void filter_line(KILN_GLOBAL uint8_t *line, int32_t pitch, int32_t side,
                             struct kiln_vp8_filter filter, bool has_outer, bool has_inner)
{
    int32_t s[20] = {0};
    KILN_UNROLL
    for (int32_t i = 0; i < 20; i += 4)
        if (i == 0 ? has_outer : i <= side)
            load_four(line + (i - 4) * pitch, pitch, s + i);
    KILN_UNROLL
    for (int32_t i = 0; i < 16; i += 4)
        if (i == 0 ? has_outer : has_inner && i < side)
            filter_edge(s + i, filter, i == 0);
    KILN_UNROLL
    for (int32_t i = 0; i < 20; i += 4)
        if (i == 0 ? has_outer : i <= side)
            store_four(line + (i - 4) * pitch, pitch, s + i);
}

KILN_INLINE bool has_residue(KILN_GLOBAL const struct kiln_vp8_residue *residue)
{
    KILN_GLOBAL const uint32_t *fours = (KILN_GLOBAL const uint32_t *)residue->is_coded;
    uint32_t any = 0;
    KILN_UNROLL
    for (uint32_t i = 0; i < KILN_VP8_PIXEL_BLOCKS / 4; i++)
        any |= fours[i];
    return any != 0;
}

/* Along the macroblock's rows, or down its columns. */
KILN_INLINE void filter_macroblock(struct kiln_vp8_params p,
                                   KILN_GLOBAL const struct kiln_vp8_frame *frame,
                                   KILN_GLOBAL const struct kiln_vp8_residue *residues,
                                   KILN_GLOBAL uint8_t *planes, struct vp8_place at, bool is_down)
{
    KILN_GLOBAL const struct kiln_vp8_macroblock *own = macroblock_at(frame, at.index);
    bool is_split = own->luma_mode == KILN_VP8_SPLIT;
    struct kiln_vp8_filter filter = frame->filters[own->segment % KILN_VP8_SEGMENTS][is_split];
    bool has_inner = is_split || has_residue(residues + at.index);
    uint32_t passes = filter.edge_limit == 0 ? 0 : filter.is_simple ? 1 : 2;
#pragma unroll 1
    for (uint32_t is_chroma = 0; is_chroma < passes; is_chroma++) {
        uint32_t plane = is_chroma ? 1 + at.lane / 8 : 0;
        uint32_t side = kiln_vp8_side(plane);
        int32_t stride = stride_of(p, plane);
        int32_t first = (int32_t)(at.lane & (side - 1)) * (is_down ? 1 : stride);
        filter_line(planes + origin_of(p, at, plane) + first, is_down ? stride : 1, (int32_t)side,
                    filter, (is_down ? at.row : at.column) > 0, has_inner);
    }
}

#endif
