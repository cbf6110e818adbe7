/* What the codec interface promises to its callers. The HTTP tests compare pixels with other
 * programs', and tests/fuzz has the damaged files. */
#include <string.h>

#include "core/codecs/codec.h"
#include "core/codecs/samples.h"
#include "support/decoding.h"
#include "support/support.h"

static struct kiln_bytes encode(enum kiln_format format, const struct kiln_bitmap *pixels,
                                struct kiln_encode_options options)
{
    struct kiln_bytes file = {0};
    struct kiln_error err;
    if (kiln_codec_get(format)->encode(pixels, &options, &file, &err) != KILN_OK)
        fail_msg("%s", err.detail);
    return file;
}

/* Without pixels if the file is refused. */
static struct kiln_bitmap decode(const struct kiln_bytes *file, bool luma_only)
{
    struct kiln_header header;
    struct kiln_bitmap pixels = {0};
    struct kiln_error err;
    struct kiln_decode_options options = {.luma_only = luma_only};
    if (kiln_header_read(kiln_bytes_span(file), &header, &err) != KILN_OK ||
        test_try_decode(kiln_bytes_span(file), &header, &options, &pixels, &err) != KILN_OK)
        pixels.pixels = NULL;
    kiln_header_destroy(&header);
    return pixels;
}

static bool is_written(enum kiln_format format)
{
    return kiln_codec_get(format) && kiln_codec_get(format)->encode;
}

static struct kiln_bitmap writable_noise(enum kiln_format format, struct kiln_shape shape)
{
    struct kiln_error err;
    assert_int_equal(kiln_codec_get(format)->writable_shape(shape, &shape, &err), KILN_OK);
    return test_noise(shape, shape.width);
}

static void test_lossless_formats_return_every_shape(void **state)
{
    (void)state;
    const enum kiln_format formats[] = {KILN_FORMAT_PNG, KILN_FORMAT_TIFF, KILN_FORMAT_NPY};
    uint64_t seed = 1;
    for (uint32_t round = 0; round < 3 * 16 * 4; round++) {
        enum kiln_format format = formats[round % 3];
        if (!is_written(format))
            continue;
        uint32_t max_side = round < 3 * 16 ? 1 : 40;
        struct kiln_shape shape = {.channels = 1 + round / 3 % 4, .depth = round / 12 % 4};
        shape.width = 1 + test_random(&seed) % max_side;
        shape.height = 1 + test_random(&seed) % max_side;
        struct kiln_bitmap pixels = writable_noise(format, shape);
        struct kiln_bytes file = encode(format, &pixels, (struct kiln_encode_options){0});
        struct kiln_bitmap decoded = decode(&file, false);
        assert_non_null(decoded.pixels);
        test_assert_same_pixels(&decoded, &pixels);
        kiln_bitmap_destroy(&decoded);
        kiln_bytes_free(&file);
        kiln_bitmap_destroy(&pixels);
    }
}

static void fill_padding(const struct kiln_bitmap *pixels, uint8_t value)
{
    size_t row_bytes = kiln_row_bytes(pixels->shape);
    for (uint32_t y = 0; y < pixels->shape.height; y++)
        memset(kiln_bitmap_row(pixels, y) + row_bytes, value,
               kiln_stride_bytes(pixels->shape) - row_bytes);
}

static void test_a_file_is_appended_and_holds_no_padding(void **state)
{
    (void)state;
    for (uint32_t round = 0; round < 2 * KILN_FORMAT_COUNT; round++) {
        enum kiln_format format = round / 2;
        if (!is_written(format))
            continue;
        struct kiln_encode_options options = {.quality = 90};
        struct kiln_bitmap pixels = writable_noise(
            format, (struct kiln_shape){17, 9, 3 + round % 2, round % 2 ? KILN_U16 : KILN_U8});
        fill_padding(&pixels, 0);
        struct kiln_bytes files = encode(format, &pixels, options);
        size_t size = files.size;
        fill_padding(&pixels, UINT8_MAX);
        struct kiln_error err;
        assert_int_equal(kiln_codec_get(format)->encode(&pixels, &options, &files, &err), KILN_OK);
        assert_int_equal(files.size, 2 * size);
        assert_memory_equal(files.data, files.data + size, size);
        kiln_bytes_free(&files);
        kiln_bitmap_destroy(&pixels);
    }
}

/* A file that is cut anywhere is refused, or has lost nothing but what follows its pixels. */
static void test_no_cut_makes_pixels_up(void **state)
{
    (void)state;
    for (enum kiln_format format = 0; format < KILN_FORMAT_COUNT; format++) {
        if (!is_written(format))
            continue;
        struct kiln_bitmap pixels = writable_noise(format, (struct kiln_shape){17, 9, 3, KILN_U8});
        struct kiln_bytes file =
            encode(format, &pixels, (struct kiln_encode_options){.quality = 70});
        struct kiln_bitmap whole = decode(&file, false);
        assert_non_null(whole.pixels);
        while (--file.size > 0) {
            struct kiln_bitmap cut = decode(&file, false);
            if (cut.pixels)
                test_assert_same_pixels(&cut, &whole);
            kiln_bitmap_destroy(&cut);
        }
        kiln_bitmap_destroy(&whole);
        kiln_bytes_free(&file);
        kiln_bitmap_destroy(&pixels);
    }
}

/* Luma is coded apart from chroma, so its plane is the same whatever the subsampling. */
static void test_luma_is_the_stored_plane(void **state)
{
    (void)state;
    struct kiln_bitmap pixels = test_noise((struct kiln_shape){33, 17, 3, KILN_U8}, 1);
    struct kiln_bitmap lumas[KILN_SUBSAMPLING_444 + 1];
    size_t smaller_size = 0;
    for (size_t i = 0; i < KILN_COUNT(lumas); i++) {
        struct kiln_bytes file =
            encode(KILN_FORMAT_JPEG, &pixels,
                   (struct kiln_encode_options){.quality = 100, .subsampling = i});
        assert_true(file.size > smaller_size);
        smaller_size = file.size;
        lumas[i] = decode(&file, true);
        assert_int_equal(lumas[i].shape.channels, 1);
        test_assert_same_pixels(&lumas[i], &lumas[0]);
        kiln_bytes_free(&file);
    }
    const uint8_t *rgb = pixels.pixels;
    assert_float_equal(test_sample(&lumas[0], 0, 0, 0),
                       0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2], 1.5);
    for (size_t i = 0; i < KILN_COUNT(lumas); i++)
        kiln_bitmap_destroy(&lumas[i]);
    kiln_bitmap_destroy(&pixels);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(test_lossless_formats_return_every_shape),
        cmocka_unit_test(test_a_file_is_appended_and_holds_no_padding),
        cmocka_unit_test(test_no_cut_makes_pixels_up),
        cmocka_unit_test(test_luma_is_the_stored_plane),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
