/* What the host and the JPEG decoding kernels agree on. docs/contributing/jpeg.md explains the
 * method.
 *
 * The scan arrives without stuffed bytes or markers. It is a row of restart intervals (one, if the
 * file has no restart markers), each cut into slices of equal length, one slice to a thread. */
#ifndef KILN_KERNELS_JPEG_DECODE_LAYOUT_H
#define KILN_KERNELS_JPEG_DECODE_LAYOUT_H

#include "kernels/common/types.h"

#define KILN_JPEG_COMPONENTS 3
#define KILN_JPEG_COEFFICIENTS 64

/* A group is responsible for a run of slices. Its remaining threads, the lead-in, decode the slices
 * just before that run, so that the run almost always starts from the true state. */
#define KILN_JPEG_SCAN_THREADS 256
#define KILN_JPEG_LEAD_IN_SLICES 32
#define KILN_JPEG_GROUP_SLICES (KILN_JPEG_SCAN_THREADS - KILN_JPEG_LEAD_IN_SLICES)
#define KILN_JPEG_MAX_SLICE_BITS 16384

#define KILN_JPEG_BLOCK_THREADS 128
#define KILN_JPEG_COLOR_THREADS_X 32
#define KILN_JPEG_COLOR_THREADS_Y 8
#define KILN_JPEG_COLOR_RUN_PIXELS 8

/* Zeros after the scan: more than a block of 64 of the longest symbols, plus the reader's lead. */
#define KILN_JPEG_SCAN_PADDING_BYTES 320

/* A Huffman symbol is 16 bits that say what to do: from the lowest, 5 for the length of the code
 * and the value together, 4 for the length of the value, and 7 for the coefficients it covers. */
#define KILN_JPEG_STEP_END_OF_BLOCK 64U
#define KILN_JPEG_STEP_INVALID 127U
#define KILN_JPEG_SYMBOL(code_bits, value_bits, step)                                              \
    (((code_bits) + (value_bits)) | (value_bits) << 5 | (step) << 9)
#define KILN_JPEG_SYMBOL_INVALID KILN_JPEG_SYMBOL(16U, 0U, KILN_JPEG_STEP_INVALID)
#define KILN_JPEG_SYMBOL_UNLISTED 0U /* skipping it leaves the decoder's state unchanged */

KILN_INLINE uint32_t kiln_jpeg_symbol_bits(uint32_t symbol)
{
    return symbol & 31;
}

KILN_INLINE uint32_t kiln_jpeg_symbol_value_bits(uint32_t symbol)
{
    return symbol >> 5 & 15;
}

KILN_INLINE uint32_t kiln_jpeg_symbol_step(uint32_t symbol)
{
    return symbol >> 9;
}

/* The signed value that follows the code (EXTEND, in the standard); 0 if it has none. */
KILN_INLINE int32_t kiln_jpeg_symbol_value(uint32_t symbol, uint32_t window)
{
    uint32_t mask = (1U << kiln_jpeg_symbol_value_bits(symbol)) - 1;
    uint32_t bits = window >> (32 - kiln_jpeg_symbol_bits(symbol)) & mask;
    return (int32_t)(bits > mask / 2 ? bits : bits - mask);
}

/* A lookup table is indexed by the next 16 bits. Long codes gather at the top of that range, so
 * it has a cell for each of the top 512 values, and one for each 64 values below them. */
#define KILN_JPEG_COARSE_SHIFT 6
#define KILN_JPEG_FINE_CELLS 512
#define KILN_JPEG_FINE_START (65536 - KILN_JPEG_FINE_CELLS)
#define KILN_JPEG_COARSE_CELLS (KILN_JPEG_FINE_START >> KILN_JPEG_COARSE_SHIFT)
#define KILN_JPEG_LOOKUP_CELLS (KILN_JPEG_COARSE_CELLS + KILN_JPEG_FINE_CELLS)
#define KILN_JPEG_LOOKUP_QUADS (KILN_JPEG_LOOKUP_CELLS / 8)
#define KILN_JPEG_LISTED_CODES 260 /* 256 and a terminator, rounded up to whole quads */

KILN_INLINE uint32_t kiln_jpeg_lookup_cell(uint32_t next_16_bits)
{
    int32_t coarse = (int32_t)(next_16_bits >> KILN_JPEG_COARSE_SHIFT);
    int32_t fine = (int32_t)next_16_bits - (KILN_JPEG_FINE_START - KILN_JPEG_COARSE_CELLS);
    return (uint32_t)(coarse > fine ? coarse : fine);
}

struct kiln_jpeg_huffman {
    uint16_t lookup[KILN_JPEG_LOOKUP_CELLS]; /* UNLISTED where several codes share a cell */
    uint32_t codes[KILN_JPEG_LISTED_CODES];  /* ascending: a left-aligned code, then its symbol */
};

KILN_INLINE uint32_t kiln_jpeg_symbol_search(KILN_GLOBAL const uint32_t *codes, uint32_t window)
{
    uint32_t first = 0;
    for (uint32_t span = 256; span > 0; span /= 2) {
        uint32_t probe =
            first + span < KILN_JPEG_LISTED_CODES ? first + span : KILN_JPEG_LISTED_CODES - 1;
        first = codes[probe] <= (window | 0xffffU) ? probe : first;
    }
    return codes[first] & 0xffffU;
}

/* `window` is the next 32 bits. */
KILN_INLINE uint32_t kiln_jpeg_symbol_find(KILN_GLOBAL const struct kiln_jpeg_huffman *table,
                                           uint32_t window)
{
    uint32_t symbol = table->lookup[kiln_jpeg_lookup_cell(window >> 16)];
    return symbol == KILN_JPEG_SYMBOL_UNLISTED ? kiln_jpeg_symbol_search(table->codes, window)
                                               : symbol;
}

/* Each distinct pair of DC and AC tables in the file becomes three tables. The third, for skipping
 * quickly, is the AC table with runs of short symbols joined into one "leap". All symbols of a leap
 * but the last cover at most LEAP_STEP coefficients together, so the table may be used while the
 * block has more than that left. */
#define KILN_JPEG_TABLE_DC 0U
#define KILN_JPEG_TABLE_AC 1U
#define KILN_JPEG_TABLE_LEAPS 2U
#define KILN_JPEG_TABLES_PER_PAIR 3U
#define KILN_JPEG_LEAP_STEP 12U

/* The upload is this header, then the Huffman tables, the intervals with one more to end the last,
 * and the scan. */
struct kiln_jpeg_upload_header {
    /* In zigzag order: the quantiser times 256, plus the coefficient's place in natural order. */
    uint32_t dequantise[KILN_JPEG_COMPONENTS][KILN_JPEG_COEFFICIENTS];
};

struct kiln_jpeg_interval {
    uint32_t start_bit; /* from the start of the upload, like every bit position */
    uint32_t first_slice;
};

/* A slot is a block's place within its MCU. */
struct kiln_jpeg_scan_params {
    uint32_t intervals_offset_bytes;
    uint32_t interval_count;
    uint32_t interval_blocks;
    uint32_t block_count;
    uint32_t slice_bits;
    uint32_t slice_count;
    uint32_t group_count;
    uint32_t mcu_blocks;
    uint32_t slot_components; /* two bits a slot */
    uint32_t pair_count;

    /* Each slot's pair of tables in two bits, and then a 1 to mark the end. If all slots share a
     * pair, the scan's bits cannot tell them apart. Only one slot is listed then, so that states
     * which differ only in their slot compare equal. */
    uint32_t slot_pairs;

    uint32_t stitch_rounds;
};

/* `entry` and `exit` are packed decoder states; 0 is the start of an MCU at the slice's edge. */
struct kiln_jpeg_slice {
    uint32_t interval;
    uint32_t entry;
    uint32_t exit;
    uint32_t blocks;        /* that end in this slice */
    uint32_t blocks_before; /* within its group */
};

struct kiln_jpeg_group {
    uint32_t blocks;
    uint32_t blocks_before;
    uint32_t dc_before[KILN_JPEG_COMPONENTS]; /* the predictors where its first slice starts */
    uint32_t scan_doubted; /* of the first group alone: the verdict's word, for kernels to read */
};

/* What a slice's blocks are relative to. DC values are kept modulo 2^16. */
struct kiln_jpeg_origin {
    uint32_t start_bit;
    uint32_t dc_before[KILN_JPEG_COMPONENTS];
    uint32_t dc_group; /* the group whose dc_before is added to these; group 0's is all 0 */
};

struct kiln_jpeg_block {
    uint32_t slice;
    uint32_t ac_bit_and_dc; /* 16 bits each, both relative to the slice's origin */
};

/* All zero if the file is certainly valid. A kernel that finds anything irregular sets its own
 * word, and the CPU then decodes the file. It may lie in the host's memory, so kernels only store
 * to it. */
struct kiln_jpeg_verdict {
    uint32_t scan_doubted;
    uint32_t range_doubted;
};

/* Rows have kiln_stride_bytes. Luma has a buffer of its own; Cr's rows follow Cb's in another. */
struct kiln_jpeg_plane {
    struct kiln_shape shape;
    uint32_t first_row;
    uint32_t first_slot;
    uint32_t mcu_columns; /* of blocks */
    uint32_t mcu_rows;
    uint32_t pair;
    uint32_t first_group; /* in the launch */
};

struct kiln_jpeg_block_params {
    struct kiln_jpeg_plane luma;
    struct kiln_jpeg_plane cb;
    struct kiln_jpeg_plane cr;
    uint32_t mcus_across;
    uint32_t mcu_blocks;
};

struct kiln_jpeg_color_params {
    struct kiln_shape luma;
    struct kiln_shape chroma; /* of one plane */
    struct kiln_shape target;
    uint32_t half_width;
    uint32_t half_height; /* only with `half_width` */
};

#endif
