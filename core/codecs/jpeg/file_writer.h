/* Writes the parts of a JFIF file, in this order. Each appends to `out`, whose `failed` tells if
 * memory ran out. */
#ifndef KILN_CORE_CODECS_JPEG_FILE_WRITER_H
#define KILN_CORE_CODECS_JPEG_FILE_WRITER_H

#include "core/codecs/codec.h"
#include "kernels/jpeg_encode/jpeg_encode.h"

/* KILN_TOO_LARGE unless the profile, the EXIF and the XMP fit in a JPEG's segments. */
KILN_MUST_CHECK enum kiln_status kiln_jpeg_check_metadata(const struct kiln_encode_options *options,
                                                          struct kiln_error *err);

/* The start marker, the JFIF header and the metadata. It makes room for a scan of about that size.
 */
void kiln_jpeg_write_start(const struct kiln_encode_options *options, uint64_t scan_bytes,
                           struct kiln_bytes *out);

/* The tables and headers of a baseline frame with one scan. */
void kiln_jpeg_write_tables(const struct kiln_jpeg_frame *frame, int quality,
                            const struct kiln_jpeg_code_lists *lists, struct kiln_bytes *out);

/* Whole bytes of the scan, which it stuffs. */
void kiln_jpeg_write_scan(const uint8_t *scan, size_t bytes, struct kiln_bytes *out);

/* The scan's last 0 to 7 bits, from the top of `last_byte`, and the end marker. */
void kiln_jpeg_write_end(uint8_t last_byte, uint32_t bits, struct kiln_bytes *out);

#endif
