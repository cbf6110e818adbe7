#include "core/codecs/codec.h"

#include "core/codecs/common.h"
#include "core/codecs/icc.h"
#include "core/codecs/sniff.h"

const struct kiln_codec *kiln_codec_get(enum kiln_format format)
{
    switch (format) {
    case KILN_FORMAT_JPEG:
        return &kiln_codec_jpeg;
    case KILN_FORMAT_PNG:
        return &kiln_codec_png;
    case KILN_FORMAT_NPY:
        return &kiln_codec_npy;
#ifdef KILN_HAVE_WEBP
    case KILN_FORMAT_WEBP:
        return &kiln_codec_webp;
#endif
#ifdef KILN_HAVE_TIFF
    case KILN_FORMAT_TIFF:
        return &kiln_codec_tiff;
#endif
#ifdef KILN_HAVE_AVIF
    case KILN_FORMAT_AVIF:
        return &kiln_codec_avif;
#endif
#ifdef KILN_HAVE_JXL
    case KILN_FORMAT_JXL:
        return &kiln_codec_jxl;
#endif
#ifdef KILN_HAVE_PNM
    case KILN_FORMAT_PNM:
        return &kiln_codec_pnm;
#endif
#ifdef KILN_HAVE_ICO
    case KILN_FORMAT_ICO:
        return &kiln_codec_ico;
#endif
#ifdef KILN_HAVE_SVG
    case KILN_FORMAT_SVG:
        return &kiln_codec_svg;
#endif
#ifdef KILN_HAVE_HEIF
    case KILN_FORMAT_HEIC:
        return &kiln_codec_heic;
#endif
#ifdef KILN_HAVE_GIF
    case KILN_FORMAT_GIF:
        return &kiln_codec_gif;
#endif
#ifdef KILN_HAVE_BMP
    case KILN_FORMAT_BMP:
        return &kiln_codec_bmp;
#endif
    default:
        return NULL;
    }
}

/* NULL if there is none. */
static const struct kiln_codec *codec_of(struct kiln_span file)
{
    enum kiln_format format;
    struct kiln_error unknown;
    return kiln_sniff(file, &format, &unknown) == KILN_OK ? kiln_codec_get(format) : NULL;
}

bool kiln_file_is_trusted(struct kiln_span file)
{
    const struct kiln_codec *codec = codec_of(file);
    return !codec || codec->is_trusted;
}

/* A library may keep the file's metadata, and the profile is copied from there. */
uint64_t kiln_header_working_bytes(struct kiln_span file)
{
    const struct kiln_codec *codec = codec_of(file);
    if (codec && codec->inflated_header_bytes)
        return codec->inflated_header_bytes(file);
    return codec && !codec->is_trusted ? 2 * KILN_MIN(file.size, KILN_MAX_ICC_BYTES) : 0;
}

const struct kiln_device_coder *kiln_codec_on_device(const struct kiln_codec *codec,
                                                     const struct kiln_stream *stream)
{
    return kiln_stream_device(stream)->runs_gpu_kernels ? codec->device_coder : NULL;
}

enum kiln_status kiln_header_read(struct kiln_span file, struct kiln_header *header,
                                  struct kiln_error *err)
{
    return kiln_header_read_as(file, (struct kiln_reading){0}, header, err);
}

enum kiln_status kiln_header_read_as(struct kiln_span file, struct kiln_reading reading,
                                     struct kiln_header *header, struct kiln_error *err)
{
    *header = (struct kiln_header){.reading = reading, .orientation = KILN_UPRIGHT, .frames = 1};
    enum kiln_status status = kiln_sniff(file, &header->format, err);
    if (status != KILN_OK)
        return status;
    const struct kiln_codec *codec = kiln_codec_get(header->format);
    if (!codec)
        return kiln_fail(err, KILN_UNSUPPORTED_FORMAT,
                         "The file is %s, and this build of Kiln leaves that format out. Convert "
                         "it to JPEG or PNG, or rebuild Kiln with the format's library.",
                         kiln_format_title(header->format));

    status = codec->read_header(file, header, err);
    if (status != KILN_OK)
        return status;
    if (header->exif.failed || header->xmp.failed)
        return kiln_fail_memory(err);
    if (header->shape.width == 0 || header->shape.height == 0)
        return kiln_fail_damaged(err, header->format, "its width or height is zero");
    if (!kiln_icc_fits(kiln_bytes_span(&header->icc), header->shape))
        kiln_bytes_free(&header->icc);
    return KILN_OK;
}

void kiln_header_destroy(struct kiln_header *header)
{
    kiln_bytes_free(&header->icc);
    kiln_bytes_free(&header->exif);
    kiln_bytes_free(&header->xmp);
}

enum kiln_status kiln_header_check(const struct kiln_header *header,
                                   const struct kiln_limits *limits, struct kiln_error *err)
{
    return kiln_limits_check(limits, header->shape.width, header->shape.height, "The image", err);
}

struct kiln_shape kiln_decoded_shape(const struct kiln_header *header,
                                     const struct kiln_decode_options *options)
{
    struct kiln_shape shape = header->shape;
    if (header->drawn_width > 0) {
        shape.width = header->drawn_width;
        shape.height = header->drawn_height;
    }
    shape.channels = options->luma_only ? 1 : shape.channels;
    shape.width = (uint32_t)kiln_div_up(shape.width, 1U << options->halvings);
    shape.height = (uint32_t)kiln_div_up(shape.height, 1U << options->halvings);
    return shape;
}

static uint64_t decoded_bytes(const struct kiln_header *header)
{
    return kiln_shape_bytes(kiln_decoded_shape(header, &(struct kiln_decode_options){0}));
}

uint64_t kiln_decode_working_bytes(const struct kiln_header *header)
{
    return header->working_bytes + header->layers * decoded_bytes(header);
}

/* Bytes far beyond the size of the pixels are metadata or other frames, which are skipped. */
uint64_t kiln_decode_ns(const struct kiln_header *header, uint64_t file_bytes)
{
    struct kiln_decode_pace pace = kiln_codec_get(header->format)->decode_pace;
    uint64_t bytes = decoded_bytes(header);
    return header->extra_ns + bytes * KILN_MAX(header->layers, 1) * pace.pixel_byte_ns +
           KILN_MIN(file_bytes, 2 * bytes) * pace.file_byte_ns;
}
