#include "core/codecs/avif/avif.h"

enum {
    MAX_WRITTEN_SIDE = 16384, /* what common decoders accept */
};

static void preload(void)
{
    (void)kiln_libavif_load(&(struct kiln_libavif){0}, &(struct kiln_error){0});
}

/* Grey is written as colour, which every decoder takes. Its flat chroma costs a few bytes. */
static enum kiln_status writable_shape(struct kiln_shape shape, struct kiln_shape *writable,
                                       struct kiln_error *err)
{
    *writable = shape;
    writable->channels = kiln_has_alpha(shape) ? 4 : 3;
    writable->depth = shape.depth == KILN_U8 ? KILN_U8 : KILN_U16;
    return kiln_check_writable_side(KILN_FORMAT_AVIF, shape, MAX_WRITTEN_SIDE, err);
}

const struct kiln_codec kiln_codec_avif = {
    .name = "avif",
    .media_type = "image/avif",
    .is_lossy = true,
    .has_lossless = true,
    .default_quality = 78,
    .carries_icc = true,
    .carries_hdr = true,
    .can_exceed_plan = true,
    .preload = preload,
    .decode_pace = {.pixel_byte_ns = 8, .file_byte_ns = 95},
    .read_header = kiln_avif_read_header,
    .decode = kiln_avif_decode,
    .decode_planes = kiln_avif_decode_planes,
    .frame_reader = &kiln_avif_frame_reader,
    .writable_shape = writable_shape,
    .encode_cost = kiln_avif_encode_cost,
    .encode = kiln_avif_encode,
};
