/* Kiln's own ways through JPEG and PNG must take ordinary files, since falling back to the library
 * would hide their faults, and give the library's pixels. tests/fuzz has the damaged files. */
#include <dlfcn.h>
#include <png.h>

#include "core/codecs/jpeg/cpu.h"
#include "core/codecs/jpeg/cpu_hook.h"
#include "core/codecs/png/png.h"
#include "support/decoding.h"
#include "support/jpeg_scans.h"

static void assert_jpeg_is_taken(struct kiln_span file, uint32_t halvings, bool luma_only)
{
    struct kiln_header header;
    struct kiln_error err;
    assert_int_equal(kiln_header_read(file, &header, &err), KILN_OK);
    struct kiln_shape shape = {(uint32_t)kiln_div_up(header.shape.width, 1U << halvings),
                               (uint32_t)kiln_div_up(header.shape.height, 1U << halvings),
                               luma_only ? 1 : header.shape.channels, KILN_U8};
    kiln_header_destroy(&header);

    struct kiln_bitmap pixels[2];
    for (enum kiln_jpeg_entropy entropy = 0; entropy < KILN_COUNT(pixels); entropy++) {
        assert_int_equal(kiln_bitmap_create(shape, &pixels[entropy], &err), KILN_OK);
        if (kiln_jpeg_cpu_decode_with(entropy, file,
                                      &(struct kiln_decode_options){.halvings = halvings},
                                      &pixels[entropy], &err) != KILN_OK)
            fail_msg("%s", err.detail);
    }
    test_assert_same_pixels(&pixels[KILN_JPEG_ENTROPY_KILN], &pixels[KILN_JPEG_ENTROPY_LIBJPEG]);
    kiln_bitmap_destroy(&pixels[0]);
    kiln_bitmap_destroy(&pixels[1]);
}

static void assert_every_script_is_taken(struct test_jpeg recipe, uint32_t halvings, bool luma_only)
{
    struct kiln_bytes baseline = test_jpeg_make(recipe);
    assert_jpeg_is_taken(kiln_bytes_span(&baseline), halvings, luma_only);
    for (enum test_jpeg_script script = 0; script < TEST_JPEG_SCRIPT_COUNT; script++) {
        struct test_jpeg_scans scans = {script, .restart_mcus = recipe.restart_mcus};
        struct kiln_bytes file = test_jpeg_recode(kiln_bytes_span(&baseline), scans);
        assert_jpeg_is_taken(kiln_bytes_span(&file), halvings, luma_only);
        kiln_bytes_free(&file);
    }
    kiln_bytes_free(&baseline);
}

static void test_random_jpegs(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (uint32_t i = 0; i < (test_long_run() ? 5000 : 100); i++)
        assert_every_script_is_taken(test_jpeg_random(100, &seed), i % 3 ? 0 : i % 4, i % 5 == 0);
}

/* Scans and restart intervals of several windows, with the widest values and the fullest blocks. */
static void test_dense_jpegs(void **state)
{
    (void)state;
    for (uint32_t restart_mcus = 0; restart_mcus <= 150; restart_mcus += 150)
        assert_every_script_is_taken((struct test_jpeg){256, 200, TEST_JPEG_420, TEST_JPEG_STANDARD,
                                                        TEST_JPEG_HARSH_NOISE, 100, restart_mcus},
                                     0, false);
}

/* A symbol ends at most 32,767 blocks. */
static void test_the_longest_runs_of_blocks(void **state)
{
    (void)state;
    struct test_jpeg recipe = {2048, 1100, .content = TEST_JPEG_WHITE, .quality = 90};
    assert_every_script_is_taken(recipe, 3, false);
}

/* Valid, but only libjpeg's entropy decoder takes it. */
static enum kiln_status decode_fill_bytes(enum kiln_jpeg_entropy entropy)
{
    struct kiln_bytes plain =
        test_jpeg_make((struct test_jpeg){32, 8, TEST_JPEG_GRAY, .quality = 90, .restart_mcus = 1});
    const uint8_t *restart = memmem(plain.data, plain.size, "\xFF\xD0", 2);
    assert_non_null(restart);
    size_t offset = (size_t)(restart - plain.data);
    struct kiln_bytes filled = {0};
    kiln_bytes_append(&filled, plain.data, offset + 1);
    kiln_bytes_append(&filled, restart, plain.size - offset);

    struct kiln_span file = kiln_bytes_span(&filled);
    struct kiln_bitmap pixels = test_noise((struct kiln_shape){32, 8, 1, KILN_U8}, 0);
    struct kiln_error err;
    assert_int_equal(kiln_jpeg_cpu_decode(file, &(struct kiln_decode_options){0}, &pixels, &err),
                     KILN_OK);
    enum kiln_status status =
        kiln_jpeg_cpu_decode_with(entropy, file, &(struct kiln_decode_options){0}, &pixels, &err);
    kiln_bitmap_destroy(&pixels);
    kiln_bytes_free(&filled);
    kiln_bytes_free(&plain);
    return status;
}

/* Fails with a libjpeg that cannot be hooked, where the cases above would prove nothing. */
static void test_only_libjpeg_takes_fill_bytes(void **state)
{
    (void)state;
    assert_int_equal(decode_fill_bytes(KILN_JPEG_ENTROPY_KILN), KILN_INVALID_IMAGE);
    assert_int_equal(decode_fill_bytes(KILN_JPEG_ENTROPY_LIBJPEG), KILN_OK);
}

static bool has_other_layout;
static void (*kiln_monitor)(j_common_ptr jpeg);

/* Shows Kiln the two methods in the other order, and requires that it leaves them alone. */
static void monitor_other_layout(j_common_ptr common)
{
    j_decompress_ptr jpeg = (j_decompress_ptr)common;
    struct jpeg_entropy_decoder *entropy = jpeg->entropy;
    void *const *real = (void *const *)entropy;
    void *swapped[] = {real[1], real[0]};
    jpeg->entropy = (struct jpeg_entropy_decoder *)swapped;
    kiln_monitor(common);
    jpeg->entropy = entropy;
    assert_true(swapped[0] == real[1] && swapped[1] == real[0]);
}

/* Stands in front of the library's function, through which Kiln tries the hook. */
jvirt_barray_ptr *jpeg_read_coefficients(j_decompress_ptr jpeg)
{
    if (has_other_layout) {
        kiln_monitor = jpeg->progress->progress_monitor;
        jpeg->progress->progress_monitor = monitor_other_layout;
    }
    jvirt_barray_ptr *(*real)(j_decompress_ptr) = dlsym(RTLD_NEXT, __func__);
    return real(jpeg);
}

static void test_a_libjpeg_with_another_layout_keeps_its_scans(void **state)
{
    (void)state;
    assert_true(kiln_jpeg_hook_works());
    has_other_layout = true;
    assert_false(kiln_jpeg_hook_works());
    assert_int_equal(decode_fill_bytes(KILN_JPEG_ENTROPY_KILN), KILN_OK);
    has_other_layout = false;
}

static void append_png_bytes(png_structp png, uint8_t *data, size_t size)
{
    kiln_bytes_append(png_get_io_ptr(png), data, size);
}

/* In many small chunks, after an ancillary one. */
static struct kiln_bytes write_png(const struct kiln_bitmap *pixels, int filters)
{
    struct kiln_shape shape = pixels->shape;
    struct kiln_bytes file = {0};
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    assert_non_null(info);
    png_set_write_fn(png, &file, append_png_bytes, NULL);
    png_set_compression_buffer_size(png, 500);
    png_set_filter(png, PNG_FILTER_TYPE_BASE, filters);
    png_set_IHDR(png, info, shape.width, shape.height, shape.depth == KILN_U8 ? 8 : 16,
                 kiln_png_color_type(shape), PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_BASE,
                 PNG_FILTER_TYPE_BASE);
    png_set_pHYs(png, info, 1, 1, PNG_RESOLUTION_UNKNOWN);
    png_write_info(png, info);
    png_set_swap(png);
    for (uint32_t y = 0; y < shape.height; y++)
        png_write_row(png, kiln_bitmap_row(pixels, y));
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
    return file;
}

/* Without pixels if the file is declined. */
static struct kiln_bitmap decode_plain_png(const struct kiln_bytes *file)
{
    struct kiln_header header;
    struct kiln_bitmap pixels;
    struct kiln_error err;
    assert_int_equal(kiln_header_read(kiln_bytes_span(file), &header, &err), KILN_OK);
    assert_int_equal(test_decode_target(&header, header.shape, &pixels, &err), KILN_OK);
    if (!kiln_png_decode_plain(kiln_bytes_span(file), &pixels))
        kiln_bitmap_destroy(&pixels);
    kiln_header_destroy(&header);
    return pixels;
}

static void test_every_png_filter_and_pixel_size(void **state)
{
    (void)state;
    static const int filters[] = {PNG_FILTER_NONE, PNG_FILTER_SUB,   PNG_FILTER_UP,
                                  PNG_FILTER_AVG,  PNG_FILTER_PAETH, PNG_ALL_FILTERS};
    static const uint32_t sizes[][2] = {{1, 1}, {1, 70}, {37, 5}, {64, 40}}; /* the last unpadded */
    for (uint32_t i = 0; i < KILN_COUNT(sizes) * 8 * KILN_COUNT(filters) * 2; i++) {
        const uint32_t *size = sizes[i % 4];
        struct kiln_shape shape = {size[0], size[1], 1 + i / 4 % 4,
                                   i / 16 % 2 ? KILN_U16 : KILN_U8};
        struct kiln_bitmap pixels = test_noise(shape, i);
        for (size_t at = 0; i / 32 % 2 && at < kiln_shape_bytes(shape); at++)
            pixels.pixels[at] &= 7; /* for many ties between Paeth's three choices */
        struct kiln_bytes file = write_png(&pixels, filters[i / 64]);
        struct kiln_bitmap decoded = decode_plain_png(&file);
        assert_non_null(decoded.pixels);
        test_assert_same_pixels(&decoded, &pixels);
        kiln_bitmap_destroy(&decoded);
        kiln_bytes_free(&file);
        kiln_bitmap_destroy(&pixels);
    }
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(test_random_jpegs),
        cmocka_unit_test(test_dense_jpegs),
        cmocka_unit_test(test_the_longest_runs_of_blocks),
        cmocka_unit_test(test_only_libjpeg_takes_fill_bytes),
        cmocka_unit_test(test_a_libjpeg_with_another_layout_keeps_its_scans),
        cmocka_unit_test(test_every_png_filter_and_pixel_size),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
