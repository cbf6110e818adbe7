/* The end of a decode on the device, whatever the scans were: from planes of samples to an image.
 */
#ifndef KILN_CORE_CODECS_JPEG_DEVICE_PLANES_H
#define KILN_CORE_CODECS_JPEG_DEVICE_PLANES_H

#include "core/codecs/codec.h"
#include "core/codecs/jpeg/segments.h"
#include "kernels/jpeg_decode/layout.h"

/* What a kernel with one thread for each block is to fill. Each plane's `pair` is left at 0. */
struct kiln_jpeg_planes {
    struct kiln_jpeg_block_params params;
    uint32_t threads; /* none for a plane that is not wanted */
    struct kiln_buffer *luma;
    struct kiln_buffer *chroma;
};

/* Whether the device can run the decoding kernels. */
bool kiln_jpeg_device_decodes(const struct kiln_device *device);

/* Grey or RGB. */
struct kiln_image kiln_jpeg_image_create(struct kiln_stream *stream,
                                         const struct kiln_jpeg_picture *picture,
                                         const struct kiln_decode_options *options);

/* A grey image is its own luma plane. Any other buffers are the caller's to release. */
struct kiln_jpeg_planes kiln_jpeg_planes_create(struct kiln_stream *stream,
                                                const struct kiln_jpeg_picture *picture,
                                                struct kiln_image image);

/* Once the planes are filled. */
void kiln_jpeg_planes_to_image(struct kiln_stream *stream, const struct kiln_jpeg_picture *picture,
                               const struct kiln_jpeg_planes *planes, struct kiln_image image);

#endif
