/* From indexed blocks to planes of samples, and from those to RGB. */
#include "kernels/jpeg_decode/blocks.h"
#include "kernels/jpeg_decode/huffman.h"

/* Returns whether all of them are in range. */
KILN_INLINE bool ac_decode(KILN_GLOBAL const uint32_t *upload, uint32_t bit,
                           KILN_GLOBAL const struct kiln_jpeg_huffman *table,
                           KILN_LOCAL const kiln_quad *lookup,
                           KILN_LOCAL const uint32_t *dequantise, KILN_LOCAL int16_t *coefficients)
{
    struct reader reader = reader_at(upload, bit);
    bool in_range = true;
    for (uint32_t zigzag = 0; zigzag < KILN_JPEG_COEFFICIENTS - 1;) {
        uint32_t window = reader_peek(&reader);
        uint32_t symbol = symbol_read(lookup, table, 0, window);
        zigzag += kiln_jpeg_symbol_step(symbol);
        if (zigzag >= KILN_JPEG_COEFFICIENTS)
            break;
        in_range &= coefficient_store(coefficients, dequantise[zigzag],
                                      kiln_jpeg_symbol_value(symbol, window));
        reader_skip(&reader, kiln_jpeg_symbol_bits(symbol));
    }
    return in_range;
}

/* One thread decodes and transforms one block, so coefficients never go to global memory. After a
 * doubted scan the index is not read, as it may hold what an earlier job left; samples are grey. */
KILN_KERNEL(KILN_JPEG_BLOCK_THREADS, 1)
void kiln_jpeg_blocks(struct kiln_jpeg_block_params p, KILN_GLOBAL const uint32_t *restrict upload,
                      KILN_GLOBAL const struct kiln_jpeg_group *restrict groups,
                      KILN_GLOBAL const struct kiln_jpeg_origin *restrict origins,
                      KILN_GLOBAL const struct kiln_jpeg_block *restrict blocks,
                      KILN_GLOBAL struct kiln_jpeg_verdict *verdict, KILN_GLOBAL uint8_t *luma,
                      KILN_GLOBAL uint8_t *chroma)
{
    KILN_SHARED kiln_quad lookup[KILN_JPEG_LOOKUP_QUADS];
    KILN_SHARED uint32_t dequantise[KILN_JPEG_COEFFICIENTS];
    KILN_SHARED int16_t coefficients[KILN_JPEG_COEFFICIENTS * KILN_JPEG_BLOCK_THREADS];
    uint32_t thread = get_local_id(0);
    uint32_t group = get_group_id(0);
    uint32_t component = (group >= p.cb.first_group) + (group >= p.cr.first_group);
    struct kiln_jpeg_plane plane = component == 0 ? p.luma : component == 1 ? p.cb : p.cr;

    KILN_GLOBAL const struct kiln_jpeg_huffman *table =
        huffman_tables(upload) + KILN_JPEG_TABLES_PER_PAIR * plane.pair + KILN_JPEG_TABLE_AC;
    lookups_load(lookup, table, 1);
    if (thread < KILN_JPEG_COEFFICIENTS)
        dequantise[thread] = ((KILN_GLOBAL const struct kiln_jpeg_upload_header *)upload)
                                 ->dequantise[component][thread];
    kiln_barrier();

    uint32_t place = (group - plane.first_group) * KILN_JPEG_BLOCK_THREADS + thread;
    uint32_t columns = (plane.shape.width + 7) / 8;
    uint32_t column = place % columns;
    uint32_t row = place / columns;
    if (8 * row >= plane.shape.height)
        return;

    coefficients_clear(coefficients);
    bool in_range = true;
    if (!groups[0].scan_doubted) {
        struct kiln_jpeg_block block = blocks[block_index(&p, &plane, column, row)];
        KILN_GLOBAL const struct kiln_jpeg_origin *origin = &origins[block.slice];
        uint32_t dc = block.ac_bit_and_dc + origin->dc_before[component] +
                      groups[origin->dc_group].dc_before[component];
        in_range = coefficient_store(coefficients, dequantise[0], (int16_t)dc);
        in_range &= ac_decode(upload, origin->start_bit + (block.ac_bit_and_dc >> 16), table,
                              lookup, dequantise, coefficients);
    }

    in_range &= block_finish(coefficients, component == 0 ? luma : chroma, &plane, column, row);
    if (!in_range)
        verdict->range_doubted = 1;
}

KILN_INLINE void run_load(KILN_GLOBAL const uint8_t *row, uint32_t run, int32_t *samples)
{
    uint64_t bytes = ((KILN_GLOBAL const uint64_t *)row)[run];
#pragma unroll
    for (uint32_t i = 0; i < 8; i++)
        samples[i] = (int32_t)(bytes >> 8 * i & 0xffU);
}

/* The four half-width samples under a run of pixels, and one on each side. The row's first and last
 * samples stand in for those beyond them. */
KILN_INLINE void half_run_load(KILN_GLOBAL const uint8_t *row, uint32_t width, uint32_t run,
                               int32_t *samples)
{
    uint32_t first = 4 * run;
    uint32_t bytes = ((KILN_GLOBAL const uint32_t *)row)[run];
    samples[0] = row[first > 0 ? first - 1 : 0];
#pragma unroll
    for (uint32_t i = 0; i < 4; i++)
        samples[i + 1] = first + i < width ? (int32_t)(bytes >> 8 * i & 0xffU) : samples[i];
    samples[5] = row[min(first + 4, width - 1)];
}

/* libjpeg's smooth upsampling: 3/4 of the nearer sample and 1/4 of the farther on each halved axis,
 * with rounding that alternates by column. It only repeats samples in planes under 3 wide. */
KILN_INLINE void chroma_upsample(const struct kiln_jpeg_color_params *p,
                                 KILN_GLOBAL const uint8_t *plane, uint32_t run, uint32_t y,
                                 int32_t *samples)
{
    uint32_t near_y = p->half_height ? y / 2 : y;
    KILN_GLOBAL const uint8_t *near_row = plane + kiln_row_offset(p->chroma, near_y);
    if (!p->half_width) {
        run_load(near_row, run, samples);
        return;
    }

    int32_t near[6];
    half_run_load(near_row, p->chroma.width, run, near);
    if (p->chroma.width < 3) {
#pragma unroll
        for (uint32_t i = 0; i < 8; i++)
            samples[i] = near[i / 2 + 1];
    } else if (!p->half_height) {
#pragma unroll
        for (uint32_t i = 0; i < 4; i++) {
            samples[2 * i] = (3 * near[i + 1] + near[i] + 1) >> 2;
            samples[2 * i + 1] = (3 * near[i + 1] + near[i + 2] + 2) >> 2;
        }
    } else {
        uint32_t far_y = y % 2 ? min(near_y + 1, p->chroma.height - 1) : max(near_y, 1U) - 1;
        int32_t blend[6];
        half_run_load(plane + kiln_row_offset(p->chroma, far_y), p->chroma.width, run, blend);
#pragma unroll
        for (uint32_t i = 0; i < 6; i++)
            blend[i] += 3 * near[i];
#pragma unroll
        for (uint32_t i = 0; i < 4; i++) {
            samples[2 * i] = (3 * blend[i + 1] + blend[i] + 8) >> 4;
            samples[2 * i + 1] = (3 * blend[i + 1] + blend[i + 2] + 7) >> 4;
        }
    }
}

/* JFIF's conversion, with libjpeg's 16-bit constants and rounding. */
KILN_INLINE void rgb_from_ycc(int32_t y, int32_t cb, int32_t cr, uint32_t *rgb)
{
    int32_t scaled = y * 65536 + 32768;
    rgb[0] = sample_clamp((scaled + 91881 * (cr - 128)) >> 16);
    rgb[1] = sample_clamp((scaled - 22554 * (cb - 128) - 46802 * (cr - 128)) >> 16);
    rgb[2] = sample_clamp((scaled + 116130 * (cb - 128)) >> 16);
}

/* One thread makes a run of eight pixels. */
KILN_KERNEL(KILN_JPEG_COLOR_THREADS_X, KILN_JPEG_COLOR_THREADS_Y)
void kiln_jpeg_color(struct kiln_jpeg_color_params p, KILN_GLOBAL const uint8_t *restrict luma,
                     KILN_GLOBAL const uint8_t *restrict chroma,
                     KILN_GLOBAL uint8_t *restrict target)
{
    uint32_t run = get_global_id(0);
    uint32_t y = get_global_id(1);
    if (run * KILN_JPEG_COLOR_RUN_PIXELS >= p.target.width || y >= p.target.height)
        return;

    int32_t lumas[8];
    int32_t cbs[8];
    int32_t crs[8];
    run_load(luma + kiln_row_offset(p.luma, y), run, lumas);
    chroma_upsample(&p, chroma, run, y, cbs);
    chroma_upsample(&p, chroma + kiln_row_offset(p.chroma, p.chroma.height), run, y, crs);

    uint32_t bytes[24];
#pragma unroll
    for (uint32_t i = 0; i < 8; i++)
        rgb_from_ycc(lumas[i], cbs[i], crs[i], bytes + 3 * i);

    KILN_GLOBAL uint64_t *row = (KILN_GLOBAL uint64_t *)(target + kiln_row_offset(p.target, y));
#pragma unroll
    for (uint32_t part = 0; part < 3; part++) {
        uint64_t packed = 0;
#pragma unroll
        for (uint32_t i = 0; i < 8; i++)
            packed |= (uint64_t)bytes[8 * part + i] << 8 * i;
        if (8 * (3 * run + part) < 3 * p.target.width)
            row[3 * run + part] = packed;
    }
}
