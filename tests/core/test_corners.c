/* Each device against the CPU, on inputs small enough for an emulator. The HTTP tests compare with
 * independent references. */
#include <math.h>
#include <string.h>

#include "support/jobs.h"

static struct kiln_bytes noise_file(struct kiln_shape shape, uint64_t seed)
{
    struct kiln_bitmap bitmap = test_noise(shape, seed);
    struct kiln_bytes file = test_encode(&bitmap, KILN_FORMAT_NPY);
    kiln_bitmap_destroy(&bitmap);
    return file;
}

/* Returns how many corners the reply lists. Frees the image. */
static uint32_t count_corners(void **state, const char *steps, struct kiln_bytes image,
                              struct kiln_span mask)
{
    struct kiln_recipe recipe = {
        .steps = steps,
        .parts = {[KILN_PART_IMAGE] = kiln_bytes_span(&image), [KILN_PART_MASK] = mask}};
    struct kiln_bytes reply = test_run_like_cpu(*state, &recipe);
    uint32_t count = test_occurrences(&reply, "score");
    kiln_bytes_free(&reply);
    kiln_bytes_free(&image);
    return count;
}

static uint32_t count_in_noise(void **state, const char *steps, struct kiln_shape shape)
{
    return count_corners(state, steps, noise_file(shape, shape.width), (struct kiln_span){0});
}

static void images_without_an_inside_have_no_corners(void **state)
{
    const uint32_t sizes[][2] = {{1, 1}, {2, 5}, {33, 1}};
    for (size_t i = 0; i < KILN_COUNT(sizes); i++) {
        struct kiln_shape shape = {sizes[i][0], sizes[i][1], 1, KILN_U8};
        assert_int_equal(count_in_noise(state, "corners subpixel=true", shape), 0);
    }
}

static void every_depth_and_measure_agrees(void **state)
{
    const char *const steps[KILN_DEPTH_COUNT] = {
        "corners min_distance=3", "corners min_distance=0 block_size=2 harris=true",
        "corners min_distance=4.5 block_size=6", "corners max_corners=3 subpixel=true"};
    for (uint32_t depth = 0; depth < KILN_DEPTH_COUNT; depth++) {
        struct kiln_shape shape = {33 + depth, 17, 1 + depth, depth};
        assert_in_range(count_in_noise(state, steps[depth], shape), 3, 200);
    }
}

static void a_block_larger_than_the_image_agrees(void **state)
{
    struct kiln_shape shape = {13, 9, 1, KILN_U16};
    assert_in_range(count_in_noise(state, "corners block_size=31 min_distance=1", shape), 1, 77);
}

/* With this period and block, every pixel away from the edge has the same score. */
static void a_plateau_fills_several_batches(void **state)
{
    struct kiln_bitmap bitmap = test_noise((struct kiln_shape){37, 26, 1, KILN_U8}, 1);
    for (uint32_t y = 0; y < bitmap.shape.height; y++)
        for (uint32_t x = 0; x < bitmap.shape.width; x++)
            kiln_bitmap_row(&bitmap, y)[x] = (uint8_t)(x % 3 * 50 + y % 3 * 70);
    struct kiln_bytes file = test_encode(&bitmap, KILN_FORMAT_NPY);
    kiln_bitmap_destroy(&bitmap);
    assert_in_range(count_corners(state, "corners min_distance=2", file, (struct kiln_span){0}),
                    150, 250);
}

static void a_mask_and_nan_agree(void **state)
{
    struct kiln_bitmap image = test_noise((struct kiln_shape){35, 19, 1, KILN_F32}, 2);
    struct kiln_bitmap mask = test_noise((struct kiln_shape){35, 19, 1, KILN_U8}, 3);
    ((float *)kiln_bitmap_row(&image, 4))[5] = NAN;
    ((float *)kiln_bitmap_row(&image, 12))[9] = INFINITY;
    for (uint32_t y = 0; y < mask.shape.height; y++)
        memset(kiln_bitmap_row(&mask, y) + 21, 0, 9);
    struct kiln_bytes mask_file = test_encode(&mask, KILN_FORMAT_NPY);
    assert_in_range(count_corners(state, "corners min_distance=2",
                                  test_encode(&image, KILN_FORMAT_NPY),
                                  kiln_bytes_span(&mask_file)),
                    5, 100);
    kiln_bytes_free(&mask_file);
    kiln_bitmap_destroy(&mask);
    kiln_bitmap_destroy(&image);
}

static void many_candidates_agree(void **state)
{
    if (test_small_inputs())
        skip();
    struct kiln_shape shape = {641, 479, 1, KILN_U8};
    assert_int_equal(count_in_noise(state, "corners max_corners=1500", shape), 1500);
    assert_in_range(count_in_noise(state, "corners min_distance=200", shape), 4, 16);
    assert_in_range(count_in_noise(state, "corners max_corners=99999 min_distance=2", shape), 9999,
                    99998);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(images_without_an_inside_have_no_corners),
        cmocka_unit_test(every_depth_and_measure_agrees),
        cmocka_unit_test(a_block_larger_than_the_image_agrees),
        cmocka_unit_test(a_plateau_fills_several_batches),
        cmocka_unit_test(a_mask_and_nan_agree),
        cmocka_unit_test(many_candidates_agree),
    };
    return test_run_on_devices("corners", cases, KILN_COUNT(cases));
}
