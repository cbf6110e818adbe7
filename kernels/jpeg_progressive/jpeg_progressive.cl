/* From the indexed scans of a progression to planes of samples. The host has checked every symbol.
 */
#include "kernels/jpeg_decode/blocks.h"
#include "kernels/jpeg_decode/huffman.h"
#include "kernels/jpeg_progressive/layout.h"

/* Adds one scan to the block (T.81, G.1.2). A symbol's run counts only coefficients that are still
 * zero, and each other one that it passes has a correction bit. In a first scan all are zero, so
 * one loop serves both kinds. It goes by coefficient, to keep a warp's threads in step. */
KILN_INLINE void band_decode(KILN_GLOBAL const uint32_t *upload, struct kiln_jpeg_band band,
                             uint32_t block, KILN_GLOBAL const uint32_t *dequantise,
                             KILN_LOCAL int16_t *coefficients)
{
    KILN_GLOBAL const struct kiln_jpeg_huffman *table =
        (KILN_GLOBAL const struct kiln_jpeg_huffman *)(upload + band.table_offset_bytes / 4);
    uint32_t entry = upload[band.index_offset_bytes / 4 + block];
    struct reader reader = reader_at(upload, entry / 2);
    int32_t unit = 1 << band.shift;

    /* The zeros up to and including the one that gets `value`. An ended block never reaches it. */
    uint32_t zeros = entry & KILN_JPEG_HAS_SYMBOLS ? 0 : KILN_JPEG_STEP_END_OF_BLOCK;
    int32_t value = 0;
    for (uint32_t zigzag = band.first; zigzag <= band.last; zigzag++) {
        if (zeros == 0) {
            uint32_t window = reader_peek(&reader);
            uint32_t symbol = kiln_jpeg_symbol_find(table, window);
            zeros = kiln_jpeg_symbol_step(symbol);
            value = kiln_jpeg_symbol_value(symbol, window) * unit;
            reader_skip(&reader, kiln_jpeg_symbol_bits(symbol));
        }
        if (zeros == KILN_JPEG_STEP_END_OF_BLOCK && !band.refines)
            break;

        uint32_t index = coefficient_index(dequantise[zigzag] & 63);
        int32_t old = coefficients[index];
        if (old != 0) {
            int32_t growth = reader_peek(&reader) >> 31 ? unit : 0;
            coefficients[index] = (int16_t)(old < 0 ? old - growth : old + growth);
            reader_skip(&reader, 1);
        } else if (--zeros == 0) {
            coefficients[index] = (int16_t)value;
        }
    }
}

/* In place. Returns whether all of them are in range. */
KILN_INLINE bool coefficients_dequantise(KILN_LOCAL int16_t *coefficients,
                                         KILN_GLOBAL const uint32_t *dequantise)
{
    bool in_range = true;
    for (uint32_t zigzag = 0; zigzag < KILN_JPEG_COEFFICIENTS; zigzag++) {
        int32_t quantised = coefficients[coefficient_index(dequantise[zigzag] & 63)];
        in_range &= coefficient_store(coefficients, dequantise[zigzag], quantised);
    }
    return in_range;
}

/* One thread takes one block through all its scans, so coefficients never go to global memory. */
KILN_KERNEL(KILN_JPEG_BLOCK_THREADS, 1)
void kiln_jpeg_progressive_blocks(struct kiln_jpeg_block_params p,
                                  KILN_GLOBAL const uint32_t *restrict upload,
                                  KILN_GLOBAL struct kiln_jpeg_verdict *verdict,
                                  KILN_GLOBAL uint8_t *luma, KILN_GLOBAL uint8_t *chroma)
{
    KILN_SHARED int16_t coefficients[KILN_JPEG_COEFFICIENTS * KILN_JPEG_BLOCK_THREADS];
    uint32_t group = get_group_id(0);
    uint32_t component = (group >= p.cb.first_group) + (group >= p.cr.first_group);
    struct kiln_jpeg_plane plane = component == 0 ? p.luma : component == 1 ? p.cb : p.cr;
    uint32_t block = (group - plane.first_group) * KILN_JPEG_BLOCK_THREADS + get_local_id(0);
    uint32_t columns = (plane.shape.width + 7) / 8;
    uint32_t column = block % columns;
    uint32_t row = block / columns;
    if (8 * row >= plane.shape.height)
        return;

    KILN_GLOBAL const struct kiln_jpeg_progressive_header *header =
        (KILN_GLOBAL const struct kiln_jpeg_progressive_header *)upload;
    KILN_GLOBAL const uint32_t *dequantise = header->tables.dequantise[component];
    KILN_GLOBAL const int16_t *dc =
        (KILN_GLOBAL const int16_t *)(upload + header->dc_offset_bytes / 4);
    coefficients_clear(coefficients);
    coefficients[coefficient_index(0)] = dc[block_index(&p, &plane, column, row)];
    for (uint32_t i = 0; i < header->band_counts[component]; i++)
        band_decode(upload, header->bands[component][i], block, dequantise, coefficients);

    bool in_range = coefficients_dequantise(coefficients, dequantise);
    in_range &= block_finish(coefficients, component == 0 ? luma : chroma, &plane, column, row);
    if (!in_range)
        verdict->range_doubted = 1;
}
