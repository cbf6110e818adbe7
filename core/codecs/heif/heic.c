/* HEIC, through libheif. The container's rotation and mirror override EXIF's, by the standard. */
#include <libheif/heif.h>
#include <stdlib.h>

#include "core/base/library.h"
#include "core/codecs/heif/mend.h"
#include "core/codecs/heif/survey.h"
#include "core/codecs/yuv.h"

enum {
    MIN_SIDE_LIMIT = 4096, /* a tile may be larger than the image that it is part of */
    HEVC_CHROMA_FORMAT_OFFSET = 16,
    MAX_METADATA_BLOCKS = 16, /* of an image, that are looked at */
};

// clang-format off
#define HEIF_FUNCTIONS(F)                                                                          \
    F(heif_init) F(heif_context_alloc) F(heif_context_free) F(heif_context_read_from_reader)       \
    F(heif_context_set_maximum_image_size_limit) F(heif_context_get_primary_image_handle)          \
    F(heif_context_get_number_of_top_level_images) F(heif_decode_image)                            \
    F(heif_image_handle_release) F(heif_image_handle_get_width) F(heif_image_handle_get_height)    \
    F(heif_image_handle_has_alpha_channel) F(heif_image_handle_is_premultiplied_alpha)             \
    F(heif_image_handle_get_luma_bits_per_pixel) F(heif_image_handle_get_raw_color_profile_size)   \
    F(heif_image_handle_get_raw_color_profile) F(heif_image_handle_get_nclx_color_profile)         \
    F(heif_image_handle_get_list_of_metadata_block_IDs) F(heif_image_handle_get_metadata_type)     \
    F(heif_image_handle_get_metadata_content_type) F(heif_image_handle_get_metadata_size)          \
    F(heif_image_handle_get_metadata) F(heif_nclx_color_profile_free) F(heif_image_release)        \
    F(heif_image_get_plane_readonly) F(heif_image_get_bits_per_pixel_range)                        \
    F(heif_image_get_width) F(heif_image_get_height) F(heif_image_get_chroma_format)               \
    F(heif_image_get_nclx_color_profile) F(heif_image_get_colorspace)
// clang-format on

struct libheif {
    HEIF_FUNCTIONS(KILN_LIBRARY_POINTER)
};

struct heif_input {
    struct libheif lib;
    struct kiln_span file;
    struct kiln_span meta;
    struct kiln_bytes mended_meta; /* which libheif reads in its place */
    size_t position;
    uint64_t bytes_read;
    uint64_t max_bytes_read; /* items can name the same bytes any number of times */
    struct kiln_shape shape; /* zero until it is known */
    struct heif_context *context;
    struct heif_image_handle *primary;
    struct heif_image *decoded;
};

static int64_t get_position(void *opaque)
{
    return (int64_t)((struct heif_input *)opaque)->position;
}

static int read_bytes(void *to, size_t count, void *opaque)
{
    struct heif_input *source = opaque;
    struct kiln_span rest = kiln_span_after(source->file, source->position);
    if (count > rest.size)
        return -1;
    if (count > 0)
        memcpy(to, rest.data, count);
    size_t meta_start = (size_t)(source->meta.data - source->file.data);
    size_t start = KILN_MAX(source->position, meta_start);
    size_t end = KILN_MIN(source->position + count, meta_start + source->meta.size);
    if (start < end)
        memcpy((uint8_t *)to + (start - source->position),
               source->mended_meta.data + (start - meta_start), end - start);
    source->position += count;
    source->bytes_read += count;
    return 0;
}

static int seek(int64_t position, void *opaque)
{
    struct heif_input *source = opaque;
    if (position < 0 || (uint64_t)position > source->file.size)
        return -1;
    source->position = (size_t)position;
    return 0;
}

/* libheif asks this before it allocates for a read, and handles a refusal here better than a failed
 * read. */
static enum heif_reader_grow_status has_size(int64_t size, void *opaque)
{
    const struct heif_input *source = opaque;
    return (uint64_t)size <= source->file.size && source->bytes_read <= source->max_bytes_read
               ? heif_reader_grow_status_size_reached
               : heif_reader_grow_status_size_beyond_eof;
}

static const struct heif_reader reader = {
    .reader_api_version = 1,
    .get_position = get_position,
    .read = read_bytes,
    .seek = seek,
    .wait_for_file_size = has_size,
};

/* heif_init is never matched by heif_deinit, which would unload the plug-ins after every image. */
static enum kiln_status load_library(struct libheif *lib, struct kiln_error *err)
{
    enum kiln_status status =
        kiln_library_load(KILN_HEIF_SONAME, HEIF_FUNCTIONS(KILN_LIBRARY_NAME), lib, err);
    if (status == KILN_OK)
        (void)lib->heif_init(NULL);
    return status;
}

static void preload(void)
{
    (void)load_library(&(struct libheif){0}, &(struct kiln_error){0});
}

static enum kiln_status explain(struct heif_error result, const struct heif_input *source,
                                struct kiln_error *err)
{
    if (result.code == heif_error_Ok)
        return KILN_OK;
    if (result.subcode == heif_suberror_End_of_data)
        return kiln_fail_cut_off(err, KILN_FORMAT_HEIC);
    if (result.code == heif_error_Memory_allocation_error &&
        result.subcode != heif_suberror_Security_limit_exceeded)
        return kiln_fail_memory_or_damaged(err, KILN_FORMAT_HEIC, source->shape);
    if (result.code == heif_error_Unsupported_filetype ||
        result.code == heif_error_Unsupported_feature ||
        result.code == heif_error_Plugin_loading_error)
        return kiln_fail(err, KILN_UNSUPPORTED_FORMAT,
                         "This server's libheif cannot read this kind of HEIC file (%s). Convert "
                         "it to JPEG or PNG first.",
                         result.message);
    return kiln_fail_damaged(err, KILN_FORMAT_HEIC, result.message);
}

/* Close the source whatever the outcome. */
static enum kiln_status open_source(struct heif_input *source, uint32_t max_side,
                                    struct kiln_error *err)
{
    const struct libheif *lib = &source->lib;
    source->meta = kiln_heif_meta(source->file);
    if (load_library(&source->lib, err) != KILN_OK ||
        kiln_check_metadata(source->meta.size, 0, err) != KILN_OK)
        return err->status;
    if (kiln_heif_count_items(source->meta, "av01") > 0)
        return kiln_fail_unsupported(err, "an AV1 image that lacks the brand of AVIF");
    kiln_heif_mend(source->meta, &source->mended_meta);
    source->context = lib->heif_context_alloc();
    if (!source->context || source->mended_meta.failed)
        return kiln_fail_memory(err);
    lib->heif_context_set_maximum_image_size_limit(source->context, (int)max_side);
    source->max_bytes_read = KILN_MAX_METADATA_BYTES;
    struct heif_error result =
        lib->heif_context_read_from_reader(source->context, &reader, source, NULL);
    enum kiln_status status = kiln_check_metadata(source->bytes_read, 0, err);
    if (status != KILN_OK)
        return status;
    source->max_bytes_read += 2 * (uint64_t)source->file.size;
    if (result.code == heif_error_Ok)
        result = lib->heif_context_get_primary_image_handle(source->context, &source->primary);
    return explain(result, source, err);
}

static void close_source(struct heif_input *source)
{
    if (source->decoded)
        source->lib.heif_image_release(source->decoded);
    if (source->primary)
        source->lib.heif_image_handle_release(source->primary);
    if (source->context)
        source->lib.heif_context_free(source->context);
    kiln_bytes_free(&source->mended_meta);
}

static enum kiln_status read_color(const struct heif_input *source, struct kiln_header *header,
                                   struct kiln_error *err)
{
    const struct libheif *lib = &source->lib;
    struct heif_color_profile_nclx *nclx = NULL;
    if (lib->heif_image_handle_get_nclx_color_profile(source->primary, &nclx).code ==
        heif_error_Ok) {
        header->label = (struct kiln_color_label){
            (uint8_t)nclx->color_primaries, (uint8_t)nclx->transfer_characteristics,
            kiln_heif_peak_nits(source->meta, kiln_heif_primary_id(source->meta))};
        lib->heif_nclx_color_profile_free(nclx);
    }
    size_t size = lib->heif_image_handle_get_raw_color_profile_size(source->primary);
    if (kiln_check_icc_size(size, err) != KILN_OK)
        return err->status;
    uint8_t *icc = size > 0 ? kiln_bytes_reserve(&header->icc, size) : NULL;
    if (icc &&
        lib->heif_image_handle_get_raw_color_profile(source->primary, icc).code == heif_error_Ok)
        header->icc.size = size;
    return header->icc.failed ? kiln_fail_memory(err) : KILN_OK;
}

static void read_metadata(const struct heif_input *source, struct kiln_header *header)
{
    const struct libheif *lib = &source->lib;
    const struct heif_image_handle *image = source->primary;
    heif_item_id ids[MAX_METADATA_BLOCKS];
    int count =
        lib->heif_image_handle_get_list_of_metadata_block_IDs(image, NULL, ids, KILN_COUNT(ids));
    for (int i = 0; i < count; i++) {
        size_t size = lib->heif_image_handle_get_metadata_size(image, ids[i]);
        uint8_t *data = size > 0 && size <= KILN_MAX_KEPT_METADATA_BYTES ? malloc(size) : NULL;
        if (data &&
            lib->heif_image_handle_get_metadata(image, ids[i], data).code == heif_error_Ok) {
            struct kiln_span block = {data, size};
            if (strcmp(lib->heif_image_handle_get_metadata_type(image, ids[i]), "Exif") == 0)
                kiln_header_keep_exif(header, kiln_exif_after_offset(block));
            else if (strcmp(lib->heif_image_handle_get_metadata_content_type(image, ids[i]),
                            "application/rdf+xml") == 0)
                kiln_header_keep_xmp(header, block);
        }
        free(data);
    }
}

static uint64_t max_coded_pixels(struct kiln_shape shape)
{
    return KILN_MAX(4 * kiln_shape_pixels(shape), (uint64_t)MIN_SIDE_LIMIT * MIN_SIDE_LIMIT);
}

/* The decoder's planes, libheif's copy of them, and that again as RGB, all without subsampling. The
 * coded picture may be larger than the one that is shown. */
static uint64_t decode_working_bytes(struct kiln_span file, struct kiln_shape shape)
{
    uint64_t coded = 0;
    struct kiln_error left_to_decode;
    if (kiln_heif_largest_picture(file, &coded, &left_to_decode) != KILN_OK ||
        coded > max_coded_pixels(shape))
        coded = 0;
    uint64_t pixels = KILN_MAX(coded, kiln_shape_pixels(shape));
    return pixels * (shape.depth == KILN_U8 ? 13 : 22) + 2 * file.size;
}

/* libheif makes a grid of grey tiles RGB, so only an image that is coded whole can be grey. */
static struct kiln_shape shape_of(const struct heif_input *source)
{
    const struct libheif *lib = &source->lib;
    const struct heif_image_handle *image = source->primary;
    struct kiln_span config =
        kiln_heif_property(source->meta, kiln_heif_primary_id(source->meta), "hvcC");
    bool is_gray = config.size > HEVC_CHROMA_FORMAT_OFFSET &&
                   (config.data[HEVC_CHROMA_FORMAT_OFFSET] & 3) == 0;
    return (struct kiln_shape){
        .width = (uint32_t)lib->heif_image_handle_get_width(image),
        .height = (uint32_t)lib->heif_image_handle_get_height(image),
        .channels = lib->heif_image_handle_has_alpha_channel(image) ? 4
                    : is_gray                                       ? 1
                                                                    : 3,
        .depth = lib->heif_image_handle_get_luma_bits_per_pixel(image) > 8 ? KILN_U16 : KILN_U8,
    };
}

/* Only decoding shows whether libheif leaves chroma halved, and how deep alpha is. */
static uint64_t most_plane_bytes(struct kiln_shape shape)
{
    return kiln_yuv_bytes(&(struct kiln_yuv_format){
        .width = shape.width,
        .height = shape.height,
        .bits = 8 * kiln_sample_bytes(shape.depth),
        .alpha_bits = kiln_has_alpha(shape) ? 16 : 0,
        .chroma = shape.channels == 1 ? KILN_CHROMA_NONE : KILN_CHROMA_444});
}

static enum kiln_status read_header(struct kiln_span file, struct kiln_header *header,
                                    struct kiln_error *err)
{
    struct heif_input source = {.file = file};
    enum kiln_status status = open_source(&source, KILN_MAX_SIDE, err);
    if (status == KILN_OK) {
        header->shape = shape_of(&source);
        header->orientation = kiln_heif_orientation(source.meta, kiln_heif_primary_id(source.meta));
        int stills = source.lib.heif_context_get_number_of_top_level_images(source.context);
        uint32_t frames = kiln_heif_count_frames(file);
        header->frames = KILN_MAX((uint32_t)stills, frames);
        header->working_bytes = decode_working_bytes(file, header->shape);
        header->plane_bytes = most_plane_bytes(header->shape);
        if (header->reading.keeps_metadata)
            read_metadata(&source, header);
        status = read_color(&source, header, err);
    }
    close_source(&source);
    return status;
}

static uint32_t bits_of(const struct heif_input *source, enum heif_channel channel)
{
    int bits = source->lib.heif_image_get_bits_per_pixel_range(source->decoded, channel);
    return bits > 0 && bits <= 16 ? (uint32_t)bits : 0; /* a missing plane has -1 or 255 */
}

/* All but the depths. libheif has already converted what it calls RGB. */
static struct kiln_yuv_format format_of(const struct heif_input *source, bool is_rgb)
{
    const struct libheif *lib = &source->lib;
    enum heif_chroma chroma = lib->heif_image_get_chroma_format(source->decoded);
    struct kiln_yuv_format format = {
        .width = source->shape.width,
        .height = source->shape.height,
        .chroma = chroma == heif_chroma_monochrome ? KILN_CHROMA_NONE
                  : chroma == heif_chroma_420      ? KILN_CHROMA_420
                  : chroma == heif_chroma_422      ? KILN_CHROMA_422
                                                   : KILN_CHROMA_444,
        .matrix = is_rgb ? KILN_MATRIX_GBR : KILN_MATRIX_BT601,
        .is_full_range = true,
        .is_premultiplied = lib->heif_image_handle_is_premultiplied_alpha(source->primary) != 0,
        .shown = {0, 0, source->shape.width, source->shape.height}};
    struct heif_color_profile_nclx *nclx = NULL;
    if (!is_rgb &&
        lib->heif_image_get_nclx_color_profile(source->decoded, &nclx).code == heif_error_Ok) {
        format.matrix = nclx->matrix_coefficients;
        format.primaries = nclx->color_primaries;
        format.is_full_range = nclx->full_range_flag;
        lib->heif_nclx_color_profile_free(nclx);
    }
    return format;
}

/* False unless the decoded image has planes that Kiln can convert to the header's size. */
static bool find_planes(const struct heif_input *source, struct kiln_yuv_planes *planes)
{
    static const enum heif_channel layouts[][KILN_YUV_PLANE_COUNT] = {
        {heif_channel_Y, heif_channel_Cb, heif_channel_Cr, heif_channel_Alpha},
        {heif_channel_G, heif_channel_B, heif_channel_R, heif_channel_Alpha}};
    const struct libheif *lib = &source->lib;
    const struct heif_image *image = source->decoded;
    bool is_rgb = lib->heif_image_get_colorspace(image) == heif_colorspace_RGB;
    const enum heif_channel *channels = layouts[is_rgb];
    *planes = (struct kiln_yuv_planes){format_of(source, is_rgb)};
    struct kiln_yuv_format *format = &planes->format;
    format->bits = bits_of(source, channels[KILN_YUV_Y]);
    format->alpha_bits = kiln_has_alpha(source->shape) ? bits_of(source, heif_channel_Alpha) : 0;

    for (enum kiln_yuv_plane plane = 0; plane < KILN_YUV_PLANE_COUNT; plane++) {
        struct kiln_shape shape = kiln_yuv_plane_shape(format, plane);
        if (shape.height == 0)
            continue;
        int stride = 0;
        planes->samples[plane] =
            lib->heif_image_get_plane_readonly(image, channels[plane], &stride);
        planes->stride_bytes[plane] = (uint32_t)stride;
        if (!planes->samples[plane] || stride < (int)kiln_row_bytes(shape) ||
            lib->heif_image_get_width(image, channels[plane]) != (int)shape.width ||
            lib->heif_image_get_height(image, channels[plane]) != (int)shape.height ||
            (plane != KILN_YUV_ALPHA && bits_of(source, channels[plane]) != format->bits))
            return false;
    }
    return format->bits > 0 && kiln_yuv_has_known_matrix(format);
}

static enum kiln_status check_coded_size(const struct heif_input *source, struct kiln_error *err)
{
    uint64_t pixels = 0;
    enum kiln_status status = kiln_heif_largest_picture(source->file, &pixels, err);
    if (status == KILN_OK && pixels > max_coded_pixels(source->shape))
        return kiln_fail_damaged(err, KILN_FORMAT_HEIC,
                                 "it holds a far larger picture than its header says");
    return status;
}

static enum kiln_status decode_as(struct heif_input *source, enum heif_colorspace space,
                                  enum heif_chroma chroma, struct kiln_error *err)
{
    if (source->decoded) {
        source->lib.heif_image_release(source->decoded);
        source->max_bytes_read += 2 * (uint64_t)source->file.size;
    }
    source->decoded = NULL;
    return explain(
        source->lib.heif_decode_image(source->primary, &source->decoded, space, chroma, NULL),
        source, err);
}

/* Takes the planes as libheif has them, which in its older releases are already RGB. It is asked to
 * convert only what Kiln cannot, such as a rare matrix. Close the source whatever the outcome. */
static enum kiln_status open_planes(struct heif_input *source, struct kiln_yuv_planes *planes,
                                    struct kiln_error *err)
{
    uint32_t side = KILN_MAX(source->shape.width, source->shape.height);
    bool is_gray = source->shape.channels == 1;
    if (open_source(source, KILN_MAX(2 * side, MIN_SIDE_LIMIT), err) != KILN_OK ||
        check_coded_size(source, err) != KILN_OK ||
        decode_as(source, is_gray ? heif_colorspace_monochrome : heif_colorspace_undefined,
                  is_gray ? heif_chroma_monochrome : heif_chroma_undefined, err) != KILN_OK)
        return err->status;
    if (find_planes(source, planes))
        return KILN_OK;
    if (!is_gray && decode_as(source, heif_colorspace_RGB, heif_chroma_444, err) != KILN_OK)
        return err->status;
    return find_planes(source, planes)
               ? KILN_OK
               : kiln_fail_damaged(err, KILN_FORMAT_HEIC, "its pixels do not match its header");
}

static enum kiln_status decode(struct kiln_span file, const struct kiln_decode_options *options,
                               const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    (void)options;
    struct heif_input source = {.file = file, .shape = pixels->shape};
    struct kiln_yuv_planes planes = {0};
    enum kiln_status status = open_planes(&source, &planes, err);
    if (status == KILN_OK)
        status = kiln_yuv_convert(&planes, KILN_FORMAT_HEIC, pixels, err);
    close_source(&source);
    return status;
}

static enum kiln_status decode_planes(struct kiln_span file, struct kiln_yuv_picture *picture,
                                      struct kiln_error *err)
{
    struct heif_input source = {.file = file, .shape = picture->shape};
    struct kiln_yuv_planes planes = {0};
    enum kiln_status status = open_planes(&source, &planes, err);
    if (status == KILN_OK)
        status = kiln_yuv_pack(&planes, KILN_FORMAT_HEIC, picture, err);
    close_source(&source);
    return status;
}

const struct kiln_codec kiln_codec_heic = {
    .name = "heic",
    .media_type = "image/heic",
    .preload = preload,
    .decode_pace = {.pixel_byte_ns = 14, .file_byte_ns = 95},
    .read_header = read_header,
    .decode = decode,
    .decode_planes = decode_planes,
};
