/* A file's tables, in the form that the decoding kernels read. */
#ifndef KILN_CORE_CODECS_JPEG_DECODE_TABLES_H
#define KILN_CORE_CODECS_JPEG_DECODE_TABLES_H

#include "core/base/bytes.h"
#include "kernels/jpeg_decode/layout.h"

/* The spans are as segments.h gives them. Each function returns false for an invalid table. */
bool kiln_jpeg_huffman_build(struct kiln_span dc_table, struct kiln_span ac_table,
                             struct kiln_jpeg_huffman out[KILN_JPEG_TABLES_PER_PAIR]);
bool kiln_jpeg_dequantise_build(struct kiln_span quantisers, uint32_t out[KILN_JPEG_COEFFICIENTS]);

/* For the scans of a progression. In an AC scan, a symbol that ends the block has value bits too:
 * with n of them it ends 2^n blocks, plus their value. */
bool kiln_jpeg_dc_huffman_build(struct kiln_span table, struct kiln_jpeg_huffman *out);
bool kiln_jpeg_band_huffman_build(struct kiln_span table, uint32_t max_value_bits,
                                  struct kiln_jpeg_huffman *out);

/* The length of the code for symbol 0 (no DC change, or end of block), or 0 if there is none. */
uint32_t kiln_jpeg_zero_symbol_bits(struct kiln_span table);

#endif
