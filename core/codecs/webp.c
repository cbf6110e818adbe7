/* WebP, through libwebp. */
#include <math.h>
#include <webp/decode.h>
#include <webp/demux.h>
#include <webp/encode.h>
#include <webp/mux.h>

#include "core/codecs/common.h"

enum {
    RIFF_HEADER_BYTES = 12,
    CHUNK_HEADER_BYTES = 8,
    ENCODER_METHOD = 2, /* of 0 to 6, from fastest to smallest */
    FORMAT_LOSSY = 1,   /* libwebp has no name for it */
};

/* The demuxer allocates for every chunk, so they are counted first. */
static enum kiln_status check_chunks(struct kiln_span file, struct kiln_error *err)
{
    uint64_t riff_bytes = (uint64_t)kiln_load_le32(file.data + 4) + CHUNK_HEADER_BYTES;
    if (riff_bytes > file.size)
        return kiln_fail_cut_off(err, KILN_FORMAT_WEBP);
    struct kiln_span rest =
        kiln_span_after((struct kiln_span){file.data, riff_bytes}, RIFF_HEADER_BYTES);
    uint64_t frames = 0;
    uint64_t blocks = 0;
    uint64_t metadata_bytes = 0;
    enum kiln_status status = KILN_OK;
    while (status == KILN_OK && rest.size >= CHUNK_HEADER_BYTES) {
        uint64_t size = kiln_round_up(kiln_load_le32(rest.data + 4), 2);
        if (KILN_SPAN_HAS(rest, 0, "ANMF")) {
            /* The demuxer takes what follows a frame's pixels for further chunks. */
            size = 16;
            if (++frames > KILN_MAX_FRAMES)
                return kiln_fail_too_large(err, KILN_MAX_FRAMES, frames,
                                           "The WebP has more than %u frames. Send only the first.",
                                           KILN_MAX_FRAMES);
        } else if (!KILN_SPAN_HAS(rest, 0, "VP8") && !KILN_SPAN_HAS(rest, 0, "ALPH")) {
            metadata_bytes += size;
        }
        blocks++; /* a frame takes up to three chunks */
        status = kiln_check_metadata(metadata_bytes, blocks - KILN_MIN(blocks, 3 * frames), err);
        rest = kiln_span_after(rest, CHUNK_HEADER_BYTES + size);
    }
    return status;
}

static enum kiln_status open_file(struct kiln_span file, WebPDemuxer **demuxer,
                                  struct kiln_error *err)
{
    *demuxer = NULL;
    enum kiln_status status = check_chunks(file, err);
    if (status != KILN_OK)
        return status;
    *demuxer = WebPDemux(&(WebPData){file.data, file.size});
    return *demuxer ? KILN_OK : kiln_fail_damaged(err, KILN_FORMAT_WEBP, "a chunk is malformed");
}

static struct kiln_span find_chunk(const WebPDemuxer *demuxer, const char *name)
{
    WebPChunkIterator found;
    if (!WebPDemuxGetChunk(demuxer, name, 1, &found))
        return (struct kiln_span){0};
    struct kiln_span chunk = {found.chunk.bytes, found.chunk.size};
    WebPDemuxReleaseChunkIterator(&found);
    return chunk;
}

static enum kiln_status read_header(struct kiln_span file, struct kiln_header *header,
                                    struct kiln_error *err)
{
    WebPDemuxer *demuxer;
    enum kiln_status status = open_file(file, &demuxer, err);
    if (status != KILN_OK)
        return status;
    WebPBitstreamFeatures features = {0};
    bool has_alpha =
        WebPGetFeatures(file.data, file.size, &features) == VP8_STATUS_OK && features.has_alpha;
    header->shape = (struct kiln_shape){.width = WebPDemuxGetI(demuxer, WEBP_FF_CANVAS_WIDTH),
                                        .height = WebPDemuxGetI(demuxer, WEBP_FF_CANVAS_HEIGHT),
                                        .channels = has_alpha ? 4 : 3,
                                        .depth = KILN_U8};
    /* Lossless pixels, and the alpha of lossy ones, are first decoded whole into words. */
    if (has_alpha || features.format != FORMAT_LOSSY)
        header->working_bytes = 5 * kiln_shape_pixels(header->shape);
    header->frames = WebPDemuxGetI(demuxer, WEBP_FF_FRAME_COUNT);
    header->orientation = kiln_exif_orientation(find_chunk(demuxer, "EXIF"));
    status = kiln_header_set_icc(header, find_chunk(demuxer, "ICCP"), err);
    WebPDemuxDelete(demuxer);
    return status;
}

/* The demuxer has checked that the frame lies inside the canvas. */
static enum kiln_status decode_frame(const WebPIterator *frame, const struct kiln_bitmap *pixels,
                                     struct kiln_error *err)
{
    struct kiln_shape shape = pixels->shape;
    WebPDecoderConfig config;
    if (!WebPInitDecoderConfig(&config))
        return kiln_fail(err, KILN_INTERNAL, "libwebp is not the version that Kiln was built for.");
    uint64_t offset = kiln_pixel_offset(shape, frame->x_offset, frame->y_offset);
    config.output.colorspace = shape.channels == 4 ? MODE_RGBA : MODE_RGB;
    config.output.is_external_memory = 1;
    config.output.u.RGBA = (WebPRGBABuffer){.rgba = pixels->pixels + offset,
                                            .stride = (int)kiln_stride_bytes(shape),
                                            .size = kiln_shape_bytes(shape) - offset};
    VP8StatusCode result = WebPDecode(frame->fragment.bytes, frame->fragment.size, &config);
    if (result == VP8_STATUS_OUT_OF_MEMORY) /* from 1.3 on, also for any fault in alpha's header */
        return kiln_fail_memory_or_damaged(err, KILN_FORMAT_WEBP, shape);
    if (result == VP8_STATUS_NOT_ENOUGH_DATA)
        return kiln_fail_cut_off(err, KILN_FORMAT_WEBP);
    if (result != VP8_STATUS_OK || config.output.width != frame->width ||
        config.output.height != frame->height)
        return kiln_fail_damaged(err, KILN_FORMAT_WEBP, "its pixels do not decode");
    if ((uint32_t)frame->width < shape.width || (uint32_t)frame->height < shape.height)
        kiln_clear_around(pixels, (struct kiln_rectangle){frame->x_offset, frame->y_offset,
                                                          frame->width, frame->height});
    return KILN_OK;
}

static enum kiln_status decode(struct kiln_span file, const struct kiln_decode_options *options,
                               const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    (void)options;
    WebPDemuxer *demuxer;
    enum kiln_status status = open_file(file, &demuxer, err);
    if (status != KILN_OK)
        return status;
    WebPIterator frame;
    status = WebPDemuxGetFrame(demuxer, 1, &frame)
                 ? decode_frame(&frame, pixels, err)
                 : kiln_fail_damaged(err, KILN_FORMAT_WEBP, "it has no frame");
    WebPDemuxReleaseIterator(&frame);
    WebPDemuxDelete(demuxer);
    return status;
}

static enum kiln_status writable_shape(struct kiln_shape shape, struct kiln_shape *writable,
                                       struct kiln_error *err)
{
    *writable = shape;
    writable->channels = kiln_has_alpha(shape) ? 4 : 3;
    writable->depth = KILN_U8;
    return kiln_check_writable_side(KILN_FORMAT_WEBP, shape, WEBP_MAX_DIMENSION, err);
}

/* Alpha is compressed as a lossless picture of its own. Adding a profile copies the file twice. */
static struct kiln_encode_cost encode_cost(struct kiln_shape shape,
                                           const struct kiln_encode_options *options)
{
    double pixels = (double)(kiln_round_up(shape.width, 16) * kiln_round_up(shape.height, 16));
    double alpha = kiln_has_alpha(shape) ? pixels : 0;
    double bytes = pixels * (0.8 + 2.1 * pow(options->quality / 100.0, 6));
    return (struct kiln_encode_cost){
        .work_ns = (uint64_t)(50 * pixels + 60 * bytes + 160 * alpha),
        .working_bytes = (uint64_t)KILN_MAX(2 * (pixels + bytes), 32 * alpha),
        .file_bytes = (uint64_t)(bytes + 1.05 * alpha) + KILN_FILE_HEADER_BYTES};
}

static int append(const uint8_t *data, size_t size, const WebPPicture *picture)
{
    struct kiln_bytes *out = picture->custom_ptr;
    kiln_bytes_append(out, data, size);
    return !out->failed;
}

static enum kiln_status encode_pixels(const struct kiln_bitmap *pixels, int quality,
                                      struct kiln_bytes *out, struct kiln_error *err)
{
    WebPConfig config;
    WebPPicture picture;
    if (!WebPConfigPreset(&config, WEBP_PRESET_DEFAULT, (float)quality) ||
        !WebPPictureInit(&picture))
        return kiln_fail(err, KILN_INTERNAL, "libwebp refuses the quality %d.", quality);
    config.method = ENCODER_METHOD;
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

static enum kiln_status append_with_icc(struct kiln_span plain, struct kiln_span icc,
                                        struct kiln_bytes *out, struct kiln_error *err)
{
    WebPMux *mux = WebPMuxCreate(&(WebPData){plain.data, plain.size}, 0);
    WebPData joined = {0};
    bool assembled =
        mux && WebPMuxSetChunk(mux, "ICCP", &(WebPData){icc.data, icc.size}, 0) == WEBP_MUX_OK &&
        WebPMuxAssemble(mux, &joined) == WEBP_MUX_OK;
    if (assembled)
        kiln_bytes_append(out, joined.bytes, joined.size);
    WebPDataClear(&joined);
    WebPMuxDelete(mux);
    return assembled && !out->failed ? KILN_OK : kiln_fail_memory(err);
}

static enum kiln_status encode(const struct kiln_bitmap *pixels,
                               const struct kiln_encode_options *options, struct kiln_bytes *out,
                               struct kiln_error *err)
{
    if (options->icc.size == 0)
        return encode_pixels(pixels, options->quality, out, err);
    struct kiln_bytes plain = {0};
    enum kiln_status status = encode_pixels(pixels, options->quality, &plain, err);
    if (status == KILN_OK)
        status = append_with_icc(kiln_bytes_span(&plain), options->icc, out, err);
    kiln_bytes_free(&plain);
    return status;
}

const struct kiln_codec kiln_codec_webp = {
    .name = "webp",
    .media_type = "image/webp",
    .is_lossy = true,
    .default_quality = 85,
    .carries_icc = true,
    .decode_pace = {.pixel_byte_ns = 2, .file_byte_ns = 45},
    .read_header = read_header,
    .decode = decode,
    .encode_cost = encode_cost,
    .writable_shape = writable_shape,
    .encode = encode,
};
