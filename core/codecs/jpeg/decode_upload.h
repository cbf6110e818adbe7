/* The one buffer that the decoding kernels read: tables, restart intervals and the bare scan. */
#ifndef KILN_CORE_CODECS_JPEG_DECODE_UPLOAD_H
#define KILN_CORE_CODECS_JPEG_DECODE_UPLOAD_H

#include "core/codecs/jpeg/baseline.h"
#include "kernels/jpeg_decode/layout.h"

struct kiln_jpeg_upload {
    struct kiln_jpeg_scan_params params;
    uint32_t pairs[KILN_JPEG_COMPONENTS]; /* each component's pair of Huffman tables */
    uint32_t scan_offset_bytes;
    uint32_t bytes; /* an upper bound until it is written */
};

/* False if the file is too short for its size, or too long for 32-bit bit positions. */
bool kiln_jpeg_upload_plan(const struct kiln_jpeg_baseline *file, struct kiln_jpeg_upload *out);

/* Fills `target`, which is 16-byte aligned and has the planned size, and completes the plan. False
 * if a table is invalid, or the scan's markers are not restarts in sequence and then the end. */
bool kiln_jpeg_upload_write(const struct kiln_jpeg_baseline *file, struct kiln_jpeg_upload *upload,
                            void *target);

#endif
