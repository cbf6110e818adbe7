/* Encodes a still picture on the CPU. */
#include "core/codecs/webp/webp.h"

#include <math.h>
#include <webp/encode.h>

enum {
    USUAL_EFFORT = 4,
    USUAL_LOSSLESS_EFFORT = 2, /* the next takes twice the time and memory, for a few percent */
    FIRST_METHOD_WITH_TOKENS = 3,

    /* libwebp keeps all of a picture's tokens, to code them by their own statistics. Above this
     * size it is told to make two passes instead. */
    MAX_TOKEN_PIXELS = 16000000,
};

/* What an effort means to libwebp, and what it costs for a pixel of the hardest picture. */
struct webp_effort {
    int method; /* of a lossy file: 0 to 6, from fastest to smallest */
    uint32_t lossy_ns;
    uint32_t lossless_ns; /* libwebp's own lossless levels run from 0 to 9 */
    uint32_t lossless_bytes;
};

static const struct webp_effort efforts[] = {
    {0, 30, 100, 24},   {1, 40, 250, 32},     {2, 50, 330, 36},  {3, 110, 600, 60},
    {4, 110, 600, 60},  {4, 110, 650, 60},    {5, 220, 650, 60}, {5, 220, 1400, 60},
    {6, 550, 2300, 70}, {6, 550, 18000, 100},
};

static int effort_of(const struct kiln_encode_options *options)
{
    return kiln_effort_or(options, options->lossless ? USUAL_LOSSLESS_EFFORT : USUAL_EFFORT);
}

/* Alpha is compressed as a lossless picture of its own. Adding a profile copies the file twice. */
struct kiln_encode_cost kiln_webp_encode_cost(struct kiln_shape shape,
                                              const struct kiln_encode_options *options)
{
    struct webp_effort effort = efforts[effort_of(options)];
    uint64_t count = kiln_round_up(shape.width, 16) * kiln_round_up(shape.height, 16);
    if (options->lossless)
        return (struct kiln_encode_cost){.work_ns = effort.lossless_ns * count,
                                         .working_bytes = effort.lossless_bytes * count + KILN_MIB,
                                         .file_bytes =
                                             kiln_deflated_file_bytes(shape.channels * count)};
    double pixels = (double)count;
    double alpha = kiln_has_alpha(shape) ? pixels : 0;
    double bytes = pixels * (0.8 + 2.1 * pow(options->quality / 100.0, 6));
    bool is_large = kiln_shape_pixels(shape) > MAX_TOKEN_PIXELS;
    bool has_tokens = effort.method >= FIRST_METHOD_WITH_TOKENS;
    double passes = has_tokens && is_large ? 2 : 1;
    double token_bytes = has_tokens && !is_large ? 10 * bytes : 0;
    return (struct kiln_encode_cost){
        .work_ns = (uint64_t)(passes * effort.lossy_ns * pixels + 60 * bytes + 160 * alpha),
        .working_bytes = (uint64_t)KILN_MAX(2 * (pixels + bytes) + token_bytes, 32 * alpha),
        .file_bytes = (uint64_t)(bytes + 1.05 * alpha) + KILN_FILE_HEADER_BYTES};
}

static int append(const uint8_t *data, size_t size, const WebPPicture *picture)
{
    struct kiln_bytes *out = picture->custom_ptr;
    kiln_bytes_append(out, data, size);
    return !out->failed;
}

static bool configure(const struct kiln_encode_options *options, WebPConfig *config)
{
    int effort = effort_of(options);
    if (!WebPConfigPreset(config, WEBP_PRESET_DEFAULT, (float)options->quality))
        return false;
    config->method = efforts[effort].method;
    config->exact = options->lossless; /* which keeps the colours under transparency too */
    return !options->lossless || WebPConfigLosslessPreset(config, effort);
}

static enum kiln_status encode_pixels(const struct kiln_bitmap *pixels,
                                      const struct kiln_encode_options *options,
                                      struct kiln_bytes *out, struct kiln_error *err)
{
    WebPConfig config;
    WebPPicture picture;
    if (!configure(options, &config) || !WebPPictureInit(&picture))
        return kiln_fail(err, KILN_INTERNAL, "libwebp refuses the quality %d.", options->quality);
    config.low_memory = kiln_shape_pixels(pixels->shape) > MAX_TOKEN_PIXELS;
    picture.use_argb = options->lossless;
    picture.width = (int)pixels->shape.width;
    picture.height = (int)pixels->shape.height;
    picture.writer = append;
    picture.custom_ptr = out;

    int stride = (int)kiln_stride_bytes(pixels->shape);
    bool imported = pixels->shape.channels == 4
                        ? WebPPictureImportRGBA(&picture, pixels->pixels, stride)
                        : WebPPictureImportRGB(&picture, pixels->pixels, stride);
    bool encoded = imported && WebPEncode(&config, &picture);
    WebPEncodingError cause = picture.error_code;
    WebPPictureFree(&picture);
    if (encoded)
        return KILN_OK;
    if (cause == VP8_ENC_ERROR_PARTITION0_OVERFLOW || cause == VP8_ENC_ERROR_PARTITION_OVERFLOW)
        return kiln_fail_param(err, "format",
                               "The result has more detail than a WebP file can hold. Use a lower "
                               "quality, a smaller size or another format.");
    return kiln_fail_memory(err);
}

enum kiln_status kiln_webp_encode(const struct kiln_bitmap *pixels,
                                  const struct kiln_encode_options *options, struct kiln_bytes *out,
                                  struct kiln_error *err)
{
    if (options->icc.size + options->exif.size + options->xmp.size == 0)
        return encode_pixels(pixels, options, out, err);
    struct kiln_bytes plain = {0};
    enum kiln_status status = encode_pixels(pixels, options, &plain, err);
    if (status == KILN_OK)
        status = kiln_webp_append_with_metadata(kiln_bytes_span(&plain), options, out, err);
    kiln_bytes_free(&plain);
    return status;
}
