/* Lossy WebP, encoded by kernels. docs/contributing/webp.md describes the method. */
#ifndef KILN_CORE_CODECS_WEBP_DEVICE_ENCODE_H
#define KILN_CORE_CODECS_WEBP_DEVICE_ENCODE_H

#include "core/codecs/codec.h"
#include "core/codecs/webp/frame.h"

/* What the coder's `encode` returns. It lives until the stream's reset. */
struct kiln_webp_encoding {
    struct kiln_webp_params params;
    struct kiln_encode_options options;
    struct kiln_buffer *tables;
    struct kiln_buffer *macroblocks;
    struct kiln_buffer *scratch;
    struct kiln_buffer *pixels; /* as a decoder rebuilds them, before its loop filter */
    const struct kiln_webp_summary *output;
    struct kiln_bitmap picture; /* downloaded for its alpha, if it has any */
    bool is_second_try;
};

extern const struct kiln_device_coder kiln_webp_device_coder;

/* Its `encode`, with the plan of the frame given. */
struct kiln_webp_encoding *kiln_webp_enqueue(struct kiln_stream *stream, struct kiln_image image,
                                             const struct kiln_encode_options *options,
                                             struct kiln_webp_params params);

#endif
