/* The parts of the JPEG codec on the CPU, as struct kiln_codec describes them. */
#ifndef KILN_CORE_CODECS_JPEG_CPU_H
#define KILN_CORE_CODECS_JPEG_CPU_H

#include "core/codecs/common.h"

/* Leaves the file's own profile in the header, even a CMYK one. */
enum kiln_status kiln_jpeg_read_header(struct kiln_span file, struct kiln_header *header,
                                       struct kiln_error *err);

enum kiln_status kiln_jpeg_screen(struct kiln_span file, const struct kiln_header *header,
                                  struct kiln_error *err);

/* `rest` starts at the first scan's data. */
enum kiln_status kiln_jpeg_check_scan_count(struct kiln_span rest, struct kiln_error *err);

enum kiln_status kiln_jpeg_cpu_decode(struct kiln_span file,
                                      const struct kiln_decode_options *options,
                                      const struct kiln_bitmap *pixels, struct kiln_error *err);

enum kiln_status kiln_jpeg_cpu_encode(const struct kiln_bitmap *pixels,
                                      const struct kiln_encode_options *options,
                                      struct kiln_bytes *out, struct kiln_error *err);

/* libjpeg's limit, a little under the format's. */
#define KILN_JPEG_MAX_SIDE 65500U

#endif
