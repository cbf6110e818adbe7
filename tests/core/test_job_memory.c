/* Compares what a job plans with its real peak, for every operation and codec there is.
 *
 * On the CPU the peak is the process's resident memory. A driver has much memory of its own, so on
 * other devices it is that of the stream's buffers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/device/backend.h"
#include "support/animations.h"
#include "support/jobs.h"
#include "support/peak.h"

enum {
    WIDTH = 1600,
    HEIGHT = 1200,
    /* Freed blocks in the middle of the heap stay resident, and the kernel counts in batches. */
    UNCERTAIN_BYTES = 1 << 20,
    IDLE_BYTES = 64 * 1024,
    /* A plan is for the hardest pixels, and counts copies that only a codec process needs. */
    MAX_EXCESS_FACTOR = 3,
};

struct rig {
    struct kiln_backend counting; /* first, so that a buffer leads to its rig */
    const struct kiln_backend *real;
    struct kiln_device_context *context;
    struct kiln_stream *stream;
    uint64_t peak_buffer_bytes;
    uint32_t misses;
};

static uint64_t buffer_bytes(const struct kiln_device_context *context)
{
    struct kiln_device_context_stats stats = kiln_device_context_stats(context);
    return context->device->unified_memory ? stats.device_bytes + stats.staging_bytes
                                           : KILN_MAX(stats.device_bytes, stats.staging_bytes);
}

static enum kiln_status create_and_count(struct kiln_buffer *buffer, struct kiln_error *err)
{
    struct rig *rig = (struct rig *)buffer->context->backend;
    rig->peak_buffer_bytes = KILN_MAX(rig->peak_buffer_bytes, buffer_bytes(buffer->context));
    return rig->real->memory_create(buffer, err);
}

static void open_rig(struct rig *rig, const struct test_device *test)
{
    if (test_small_inputs() || !test_peak_prepare())
        skip();
    /* Poisoned buffers have exact sizes, but all their pages are touched. */
    struct kiln_device_context_options options = {.device = test->device->index,
                                                  .max_idle_bytes = IDLE_BYTES,
                                                  .poison = test->device->runs_gpu_kernels};
    struct kiln_error err;
    *rig = (struct rig){0};
    assert_int_equal(kiln_device_context_create(test->driver, &options, &rig->context, &err),
                     KILN_OK);
    rig->real = rig->context->backend;
    rig->counting = *rig->real;
    rig->counting.memory_create = create_and_count;
    rig->context->backend = &rig->counting;
    assert_int_equal(kiln_stream_create(rig->context, &rig->stream, &err), KILN_OK);
}

static void close_rig(struct rig *rig)
{
    kiln_device_context_destroy(&rig->context);
    assert_int_equal(rig->misses, 0);
}

struct figures {
    uint64_t planned_bytes, peak_bytes;
    uint64_t planned_reply_bytes, reply_bytes;
};

/* As a worker does it, with the copy of the reply. */
static struct figures run(struct rig *rig, const struct kiln_job_spec *spec, struct kiln_span body)
{
    kiln_device_context_trim(rig->context);
    uint64_t table_bytes = rig->peak_buffer_bytes = buffer_bytes(rig->context);
    uint64_t start_bytes = test_peak_start();
    struct kiln_job *job;
    struct kiln_error err;
    assert_int_equal(kiln_job_create(rig->stream, &kiln_direct_codec_calls, spec, body,
                                     KILN_NO_JOB_BOUNDS, &job, &err),
                     KILN_OK);
    kiln_job_run(job);
    if (kiln_job_result(job)->error.status != KILN_OK)
        fail_msg("%s", kiln_job_result(job)->error.detail);
    struct kiln_job_reply reply;
    kiln_job_reply(job, &reply);
    struct kiln_bytes copy = {0};
    assert_non_null(kiln_bytes_reserve(&copy, reply.bytes));
    for (uint32_t i = 0; i < reply.count; i++)
        kiln_bytes_append(&copy, reply.pieces[i].data, reply.pieces[i].size);

    struct figures figures = {kiln_job_memory_bytes(job), test_peak_bytes(start_bytes),
                              kiln_job_reply_bytes(job), reply.bytes};
    if (rig->context->device->runs_gpu_kernels)
        figures.peak_bytes = rig->peak_buffer_bytes - table_bytes;
    kiln_bytes_free(&copy);
    kiln_job_destroy(&job);
    return figures;
}

static struct figures run_recipe(struct rig *rig, const struct kiln_recipe *recipe)
{
    struct kiln_job_spec *spec;
    struct kiln_bytes body = {0};
    struct kiln_error err;
    if (kiln_recipe_build(recipe, &spec, &body, &err) != KILN_OK)
        fail_msg("%s: %s", recipe->steps, err.detail);
    struct figures figures = run(rig, spec, kiln_bytes_span(&body));
    kiln_bytes_free(&body);
    free(spec);
    return figures;
}

static bool holds(const struct rig *rig, struct figures figures, bool must_be_close)
{
    bool is_resident = !rig->context->device->runs_gpu_kernels;
    bool is_close = !is_resident || !must_be_close ||
                    figures.planned_bytes <= MAX_EXCESS_FACTOR * figures.peak_bytes + KILN_MIB;
    return is_close &&
           figures.peak_bytes <= figures.planned_bytes + (is_resident ? UNCERTAIN_BYTES : 0) &&
           figures.reply_bytes <= figures.planned_reply_bytes;
}

/* A first use of some code brings its pages in, so a miss is measured again. */
static void compare(struct rig *rig, const char *name, const struct kiln_recipe *recipe,
                    bool must_be_close)
{
    struct figures figures = run_recipe(rig, recipe);
    if (!holds(rig, figures, must_be_close))
        figures = run_recipe(rig, recipe);
    bool is_miss = !holds(rig, figures, must_be_close);
    rig->misses += is_miss;
    if (is_miss || test_long_run())
        printf("%s %s (%.60s): planned %.1f MB, took %.1f; a reply of %.3f, got %.3f\n",
               is_miss ? "MISSED" : "held", name, recipe->steps,
               (double)figures.planned_bytes / 1e6, (double)figures.peak_bytes / 1e6,
               (double)figures.planned_reply_bytes / 1e6, (double)figures.reply_bytes / 1e6);
}

static struct kiln_bytes noise_file(struct kiln_shape shape, enum kiln_format format)
{
    struct kiln_bitmap noise = test_noise(shape, 1);
    struct kiln_bytes file = test_encode(&noise, format);
    kiln_bitmap_destroy(&noise);
    return file;
}

/* A large reply would hide a step's own peak, so an image is cropped at the end, behind a step that
 * keeps the two from being folded into one. Analyses set room aside for more features than noise
 * has, so their plans are not close. */
static void compare_answer(struct rig *rig, const struct kiln_known_answer *answer)
{
    const char *last = strrchr(answer->steps, '|');
    char name[32];
    uint32_t index;
    assert_int_equal(sscanf(last ? last + 1 : answer->steps, "%31s", name), 1);
    assert_true(kiln_op_find(name, &index));
    const struct kiln_op *op = kiln_op_at(index);
    char steps[256];
    (void)snprintf(steps, sizeof steps, "%s%s", answer->steps,
                   op->report || op->write ? "" : " | convert | crop width=1 height=1");

    struct kiln_bytes file = noise_file(
        (struct kiln_shape){WIDTH, HEIGHT, answer->channels, answer->depth}, KILN_FORMAT_NPY);
    struct kiln_span image = kiln_bytes_span(&file);
    struct kiln_recipe recipe = {
        .steps = steps,
        .parts = {[KILN_PART_IMAGE] = image, [KILN_PART_NEXT] = image, [KILN_PART_OVERLAY] = image},
        .format = KILN_FORMAT_NPY,
        .has_band = answer->has_band,
        .draw = answer->draw};
    compare(rig, answer->name, &recipe, !kiln_op_is_analysis(op));
    kiln_bytes_free(&file);
}

/* For an operation without known answers, or whose answers suit only their own scene's size. */
static const char *steps_in_place_of_answers(const struct kiln_op *op)
{
    if (strcmp(op->name, "rotate") == 0)
        return "rotate angle=45";
    if (strcmp(op->name, "pyr_up") == 0)
        return "pyr_down levels=2 | pyr_up levels=3";
    if (strcmp(op->name, "text") == 0)
        return "text text=Watermark size=300 tile=true";
    return op->answers.count == 0 ? op->name : NULL;
}

static bool can_draw_text(void)
{
    struct kiln_lettering lettering = {.text = "a", .size = 1, .line_width = 9};
    return kiln_lettering_measure(&lettering, &(struct kiln_shape){0}, &(struct kiln_error){0}) ==
           KILN_OK;
}

/* Between them, the known answers run every kernel. */
static void every_operation_keeps_to_its_plan(void **state)
{
    struct rig rig;
    open_rig(&rig, *state);
    for (uint32_t index = 0; index < kiln_op_count(); index++) {
        const struct kiln_op *op = kiln_op_at(index);
        const char *steps = steps_in_place_of_answers(op);
        if (op->draw_layer && !can_draw_text()) {
            print_message("%s skipped on this machine, which has no fonts\n", op->name);
            continue;
        }
        if (steps)
            compare_answer(&rig, &(struct kiln_known_answer){op->name, steps, 3, KILN_U16});
        for (size_t i = 0; !steps && i < op->answers.count; i++)
            compare_answer(&rig, &op->answers.items[i]);
    }
    close_rig(&rig);
}

/* Each result of a growing or shrinking chain is of a size that no released buffer suits. */
static void chains_and_heavy_arguments_keep_to_their_plans(void **state)
{
    static const struct kiln_known_answer cases[] = {
        {"growing",
         "resize width=1650 | resize width=1750 | resize width=1850 | resize width=1950 | "
         "resize width=2100 | resize width=9",
         4, KILN_U8},
        {"up and down",
         "resize width=2000 | resize width=1450 | resize width=2050 | resize width=9", 3, KILN_U8},
        {"squeezed", "resize width=9 height=60000 fit=fill", 4, KILN_U16},
        {"stretched", "resize width=60000 height=9 fit=fill", 4, KILN_U16},
        {"contained", "resize width=2000 height=900 fit=pad", 3, KILN_U8},
        {"covered", "resize width=2000 height=900 fit=cover", 3, KILN_U8},
        {"folded", "resize width=1700 height=2400 fit=fill | crop width=1699", 3, KILN_U8},
        {"measured", "trim | resize width=1500 | flip", 3, KILN_U8},
        {"pyramid down", "pyr_down levels=4", 4, KILN_F32},
        {"wide blur", "blur sigma=50", 1, KILN_F32},
        {"deep edges", "canny", 4, KILN_F32},
        {"deep levels", "equalize", 4, KILN_U16},
        {"deep threshold", "threshold value=0.5", 4, KILN_F32},
        {"grey overlay", "gray | overlay", 4, KILN_U16},
        {"small blocks", "pixelate size=2", 4, KILN_U8},
        {"grey tensor", "tensor channels=gray", 4, KILN_U16},
        {"many corners", "corners max_corners=100000 min_distance=1", 3, KILN_F32},
        {"drawn corners", "corners", 4, KILN_U16, .draw = true},
        {"many bins", "histogram bins=65536", 4, KILN_U16},
    };
    struct rig rig;
    open_rig(&rig, *state);
    for (size_t i = 0; i < KILN_COUNT(cases); i++)
        compare_answer(&rig, &cases[i]);
    close_rig(&rig);
}

static struct kiln_bytes labeled_png(struct kiln_shape shape, struct kiln_color_label label)
{
    struct kiln_bitmap pixels = test_noise(shape, 1);
    struct kiln_encode_options options = {.label = label, .has_effort = true};
    struct kiln_bytes file = {0};
    struct kiln_error err;
    assert_int_equal(kiln_codec_get(KILN_FORMAT_PNG)->encode(&pixels, &options, &file, &err),
                     KILN_OK);
    kiln_bitmap_destroy(&pixels);
    return file;
}

static void conversions_of_colour_keep_to_their_plans(void **state)
{
    struct rig rig;
    open_rig(&rig, *state);
    struct kiln_bytes hdr =
        labeled_png((struct kiln_shape){WIDTH, HEIGHT / 2, 3, KILN_U16},
                    (struct kiln_color_label){KILN_PRIMARIES_BT2020, KILN_TRANSFER_PQ});
    struct kiln_bytes wide =
        labeled_png((struct kiln_shape){WIDTH, HEIGHT / 2, 4, KILN_U8},
                    (struct kiln_color_label){KILN_PRIMARIES_DISPLAY_P3, KILN_TRANSFER_SRGB});
    struct kiln_recipe recipe = {"overlay | crop width=9", .format = KILN_FORMAT_NPY};
    recipe.parts[KILN_PART_IMAGE] = kiln_bytes_span(&hdr);
    recipe.parts[KILN_PART_OVERLAY] = kiln_bytes_span(&wide);
    compare(&rig, "P3 over HDR", &recipe, true);
    recipe = (struct kiln_recipe){"corners", {kiln_bytes_span(&wide)}, KILN_FORMAT_NPY, true};
    compare(&rig, "drawn on P3", &recipe, true);
    kiln_bytes_free(&hdr);
    kiln_bytes_free(&wide);
    close_rig(&rig);
}

static void compare_decoding(struct rig *rig, const char *name, struct kiln_bytes file)
{
    compare(
        rig, name,
        &(struct kiln_recipe){"crop width=1 height=1", {kiln_bytes_span(&file)}, KILN_FORMAT_NPY},
        true);
    kiln_bytes_free(&file);
}

static void compare_both_ways(struct rig *rig, enum kiln_format format, struct kiln_shape shape)
{
    const struct kiln_codec *codec = kiln_codec_get(format);
    char name[64];
    (void)snprintf(name, sizeof name, "%s of %u x %s", codec->name, shape.channels,
                   kiln_depth_name(shape.depth));
    struct kiln_bytes array = noise_file(shape, KILN_FORMAT_NPY);
    struct kiln_recipe recipe = {"convert", {kiln_bytes_span(&array)}, format};
    compare(rig, name, &recipe, true);
    compare_decoding(rig, name, test_run(rig->stream, &recipe));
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
    const uint32_t header[] = {0, 0, 54, 40, WIDTH, HEIGHT, 1 | 24 << 16, 0, 0, 0, 0, 0, 0};
    struct kiln_bitmap noise = test_noise((struct kiln_shape){WIDTH, HEIGHT, 3, KILN_U8}, 1);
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
    const uint32_t info[10] = {40, WIDTH, 2 * HEIGHT, 1 | 32 << 16};
    struct kiln_bitmap noise = test_noise((struct kiln_shape){WIDTH, HEIGHT, 4, KILN_U8}, 1);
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
        return (struct kiln_bytes){0};
    }
}

static void every_codec_keeps_to_its_plan(void **state)
{
    static const struct kiln_shape shapes[] = {
        {1024, 768, 1, KILN_U8}, {1024, 768, 4, KILN_U8}, {640, 480, 3, KILN_F32}};
    struct rig rig;
    open_rig(&rig, *state);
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
            compare_decoding(&rig, codec->name, file);
        else if (!codec->encode)
            fail_msg("This test needs a %s file.", codec->name);
    }
    close_rig(&rig);
}

static void files_that_kiln_cannot_write_keep_to_their_plans(void **state)
{
    static const char *const paths[] = {"formats/rainbow.heic", "formats/lossless_alpha.webp",
                                        "formats/lossy.webp", "formats/cmyk.jpg",
                                        "photos/city_progressive.jpg"};
    struct kiln_bytes first = test_read_image_file(paths[0]); /* or skips */
    kiln_bytes_free(&first);
    struct rig rig;
    open_rig(&rig, *state);
    for (size_t i = 0; i < KILN_COUNT(paths); i++) {
        struct kiln_bytes file = test_read_image_file(paths[i]);
        struct kiln_header header;
        struct kiln_error err;
        if (kiln_header_read(kiln_bytes_span(&file), &header, &err) != KILN_UNSUPPORTED_FORMAT)
            compare(&rig, paths[i],
                    &(struct kiln_recipe){"flip", {kiln_bytes_span(&file)}, KILN_FORMAT_NPY},
                    false);
        kiln_header_destroy(&header);
        kiln_bytes_free(&file);
    }
    close_rig(&rig);
}

static void animations_keep_to_their_plans(void **state)
{
    static const enum kiln_format formats[] = {KILN_FORMAT_GIF, KILN_FORMAT_PNG, KILN_FORMAT_WEBP,
                                               KILN_FORMAT_TIFF};
    struct rig rig;
    open_rig(&rig, *state);
    for (size_t i = 0; i < KILN_COUNT(formats); i++) {
        const struct kiln_codec *codec = kiln_codec_get(formats[i]);
        if (!codec)
            continue;
        struct kiln_bytes file =
            test_moving_noise(formats[i], (struct kiln_shape){512, 384, 4, KILN_U8}, 3,
                              &(struct kiln_encode_options){.quality = 50, .has_effort = true});
        struct kiln_recipe recipe = {"flip", {kiln_bytes_span(&file)}, formats[i]};
        compare(&rig, codec->name, &recipe, true);
        recipe.steps = "equalize | resize width=9";
        compare(&rig, codec->name, &recipe, false);
        kiln_bytes_free(&file);
    }
    close_rig(&rig);
}

/* Returns how often the job asked, and leaves its file in *reply. */
static uint32_t run_with_grants(struct rig *rig, const struct kiln_recipe *recipe,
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
    struct rig rig;
    open_rig(&rig, *state);
    struct kiln_bitmap frames[400];
    struct kiln_bitmap noise = test_noise((struct kiln_shape){16, 16, 3, KILN_U8}, 1);
    struct kiln_encode_options options = {0};
    for (size_t i = 0; i < KILN_COUNT(frames); i++)
        frames[i] = noise;
    struct kiln_bytes file = test_animate(KILN_FORMAT_PNG, frames, KILN_COUNT(frames), &options);
    struct kiln_recipe recipe = {
        "resize width=400 filter=nearest", {kiln_bytes_span(&file)}, KILN_FORMAT_PNG};
    struct figures figures = run_recipe(&rig, &recipe); /* of 192 MB of pixels */
    assert_in_range(figures.peak_bytes, 0, 8 * KILN_MIB);
    assert_in_range(figures.planned_bytes, 0, 48 * KILN_MIB);
    kiln_bytes_free(&file);
    kiln_bitmap_destroy(&noise);
    close_rig(&rig);
}

/* An overlay of noise makes a large reply of a small file. */
static void a_file_that_outgrows_its_room_asks_and_starts_again(void **state)
{
    if (!kiln_codec_get(KILN_FORMAT_TIFF))
        skip();
    struct rig rig;
    open_rig(&rig, *state);
    struct kiln_bytes file =
        test_moving_noise(KILN_FORMAT_PNG, (struct kiln_shape){2, 2, 3, KILN_U8}, 24,
                          &(struct kiln_encode_options){0});
    struct kiln_bytes overlay =
        noise_file((struct kiln_shape){512, 512, 3, KILN_U8}, KILN_FORMAT_NPY);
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
    close_rig(&rig);
}

struct repeated_text {
    const char *name, *start, *item, *end;
    uint32_t count;
};

static void points_keep_to_their_plan(void **state)
{
    static const struct repeated_text texts[] = {
        {"a long string", "{\"corners\":[],\"note\":\"", "0123456789abcdef", "\"}", 1 << 19},
        {"a long key", "{\"corners\":[],\"", "0123456789abcdef", "\":0}", 1 << 19},
        {"empty objects", "{\"corners\":[],\"note\":[", "{},", "0]}", 100000},
        {"numbers", "{\"corners\":[],\"note\":[", "0,", "0]}", 700000},
        {"empty strings", "{\"corners\":[],\"note\":[", "\"\",", "0]}", 700000},
        {"points", "[", "{\"x\":9,\"y\":9},", "[0,0]]", 20000},
    };
    struct rig rig;
    open_rig(&rig, *state);
    struct kiln_bytes file = noise_file((struct kiln_shape){32, 32, 1, KILN_U8}, KILN_FORMAT_NPY);
    for (size_t i = 0; i < KILN_COUNT(texts); i++) {
        struct kiln_bytes text = {0};
        kiln_bytes_printf(&text, "%s", texts[i].start);
        for (uint32_t n = 0; n < texts[i].count; n++)
            kiln_bytes_append(&text, texts[i].item, strlen(texts[i].item));
        kiln_bytes_printf(&text, "%s", texts[i].end);
        struct kiln_recipe recipe = {"track window=5 levels=1",
                                     {[KILN_PART_IMAGE] = kiln_bytes_span(&file),
                                      [KILN_PART_NEXT] = kiln_bytes_span(&file),
                                      [KILN_PART_POINTS] = kiln_bytes_span(&text)},
                                     KILN_FORMAT_NPY};
        compare(&rig, texts[i].name, &recipe, false);
        kiln_bytes_free(&text);
    }
    kiln_bytes_free(&file);
    close_rig(&rig);
}

static void a_profile_is_not_inflated_before_its_memory_is_granted(void **state)
{
    struct rig rig;
    open_rig(&rig, *state);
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
    assert_in_range(test_peak_bytes(start_bytes), 0, allowance.memory_bytes + UNCERTAIN_BYTES);
    assert_true(kiln_job_memory_bytes(job) >= KILN_MAX_ICC_BYTES);
    kiln_job_run(job);
    assert_int_equal(kiln_job_result(job)->error.status, KILN_OK);

    kiln_job_destroy(&job);
    free(spec);
    kiln_bytes_free(&body);
    kiln_bytes_free(&file);
    kiln_bitmap_destroy(&pixels);
    free(profile);
    close_rig(&rig);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(every_operation_keeps_to_its_plan),
        cmocka_unit_test(chains_and_heavy_arguments_keep_to_their_plans),
        cmocka_unit_test(conversions_of_colour_keep_to_their_plans),
        cmocka_unit_test(every_codec_keeps_to_its_plan),
        cmocka_unit_test(files_that_kiln_cannot_write_keep_to_their_plans),
        cmocka_unit_test(animations_keep_to_their_plans),
        cmocka_unit_test(memory_follows_the_reply_and_not_the_number_of_frames),
        cmocka_unit_test(a_file_that_outgrows_its_room_asks_and_starts_again),
        cmocka_unit_test(points_keep_to_their_plan),
        cmocka_unit_test(a_profile_is_not_inflated_before_its_memory_is_granted),
    };
    return test_run_on_devices("job_memory", cases, KILN_COUNT(cases));
}
