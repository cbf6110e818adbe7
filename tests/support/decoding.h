/* Decodes a file with its codec alone, without a job. */
#ifndef KILN_TESTS_SUPPORT_DECODING_H
#define KILN_TESTS_SUPPORT_DECODING_H

#include "core/codecs/codec.h"

/* A bitmap for a codec's `decode`: of this shape, and followed by the header's spare rows. */
KILN_MUST_CHECK enum kiln_status test_decode_target(const struct kiln_header *header,
                                                    struct kiln_shape shape,
                                                    struct kiln_bitmap *out,
                                                    struct kiln_error *err);

/* On success the caller owns *out. Check the header's size against the limits first. */
KILN_MUST_CHECK enum kiln_status test_try_decode(struct kiln_span file,
                                                 const struct kiln_header *header,
                                                 const struct kiln_decode_options *options,
                                                 struct kiln_bitmap *out, struct kiln_error *err);

#endif
