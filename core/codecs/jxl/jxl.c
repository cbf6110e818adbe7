#include "core/codecs/jxl/jxl.h"

static void preload(void)
{
    (void)kiln_libjxl_load(&(struct kiln_libjxl){0}, &(struct kiln_error){0});
}

static enum kiln_status writable_shape(struct kiln_shape shape, struct kiln_shape *writable,
                                       struct kiln_error *err)
{
    (void)err;
    *writable = shape;
    writable->depth = shape.depth == KILN_S16 ? KILN_U16 : shape.depth;
    return KILN_OK;
}

const struct kiln_codec kiln_codec_jxl = {
    .name = "jxl",
    .media_type = "image/jxl",
    .is_lossy = true,
    .has_lossless = true,
    .default_quality = 84,
    .carries_icc = true,
    .carries_hdr = true,
    .can_exceed_plan = true,
    .preload = preload,
    .decode_pace = {.pixel_byte_ns = 40, .file_byte_ns = 100},
    .read_header = kiln_jxl_read_header,
    .decode = kiln_jxl_decode,
    .frame_reader = &kiln_jxl_frame_reader,
    .writable_shape = writable_shape,
    .encode_cost = kiln_jxl_encode_cost,
    .encode = kiln_jxl_encode,
};
