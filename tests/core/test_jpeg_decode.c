/* Valid files: the kernels must take them, trust them, and give libjpeg-turbo's pixels. */
#include "support/jpeg_files.h"

static void assert_decodes(struct kiln_stream *stream, struct test_jpeg recipe, bool luma_only)
{
    struct kiln_bytes file = test_jpeg_make(recipe);
    enum test_jpeg_outcome outcome = test_jpeg_decode(stream, kiln_bytes_span(&file), luma_only);
    kiln_bytes_free(&file);
    if (outcome != TEST_JPEG_TRUSTED)
        fail_msg("%s: %ux%u, sampling %d, tables %d, content %d, quality %d, restart %u, seed %llu",
                 outcome == TEST_JPEG_DECLINED ? "declined" : "doubted", recipe.width,
                 recipe.height, recipe.sampling, recipe.tables, recipe.content, recipe.quality,
                 recipe.restart_mcus, (unsigned long long)recipe.seed);
}

static void skip_if_small(void)
{
    if (test_small_inputs())
        skip();
}

/* Upsampling has cases of its own for narrow pictures, and at each edge of a block and an MCU. */
static void small_sizes(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    static const uint32_t sides[] = {1, 4, 5, 17, 2, 3, 6, 7, 8, 9, 15, 16, 18, 31, 32, 33};
    size_t count = test_small_inputs() ? 4 : KILN_COUNT(sides);
    for (int sampling = TEST_JPEG_GRAY; sampling <= TEST_JPEG_444; sampling++) {
        for (size_t i = 0; i < count * count; i += test_small_inputs() ? 5 : 1) {
            struct test_jpeg recipe = {.width = sides[i % count],
                                       .height = sides[i / count],
                                       .sampling = sampling,
                                       .content = TEST_JPEG_NOISE,
                                       .quality = 90,
                                       .seed = i};
            assert_decodes(stream, recipe, false);
        }
    }
}

static void random_files(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    uint32_t count = test_small_inputs() ? 8 : test_long_run() ? 5000 : 250;
    uint64_t seed = 1;
    for (uint32_t i = 0; i < count; i++)
        assert_decodes(stream, test_jpeg_random(test_small_inputs() ? 40 : 300, &seed), i % 4 == 3);
}

/* With intervals that are none, shorter than a slice, and longer than a group. */
static void scans_of_several_groups(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    if (test_small_inputs()) {
        struct test_jpeg recipe = {256, 160, TEST_JPEG_GRAY, .content = TEST_JPEG_NOISE,
                                   .quality = 90};
        assert_decodes(stream, recipe, false);
        return;
    }
    static const uint32_t restarts[] = {0, 1, 41, 1500};
    for (uint32_t i = 0; i < TEST_JPEG_TABLES_COUNT * KILN_COUNT(restarts); i++) {
        struct test_jpeg recipe = {.width = 1203,
                                   .height = 901,
                                   .sampling = i % TEST_JPEG_SAMPLING_COUNT,
                                   .tables = i % TEST_JPEG_TABLES_COUNT,
                                   .quality = 85,
                                   .restart_mcus = restarts[i / TEST_JPEG_TABLES_COUNT]};
        assert_decodes(stream, recipe, i % 3 == 2);
    }
}

/* Blocks with no end-of-block symbol fall into step slowly, and these have the widest values. */
static void noise_at_extreme_qualities(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    for (uint32_t i = 0; i < (test_small_inputs() ? 2 : 16); i++) {
        struct test_jpeg recipe = {.width = test_small_inputs() ? 32 : 512,
                                   .height = test_small_inputs() ? 32 : 384,
                                   .quality = i % 2 ? 1 : 100,
                                   .content = i / 2 % 2 ? TEST_JPEG_NOISE : TEST_JPEG_HARSH_NOISE,
                                   .sampling = (1 + i / 4) % 4};
        assert_decodes(stream, recipe, false);
    }
}

/* Nothing in a flat region brings a wrong state into step, least of all with one-bit codes. */
static void flat_pictures(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    skip_if_small();
    for (uint32_t i = 0; i < 12; i++) {
        struct test_jpeg recipe = {.width = 3000,
                                   .height = 2000,
                                   .sampling = i % 4,
                                   .tables = i / 4 % 2 ? TEST_JPEG_OPTIMISED : TEST_JPEG_STANDARD,
                                   .content = TEST_JPEG_FRAMED + i % 3,
                                   .quality = 90};
        assert_decodes(stream, recipe, true);
    }
}

/* These stay out of step, so the true state has to be passed from slice to slice. */
static void stubborn_scans(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    skip_if_small();
    struct test_jpeg checks = {640, 480, TEST_JPEG_420, TEST_JPEG_OPTIMISED, TEST_JPEG_CHECKS, 50};
    assert_decodes(stream, checks, false);
    struct test_jpeg noise = {512, 384, TEST_JPEG_420, TEST_JPEG_OPTIMISED, TEST_JPEG_NOISE, 100};
    assert_decodes(stream, noise, false);
}

/* Here each group settles at once, but in the wrong state. Small enough for an emulator. */
static void an_open_seam_is_stitched(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    if (test_small_inputs() && !test_long_run())
        skip();
    struct test_jpeg checks = {640, 400, TEST_JPEG_420, TEST_JPEG_OPTIMISED, TEST_JPEG_CHECKS, 85};
    assert_decodes(stream, checks, true);
}

static void long_stubborn_scans_are_given_up(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    if (test_small_inputs() || !test_long_run())
        skip();
    struct kiln_bytes file = test_jpeg_make(
        (struct test_jpeg){6144, 4096, TEST_JPEG_420, TEST_JPEG_OPTIMISED, TEST_JPEG_CHECKS, 50});
    assert_int_equal(test_jpeg_decode(stream, kiln_bytes_span(&file), false), TEST_JPEG_DOUBTED);
    kiln_bytes_free(&file);
}

static void longest_sides(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    skip_if_small();
    assert_decodes(stream, (struct test_jpeg){65500, 3, TEST_JPEG_420, .quality = 75}, false);
    assert_decodes(stream, (struct test_jpeg){3, 65500, TEST_JPEG_420, .quality = 75}, false);
}

/* More groups than the stitching kernel has threads. */
static void very_many_slices(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    skip_if_small();
    struct test_jpeg recipe = {2048, 2048, .quality = 50, .restart_mcus = 1};
    assert_decodes(stream, recipe, false);
}

static void hundreds_of_megapixels(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    if (test_small_inputs() || !test_long_run())
        skip();
    struct test_jpeg recipe = {20000, 12801, TEST_JPEG_420, .quality = 85};
    assert_decodes(stream, recipe, false);
    recipe.content = TEST_JPEG_WHITE;
    assert_decodes(stream, recipe, false);
}

static void assert_file_outcome(struct kiln_stream *stream, const char *path,
                                enum test_jpeg_outcome expected)
{
    struct kiln_bytes file = test_read_image_file(path);
    enum test_jpeg_outcome outcome = test_jpeg_decode(stream, kiln_bytes_span(&file), false);
    kiln_bytes_free(&file);
    if (outcome != expected)
        fail_msg("%s: outcome %d, expected %d", path, outcome, expected);
}

static void photos(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    skip_if_small();
    static const char *const paths[] = {
        "bench/dunes.jpg",
        "bench/flowers.jpg",
        "bench/leaf.jpg",
        "bench/road.jpg",
        "bench/street.jpg",
        "bench/ultrahdr.jpg",
        "formats/adobe_rgb.jpg",
        "formats/orientation/Landscape_6.jpg",
        "formats/sampling_422_odd_width.jpg",
        "photos/cannon_444.jpg",
        "photos/city_progressive.jpg",
        "photos/crane.jpg",
        "photos/dunes_21mp.jpg",
        "photos/flowers_gray.jpg",
        "photos/flowers_restart.jpg",
        "photos/leaf_phone_8mp.jpg",
        "photos/road_1080p.jpg",
        "photos/street_lamp_422.jpg",
        "photos/ultrahdr_8mp.jpg",
    };
    for (size_t i = 0; i < KILN_COUNT(paths); i++)
        assert_file_outcome(stream, paths[i], TEST_JPEG_TRUSTED);
}

static void other_kinds_of_jpeg_are_declined(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    static const char *const paths[] = {
        "formats/arithmetic.jpg",   "formats/cmyk.jpg",
        "formats/jpeg_12bit.jpg",   "formats/non_interleaved.jpg",
        "formats/sampling_411.jpg", "formats/sampling_440.jpg",
        "formats/ycck.jpg",
    };
    for (size_t i = 0; i < KILN_COUNT(paths); i++)
        assert_file_outcome(stream, paths[i], TEST_JPEG_DECLINED);
}

static void the_cpu_declines(void **state)
{
    struct test_device *on = *state;
    struct kiln_bytes file = test_jpeg_make((struct test_jpeg){16, 16, .quality = 75});
    assert_int_equal(test_jpeg_decode(on->cpu_stream, kiln_bytes_span(&file), false),
                     TEST_JPEG_DECLINED);
    kiln_bytes_free(&file);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(small_sizes),
        cmocka_unit_test(random_files),
        cmocka_unit_test(scans_of_several_groups),
        cmocka_unit_test(noise_at_extreme_qualities),
        cmocka_unit_test(flat_pictures),
        cmocka_unit_test(stubborn_scans),
        cmocka_unit_test(an_open_seam_is_stitched),
        cmocka_unit_test(long_stubborn_scans_are_given_up),
        cmocka_unit_test(longest_sides),
        cmocka_unit_test(very_many_slices),
        cmocka_unit_test(hundreds_of_megapixels),
        cmocka_unit_test(photos),
        cmocka_unit_test(other_kinds_of_jpeg_are_declined),
        cmocka_unit_test(the_cpu_declines),
    };
    return test_run_on_devices("jpeg_decode", cases, KILN_COUNT(cases));
}
