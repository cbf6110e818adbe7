#include "core/codecs/webp/webp.h"

#include <webp/encode.h>

#include "core/codecs/webp/animation.h"
#include "core/codecs/webp/device_encode.h"

static enum kiln_status writable_shape(struct kiln_shape shape, struct kiln_shape *writable,
                                       struct kiln_error *err)
{
    *writable = shape;
    writable->channels = kiln_has_alpha(shape) ? 4 : 3;
    writable->depth = KILN_U8;
    return kiln_check_writable_side(KILN_FORMAT_WEBP, shape, WEBP_MAX_DIMENSION, err);
}

const struct kiln_codec kiln_codec_webp = {
    .name = "webp",
    .media_type = "image/webp",
    .device_coder = &kiln_webp_device_coder,
    .is_lossy = true,
    .has_lossless = true,
    .default_quality = 88,
    .carries_icc = true,
    .decode_pace = {.pixel_byte_ns = 2, .file_byte_ns = 45},
    .frame_reader = &kiln_webp_reader,
    .frame_writer = &kiln_webp_writer,
    .read_header = kiln_webp_read_header,
    .decode = kiln_webp_decode,
    .decode_planes = kiln_webp_decode_planes,
    .encode_cost = kiln_webp_encode_cost,
    .writable_shape = writable_shape,
    .encode = kiln_webp_encode,
};
