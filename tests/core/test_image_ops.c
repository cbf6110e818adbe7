/* The image operations and the histogram on each device against the CPU, at sizes small enough for
 * an emulator. tests/http has the independent references. */
#include <math.h>
#include <stdio.h>

#include "kernels/common/sample.h"
#include "kernels/pyramid/pyramid.h"
#include "support/jobs.h"

#define LAYOUTS (KILN_MAX_CHANNELS * KILN_DEPTH_COUNT)

static struct kiln_shape layout(uint32_t index, uint32_t width, uint32_t height)
{
    return (struct kiln_shape){width, height, 1 + index % KILN_MAX_CHANNELS,
                               index / KILN_MAX_CHANNELS % KILN_DEPTH_COUNT};
}

/* Floats get the values on which devices are most likely to disagree. */
static struct kiln_bytes noise_file(struct kiln_shape shape)
{
    static const float awkward[] = {NAN, INFINITY, -INFINITY, -0.0F, 1e-42F, 3e38F};
    uint64_t seed = shape.width + 1000 * shape.height;
    struct kiln_bitmap bitmap = test_noise(shape, seed);
    for (uint32_t y = 0; shape.depth == KILN_F32 && y < shape.height; y += 3)
        kiln_sample_store(kiln_bitmap_row(&bitmap, y),
                          test_random(&seed) % (shape.width * shape.channels), KILN_F32,
                          awkward[test_random(&seed) % KILN_COUNT(awkward)]);
    struct kiln_bytes file = test_encode(&bitmap, KILN_FORMAT_NPY);
    kiln_bitmap_destroy(&bitmap);
    return file;
}

static void compare_file(void **state, struct kiln_recipe recipe, const struct kiln_bytes *image)
{
    recipe.parts[KILN_PART_IMAGE] = kiln_bytes_span(image);
    recipe.format = KILN_FORMAT_NPY;
    struct kiln_bytes reply = test_run_like_cpu(*state, &recipe);
    kiln_bytes_free(&reply);
}

/* `part` is given noise of `part_shape`, unless that is empty. */
static void compare_with_part(void **state, struct kiln_recipe recipe, struct kiln_shape shape,
                              enum kiln_part part, struct kiln_shape part_shape)
{
    struct kiln_bytes image = noise_file(shape);
    struct kiln_bytes other = part_shape.width ? noise_file(part_shape) : (struct kiln_bytes){0};
    recipe.parts[part] = kiln_bytes_span(&other);
    compare_file(state, recipe, &image);
    kiln_bytes_free(&other);
    kiln_bytes_free(&image);
}

static void compare(void **state, const char *steps, struct kiln_shape shape)
{
    compare_with_part(state, (struct kiln_recipe){.steps = steps}, shape, KILN_PART_MASK,
                      (struct kiln_shape){0});
}

/* Takes the steps in turn, through every layout at random sizes. */
static void compare_layouts(void **state, const char *const *steps, size_t count)
{
    uint32_t largest = test_small_inputs() ? 9 : 150;
    uint32_t rounds = test_small_inputs() ? LAYOUTS : 2 * LAYOUTS * count;
    uint64_t seed = count;
    for (uint32_t i = 0; i < rounds; i++) {
        uint32_t width = 1 + test_random(&seed) % largest;
        uint32_t height = 1 + test_random(&seed) % largest;
        compare(state, steps[(i + i / LAYOUTS) % count], layout(i, width, height));
    }
    compare(state, steps[0], (struct kiln_shape){1, 1, 3, KILN_U8});
}

static void pyramids_match_the_cpu(void **state)
{
    static const char *const steps[] = {"pyr_down", "pyr_up", "pyr_up | pyr_down levels=2"};
    compare_layouts(state, steps, KILN_COUNT(steps));
}

static void odd_pyramid_sizes_match_at_the_ends_of_tiles(void **state)
{
    char steps[64];
    for (uint32_t i = 0; i < (test_small_inputs() ? KILN_MAX_CHANNELS : LAYOUTS); i++) {
        uint32_t height = test_small_inputs() ? 2 : 16;
        struct kiln_shape pixel = layout(i, 1, 1);
        uint32_t width = 2 * kiln_pyramid_down_samples(pixel.channels) / pixel.channels;
        (void)snprintf(steps, sizeof steps, "pyr_down width=%u height=%u", width / 2 + 1,
                       height / 2 + 1);
        compare(state, steps, layout(i, width, height));
        height = test_small_inputs() ? 2 : 14;
        width = KILN_PYRAMID_UP_BYTES / 2 / kiln_pixel_bytes(pixel);
        (void)snprintf(steps, sizeof steps, "pyr_up width=%u height=%u", 2 * width + 1,
                       2 * height + 1 - i % 3);
        compare(state, steps, layout(i, width, height));
    }
}

/* A GPU's groups take more rows each as the image grows. */
static void tall_pyramids_match_the_cpu(void **state)
{
    if (test_small_inputs())
        skip();
    char steps[64];
    for (uint32_t i = 0; i < LAYOUTS; i++) {
        uint32_t height = 8200 + 1301 * i;
        (void)snprintf(steps, sizeof steps, "pyr_up height=%u", 2 * height + 1 - i % 3);
        compare(state, steps, layout(i, 2, height));
        compare(state, "pyr_down", layout(i, 3, 33000 + 1001 * i));
    }
}

/* Samples of 0 and 1 leave pixels with no opacity, and means at or just under a half. There the
 * last bit of a quotient decides, and GPUs divide in their own way. */
static void pyramids_of_faint_pixels_match_the_cpu(void **state)
{
    uint32_t side = test_small_inputs() ? 5 : 200;
    for (uint32_t i = 1; i < LAYOUTS - KILN_MAX_CHANNELS; i += 2) {
        struct kiln_shape shape = layout(i, side, side);
        struct kiln_bitmap bitmap = test_noise(shape, i);
        uint64_t seed = i;
        for (uint32_t y = 0; y < side; y++)
            for (uint32_t x = 0; x < side * shape.channels; x++)
                kiln_bits_store(kiln_bitmap_row(&bitmap, y), x, shape.depth,
                                test_random(&seed) % (2 + y % 50 / 40 * 30) == 0);
        struct kiln_bytes file = test_encode(&bitmap, KILN_FORMAT_NPY);
        compare_file(state, (struct kiln_recipe){.steps = "pyr_down"}, &file);
        compare_file(state, (struct kiln_recipe){.steps = "pyr_up"}, &file);
        kiln_bytes_free(&file);
        kiln_bitmap_destroy(&bitmap);
    }
}

static void rows_of_many_tiles_match_the_cpu(void **state)
{
    static const char *const steps[] = {"flip axis=both", "pyr_down", "pyr_up"};
    uint64_t seed = 5;
    for (uint32_t i = 0; i < (test_small_inputs() ? 3 : 6 * LAYOUTS); i++) {
        uint32_t width = 490 + test_random(&seed) % (test_small_inputs() ? 9 : 600);
        uint32_t height = 1 + test_random(&seed) % (test_small_inputs() ? 2 : 40);
        compare(state, steps[i % 3], layout(i / 3, width, height));
    }
}

static void filters_match_the_cpu(void **state)
{
    static const char *const steps[] = {"blur sigma=0.6", "sharpen amount=2", "blur sigma=2.5"};
    compare_layouts(state, steps, KILN_COUNT(steps));
    compare(state, "blur sigma=0.3", (struct kiln_shape){345, 1, 3, KILN_U8});
    if (!test_small_inputs())
        compare(state, "blur sigma=50", (struct kiln_shape){700, 5, 4, KILN_U16});
}

static void warps_match_the_cpu(void **state)
{
    static const char *const steps[] = {
        "rotate angle=33",
        "warp matrix=1.1,0.2,-1,-0.1,0.9,2,0.002,-0.001,1",
        "warp matrix=1,0,0,0,1,0,0.25,0,1", /* the horizon crosses the result, on a pixel */
        "warp matrix=0.6,0.2,3,-0.1,0.7,2 filter=cubic border=mirror",
        "undistort camera=9,8,4,3 distortion=0.3,0.1,0.01,0.02 filter=nearest border=wrap",
    };
    compare_layouts(state, steps, KILN_COUNT(steps));
}

static void curves_match_the_cpu(void **state)
{
    static const char *const steps[] = {"equalize", "threshold", "threshold value=0.5"};
    compare_layouts(state, steps, KILN_COUNT(steps));
}

static void histograms_match_the_cpu(void **state)
{
    static const char *const steps[] = {"histogram", "histogram bins=7 min=0.25 max=200",
                                        "histogram bins=1400"};
    compare_layouts(state, steps, KILN_COUNT(steps));
    for (uint32_t i = 0; i < LAYOUTS; i += 5)
        compare_with_part(state, (struct kiln_recipe){.steps = "histogram bins=9"}, layout(i, 7, 5),
                          KILN_PART_MASK, layout(LAYOUTS - 1 - i, 7, 5));
    compare_with_part(state, (struct kiln_recipe){.steps = "histogram bins=40", .draw = true},
                      layout(2, 9, 9), KILN_PART_MASK, (struct kiln_shape){0});
}

static void placeholders_match_the_cpu(void **state)
{
    static const char *const steps[] = {"placeholder"};
    compare_layouts(state, steps, KILN_COUNT(steps));
    compare(state, steps[0], (struct kiln_shape){67, 1, 2, KILN_U8});
    compare(state, steps[0], (struct kiln_shape){1, 67, 2, KILN_U8});
}

static void smart_crops_match_the_cpu(void **state)
{
    static const char *const steps[] = {"resize width=3 height=2 fit=cover gravity=smart",
                                        "crop width=1 height=1 gravity=smart"};
    compare_layouts(state, steps, KILN_COUNT(steps));
}

static void overlays_match_the_cpu(void **state)
{
    char steps[64];
    for (int i = 0; i < LAYOUTS; i++) {
        (void)snprintf(steps, sizeof steps, "overlay x=%d y=%d opacity=0.8 %s", i - 4, i % 5 - 2,
                       i % 3 ? "" : "tile margin=1 scale=0.3");
        compare_with_part(state, (struct kiln_recipe){.steps = steps}, layout(i, 13, 5),
                          KILN_PART_OVERLAY, layout(7 * i + 3, 6, 4));
    }
}

/* The CPU has loops of its own for bytes and for layers without alpha, and works in runs. */
static void wide_overlays_of_every_channel_count_match_the_cpu(void **state)
{
    for (uint32_t i = 0; i < (test_small_inputs() ? 1 : KILN_MAX_CHANNELS * LAYOUTS); i++) {
        struct kiln_shape base = layout(i / KILN_MAX_CHANNELS, 530, 2);
        struct kiln_shape layer = {513, 2, 1 + i % KILN_MAX_CHANNELS, base.depth};
        compare_with_part(state, (struct kiln_recipe){.steps = "overlay x=3 opacity=0.7"}, base,
                          KILN_PART_OVERLAY, layer);
    }
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(pyramids_match_the_cpu),
        cmocka_unit_test(odd_pyramid_sizes_match_at_the_ends_of_tiles),
        cmocka_unit_test(tall_pyramids_match_the_cpu),
        cmocka_unit_test(pyramids_of_faint_pixels_match_the_cpu),
        cmocka_unit_test(rows_of_many_tiles_match_the_cpu),
        cmocka_unit_test(filters_match_the_cpu),
        cmocka_unit_test(warps_match_the_cpu),
        cmocka_unit_test(curves_match_the_cpu),
        cmocka_unit_test(histograms_match_the_cpu),
        cmocka_unit_test(placeholders_match_the_cpu),
        cmocka_unit_test(smart_crops_match_the_cpu),
        cmocka_unit_test(overlays_match_the_cpu),
        cmocka_unit_test(wide_overlays_of_every_channel_count_match_the_cpu),
    };
    return test_run_on_devices("image operations", cases, KILN_COUNT(cases));
}
