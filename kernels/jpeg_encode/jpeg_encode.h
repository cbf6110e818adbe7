/* What the host and the JPEG encoder's kernels agree on.
 *
 * The scan is cut into tiles of consecutive MCUs. A group takes a run of tiles, one at a time, with
 * a thread for each 8x8 block. The first kernel counts each group's bits. The second transforms the
 * pixels again and writes the bits in place. Transforming twice costs less than the transfer of the
 * result, and needs no memory for coefficients or for the worst case of 208 bytes a block. */
#ifndef KILN_KERNELS_JPEG_ENCODE_JPEG_ENCODE_H
#define KILN_KERNELS_JPEG_ENCODE_JPEG_ENCODE_H

#include "kernels/common/types.h"

#define KILN_JPEG_ENCODE_THREADS 128

/* The output starts with the scan's length in bits, as a uint64_t. The scan follows at this offset,
 * without stuffing or padding, and cut off if it does not fit. */
#define KILN_JPEG_SCAN_OFFSET_BYTES 16

struct kiln_jpeg_encode_params {
    struct kiln_shape shape;
    uint32_t luma_across; /* luma blocks in an MCU: 1 or 2 each way */
    uint32_t luma_down;
    uint32_t mcu_blocks;
    uint32_t mcus_across;
    uint32_t mcu_count;
    uint32_t tile_mcus; /* one fewer than a group holds: it also needs the DC of the MCU before */
    uint32_t group_tiles;
    uint32_t output_quads; /* the output's size, in units of 16 bytes */
};

/* Division by a quantiser is a multiplication by 2^20 / step, rounded up. That is exact while
 * dividend * step < 2^20, and dividends stay below 1,200. */
#define KILN_JPEG_RECIPROCAL_BITS 20

/* 8-bit samples give AC values of up to 10 bits, and DC differences of up to 11. */
#define KILN_JPEG_AC_SIZES 11
#define KILN_JPEG_DC_SIZES 12

struct kiln_jpeg_component_tables {
    uint32_t quantisers[64];                    /* reciprocal << 8 | step, row by row */
    uint32_t dc_codes[KILN_JPEG_DC_SIZES];      /* code << 8 | length */
    uint32_t ac_codes[16 * KILN_JPEG_AC_SIZES]; /* likewise, at run * KILN_JPEG_AC_SIZES + size */
};

struct kiln_jpeg_encode_tables {
    struct kiln_jpeg_component_tables components[2]; /* luma, chroma */
    uint32_t zigzag_of_natural[64];
    uint32_t natural_of_zigzag[64];
};

#ifdef KILN_HOST_COMPILER
struct kiln_kernel;

/* Buffers of both: image, tables, a uint64_t for each group, output. The first fills in the groups'
 * bit counts and clears the output; the second needs both done. */
extern const struct kiln_kernel kiln_kernel_jpeg_measure_scan;
extern const struct kiln_kernel kiln_kernel_jpeg_write_scan;
#endif

#endif
