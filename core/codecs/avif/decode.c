#include <endian.h>
#include <stdlib.h>

#include "core/codecs/avif/avif.h"
#include "core/codecs/heif/boxes.h"
#include "core/codecs/yuv.h"

enum {
    DECODER_BYTES = 1 << 20, /* of dav1d, of which libavif may start one for each tile */
    SPARE_PIXELS = 1 << 20,  /* a tile may be larger than the image that it is part of */
    REFERENCE_PICTURES = 10, /* AV1's eight, the one being decoded, and its copy with grain */
};

struct avif_input {
    struct kiln_libavif lib;
    avifDecoder *decoder;
    struct kiln_bytes mended; /* the file, if libavif reads a copy */
};

/* libavif has no error code for its limits, so this reads its message, which has the size in
 * brackets. */
static enum kiln_status explain_limit(const char *message, struct kiln_error *err)
{
    if (strstr(message, "imageCountLimit"))
        return kiln_fail_too_large(err, KILN_MAX_FRAMES, KILN_MAX_FRAMES + 1,
                                   "The animation has more than %u frames. Shorten it.",
                                   KILN_MAX_FRAMES);
    const char *size = strstr(message, "too large") ? strrchr(message, '[') : NULL;
    if (!size)
        return KILN_OK;
    char *rest;
    uint64_t width = strtoull(size + 1, &rest, 10);
    uint64_t height = *rest == 'x' ? strtoull(rest + 1, NULL, 10) : 0;
    struct kiln_limits limits = {AVIF_DEFAULT_IMAGE_SIZE_LIMIT, KILN_MAX_SIDE};
    return kiln_limits_check(&limits, width, height, "The image", err);
}

static enum kiln_status explain(const struct avif_input *input, avifResult result,
                                struct kiln_error *err)
{
    assert(input->decoder);
    const char *message = input->decoder->diag.error;
    if (result == AVIF_RESULT_OK)
        return KILN_OK;
    if (explain_limit(message, err) != KILN_OK)
        return err->status;
    if (result == AVIF_RESULT_TRUNCATED_DATA || strstr(message, "runcated"))
        return kiln_fail_cut_off(err, KILN_FORMAT_AVIF);
    if (result == AVIF_RESULT_OUT_OF_MEMORY)
        return kiln_fail_memory(err);
    if (result == AVIF_RESULT_NOT_IMPLEMENTED || result == AVIF_RESULT_UNSUPPORTED_DEPTH)
        return kiln_fail_unsupported(err, "a kind of AVIF that this server's libavif lacks");
    if (result == AVIF_RESULT_NO_CODEC_AVAILABLE)
        return kiln_fail(err, KILN_INTERNAL, "This server's libavif was built without dav1d.");
    return kiln_fail_damaged(err, KILN_FORMAT_AVIF,
                             *message ? message : input->lib.avifResultToString(result));
}

/* A last box may give its size as 0, which libavif reads only from release 1.1. It never reads the
 * head of the box of pixels. */
static struct kiln_span state_last_size(struct kiln_span file, struct kiln_bytes *copy)
{
    struct kiln_span rest = file;
    for (struct kiln_box box; kiln_take_box(&rest, &box);) {
        if (kiln_load_be32(box.whole.data) != 0 || box.whole.size > UINT32_MAX ||
            !(kiln_box_is(&box, "meta") || kiln_box_is(&box, "moov")))
            continue;
        kiln_bytes_append(copy, file.data, file.size);
        uint32_t size = htobe32((uint32_t)box.whole.size);
        if (!copy->failed)
            memcpy(copy->data + (box.whole.data - file.data), &size, sizeof size);
        return kiln_bytes_span(copy);
    }
    return file;
}

/* The tiles of a grid reach beyond its edges. */
static uint64_t padded_pixels(const avifImage *image)
{
    return (uint64_t)image->width * image->height * 9 / 8;
}

/* Close the input whatever the outcome. Like browsers, it takes files that bend the standard. */
static enum kiln_status open_input(struct avif_input *input, struct kiln_span file,
                                   bool keeps_metadata, struct kiln_error *err)
{
    if (kiln_libavif_load(&input->lib, err) != KILN_OK ||
        kiln_check_metadata(kiln_heif_meta(file).size, 0, err) != KILN_OK)
        return err->status;
    file = state_last_size(file, &input->mended);
    avifDecoder *decoder = input->decoder = input->lib.avifDecoderCreate();
    if (!decoder || input->mended.failed)
        return kiln_fail_memory(err);
    decoder->codecChoice = AVIF_CODEC_CHOICE_DAV1D;
    decoder->strictFlags = AVIF_STRICT_DISABLED;
    decoder->ignoreExif = decoder->ignoreXMP = !keeps_metadata;
    decoder->imageDimensionLimit = KILN_MAX_SIDE;
    decoder->imageCountLimit = KILN_MAX_FRAMES;
    avifResult result = input->lib.avifDecoderSetIOMemory(decoder, file.data, file.size);
    if (result == AVIF_RESULT_OK)
        result = input->lib.avifDecoderParse(decoder);
    if (result == AVIF_RESULT_OK) /* dav1d then refuses a stream larger than the container says */
        decoder->imageSizeLimit = (uint32_t)KILN_MIN(padded_pixels(decoder->image) + SPARE_PIXELS,
                                                     AVIF_DEFAULT_IMAGE_SIZE_LIMIT);
    return explain(input, result, err);
}

static void close_input(struct avif_input *input)
{
    if (input->decoder)
        input->lib.avifDecoderDestroy(input->decoder);
    kiln_bytes_free(&input->mended);
}

/* An aperture that is impossible is ignored. Any corner will do, as chroma is enlarged first. */
static struct kiln_rectangle shown_part(const struct avif_input *input)
{
    const avifImage *image = input->decoder->image;
    avifCropRect crop;
    avifDiagnostics unused = {0};
    if (image->transformFlags & AVIF_TRANSFORM_CLAP &&
        input->lib.avifCropRectConvertCleanApertureBox(
            &crop, &image->clap, image->width, image->height, AVIF_PIXEL_FORMAT_YUV444, &unused))
        return (struct kiln_rectangle){crop.x, crop.y, crop.width, crop.height};
    return (struct kiln_rectangle){0, 0, image->width, image->height};
}

static enum kiln_orientation orientation_of(const avifImage *image)
{
    enum kiln_orientation orientation = KILN_UPRIGHT;
    if (image->transformFlags & AVIF_TRANSFORM_IROT)
        orientation = kiln_heif_rotate(orientation, image->irot.angle);
    uint8_t axis; /* the struct's one member, which libavif has renamed */
    memcpy(&axis, &image->imir, sizeof axis);
    return image->transformFlags & AVIF_TRANSFORM_IMIR ? kiln_heif_mirror(orientation, axis)
                                                       : orientation;
}

static struct kiln_yuv_format format_of(const struct avif_input *input)
{
    const avifImage *image = input->decoder->image;
    return (struct kiln_yuv_format){
        .width = image->width,
        .height = image->height,
        .bits = image->depth,
        .alpha_bits = input->decoder->alphaPresent ? image->depth : 0,
        .chroma = image->yuvFormat == AVIF_PIXEL_FORMAT_YUV400   ? KILN_CHROMA_NONE
                  : image->yuvFormat == AVIF_PIXEL_FORMAT_YUV420 ? KILN_CHROMA_420
                  : image->yuvFormat == AVIF_PIXEL_FORMAT_YUV422 ? KILN_CHROMA_422
                                                                 : KILN_CHROMA_444,
        .matrix = image->matrixCoefficients,
        .primaries = image->colorPrimaries,
        .is_full_range = image->yuvRange == AVIF_RANGE_FULL,
        .is_premultiplied = image->alphaPremultiplied != AVIF_FALSE,
        .shown = shown_part(input),
    };
}

/* The stream decides how much chroma there is, whatever the container says. */
static uint64_t most_plane_bytes(const struct avif_input *input)
{
    struct kiln_yuv_format format = format_of(input);
    if (format.chroma != KILN_CHROMA_NONE)
        format.chroma = KILN_CHROMA_444;
    return kiln_yuv_bytes(&format);
}

/* A still may be held twice: as tiles and as a whole, or with film grain and without. */
static void plan_memory(const avifDecoder *decoder, struct kiln_span file,
                        struct kiln_header *header)
{
    const avifImage *image = decoder->image;
    uint64_t half_planes = image->yuvFormat == AVIF_PIXEL_FORMAT_YUV444   ? 6
                           : image->yuvFormat == AVIF_PIXEL_FORMAT_YUV422 ? 4
                                                                          : 3;
    half_planes += decoder->alphaPresent ? 3 : 0;
    uint64_t picture = padded_pixels(image) * half_planes / (image->depth > 8 ? 1 : 2);
    uint64_t decoders = 1 + kiln_heif_count_items(kiln_heif_meta(file), "av01");
    header->working_bytes = 2 * picture + decoders * DECODER_BYTES + file.size;
    if (decoder->imageCount > 1)
        header->reader_bytes = header->working_bytes + REFERENCE_PICTURES * picture;
}

static enum kiln_status describe(const struct avif_input *input, struct kiln_span file,
                                 struct kiln_header *header, struct kiln_error *err)
{
    const avifDecoder *decoder = input->decoder;
    const avifImage *image = decoder->image;
    struct kiln_rectangle shown = shown_part(input);
    uint32_t colors = image->yuvFormat == AVIF_PIXEL_FORMAT_YUV400 ? 1 : 3;
    header->shape = (struct kiln_shape){shown.width, shown.height, colors + !!decoder->alphaPresent,
                                        image->depth > 8 ? KILN_U16 : KILN_U8};
    header->orientation = orientation_of(image);
    header->frames = (uint32_t)KILN_MAX(decoder->imageCount, 1);
    header->plays = kiln_heif_plays(file);
    /* The container does not say so, but only lossless encoders store RGB as it is. */
    header->is_lossless = image->matrixCoefficients == AVIF_MATRIX_COEFFICIENTS_IDENTITY &&
                          image->yuvFormat == AVIF_PIXEL_FORMAT_YUV444;
    plan_memory(decoder, file, header);
    header->plane_bytes = most_plane_bytes(input);

    struct kiln_span meta = kiln_heif_meta(file);
    header->label = (struct kiln_color_label){
        (uint8_t)image->colorPrimaries, (uint8_t)image->transferCharacteristics,
        kiln_heif_peak_nits(meta, kiln_heif_primary_id(meta))};
    kiln_header_keep_exif(header, (struct kiln_span){image->exif.data, image->exif.size});
    kiln_header_keep_xmp(header, (struct kiln_span){image->xmp.data, image->xmp.size});
    return kiln_header_set_icc(header, (struct kiln_span){image->icc.data, image->icc.size}, err);
}

enum kiln_status kiln_avif_read_header(struct kiln_span file, struct kiln_header *header,
                                       struct kiln_error *err)
{
    struct avif_input input = {0};
    enum kiln_status status = open_input(&input, file, header->reading.keeps_metadata, err);
    if (status == KILN_OK)
        status = describe(&input, file, header, err);
    close_input(&input);
    return status;
}

/* Decodes the next frame. The planes last until the one after it is decoded. */
static enum kiln_status decode_planes(struct avif_input *input, struct kiln_yuv_planes *planes,
                                      struct kiln_error *err)
{
    if (explain(input, input->lib.avifDecoderNextImage(input->decoder), err) != KILN_OK)
        return err->status;
    const avifImage *image = input->decoder->image;
    *planes = (struct kiln_yuv_planes){
        format_of(input),
        {image->yuvPlanes[0], image->yuvPlanes[1], image->yuvPlanes[2], image->alphaPlane},
        {image->yuvRowBytes[0], image->yuvRowBytes[1], image->yuvRowBytes[2], image->alphaRowBytes},
    };
    for (enum kiln_yuv_plane plane = 0; plane < KILN_YUV_PLANE_COUNT; plane++)
        if (!planes->samples[plane] && kiln_yuv_plane_shape(&planes->format, plane).height > 0)
            return kiln_fail_damaged(err, KILN_FORMAT_AVIF, "its pixels do not match its header");
    return KILN_OK;
}

static enum kiln_status read_frame(void *state, const struct kiln_decode_options *options,
                                   const struct kiln_bitmap *pixels, uint64_t *duration_us,
                                   struct kiln_error *err)
{
    (void)options;
    struct avif_input *input = state;
    struct kiln_yuv_planes planes = {0};
    if (decode_planes(input, &planes, err) != KILN_OK)
        return err->status;
    double microseconds = input->decoder->imageTiming.duration * 1e6 + 0.5;
    *duration_us = (uint64_t)KILN_MIN(microseconds, (double)KILN_MAX_FRAME_DURATION_US);
    return kiln_yuv_convert(&planes, KILN_FORMAT_AVIF, pixels, err);
}

enum kiln_status kiln_avif_decode(struct kiln_span file, const struct kiln_decode_options *options,
                                  const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    struct avif_input input = {0};
    enum kiln_status status = open_input(&input, file, false, err);
    if (status == KILN_OK)
        status = read_frame(&input, options, pixels, &(uint64_t){0}, err);
    close_input(&input);
    return status;
}

enum kiln_status kiln_avif_decode_planes(struct kiln_span file, struct kiln_yuv_picture *picture,
                                         struct kiln_error *err)
{
    struct avif_input input = {0};
    struct kiln_yuv_planes planes = {0};
    enum kiln_status status = open_input(&input, file, false, err);
    if (status == KILN_OK)
        status = decode_planes(&input, &planes, err);
    if (status == KILN_OK)
        status = kiln_yuv_pack(&planes, KILN_FORMAT_AVIF, picture, err);
    close_input(&input);
    return status;
}

static enum kiln_status open_frames(struct kiln_span file, void **state, struct kiln_error *err)
{
    *state = calloc(1, sizeof(struct avif_input));
    return *state ? open_input(*state, file, false, err) : kiln_fail_memory(err);
}

static void close_frames(void *state)
{
    close_input(state);
    free(state);
}

const struct kiln_frame_reader kiln_avif_frame_reader = {open_frames, read_frame, close_frames};
