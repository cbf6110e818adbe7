/* The parts of the WebP codec that work through libwebp. */
#ifndef KILN_CORE_CODECS_WEBP_WEBP_H
#define KILN_CORE_CODECS_WEBP_WEBP_H

#include "core/codecs/common.h"

/* These five are as struct kiln_codec describes them. */
enum kiln_status kiln_webp_read_header(struct kiln_span file, struct kiln_header *header,
                                       struct kiln_error *err);
enum kiln_status kiln_webp_decode(struct kiln_span file, const struct kiln_decode_options *options,
                                  const struct kiln_bitmap *pixels, struct kiln_error *err);
enum kiln_status kiln_webp_decode_planes(struct kiln_span file, struct kiln_yuv_picture *picture,
                                         struct kiln_error *err);
struct kiln_encode_cost kiln_webp_encode_cost(struct kiln_shape shape,
                                              const struct kiln_encode_options *options);
enum kiln_status kiln_webp_encode(const struct kiln_bitmap *pixels,
                                  const struct kiln_encode_options *options, struct kiln_bytes *out,
                                  struct kiln_error *err);

/* Appends a copy of a whole file, with the profile, EXIF and XMP of the options added. */
enum kiln_status kiln_webp_append_with_metadata(struct kiln_span plain,
                                                const struct kiln_encode_options *options,
                                                struct kiln_bytes *out, struct kiln_error *err);

#endif
