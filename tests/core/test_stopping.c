/* Jobs end early once their stop is due, and leave their stream fit for the next. */
#include "support/jobs.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "core/codecs/png/png.h"
#include "core/device/backend.h"

enum {
    WIDTH = 96,
    HEIGHT = 256,
    LEAST_CHECKS = HEIGHT / 64, /* no strip is taller */
};

/* A stop that becomes due at one of its checks. */
struct countdown {
    struct kiln_stop stop;
    uint32_t checks;
    uint32_t due_at;
};

static bool count_check(void *user)
{
    struct countdown *countdown = user;
    return ++countdown->checks >= countdown->due_at;
}

static const struct kiln_stop *start_countdown(struct countdown *countdown, uint32_t due_at)
{
    *countdown = (struct countdown){{count_check, countdown}, .due_at = due_at};
    return &countdown->stop;
}

static struct kiln_bytes noise_file(enum kiln_format format)
{
    return test_noise_file((struct kiln_shape){WIDTH, HEIGHT, 3, KILN_U8}, format);
}

/* Stands in for the CPU's back end, to see how often each launch asks. */
struct watch {
    struct kiln_backend backend;
    struct countdown countdown;
    uint32_t most_checks;
};

static enum kiln_status watch_launch(struct kiln_queue *queue, const struct kiln_dispatch *dispatch,
                                     struct kiln_error *err)
{
    struct watch *watch = (struct watch *)queue->context->backend;
    uint32_t before = watch->countdown.checks;
    enum kiln_status status = kiln_backend_cpu.launch(queue, dispatch, err);
    watch->most_checks = KILN_MAX(watch->most_checks, watch->countdown.checks - before);
    return status;
}

static enum kiln_status run_until(struct kiln_stream *stream, const struct kiln_recipe *recipe,
                                  struct watch *watch, uint32_t due_at)
{
    struct kiln_bytes reply = {0};
    struct kiln_job_result result;
    kiln_stream_set_stop(stream, start_countdown(&watch->countdown, due_at));
    enum kiln_status status = kiln_recipe_run(stream, recipe, &reply, &result);
    kiln_stream_set_stop(stream, NULL);
    kiln_bytes_free(&reply);
    return status;
}

/* Stops fall all over the job, so a sanitizer sees any kernel that uses what an early end left. */
static void check_stops(const struct test_device *test, const struct kiln_recipe *recipe)
{
    struct watch watch = {kiln_backend_cpu};
    watch.backend.launch = watch_launch;
    test->context->backend = &watch.backend;
    enum kiln_status status = run_until(test->stream, recipe, &watch, UINT32_MAX);
    test->context->backend = &kiln_backend_cpu;
    assert_int_equal(status, KILN_OK);
    if (watch.most_checks < LEAST_CHECKS)
        fail_msg("No kernel of '%s' asks more than %u times.", recipe->steps, watch.most_checks);

    uint32_t checks = watch.countdown.checks;
    for (uint32_t due_at = 1; due_at < checks; due_at += checks / 23 + 1) {
        assert_int_equal(run_until(test->stream, recipe, &watch, due_at), KILN_DEADLINE_EXCEEDED);
        assert_in_range(watch.countdown.checks, due_at, due_at + 16);
    }
    struct kiln_bytes reply = test_run_like_cpu(test, recipe);
    kiln_bytes_free(&reply);
}

static void cpu_kernels_stop_between_strips(void **state)
{
    static const char *const steps[] = {
        "blur sigma=5",
        "resize width=70",
        "resize width=3 height=100 fit=fill",
        "rotate angle=17",
        "rotate angle=90",
        "flip",
        "pad left=3",
        "pyr_down",
        "pyr_up",
        "gray",
        "adjust gamma=2",
        "pixelate",
        "equalize",
        "threshold",
        "threshold method=mean",
        "equalize clip=2",
        "levels",
        "median",
        "median size=9",
        "levels depth=u16 | median size=9",
        "morphology kind=tophat",
        "components",
        "canny",
        "corners",
        "align max_features=40",
        "segments",
        "track",
        "flow",
        "histogram",
        "pad left=40 top=40 | match",
        "hash",
        "overlay",
        "trim",
        "tensor",
    };
    const struct test_device *test = *state;
    if (test->device->runs_gpu_kernels)
        return;
    struct kiln_bytes file = noise_file(KILN_FORMAT_NPY);
    struct kiln_span span = kiln_bytes_span(&file);
    struct kiln_recipe recipe = {.parts = {[KILN_PART_IMAGE] = span,
                                           [KILN_PART_NEXT] = span,
                                           [KILN_PART_OVERLAY] = span,
                                           [KILN_PART_TEMPLATE] = span},
                                 .format = KILN_FORMAT_NPY};
    for (size_t i = 0; i < KILN_COUNT(steps); i++) {
        recipe.steps = steps[i];
        check_stops(test, &recipe);
    }
    kiln_bytes_free(&file);
}

/* It could not be stopped if it were all enqueued. Only the first steps run here. */
static void a_long_job_waits_for_its_stream_before_it_is_all_enqueued(void **state)
{
    const struct test_device *test = *state;
    if (test_small_inputs())
        skip();
    char steps[1024];
    char *end = stpcpy(steps, test->device->is_gpu ? "resize width=1500" : "resize width=400");
    for (int i = 0; i < 24; i++)
        end = stpcpy(end, "| blur sigma=30");
    struct kiln_bytes file = noise_file(KILN_FORMAT_NPY);
    struct kiln_recipe recipe = {steps, {kiln_bytes_span(&file)}, KILN_FORMAT_NPY};
    struct kiln_job_spec *spec;
    struct kiln_bytes body = {0};
    struct kiln_job_allowance unlimited = {UINT64_MAX, UINT64_MAX, UINT64_MAX};
    struct kiln_job *job;
    struct kiln_error err;
    assert_int_equal(kiln_recipe_build(&recipe, &spec, &body, &err), KILN_OK);
    assert_int_equal(kiln_job_create(test->stream, &kiln_direct_codec_calls, spec,
                                     kiln_bytes_span(&body), &unlimited, &job, &err),
                     KILN_OK);
    uint64_t before = kiln_device_context_stats(test->context).launches;
    enum kiln_job_next next;
    do
        next = kiln_job_advance(job);
    while (next != KILN_JOB_AFTER_STREAM && next != KILN_JOB_DONE);
    assert_int_equal(next, KILN_JOB_AFTER_STREAM);
    assert_in_range(kiln_device_context_stats(test->context).launches - before, 1, 12);
    kiln_job_destroy(&job);
    kiln_bytes_free(&body);
    kiln_bytes_free(&file);
    free(spec);
}

static void check_codec_stops(enum kiln_format format, const struct kiln_bitmap *pixels)
{
    const struct kiln_codec *codec = kiln_codec_get(format);
    struct countdown countdown;
    struct kiln_error err;
    struct kiln_bytes file = {0};
    struct kiln_encode_options encoding = {.quality = 85, .stop = start_countdown(&countdown, 4)};
    assert_int_equal(codec->encode(pixels, &encoding, &file, &err), KILN_DEADLINE_EXCEEDED);
    kiln_bytes_free(&file);

    file = test_encode(pixels, format);
    struct kiln_decode_options decoding = {.stop = start_countdown(&countdown, 4)};
    assert_int_equal(codec->decode(kiln_bytes_span(&file), &decoding, pixels, &err),
                     KILN_DEADLINE_EXCEEDED);
    kiln_bytes_free(&file);
}

static void jpeg_and_npy_stop_between_rows(void **state)
{
    (void)state;
    struct kiln_bitmap pixels = test_noise((struct kiln_shape){WIDTH, HEIGHT, 3, KILN_U8}, 1);
    check_codec_stops(KILN_FORMAT_JPEG, &pixels);
    check_codec_stops(KILN_FORMAT_NPY, &pixels);
    kiln_bitmap_destroy(&pixels);
}

static void a_large_png_goes_by_rows_and_stops_between_them(void **state)
{
    const struct test_device *test = *state;
    if (test->device->runs_gpu_kernels || test_small_inputs())
        return;
    struct kiln_shape shape = {4096, KILN_PNG_MAX_WHOLE_BYTES / (4096 * 8) + 1, 4, KILN_U16};
    struct kiln_bitmap pixels;
    struct kiln_error err;
    assert_int_equal(kiln_bitmap_create(shape, &pixels, &err), KILN_OK);
    for (uint32_t y = 0; y < shape.height; y++) {
        memset(kiln_bitmap_row(&pixels, y), (int)y, kiln_row_bytes(shape));
        kiln_bitmap_row(&pixels, y)[y] = (uint8_t)~y;
    }
    struct kiln_bytes file = test_encode(&pixels, KILN_FORMAT_PNG);
    struct kiln_bitmap decoded = test_decode(kiln_bytes_span(&file));
    assert_true(memcmp(decoded.pixels, pixels.pixels, kiln_shape_bytes(shape)) == 0);

    const struct kiln_codec *codec = kiln_codec_get(KILN_FORMAT_PNG);
    struct countdown countdown;
    struct kiln_decode_options decoding = {.stop = start_countdown(&countdown, 4)};
    assert_int_equal(codec->decode(kiln_bytes_span(&file), &decoding, &decoded, &err),
                     KILN_DEADLINE_EXCEEDED);
    struct kiln_encode_options encoding = {.stop = start_countdown(&countdown, 4)};
    assert_int_equal(codec->encode(&pixels, &encoding, &file, &err), KILN_DEADLINE_EXCEEDED);
    kiln_bytes_free(&file);
    kiln_bitmap_destroy(&decoded);
    kiln_bitmap_destroy(&pixels);
}

static void append_be32(struct kiln_bytes *bytes, uint32_t value)
{
    value = htobe32(value);
    kiln_bytes_append(bytes, &value, sizeof value);
}

/* One black pixel, behind so many deflate blocks that hold nothing. */
static struct kiln_bytes png_of_empty_blocks(uint32_t count)
{
    static const uint8_t empty_block[] = {0, 0, 0, 0xFF, 0xFF};
    static const uint8_t last_block_and_checksum[] = {1, 2, 0, 0xFD, 0xFF, 0, 0, 0, 2, 0, 1};
    struct kiln_bitmap pixel = test_noise((struct kiln_shape){1, 1, 1, KILN_U8}, 1);
    struct kiln_bytes file = test_encode(&pixel, KILN_FORMAT_PNG);
    kiln_bitmap_destroy(&pixel);
    file.size = KILN_PNG_IHDR_OFFSET + KILN_PNG_IHDR_BYTES + 4;
    append_be32(&file, 2 + count * sizeof empty_block + sizeof last_block_and_checksum);
    size_t start = file.size;
    kiln_bytes_append(&file, "IDAT\x78\x01", 6);
    for (uint32_t i = 0; i < count; i++)
        kiln_bytes_append(&file, empty_block, sizeof empty_block);
    kiln_bytes_append(&file, last_block_and_checksum, sizeof last_block_and_checksum);
    append_be32(&file, (uint32_t)crc32_z(0, file.data + start, file.size - start));
    kiln_bytes_append(&file, "\0\0\0\0IEND\xAE\x42\x60\x82", 12);
    return file;
}

static void a_long_png_of_few_pixels_stops_inside_its_data(void **state)
{
    const struct test_device *test = *state;
    if (test->device->runs_gpu_kernels || test_small_inputs())
        return;
    struct kiln_bytes file = png_of_empty_blocks(7000000);
    struct kiln_bitmap decoded = test_decode(kiln_bytes_span(&file));
    assert_int_equal(decoded.pixels[0], 0);
    struct countdown countdown;
    struct kiln_decode_options options = {.stop = start_countdown(&countdown, 20)};
    struct kiln_error err;
    assert_int_equal(
        kiln_codec_get(KILN_FORMAT_PNG)->decode(kiln_bytes_span(&file), &options, &decoded, &err),
        KILN_DEADLINE_EXCEEDED);
    kiln_bitmap_destroy(&decoded);
    kiln_bytes_free(&file);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(cpu_kernels_stop_between_strips),
        cmocka_unit_test(a_long_job_waits_for_its_stream_before_it_is_all_enqueued),
        cmocka_unit_test(jpeg_and_npy_stop_between_rows),
        cmocka_unit_test(a_large_png_goes_by_rows_and_stops_between_them),
        cmocka_unit_test(a_long_png_of_few_pixels_stops_inside_its_data),
    };
    return test_run_on_devices("stopping", cases, KILN_COUNT(cases));
}
