#include <lcms2.h>
#include <math.h>
#include <string.h>

#include "core/codecs/calls.h"
#include "core/color/convert.h"
#include "core/color/describe.h"
#include "support/support.h"

static const struct kiln_color_label display_p3 = {KILN_PRIMARIES_DISPLAY_P3, KILN_TRANSFER_SRGB};
static const struct kiln_color_label pq = {KILN_PRIMARIES_BT2020, KILN_TRANSFER_PQ};
static const struct kiln_color_label hlg = {KILN_PRIMARIES_BT2020, KILN_TRANSFER_HLG, 400};
static const struct kiln_color_label prophoto = {
    .gamma = 55556, .chromaticities = {{34570, 35850}, {73470, 26530}, {15960, 84040}, {3660, 10}}};

static struct kiln_color_space *space_of(struct kiln_color_statement statement)
{
    struct kiln_color_space *space;
    struct kiln_error err;
    assert_int_equal(kiln_direct_codec_calls.describe_space(NULL, &statement, &space, &err),
                     KILN_OK);
    return space;
}

static struct kiln_color_space *labeled(struct kiln_color_label label)
{
    return space_of((struct kiln_color_statement){.label = kiln_label_normalize(label, false)});
}

/* Noise for a table, which is as hostile as a sound description can be. */
static struct kiln_color_space *random_space(enum kiln_color_model model, uint64_t seed)
{
    struct kiln_space_head head = {model, hlg};
    for (size_t i = 0; i < KILN_COUNT(head.to_light); i++)
        head.to_light[i] = (float)(test_random(&seed) % 2001) - 1000;
    struct kiln_bytes description = {0};
    kiln_bytes_append(&description, &head, sizeof head);
    for (size_t i = 0; i < (model == KILN_MODEL_GRID ? KILN_GRID_FLOATS : KILN_CURVES_FLOATS);
         i++) {
        float size = ldexpf(1, 13 - (int)(test_random(&seed) % 160));
        kiln_bytes_append(&description, &(float){i % 3 ? size : -size}, sizeof size);
    }
    struct kiln_color_space *space;
    struct kiln_error err;
    assert_int_equal(kiln_color_space_create(kiln_bytes_span(&description), &space, &err), KILN_OK);
    kiln_bytes_free(&description);
    return space;
}

static struct kiln_bitmap convert(struct kiln_stream *stream, const struct kiln_bitmap *pixels,
                                  struct kiln_color_conversion conversion, enum kiln_depth depth)
{
    struct kiln_image image = kiln_image_upload(stream, pixels);
    struct kiln_bitmap result =
        test_download(stream, kiln_image_convert_colors(stream, image, conversion, depth));
    kiln_stream_reset(stream);
    return result;
}

static void compare_with_cpu(const struct test_device *test, struct kiln_shape shape,
                             struct kiln_color_conversion conversion, enum kiln_depth depth)
{
    static const float odd[] = {NAN,    INFINITY, -INFINITY, 3e38F, -3e38F, 1e-40F,
                                2e-38F, -0.0F,    -0.25F,    40,    1,      0};
    struct kiln_bitmap pixels = test_noise(shape, shape.channels);
    for (size_t i = 0; shape.depth == KILN_F32 && i < KILN_COUNT(odd); i++)
        ((float *)pixels.pixels)[2 * i] = odd[i];
    struct kiln_bitmap actual = convert(test->stream, &pixels, conversion, depth);
    struct kiln_bitmap expected = convert(test->cpu_stream, &pixels, conversion, depth);
    test_assert_same_pixels(&actual, &expected);
    kiln_bitmap_destroy(&expected);
    kiln_bitmap_destroy(&actual);
    kiln_bitmap_destroy(&pixels);
}

static void every_device_gives_the_same_bits(void **state)
{
    struct kiln_color_space *spaces[] = {labeled(display_p3), labeled(pq), labeled(hlg),
                                         random_space(KILN_MODEL_CURVES, 1),
                                         random_space(KILN_MODEL_GRID, 2)};
    const struct kiln_color_conversion conversions[] = {
        {spaces[0], NULL}, {spaces[1], NULL}, {spaces[2], NULL},      {spaces[3], NULL},
        {spaces[4], NULL}, {NULL, spaces[1]}, {spaces[0], spaces[2]}, {spaces[4], spaces[0]}};
    uint32_t width = test_small_inputs() ? 25 : 263;
    for (uint32_t i = 0; i < KILN_COUNT(conversions); i++) {
        for (uint32_t depth = 0; depth < KILN_DEPTH_COUNT; depth++) {
            struct kiln_shape shape = {width, test_small_inputs() ? 1 : 9, 1 + (i + depth) % 4,
                                       depth};
            compare_with_cpu(*state, shape, conversions[i], depth);
            shape.channels = 4;
            compare_with_cpu(*state, shape, conversions[i], (depth + i) % KILN_DEPTH_COUNT);
        }
    }
    for (size_t i = 0; i < KILN_COUNT(spaces); i++)
        kiln_color_space_unref(&spaces[i]);
}

/* The greatest difference from lcms2's own conversion, in levels of 255. */
static double compare_with_lcms2(struct kiln_stream *stream, struct kiln_span icc,
                                 enum kiln_depth depth)
{
    struct kiln_shape shape = {test_small_inputs() ? 40 : 20000, 1, 3, depth};
    struct kiln_color_space *space = space_of((struct kiln_color_statement){icc});
    struct kiln_bitmap pixels = test_noise(shape, 7);
    struct kiln_bitmap actual =
        convert(stream, &pixels, (struct kiln_color_conversion){space, NULL}, depth);
    cmsHPROFILE from = cmsOpenProfileFromMem(icc.data, (cmsUInt32Number)icc.size);
    cmsHPROFILE to = cmsCreate_sRGBProfile();
    uint32_t layout = depth == KILN_U8 ? TYPE_RGB_8 : TYPE_RGB_16;
    cmsHTRANSFORM transform =
        cmsCreateTransform(from, layout, to, layout, INTENT_PERCEPTUAL, cmsFLAGS_NOOPTIMIZE);
    cmsDoTransform(transform, pixels.pixels, pixels.pixels, shape.width);
    double worst = 0;
    for (uint32_t i = 0; i < 3 * shape.width; i++)
        worst = fmax(worst, fabs(test_sample(&actual, i / 3, 0, i % 3) -
                                 test_sample(&pixels, i / 3, 0, i % 3)));
    cmsDeleteTransform(transform);
    cmsCloseProfile(to);
    cmsCloseProfile(from);
    kiln_bitmap_destroy(&actual);
    kiln_bitmap_destroy(&pixels);
    kiln_color_space_unref(&space);
    return worst * 255 / kiln_depth_max(depth);
}

static void curves_and_a_matrix_give_what_lcms2_gives(void **state)
{
    const struct test_device *test = *state;
    const struct kiln_color_label labels[] = {display_p3, prophoto, {.gamma = KILN_LABEL_UNIT}};
    for (size_t i = 0; i < KILN_COUNT(labels); i++) {
        struct kiln_bytes icc = {0};
        kiln_label_make_profile(&labels[i], false, &icc);
        assert_true(compare_with_lcms2(test->stream, kiln_bytes_span(&icc), KILN_U8) <= 1);
        assert_true(compare_with_lcms2(test->stream, kiln_bytes_span(&icc), KILN_U16) <= 0.1);
        kiln_bytes_free(&icc);
    }
}

static void a_description_is_not_trusted(void **state)
{
    (void)state;
    struct kiln_bytes good = {0};
    kiln_color_describe(&(struct kiln_color_statement){.label = pq}, &good);
    assert_true(kiln_space_description_is_sound(kiln_bytes_span(&good)));
    for (size_t size = 0; size < good.size; size += size < 100 ? 1 : 997)
        assert_false(kiln_space_description_is_sound((struct kiln_span){good.data, size}));

    const float bad[] = {NAN, INFINITY, -1e9F};
    const size_t places[] = {offsetof(struct kiln_space_head, model),
                             offsetof(struct kiln_space_head, to_light), good.size - sizeof(float)};
    for (size_t i = 0; i < KILN_COUNT(bad) * KILN_COUNT(places); i++) {
        struct kiln_bytes spoilt = {0};
        kiln_bytes_append(&spoilt, good.data, good.size);
        memcpy(spoilt.data + places[i / KILN_COUNT(bad)], &bad[i % KILN_COUNT(bad)], sizeof(float));
        struct kiln_color_space *space;
        struct kiln_error err;
        assert_int_equal(kiln_color_space_create(kiln_bytes_span(&spoilt), &space, &err),
                         KILN_INVALID_IMAGE);
        kiln_bytes_free(&spoilt);
    }
    kiln_bytes_free(&good);
}

static void srgb_is_told_from_its_nearest_kin(void **state)
{
    (void)state;
    const struct kiln_color_label labels[] = {
        {KILN_PRIMARIES_SRGB, KILN_TRANSFER_SRGB}, {5, KILN_TRANSFER_SRGB}, {.gamma = 45455}};
    for (size_t i = 0; i < KILN_COUNT(labels); i++) {
        struct kiln_bytes icc = {0};
        kiln_label_make_profile(&labels[i], false, &icc);
        struct kiln_color_space *space =
            space_of((struct kiln_color_statement){kiln_bytes_span(&icc)});
        assert_int_equal(space->head.model, i == 0 ? KILN_MODEL_SRGB : KILN_MODEL_CURVES);
        kiln_color_space_unref(&space);
        kiln_bytes_free(&icc);
    }
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(every_device_gives_the_same_bits),
        cmocka_unit_test(curves_and_a_matrix_give_what_lcms2_gives),
        cmocka_unit_test(a_description_is_not_trusted),
        cmocka_unit_test(srgb_is_told_from_its_nearest_kin),
    };
    return test_run_on_devices("color", cases, KILN_COUNT(cases));
}
