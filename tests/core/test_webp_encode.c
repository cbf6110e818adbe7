/* libwebp must decode the WebP encoder's files to the very planes that its kernels rebuilt. */
#include "support/support.h"

#ifdef KILN_HAVE_WEBP

#include <math.h>
#include <webp/decode.h>

#include "core/codecs/calls.h"
#include "core/codecs/webp/device_encode.h"
#include "core/codecs/webp/webp.h"

enum webp_content {
    SCENE,        /* slopes, edges at every angle and some grain, which call for every mode */
    NOISE,        /* the longest partitions */
    HARSH_NOISE,  /* every sample 0 or 255: the largest levels */
    FLAT,         /* skipped macroblocks */
    CHECKERBOARD, /* of whole macroblocks in pure colours: the largest levels of Y2 */
    CONTENT_COUNT,
};

struct encoded {
    struct kiln_bytes file;
    const struct kiln_webp_encoding *encoding; /* these two last until the stream's reset */
    const uint8_t *rebuilt;
};

static uint8_t paint(enum webp_content content, uint32_t x, uint32_t y, uint32_t channel,
                     uint8_t noise)
{
    uint32_t across = x % 96;
    uint32_t down = y % 96;
    switch (content) {
    case SCENE:
        if ((x / 48 + y / 48) % 3 == 2)
            return (uint8_t)(40 + across + down / (channel + 1));
        return (uint8_t)((across * across + down * down) / 300 % 2 * 120 + 30 * channel +
                         noise / 32);
    case HARSH_NOISE:
        return noise < 128 ? 0 : 255;
    case FLAT:
        return (uint8_t)(200 - 70 * channel);
    case CHECKERBOARD:
        return (x / 16 + y / 16 + (channel == 2 && y / 16 % 2)) % 2 ? 255 : 0;
    default:
        return noise;
    }
}

static struct kiln_bitmap draw(uint32_t width, uint32_t height, uint32_t channels,
                               enum webp_content content)
{
    struct kiln_bitmap bitmap =
        test_noise((struct kiln_shape){width, height, channels, KILN_U8}, 7);
    for (uint32_t y = 0; y < height; y++) {
        uint8_t *sample = kiln_bitmap_row(&bitmap, y);
        for (uint32_t x = 0; x < width; x++)
            for (uint32_t channel = 0; channel < channels; channel++, sample++)
                *sample = paint(content, x, y, channel, *sample);
    }
    return bitmap;
}

static struct encoded encode_as(struct kiln_stream *stream, const struct kiln_bitmap *picture,
                                int quality, struct kiln_webp_params params)
{
    const struct kiln_device_coder *coder = &kiln_webp_device_coder;
    struct kiln_webp_encoding *encoding =
        kiln_webp_enqueue(stream, kiln_image_upload(stream, picture),
                          &(struct kiln_encode_options){.quality = quality}, params);
    struct encoded encoded = {.encoding = encoding};
    do
        test_wait(stream);
    while (coder->collect(stream, encoding, &encoded.file) == KILN_COLLECT_WAIT_AGAIN);
    struct kiln_error err;
    if (coder->finish(encoding, &kiln_direct_codec_calls, &encoded.file, &err) != KILN_OK)
        fail_msg("%s", err.detail);
    return encoded;
}

static struct encoded encode(struct kiln_stream *stream, const struct kiln_bitmap *picture,
                             int quality)
{
    return encode_as(stream, picture, quality, kiln_vp8_plan_frame(picture->shape, quality));
}

static void release(struct kiln_stream *stream, struct encoded *encoded)
{
    kiln_bytes_free(&encoded->file);
    kiln_stream_reset(stream);
}

/* A plane is 16 or 8 samples across a macroblock, from its block `first` on. */
static void compare_plane(const struct encoded *encoded, const uint8_t *plane, int stride,
                          uint32_t side, uint32_t first)
{
    const struct kiln_webp_params *params = &encoded->encoding->params;
    uint32_t width = (uint32_t)kiln_div_up(params->shape.width, 16 / side);
    uint32_t height = (uint32_t)kiln_div_up(params->shape.height, 16 / side);
    uint32_t shift = side == 16 ? 4 : 3;
    for (uint32_t y = 0; y < height; y++) {
        for (uint32_t x = 0; x < width; x++) {
            size_t macroblock = (size_t)(y >> shift) * params->columns + (x >> shift);
            uint32_t block = first + (y & (side - 1)) / 4 * (side / 4) + (x & (side - 1)) / 4;
            uint8_t own =
                encoded
                    ->rebuilt[macroblock * KILN_WEBP_PIXEL_BYTES + 16 * block + y % 4 * 4 + x % 4];
            if (own != plane[(size_t)y * stride + x])
                fail_msg("%ux%u at quality %d: block %u differs at (%u, %u).", params->shape.width,
                         params->shape.height, encoded->encoding->options.quality, block, x, y);
        }
    }
}

static void compare_with_libwebp(struct kiln_stream *stream, struct encoded *encoded)
{
    const struct kiln_webp_params *params = &encoded->encoding->params;
    encoded->rebuilt =
        kiln_stream_download(stream, encoded->encoding->pixels, 0,
                             (uint64_t)params->columns * params->rows * KILN_WEBP_PIXEL_BYTES);
    WebPDecoderConfig config;
    assert_true(WebPInitDecoderConfig(&config));
    config.options.bypass_filtering = true;
    config.output.colorspace = MODE_YUV;
    assert_int_equal(WebPDecode(encoded->file.data, encoded->file.size, &config), VP8_STATUS_OK);
    assert_int_equal(config.output.width, params->shape.width);
    assert_int_equal(config.output.height, params->shape.height);
    test_wait(stream);
    const WebPYUVABuffer *planes = &config.output.u.YUVA;
    compare_plane(encoded, planes->y, planes->y_stride, 16, 0);
    compare_plane(encoded, planes->u, planes->u_stride, 8, 16);
    compare_plane(encoded, planes->v, planes->v_stride, 8, 20);
    WebPFreeDecBuffer(&config.output);
}

static void check(struct kiln_stream *stream, uint32_t width, uint32_t height,
                  enum webp_content content, int quality)
{
    struct kiln_bitmap picture = draw(width, height, 3, content);
    struct encoded encoded = encode(stream, &picture, quality);
    compare_with_libwebp(stream, &encoded);
    release(stream, &encoded);
    kiln_bitmap_destroy(&picture);
}

static void every_small_size_decodes_exactly(void **state)
{
    static const uint32_t sizes[][2] = {{1, 1},   {17, 18}, {2, 3},   {16, 16},  {15, 33},
                                        {1, 130}, {130, 1}, {33, 65}, {150, 131}};
    struct test_device *test = test_device_with_kernels(state);
    for (size_t i = 0; i < (test_small_inputs() ? 1 : KILN_COUNT(sizes)); i++)
        check(test->stream, sizes[i][0], sizes[i][1], SCENE, 80);
}

static void every_quality_decodes_exactly(void **state)
{
    struct test_device *test = test_device_with_kernels(state);
    if (test_small_inputs())
        skip();
    for (int quality = 1; quality <= 100; quality++)
        check(test->stream, 24, 20, (enum webp_content)(quality % CONTENT_COUNT), quality);
    for (enum webp_content content = 0; content < CONTENT_COUNT; content++) {
        check(test->stream, 64, 48, content, 1);
        check(test->stream, 64, 48, content, 100);
    }
}

static void the_longest_sides_decode_exactly(void **state)
{
    struct test_device *test = test_device_with_kernels(state);
    if (test_small_inputs())
        skip();
    check(test->stream, 16383, 2, SCENE, 60);
    check(test->stream, 2, 16383, SCENE, 60);
}

/* It has several slices, and chunks that take several windows. */
static void a_large_picture_decodes_exactly(void **state)
{
    struct test_device *test = test_device_with_kernels(state);
    if (test_small_inputs() || !(test->device->is_gpu || test_long_run()))
        skip();
    check(test->stream, 2100, 1100, SCENE, 88);
    check(test->stream, 2100, 1100, NOISE, 95);
}

static void the_largest_picture_fits_its_first_partition(void **state)
{
    struct test_device *test = test_device_with_kernels(state);
    if (test_small_inputs() || !test->device->is_gpu || !test_long_run())
        skip();
    check(test->stream, 16383, 16383, SCENE, 50);
}

static void every_mode_is_chosen_somewhere(void **state)
{
    struct test_device *test = test_device_with_kernels(state);
    if (test_small_inputs())
        skip();
    struct kiln_bitmap picture = draw(192, 192, 3, SCENE);
    struct encoded encoded = encode(test->stream, &picture, 50);
    uint32_t luma = 0;
    uint32_t chroma = 0;
    uint32_t blocks = 0;
    const size_t count = 12 * 12;
    const struct kiln_webp_macroblock *first =
        kiln_stream_download(test->stream, encoded.encoding->macroblocks, 0, count * sizeof *first);
    test_wait(test->stream);
    for (const struct kiln_webp_macroblock *at = first; at < first + count; at++) {
        luma |= 1U << at->luma_mode;
        chroma |= 1U << at->chroma_mode;
        for (size_t i = 0; at->luma_mode == KILN_VP8_SPLIT && i < KILN_COUNT(at->block_modes); i++)
            blocks |= 1U << at->block_modes[i];
    }
    assert_true(luma >> KILN_VP8_SPLIT && luma != 1U << KILN_VP8_SPLIT);
    assert_int_equal(chroma, (1 << KILN_VP8_WHOLE_MODES) - 1);
    assert_int_equal(blocks, (1 << KILN_VP8_MODES) - 1);
    compare_with_libwebp(test->stream, &encoded);
    release(test->stream, &encoded);
    kiln_bitmap_destroy(&picture);
}

/* The header is the first chunk, so the start of the second is its length. */
static double mode_bytes_of_each(struct kiln_stream *stream, const struct encoded *encoded)
{
    const struct kiln_webp_encoding *encoding = encoded->encoding;
    const uint64_t *start = kiln_stream_download(
        stream, encoding->scratch,
        sizeof(struct kiln_webp_scratch) + KILN_VP8_LEAST_RANGE * sizeof(uint32_t), sizeof *start);
    test_wait(stream);
    uint64_t bits = (encoding->output->ends[KILN_VP8_MODE_PARTITION] >> 8) - (*start >> 8);
    return (double)bits / 8 / (encoding->params.columns * encoding->params.rows);
}

/* A small picture is given the share of each macroblock in a large one. */
static void modes_keep_to_their_share_of_the_first_partition(void **state)
{
    static const uint32_t sides[] = {16383, 8000, 512};
    struct test_device *test = test_device_with_kernels(state);
    if (test_small_inputs())
        skip();
    struct kiln_bitmap picture = draw(512, 64, 3, SCENE);
    for (size_t i = 0; i < KILN_COUNT(sides); i++) {
        struct kiln_webp_params large =
            kiln_vp8_plan_frame((struct kiln_shape){sides[i], sides[i]}, 30);
        struct kiln_webp_params params = kiln_vp8_plan_frame(picture.shape, 30);
        params.has_flags = large.has_flags;
        params.mode_allowance = large.mode_allowance;
        struct encoded encoded = encode_as(test->stream, &picture, 30, params);
        double bytes = mode_bytes_of_each(test->stream, &encoded);
        assert_true(bytes * large.columns * large.rows < KILN_VP8_MAX_FIRST_PARTITION_BYTES);
        assert_true(sides[i] > 512 || bytes > 2.5); /* with which the others would overflow */
        compare_with_libwebp(test->stream, &encoded);
        release(test->stream, &encoded);
    }
    kiln_bitmap_destroy(&picture);
}

static void a_second_try_gives_the_same_file(void **state)
{
    struct test_device *test = test_device_with_kernels(state);
    struct kiln_bitmap picture = draw(20, 9, 3, SCENE);
    struct kiln_webp_params params = kiln_vp8_plan_frame(picture.shape, 70);
    struct encoded first = encode_as(test->stream, &picture, 70, params);
    params.level_words = 5;
    struct encoded second = encode_as(test->stream, &picture, 70, params);
    assert_true(second.encoding->is_second_try && !first.encoding->is_second_try);
    assert_int_equal(first.file.size, second.file.size);
    assert_memory_equal(first.file.data, second.file.data, first.file.size);
    kiln_bytes_free(&first.file);
    release(test->stream, &second);
    kiln_bitmap_destroy(&picture);
}

static double psnr_db(const struct kiln_bitmap *picture, const struct kiln_bytes *file)
{
    uint8_t *decoded = WebPDecodeRGB(file->data, file->size, NULL, NULL);
    assert_non_null(decoded);
    size_t row_bytes = (size_t)3 * picture->shape.width;
    double squares = 0;
    for (uint32_t y = 0; y < picture->shape.height; y++)
        for (size_t i = 0; i < row_bytes; i++)
            squares += pow(kiln_bitmap_row(picture, y)[i] - decoded[y * row_bytes + i], 2);
    WebPFree(decoded);
    return 10 * log10(255.0 * 255 * (double)(row_bytes * picture->shape.height) / squares);
}

struct look {
    double psnr_db;
    double bytes;
};

static struct look look_of_libwebp(const struct kiln_bitmap *picture, int quality)
{
    struct kiln_bytes file = {0};
    struct kiln_encode_options options = {.quality = quality};
    struct kiln_error err;
    assert_int_equal(kiln_webp_encode(picture, &options, &file, &err), KILN_OK);
    struct look look = {psnr_db(picture, &file), (double)file.size};
    kiln_bytes_free(&file);
    return look;
}

/* tests/bench/looks.py compares them by a better measure, on photos. */
static void a_quality_is_about_as_faithful_and_as_large_as_libwebps(void **state)
{
    static const int qualities[] = {20, 60, 88};
    struct test_device *test = test_device_with_kernels(state);
    if (test_small_inputs())
        skip();
    struct kiln_bitmap picture = draw(144, 96, 3, SCENE);
    for (size_t i = 0; i < KILN_COUNT(qualities); i++) {
        struct encoded encoded = encode(test->stream, &picture, qualities[i]);
        struct look own = {psnr_db(&picture, &encoded.file), (double)encoded.file.size};
        struct look theirs = look_of_libwebp(&picture, qualities[i]);
        double lead_db = own.psnr_db - theirs.psnr_db;
        for (int quality = qualities[i] - 2; quality > 0 && theirs.psnr_db > own.psnr_db;
             quality -= 2)
            theirs = look_of_libwebp(&picture, quality);
        if (fabs(lead_db) > 3 || own.bytes > 1.1 * theirs.bytes)
            fail_msg("Quality %d: %+.1f dB. Where libwebp is no better, %.0f bytes against %.0f.",
                     qualities[i], lead_db, own.bytes, theirs.bytes);
        release(test->stream, &encoded);
    }
    kiln_bitmap_destroy(&picture);
}

static void alpha_is_exact_and_invisible_colours_cost_nothing(void **state)
{
    struct test_device *test = test_device_with_kernels(state);
    uint32_t width = 21;
    uint32_t height = 10;
    struct encoded encoded[2];
    struct kiln_bitmap pictures[2];
    for (uint32_t i = 0; i < 2; i++) {
        pictures[i] = draw(width, height, 4, SCENE);
        for (uint32_t y = 0; y < height; y++)
            for (uint32_t at = 4 * y; at < 4 * (y + 6); at++)
                kiln_bitmap_row(&pictures[i], y)[at] = at % 4 == 3 ? 0 : (uint8_t)(i * at * 77);
        encoded[i] = encode(test->stream, &pictures[i], 70);
    }
    assert_int_equal(encoded[0].file.size, encoded[1].file.size);
    assert_memory_equal(encoded[0].file.data, encoded[1].file.data, encoded[0].file.size);
    uint8_t *decoded = WebPDecodeRGBA(encoded[0].file.data, encoded[0].file.size, NULL, NULL);
    assert_non_null(decoded);
    for (uint32_t i = 0; i < width * height; i++)
        assert_int_equal(decoded[4 * i + 3], test_sample(&pictures[0], i % width, i / width, 3));
    WebPFree(decoded);
    compare_with_libwebp(test->stream, &encoded[0]);
    for (uint32_t i = 0; i < 2; i++) {
        release(test->stream, &encoded[i]);
        kiln_bitmap_destroy(&pictures[i]);
    }
}

static void noise_keeps_to_the_plan(void **state)
{
    static const int qualities[] = {1, 30, 60, 80, 90, 100};
    struct test_device *test = test_device_with_kernels(state);
    if (test_small_inputs())
        skip();
    for (size_t i = 0; i < 2 * KILN_COUNT(qualities); i++) {
        struct kiln_bitmap picture = draw(96, 80, 3, i % 2 ? HARSH_NOISE : NOISE);
        struct kiln_encode_options options = {.quality = qualities[i / 2]};
        kiln_device_context_trim(test->context);
        uint64_t before = kiln_device_context_stats(test->context).device_bytes;
        struct encoded encoded = encode(test->stream, &picture, options.quality);
        uint64_t taken = kiln_device_context_stats(test->context).device_bytes - before;
        struct kiln_device_encode_cost cost =
            kiln_webp_device_coder.encode_cost(picture.shape, &options);
        uint64_t beside = kiln_shape_bytes(picture.shape) + sizeof(struct kiln_webp_tables);
        assert_in_range(taken, cost.scratch_bytes,
                        cost.scratch_bytes + cost.download_bytes + beside);
        assert_in_range(encoded.file.size, 1,
                        kiln_webp_encode_cost(picture.shape, &options).file_bytes);
        release(test->stream, &encoded);
        kiln_bitmap_destroy(&picture);
    }
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(every_small_size_decodes_exactly),
        cmocka_unit_test(every_quality_decodes_exactly),
        cmocka_unit_test(the_longest_sides_decode_exactly),
        cmocka_unit_test(a_large_picture_decodes_exactly),
        cmocka_unit_test(the_largest_picture_fits_its_first_partition),
        cmocka_unit_test(every_mode_is_chosen_somewhere),
        cmocka_unit_test(modes_keep_to_their_share_of_the_first_partition),
        cmocka_unit_test(a_second_try_gives_the_same_file),
        cmocka_unit_test(a_quality_is_about_as_faithful_and_as_large_as_libwebps),
        cmocka_unit_test(alpha_is_exact_and_invisible_colours_cost_nothing),
        cmocka_unit_test(noise_keeps_to_the_plan),
    };
    return test_run_on_devices("webp_encode", cases, KILN_COUNT(cases));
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
    return cmocka_run_group_tests_name("webp_encode", cases, NULL, NULL);
}

#endif
