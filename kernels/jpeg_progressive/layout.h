/* What the host and the kernel for progressive JPEG agree on. docs/contributing/jpeg.md explains
 * the method.
 *
 * The upload is a header, the scans' data without stuffed bytes or markers, the DC values, and a
 * Huffman table and an index for each AC scan. Offsets and bit positions count from its start. */
#ifndef KILN_KERNELS_JPEG_PROGRESSIVE_LAYOUT_H
#define KILN_KERNELS_JPEG_PROGRESSIVE_LAYOUT_H

#include "kernels/jpeg_decode/layout.h"

#define KILN_JPEG_MAX_BANDS 16 /* of one component */

/* An index has a word for each block of the plane, row by row: twice the position of the block's
 * first bit, plus this if it has symbols. If not, an earlier block's symbol has ended it, and it
 * has only the correction bits of a refinement. */
#define KILN_JPEG_HAS_SYMBOLS 1U

/* An AC scan. */
struct kiln_jpeg_band {
    uint32_t first; /* coefficient, in zigzag order */
    uint32_t last;
    uint32_t shift;   /* of its values */
    uint32_t refines; /* 0 in the first scan of these coefficients */
    uint32_t table_offset_bytes;
    uint32_t index_offset_bytes;
};

struct kiln_jpeg_progressive_header {
    struct kiln_jpeg_upload_header tables;
    struct kiln_jpeg_band bands[KILN_JPEG_COMPONENTS]
                               [KILN_JPEG_MAX_BANDS]; /* in the file's order */
    uint32_t band_counts[KILN_JPEG_COMPONENTS];
    uint32_t dc_offset_bytes; /* 16 bits for each block, in the order of an interleaved scan */
};

#endif
