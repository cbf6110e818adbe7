/* match and hash on tiny, odd sizes, for the memory and race checkers. The HTTP tests compare them
 * with float64. */
#include <string.h>

#include "support/jobs.h"

/* Searches noise for its own bottom right corner. The caller frees the reply. */
static struct kiln_bytes search_for_corner(const struct test_device *test, const char *steps,
                                           struct kiln_shape shape, uint32_t width, uint32_t height)
{
    struct kiln_bitmap image = test_noise(shape, 1);
    struct kiln_bitmap corner =
        test_noise((struct kiln_shape){width, height, shape.channels, shape.depth}, 2);
    for (uint32_t y = 0; y < height; y++)
        memcpy(kiln_bitmap_row(&corner, y),
               image.pixels +
                   kiln_pixel_offset(shape, shape.width - width, shape.height - height + y),
               (size_t)width * kiln_pixel_bytes(shape));
    struct kiln_bytes files[] = {test_encode(&image, KILN_FORMAT_NPY),
                                 test_encode(&corner, KILN_FORMAT_NPY)};
    struct kiln_recipe recipe = {
        steps,
        {kiln_bytes_span(&files[0]), [KILN_PART_TEMPLATE] = kiln_bytes_span(&files[1])},
        KILN_FORMAT_NPY};
    struct kiln_bytes reply = test_run_like_cpu(test, &recipe);
    kiln_bytes_free(&files[0]);
    kiln_bytes_free(&files[1]);
    kiln_bitmap_destroy(&corner);
    kiln_bitmap_destroy(&image);
    return reply;
}

static void a_corner_is_found_where_it_was_cut(void **state)
{
    static const struct {
        struct kiln_shape shape;
        uint32_t width, height;
        const char *best;
    } cases[] = {
        {{35, 13, 1, KILN_F32}, 5, 4, "[{\"x\":30,\"y\":9,\"score\":1}"},
        {{1, 19, 3, KILN_U8}, 1, 9, "[{\"x\":0,\"y\":10,\"score\":1}"},
        {{9, 7, 1, KILN_S16}, 9, 7, "[{\"x\":0,\"y\":0,\"score\":1}"},
        {{1, 1, 1, KILN_U16}, 1, 1, "[]"},
    };
    for (size_t i = 0; i < KILN_COUNT(cases); i++) {
        struct kiln_bytes reply =
            search_for_corner(*state, "match min_score=0 max_matches=3", cases[i].shape,
                              cases[i].width, cases[i].height);
        assert_int_equal(test_occurrences(&reply, cases[i].best), 1);
        kiln_bytes_free(&reply);
    }
}

/* A GPU takes so many tiles and rows at a time that only a large image needs a second turn. */
static void a_large_image_is_searched_in_turns(void **state)
{
    if (test_small_inputs())
        skip();
    struct kiln_bytes reply = search_for_corner(
        *state, "match min_score=0.1", (struct kiln_shape){1700, 1200, 1, KILN_U8}, 40, 30);
    assert_int_equal(test_occurrences(&reply, "[{\"x\":1660,\"y\":1170,\"score\":1}"), 1);
    assert_int_equal(test_occurrences(&reply, "score"), 100);
    kiln_bytes_free(&reply);
}

static void hashes_match_the_cpu(void **state)
{
    struct kiln_bytes reply =
        search_for_corner(*state, "hash", (struct kiln_shape){35, 9, 2, KILN_F32}, 1, 1);
    assert_int_equal(test_occurrences(&reply, "phash"), 1);
    kiln_bytes_free(&reply);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(a_corner_is_found_where_it_was_cut),
        cmocka_unit_test(a_large_image_is_searched_in_turns),
        cmocka_unit_test(hashes_match_the_cpu),
    };
    return test_run_on_devices("match", cases, KILN_COUNT(cases));
}
