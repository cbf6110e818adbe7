/* Makes a JFIF file of a scan that the kernels coded, laid out as libjpeg does it. */
#ifndef KILN_CORE_CODECS_JPEG_FILE_WRITER_H
#define KILN_CORE_CODECS_JPEG_FILE_WRITER_H

#include "core/codecs/codec.h"
#include "kernels/jpeg_encode/jpeg_encode.h"

/* A profile is cut into at most 255 segments. */
#define KILN_JPEG_ICC_SEGMENT_BYTES 65519
#define KILN_JPEG_MAX_ICC_BYTES ((size_t)255 * KILN_JPEG_ICC_SEGMENT_BYTES)

/* Appends the file to `out`, whose `failed` tells if memory ran out. `scan` has `scan_bits` bits,
 * at least one, with neither stuffing nor padding. */
void kiln_jpeg_write_file(const struct kiln_jpeg_encode_params *frame,
                          const struct kiln_encode_options *options, const uint8_t *scan,
                          uint64_t scan_bits, struct kiln_bytes *out);

#endif
