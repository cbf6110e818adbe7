/* An operation's map must say where a bright dot really goes. */
#include <math.h>

#include "core/ops/op.h"
#include "support/support.h"

enum {
    WIDTH = 61,
    HEIGHT = 47,
    MAX_SETTINGS = 5,
};

#define DOT_X 27.3
#define DOT_Y 20.6
#define DOT_SIGMA 2.5
#define TOLERANCE 0.02 /* in pixels of the result; a wrong convention is off by 0.1 or more */

struct example {
    const char *op;
    const char *settings[MAX_SETTINGS][2];
};

static const struct example examples[] = {
    {"resize", {{"width", "37"}}},
    {"resize", {{"shorter", "101"}, {"filter", "cubic"}}},
    {"resize", {{"width", "90"}, {"height", "31"}, {"fit", "fill"}}},
    {"resize", {{"width", "41"}, {"height", "70"}, {"fit", "cover"}}},
    {"resize", {{"width", "80"}, {"height", "45"}, {"fit", "cover"}, {"focus", "0,0.4"}}},
    {"resize", {{"width", "71"}, {"height", "40"}, {"fit", "pad"}, {"background", "black"}}},
    {"resize",
     {{"width", "40"},
      {"height", "50"},
      {"fit", "pad"},
      {"background", "black"},
      {"gravity", "south"}}},
    {"crop", {{"x", "5"}, {"y", "3"}}},
    {"crop", {{"width", "42"}, {"height", "34"}, {"gravity", "center"}}},
    {"pad", {{"left", "3"}, {"top", "8"}, {"right", "1"}, {"background", "black"}}},
    {"flip"},
    {"flip", {{"axis", "vertical"}}},
    {"flip", {{"axis", "both"}}},
    {"rotate", {{"angle", "90"}}},
    {"rotate", {{"angle", "-90"}, {"expand", "false"}}},
    {"rotate", {{"angle", "180"}}},
    {"rotate", {{"angle", "33"}}},
    {"warp", {{"matrix", "1.1,0.2,-3,-0.1,0.9,5"}}},
    {"warp", {{"matrix", "2.8,0.1,-9,0,2.6,-5,0.0003,0.0002,2"}}},
    {"warp", {{"quad", "4,3,57,5,55,44,2,41"}}},
    {"warp", {{"quad", "4,3,57,4,56,43,3,42"}, {"width", "27"}, {"filter", "cubic"}}},
    {"warp", {{"matrix", "0.4,0.1,9,-0.1,0.4,15"}, {"antialias", "true"}}},
    {"pyr_down"},
    {"pyr_down", {{"levels", "2"}}},
    {"pyr_up", {{"levels", "2"}, {"width", "241"}}},
};

static struct kiln_bitmap make_dot(void)
{
    struct kiln_bitmap dot = test_noise((struct kiln_shape){WIDTH, HEIGHT, 1, KILN_F32}, 1);
    for (uint32_t y = 0; y < HEIGHT; y++)
        for (uint32_t x = 0; x < WIDTH; x++)
            ((float *)kiln_bitmap_row(&dot, y))[x] =
                (float)exp(-pow(hypot(x - DOT_X, y - DOT_Y) / DOT_SIGMA, 2) / 2);
    return dot;
}

/* From the picture's centre of brightness to where the map takes the dot. */
static double miss_of(const struct kiln_bitmap *picture, const struct kiln_map *map)
{
    double sums[3] = {0};
    for (uint32_t y = 0; y < picture->shape.height; y++) {
        for (uint32_t x = 0; x < picture->shape.width; x++) {
            double level = test_sample(picture, x, y, 0);
            sums[0] += level * x;
            sums[1] += level * y;
            sums[2] += level;
        }
    }
    double to[3];
    for (int row = 0; row < 3; row++)
        to[row] = map->rows[row][0] * DOT_X + map->rows[row][1] * DOT_Y + map->rows[row][2];
    return hypot(sums[0] / sums[2] - to[0] / to[2], sums[1] / sums[2] - to[1] / to[2]);
}

static double follow(struct kiln_stream *stream, const struct example *example,
                     const struct kiln_bitmap *dot)
{
    uint32_t index = 0;
    assert_true(kiln_op_find(example->op, &index));
    const struct kiln_op *op = kiln_op_at(index);
    struct kiln_error err;
    struct kiln_bytes args = {0};
    assert_int_equal(kiln_args_start(op->params, &args, &err), KILN_OK);
    for (size_t i = 0; i < MAX_SETTINGS && example->settings[i][0]; i++)
        assert_int_equal(kiln_args_set(op->params, &args, example->settings[i][0],
                                       example->settings[i][1], &err),
                         KILN_OK);

    struct kiln_op_plan plan = {
        .args = args.data, .limits = &KILN_DEFAULT_LIMITS, .input = dot->shape};
    struct kiln_op_run run = {.stream = stream,
                              .args = args.data,
                              .input = kiln_image_upload(stream, dot),
                              .output = dot->shape};
    if (op->plan)
        assert_int_equal(op->plan(&plan, &run.output, &err), KILN_OK);
    struct kiln_map map;
    assert_true(op->map(&plan, run.output, &map));
    struct kiln_bitmap picture = test_download(stream, op->apply(&run));
    double miss = miss_of(&picture, &map);
    kiln_bitmap_destroy(&picture);
    kiln_stream_reset(stream);
    kiln_bytes_free(&args);
    return miss;
}

static void a_dot_lands_where_the_map_says(void **state)
{
    if (test_small_inputs())
        skip(); /* checkers get these kernels from the operations' own suites */
    const struct test_device *test = *state;
    struct kiln_bitmap dot = make_dot();
    for (size_t i = 0; i < KILN_COUNT(examples); i++) {
        double miss = follow(test->stream, &examples[i], &dot);
        if (!(miss < TOLERANCE))
            fail_msg("Example %zu, %s, is %g pixels off.", i, examples[i].op, miss);
    }
    kiln_bitmap_destroy(&dot);
}

int main(void)
{
    const struct CMUnitTest cases[] = {cmocka_unit_test(a_dot_lands_where_the_map_says)};
    return test_run_on_devices("maps", cases, KILN_COUNT(cases));
}
