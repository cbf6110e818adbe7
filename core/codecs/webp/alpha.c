/* Gives a frame that kernels encoded the alpha of its picture.
 *
 * An ALPH chunk holds a lossless stream, less its header, of a picture whose green is the alpha. So
 * libwebp makes it as it makes any lossless file, in a codec process. */
#include "core/codecs/webp/alpha.h"

#include "core/codecs/webp/riff.h"
#include "core/codecs/webp/webp.h"

enum {
    ALPHA_EFFORT = 3, /* about what libwebp spends on the alpha of its own lossy files */
    LOSSLESS_HEADER_BYTES = 5,
    HAS_ALPHA = 0x10,
    IS_COMPRESSED = 1,
};

static struct kiln_shape green_shape(struct kiln_shape shape)
{
    return (struct kiln_shape){shape.width, shape.height, 3, KILN_U8};
}

static struct kiln_encode_options green_options(const struct kiln_stop *stop)
{
    return (struct kiln_encode_options){
        .quality = 100, .has_effort = true, .effort = ALPHA_EFFORT, .lossless = true, .stop = stop};
}

uint64_t kiln_webp_alpha_working_bytes(struct kiln_shape shape)
{
    struct kiln_encode_options options = green_options(NULL);
    return kiln_shape_bytes(green_shape(shape)) +
           kiln_webp_encode_cost(green_shape(shape), &options).working_bytes;
}

/* Returns whether every pixel is opaque. */
static bool copy_alpha(const struct kiln_bitmap *picture, const struct kiln_bitmap *green)
{
    uint8_t common_bits = UINT8_MAX;
    memset(green->pixels, 0, kiln_shape_bytes(green->shape));
    for (uint32_t y = 0; y < picture->shape.height; y++) {
        const uint8_t *from = kiln_bitmap_row(picture, y);
        uint8_t *to = kiln_bitmap_row(green, y);
        for (size_t x = 0; x < picture->shape.width; x++)
            common_bits &= to[3 * x + 1] = from[4 * x + 3];
    }
    return common_bits == UINT8_MAX;
}

/* Empty unless the file is one lossless chunk. */
static struct kiln_span lossless_stream(struct kiln_span file)
{
    struct kiln_span data =
        kiln_span_after(file, KILN_RIFF_HEADER_BYTES + KILN_RIFF_CHUNK_HEADER_BYTES);
    if (data.size == 0 || !KILN_SPAN_HAS(file, KILN_RIFF_HEADER_BYTES, "VP8L"))
        return (struct kiln_span){0};
    data.size = KILN_MIN(data.size, kiln_load_le32(file.data + KILN_RIFF_HEADER_BYTES + 4));
    return kiln_span_after(data, LOSSLESS_HEADER_BYTES);
}

static void append_joined(struct kiln_span plain, struct kiln_span stream, struct kiln_shape shape,
                          struct kiln_bytes *out)
{
    size_t riff = kiln_riff_begin_chunk(out, "RIFF");
    kiln_bytes_append(out, "WEBP", 4);

    size_t features = kiln_riff_begin_chunk(out, "VP8X");
    kiln_riff_append_number(out, HAS_ALPHA, 4);
    kiln_riff_append_number(out, shape.width - 1, 3);
    kiln_riff_append_number(out, shape.height - 1, 3);
    kiln_riff_end_chunk(out, features);

    size_t alpha = kiln_riff_begin_chunk(out, "ALPH");
    kiln_riff_append_number(out, IS_COMPRESSED, 1);
    kiln_bytes_append(out, stream.data, stream.size);
    kiln_riff_end_chunk(out, alpha);

    struct kiln_span frame = kiln_span_after(plain, KILN_RIFF_HEADER_BYTES);
    kiln_bytes_append(out, frame.data, frame.size);
    kiln_riff_end_chunk(out, riff);
}

enum kiln_status kiln_webp_add_alpha(struct kiln_bytes *file, const struct kiln_bitmap *picture,
                                     const struct kiln_codec_calls *calls,
                                     const struct kiln_stop *stop, struct kiln_error *err)
{
    struct kiln_bitmap green;
    enum kiln_status status = kiln_bitmap_create(green_shape(picture->shape), &green, err);
    if (status != KILN_OK || copy_alpha(picture, &green)) {
        kiln_bitmap_destroy(&green);
        return status;
    }
    struct kiln_encode_options options = green_options(stop);
    struct kiln_bytes lossless = {0};
    status = calls->encode(calls->user, KILN_FORMAT_WEBP, &green, &options, &lossless, err);
    kiln_bitmap_destroy(&green);
    struct kiln_span stream = lossless_stream(kiln_bytes_span(&lossless));
    if (status == KILN_OK && stream.size == 0)
        status = kiln_fail(err, KILN_INTERNAL, "libwebp did not compress the alpha.");
    if (status == KILN_OK) {
        struct kiln_bytes joined = {0};
        append_joined(kiln_bytes_span(file), stream, picture->shape, &joined);
        kiln_bytes_free(file);
        *file = joined;
    }
    kiln_bytes_free(&lossless);
    return file->failed ? kiln_fail_memory(err) : status;
}
