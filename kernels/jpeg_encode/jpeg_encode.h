/* What the host and the JPEG encoder's kernels agree on.
 *
 * The scan is cut into tiles of consecutive MCUs. A group takes a run of tiles, one at a time, with
 * a thread for each 8x8 block. The first kernel counts each group's symbols. In the second, every
 * group makes the same Huffman codes from all the counts, transforms its pixels again, and writes
 * its bits in place. Repeating that work costs less than another launch, and needs no memory for
 * coefficients or for the worst case of 208 bytes a block. */
#ifndef KILN_KERNELS_JPEG_ENCODE_JPEG_ENCODE_H
#define KILN_KERNELS_JPEG_ENCODE_JPEG_ENCODE_H

#include "kernels/common/types.h"

#define KILN_JPEG_ENCODE_THREADS 128

struct kiln_jpeg_frame {
    struct kiln_shape shape;
    uint32_t luma_across; /* luma blocks in an MCU: 1 or 2 each way */
    uint32_t luma_down;
    uint32_t mcu_blocks;
    uint32_t mcus_across;
    uint32_t mcu_count;
    uint32_t count_shift; /* brings the count of any symbol below 2^23 */
};

struct kiln_jpeg_encode_params {
    struct kiln_jpeg_frame frame;
    uint32_t tile_mcus; /* one fewer than a group holds: it also needs the DC of the MCU before */
    uint32_t group_tiles;
    uint32_t output_quads; /* the output's size, in units of 16 bytes */
};

/* The DCT leaves a block column by column: a coefficient's index is 8 times its frequency across,
 * plus its frequency down. */
struct kiln_jpeg_quantiser {
    float scales[64];     /* from the DCT's output to quantiser steps */
    float dead_zones[64]; /* in steps, at least a half: a coefficient no larger becomes zero */
};

struct kiln_jpeg_encode_tables {
    struct kiln_jpeg_quantiser quantisers[3]; /* Y, Cb, Cr */
    uint32_t zigzag_of_index[64];
    uint32_t index_of_zigzag[64];
};

/* Symbols are numbered in one range: luma's AC and DC, then chroma's. An AC symbol is 16 times its
 * value's size in bits, at most 10, plus the run of zeros before it. A DC symbol is KILN_JPEG_DC
 * plus its size, at most 11. Huffman table t has the symbols from kiln_jpeg_first_symbol(t). */
#define KILN_JPEG_END_OF_BLOCK 0U
#define KILN_JPEG_ZERO_RUN 15U /* sixteen zeros */
#define KILN_JPEG_DC 176U
#define KILN_JPEG_CHROMA 192U
#define KILN_JPEG_SYMBOLS 384U
#define KILN_JPEG_CODE_TABLES 4U
#define KILN_JPEG_CODE_LENGTHS 16U

KILN_INLINE uint32_t kiln_jpeg_first_symbol(uint32_t table)
{
    return table / 2 * KILN_JPEG_CHROMA + table % 2 * KILN_JPEG_DC;
}

/* How many bits of a value follow the symbol's code. */
KILN_INLINE uint32_t kiln_jpeg_value_bits(uint32_t symbol)
{
    uint32_t own = symbol % KILN_JPEG_CHROMA;
    return own < KILN_JPEG_DC ? own / 16 : own - KILN_JPEG_DC;
}

/* The Huffman tables, much as a DHT segment states them. */
struct kiln_jpeg_code_lists {
    uint32_t length_counts[KILN_JPEG_CODE_TABLES][KILN_JPEG_CODE_LENGTHS]; /* from 1 bit up */
    uint32_t symbols[KILN_JPEG_SYMBOLS]; /* in each table's own range, the commonest last */
};

/* The output starts with this. The scan follows, without stuffing or padding, and cut off if it
 * does not fit. */
struct kiln_jpeg_scan_header {
    uint32_t bits_low;
    uint32_t bits_high;
    struct kiln_jpeg_code_lists lists;
};

#ifdef KILN_HOST_COMPILER
struct kiln_kernel;

/* Buffers of both: image, tables, KILN_JPEG_SYMBOLS counts of 32 bits for each group, output. The
 * first fills in the counts and clears the output; the second needs both done. */
extern const struct kiln_kernel kiln_kernel_jpeg_count_symbols;
extern const struct kiln_kernel kiln_kernel_jpeg_write_scan;
#endif

#endif
