/* Local thresholds, morphology, medians, CLAHE, levels and components on tiny, odd sizes, for the
 * memory and race checkers. The HTTP tests compare them with OpenCV. */
#include "support/jobs.h"

static const struct kiln_shape shapes[] = {
    {1, 1, 1, KILN_U8},  {35, 3, 1, KILN_U8}, {2, 35, 3, KILN_U8},    {5, 2, 2, KILN_S16},
    {3, 2, 4, KILN_F32}, {3, 3, 1, KILN_U16}, {1200, 40, 1, KILN_U8},
};

static void check_on_every_shape(const struct test_device *test, const char *steps)
{
    for (size_t i = 0; i < KILN_COUNT(shapes) - test_small_inputs(); i++) {
        struct kiln_bitmap noise = test_noise(shapes[i], i);
        struct kiln_bitmap result = test_apply(test, steps, &noise);
        assert_int_equal(kiln_shape_pixels(result.shape), kiln_shape_pixels(noise.shape));
        kiln_bitmap_destroy(&result);
        kiln_bitmap_destroy(&noise);
    }
}

static void thresholds_match_the_cpu(void **state)
{
    check_on_every_shape(*state, "threshold method=mean block=7 offset=0");
    check_on_every_shape(*state, "threshold method=gaussian block=5 invert");
}

static void morphology_matches_the_cpu(void **state)
{
    check_on_every_shape(*state, "morphology kind=gradient size=4 shape=ellipse");
}

static void medians_match_the_cpu(void **state)
{
    check_on_every_shape(*state, "median");
    check_on_every_shape(*state, "median size=5");
    check_on_every_shape(*state, "median size=7");
}

static void levels_match_the_cpu(void **state)
{
    check_on_every_shape(*state, "equalize clip=20 tiles=2");
    check_on_every_shape(*state, "levels depth=u16");
}

static uint32_t count_components(const struct test_device *test, const char *steps,
                                 const struct kiln_bytes *file)
{
    struct kiln_bytes reply = test_run_like_cpu(
        test, &(struct kiln_recipe){steps, {kiln_bytes_span(file)}, KILN_FORMAT_NPY});
    uint32_t count = test_occurrences(&reply, "center_x");
    kiln_bytes_free(&reply);
    return count;
}

static void a_checkerboard_is_one_component_or_many(void **state)
{
    struct kiln_bitmap board = test_noise((struct kiln_shape){67, 6, 1, KILN_U8}, 1);
    for (uint32_t y = 0; y < board.shape.height; y++)
        for (uint32_t x = 0; x < board.shape.width; x++)
            kiln_bitmap_row(&board, y)[x] = (x + y) % 2;
    struct kiln_bytes file = test_encode(&board, KILN_FORMAT_NPY);
    assert_int_equal(count_components(*state, "components", &file), 1);
    assert_int_equal(count_components(*state, "components connectivity=4", &file), 67 * 3);
    kiln_bytes_free(&file);
    kiln_bitmap_destroy(&board);
}

/* At this density the components wind through the whole image, so threads contend for them. */
static void noise_gives_the_components_of_the_cpu(void **state)
{
    uint32_t side = test_small_inputs() ? 37 : 500;
    struct kiln_bitmap noise = test_noise((struct kiln_shape){side, side, 1, KILN_U8}, 1);
    struct kiln_bytes file = test_encode(&noise, KILN_FORMAT_PNG);
    assert_true(count_components(*state, "threshold value=150 | components", &file) > 5);
    assert_int_equal(count_components(*state, "components connectivity=4 max_components=9", &file),
                     9);
    kiln_bytes_free(&file);
    kiln_bitmap_destroy(&noise);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(thresholds_match_the_cpu),
        cmocka_unit_test(morphology_matches_the_cpu),
        cmocka_unit_test(medians_match_the_cpu),
        cmocka_unit_test(levels_match_the_cpu),
        cmocka_unit_test(a_checkerboard_is_one_component_or_many),
        cmocka_unit_test(noise_gives_the_components_of_the_cpu),
    };
    return test_run_on_devices("scanning", cases, KILN_COUNT(cases));
}
