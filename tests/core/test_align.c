/* Each device against the CPU, on inputs small enough for an emulator. The HTTP tests compare with
 * the truth and with OpenCV. */
#include <math.h>

#include "kernels/features/angles.h"
#include "support/jobs.h"

/* Blobs of several sizes, from a scene that is moved left by `shift`. */
static struct kiln_bytes blobs_file(struct kiln_shape shape, float shift)
{
    struct kiln_bitmap bitmap = test_noise(shape, 1);
    float black = kiln_depth_min(shape.depth);
    float range = kiln_depth_max(shape.depth) - black;
    for (uint32_t y = 0; y < shape.height; y++) {
        for (uint32_t i = 0; i < shape.width * shape.channels; i++) {
            uint32_t column = i / shape.channels;
            float u = (float)column + shift;
            float v = (float)y;
            float level = 3 + sinf(0.9F * u + 2 * sinf(0.31F * v)) +
                          sinf(0.8F * v + 2 * sinf(0.23F * u)) + sinf(0.013F * u * v);
            bool is_nan = shape.depth == KILN_F32 && column == 2 && y == 2;
            kiln_sample_store(kiln_bitmap_row(&bitmap, y), i, shape.depth,
                              is_nan ? NAN : black + range * level / 6);
        }
    }
    struct kiln_bytes file = test_encode(&bitmap, KILN_FORMAT_NPY);
    kiln_bitmap_destroy(&bitmap);
    return file;
}

/* How often the text occurs in the reply, which must be the CPU's. */
static uint32_t count_in_reply(void **state, struct kiln_recipe recipe, struct kiln_shape shape,
                               struct kiln_shape next_shape, const char *text)
{
    struct kiln_bytes image = blobs_file(shape, 0);
    struct kiln_bytes next = blobs_file(next_shape, 1.7F);
    recipe.parts[KILN_PART_IMAGE] = recipe.parts[KILN_PART_MASK] = kiln_bytes_span(&image);
    recipe.parts[KILN_PART_NEXT] = kiln_bytes_span(&next);
    recipe.format = KILN_FORMAT_NPY;
    struct kiln_bytes reply = test_run_like_cpu(*state, &recipe);
    uint32_t count = test_occurrences(&reply, text);
    kiln_bytes_free(&reply);
    kiln_bytes_free(&next);
    kiln_bytes_free(&image);
    return count;
}

static void angles_are_near_the_c_librarys(void **state)
{
    (void)state;
    for (int i = 0; i < 1000; i++) {
        double angle = 2 * M_PI * i / 1000;
        assert_true(fabs(kiln_sine_of_turns((float)i / 1000) - sin(angle)) < 1e-5);
        assert_true(fabs(kiln_turns_of((float)cos(angle), (float)sin(angle)) * 360 - 0.36 * i) <
                    0.1);
    }
}

static void tiny_images_have_no_features(void **state)
{
    const struct kiln_shape shapes[] = {{1, 1, 1, KILN_U8}, {7, 30, 2, KILN_S16}};
    struct kiln_recipe features = {"features"};
    struct kiln_recipe align = {"align"};
    for (size_t i = 0; i < KILN_COUNT(shapes); i++) {
        assert_int_equal(count_in_reply(state, features, shapes[i], shapes[i], "\"x\""), 0);
        assert_int_equal(count_in_reply(state, align, shapes[i], shapes[1 - i], "false"), 1);
    }
}

static void features_agree(void **state)
{
    struct kiln_shape shape = {16, 15, 3, KILN_F32};
    struct kiln_recipe recipe = {"features max_features=3"};
    assert_int_equal(count_in_reply(state, recipe, shape, shape, "\"descriptor\""), 3);
    recipe.draw = true;
    assert_int_equal(count_in_reply(state, recipe, shape, shape, "NUMPY"), 1);
}

static void alignments_agree(void **state)
{
    struct kiln_recipe recipe = {"align model=translation max_features=14"};
    assert_int_equal(count_in_reply(state, recipe, (struct kiln_shape){32, 16, 1, KILN_U8},
                                    (struct kiln_shape){31, 15, 4, KILN_U16}, "\"found\":true"),
                     1);
}

/* Enough features for several runs of a sort, and an image that is searched at its own size. */
static void larger_images_agree(void **state)
{
    if (test_small_inputs())
        skip();
    struct kiln_recipe recipe = {"align max_features=2100"};
    struct kiln_shape shape = {301, 203, 1, KILN_U8};
    assert_int_equal(count_in_reply(state, recipe, shape, shape, "\"found\":true"), 1);
    recipe.steps = "features max_features=20";
    assert_int_equal(count_in_reply(state, recipe, (struct kiln_shape){1031, 1021, 1, KILN_U8},
                                    shape, "\"descriptor\""),
                     20);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(angles_are_near_the_c_librarys),
        cmocka_unit_test(tiny_images_have_no_features),
        cmocka_unit_test(features_agree),
        cmocka_unit_test(alignments_agree),
        cmocka_unit_test(larger_images_agree),
    };
    return test_run_on_devices("align", cases, KILN_COUNT(cases));
}
