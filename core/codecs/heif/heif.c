/* HEIC and AVIF, through libheif. It applies the container's crop, rotation and mirror itself, and
 * the standard has those override EXIF, so the pixels that it gives are upright. */
#include <libheif/heif.h>
#include <math.h>

#include "core/codecs/heif/survey.h"
#include "core/codecs/icc.h"

enum {
    MIN_SIDE_LIMIT = 4096,  /* a tile may be larger than the image that it is part of */
    AVIF_MAX_SIDE = 16384,  /* what common decoders accept */
    AVIF_DEEP_BITS = 12,    /* the most in AV1; libheif 1.15 crashes when it writes 10 */
    AVIF_ENCODER_SPEED = 8, /* of 0 to 9, from smallest to fastest */
};

struct heif_input {
    struct kiln_span file;
    size_t position;
    uint64_t bytes_read;
    uint64_t max_bytes_read; /* items can name the same bytes any number of times */
    enum kiln_format format;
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

/* Never matched by heif_deinit, which would unload the codec plug-ins after every image. */
static void load_plugins(void)
{
    (void)heif_init(NULL);
}

static struct heif_context *create_context(void)
{
    load_plugins();
    return heif_context_alloc();
}

static enum kiln_status explain(struct heif_error result, const struct heif_input *source,
                                struct kiln_error *err)
{
    enum kiln_format format = source->format;
    if (result.code == heif_error_Ok)
        return KILN_OK;
    if (result.subcode == heif_suberror_End_of_data)
        return kiln_fail_cut_off(err, format);
    if (result.code == heif_error_Memory_allocation_error &&
        result.subcode != heif_suberror_Security_limit_exceeded)
        return kiln_fail_memory_or_damaged(err, format, source->shape);
    if (result.code == heif_error_Unsupported_filetype ||
        result.code == heif_error_Unsupported_feature ||
        result.code == heif_error_Plugin_loading_error)
        return kiln_fail(err, KILN_UNSUPPORTED_FORMAT,
                         "This server's libheif cannot read this kind of %s file (%s). Convert it "
                         "to JPEG or PNG first.",
                         kiln_format_title(format), result.message);
    return kiln_fail_damaged(err, format, result.message);
}

/* Close the source whatever the outcome. */
static enum kiln_status open_source(struct heif_input *source, uint32_t max_side,
                                    struct kiln_error *err)
{
    source->context = create_context();
    if (!source->context)
        return kiln_fail_memory(err);
    heif_context_set_maximum_image_size_limit(source->context, (int)max_side);
    source->max_bytes_read = KILN_MAX_METADATA_BYTES;
    struct heif_error result =
        heif_context_read_from_reader(source->context, &reader, source, NULL);
    enum kiln_status status = kiln_check_metadata(source->bytes_read, 0, err);
    if (status != KILN_OK)
        return status;
    source->max_bytes_read += 2 * (uint64_t)source->file.size;
    if (result.code == heif_error_Ok)
        result = heif_context_get_primary_image_handle(source->context, &source->primary);
    return explain(result, source, err);
}

static void close_source(struct heif_input *source)
{
    if (source->primary)
        heif_image_handle_release(source->primary);
    if (source->context)
        heif_context_free(source->context);
}

static void read_label(const struct heif_image_handle *image, struct kiln_color_label *label)
{
    struct heif_color_profile_nclx *nclx = NULL;
    if (heif_image_handle_get_nclx_color_profile(image, &nclx).code != heif_error_Ok)
        return;
    label->primaries = (uint8_t)nclx->color_primaries;
    label->transfer = (uint8_t)nclx->transfer_characteristics;
    heif_nclx_color_profile_free(nclx);
}

static enum kiln_status read_icc(const struct heif_image_handle *image, struct kiln_bytes *icc,
                                 struct kiln_error *err)
{
    size_t size = heif_image_handle_get_raw_color_profile_size(image);
    enum kiln_status status = kiln_check_icc_size(size, err);
    if (status != KILN_OK)
        return status;
    if (size > 0 && kiln_bytes_reserve(icc, size) &&
        heif_image_handle_get_raw_color_profile(image, icc->data).code == heif_error_Ok)
        icc->size = size;
    return icc->failed ? kiln_fail_memory(err) : KILN_OK;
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

static enum kiln_status read_header(struct kiln_span file, struct kiln_header *header,
                                    struct kiln_error *err)
{
    struct heif_input source = {.file = file, .format = header->format};
    enum kiln_status status = open_source(&source, KILN_MAX_SIDE, err);
    if (status == KILN_OK) {
        const struct heif_image_handle *image = source.primary;
        header->shape = (struct kiln_shape){
            .width = (uint32_t)heif_image_handle_get_width(image),
            .height = (uint32_t)heif_image_handle_get_height(image),
            .channels = heif_image_handle_has_alpha_channel(image) ? 4 : 3,
            .depth = heif_image_handle_get_luma_bits_per_pixel(image) > 8 ? KILN_U16 : KILN_U8,
        };
        uint32_t stills = (uint32_t)heif_context_get_number_of_top_level_images(source.context);
        uint32_t frames = kiln_heif_count_frames(file);
        header->frames = KILN_MAX(stills, frames);
        header->working_bytes = decode_working_bytes(file, header->shape);
        read_label(image, &header->label);
        status = read_icc(image, &header->icc, err);
    }
    close_source(&source);
    return status;
}

static enum heif_chroma interleaving(struct kiln_shape shape)
{
    if (shape.depth == KILN_U8)
        return shape.channels == 4 ? heif_chroma_interleaved_RGBA : heif_chroma_interleaved_RGB;
    return shape.channels == 4 ? heif_chroma_interleaved_RRGGBBAA_BE
                               : heif_chroma_interleaved_RRGGBB_BE;
}

static bool copy_from_image(const struct heif_image *image, const struct kiln_bitmap *pixels)
{
    struct kiln_shape shape = pixels->shape;
    int stride = 0;
    const uint8_t *from = heif_image_get_plane_readonly(image, heif_channel_interleaved, &stride);
    int bits = heif_image_get_bits_per_pixel_range(image, heif_channel_interleaved);
    if (!from || heif_image_get_width(image, heif_channel_interleaved) != (int)shape.width ||
        heif_image_get_height(image, heif_channel_interleaved) != (int)shape.height ||
        heif_image_get_chroma_format(image) != interleaving(shape) ||
        (size_t)stride < kiln_row_bytes(shape) ||
        (shape.depth == KILN_U16 && (bits <= 8 || bits > 16)))
        return false;
    for (uint32_t y = 0; y < shape.height; y++, from += stride) {
        if (shape.depth == KILN_U8) {
            memcpy(kiln_bitmap_row(pixels, y), from, kiln_row_bytes(shape));
            continue;
        }
        uint16_t *to = (uint16_t *)kiln_bitmap_row(pixels, y);
        for (size_t i = 0; i < (size_t)shape.width * shape.channels; i++)
            to[i] = kiln_widen_to_u16(kiln_load_be16(from + 2 * i), (uint32_t)bits);
    }
    return true;
}

static enum kiln_status check_coded_size(const struct heif_input *source, struct kiln_shape shape,
                                         struct kiln_error *err)
{
    uint64_t pixels = 0;
    enum kiln_status status = kiln_heif_largest_picture(source->file, &pixels, err);
    if (status == KILN_OK && pixels > max_coded_pixels(shape))
        return kiln_fail_damaged(err, source->format,
                                 "it holds a far larger picture than its header says");
    return status;
}

static enum kiln_status decode(struct heif_input *source, const struct kiln_bitmap *pixels,
                               struct kiln_error *err)
{
    source->shape = pixels->shape;
    uint32_t side = KILN_MAX(pixels->shape.width, pixels->shape.height);
    enum kiln_status status = open_source(source, KILN_MAX(2 * side, MIN_SIDE_LIMIT), err);
    if (status == KILN_OK)
        status = check_coded_size(source, pixels->shape, err);
    struct heif_image *image = NULL;
    if (status == KILN_OK)
        status = explain(heif_decode_image(source->primary, &image, heif_colorspace_RGB,
                                           interleaving(pixels->shape), NULL),
                         source, err);
    if (status == KILN_OK && !copy_from_image(image, pixels))
        status = kiln_fail_damaged(err, source->format, "its pixels do not match its header");
    if (status == KILN_OK && kiln_has_alpha(pixels->shape) &&
        heif_image_handle_is_premultiplied_alpha(source->primary))
        kiln_unpremultiply(pixels);
    if (image)
        heif_image_release(image);
    close_source(source);
    return status;
}

static enum kiln_status decode_heic(struct kiln_span file,
                                    const struct kiln_decode_options *options,
                                    const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    (void)options;
    return decode(&(struct heif_input){.file = file, .format = KILN_FORMAT_HEIC}, pixels, err);
}

static enum kiln_status decode_avif(struct kiln_span file,
                                    const struct kiln_decode_options *options,
                                    const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    (void)options;
    return decode(&(struct heif_input){.file = file, .format = KILN_FORMAT_AVIF}, pixels, err);
}

static enum kiln_status writable_shape(struct kiln_shape shape, struct kiln_shape *writable,
                                       struct kiln_error *err)
{
    *writable = shape;
    writable->channels = kiln_has_alpha(shape) ? 4 : 3;
    writable->depth = shape.depth == KILN_U8 ? KILN_U8 : KILN_U16;
    return kiln_check_writable_side(KILN_FORMAT_AVIF, shape, AVIF_MAX_SIDE, err);
}

/* For libaom, which pads a picture with a border. Alpha is a second picture, encoded afterwards. */
static struct kiln_encode_cost encode_cost(struct kiln_shape shape,
                                           const struct kiln_encode_options *options)
{
    bool is_deep = shape.depth != KILN_U8;
    double quality = options->quality / 100.0;
    double pictures = kiln_has_alpha(shape) ? 1.85 : 1;
    double pixels = (double)(kiln_round_up(shape.width, 8) * kiln_round_up(shape.height, 8));
    double padded = (shape.width + 128.0) * (shape.height + 128.0);
    double bytes = pictures * pixels * (0.5 + (is_deep ? 3.1 : 1.45) * pow(quality, 6));
    return (struct kiln_encode_cost){
        .work_ns = (uint64_t)(pictures * pixels * (is_deep ? 850 : 100 + 750 * quality * quality)),
        .working_bytes = (uint64_t)(padded * (is_deep ? 30 : 20) + 4 * bytes) + 4 * KILN_MIB,
        .file_bytes = (uint64_t)bytes + KILN_FILE_HEADER_BYTES};
}

static void fill_plane(const struct kiln_bitmap *pixels, uint32_t channel, uint8_t *to, int stride)
{
    struct kiln_shape shape = pixels->shape;
    for (uint32_t y = 0; y < shape.height; y++, to += stride) {
        const uint8_t *row = kiln_bitmap_row(pixels, y);
        for (size_t x = 0; x < shape.width; x++) {
            size_t index = x * shape.channels + channel;
            if (shape.depth == KILN_U8) {
                to[x] = row[index];
            } else {
                uint32_t scaled = ((const uint16_t *)row)[index] * ((1U << AVIF_DEEP_BITS) - 1);
                ((uint16_t *)to)[x] = (uint16_t)((scaled + UINT16_MAX / 2) / UINT16_MAX);
            }
        }
    }
}

/* The caller releases *image, if it is set, whatever the outcome. */
static struct heif_error create_image(const struct kiln_bitmap *pixels, struct kiln_span icc,
                                      struct heif_image **image)
{
    static const enum heif_channel planes[] = {heif_channel_R, heif_channel_G, heif_channel_B,
                                               heif_channel_Alpha};
    int width = (int)pixels->shape.width;
    int height = (int)pixels->shape.height;
    int bits = pixels->shape.depth == KILN_U8 ? 8 : AVIF_DEEP_BITS;
    struct heif_error result =
        heif_image_create(width, height, heif_colorspace_RGB, heif_chroma_444, image);
    for (uint32_t c = 0; result.code == heif_error_Ok && c < pixels->shape.channels; c++) {
        result = heif_image_add_plane(*image, planes[c], width, height, bits);
        int stride = 0;
        uint8_t *plane = heif_image_get_plane(*image, planes[c], &stride);
        if (result.code == heif_error_Ok)
            fill_plane(pixels, c, plane, stride);
    }
    if (result.code == heif_error_Ok && icc.size > 0)
        result = heif_image_set_raw_color_profile(*image, "prof", icc.data, icc.size);
    return result;
}

static struct heif_error append(struct heif_context *context, const void *data, size_t size,
                                void *out)
{
    (void)context;
    kiln_bytes_append(out, data, size);
    return (struct heif_error){heif_error_Ok, heif_suberror_Unspecified, ""};
}

static enum kiln_status encode_with(struct heif_context *context, struct heif_encoder *encoder,
                                    const struct kiln_bitmap *pixels,
                                    const struct kiln_encode_options *options,
                                    struct kiln_bytes *out, struct kiln_error *err)
{
    /* Not every encoder has these. One thread, as the host runs an encoder on each core. */
    (void)heif_encoder_set_parameter_integer(encoder, "speed", AVIF_ENCODER_SPEED);
    (void)heif_encoder_set_parameter_integer(encoder, "threads", 1);

    struct heif_image *image = NULL;
    struct heif_error result = heif_encoder_set_lossy_quality(encoder, options->quality);
    if (result.code == heif_error_Ok)
        result = create_image(pixels, options->icc, &image);
    if (result.code == heif_error_Ok)
        result = heif_context_encode_image(context, image, encoder, NULL, NULL);
    if (result.code == heif_error_Ok)
        result = heif_context_write(context, &(struct heif_writer){1, append}, out);

    enum kiln_status status = KILN_OK;
    if (out->failed || result.code == heif_error_Memory_allocation_error)
        status = kiln_fail_memory(err);
    else if (result.code != heif_error_Ok)
        status = kiln_fail(err, KILN_INTERNAL, "The AVIF encoder failed: %s.", result.message);
    if (image)
        heif_image_release(image);
    return status;
}

static enum kiln_status encode(const struct kiln_bitmap *pixels,
                               const struct kiln_encode_options *options, struct kiln_bytes *out,
                               struct kiln_error *err)
{
    struct heif_context *context = create_context();
    if (!context)
        return kiln_fail_memory(err);
    struct heif_encoder *encoder = NULL;
    enum kiln_status status;
    if (heif_context_get_encoder_for_format(context, heif_compression_AV1, &encoder).code ==
        heif_error_Ok) {
        status = encode_with(context, encoder, pixels, options, out, err);
        heif_encoder_release(encoder);
    } else {
        status = kiln_fail_param(err, "format",
                                 "This server's libheif has no AV1 encoder. Choose another format, "
                                 "or install the plug-in (libheif-plugin-aomenc).");
    }
    heif_context_free(context);
    return status;
}

const struct kiln_codec kiln_codec_heic = {
    .name = "heic",
    .media_type = "image/heic",
    .preload = load_plugins,
    .decode_pace = {.pixel_byte_ns = 14, .file_byte_ns = 95},
    .read_header = read_header,
    .decode = decode_heic,
};

const struct kiln_codec kiln_codec_avif = {
    .name = "avif",
    .media_type = "image/avif",
    .is_lossy = true,
    .default_quality = 85,
    .carries_icc = true,
    .preload = load_plugins,
    .decode_pace = {.pixel_byte_ns = 11, .file_byte_ns = 95},
    .read_header = read_header,
    .decode = decode_avif,
    .encode_cost = encode_cost,
    .writable_shape = writable_shape,
    .encode = encode,
};
