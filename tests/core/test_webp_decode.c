/* What Kiln's parser and kernels make of a lossy WebP must be what libwebp makes of it. */
#include "support/support.h"

#ifdef KILN_HAVE_WEBP

#include <string.h>
#include <webp/encode.h>

#include "core/codecs/calls.h"
#include "core/codecs/vp8_rebuild.h"
#include "core/codecs/webp/device_encode.h"
#include "core/codecs/webp/webp.h"

enum {
    FRAME_OFFSET = 30
}; /* of the first partition, in a plain file */

/* Slopes, rings and grain, which call for every mode. */
static struct kiln_bitmap draw(uint32_t width, uint32_t height, uint32_t grain)
{
    struct kiln_bitmap scene = test_noise((struct kiln_shape){width, height, 3, KILN_U8}, width);
    for (uint32_t y = 0; y < height; y++) {
        uint8_t *row = scene.pixels + kiln_row_offset(scene.shape, y);
        for (uint32_t i = 0; i < 3 * width; i++) {
            uint32_t across = i / 3 % 96;
            uint32_t down = y % 96;
            uint32_t rings = (across * across + down * down) / 300 % 2 * 120 + i % 3 * 30;
            bool is_slope = (i / 3 / 32 + y / 32) % 3 == 1;
            row[i] = (uint8_t)(is_slope ? 40 + across + down / (i % 3 + 1)
                                        : rings + (row[i] >> (8 - grain)));
        }
    }
    return scene;
}

static struct kiln_bytes encode(uint32_t width, uint32_t height, uint64_t *seed)
{
    WebPConfig config;
    WebPPicture picture;
    assert_true(WebPConfigInit(&config) && WebPPictureInit(&picture));
    config.quality = (float)(test_random(seed) % 101);
    config.method = (int)(test_random(seed) % 7);
    config.segments = (int)(1 + test_random(seed) % 4);
    config.sns_strength = (int)(test_random(seed) % 101);
    config.filter_strength = (int)(test_random(seed) % 6 * 20);
    config.filter_sharpness = (int)(test_random(seed) % 8);
    config.filter_type = test_random(seed) % 3 > 0;
    config.partitions = (int)(test_random(seed) % 4);
    struct kiln_bitmap scene = draw(width, height, test_random(seed) % 7);
    WebPMemoryWriter writer;
    WebPMemoryWriterInit(&writer);
    picture.width = (int)width;
    picture.height = (int)height;
    picture.writer = WebPMemoryWrite;
    picture.custom_ptr = &writer;
    assert_true(WebPPictureImportRGB(&picture, scene.pixels, (int)kiln_stride_bytes(scene.shape)));
    assert_true(WebPEncode(&config, &picture));
    struct kiln_bytes file = {0};
    kiln_bytes_append(&file, writer.mem, writer.size);
    WebPMemoryWriterClear(&writer);
    WebPPictureFree(&picture);
    kiln_bitmap_destroy(&scene);
    return file;
}

static struct kiln_stream *kernel_stream(void **state)
{
    struct test_device *device = *state;
    if (!kiln_codec_on_device(kiln_codec_get(KILN_FORMAT_WEBP), device->stream))
        skip();
    return device->stream;
}

static void assert_same_planes(struct kiln_stream *stream, const struct kiln_yuv_picture *parsed,
                               const struct kiln_yuv_picture *expected)
{
    struct kiln_vp8_params size = kiln_vp8_params_of(parsed->shape);
    struct kiln_buffer *buffer =
        kiln_vp8_rebuild(stream, parsed->shape, parsed->block.pixels, parsed->format.parsed_bytes);
    const uint8_t *planes = kiln_stream_download(stream, buffer, 0, kiln_vp8_plane_offset(size, 3));
    test_wait(stream);
    for (enum kiln_yuv_plane i = 0; i < KILN_YUV_ALPHA; i++) {
        struct kiln_bitmap plane = kiln_yuv_plane_of(expected, i);
        size_t stride = (size_t)size.columns * kiln_vp8_side(i);
        for (uint32_t y = 0; y < plane.shape.height; y++)
            assert_memory_equal(planes + kiln_vp8_plane_offset(size, i) + y * stride,
                                plane.pixels + kiln_row_offset(plane.shape, y), plane.shape.width);
    }
}

static void assert_same_picture(struct kiln_stream *stream, const struct kiln_yuv_picture *parsed,
                                const struct kiln_yuv_picture *expected)
{
    struct kiln_bitmap own = test_download(stream, kiln_yuv_upload(stream, parsed));
    struct kiln_bitmap libwebps = test_download(stream, kiln_yuv_upload(stream, expected));
    test_assert_same_pixels(&own, &libwebps);
    kiln_bitmap_destroy(&own);
    kiln_bitmap_destroy(&libwebps);
}

/* Gives whether the parser took the file. */
static bool compare(struct kiln_stream *stream, const struct kiln_bytes *file, uint32_t width,
                    uint32_t height, bool as_pixels)
{
    struct kiln_shape shape = {width, height, 3, KILN_U8};
    struct kiln_shape room = kiln_yuv_block_shape(4 * kiln_vp8_ample_bytes(shape) + 4096);
    struct kiln_yuv_picture own = {shape, test_noise(room, 1), .may_be_parsed = true};
    struct kiln_yuv_picture expected = {shape, test_noise(room, 2)};
    struct kiln_error err = {0};
    assert_int_equal(kiln_webp_decode_planes(kiln_bytes_span(file), &own, &err),
                     kiln_webp_decode_planes(kiln_bytes_span(file), &expected, &err));
    if (own.format.parsed_bytes > 0) {
        assert_true(kiln_yuv_is_sound(&own));
        (as_pixels ? assert_same_picture : assert_same_planes)(stream, &own, &expected);
    }
    kiln_stream_reset(stream);
    kiln_bitmap_destroy(&own.block);
    kiln_bitmap_destroy(&expected.block);
    return own.format.parsed_bytes > 0;
}

static void libwebps_files_give_its_planes(void **state)
{
    struct kiln_stream *stream = kernel_stream(state);
    uint64_t seed = 1;
    for (int i = 0; i < (test_small_inputs() ? 2 : test_long_run() ? 600 : 60); i++) {
        uint32_t width = 1 + test_random(&seed) % (test_small_inputs() ? 60 : 150);
        uint32_t height = 1 + test_random(&seed) % (test_small_inputs() ? 60 : 150);
        struct kiln_bytes file = encode(width, height, &seed);
        assert_true(compare(stream, &file, width, height, i % 5 == 4));
        kiln_bytes_free(&file);
    }
}

static void bands_and_launches_join(void **state)
{
    static const uint32_t sizes[][2] = {{33, 270}, {1, 1}, {1100, 530}, {16383, 3}, {3, 16383}};
    struct kiln_stream *stream = kernel_stream(state);
    uint64_t seed = 2;
    for (size_t i = 0; i < (test_small_inputs() ? 1 : KILN_COUNT(sizes)); i++) {
        struct kiln_bytes file = encode(sizes[i][0], sizes[i][1], &seed);
        assert_true(compare(stream, &file, sizes[i][0], sizes[i][1], false));
        kiln_bytes_free(&file);
    }
}

static void our_own_files_give_libwebps_planes(void **state)
{
    struct kiln_stream *stream = kernel_stream(state);
    if (test_small_inputs())
        skip();
    const struct kiln_device_coder *coder = &kiln_webp_device_coder;
    struct kiln_bitmap scene = draw(131, 77, 4);
    for (int quality = 1; quality <= 100; quality += 33) {
        struct kiln_encode_options options = {.quality = quality};
        void *encoding = coder->encode(stream, kiln_image_upload(stream, &scene), &options);
        struct kiln_bytes file = {0};
        do
            test_wait(stream);
        while (coder->collect(stream, encoding, &file) == KILN_COLLECT_WAIT_AGAIN);
        struct kiln_error err;
        assert_int_equal(coder->finish(encoding, &kiln_direct_codec_calls, &file, &err), KILN_OK);
        assert_true(compare(stream, &file, 131, 77, false));
        kiln_bytes_free(&file);
    }
    kiln_bitmap_destroy(&scene);
}

/* Zeros after the levels let most mutants decode to their end, with headers that no encoder writes,
 * such as those with filter deltas. */
static void lengthen(struct kiln_bytes *file)
{
    static const uint8_t zeros[2048];
    kiln_bytes_append(file, zeros, sizeof zeros);
    for (size_t at = 4; at <= 16; at += 12) {
        uint32_t bytes = (uint32_t)(file->size - at - 4);
        memcpy(file->data + at, &bytes, sizeof bytes);
    }
}

static void mutants_give_libwebps_result(void **state)
{
    struct kiln_stream *stream = kernel_stream(state);
    if (test_small_inputs())
        skip();
    uint64_t seed = 3;
    int rounds = test_long_run() ? 6000 : 300;
    int parsed = 0;
    for (int i = 0; i < rounds; i++) {
        struct kiln_bytes file = encode(45, 39, &seed);
        size_t reach = i % 2 ? 12 : file.size - FRAME_OFFSET;
        file.data[FRAME_OFFSET + test_random(&seed) % reach] ^= 1U << test_random(&seed) % 8;
        if (i % 3)
            lengthen(&file);
        parsed += compare(stream, &file, 45, 39, false);
        kiln_bytes_free(&file);
    }
    assert_in_range(parsed, rounds / 10, rounds - rounds / 10);
}

/* In buffers that are handed out with another poison than the suite's. */
static struct kiln_bitmap convert_over_other_bytes(const struct test_device *on,
                                                   const struct kiln_yuv_picture *picture)
{
    struct kiln_device_context_options options = {.device = on->device->index, .poison = 1};
    struct kiln_device_context *context = NULL;
    struct kiln_stream *stream = NULL;
    struct kiln_error err;
    assert_int_equal(kiln_device_context_create(on->driver, &options, &context, &err), KILN_OK);
    assert_int_equal(kiln_stream_create(context, &stream, &err), KILN_OK);
    struct kiln_bitmap pixels = test_download(stream, kiln_yuv_upload(stream, picture));
    kiln_device_context_destroy(&context);
    return pixels;
}

static void any_bytes_give_planes_that_depend_on_nothing_else(void **state)
{
    struct kiln_stream *stream = kernel_stream(state);
    struct kiln_shape shape = {48, 32, 3, KILN_U8};
    struct kiln_yuv_picture picture = {shape,
                                       test_noise(kiln_yuv_block_shape(4096), 4),
                                       {48, 32, 8, 0, KILN_CHROMA_420, KILN_MATRIX_WEBP,
                                        .shown = {0, 0, 48, 32}, .parsed_bytes = 1000},
                                       .may_be_parsed = true};
    struct kiln_vp8_macroblock *all =
        (void *)(picture.block.pixels + sizeof(struct kiln_vp8_frame));
    for (uint32_t i = 0; i < 6; i += 2) {
        all[i].first_level = 100 * i - 10;
        all[i].luma_mode = KILN_VP8_SPLIT;
    }
    assert_true(kiln_yuv_is_sound(&picture));
    struct kiln_bitmap one = test_download(stream, kiln_yuv_upload(stream, &picture));
    struct kiln_bitmap other = convert_over_other_bytes(*state, &picture);
    test_assert_same_pixels(&one, &other);
    kiln_stream_reset(stream);
    kiln_bitmap_destroy(&picture.block);
    kiln_bitmap_destroy(&one);
    kiln_bitmap_destroy(&other);
}

static void a_parsed_frame_must_be_wanted_and_fit(void **state)
{
    (void)state;
    struct kiln_yuv_picture sound = {{48, 32, 3, KILN_U8},
                                     {kiln_yuv_block_shape(4096)},
                                     {48, 32, 8, 0, KILN_CHROMA_420, KILN_MATRIX_WEBP,
                                      .shown = {0, 0, 48, 32}, .parsed_bytes = 4096},
                                     .may_be_parsed = true};
    assert_true(kiln_yuv_is_sound(&sound));
    struct kiln_yuv_picture unsound[] = {sound, sound, sound, sound, sound};
    unsound[0].may_be_parsed = false;
    unsound[1].format.parsed_bytes = 4097;
    unsound[2].format.parsed_bytes = kiln_vp8_levels_offset(6) - 1;
    unsound[3].format.width = 49;
    unsound[4].shape.channels = 4;
    for (size_t i = 0; i < KILN_COUNT(unsound); i++)
        assert_false(kiln_yuv_is_sound(&unsound[i]));
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(libwebps_files_give_its_planes),
        cmocka_unit_test(bands_and_launches_join),
        cmocka_unit_test(our_own_files_give_libwebps_planes),
        cmocka_unit_test(mutants_give_libwebps_result),
        cmocka_unit_test(any_bytes_give_planes_that_depend_on_nothing_else),
        cmocka_unit_test(a_parsed_frame_must_be_wanted_and_fit),
    };
    return test_run_on_devices("webp_decode", cases, KILN_COUNT(cases));
}

#else

static void this_build_has_no_webp(void **state)
{
    (void)state;
    skip();
}

int main(void)
{
    const struct CMUnitTest cases[] = {cmocka_unit_test(this_build_has_no_webp)};
    return cmocka_run_group_tests_name("webp_decode", cases, NULL, NULL);
}

#endif
