/* Baseline JPEG encoded by GPU kernels, to exactly the file that the CPU codec writes. */
#ifndef KILN_CORE_CODECS_JPEG_DEVICE_ENCODE_H
#define KILN_CORE_CODECS_JPEG_DEVICE_ENCODE_H

#include "core/codecs/codec.h"

struct kiln_jpeg_encoding;

/* Enqueues the encode of a grey or RGB u8 image, and the download of what it will probably take.
 * Returns NULL if the kernels do not take the image or the device, or the stream has failed. The
 * result lives until the stream's reset, and so must the profile in `options`. A second wait
 * reads the image again: neither release nor change it until the file is complete. */
struct kiln_jpeg_encoding *kiln_jpeg_device_encode(struct kiln_stream *stream,
                                                   struct kiln_image image,
                                                   const struct kiln_encode_options *options);

enum kiln_jpeg_collected {
    KILN_JPEG_COMPLETE,   /* the whole file was appended to `out` */
    KILN_JPEG_WAIT_AGAIN, /* it was larger than expected: more is enqueued; wait and call again */
};

/* After a successful wait. Asks for one more at most. Check `out->failed` for lack of memory. */
enum kiln_jpeg_collected kiln_jpeg_device_encode_collect(struct kiln_stream *stream,
                                                         struct kiln_jpeg_encoding *encoding,
                                                         struct kiln_bytes *out);

#endif
