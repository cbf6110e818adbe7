/* Where a thread is in the wavefront, and where its macroblock's data lie. */
#ifndef KILN_KERNELS_WEBP_DECODE_PLACE_H
#define KILN_KERNELS_WEBP_DECODE_PLACE_H

#include "kernels/webp_decode/webp_decode.h"

struct vp8_place {
    uint32_t column, row, index; /* of the macroblock */
    uint32_t lane;
    bool is_inside;
};

KILN_INLINE struct vp8_place place_at(struct kiln_vp8_params p, uint32_t step)
{
    uint32_t band = p.first_band + (uint32_t)get_group_id(0);
    uint32_t team = (uint32_t)get_local_id(0) / 16;
    struct vp8_place at;
    at.column = (uint32_t)p.first_step + step - band * KILN_VP8_BAND_LAG - 2 * team;
    at.row = band * KILN_VP8_BAND_ROWS + team;
    at.index = at.row * p.columns + at.column;
    at.lane = (uint32_t)get_local_id(0) % 16;
    at.is_inside = at.column < p.columns && at.row < p.rows;
    return at;
}

KILN_INLINE KILN_GLOBAL const struct kiln_vp8_macroblock *
macroblock_at(KILN_GLOBAL const struct kiln_vp8_frame *frame, uint32_t index)
{
    return (KILN_GLOBAL const struct kiln_vp8_macroblock *)(frame + 1) + index;
}

KILN_INLINE int32_t stride_of(struct kiln_vp8_params p, uint32_t plane)
{
    return (int32_t)(p.columns * kiln_vp8_side(plane));
}

/* Of the macroblock's first sample. */
KILN_INLINE int32_t origin_of(struct kiln_vp8_params p, struct vp8_place at, uint32_t plane)
{
    uint32_t side = kiln_vp8_side(plane);
    return (int32_t)(kiln_vp8_plane_offset(p, plane) +
                     (at.row * p.columns * side + at.column) * side);
}

#endif
