/* The parts of the JPEG codec on the CPU, as struct kiln_codec describes them. */
#ifndef KILN_CORE_CODECS_JPEG_CPU_H
#define KILN_CORE_CODECS_JPEG_CPU_H

#include "core/codecs/common.h"
#include "core/codecs/jpeg/syntax.h"

/* Leaves the file's own profile in the header, even a CMYK one. */
enum kiln_status kiln_jpeg_read_header(struct kiln_span file, struct kiln_header *header,
                                       struct kiln_error *err);

enum kiln_status kiln_jpeg_screen(struct kiln_span file, const struct kiln_header *header,
                                  struct kiln_error *err);

/* Such as "a lossless JPEG", or NULL. */
const char *kiln_jpeg_unsupported_process(struct kiln_span file);

/* In both, `rest` starts at the first scan's data. */
enum kiln_status kiln_jpeg_check_scan_count(struct kiln_span rest, struct kiln_error *err);
bool kiln_jpeg_has_end_marker(struct kiln_span rest);

/* Who decodes Huffman scans. Like the GPU's decoder, Kiln's fails on whatever is not plainly valid,
 * and otherwise gives libjpeg's pixels. */
enum kiln_jpeg_entropy {
    KILN_JPEG_ENTROPY_KILN,
    KILN_JPEG_ENTROPY_LIBJPEG,
};

/* Gives luma alone if `pixels` has one channel. */
enum kiln_status kiln_jpeg_cpu_decode_with(enum kiln_jpeg_entropy entropy, struct kiln_span file,
                                           const struct kiln_decode_options *options,
                                           const struct kiln_bitmap *pixels,
                                           struct kiln_error *err);

/* Tries Kiln's entropy decoder, and then libjpeg's. */
enum kiln_status kiln_jpeg_cpu_decode(struct kiln_span file,
                                      const struct kiln_decode_options *options,
                                      const struct kiln_bitmap *pixels, struct kiln_error *err);

/* The baseline encoder keeps about this many symbols between its passes, in 32 bits each. */
#define KILN_JPEG_KEPT_TOKENS ((size_t)4 << 20)

enum kiln_status kiln_jpeg_cpu_encode(const struct kiln_bitmap *pixels,
                                      const struct kiln_encode_options *options,
                                      struct kiln_bytes *out, struct kiln_error *err);

#endif
