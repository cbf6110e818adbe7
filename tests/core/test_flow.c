/* Dense flow on each device against the CPU, at sizes small enough for an emulator. tests/http has
 * the comparisons with true motion. */
#include <math.h>

#include "kernels/common/sample.h"
#include "support/jobs.h"

/* Waves that have moved by `shift` pixels, under a little noise. Floats get awkward values too. */
static struct kiln_bytes frame_file(struct kiln_shape shape, double shift)
{
    static const float awkward[] = {NAN, INFINITY, -INFINITY, -0.0F, 1e-42F, 3e38F};
    uint64_t seed = shape.width + (uint64_t)shift;
    struct kiln_bitmap bitmap = test_noise(shape, seed);
    double black = kiln_depth_min(shape.depth);
    double range = kiln_depth_max(shape.depth) - black;
    for (uint32_t y = 0; y < shape.height; y++) {
        uint8_t *row = kiln_bitmap_row(&bitmap, y);
        for (uint32_t i = 0; i < shape.width * shape.channels; i++) {
            double x = kiln_pixel_of_sample(shape, i) - shift;
            double level = 0.5 + 0.2 * sin(x * 0.4 + y * 0.1) +
                           0.2 * cos(x * 0.07 - (y + shift) * 0.3) +
                           test_random(&seed) % 16 * 0.002;
            kiln_sample_store(row, i, shape.depth, (float)(black + level * range));
        }
        if (shape.depth == KILN_F32 && y % 5 == 0)
            kiln_sample_store(row, test_random(&seed) % shape.width, KILN_F32,
                              awkward[test_random(&seed) % KILN_COUNT(awkward)]);
    }
    struct kiln_bytes file = test_encode(&bitmap, KILN_FORMAT_NPY);
    kiln_bitmap_destroy(&bitmap);
    return file;
}

static void compare(void **state, struct kiln_recipe recipe, struct kiln_shape shape,
                    enum kiln_depth next_depth)
{
    struct kiln_bytes first = frame_file(shape, 0);
    shape.depth = next_depth;
    struct kiln_bytes next = frame_file(shape, 2.6);
    recipe.parts[KILN_PART_IMAGE] = kiln_bytes_span(&first);
    recipe.parts[KILN_PART_NEXT] = kiln_bytes_span(&next);
    recipe.format = KILN_FORMAT_NPY;
    struct kiln_bytes reply = test_run_like_cpu(*state, &recipe);
    kiln_bytes_free(&reply);
    kiln_bytes_free(&next);
    kiln_bytes_free(&first);
}

/* The first has two levels and several tiles. */
static void small_frames_match_the_cpu(void **state)
{
    compare(state, (struct kiln_recipe){.steps = "flow"}, (struct kiln_shape){21, 20, 1, KILN_U8},
            KILN_F32);
    compare(state, (struct kiln_recipe){.steps = "flow resolution=quarter", .draw = true},
            (struct kiln_shape){19, 1, 3, KILN_S16}, KILN_S16);
}

static void frames_of_random_sizes_match_the_cpu(void **state)
{
    static const char *const steps[] = {"flow", "flow resolution=half",
                                        "flow resolution=quarter max_motion=2"};
    if (test_small_inputs())
        skip();
    uint64_t seed = 1;
    for (uint32_t i = 0; i < (test_long_run() ? 200 : 12); i++) {
        struct kiln_shape shape = {1 + test_random(&seed) % 150, 1, 1 + i / 3 % KILN_MAX_CHANNELS,
                                   i % KILN_DEPTH_COUNT};
        shape.height += test_random(&seed) % 110;
        compare(state,
                (struct kiln_recipe){.steps = steps[i % KILN_COUNT(steps)], .draw = i % 5 < 2},
                shape, (i + i / 8) % KILN_DEPTH_COUNT);
    }
}

int main(void)
{
    const struct CMUnitTest cases[] = {cmocka_unit_test(small_frames_match_the_cpu),
                                       cmocka_unit_test(frames_of_random_sizes_match_the_cpu)};
    return test_run_on_devices("flow", cases, KILN_COUNT(cases));
}
