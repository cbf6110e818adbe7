#include <endian.h>
#include <math.h>

#include "core/codecs/avif/avif.h"
#include "core/codecs/heif/boxes.h"

enum {
    DEFAULT_EFFORT = 4,
    DEEP_BITS = 10, /* few decoders take 12, so only a lossless file that needs them has them */
    MOST_BITS = 12,
};

/* libaom's speed, of which 9 is the fastest. Those below 3 take minutes for a photo, and gain
 * little. */
static int speed_of(const struct kiln_encode_options *options)
{
    static const uint8_t speeds[] = {9, 9, 8, 8, 7, 6, 6, 5, 4, 3};
    return speeds[kiln_effort_or(options, DEFAULT_EFFORT)];
}

static avifPixelFormat chroma_of(const struct kiln_encode_options *options)
{
    if (options->lossless || options->subsampling == KILN_SUBSAMPLING_444)
        return AVIF_PIXEL_FORMAT_YUV444;
    return options->subsampling == KILN_SUBSAMPLING_422 ? AVIF_PIXEL_FORMAT_YUV422
                                                        : AVIF_PIXEL_FORMAT_YUV420;
}

/* HDR spends fewer levels on the same shades, so it needs a higher quality. Halfway to 100, a photo
 * takes as many bytes as it does in sRGB. */
static int quality_of(const struct kiln_encode_options *options)
{
    return kiln_label_is_hdr(&options->label) ? (options->quality + 100) / 2 : options->quality;
}

/* libaom pads a picture with a border. Alpha is a second picture, encoded afterwards. */
struct kiln_encode_cost kiln_avif_encode_cost(struct kiln_shape shape,
                                              const struct kiln_encode_options *options)
{
    static const double slowness[] = {[3] = 20, 12, 10, 2.6, 1, 0.9, 0.6}; /* by speed */
    bool is_deep = shape.depth != KILN_U8;
    double quality = quality_of(options) / 100.0;
    double chroma = chroma_of(options) == AVIF_PIXEL_FORMAT_YUV420 ? 1 : 2;
    double pictures = chroma + (kiln_has_alpha(shape) ? 0.85 : 0);
    double pixels = (double)(kiln_round_up(shape.width, 8) * kiln_round_up(shape.height, 8));
    double padded = (shape.width + 128.0) * (shape.height + 128.0);
    double bytes = pictures * pixels * (0.5 + (is_deep ? 2.6 : 1.55) * pow(quality, 4));
    double pixel_ns =
        (is_deep ? 1000 : 350 + 480 * quality * quality) * slowness[speed_of(options)];
    return (struct kiln_encode_cost){
        .work_ns = (uint64_t)(pictures * pixels * pixel_ns),
        .working_bytes =
            (uint64_t)(padded * pictures * (is_deep ? 30 : 20) + 4 * bytes) + 4 * KILN_MIB,
        .file_bytes = (uint64_t)bytes + KILN_FILE_HEADER_BYTES};
}

/* Whether every sample of a 16-bit picture was widened from so many bits. */
static bool fits_bits(const struct kiln_bitmap *pixels, uint32_t bits)
{
    for (uint32_t y = 0; y < pixels->shape.height; y++) {
        const uint16_t *row = (const uint16_t *)kiln_bitmap_row(pixels, y);
        for (size_t i = 0; i < (size_t)pixels->shape.width * pixels->shape.channels; i++)
            if (kiln_widen_to_u16(row[i] >> (16 - bits), bits) != row[i])
                return false;
    }
    return true;
}

/* The bit depth to encode at, or 0 if a lossless file needs more than AV1 has. */
static uint32_t choose_bits(const struct kiln_bitmap *pixels, bool is_lossless)
{
    if (pixels->shape.depth == KILN_U8)
        return 8;
    if (!is_lossless || fits_bits(pixels, DEEP_BITS))
        return DEEP_BITS;
    return fits_bits(pixels, MOST_BITS) ? MOST_BITS : 0;
}

/* At quality 100, AV1 keeps the planes exactly, but 8-bit YCbCr misses most colours by a level. So
 * 4:4:4 is then stored as RGB. */
static bool stores_rgb(const struct kiln_encode_options *options, const avifImage *image)
{
    return options->lossless || (options->quality == 100 && image->depth == 8 &&
                                 image->yuvFormat == AVIF_PIXEL_FORMAT_YUV444);
}

static void describe_color(const struct kiln_libavif *lib,
                           const struct kiln_encode_options *options, avifImage *image)
{
    const struct kiln_color_label *label = &options->label;
    bool has_numbers = label->primaries != 0;
    if (has_numbers || options->icc.size == 0) {
        image->colorPrimaries = has_numbers ? label->primaries : KILN_PRIMARIES_SRGB;
        image->transferCharacteristics = has_numbers ? label->transfer : KILN_TRANSFER_SRGB;
    } else {
        (void)lib->avifImageSetProfileICC(image, options->icc.data, options->icc.size);
    }
#if AVIF_VERSION_MAJOR >= 1
    image->clli.maxCLL = label->peak_nits;
#else
    /* Older versions cannot write the peak, so a `pasp` box holds its place for state_peak. */
    image->transformFlags = label->peak_nits ? AVIF_TRANSFORM_PASP : AVIF_TRANSFORM_NONE;
    image->pasp.hSpacing = (uint32_t)label->peak_nits << 16;
#endif
    image->matrixCoefficients = stores_rgb(options, image) ? AVIF_MATRIX_COEFFICIENTS_IDENTITY
                                : image->colorPrimaries == KILN_PRIMARIES_BT2020
                                    ? AVIF_MATRIX_COEFFICIENTS_BT2020_NCL
                                    : AVIF_MATRIX_COEFFICIENTS_BT601;
}

static void resize_box(uint8_t *file, const struct kiln_box *box, int change)
{
    uint32_t size = htobe32((uint32_t)((ptrdiff_t)box->whole.size + change));
    memcpy(file + (box->whole.data - file), &size, sizeof size);
}

/* Turns a `pasp` box into a `clli`, which is shorter. The spare bytes move to the start of the
 * data, so that no offset changes. */
static void state_peak(avifRWData file)
{
    enum {
        HEAD_BYTES = 8,
        CLLI_BYTES = 12,
        SPARE_BYTES = 4
    };
    struct kiln_span whole = {file.data, file.size};
    struct kiln_box meta = kiln_find_box(whole, "meta");
    struct kiln_box iprp = kiln_find_box(kiln_heif_meta(whole), "iprp");
    struct kiln_box ipco = kiln_find_box(iprp.content, "ipco");
    struct kiln_box pasp = kiln_find_box(ipco.content, "pasp");
    struct kiln_box mdat = kiln_find_box(whole, "mdat");
    if (pasp.whole.size == 0 || mdat.whole.data < pasp.whole.data)
        return;
    const struct kiln_box *shorter[] = {&meta, &iprp, &ipco, &pasp};
    for (size_t i = 0; i < KILN_COUNT(shorter); i++)
        resize_box(file.data, shorter[i], -SPARE_BYTES);
    resize_box(file.data, &mdat, SPARE_BYTES);
    memcpy(file.data + (pasp.type.data - file.data), "clli", pasp.type.size);
    uint8_t *gap = file.data + (pasp.whole.data - file.data) + CLLI_BYTES;
    size_t moved_bytes = (size_t)(mdat.whole.data + HEAD_BYTES - gap) - SPARE_BYTES;
    memmove(gap, gap + SPARE_BYTES, moved_bytes);
    memset(gap + moved_bytes, 0, SPARE_BYTES);
}

static avifResult fill_image(const struct kiln_libavif *lib, const struct kiln_bitmap *pixels,
                             const struct kiln_encode_options *options, avifImage *image)
{
    (void)lib->avifImageSetMetadataExif(image, options->exif.data, options->exif.size);
    (void)lib->avifImageSetMetadataXMP(image, options->xmp.data, options->xmp.size);
    image->transformFlags = AVIF_TRANSFORM_NONE; /* which libavif has taken from the EXIF */
    describe_color(lib, options, image);
    bool lacks_profile = image->colorPrimaries == AVIF_COLOR_PRIMARIES_UNSPECIFIED &&
                         image->icc.size != options->icc.size;
    if (lacks_profile || image->exif.size != options->exif.size ||
        image->xmp.size != options->xmp.size)
        return AVIF_RESULT_OUT_OF_MEMORY;

    avifRGBImage rgb;
    lib->avifRGBImageSetDefaults(&rgb, image);
    rgb.depth = pixels->shape.depth == KILN_U8 ? 8 : 16;
    rgb.format = kiln_has_alpha(pixels->shape) ? AVIF_RGB_FORMAT_RGBA : AVIF_RGB_FORMAT_RGB;
    rgb.avoidLibYUV = options->quality == 100; /* it can be a level off */
    rgb.pixels = pixels->pixels;
    rgb.rowBytes = (uint32_t)kiln_stride_bytes(pixels->shape);
    return lib->avifImageRGBToYUV(image, &rgb);
}

/* It has one thread, as the host runs an encoder on each core. A quantizer of 0 loses nothing. */
static void configure(const struct kiln_encode_options *options, avifEncoder *encoder)
{
    int quantizer = ((100 - quality_of(options)) * AVIF_QUANTIZER_WORST_QUALITY + 50) / 100;
    encoder->codecChoice = AVIF_CODEC_CHOICE_AOM;
    encoder->speed = speed_of(options);
    encoder->minQuantizer = encoder->maxQuantizer = quantizer;
    encoder->minQuantizerAlpha = encoder->maxQuantizerAlpha = quantizer / 2;
}

enum kiln_status kiln_avif_encode(const struct kiln_bitmap *pixels,
                                  const struct kiln_encode_options *options, struct kiln_bytes *out,
                                  struct kiln_error *err)
{
    uint32_t bits = choose_bits(pixels, options->lossless);
    if (bits == 0)
        return kiln_fail_param(err, "lossless",
                               "The result has samples of more than the 12 bits that AVIF holds. "
                               "Use format=jxl or format=png to keep them all.");
    struct kiln_libavif lib;
    if (kiln_libavif_load(&lib, err) != KILN_OK)
        return err->status;
    avifImage *image =
        lib.avifImageCreate(pixels->shape.width, pixels->shape.height, bits, chroma_of(options));
    avifEncoder *encoder = lib.avifEncoderCreate();
    avifResult result =
        image && encoder ? fill_image(&lib, pixels, options, image) : AVIF_RESULT_OUT_OF_MEMORY;
    avifRWData file = AVIF_DATA_EMPTY;
    if (result == AVIF_RESULT_OK) {
        configure(options, encoder);
        result = lib.avifEncoderWrite(encoder, image, &file);
    }
    if (encoder)
        lib.avifEncoderDestroy(encoder);
    if (image)
        lib.avifImageDestroy(image);
    if (result == AVIF_RESULT_OK) {
        state_peak(file);
        kiln_bytes_append(out, file.data, file.size);
    }
    lib.avifRWDataFree(&file);

    if (out->failed || result == AVIF_RESULT_OUT_OF_MEMORY)
        return kiln_fail_memory(err);
    return result == AVIF_RESULT_OK ? KILN_OK
                                    : kiln_fail(err, KILN_INTERNAL, "The AVIF encoder failed: %s.",
                                                lib.avifResultToString(result));
}
