/* Every operation keeps to the memory that its job planned. */
#include <stdio.h>
#include <string.h>

#include "support/plans.h"

/* A large reply would hide a step's own peak, so an image is cropped at the end, behind a step that
 * keeps the two from being folded into one. Analyses set room aside for more features than noise
 * has, so their plans are not close. */
static void compare_answer(struct test_plan_rig *rig, const struct kiln_known_answer *answer)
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

    struct kiln_bytes file = test_noise_file(
        (struct kiln_shape){TEST_PLAN_WIDTH, TEST_PLAN_HEIGHT, answer->channels, answer->depth},
        KILN_FORMAT_NPY);
    struct kiln_span image = kiln_bytes_span(&file);
    struct kiln_recipe recipe = {.steps = steps,
                                 .parts = {[KILN_PART_IMAGE] = image,
                                           [KILN_PART_NEXT] = image,
                                           [KILN_PART_OVERLAY] = image,
                                           [KILN_PART_TEMPLATE] = image},
                                 .format = KILN_FORMAT_NPY,
                                 .has_band = answer->has_band,
                                 .draw = answer->draw};
    test_plan_compare(rig, answer->name, &recipe, !kiln_op_is_analysis(op));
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
    if (strcmp(op->name, "features") == 0 || strcmp(op->name, "align") == 0)
        return op->name;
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
    struct test_plan_rig rig;
    test_plan_open(&rig, *state);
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
    test_plan_close(&rig);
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
        {"hashed floats", "hash", 1, KILN_F32},
        {"pyramid down", "pyr_down levels=4", 4, KILN_F32},
        {"wide blur", "blur sigma=50", 1, KILN_F32},
        {"deep edges", "canny", 4, KILN_F32},
        {"deep levels", "equalize", 4, KILN_U16},
        {"deep threshold", "threshold value=0.5", 4, KILN_F32},
        {"long ellipse", "morphology kind=gradient size=9 shape=ellipse", 3, KILN_U8},
        {"many tiles", "equalize clip=2 tiles=64", 1, KILN_U8},
        {"many components", "threshold | components connectivity=4 max_components=100000", 1,
         KILN_U8},
        {"grey overlay", "gray | overlay", 4, KILN_U16},
        {"small blocks", "pixelate size=2", 4, KILN_U8},
        {"grey tensor", "tensor channels=gray", 4, KILN_U16},
        {"many corners", "corners max_corners=100000 min_distance=1", 3, KILN_F32},
        {"many features", "features max_features=20000", 1, KILN_U8},
        {"drawn corners", "corners", 4, KILN_U16, .draw = true},
        {"many bins", "histogram bins=65536", 4, KILN_U16},
    };
    struct test_plan_rig rig;
    test_plan_open(&rig, *state);
    for (size_t i = 0; i < KILN_COUNT(cases); i++)
        compare_answer(&rig, &cases[i]);
    test_plan_close(&rig);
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
    struct test_plan_rig rig;
    test_plan_open(&rig, *state);
    struct kiln_bytes hdr =
        labeled_png((struct kiln_shape){TEST_PLAN_WIDTH, TEST_PLAN_HEIGHT / 2, 3, KILN_U16},
                    (struct kiln_color_label){KILN_PRIMARIES_BT2020, KILN_TRANSFER_PQ});
    struct kiln_bytes wide =
        labeled_png((struct kiln_shape){TEST_PLAN_WIDTH, TEST_PLAN_HEIGHT / 2, 4, KILN_U8},
                    (struct kiln_color_label){KILN_PRIMARIES_DISPLAY_P3, KILN_TRANSFER_SRGB});
    struct kiln_recipe recipe = {"overlay | crop width=9", .format = KILN_FORMAT_NPY};
    recipe.parts[KILN_PART_IMAGE] = kiln_bytes_span(&hdr);
    recipe.parts[KILN_PART_OVERLAY] = kiln_bytes_span(&wide);
    test_plan_compare(&rig, "P3 over HDR", &recipe, true);
    recipe = (struct kiln_recipe){"corners", {kiln_bytes_span(&wide)}, KILN_FORMAT_NPY, true};
    test_plan_compare(&rig, "drawn on P3", &recipe, true);
    kiln_bytes_free(&hdr);
    kiln_bytes_free(&wide);
    test_plan_close(&rig);
}

static void a_clip_keeps_to_its_plan(void **state)
{
    static const char *const steps[] = {
        "track replenish=true max_corners=2000 window=3 iterations=1",
        "flip | track max_corners=9"};
    struct test_plan_rig rig;
    test_plan_open(&rig, *state);
    struct kiln_bytes file =
        test_noise_file((struct kiln_shape){640, 480, 3, KILN_U8}, KILN_FORMAT_NPY);
    struct kiln_span frames[12];
    for (size_t i = 0; i < KILN_COUNT(frames); i++)
        frames[i] = kiln_bytes_span(&file);
    for (size_t i = 0; i < KILN_COUNT(steps); i++) {
        struct kiln_recipe recipe = {steps[i],
                                     {frames[0], frames[0]},
                                     KILN_FORMAT_NPY,
                                     .later_frames = frames,
                                     .later_count = KILN_COUNT(frames)};
        test_plan_compare(&rig, "a clip", &recipe, true);
    }
    kiln_bytes_free(&file);
    test_plan_close(&rig);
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
    struct test_plan_rig rig;
    test_plan_open(&rig, *state);
    struct kiln_bytes file =
        test_noise_file((struct kiln_shape){32, 32, 1, KILN_U8}, KILN_FORMAT_NPY);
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
        test_plan_compare(&rig, texts[i].name, &recipe, false);
        kiln_bytes_free(&text);
    }
    kiln_bytes_free(&file);
    test_plan_close(&rig);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(every_operation_keeps_to_its_plan),
        cmocka_unit_test(chains_and_heavy_arguments_keep_to_their_plans),
        cmocka_unit_test(conversions_of_colour_keep_to_their_plans),
        cmocka_unit_test(a_clip_keeps_to_its_plan),
        cmocka_unit_test(points_keep_to_their_plan),
    };
    return test_run_on_devices("job_memory", cases, KILN_COUNT(cases));
}
