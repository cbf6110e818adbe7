#include "kernels/common/gpu.h"
#include "kernels/webp_decode/filter.h"
#include "kernels/webp_decode/predict.h"
#include "kernels/webp_encode/transform.h"

KILN_INLINE void dequantise(struct kiln_vp8_params p,
                            KILN_GLOBAL const struct kiln_vp8_frame *frame,
                            KILN_GLOBAL const uint16_t *steps, uint32_t first, uint32_t end,
                            int32_t *coefficients)
{
    KILN_GLOBAL const uint16_t *levels =
        (KILN_GLOBAL const uint16_t *)macroblock_at(frame, p.columns * p.rows);
    KILN_UNROLL
    for (uint32_t i = 0; i < 16; i++) {
        uint32_t level = i < end && first + i < p.level_count ? levels[first + i] : 0;
        int32_t magnitude = (int32_t)min(level / 2 * steps[i > 0], 32767U);
        coefficients[unzigzag(i)] = level & 1 ? -magnitude : magnitude;
    }
}

KILN_INLINE void store_residue(const int32_t *coefficients, KILN_GLOBAL uint32_t *pairs)
{
    int32_t sum = 0;
    KILN_UNROLL
    for (uint32_t i = 0; i < 16; i++)
        sum += gap(coefficients[i], 0);
    KILN_UNROLL
    for (uint32_t i = 0; i < 8; i++) {
        int32_t low = 0;
        int32_t high = 0;
        if (sum <= KILN_VP8_MAX_BLOCK_SUM) { /* a sound parser gives no other */
            low = clamp(inverse_transform(coefficients, 2 * i, false), -256, 256);
            high = clamp(inverse_transform(coefficients, 2 * i + 1, false), -256, 256);
        }
        pairs[i] = (uint32_t)(low + 256) | (uint32_t)(high + 256) << 16;
    }
}

/* A thread for each block. */
KILN_KERNEL(KILN_VP8_GROUP_THREADS, 1)
void vp8_transform(struct kiln_vp8_params p, KILN_GLOBAL const struct kiln_vp8_frame *frame,
                   KILN_GLOBAL struct kiln_vp8_residue *residues)
{
    uint32_t index = (uint32_t)get_global_id(0) / KILN_VP8_PIXEL_BLOCKS;
    uint32_t block = (uint32_t)get_global_id(0) % KILN_VP8_PIXEL_BLOCKS;
    if (index >= p.columns * p.rows)
        return;
    KILN_GLOBAL const struct kiln_vp8_macroblock *own = macroblock_at(frame, index);
    uint32_t segment = own->segment % KILN_VP8_SEGMENTS;
    uint32_t first = own->first_level + own->ends[KILN_VP8_Y2_BLOCK];
    for (uint32_t earlier = 0; earlier < block; earlier++)
        first += own->ends[earlier];
    bool is_luma = block < KILN_VP8_LUMA_BLOCKS;
    int32_t coefficients[16];
    dequantise(p, frame, frame->steps[segment][is_luma ? KILN_VP8_SPLIT_LUMA : KILN_VP8_CHROMA],
               first, own->ends[block], coefficients);
    if (is_luma && own->luma_mode != KILN_VP8_SPLIT) {
        int32_t y2[16];
        dequantise(p, frame, frame->steps[segment][KILN_VP8_Y2], own->first_level,
                   own->ends[KILN_VP8_Y2_BLOCK], y2);
        coefficients[0] = inverse_transform(y2, block, true);
    }
    residues[index].is_coded[block] = own->ends[block] > 1 || coefficients[0] != 0;
    store_residue(coefficients, residues[index].pairs + 8 * block);
}

KILN_KERNEL(KILN_VP8_GROUP_THREADS, 1)
void vp8_predict(struct kiln_vp8_params p, KILN_GLOBAL const struct kiln_vp8_frame *frame,
                 KILN_GLOBAL const struct kiln_vp8_residue *residues, KILN_GLOBAL uint8_t *planes)
{
    KILN_SHARED struct vp8_canvas canvases[KILN_VP8_BAND_ROWS];
    KILN_LOCAL struct vp8_canvas *canvas = canvases + get_local_id(0) / 16;
    uint64_t sources =
        sources_of_pixel((int32_t)(get_local_id(0) % 4), (int32_t)(get_local_id(0) / 4 % 4));
#pragma unroll 1
    for (uint32_t step = 0; step < KILN_VP8_LAUNCH_STEPS; step++) {
        struct vp8_place at = place_at(p, step);
        uint32_t luma_mode = KILN_VP8_DC;
        uint32_t chroma_mode = KILN_VP8_DC;
        if (at.is_inside) {
            KILN_GLOBAL const struct kiln_vp8_macroblock *own = macroblock_at(frame, at.index);
            luma_mode = own->luma_mode;
            chroma_mode = own->chroma_mode;
            canvas->block_modes[at.lane] = own->block_modes[at.lane] % KILN_VP8_MODES;
            KILN_UNROLL
            for (uint32_t i = 0; i < 8 * KILN_VP8_PIXEL_BLOCKS; i += 16)
                canvas->pairs[i + at.lane] = residues[at.index].pairs[i + at.lane];
            load_rims(p, planes, at, canvas);
        }
        kiln_barrier();
        if (at.is_inside)
            rebuild_line(canvas, at, 1 + at.lane / 8, chroma_mode);
        if (at.is_inside && luma_mode != KILN_VP8_SPLIT)
            rebuild_line(canvas, at, 0, luma_mode);
#pragma unroll 1
        for (uint32_t block = 0; block < KILN_VP8_LUMA_BLOCKS; block++) {
            if (luma_mode == KILN_VP8_SPLIT)
                rebuild_pixel(canvas, block, at.lane, sources);
            kiln_barrier();
        }
        if (at.is_inside) {
            store_line(p, planes, at, canvas, 0);
            store_line(p, planes, at, canvas, 1 + at.lane / 8);
        }
        kiln_barrier();
    }
}

KILN_KERNEL(KILN_VP8_GROUP_THREADS, 1)
void vp8_filter(struct kiln_vp8_params p, KILN_GLOBAL const struct kiln_vp8_frame *frame,
                KILN_GLOBAL const struct kiln_vp8_residue *residues, KILN_GLOBAL uint8_t *planes)
{
#pragma unroll 1
    for (uint32_t pass = 0; pass < 2 * KILN_VP8_LAUNCH_STEPS; pass++) {
        struct vp8_place at = place_at(p, pass / 2);
        if (at.is_inside)
            filter_macroblock(p, frame, residues, planes, at, pass % 2 != 0);
        kiln_barrier();
    }
}
