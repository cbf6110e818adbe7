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
    F(heif_image_get_nclx_color_profile)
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

/* libheif asks this before it allocates for a read, and takes a refusal better than a failure. */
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
        if (header->reading.keeps_metadata)
            read_metadata(&source, header);
        status = read_color(&source, header, err);
    }
    close_source(&source);
    return status;
}

static enum heif_chroma layout_of(struct kiln_shape shape)
{
    if (shape.channels == 1)
        return heif_chroma_monochrome;
    if (shape.depth == KILN_U8)
        return shape.channels == 4 ? heif_chroma_interleaved_RGBA : heif_chroma_interleaved_RGB;
    return shape.channels == 4 ? heif_chroma_interleaved_RRGGBBAA_BE
                               : heif_chroma_interleaved_RRGGBB_BE;
}

static void copy_interleaved(const struct kiln_yuv_planes *image, const struct kiln_bitmap *pixels)
{
    struct kiln_shape shape = pixels->shape;
    for (uint32_t y = 0; y < shape.height; y++) {
        const uint8_t *from = image->samples[0] + y * image->stride_bytes[0];
        if (shape.depth == KILN_U8) {
            memcpy(kiln_bitmap_row(pixels, y), from, kiln_row_bytes(shape));
            continue;
        }
        uint16_t *to = (uint16_t *)kiln_bitmap_row(pixels, y);
        for (size_t i = 0; i < (size_t)shape.width * shape.channels; i++)
            to[i] = kiln_widen_to_u16(kiln_load_be16(from + 2 * i), image->bits);
    }
    if (kiln_has_alpha(shape) && image->is_premultiplied)
        kiln_unpremultiply(pixels);
}

static bool is_full_range(const struct libheif *lib, const struct heif_image *image)
{
    struct heif_color_profile_nclx *nclx = NULL;
    if (lib->heif_image_get_nclx_color_profile(image, &nclx).code != heif_error_Ok)
        return true;
    bool is_full = nclx->full_range_flag;
    lib->heif_nclx_color_profile_free(nclx);
    return is_full;
}

/* libheif has converted colour, but leaves grey in the range in which it was coded. */
static enum kiln_status take_pixels(const struct heif_input *source, const struct heif_image *image,
                                    const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    const struct libheif *lib = &source->lib;
    struct kiln_shape shape = pixels->shape;
    enum heif_channel channel = shape.channels == 1 ? heif_channel_Y : heif_channel_interleaved;
    int stride = 0;
    const uint8_t *from = lib->heif_image_get_plane_readonly(image, channel, &stride);
    int bits = lib->heif_image_get_bits_per_pixel_range(image, channel);
    if (!from || lib->heif_image_get_width(image, channel) != (int)shape.width ||
        lib->heif_image_get_height(image, channel) != (int)shape.height ||
        lib->heif_image_get_chroma_format(image) != layout_of(shape) ||
        (size_t)stride < kiln_row_bytes(shape) ||
        (shape.depth == KILN_U16 ? bits <= 8 || bits > 16 : shape.channels == 1 && bits != 8))
        return kiln_fail_damaged(err, KILN_FORMAT_HEIC, "its pixels do not match its header");
    struct kiln_yuv_planes planes = {
        .samples = {from},
        .stride_bytes = {(size_t)stride},
        .width = shape.width,
        .height = shape.height,
        .bits = (uint32_t)bits,
        .is_full_range = is_full_range(lib, image),
        .is_premultiplied = lib->heif_image_handle_is_premultiplied_alpha(source->primary),
        .shown = {0, 0, shape.width, shape.height}};
    if (shape.channels == 1)
        return kiln_yuv_convert(&planes, pixels, err);
    copy_interleaved(&planes, pixels);
    return KILN_OK;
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

static enum kiln_status decode(struct kiln_span file, const struct kiln_decode_options *options,
                               const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    (void)options;
    struct kiln_shape shape = pixels->shape;
    struct heif_input source = {.file = file, .shape = shape};
    uint32_t side = KILN_MAX(shape.width, shape.height);
    enum kiln_status status = open_source(&source, KILN_MAX(2 * side, MIN_SIDE_LIMIT), err);
    if (status == KILN_OK)
        status = check_coded_size(&source, err);
    struct heif_image *image = NULL;
    enum heif_colorspace space =
        shape.channels == 1 ? heif_colorspace_monochrome : heif_colorspace_RGB;
    if (status == KILN_OK)
        status = explain(
            source.lib.heif_decode_image(source.primary, &image, space, layout_of(shape), NULL),
            &source, err);
    if (status == KILN_OK)
        status = take_pixels(&source, image, pixels, err);
    if (image)
        source.lib.heif_image_release(image);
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
};
