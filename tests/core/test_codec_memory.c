/* Every codec keeps to the memory that its job planned. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/embedded.h"
#include "support/animations.h"
#include "support/peak.h"
#include "support/plans.h"

static void compare_decoding(struct test_plan_rig *rig, const char *name, struct kiln_bytes file,
                             bool must_be_close)
{
    struct kiln_recipe recipe = {
        "crop width=1 height=1", {kiln_bytes_span(&file)}, KILN_FORMAT_NPY};
    test_plan_compare(rig, name, &recipe, must_be_close);
    kiln_bytes_free(&file);
}

/* The headers of AVIF and JPEG XL do not tell of film grain or of progressive passes, which take
 * several times the memory of a file that Kiln writes. These samples have them, in 1024x768 pixels
 * of one translucent colour: `avifenc -y 444 -a film-grain-test=1` and `cjxl -p`. */
static struct kiln_bytes hardest_sample(enum kiln_format format)
{
    extern const struct kiln_embedded_file test_hardest_samples[];
    struct kiln_bytes file = {0};
    for (const struct kiln_embedded_file *sample = test_hardest_samples; sample->name; sample++)
        if (strcmp(strrchr(sample->name, '.') + 1, kiln_codec_get(format)->name) == 0)
            kiln_bytes_append(&file, sample->content.data, sample->content.size);
    return file;
}

static void compare_both_ways(struct test_plan_rig *rig, enum kiln_format format,
                              struct kiln_shape shape)
{
    const struct kiln_codec *codec = kiln_codec_get(format);
    char name[64];
    (void)snprintf(name, sizeof name, "%s of %u x %s", codec->name, shape.channels,
                   kiln_depth_name(shape.depth));
    struct kiln_bytes array = test_noise_file(shape, KILN_FORMAT_NPY);
    struct kiln_recipe recipe = {"convert", {kiln_bytes_span(&array)}, format};
    test_plan_compare(rig, name, &recipe, true);
    bool is_hardest = format != KILN_FORMAT_AVIF && format != KILN_FORMAT_JXL;
    compare_decoding(rig, name, test_run(rig->stream, &recipe), is_hardest);
    kiln_bytes_free(&array);
}

/* One pixel on a large canvas. */
static struct kiln_bytes large_gif(void)
{
    static const char bytes[] = "GIF89a\0\x08\0\x08\x80\0\0"
                                "\0\0\0\xff\xff\xff"
                                ",\0\0\0\0\1\0\1\0\0"
                                "\2\2\x44\1\0;";
    struct kiln_bytes file = {0};
    kiln_bytes_append(&file, bytes, sizeof bytes - 1);
    return file;
}

static struct kiln_bytes large_bmp(void)
{
    const uint32_t header[] = {0, 0, 54, 40, TEST_PLAN_WIDTH, TEST_PLAN_HEIGHT, 1 | 24 << 16, 0, 0,
                               0, 0, 0,  0};
    struct kiln_bitmap noise =
        test_noise((struct kiln_shape){TEST_PLAN_WIDTH, TEST_PLAN_HEIGHT, 3, KILN_U8}, 1);
    struct kiln_bytes file = {0};
    kiln_bytes_append(&file, "BM", 2);
    kiln_bytes_append(&file, header, sizeof header);
    kiln_bytes_append(&file, noise.pixels, kiln_shape_bytes(noise.shape));
    kiln_bitmap_destroy(&noise);
    return file;
}

static struct kiln_bytes large_ico(void)
{
    static const char directory[22] = "\0\0\1\0\1\0fields......\x16";
    const uint32_t info[10] = {40, TEST_PLAN_WIDTH, 2 * TEST_PLAN_HEIGHT, 1 | 32 << 16};
    struct kiln_bitmap noise =
        test_noise((struct kiln_shape){TEST_PLAN_WIDTH, TEST_PLAN_HEIGHT, 4, KILN_U8}, 1);
    struct kiln_bytes file = {0};
    kiln_bytes_append(&file, directory, sizeof directory);
    kiln_bytes_append(&file, info, sizeof info);
    kiln_bytes_append(&file, noise.pixels, kiln_shape_bytes(noise.shape));
    kiln_bitmap_destroy(&noise);
    return file;
}

/* Many elements, on a layer within a layer. */
static struct kiln_bytes large_svg(void)
{
    struct kiln_bytes file = {0};
    kiln_bytes_printf(&file, "<svg viewBox='0 0 2000 2000'><g opacity='.5'><g opacity='.5'>"
                             "<rect width='2000' height='2000'/></g>");
    for (int i = 0; i < 5000; i++)
        kiln_bytes_printf(&file, "<g/>");
    kiln_bytes_printf(&file, "</g></svg>");
    return file;
}

/* Of a format that Kiln does not write, or reads more kinds of than it writes; else empty. */
static struct kiln_bytes large_file(enum kiln_format format)
{
    switch (format) {
    case KILN_FORMAT_GIF:
        return large_gif();
    case KILN_FORMAT_BMP:
        return large_bmp();
    case KILN_FORMAT_ICO:
        return large_ico();
    case KILN_FORMAT_SVG:
        return large_svg();
    default:
        return hardest_sample(format);
    }
}

static void every_codec_keeps_to_its_plan(void **state)
{
    static const struct kiln_shape shapes[] = {
        {1024, 768, 1, KILN_U8}, {1024, 768, 4, KILN_U8}, {640, 480, 3, KILN_F32}};
    struct test_plan_rig rig;
    test_plan_open(&rig, *state);
    for (enum kiln_format format = 0; format < KILN_FORMAT_COUNT; format++) {
        const struct kiln_codec *codec = kiln_codec_get(format);
        if (codec && codec->preload) /* as the template of codec processes does */
            codec->preload();
        if (!codec || format == KILN_FORMAT_HEIC) /* which has a case of its own */
            continue;
        for (size_t i = 0; codec->encode && i < KILN_COUNT(shapes); i++)
            compare_both_ways(&rig, format, shapes[i]);
        struct kiln_bytes file = large_file(format);
        if (file.size > 0)
            compare_decoding(&rig, codec->name, file, true);
        else if (!codec->encode)
            fail_msg("This test needs a %s file.", codec->name);
    }
    test_plan_close(&rig);
}

static void files_that_kiln_cannot_write_keep_to_their_plans(void **state)
{
    static const char *const paths[] = {"formats/rainbow.heic", "formats/lossless_alpha.webp",
                                        "formats/lossy.webp", "formats/cmyk.jpg",
                                        "photos/city_progressive.jpg"};
    struct kiln_bytes first = test_read_image_file(paths[0]); /* or skips */
    kiln_bytes_free(&first);
    struct test_plan_rig rig;
    test_plan_open(&rig, *state);
    for (size_t i = 0; i < KILN_COUNT(paths); i++) {
        struct kiln_bytes file = test_read_image_file(paths[i]);
        struct kiln_header header;
        struct kiln_error err;
        if (kiln_header_read(kiln_bytes_span(&file), &header, &err) != KILN_UNSUPPORTED_FORMAT)
            test_plan_compare(
                &rig, paths[i],
                &(struct kiln_recipe){"flip", {kiln_bytes_span(&file)}, KILN_FORMAT_NPY}, false);
        kiln_header_destroy(&header);
        kiln_bytes_free(&file);
    }
    test_plan_close(&rig);
}

static void animations_keep_to_their_plans(void **state)
{
    static const enum kiln_format formats[] = {KILN_FORMAT_GIF, KILN_FORMAT_PNG, KILN_FORMAT_WEBP,
                                               KILN_FORMAT_TIFF};
    struct test_plan_rig rig;
    test_plan_open(&rig, *state);
    for (size_t i = 0; i < KILN_COUNT(formats); i++) {
        const struct kiln_codec *codec = kiln_codec_get(formats[i]);
        if (!codec)
            continue;
        struct kiln_bytes file =
            test_moving_noise(formats[i], (struct kiln_shape){512, 384, 4, KILN_U8}, 3,
                              &(struct kiln_encode_options){.quality = 50, .has_effort = true});
        struct kiln_recipe recipe = {"flip", {kiln_bytes_span(&file)}, formats[i]};
        test_plan_compare(&rig, codec->name, &recipe, true);
        recipe.steps = "equalize | resize width=9";
        test_plan_compare(&rig, codec->name, &recipe, false);
        kiln_bytes_free(&file);
    }
    test_plan_close(&rig);
}

/* Returns how often the job asked, and leaves its file in *reply. */
static uint32_t run_with_grants(struct test_plan_rig *rig, const struct kiln_recipe *recipe,
                                struct kiln_bytes *reply)
{
    struct kiln_job_spec *spec;
    struct kiln_bytes body = {0};
    struct kiln_job *job;
    struct kiln_error err;
    assert_int_equal(kiln_recipe_build(recipe, &spec, &body, &err), KILN_OK);
    const struct kiln_job_allowance allowance = {KILN_MIB, KILN_MIB, UINT64_MAX};
    assert_int_equal(kiln_job_create(rig->stream, &kiln_direct_codec_calls, spec,
                                     kiln_bytes_span(&body), &allowance, &job, &err),
                     KILN_OK);
    uint32_t grants = 0;
    for (enum kiln_job_next next; (next = kiln_job_advance(job)) != KILN_JOB_DONE;)
        grants += next == KILN_JOB_AFTER_GRANT;
    assert_int_equal(kiln_job_result(job)->error.status, KILN_OK);
    struct kiln_job_reply pieces;
    kiln_job_reply(job, &pieces);
    assert_true(pieces.bytes <= kiln_job_reply_bytes(job));
    kiln_bytes_append(reply, pieces.pieces[1].data, pieces.pieces[1].size);
    kiln_job_destroy(&job);
    kiln_bytes_free(&body);
    free(spec);
    return grants;
}

static void memory_follows_the_reply_and_not_the_number_of_frames(void **state)
{
    struct test_plan_rig rig;
    test_plan_open(&rig, *state);
    struct kiln_bitmap frames[400];
    struct kiln_bitmap noise = test_noise((struct kiln_shape){16, 16, 3, KILN_U8}, 1);
    struct kiln_encode_options options = {0};
    for (size_t i = 0; i < KILN_COUNT(frames); i++)
        frames[i] = noise;
    struct kiln_bytes file = test_animate(KILN_FORMAT_PNG, frames, KILN_COUNT(frames), &options);
    struct kiln_recipe recipe = {
        "resize width=400 filter=nearest", {kiln_bytes_span(&file)}, KILN_FORMAT_PNG};
    struct test_plan_figures figures = test_plan_measure(&rig, &recipe); /* of 192 MB of pixels */
    assert_in_range(figures.peak_bytes, 0, 8 * KILN_MIB);
    assert_in_range(figures.planned_bytes, 0, 48 * KILN_MIB);
    kiln_bytes_free(&file);
    kiln_bitmap_destroy(&noise);
    test_plan_close(&rig);
}

/* An overlay of noise makes a large reply of a small file. */
static void a_file_that_outgrows_its_room_asks_and_starts_again(void **state)
{
    if (!kiln_codec_get(KILN_FORMAT_TIFF))
        skip();
    struct test_plan_rig rig;
    test_plan_open(&rig, *state);
    struct kiln_bytes file =
        test_moving_noise(KILN_FORMAT_PNG, (struct kiln_shape){2, 2, 3, KILN_U8}, 24,
                          &(struct kiln_encode_options){0});
    struct kiln_bytes overlay =
        test_noise_file((struct kiln_shape){512, 512, 3, KILN_U8}, KILN_FORMAT_NPY);
    struct kiln_recipe recipe = {
        "resize width=512 | overlay",
        {kiln_bytes_span(&file), [KILN_PART_OVERLAY] = kiln_bytes_span(&overlay)},
        KILN_FORMAT_TIFF};
    struct kiln_bytes reply = {0};
    assert_int_equal(run_with_grants(&rig, &recipe, &reply), 2);
    struct kiln_header header;
    struct kiln_error err;
    assert_int_equal(kiln_header_read(kiln_bytes_span(&reply), &header, &err), KILN_OK);
    assert_int_equal(header.frames, 24);
    kiln_header_destroy(&header);
    kiln_bytes_free(&reply);
    kiln_bytes_free(&overlay);
    kiln_bytes_free(&file);
    test_plan_close(&rig);
}

static void a_profile_is_not_inflated_before_its_memory_is_granted(void **state)
{
    struct test_plan_rig rig;
    test_plan_open(&rig, *state);
    uint8_t *profile = calloc(KILN_MAX_ICC_BYTES, 1);
    assert_non_null(profile);
    profile[1] = KILN_MAX_ICC_BYTES >> 16; /* it starts with its size, big-endian */
    struct kiln_bitmap pixels = test_noise((struct kiln_shape){8, 8, 3, KILN_U8}, 1);
    struct kiln_encode_options options = {.icc = {profile, KILN_MAX_ICC_BYTES}};
    struct kiln_bytes file = {0};
    struct kiln_bytes body = {0};
    struct kiln_job_spec *spec;
    struct kiln_error err;
    assert_int_equal(kiln_codec_get(KILN_FORMAT_PNG)->encode(&pixels, &options, &file, &err),
                     KILN_OK);
    struct kiln_recipe recipe = {"flip", {kiln_bytes_span(&file)}, KILN_FORMAT_NPY};
    assert_int_equal(kiln_recipe_build(&recipe, &spec, &body, &err), KILN_OK);

    const struct kiln_job_allowance allowance = {KILN_MIB, KILN_MIB, KILN_MIB};
    struct kiln_job *job;
    uint64_t start_bytes = test_peak_start();
    assert_int_equal(kiln_job_create(rig.stream, &kiln_direct_codec_calls, spec,
                                     kiln_bytes_span(&body), &allowance, &job, &err),
                     KILN_OK);
    assert_int_equal(kiln_job_advance(job), KILN_JOB_AFTER_GRANT);
    assert_in_range(test_peak_bytes(start_bytes), 0, allowance.memory_bytes + TEST_UNCERTAIN_BYTES);
    assert_true(kiln_job_memory_bytes(job) >= KILN_MAX_ICC_BYTES);
    kiln_job_run(job);
    assert_int_equal(kiln_job_result(job)->error.status, KILN_OK);

    kiln_job_destroy(&job);
    free(spec);
    kiln_bytes_free(&body);
    kiln_bytes_free(&file);
    kiln_bitmap_destroy(&pixels);
    free(profile);
    test_plan_close(&rig);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(every_codec_keeps_to_its_plan),
        cmocka_unit_test(files_that_kiln_cannot_write_keep_to_their_plans),
        cmocka_unit_test(animations_keep_to_their_plans),
        cmocka_unit_test(memory_follows_the_reply_and_not_the_number_of_frames),
        cmocka_unit_test(a_file_that_outgrows_its_room_asks_and_starts_again),
        cmocka_unit_test(a_profile_is_not_inflated_before_its_memory_is_granted),
    };
    return test_run_on_devices("codec_memory", cases, KILN_COUNT(cases));
}
