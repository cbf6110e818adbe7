#include <math.h>
#include <string.h>

#include "core/codecs/yuv.h"
#include "support/decoding.h"
#include "support/support.h"

/* Noise within the format's bits, and `padding` between the rows. The caller destroys the block. */
static struct kiln_yuv_picture noisy_picture(struct kiln_yuv_format format, uint32_t channels,
                                             uint8_t padding)
{
    struct kiln_yuv_picture picture = {
        {format.shown.width, format.shown.height, channels, format.bits > 8 ? KILN_U16 : KILN_U8},
        .format = format};
    struct kiln_error err;
    assert_int_equal(
        kiln_bitmap_create(kiln_yuv_block_shape(kiln_yuv_bytes(&format)), &picture.block, &err),
        KILN_OK);
    assert_true(kiln_yuv_is_sound(&picture));
    memset(picture.block.pixels, padding, kiln_shape_bytes(picture.block.shape));
    uint64_t seed = format.width;
    for (enum kiln_yuv_plane plane = 0; plane < KILN_YUV_PLANE_COUNT; plane++) {
        struct kiln_bitmap to = kiln_yuv_plane_of(&picture, plane);
        uint32_t levels = 1U << (plane == KILN_YUV_ALPHA ? format.alpha_bits : format.bits);
        for (uint32_t y = 0; y < to.shape.height; y++)
            for (uint32_t x = 0; x < to.shape.width; x++)
                kiln_bits_store(kiln_bitmap_row(&to, y), x, to.shape.depth,
                                test_random(&seed) % levels);
    }
    return picture;
}

static struct kiln_bitmap convert(struct kiln_stream *stream,
                                  const struct kiln_yuv_picture *picture)
{
    struct kiln_bitmap result = test_download(stream, kiln_yuv_upload(stream, picture));
    kiln_stream_reset(stream);
    return result;
}

/* The plane's value at the centre of a pixel. */
static double interpolate(const struct kiln_yuv_picture *picture, enum kiln_yuv_plane plane,
                          uint32_t x, uint32_t y)
{
    struct kiln_bitmap from = kiln_yuv_plane_of(picture, plane);
    bool is_chroma = plane == KILN_YUV_CB || plane == KILN_YUV_CR;
    double step_x = is_chroma && picture->format.chroma != KILN_CHROMA_444 ? 2 : 1;
    double step_y = is_chroma && picture->format.chroma == KILN_CHROMA_420 ? 2 : 1;
    double u =
        fmin(fmax((picture->format.shown.x + x + 0.5) / step_x - 0.5, 0), from.shape.width - 1);
    double v =
        fmin(fmax((picture->format.shown.y + y + 0.5) / step_y - 0.5, 0), from.shape.height - 1);
    double sum = 0;
    for (uint32_t j = (uint32_t)v; j <= (uint32_t)ceil(v); j++)
        for (uint32_t i = (uint32_t)u; i <= (uint32_t)ceil(u); i++)
            sum += (1 - fabs(u - i)) * (1 - fabs(v - j)) * test_sample(&from, i, j, 0);
    return sum;
}

/* From 0 to 1, by BT.709's equations. */
static void expected_pixel(const struct kiln_yuv_picture *picture, uint32_t x, uint32_t y,
                           double rgba[4])
{
    const struct kiln_yuv_format *format = &picture->format;
    double step = 1 << (format->bits - 8);
    double full = 256 * step - 1;
    double luma = interpolate(picture, KILN_YUV_Y, x, y);
    luma = format->is_full_range ? luma / full : (luma / step - 16) / 219;
    double chroma[2] = {0};
    for (uint32_t i = 0; i < 2 && format->chroma != KILN_CHROMA_NONE; i++)
        chroma[i] = (interpolate(picture, KILN_YUV_CB + i, x, y) - 128 * step) /
                    (format->is_full_range ? full : 224 * step);
    rgba[0] = luma + 1.5748 * chroma[1];
    rgba[2] = luma + 1.8556 * chroma[0];
    rgba[1] = (luma - 0.2126 * rgba[0] - 0.0722 * rgba[2]) / 0.7152;
    rgba[3] = format->alpha_bits
                  ? interpolate(picture, KILN_YUV_ALPHA, x, y) / ((1 << format->alpha_bits) - 1)
                  : 1;
}

static void assert_rounded_reference(const struct kiln_yuv_picture *picture,
                                     const struct kiln_bitmap *actual)
{
    struct kiln_shape shape = actual->shape;
    double white = kiln_depth_max(shape.depth);
    for (uint32_t y = 0; y < shape.height; y++) {
        for (uint32_t x = 0; x < shape.width; x++) {
            double rgba[4];
            expected_pixel(picture, x, y, rgba);
            for (uint32_t c = 0; c < shape.channels; c++) {
                bool is_alpha = kiln_has_alpha(shape) && c + 1 == shape.channels;
                double level = white * fmin(fmax(rgba[is_alpha ? 3 : c], 0), 1);
                assert_true(fabs(test_sample(actual, x, y, c) - level) < 0.503);
            }
        }
    }
}

/* Sizes and crops go through odd and even, and some rows exceed the CPU kernel's run. */
static struct kiln_yuv_format format_number(uint32_t n)
{
    static const uint32_t sizes[][4] = {
        {1, 1, 0, 0}, {2, 2, 0, 0}, {7, 5, 0, 0}, {36, 10, 3, 1}, {1031, 3, 1, 0}};
    const uint32_t *size = sizes[n % (KILN_COUNT(sizes) - test_small_inputs())];
    return (struct kiln_yuv_format){
        .width = size[0],
        .height = size[1],
        .chroma = n / 5 % 4,
        .bits = 8 + 2 * (n / 20 % 3),
        .alpha_bits = n % 3 == 0 ? 0 : 8 + 2 * (n % 7 % 3),
        .matrix = KILN_MATRIX_BT709,
        .is_full_range = n / 60,
        .shown = {size[2], size[3], size[0] - 2 * size[2], size[1] - 2 * size[3]}};
}

static uint32_t channels_for(const struct kiln_yuv_format *format, uint32_t n)
{
    uint32_t colors = format->chroma == KILN_CHROMA_NONE && n % 2 ? 1 : 3;
    return colors + (format->alpha_bits > 0 || n % 9 == 0);
}

static void every_format_gives_the_rounded_reference(void **state)
{
    const struct test_device *test = *state;
    for (uint32_t n = 0; n < 120; n += test_small_inputs() ? 7 : 1) {
        struct kiln_yuv_format format = format_number(n);
        struct kiln_yuv_picture picture = noisy_picture(format, channels_for(&format, n), 0xff);
        struct kiln_bitmap actual = convert(test->stream, &picture);
        assert_rounded_reference(&picture, &actual);
        kiln_bitmap_destroy(&actual);
        kiln_bitmap_destroy(&picture.block);
    }
}

static void every_device_gives_the_same_bits_whatever_the_padding(void **state)
{
    const struct test_device *test = *state;
    static const uint32_t matrices[] = {KILN_MATRIX_GBR, KILN_MATRIX_YCGCO, KILN_MATRIX_BT2020};
    for (uint32_t n = 0; n < 120; n += test_small_inputs() ? 7 : 1) {
        struct kiln_yuv_format format = format_number(n);
        bool suits_webp = format.bits == 8 && format.chroma == KILN_CHROMA_420;
        format.matrix = suits_webp ? KILN_MATRIX_WEBP : matrices[n % 11 % 3];
        format.is_premultiplied = n % 2;
        struct kiln_yuv_picture picture = noisy_picture(format, channels_for(&format, n), 0xff);
        struct kiln_yuv_picture twin = noisy_picture(format, channels_for(&format, n), 0);
        struct kiln_bitmap actual = convert(test->stream, &picture);
        struct kiln_bitmap expected = convert(test->cpu_stream, &twin);
        test_assert_same_pixels(&actual, &expected);
        kiln_bitmap_destroy(&actual);
        kiln_bitmap_destroy(&expected);
        kiln_bitmap_destroy(&picture.block);
        kiln_bitmap_destroy(&twin.block);
    }
}

/* The codec's `decode` is libwebp's own conversion. */
static void assert_as_libwebp(struct kiln_stream *stream, struct kiln_span file)
{
    struct kiln_error err;
    struct kiln_header header;
    struct kiln_bitmap expected;
    assert_int_equal(kiln_header_read(file, &header, &err), KILN_OK);
    assert_int_equal(
        test_try_decode(file, &header, &(struct kiln_decode_options){0}, &expected, &err), KILN_OK);
    assert_true(header.plane_bytes > 0);
    struct kiln_yuv_picture picture = {header.shape,
                                       test_noise(kiln_yuv_block_shape(header.plane_bytes), 1)};
    assert_int_equal(kiln_codec_get(header.format)->decode_planes(file, &picture, &err), KILN_OK);
    struct kiln_bitmap actual = convert(stream, &picture);
    test_assert_same_pixels(&actual, &expected);
    kiln_bitmap_destroy(&actual);
    kiln_bitmap_destroy(&expected);
    kiln_bitmap_destroy(&picture.block);
    kiln_header_destroy(&header);
}

static void a_webp_gives_exactly_libwebps_pixels(void **state)
{
    const struct test_device *test = *state;
    const struct kiln_codec *webp = kiln_codec_get(KILN_FORMAT_WEBP);
    if (!webp) {
        skip();
        return;
    }
    static const struct kiln_shape shapes[] = {{1, 1, 3},   {2, 1, 4},   {1, 2, 3},    {6, 4, 3},
                                               {33, 17, 4}, {34, 35, 3}, {1027, 18, 3}};
    for (size_t i = 0; i < KILN_COUNT(shapes) - test_small_inputs(); i++) {
        struct kiln_bitmap noise = test_noise(shapes[i], i);
        struct kiln_bytes file = {0};
        struct kiln_error err;
        assert_int_equal(
            webp->encode(&noise, &(struct kiln_encode_options){.quality = 95}, &file, &err),
            KILN_OK);
        assert_as_libwebp(test->stream, kiln_bytes_span(&file));
        kiln_bytes_free(&file);
        kiln_bitmap_destroy(&noise);
    }
}

static void a_format_is_not_trusted(void **state)
{
    (void)state;
    const struct kiln_yuv_format good = {
        32, 8, 8, 8, KILN_CHROMA_420, KILN_MATRIX_BT709, .shown = {1, 1, 30, 6}};
#define FIELD(name) offsetof(struct kiln_yuv_format, name)
    static const uint32_t lies[][2] = {{FIELD(width), 30},
                                       {FIELD(width), 33},
                                       {FIELD(width), UINT32_MAX},
                                       {FIELD(height), 6},
                                       {FIELD(height), 9},
                                       {FIELD(height), UINT32_MAX},
                                       {FIELD(bits), 0},
                                       {FIELD(bits), 7},
                                       {FIELD(bits), 10},
                                       {FIELD(alpha_bits), 1},
                                       {FIELD(alpha_bits), 10},
                                       {FIELD(alpha_bits), 32},
                                       {FIELD(chroma), 4},
                                       {FIELD(chroma), KILN_CHROMA_422},
                                       {FIELD(matrix), 14},
                                       {FIELD(shown.x), 3},
                                       {FIELD(shown.x), UINT32_MAX},
                                       {FIELD(shown.y), UINT32_MAX},
                                       {FIELD(shown.width), 29},
                                       {FIELD(shown.height), 7}};
    struct kiln_yuv_picture picture = noisy_picture(good, 4, 0);
    for (size_t i = 0; i < KILN_COUNT(lies); i++) {
        picture.format = good;
        memcpy((uint8_t *)&picture.format + lies[i][0], &lies[i][1], sizeof lies[i][1]);
        assert_false(kiln_yuv_is_sound(&picture));
    }
    kiln_bitmap_destroy(&picture.block);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(every_format_gives_the_rounded_reference),
        cmocka_unit_test(every_device_gives_the_same_bits_whatever_the_padding),
        cmocka_unit_test(a_webp_gives_exactly_libwebps_pixels),
        cmocka_unit_test(a_format_is_not_trusted),
    };
    return test_run_on_devices("yuv", cases, KILN_COUNT(cases));
}
