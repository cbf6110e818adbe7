/* Writes a progressive JPEG on the CPU. */
#ifndef KILN_CORE_CODECS_JPEG_CPU_PROGRESSIVE_H
#define KILN_CORE_CODECS_JPEG_CPU_PROGRESSIVE_H

#include "core/codecs/codec.h"

/* As a codec's `encode`, for metadata that fits. It holds every coefficient, in 16 bits. */
enum kiln_status kiln_jpeg_encode_progressive(const struct kiln_bitmap *pixels,
                                              const struct kiln_encode_options *options,
                                              struct kiln_bytes *out, struct kiln_error *err);

#endif
