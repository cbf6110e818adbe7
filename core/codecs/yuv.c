/* The equations are those of ITU-T H.273, section 8.3. libyuv, which the codecs' libraries would
 * use, is several levels off in saturated blues, and gives other pixels in each release. */
#include "core/codecs/yuv.h"

#include <math.h>

#include "core/codecs/common.h"
#include "core/codecs/vp8_rebuild.h"

enum {
    BLOCK_ROW_BYTES = 1 << 17, /* at most, so that neither side exceeds KILN_MAX_SIDE */
};

/* One of red, green and blue, from the stored samples. */
struct mixture {
    double y, cb, cr;
};

static uint32_t depth_of(uint32_t bits)
{
    return bits > 8 ? KILN_U16 : KILN_U8;
}

static uint32_t halves_x(const struct kiln_yuv_format *format)
{
    return format->chroma != KILN_CHROMA_444;
}

static uint32_t halves_y(const struct kiln_yuv_format *format)
{
    return format->chroma == KILN_CHROMA_420;
}

struct kiln_shape kiln_yuv_plane_shape(const struct kiln_yuv_format *format,
                                       enum kiln_yuv_plane plane)
{
    bool is_chroma = plane == KILN_YUV_CB || plane == KILN_YUV_CR;
    uint32_t bits = plane == KILN_YUV_ALPHA ? format->alpha_bits : format->bits;
    struct kiln_shape shape = {format->width, format->height, 1, depth_of(bits)};
    if (is_chroma ? format->chroma == KILN_CHROMA_NONE : plane == KILN_YUV_ALPHA && bits == 0) {
        shape.width = shape.height = 0;
    } else if (is_chroma) {
        shape.width = (shape.width + halves_x(format)) >> halves_x(format);
        shape.height = (shape.height + halves_y(format)) >> halves_y(format);
    }
    return shape;
}

static uint64_t bytes_before(const struct kiln_yuv_format *format, enum kiln_yuv_plane plane)
{
    uint64_t bytes = 0;
    for (enum kiln_yuv_plane earlier = 0; earlier < plane; earlier++)
        bytes += kiln_shape_bytes(kiln_yuv_plane_shape(format, earlier));
    return bytes;
}

struct kiln_bitmap kiln_yuv_plane_of(const struct kiln_yuv_picture *picture,
                                     enum kiln_yuv_plane plane)
{
    return (struct kiln_bitmap){kiln_yuv_plane_shape(&picture->format, plane),
                                picture->block.pixels + bytes_before(&picture->format, plane)};
}

uint64_t kiln_yuv_bytes(const struct kiln_yuv_format *format)
{
    return bytes_before(format, KILN_YUV_PLANE_COUNT);
}

struct kiln_shape kiln_yuv_block_shape(uint64_t bytes)
{
    uint64_t rows = kiln_div_up(bytes, BLOCK_ROW_BYTES);
    return (struct kiln_shape){(uint32_t)kiln_div_up(bytes, rows), (uint32_t)rows, 1, KILN_U8};
}

bool kiln_yuv_has_known_matrix(const struct kiln_yuv_format *format)
{
    if (format->matrix == KILN_MATRIX_WEBP)
        return format->bits == 8 && format->chroma == KILN_CHROMA_420;
    return format->chroma == KILN_CHROMA_NONE || format->matrix <= KILN_MATRIX_BT2020 ||
           format->matrix == KILN_MATRIX_FROM_PRIMARIES;
}

static bool are_usable_bits(uint32_t bits)
{
    return bits >= 8 && bits <= 16;
}

/* Grey planes may give colour, and planes without alpha an opaque picture. */
static bool gives_shape(const struct kiln_yuv_format *format, struct kiln_shape shape)
{
    struct kiln_rectangle shown = format->shown;
    return format->width <= KILN_MAX_SIDE && format->height <= KILN_MAX_SIDE &&
           shown.width == shape.width && (uint64_t)shown.x + shown.width <= format->width &&
           shown.height == shape.height && (uint64_t)shown.y + shown.height <= format->height &&
           are_usable_bits(format->bits) && depth_of(format->bits) == shape.depth &&
           format->chroma <= (shape.channels >= 3 ? KILN_CHROMA_444 : KILN_CHROMA_NONE) &&
           (format->alpha_bits == 0 ||
            (are_usable_bits(format->alpha_bits) && kiln_has_alpha(shape)));
}

static bool is_sound_parsed(const struct kiln_yuv_picture *picture)
{
    const struct kiln_yuv_format *format = &picture->format;
    struct kiln_vp8_params size = kiln_vp8_params_of(picture->shape);
    return picture->may_be_parsed && kiln_vp8_can_rebuild(picture->shape) &&
           format->matrix == KILN_MATRIX_WEBP && format->width == picture->shape.width &&
           format->height == picture->shape.height &&
           format->parsed_bytes >= kiln_vp8_levels_offset(size.columns * size.rows) &&
           format->parsed_bytes <= kiln_shape_bytes(picture->block.shape);
}

bool kiln_yuv_is_sound(const struct kiln_yuv_picture *picture)
{
    const struct kiln_yuv_format *format = &picture->format;
    return gives_shape(format, picture->shape) && kiln_yuv_has_known_matrix(format) &&
           kiln_yuv_bytes(format) <= kiln_shape_bytes(picture->block.shape) &&
           (format->parsed_bytes == 0 || is_sound_parsed(picture));
}

static enum kiln_status refuse(const struct kiln_yuv_format *format, enum kiln_format source,
                               struct kiln_error *err)
{
    return kiln_yuv_has_known_matrix(format)
               ? kiln_fail_damaged(err, source, "its pixels do not match its header")
               : kiln_fail_unsupported(err, "an image with a rare colour matrix, such as ICtCp");
}

enum kiln_status kiln_yuv_pack(const struct kiln_yuv_planes *planes, enum kiln_format source,
                               struct kiln_yuv_picture *picture, struct kiln_error *err)
{
    picture->format = planes->format;
    if (!kiln_yuv_is_sound(picture))
        return refuse(&planes->format, source, err);
    for (enum kiln_yuv_plane plane = 0; plane < KILN_YUV_PLANE_COUNT; plane++) {
        struct kiln_bitmap to = kiln_yuv_plane_of(picture, plane);
        for (uint32_t y = 0; y < to.shape.height; y++)
            memcpy(kiln_bitmap_row(&to, y),
                   planes->samples[plane] + (size_t)y * planes->stride_bytes[plane],
                   kiln_row_bytes(to.shape));
    }
    return KILN_OK;
}

static void mix_by_luma_weights(double red, double blue, struct mixture rgb[3])
{
    double green = 1 - red - blue;
    rgb[0] = (struct mixture){1, 0, 2 * (1 - red)};
    rgb[1] = (struct mixture){1, -2 * blue * (1 - blue) / green, -2 * red * (1 - red) / green};
    rgb[2] = (struct mixture){1, 2 * (1 - blue), 0};
}

/* For samples from 0 to 1, and chroma about 0. An unspecified matrix is BT.601's, as in MIAF. */
static void choose_matrix(const struct kiln_yuv_format *format, struct mixture rgb[3])
{
    static const struct mixture gray[3] = {{1, 0, 0}, {1, 0, 0}, {1, 0, 0}};
    static const struct mixture gbr[3] = {{0, 0, 1}, {1, 0, 0}, {0, 1, 0}};
    static const struct mixture ycgco[3] = {{1, -1, 1}, {1, 1, 0}, {1, -1, -1}};
    uint32_t matrix = format->matrix;
    uint32_t primaries = matrix == KILN_MATRIX_FROM_PRIMARIES ? format->primaries : 0;
    if (format->chroma == KILN_CHROMA_NONE)
        memcpy(rgb, gray, sizeof gray);
    else if (matrix == KILN_MATRIX_GBR || matrix == KILN_MATRIX_YCGCO)
        memcpy(rgb, matrix == KILN_MATRIX_GBR ? gbr : ycgco, sizeof gbr);
    else if (matrix == KILN_MATRIX_BT2020 || primaries == KILN_PRIMARIES_BT2020)
        mix_by_luma_weights(0.2627, 0.0593, rgb);
    else if (primaries == KILN_PRIMARIES_DISPLAY_P3)
        mix_by_luma_weights(0.2290, 0.0793, rgb);
    else if (matrix == KILN_MATRIX_BT709 || matrix == KILN_MATRIX_FROM_PRIMARIES)
        mix_by_luma_weights(0.2126, 0.0722, rgb);
    else if (matrix == KILN_MATRIX_FCC)
        mix_by_luma_weights(0.30, 0.11, rgb);
    else if (matrix == KILN_MATRIX_SMPTE240)
        mix_by_luma_weights(0.212, 0.087, rgb);
    else
        mix_by_luma_weights(0.299, 0.114, rgb);
}

/* Makes the matrix take stored samples, and give the target's. */
static void set_weights(const struct kiln_yuv_format *format, struct kiln_yuv_params *params)
{
    int32_t step = 1 << (format->bits - 8);
    bool is_gbr = format->matrix == KILN_MATRIX_GBR;
    params->black = format->is_full_range ? 0 : 16 * 16 * step;
    params->neutral = is_gbr ? params->black : 16 * 128 * step;

    uint32_t depth = params->target.depth;
    double white = ldexp(kiln_yuv_white(depth),
                         depth == KILN_U8 ? KILN_YUV_NARROW_POINT : KILN_YUV_WIDE_POINT);
    double luma_span = format->is_full_range ? 256 * step - 1 : 219 * step;
    double chroma_span = format->is_full_range || is_gbr ? luma_span : 224 * step;
    struct mixture rgb[3];
    choose_matrix(format, rgb);
    for (size_t c = 0; c < 3; c++)
        params->weights[c] =
            (struct kiln_yuv_weights){(int32_t)lround(rgb[c].y * white / luma_span),
                                      (int32_t)lround(rgb[c].cb * white / chroma_span),
                                      (int32_t)lround(rgb[c].cr * white / chroma_span)};
}

/* All but the planes' places. */
static struct kiln_yuv_params params_of(const struct kiln_yuv_format *format,
                                        struct kiln_shape target)
{
    struct kiln_shape chroma = kiln_yuv_plane_shape(format, KILN_YUV_CB);
    struct kiln_yuv_params params = {.target = target,
                                     .left = format->shown.x,
                                     .top = format->shown.y,
                                     .chroma_width = chroma.width,
                                     .chroma_height = chroma.height,
                                     .halves_x = halves_x(format),
                                     .halves_y = halves_y(format),
                                     .is_webp = format->matrix == KILN_MATRIX_WEBP};
    set_weights(format, &params);
    if (format->alpha_bits > 0) {
        double white = ldexp(kiln_yuv_white(target.depth), KILN_YUV_WIDE_POINT);
        params.alpha_depth = depth_of(format->alpha_bits);
        params.alpha_weight = (uint32_t)lround(white / ((1U << format->alpha_bits) - 1));
        params.is_premultiplied = format->is_premultiplied != 0;
    }
    return params;
}

static void run_on_this_thread(const struct kiln_cpu_call *call)
{
    const struct kiln_cpu_kernel *kernel = kiln_kernel_convert_planes.cpu;
#if defined(__x86_64__)
    (__builtin_cpu_supports("avx2") ? kernel->avx2 : kernel->portable)(call);
#else
    kernel->portable(call);
#endif
}

enum kiln_status kiln_yuv_convert(const struct kiln_yuv_planes *planes, enum kiln_format source,
                                  const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    const struct kiln_yuv_format *format = &planes->format;
    if (!gives_shape(format, pixels->shape) || !kiln_yuv_has_known_matrix(format))
        return refuse(format, source, err);
    struct kiln_yuv_params params = params_of(format, pixels->shape);
    void *buffers[] = {[KILN_YUV_PLANE_COUNT] = pixels->pixels};
    for (enum kiln_yuv_plane plane = 0; plane < KILN_YUV_PLANE_COUNT; plane++) {
        buffers[plane] = (void *)planes->samples[plane];
        params.places[plane].stride_bytes = planes->stride_bytes[plane];
    }
    run_on_this_thread(&(struct kiln_cpu_call){&params, buffers});
    return KILN_OK;
}

static struct kiln_buffer *rebuild_planes(struct kiln_stream *stream,
                                          const struct kiln_yuv_picture *picture,
                                          struct kiln_yuv_place *places)
{
    struct kiln_vp8_params size = kiln_vp8_params_of(picture->shape);
    for (enum kiln_yuv_plane plane = 0; plane < KILN_YUV_ALPHA; plane++)
        places[plane] =
            (struct kiln_yuv_place){kiln_vp8_plane_offset(size, plane) / KILN_QUAD_BYTES,
                                    size.columns * kiln_vp8_side(plane)};
    return kiln_vp8_rebuild(stream, picture->shape, picture->block.pixels,
                            picture->format.parsed_bytes);
}

static struct kiln_buffer *import_planes(struct kiln_stream *stream,
                                         const struct kiln_yuv_picture *picture,
                                         struct kiln_yuv_place *places)
{
    const struct kiln_yuv_format *format = &picture->format;
    for (enum kiln_yuv_plane plane = 0; plane < KILN_YUV_PLANE_COUNT; plane++)
        places[plane] =
            (struct kiln_yuv_place){(uint32_t)(bytes_before(format, plane) / KILN_QUAD_BYTES),
                                    kiln_stride_bytes(kiln_yuv_plane_shape(format, plane))};
    return kiln_stream_import(stream, picture->block.pixels, kiln_yuv_bytes(format));
}

struct kiln_image kiln_yuv_upload(struct kiln_stream *stream,
                                  const struct kiln_yuv_picture *picture)
{
    struct kiln_yuv_params params = params_of(&picture->format, picture->shape);
    struct kiln_buffer *block = picture->format.parsed_bytes > 0
                                    ? rebuild_planes(stream, picture, params.places)
                                    : import_planes(stream, picture, params.places);
    struct kiln_image image = kiln_image_create(stream, picture->shape);
    kiln_stream_launch(stream, &(struct kiln_launch){
                                   .kernel = &kiln_kernel_convert_planes,
                                   .threads = {image.shape.width, image.shape.height},
                                   .params = &params,
                                   .params_bytes = sizeof params,
                                   .buffers = {{block}, {block}, {block}, {block}, {image.buffer}},
                               });
    return image;
}
