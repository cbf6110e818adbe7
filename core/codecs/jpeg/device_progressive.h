/* Progressive JPEG decoded by GPU kernels, to exactly libjpeg-turbo's pixels. */
#ifndef KILN_CORE_CODECS_JPEG_DEVICE_PROGRESSIVE_H
#define KILN_CORE_CODECS_JPEG_DEVICE_PROGRESSIVE_H

#include "core/codecs/codec.h"

/* `decode_prepared` of struct kiln_device_coder, for what progressive_upload.h has written. */
bool kiln_jpeg_device_decode_progressive(struct kiln_stream *stream, struct kiln_span file,
                                         struct kiln_span prepared,
                                         const struct kiln_decode_options *options,
                                         struct kiln_device_decoding *out);

#endif
