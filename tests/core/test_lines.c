/* canny and segments on tiny, odd sizes, for the memory and race checkers. The HTTP tests compare
 * them with OpenCV. */
#include <string.h>

#include "support/jobs.h"

/* Bright below a slanted border, under noise of this many levels. */
static struct kiln_bitmap slanted_scene(uint32_t width, uint32_t height, uint32_t noise_levels)
{
    struct kiln_bitmap scene = test_noise((struct kiln_shape){width, height, 1, KILN_U8}, width);
    for (uint32_t y = 0; y < height; y++) {
        uint8_t *row = kiln_bitmap_row(&scene, y);
        for (uint32_t x = 0; x < width; x++)
            row[x] = (uint8_t)(row[x] % noise_levels + (4 * y > x + height ? 150 : 0));
    }
    return scene;
}

/* Destroys the bitmap, and returns how many segments the reply has. */
static uint32_t count_segments(const struct test_device *test, const char *steps,
                               struct kiln_bitmap bitmap)
{
    struct kiln_bytes file = test_encode(&bitmap, KILN_FORMAT_NPY);
    struct kiln_bytes reply = test_run_like_cpu(
        test, &(struct kiln_recipe){
                  .steps = steps, .parts = {kiln_bytes_span(&file)}, .format = KILN_FORMAT_NPY});
    uint32_t count = test_occurrences(&reply, "x1");
    kiln_bytes_free(&reply);
    kiln_bytes_free(&file);
    kiln_bitmap_destroy(&bitmap);
    return count;
}

static void canny_matches_the_cpu(void **state)
{
    static const uint32_t sizes[][2] = {{1, 1}, {1, 19}, {16, 2}, {33, 18}, {131, 5}};
    for (size_t i = 0; i < KILN_COUNT(sizes); i++) {
        struct kiln_bitmap scene = slanted_scene(sizes[i][0], sizes[i][1], 100);
        struct kiln_bitmap edges = test_apply(*state, "canny low=40 high=500", &scene);
        assert_memory_equal(&edges.shape, &scene.shape, sizeof scene.shape);
        kiln_bitmap_destroy(&edges);
        kiln_bitmap_destroy(&scene);
    }
}

static void a_border_is_one_segment(void **state)
{
    assert_int_equal(
        count_segments(*state, "segments theta=5 threshold=40", slanted_scene(67, 33, 8)), 1);
}

static void thin_images_have_their_one_line(void **state)
{
    static const struct kiln_shape shapes[] = {
        {1, 1, 1, KILN_F32}, {1, 65, 1, KILN_U16}, {259, 1, 1, KILN_F32}};
    for (size_t i = 0; i < KILN_COUNT(shapes); i++)
        assert_int_equal(count_segments(*state, "segments edges=none theta=45 threshold=40",
                                        test_noise(shapes[i], 1)),
                         i > 0);
}

static void a_mask_leaves_part_of_a_border(void **state)
{
    struct kiln_bitmap scene = slanted_scene(67, 33, 8);
    struct kiln_bitmap mask = test_noise((struct kiln_shape){67, 33, 1, KILN_U16}, 1);
    for (uint32_t y = 0; y < mask.shape.height; y++)
        memset(kiln_bitmap_row(&mask, y), 0, 20 * sizeof(uint16_t));
    struct kiln_bytes files[] = {test_encode(&scene, KILN_FORMAT_NPY),
                                 test_encode(&mask, KILN_FORMAT_NPY)};
    struct kiln_bytes reply = test_run_like_cpu(
        *state,
        &(struct kiln_recipe){
            .steps = "segments theta=5 min_length=30",
            .parts = {kiln_bytes_span(&files[0]), [KILN_PART_MASK] = kiln_bytes_span(&files[1])},
            .format = KILN_FORMAT_NPY});
    assert_int_equal(test_occurrences(&reply, "\"x1\":20,"), 1);
    kiln_bytes_free(&reply);
    kiln_bytes_free(&files[0]);
    kiln_bytes_free(&files[1]);
    kiln_bitmap_destroy(&mask);
    kiln_bitmap_destroy(&scene);
}

static void clutter_competes_and_is_cut_to_the_cap(void **state)
{
    const char *steps =
        "canny | segments edges=none theta=9 threshold=8 min_length=8 max_gap=2 max_segments=7";
    assert_int_equal(count_segments(*state, steps, slanted_scene(35, 29, 100)), 7);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(canny_matches_the_cpu),
        cmocka_unit_test(a_border_is_one_segment),
        cmocka_unit_test(thin_images_have_their_one_line),
        cmocka_unit_test(a_mask_leaves_part_of_a_border),
        cmocka_unit_test(clutter_competes_and_is_cut_to_the_cap),
    };
    return test_run_on_devices("lines", cases, KILN_COUNT(cases));
}
