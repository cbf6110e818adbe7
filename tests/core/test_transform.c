#include <math.h>

#include "core/image/transform.h"
#include "kernels/common/sample.h"
#include "support/support.h"

/* Where an upright pixel is stored, written out from the EXIF standard's table. */
static void stored_position(enum kiln_orientation orientation, struct kiln_shape stored, uint32_t x,
                            uint32_t y, uint32_t position[2])
{
    uint32_t right = stored.width - 1;
    uint32_t bottom = stored.height - 1;
    const uint32_t positions[8][2] = {
        {x, y}, {right - x, y},  {right - x, bottom - y}, {x, bottom - y},
        {y, x}, {y, bottom - x}, {right - y, bottom - x}, {right - y, x}};
    position[0] = positions[orientation - 1][0];
    position[1] = positions[orientation - 1][1];
}

static void check_orientation(struct kiln_stream *stream, struct kiln_shape shape,
                              enum kiln_orientation orientation)
{
    struct kiln_bitmap input = test_noise(shape, shape.width);
    struct kiln_bitmap output = test_download(
        stream, kiln_image_orient(stream, kiln_image_upload(stream, &input), orientation));
    assert_int_equal(output.shape.width,
                     orientation >= KILN_TRANSPOSE ? shape.height : shape.width);
    size_t pixel_bytes = kiln_pixel_bytes(shape);
    for (uint32_t y = 0; y < output.shape.height; y++) {
        for (uint32_t x = 0; x < output.shape.width; x++) {
            uint32_t from[2];
            stored_position(orientation, shape, x, y, from);
            assert_memory_equal(output.pixels + kiln_pixel_offset(output.shape, x, y),
                                input.pixels + kiln_pixel_offset(shape, from[0], from[1]),
                                pixel_bytes);
        }
    }
    kiln_stream_reset(stream);
    kiln_bitmap_destroy(&input);
    kiln_bitmap_destroy(&output);
}

static void every_orientation_is_exact(void **state)
{
    const struct test_device *test = *state;
    uint32_t largest = test_small_inputs() ? 7 : 150;
    uint64_t seed = 2;
    for (uint32_t i = 0; i < 8 * 16; i++) {
        struct kiln_shape shape = {1 + test_random(&seed) % largest, 1, 1 + i % 4, i / 4 % 4};
        shape.height += test_random(&seed) % largest;
        check_orientation(test->stream, shape, KILN_UPRIGHT + i / 16);
    }
}

static void a_window_crops_and_pads_at_every_alignment(void **state)
{
    const struct test_device *test = *state;
    struct kiln_bitmap input = test_noise((struct kiln_shape){19, 3, 3, KILN_U8}, 3);
    const double background[] = {10, 20, 30};
    for (int32_t left = -9; left <= 20; left++) {
        struct kiln_window window = {left, -1, 13, 5, {10, 20, 30, 255}};
        struct kiln_image image = kiln_image_upload(test->stream, &input);
        struct kiln_bitmap output =
            test_download(test->stream, kiln_image_window(test->stream, image, &window));
        for (uint32_t i = 0; i < 13 * 5 * 3; i++) {
            uint32_t x = i / 3 % 13;
            uint32_t y = i / 3 / 13;
            bool inside = x + left < 19 && y - 1 < 3;
            assert_true(test_sample(&output, x, y, i % 3) ==
                        (inside ? test_sample(&input, x + left, y - 1, i % 3) : background[i % 3]));
        }
        kiln_stream_reset(test->stream);
        kiln_bitmap_destroy(&output);
    }
    kiln_bitmap_destroy(&input);
}

static struct kiln_bitmap convert(struct kiln_stream *stream, const struct kiln_bitmap *input,
                                  uint32_t channels, enum kiln_depth depth)
{
    const struct kiln_color background = {255, 0, 51, 255};
    struct kiln_image image = kiln_image_upload(stream, input);
    struct kiln_bitmap output =
        test_download(stream, kiln_image_convert(stream, image, channels, depth, &background));
    kiln_stream_reset(stream);
    return output;
}

static void every_conversion_matches_the_cpu(void **state)
{
    const struct test_device *test = *state;
    for (uint32_t i = 0; i < 256; i += test_small_inputs() ? 7 : 1) {
        struct kiln_shape shape = {test_small_inputs() ? 37 : 257 + i % 3, 2, 1 + i % 4, i / 4 % 4};
        struct kiln_bitmap input = test_noise(shape, i);
        struct kiln_bitmap actual = convert(test->stream, &input, 1 + i / 16 % 4, i / 64);
        struct kiln_bitmap expected = convert(test->cpu_stream, &input, 1 + i / 16 % 4, i / 64);
        test_assert_same_pixels(&actual, &expected);
        kiln_bitmap_destroy(&input);
        kiln_bitmap_destroy(&actual);
        kiln_bitmap_destroy(&expected);
    }
}

static void conversions_give_the_documented_values(void **state)
{
    static const struct {
        struct kiln_shape from;
        float in[4];
        struct kiln_shape to;
        float out[4];
    } conversions[] = {
        {{1, 1, 3, KILN_U8}, {0, 1, 255}, {1, 1, 4, KILN_U16}, {0, 257, 65535, 65535}},
        {{1, 1, 3, KILN_U16}, {128, 129, 65535}, {1, 1, 3, KILN_U8}, {0, 1, 255}},
        {{1, 1, 4, KILN_S16}, {-32768, 0, 32767, -5}, {1, 1, 4, KILN_U16}, {0, 32768, 65535, 0}},
        {{1, 1, 4, KILN_F32}, {-1, NAN, INFINITY, 0.2F}, {1, 1, 4, KILN_U8}, {0, 0, 255, 51}},
        {{1, 1, 2, KILN_U8}, {255, 255}, {1, 1, 2, KILN_F32}, {1, 1}},
        {{1, 1, 3, KILN_U8}, {200, 100, 50}, {1, 1, 1, KILN_U8}, {124}},
        {{1, 1, 2, KILN_U8}, {100, 51}, {1, 1, 3, KILN_U8}, {224, 20, 61}},
    };
    const struct test_device *test = *state;
    for (size_t i = 0; i < KILN_COUNT(conversions); i++) {
        struct kiln_bitmap input = test_noise(conversions[i].from, 0);
        for (uint32_t c = 0; c < input.shape.channels; c++)
            kiln_sample_store(input.pixels, c, input.shape.depth, conversions[i].in[c]);
        struct kiln_shape to = conversions[i].to;
        struct kiln_bitmap output = convert(test->stream, &input, to.channels, to.depth);
        for (uint32_t c = 0; c < to.channels; c++)
            if (test_sample(&output, 0, 0, c) != conversions[i].out[c])
                fail_msg("Conversion %zu gives %g in channel %u.", i, test_sample(&output, 0, 0, c),
                         c);
        kiln_bitmap_destroy(&input);
        kiln_bitmap_destroy(&output);
    }
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(every_orientation_is_exact),
        cmocka_unit_test(a_window_crops_and_pads_at_every_alignment),
        cmocka_unit_test(every_conversion_matches_the_cpu),
        cmocka_unit_test(conversions_give_the_documented_values),
    };
    return test_run_on_devices("transform", cases, KILN_COUNT(cases));
}
