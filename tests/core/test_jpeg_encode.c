/* The CPU's JPEG encoder must agree with an independent reference, and the kernels must write the
 * very file that it does. */
#include "core/codecs/jpeg/cpu.h"
#include "core/codecs/jpeg/device_encode.h"
#include "support/jobs.h"
#include "support/jpeg_reference.h"
#include "support/support.h"

struct layout {
    const char *name;
    uint32_t channels;
    enum kiln_subsampling subsampling;
};

static const struct layout layouts[] = {
    {"4:2:0", 3, KILN_SUBSAMPLING_420},
    {"4:2:2", 3, KILN_SUBSAMPLING_422},
    {"4:4:4", 3, KILN_SUBSAMPLING_444},
    {"grey", 1, KILN_SUBSAMPLING_420},
};

enum content {
    NOISE,
    HARSH_NOISE,  /* every sample 0 or 255: the longest scans */
    FLAT,         /* an end of block and nothing else */
    GRADIENT,     /* a few low frequencies */
    CHECKERBOARD, /* of whole blocks in pure colours: the largest DC differences */
    STRIPES,      /* the largest AC coefficient */
    FINE_RIPPLE,  /* only the highest frequencies: long runs, and no end of block */
    CONTENT_COUNT,
};

struct scene {
    uint32_t width;
    uint32_t height;
    enum content content;
    int quality;
    struct kiln_span icc;
    bool progressive;
};

static uint8_t paint(enum content content, uint32_t x, uint32_t y, uint32_t channel, uint8_t noise)
{
    static const int last_cosine[8] = {2, -6, 8, -10, 10, -8, 6, -2};
    switch (content) {
    case HARSH_NOISE:
        return noise < 128 ? 0 : 255;
    case FLAT:
        return (uint8_t)(200 - 70 * channel);
    case GRADIENT:
        return (uint8_t)(x * (channel + 1) + y * (3 - channel));
    case CHECKERBOARD:
        return (x / 8 + y / 8 + (channel == 2 && y / 8 % 2)) % 2 ? 255 : 0;
    case STRIPES:
        return (x + 1) / 2 % 2 ? 255 : 0;
    case FINE_RIPPLE:
        return (uint8_t)(128 + last_cosine[x % 8] * last_cosine[y % 8]);
    default:
        return noise;
    }
}

/* The rows' padding gets noise, which must not show. */
static struct kiln_bitmap draw(const struct scene *scene, uint32_t channels)
{
    struct kiln_shape shape = {scene->width, scene->height, channels, KILN_U8};
    uint64_t seed = (uint64_t)scene->width << 32 | scene->height << 8 | (uint32_t)scene->quality;
    struct kiln_bitmap bitmap = test_noise(shape, seed);
    for (uint32_t y = 0; y < shape.height; y++) {
        uint8_t *row = kiln_bitmap_row(&bitmap, y);
        for (uint32_t i = 0; i < kiln_stride_bytes(shape); i++)
            row[i] = i < shape.width * channels
                         ? paint(scene->content, i / channels, y, i % channels, row[i])
                         : (uint8_t)test_random(&seed);
    }
    return bitmap;
}

/* Appends the file to `out`, and returns how many waits that took. */
static unsigned encode_with_kernels(struct test_device *test, const struct kiln_bitmap *bitmap,
                                    const struct kiln_encode_options *options,
                                    struct kiln_bytes *out)
{
    uint64_t launches_before = kiln_device_context_stats(test->context).launches;
    void *encoding =
        kiln_jpeg_device_encode(test->stream, kiln_image_upload(test->stream, bitmap), options);
    test_wait(test->stream);
    assert_non_null(encoding);

    unsigned waits = 1;
    if (kiln_jpeg_device_encode_collect(test->stream, encoding, out) == KILN_COLLECT_WAIT_AGAIN) {
        test_wait(test->stream);
        waits++;
        assert_int_equal(kiln_jpeg_device_encode_collect(test->stream, encoding, out),
                         KILN_COLLECT_COMPLETE);
    }
    assert_false(out->failed);
    assert_int_equal(kiln_device_context_stats(test->context).launches - launches_before,
                     1 + waits);
    kiln_stream_reset(test->stream);
    return waits;
}

/* Returns how many waits the kernels took, or 0 on the CPU. */
static unsigned check_bitmap(struct test_device *test, const struct kiln_bitmap *bitmap,
                             const struct kiln_encode_options *options, const char *label)
{
    /* Both must append to what is there. */
    struct kiln_bytes expected = {0};
    struct kiln_bytes actual = {0};
    kiln_bytes_printf(&expected, "%s", label);
    kiln_bytes_printf(&actual, "%s", label);

    struct kiln_error err;
    assert_int_equal(kiln_codec_get(KILN_FORMAT_JPEG)->encode(bitmap, options, &expected, &err),
                     KILN_OK);
    if (!test->device->runs_gpu_kernels) {
        test_jpeg_check_file(kiln_span_after(kiln_bytes_span(&expected), strlen(label)), bitmap,
                             options);
        kiln_bytes_free(&expected);
        kiln_bytes_free(&actual);
        return 0;
    }
    unsigned waits = encode_with_kernels(test, bitmap, options, &actual);

    size_t same = 0;
    while (same < KILN_MIN(actual.size, expected.size) && actual.data[same] == expected.data[same])
        same++;
    if (same != actual.size || same != expected.size)
        fail_msg("%s, %ux%u, quality %d: %zu bytes for %zu, of which the first %zu agree", label,
                 bitmap->shape.width, bitmap->shape.height, options->quality, actual.size,
                 expected.size, same);
    kiln_bytes_free(&expected);
    kiln_bytes_free(&actual);
    return waits;
}

static unsigned check_scene(struct test_device *test, struct scene scene,
                            const struct layout *layout)
{
    struct kiln_bitmap bitmap = draw(&scene, layout->channels);
    const struct kiln_encode_options options = {
        .quality = scene.quality,
        .subsampling = layout->subsampling,
        .icc = scene.icc,
        .progressive = scene.progressive,
    };
    unsigned waits = check_bitmap(test, &bitmap, &options, layout->name);
    kiln_bitmap_destroy(&bitmap);
    return waits;
}

static void check_every_layout(struct test_device *test, struct scene scene)
{
    for (size_t i = 0; i < KILN_COUNT(layouts); i++)
        check_scene(test, scene, &layouts[i]);
}

/* Every place that an edge can have in a block and in an MCU. */
static void test_edges(void **state)
{
    struct test_device *test = *state;
    uint32_t last = test_small_inputs() ? 1 : 17;
    for (uint32_t height = 1; height <= last; height++) {
        for (uint32_t width = 1; width <= last; width++)
            check_every_layout(test, (struct scene){width, height, NOISE, 95});
    }
    check_every_layout(test, (struct scene){17, 18, NOISE, 95});
}

static void test_every_quality(void **state)
{
    struct test_device *test = *state;
    uint32_t side = test_small_inputs() ? 8 : 72;
    for (int quality = 1; quality <= 100; quality += test_small_inputs() ? 99 : 1)
        check_every_layout(test, (struct scene){side, side, HARSH_NOISE, quality});
}

static void test_contents(void **state)
{
    struct test_device *test = *state;
    for (enum content content = 0; content < CONTENT_COUNT; content++) {
        if (test_small_inputs()) {
            check_scene(test, (struct scene){16, 16, content, 100}, &layouts[2]);
            continue;
        }
        check_every_layout(test, (struct scene){203, 117, content, 100});
        check_every_layout(test, (struct scene){203, 117, content, 40});
    }
}

/* Tiles start anywhere in a row of MCUs, after dummy blocks too. */
static void test_random_sizes(void **state)
{
    struct test_device *test = *state;
    if (test_small_inputs()) {
        check_scene(test, (struct scene){113, 33, GRADIENT, 85}, &layouts[0]);
        return;
    }
    uint64_t seed = 1;
    for (int i = 0; i < 40; i++) {
        struct scene scene = {0};
        scene.width = 1 + test_random(&seed) % 400;
        scene.height = 1 + test_random(&seed) % 300;
        scene.content = test_random(&seed) % CONTENT_COUNT;
        scene.quality = (int)(1 + test_random(&seed) % 100);
        check_every_layout(test, scene);
    }
}

/* A group takes several tiles of about 128 blocks once there are over 2 for each compute unit. */
static void test_groups_with_several_tiles(void **state)
{
    struct test_device *test = test_device_with_kernels(state);
    if (test_small_inputs()) {
        check_scene(test, (struct scene){1025, 16, GRADIENT, 50}, &layouts[3]);
        return;
    }
    check_every_layout(test, (struct scene){2051, 19 * test->device->compute_units, NOISE, 60});
}

/* The CPU transforms the rest of the image again, from the middle of a row of MCUs. */
static void test_more_symbols_than_are_kept(void **state)
{
    struct test_device *test = *state;
    if (test_small_inputs())
        skip();
    uint32_t rows = KILN_JPEG_KEPT_TOKENS / 3 / 1100 + 50;
    check_scene(test, (struct scene){1100, rows, HARSH_NOISE, 100}, &layouts[2]);
}

/* Faint noise, with a few loud blocks whose symbols are too rare for codes of 16 bits. */
static void test_codes_that_must_be_shortened(void **state)
{
    struct test_device *test = *state;
    if (test_small_inputs())
        skip();
    struct kiln_bitmap bitmap = test_noise((struct kiln_shape){1024, 512, 1, KILN_U8}, 3);
    for (uint32_t y = 0; y < bitmap.shape.height; y++) {
        uint8_t *row = kiln_bitmap_row(&bitmap, y);
        for (uint32_t x = 0; x < bitmap.shape.width; x++)
            row[x] >>= KILN_MIN((y / 8 * 128 + x / 8 + 1) / 2, 6);
    }
    check_bitmap(test, &bitmap, &(struct kiln_encode_options){.quality = 100}, "fading noise");
    kiln_bitmap_destroy(&bitmap);
}

static void test_progressive_has_the_same_coefficients(void **state)
{
    struct test_device *test = *state;
    if (test->device->runs_gpu_kernels)
        skip();
    for (uint32_t side = 1; side < 300; side = 2 * side + 7) {
        check_every_layout(test, (struct scene){side, 41, NOISE, 85, .progressive = true});
        check_every_layout(test, (struct scene){24, side, STRIPES, 100, .progressive = true});
    }
}

static void test_longest_sides(void **state)
{
    struct test_device *test = *state;
    if (test_small_inputs())
        skip();
    check_every_layout(test, (struct scene){65500, 1, NOISE, 85});
    check_every_layout(test, (struct scene){1, 65500, NOISE, 85});
}

static void test_scan_beyond_32_bits(void **state)
{
    struct test_device *test = test_device_with_kernels(state);
    if (!test_long_run() || test_small_inputs())
        skip();
    /* This takes over 32 bits a pixel. */
    check_scene(test, (struct scene){12000, 11500, HARSH_NOISE, 100}, &layouts[2]);
}

static void test_only_long_scans_wait_twice(void **state)
{
    struct test_device *test = test_device_with_kernels(state);
    uint32_t side = test_small_inputs() ? 48 : 320;
    for (size_t i = 0; i < KILN_COUNT(layouts); i++) {
        if (test_small_inputs() && layouts[i].subsampling != KILN_SUBSAMPLING_444)
            continue; /* the others' small scans fit in the first download's margin */
        struct scene noise = {side, side, HARSH_NOISE, 100};
        struct scene gradient = {side, side / 4, GRADIENT, 100};
        assert_int_equal(check_scene(test, noise, &layouts[i]), 2);
        assert_int_equal(check_scene(test, gradient, &layouts[i]), 1);
    }
}

/* Around the size at which a profile needs a second segment. */
static void test_profiles(void **state)
{
    struct test_device *test = *state;
    static const size_t sizes[] = {536, 65519, 65520, 200000};
    struct kiln_bitmap profile = test_noise((struct kiln_shape){200000, 1, 1, KILN_U8}, 5);
    for (size_t i = 0; i < KILN_COUNT(sizes); i++)
        check_scene(test, (struct scene){8, 8, FLAT, 85, {profile.pixels, sizes[i]}}, &layouts[i]);
    kiln_bitmap_destroy(&profile);
}

static struct kiln_bitmap read_photo(const char *path)
{
    struct kiln_bytes file = test_read_image_file(path);
    struct kiln_bitmap bitmap = test_decode(kiln_bytes_span(&file));
    kiln_bytes_free(&file);
    return bitmap;
}

/* Photos also show that the first download is large enough. */
static void test_photos(void **state)
{
    static const char *const paths[] = {
        "photos/cannon_444.jpg",      "photos/city_progressive.jpg", "photos/crane.jpg",
        "photos/flowers_gray.jpg",    "photos/flowers_restart.jpg",  "photos/road_1080p.jpg",
        "photos/street_lamp_422.jpg", "photos/leaf_phone_8mp.jpg",   "photos/ultrahdr_8mp.jpg",
        "photos/dunes_21mp.jpg",
    };
    struct test_device *test = *state;
    if (test_small_inputs())
        skip();
    /* The reference is slow, and the larger photos come last. */
    bool has_kernels = test->device->runs_gpu_kernels;
    for (size_t i = 0; i < (has_kernels || test_long_run() ? KILN_COUNT(paths) : 3); i++) {
        struct kiln_bitmap photo = read_photo(paths[i]);
        const struct kiln_encode_options options = {.quality = 85,
                                                    .subsampling = layouts[i % 3].subsampling};
        assert_int_equal(check_bitmap(test, &photo, &options, paths[i]), has_kernels);
        kiln_bitmap_destroy(&photo);
    }
}

static bool is_taken(struct kiln_stream *stream, struct kiln_shape shape,
                     struct kiln_encode_options options)
{
    struct kiln_bitmap bitmap = test_noise(shape, 1);
    bool taken = kiln_jpeg_device_encode(stream, kiln_image_upload(stream, &bitmap), &options);
    test_wait(stream);
    kiln_stream_reset(stream);
    kiln_bitmap_destroy(&bitmap);
    return taken;
}

static void test_declines_what_it_cannot_write(void **state)
{
    struct test_device *test = *state;
    const struct kiln_shape rgb = {4, 4, 3, KILN_U8};
    const struct kiln_encode_options usual = {.quality = 85};
    assert_int_equal(is_taken(test->stream, rgb, usual), test->device->runs_gpu_kernels);

    static const struct kiln_shape shapes[] = {
        {4, 4, 2, KILN_U8},     {4, 4, 4, KILN_U8},     {4, 4, 3, KILN_U16},
        {65501, 1, 1, KILN_U8}, {1, 65501, 1, KILN_U8},
    };
    for (size_t i = 0; i < KILN_COUNT(shapes); i++)
        assert_false(is_taken(test->stream, shapes[i], usual));

    const struct kiln_encode_options options[] = {
        {.quality = 0},
        {.quality = 101},
        {.quality = 85, .icc = {(const uint8_t *)"", 16 * KILN_MIB}},
        {.quality = 85, .exif = {(const uint8_t *)"", 65528}},
        {.quality = 85, .progressive = true},
    };
    for (size_t i = 0; i < KILN_COUNT(options); i++)
        assert_false(is_taken(test->stream, rgb, options[i]));
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(test_edges),
        cmocka_unit_test(test_every_quality),
        cmocka_unit_test(test_contents),
        cmocka_unit_test(test_random_sizes),
        cmocka_unit_test(test_groups_with_several_tiles),
        cmocka_unit_test(test_more_symbols_than_are_kept),
        cmocka_unit_test(test_codes_that_must_be_shortened),
        cmocka_unit_test(test_progressive_has_the_same_coefficients),
        cmocka_unit_test(test_longest_sides),
        cmocka_unit_test(test_scan_beyond_32_bits),
        cmocka_unit_test(test_only_long_scans_wait_twice),
        cmocka_unit_test(test_profiles),
        cmocka_unit_test(test_photos),
        cmocka_unit_test(test_declines_what_it_cannot_write),
    };
    return test_run_on_devices("jpeg_encode", cases, KILN_COUNT(cases));
}
