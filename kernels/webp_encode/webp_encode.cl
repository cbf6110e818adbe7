/* Lossy WebP encoding, up to the entropy coder. webp_encode.h describes the buffers. */
#include "kernels/webp_encode/choice.h"
#include "kernels/webp_encode/convert.h"
#include "kernels/webp_encode/neighbours.h"
#include "kernels/webp_encode/split.h"

#define SEARCH_QUADS (sizeof(struct kiln_webp_search) / KILN_QUAD_BYTES)

#define PIXEL_BUFFERS                                                                              \
    KILN_GLOBAL const struct kiln_webp_tables *restrict tables,                                    \
        KILN_GLOBAL struct kiln_webp_macroblock *macroblocks,                                      \
        KILN_GLOBAL struct kiln_webp_scratch *restrict scratch, KILN_GLOBAL uint8_t *pixels,       \
        KILN_GLOBAL const uint8_t *restrict image

/* A group for each macroblock. It also chooses the segment, and clears the counts of answers. */
KILN_KERNEL(KILN_WEBP_THREADS, 1)
void webp_convert(struct kiln_webp_params p, PIXEL_BUFFERS)
{
    KILN_SHARED struct webp_conversion work;
    uint32_t thread = get_local_id(0);
    uint32_t index = (uint32_t)get_group_id(1) * p.columns + (uint32_t)get_group_id(0);
    KILN_GLOBAL uint8_t *target = pixels + index * KILN_WEBP_PIXEL_BYTES;
    for (uint32_t i = thread; index == 0 && i < 2 * KILN_VP8_ADAPTED_NODES; i += KILN_WEBP_THREADS)
        scratch->answers[i] = 0;
    if (thread < 4)
        work.visible_sums[thread] = 0;
    load_rgb(p.shape, image, &work);
    kiln_barrier();

    if (kiln_has_alpha(p.shape))
        sum_visible(&work);
    kiln_barrier();
    if (kiln_has_alpha(p.shape))
        fill_invisible(&work);
    kiln_barrier();

    if (thread < CHROMA_SIDE * CHROMA_SIDE)
        subsample_chroma(thread, &work);
    kiln_barrier();

    uint32_t block = thread / 16;
    uint32_t x = thread % 4;
    uint32_t y = thread / 4 % 4;
    work.luma[thread] = (uint8_t)choose_luma(&work, block % 4 * 4 + x, block / 4 * 4 + y);
    target[thread] = work.luma[thread];
    if (block < 8) {
        uint32_t place = (block / 2 % 2 * 4 + y + 1) * CHROMA_SIDE + block % 2 * 4 + x + 1;
        target[16 * KILN_VP8_LUMA_BLOCKS + thread] = work.chroma[block / 4][place];
    }
    kiln_barrier();

    if (thread < KILN_VP8_LUMA_BLOCKS)
        work.flatness[thread] = measure_flatness(work.luma + 16 * thread);
    kiln_barrier();

    if (thread == 0)
        macroblocks[index].segment =
            (uint8_t)(p.has_flags ? choose_segment(&work) : KILN_WEBP_PLAIN_SEGMENT);
}

/* Every thread of the group calls it. */
KILN_INLINE void code_macroblock(struct kiln_webp_params p, const struct webp_lane *lane,
                                 bool splits)
{
    bool exists = lane->x < p.columns && lane->y < p.rows;
    if (exists && splits)
        load_source(p, lane);
    if (exists && !splits)
        load_neighbours(p, lane);
    kiln_barrier();

    try_split(lane, exists && splits);
    struct webp_coded_block coded = try_whole(lane, exists && !splits);
    kiln_barrier();

    if (exists && lane->index < KILN_VP8_BLOCKS) {
        struct webp_choice choice = choose_luma_mode(lane);
        if (splits)
            store_description(lane, choice);
        else
            store_block(lane, choice, coded);
    }
}

/* A group for each band that has work in this launch. Its first half holds the split teams. */
KILN_DENSE_KERNEL(KILN_WEBP_THREADS, 1, 2)
void webp_code_bands(struct kiln_webp_params p, PIXEL_BUFFERS)
{
    KILN_SHARED struct webp_work work[KILN_WEBP_BAND_ROWS];
    KILN_SHARED union {
        kiln_quad quads[SEARCH_QUADS];
        struct kiln_webp_search named;
    } search;
    for (uint32_t i = get_local_id(0); i < SEARCH_QUADS; i += KILN_WEBP_THREADS)
        search.quads[i] = ((KILN_GLOBAL const kiln_quad *)&tables->search)[i];

    uint32_t team = (uint32_t)get_local_id(0) / KILN_WEBP_TEAM_THREADS;
    uint32_t row = team % KILN_WEBP_BAND_ROWS;
    uint32_t group = get_group_id(0);
    struct webp_lane lane = {
        (uint32_t)get_local_id(0) % KILN_WEBP_TEAM_THREADS,
        /* Left of the frame, it wraps around to a column that does not exist. */
        (uint32_t)p.first_step - group * kiln_webp_band_lag_steps(p) - 2 * row,
        (p.first_band + group) * KILN_WEBP_BAND_ROWS + row, &work[row], &search.named};
    /* PoCL 5 cannot compile this kernel if a loop ends with its barrier. */
    uint32_t steps = 0;
#pragma unroll 1
    do {
        kiln_barrier();
        uint32_t index = min(lane.y, p.rows - 1) * p.columns + min(lane.x, p.columns - 1);
        lane.macroblock = macroblocks + index;
        lane.pixels = pixels + index * KILN_WEBP_PIXEL_BYTES;
        code_macroblock(p, &lane, team < KILN_WEBP_BAND_ROWS);
        lane.x++;
    } while (++steps < p.launch_steps);
}
