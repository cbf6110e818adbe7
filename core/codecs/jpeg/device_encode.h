/* Baseline JPEG encoded by GPU kernels, to exactly the file that the CPU codec writes. */
#ifndef KILN_CORE_CODECS_JPEG_DEVICE_ENCODE_H
#define KILN_CORE_CODECS_JPEG_DEVICE_ENCODE_H

#include "core/codecs/codec.h"

/* As struct kiln_device_coder describes, for a grey or RGB u8 image. It downloads what the file
 * will probably take, and asks for one more wait if the file is larger. */
bool kiln_jpeg_device_encode_takes(const struct kiln_device *device, struct kiln_shape shape,
                                   const struct kiln_encode_options *options);
void *kiln_jpeg_device_encode(struct kiln_stream *stream, struct kiln_image image,
                              const struct kiln_encode_options *options);
enum kiln_collect kiln_jpeg_device_encode_collect(struct kiln_stream *stream, void *state,
                                                  struct kiln_bytes *out);

#endif
