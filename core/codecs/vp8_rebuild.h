/* Rebuilds a parsed VP8 frame on a device, to exactly libwebp's planes. */
#ifndef KILN_CORE_CODECS_VP8_REBUILD_H
#define KILN_CORE_CODECS_VP8_REBUILD_H

#include "core/device/stream.h"
#include "kernels/webp_decode/webp_decode.h"

/* Only its columns and rows are set. */
struct kiln_vp8_params kiln_vp8_params_of(struct kiln_shape shape);

/* Whether the kernels take pictures of this shape. The rest of this file needs that. */
bool kiln_vp8_can_rebuild(struct kiln_shape shape);

/* Whether the device runs the kernels, and faster than a core runs libwebp. */
bool kiln_vp8_suits(const struct kiln_device *device);

/* Room for the parsed frame of all but the densest files. */
uint64_t kiln_vp8_ample_bytes(struct kiln_shape shape);

/* Of the device's memory, beside the parsed frame. */
uint64_t kiln_vp8_scratch_bytes(struct kiln_shape shape);

/* Gives the planes. The parsed frame may hold any bytes, but must reach its levels' offset. It is
 * imported into the stream. */
struct kiln_buffer *kiln_vp8_rebuild(struct kiln_stream *stream, struct kiln_shape shape,
                                     const void *parsed, uint32_t bytes);

#endif
