/* Baseline JPEG decoded by GPU kernels, to exactly libjpeg-turbo's pixels. */
#ifndef KILN_CORE_CODECS_JPEG_DEVICE_DECODE_H
#define KILN_CORE_CODECS_JPEG_DEVICE_DECODE_H

#include "core/codecs/codec.h"

struct kiln_jpeg_decoding {
    struct kiln_image image; /* grey or RGB, before orientation */
    const void *verdict;     /* for kiln_jpeg_device_decode_trusted */
};

/* Enqueues the decode, or returns false if the file or the device is not one that the kernels
 * take. The caller has checked the file's size against its limits. */
bool kiln_jpeg_device_decode(struct kiln_stream *stream, struct kiln_span file,
                             const struct kiln_decode_options *options,
                             struct kiln_jpeg_decoding *out);

/* After a successful wait: whether the kernels found the scan plainly valid. If not, discard the
 * image and all that was made from it, and let libjpeg-turbo decide what the file means. */
bool kiln_jpeg_device_decode_trusted(const struct kiln_jpeg_decoding *decoding);

#endif
