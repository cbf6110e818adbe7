/* Reads a file's chunks and its first frame. */
#include "core/codecs/webp/webp.h"

#include <webp/decode.h>
#include <webp/demux.h>

#include "core/codecs/exif.h"
#include "core/codecs/webp/animation.h"
#include "core/codecs/webp/parse.h"
#include "core/codecs/yuv.h"

enum {
    FORMAT_LOSSY = 1, /* libwebp has no names for these */
    FORMAT_LOSSLESS = 2,
};

/* The demuxer allocates for every chunk, so they are counted first. */
static enum kiln_status check_chunks(struct kiln_span file, struct kiln_error *err)
{
    uint64_t riff_bytes = (uint64_t)kiln_load_le32(file.data + 4) + KILN_RIFF_CHUNK_HEADER_BYTES;
    struct kiln_span rest = kiln_span_after(
        (struct kiln_span){file.data, KILN_MIN(riff_bytes, file.size)}, KILN_RIFF_HEADER_BYTES);
    uint64_t frames = 0;
    uint64_t blocks = 0;
    uint64_t metadata_bytes = 0;
    enum kiln_status status = KILN_OK;
    while (status == KILN_OK && rest.size >= KILN_RIFF_CHUNK_HEADER_BYTES) {
        uint64_t size = kiln_round_up(kiln_load_le32(rest.data + 4), 2);
        if (KILN_SPAN_HAS(rest, 0, "ANMF")) {
            /* The demuxer takes what follows a frame's pixels for further chunks. */
            size = 16;
            if (++frames > KILN_MAX_FRAMES)
                return kiln_fail_too_large(err, KILN_MAX_FRAMES, frames,
                                           "The WebP has more than %u frames. Send only the first.",
                                           KILN_MAX_FRAMES);
        } else if (!KILN_SPAN_HAS(rest, 0, "VP8") && !KILN_SPAN_HAS(rest, 0, "ALPH")) {
            metadata_bytes += KILN_MIN(size, rest.size);
        }
        blocks++; /* a frame takes up to three chunks */
        status = kiln_check_metadata(metadata_bytes, blocks - KILN_MIN(blocks, 3 * frames), err);
        rest = kiln_span_after(rest, KILN_RIFF_CHUNK_HEADER_BYTES + size);
    }
    return status;
}

/* A still that ends early may yet have all its pixels. An animation has lost frames. */
static enum kiln_status open_file(struct kiln_span file, bool lenient, WebPDemuxer **demuxer,
                                  struct kiln_error *err)
{
    *demuxer = NULL;
    enum kiln_status status = check_chunks(file, err);
    if (status != KILN_OK)
        return status;
    WebPDemuxState state = WEBP_DEMUX_PARSE_ERROR;
    *demuxer = WebPDemuxPartial(&(WebPData){file.data, file.size}, &state);
    if (state == WEBP_DEMUX_PARSE_ERROR || (!*demuxer && state == WEBP_DEMUX_DONE))
        return kiln_fail_damaged(err, KILN_FORMAT_WEBP, "a chunk is malformed");
    if (*demuxer && WebPDemuxGetI(*demuxer, WEBP_FF_FRAME_COUNT) > 0 &&
        state != WEBP_DEMUX_PARSING_HEADER &&
        (state == WEBP_DEMUX_DONE || lenient ||
         !(WebPDemuxGetI(*demuxer, WEBP_FF_FORMAT_FLAGS) & ANIMATION_FLAG)))
        return KILN_OK;
    WebPDemuxDelete(*demuxer);
    *demuxer = NULL;
    return kiln_fail_cut_off(err, KILN_FORMAT_WEBP);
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

static bool starts_lossless(const WebPDemuxer *demuxer)
{
    WebPIterator frame;
    WebPBitstreamFeatures features;
    bool is_lossless =
        WebPDemuxGetFrame(demuxer, 1, &frame) &&
        WebPGetFeatures(frame.fragment.bytes, frame.fragment.size, &features) == VP8_STATUS_OK &&
        features.format == FORMAT_LOSSLESS;
    WebPDemuxReleaseIterator(&frame);
    return is_lossless;
}

static struct kiln_yuv_format planes_of(struct kiln_shape shape)
{
    return (struct kiln_yuv_format){.width = shape.width,
                                    .height = shape.height,
                                    .bits = 8,
                                    .alpha_bits = kiln_has_alpha(shape) ? 8 : 0,
                                    .chroma = KILN_CHROMA_420,
                                    .matrix = KILN_MATRIX_WEBP,
                                    .shown = {0, 0, shape.width, shape.height}};
}

enum kiln_status kiln_webp_read_header(struct kiln_span file, struct kiln_header *header,
                                       struct kiln_error *err)
{
    WebPDemuxer *demuxer;
    enum kiln_status status = open_file(file, header->reading.lenient, &demuxer, err);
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
    /* An animation has no one format. What a damaged file lacks must be exactly grey. */
    struct kiln_yuv_format planes = planes_of(header->shape);
    if (features.format == FORMAT_LOSSY && !features.has_animation && !header->reading.lenient)
        header->plane_bytes = kiln_yuv_bytes(&planes);
    header->frames = WebPDemuxGetI(demuxer, WEBP_FF_FRAME_COUNT);
    kiln_webp_describe_animation(file, header);
    header->orientation = kiln_exif_orientation(find_chunk(demuxer, "EXIF"));
    header->is_lossless = starts_lossless(demuxer);
    kiln_header_keep_exif(header, find_chunk(demuxer, "EXIF"));
    kiln_header_keep_xmp(header, find_chunk(demuxer, "XMP "));
    status = kiln_header_set_icc(header, find_chunk(demuxer, "ICCP"), err);
    WebPDemuxDelete(demuxer);
    return status;
}

/* The incremental decoder writes each row as soon as it has it, so a fault spares those above. */
static VP8StatusCode decode_what_there_is(const WebPIterator *frame, WebPDecoderConfig *config,
                                          const struct kiln_bitmap *pixels)
{
    kiln_fill_gray(pixels, kiln_whole_area(pixels->shape));
    WebPIDecoder *decoder = WebPIDecode(NULL, 0, config);
    if (!decoder)
        return VP8_STATUS_OUT_OF_MEMORY;
    (void)WebPIUpdate(decoder, frame->fragment.bytes, frame->fragment.size);
    WebPIDelete(decoder);
    config->output.width = frame->width;
    config->output.height = frame->height;
    return VP8_STATUS_OK;
}

static enum kiln_status explain(VP8StatusCode result, const WebPIterator *frame,
                                const WebPDecoderConfig *config, struct kiln_shape shape,
                                struct kiln_error *err)
{
    if (result == VP8_STATUS_OUT_OF_MEMORY) /* from 1.3 on, also for any fault in alpha's header */
        return kiln_fail_memory_or_damaged(err, KILN_FORMAT_WEBP, shape);
    if (result == VP8_STATUS_NOT_ENOUGH_DATA)
        return kiln_fail_cut_off(err, KILN_FORMAT_WEBP);
    if (result != VP8_STATUS_OK || config->output.width != frame->width ||
        config->output.height != frame->height)
        return kiln_fail_damaged(err, KILN_FORMAT_WEBP, "its pixels do not decode");
    return KILN_OK;
}

static enum kiln_status init_config(WebPDecoderConfig *config, struct kiln_error *err)
{
    if (!WebPInitDecoderConfig(config))
        return kiln_fail(err, KILN_INTERNAL, "libwebp is not the version that Kiln was built for.");
    config->output.is_external_memory = 1;
    return KILN_OK;
}

/* The demuxer has checked that the frame lies inside the canvas. */
static enum kiln_status decode_frame(const WebPIterator *frame, bool lenient,
                                     const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    struct kiln_shape shape = pixels->shape;
    WebPDecoderConfig config;
    if (init_config(&config, err) != KILN_OK)
        return err->status;
    uint64_t offset = kiln_pixel_offset(shape, frame->x_offset, frame->y_offset);
    config.output.colorspace = shape.channels == 4 ? MODE_RGBA : MODE_RGB;
    config.output.u.RGBA = (WebPRGBABuffer){.rgba = pixels->pixels + offset,
                                            .stride = (int)kiln_stride_bytes(shape),
                                            .size = kiln_shape_bytes(shape) - offset};
    VP8StatusCode result = WebPDecode(frame->fragment.bytes, frame->fragment.size, &config);
    if (result != VP8_STATUS_OK && lenient)
        result = decode_what_there_is(frame, &config, pixels);
    if (explain(result, frame, &config, shape, err) != KILN_OK)
        return err->status;
    if ((uint32_t)frame->width < shape.width || (uint32_t)frame->height < shape.height)
        kiln_clear_around(pixels, (struct kiln_rectangle){frame->x_offset, frame->y_offset,
                                                          frame->width, frame->height});
    return KILN_OK;
}

enum kiln_status kiln_webp_decode(struct kiln_span file, const struct kiln_decode_options *options,
                                  const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    WebPDemuxer *demuxer;
    enum kiln_status status = open_file(file, options->lenient, &demuxer, err);
    if (status != KILN_OK)
        return status;
    WebPIterator frame;
    status = WebPDemuxGetFrame(demuxer, 1, &frame)
                 ? decode_frame(&frame, options->lenient, pixels, err)
                 : kiln_fail_damaged(err, KILN_FORMAT_WEBP, "it has no frame");
    WebPDemuxReleaseIterator(&frame);
    WebPDemuxDelete(demuxer);
    return status;
}

static void point_at(struct kiln_bitmap plane, uint8_t **samples, int *stride, size_t *size)
{
    *samples = plane.shape.height > 0 ? plane.pixels : NULL;
    *stride = (int)kiln_stride_bytes(plane.shape);
    *size = kiln_shape_bytes(plane.shape);
}

/* 0 if libwebp must decode the frame. */
static uint32_t parse_frame(const WebPIterator *frame, const struct kiln_yuv_picture *picture)
{
    struct kiln_span chunk = {frame->fragment.bytes, frame->fragment.size};
    if (chunk.size < KILN_RIFF_CHUNK_HEADER_BYTES || !KILN_SPAN_HAS(chunk, 0, "VP8 "))
        return 0;
    struct kiln_span rest = kiln_span_after(chunk, KILN_RIFF_CHUNK_HEADER_BYTES);
    uint32_t bytes = kiln_load_le32(chunk.data + 4);
    return bytes <= rest.size ? kiln_vp8_parse((struct kiln_span){rest.data, bytes}, picture) : 0;
}

static enum kiln_status decode_frame_planes(const WebPIterator *frame,
                                            struct kiln_yuv_picture *picture,
                                            struct kiln_error *err)
{
    struct kiln_shape shape = picture->shape;
    picture->format = planes_of(shape);
    if ((uint32_t)frame->width != shape.width || (uint32_t)frame->height != shape.height ||
        !kiln_yuv_is_sound(picture))
        return kiln_fail_damaged(err, KILN_FORMAT_WEBP, "its pixels do not match its header");
    picture->format.parsed_bytes = picture->may_be_parsed ? parse_frame(frame, picture) : 0;
    if (picture->format.parsed_bytes > 0)
        return KILN_OK;
    WebPDecoderConfig config;
    if (init_config(&config, err) != KILN_OK)
        return err->status;
    config.output.colorspace = kiln_has_alpha(shape) ? MODE_YUVA : MODE_YUV;
    WebPYUVABuffer *to = &config.output.u.YUVA;
    point_at(kiln_yuv_plane_of(picture, KILN_YUV_Y), &to->y, &to->y_stride, &to->y_size);
    point_at(kiln_yuv_plane_of(picture, KILN_YUV_CB), &to->u, &to->u_stride, &to->u_size);
    point_at(kiln_yuv_plane_of(picture, KILN_YUV_CR), &to->v, &to->v_stride, &to->v_size);
    point_at(kiln_yuv_plane_of(picture, KILN_YUV_ALPHA), &to->a, &to->a_stride, &to->a_size);
    VP8StatusCode result = WebPDecode(frame->fragment.bytes, frame->fragment.size, &config);
    return explain(result, frame, &config, shape, err);
}

enum kiln_status kiln_webp_decode_planes(struct kiln_span file, struct kiln_yuv_picture *picture,
                                         struct kiln_error *err)
{
    WebPDemuxer *demuxer;
    enum kiln_status status = open_file(file, false, &demuxer, err);
    if (status != KILN_OK)
        return status;
    WebPIterator frame;
    status = WebPDemuxGetFrame(demuxer, 1, &frame)
                 ? decode_frame_planes(&frame, picture, err)
                 : kiln_fail_damaged(err, KILN_FORMAT_WEBP, "it has no frame");
    WebPDemuxReleaseIterator(&frame);
    WebPDemuxDelete(demuxer);
    return status;
}
