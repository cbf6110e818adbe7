#include "support/decoding.h"

enum kiln_status test_decode_target(const struct kiln_header *header, struct kiln_shape shape,
                                    struct kiln_bitmap *out, struct kiln_error *err)
{
    struct kiln_shape with_spare = shape;
    with_spare.height += header->spare_rows;
    enum kiln_status status = kiln_bitmap_create(with_spare, out, err);
    out->shape = shape;
    return status;
}

enum kiln_status test_try_decode(struct kiln_span file, const struct kiln_header *header,
                                 const struct kiln_decode_options *options, struct kiln_bitmap *out,
                                 struct kiln_error *err)
{
    *out = (struct kiln_bitmap){0};
    const struct kiln_codec *codec = kiln_codec_get(header->format);
    if (options->luma_only && !header->has_luma)
        return kiln_fail(err, KILN_INTERNAL, "The image has no luma plane to decode alone.");

    enum kiln_status status = codec->screen ? codec->screen(file, header, err) : KILN_OK;
    if (status == KILN_OK)
        status = test_decode_target(header, kiln_decoded_shape(header, options), out, err);
    if (status == KILN_OK)
        status = codec->decode(file, options, out, err);
    if (status != KILN_OK)
        kiln_bitmap_destroy(out);
    return status;
}
