/* Progressive files: the kernels take the valid and complete ones, and give the CPU codec's pixels
 * for whatever they trust. */
#include <string.h>

#include "core/codecs/jpeg/progressive_upload.h"
#include "core/codecs/jpeg/syntax.h"
#include "support/jpeg_damage.h"
#include "support/jpeg_scans.h"

#define PROGRESSIVE_SCRIPTS TEST_JPEG_ONE_BY_ONE

static struct kiln_bytes make_file(struct test_jpeg recipe, enum test_jpeg_script script)
{
    struct kiln_bytes baseline = test_jpeg_make(recipe);
    struct test_jpeg_scans scans = {script, .restart_mcus = recipe.restart_mcus};
    struct kiln_bytes file = test_jpeg_recode(kiln_bytes_span(&baseline), scans);
    kiln_bytes_free(&baseline);
    return file;
}

static enum test_jpeg_outcome decode_and_free(struct kiln_stream *stream, struct kiln_bytes file,
                                              bool luma_only)
{
    enum test_jpeg_outcome outcome = test_jpeg_decode(stream, kiln_bytes_span(&file), luma_only);
    kiln_bytes_free(&file);
    return outcome;
}

static void assert_decodes(struct kiln_stream *stream, struct test_jpeg recipe,
                           enum test_jpeg_script script, bool luma_only)
{
    if (decode_and_free(stream, make_file(recipe, script), luma_only) != TEST_JPEG_TRUSTED)
        fail_msg("not trusted: %ux%u, script %d, sampling %d, content %d, quality %d, restart %u",
                 recipe.width, recipe.height, script, recipe.sampling, recipe.content,
                 recipe.quality, recipe.restart_mcus);
}

/* Scans of one component leave out the blocks that pad an MCU, and these sizes have such. */
static void every_script_in_every_sampling(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    uint32_t count = PROGRESSIVE_SCRIPTS * TEST_JPEG_SAMPLING_COUNT;
    for (uint32_t i = 0; i < count; i += test_small_inputs() ? 8 : 1) {
        struct test_jpeg recipe = {
            37, 19, i % TEST_JPEG_SAMPLING_COUNT, .quality = 92, .restart_mcus = i % 3, .seed = i};
        assert_decodes(stream, recipe, i / TEST_JPEG_SAMPLING_COUNT, false);
    }
}

static void random_files(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    uint32_t count = test_small_inputs() ? 4 : test_long_run() ? 3000 : 150;
    uint64_t seed = 1;
    for (uint32_t i = 0; i < count; i++)
        assert_decodes(stream, test_jpeg_random(test_small_inputs() ? 40 : 200, &seed),
                       i % PROGRESSIVE_SCRIPTS, i % 4 == 3);
}

/* Noise has the widest values and most correction bits; white has the longest runs of blocks. */
static void extreme_pictures(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    if (test_small_inputs())
        skip();
    static const struct test_jpeg recipes[] = {
        {160, 120, TEST_JPEG_444, .content = TEST_JPEG_HARSH_NOISE, .quality = 100},
        {160, 120, TEST_JPEG_420, .content = TEST_JPEG_NOISE, .quality = 1},
        {2048, 1100, TEST_JPEG_GRAY, .content = TEST_JPEG_WHITE, .quality = 90},
        {1203, 901, TEST_JPEG_420, .content = TEST_JPEG_FRAMED, .quality = 85},
        {1203, 601, TEST_JPEG_422, .quality = 85, .restart_mcus = 5000},
        {65500, 3, TEST_JPEG_420, .quality = 75},
        {3, 65500, TEST_JPEG_420, .quality = 75},
    };
    for (size_t i = 0; i < KILN_COUNT(recipes); i++) {
        assert_decodes(stream, recipes[i], TEST_JPEG_USUAL_PROGRESSION, false);
        assert_decodes(stream, recipes[i], i % 2 ? TEST_JPEG_REFINED_DC : TEST_JPEG_BIT_PLANES,
                       false);
    }
    struct test_jpeg huge = {12000, 8001, TEST_JPEG_420, .quality = 85};
    if (test_long_run())
        assert_decodes(stream, huge, TEST_JPEG_USUAL_PROGRESSION, false);
}

/* Scans by hand, for a grey picture of two blocks. These are the codes of its two tables. */
#define DC_SAME "00 "
#define DC_PLUS_2047 "01 11111111111 "
#define END_ONE "000 "
#define END_TWO "001 0 "
#define END_THREE "001 1 "
#define PLUS_ONE "010 1 "
#define SIXTEEN_ZEROS "011 "
#define PLUS_THREE "100 11 "
#define ZERO_THEN_MINUS_ONE "101 0 "

struct written_scan {
    uint8_t first, last, shifts; /* Ss, Se, and Ah with Al */
    const char *bits;
};

#define FLAT_DC                                                                                    \
    {                                                                                              \
        0, 0, 0, DC_SAME DC_SAME                                                                   \
    }
#define FLAT_AC                                                                                    \
    {                                                                                              \
        1, 63, 0, END_TWO                                                                          \
    }
#define COARSE_AC                                                                                  \
    {                                                                                              \
        1, 63, 0x01, PLUS_ONE END_ONE PLUS_THREE END_ONE                                           \
    }

static struct kiln_bytes write_headers(uint8_t restart_mcus)
{
    static const uint8_t start[] = {0xff, KILN_MARKER_SOI, 0xff, KILN_MARKER_DQT, 0, 67, 0};
    static const uint8_t frame[] = {0xff, KILN_MARKER_SOF2, 0, 11, 8, 0, 8, 0, 16, 1, 1, 0x11, 0};
    static const uint8_t dc[] = {0xff, KILN_MARKER_DHT, 0, 21, 0x00, [6] = 2, [21] = 0, 11};
    static const uint8_t ac[] = {
        0xff, KILN_MARKER_DHT, 0, 25, 0x10, [7] = 6, [21] = 0x00, 0x10, 0x01, 0xf0, 0x02, 0x11};
    const uint8_t restarts[] = {0xff, KILN_MARKER_DRI, 0, 4, 0, restart_mcus};
    uint8_t quantisers[64];
    memset(quantisers, 16, sizeof quantisers);

    struct kiln_bytes file = {0};
    kiln_bytes_append(&file, start, sizeof start);
    kiln_bytes_append(&file, quantisers, sizeof quantisers);
    kiln_bytes_append(&file, frame, sizeof frame);
    kiln_bytes_append(&file, dc, sizeof dc);
    kiln_bytes_append(&file, ac, sizeof ac);
    kiln_bytes_append(&file, restarts, sizeof restarts);
    return file;
}

static void append_scan(struct kiln_bytes *file, struct written_scan scan)
{
    const uint8_t header[] = {0xff, KILN_MARKER_SOS, 0,         8,          1, 1,
                              0,    scan.first,      scan.last, scan.shifts};
    kiln_bytes_append(file, header, sizeof header);
    test_jpeg_append_bits(file, scan.bits);
}

struct written_file {
    const char *name;
    struct written_scan scans[4];
    uint8_t restart_mcus;
};

static void assert_outcomes(void **state, const struct written_file *files, size_t count,
                            enum test_jpeg_outcome expected)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    for (const struct written_file *written = files; written < files + count; written++) {
        struct kiln_bytes file = write_headers(written->restart_mcus);
        for (size_t i = 0; i < KILN_COUNT(written->scans) && written->scans[i].bits; i++)
            append_scan(&file, written->scans[i]);
        test_jpeg_append_end(&file);
        enum test_jpeg_outcome outcome = decode_and_free(stream, file, false);
        if (outcome != expected)
            fail_msg("%s: outcome %d, expected %d", written->name, outcome, expected);
    }
}

static void odd_but_valid_scans_are_trusted(void **state)
{
    static const struct written_file files[] = {
        {"flat", {FLAT_DC, FLAT_AC}},
        {"restarts", {{0, 0, 0, DC_SAME "|" DC_SAME}, {1, 63, 0, END_ONE "|" END_ONE}}, 1},
        {"zeros to the band's end",
         {FLAT_DC, {1, 16, 0, SIXTEEN_ZEROS END_ONE}, {17, 63, 0, END_TWO}}},
        {"corrections alone", {FLAT_DC, COARSE_AC, {1, 63, 0x10, END_TWO "1 1"}}},
        {"corrections within runs",
         {FLAT_DC,
          COARSE_AC,
          {1, 63, 0x10, ZERO_THEN_MINUS_ONE "1" END_ONE SIXTEEN_ZEROS "1" PLUS_ONE END_ONE}}},
        {"a band without zeros",
         {FLAT_DC, COARSE_AC, {1, 1, 0x10, END_ONE "1" END_ONE "0"}, {2, 63, 0x10, END_TWO}}},
    };
    assert_outcomes(state, files, KILN_COUNT(files), TEST_JPEG_TRUSTED);
}

static void odd_progressions_are_declined(void **state)
{
    static const struct written_file files[] = {
        {"no AC", {FLAT_DC}},
        {"AC before DC", {FLAT_AC, FLAT_DC}},
        {"a coefficient missing", {FLAT_DC, {1, 62, 0, END_TWO}}},
        {"a bit of AC missing", {FLAT_DC, COARSE_AC}},
        {"a bit of DC missing", {{0, 0, 0x01, DC_SAME DC_SAME}, FLAT_AC}},
        {"a band twice", {FLAT_DC, FLAT_AC, FLAT_AC}},
        {"nothing to refine", {FLAT_DC, {1, 63, 0x10, END_TWO}}},
        {"two bits at once", {FLAT_DC, {1, 63, 0x02, END_TWO}, {1, 63, 0x20, END_TWO}}},
        {"a band past 63", {FLAT_DC, {1, 64, 0, END_TWO}}},
        {"DC with AC", {{0, 63, 0, DC_SAME DC_SAME}}},
    };
    assert_outcomes(state, files, KILN_COUNT(files), TEST_JPEG_DECLINED);
}

static void invalid_scans_are_declined(void **state)
{
    static const struct written_file files[] = {
        {"invalid DC code", {{0, 0, 0, DC_SAME "10 00000000000000"}, FLAT_AC}},
        {"invalid AC code", {FLAT_DC, {1, 63, 0, END_ONE "110 0000000000000"}}},
        {"empty", {FLAT_DC, {1, 63, 0, ""}}},
        {"a block over", {FLAT_DC, {1, 63, 0, END_THREE}}},
        {"a byte over", {FLAT_DC, {1, 63, 0, END_TWO "1111 00000000"}}},
        {"a run past the band", {FLAT_DC, {1, 15, 0, SIXTEEN_ZEROS END_ONE}, {16, 63, 0, END_TWO}}},
        {"a run past the zeros",
         {FLAT_DC,
          COARSE_AC,
          {1, 16, 0x10, SIXTEEN_ZEROS "1" END_ONE "1"},
          {17, 63, 0x10, END_TWO}}},
        {"a wide value in a refinement",
         {FLAT_DC, COARSE_AC, {1, 63, 0x10, PLUS_THREE "1" END_TWO "1"}}},
        {"a run past a restart",
         {{0, 0, 0, DC_SAME "|" DC_SAME}, {1, 63, 0, END_TWO "|" END_ONE}},
         1},
        {"missing restart", {FLAT_DC, FLAT_AC}, 1},
        {"unannounced restart", {FLAT_DC, {1, 63, 0, END_TWO "|"}}},
    };
    assert_outcomes(state, files, KILN_COUNT(files), TEST_JPEG_DECLINED);
}

static void values_out_of_range_are_doubted(void **state)
{
    static const struct written_file file = {"DC", {{0, 0, 0, DC_PLUS_2047 DC_SAME}, FLAT_AC}};
    assert_outcomes(state, &file, 1, TEST_JPEG_DOUBTED);
}

static void too_many_bands_are_declined(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    for (uint8_t bands = 16; bands <= 63; bands++) {
        struct kiln_bytes file = write_headers(0);
        append_scan(&file, (struct written_scan)FLAT_DC);
        for (uint8_t i = 1; i <= bands; i++)
            append_scan(&file, (struct written_scan){i, i < bands ? i : 63, 0, END_TWO});
        test_jpeg_append_end(&file);
        assert_int_equal(decode_and_free(stream, file, false),
                         bands == 16 ? TEST_JPEG_TRUSTED : TEST_JPEG_DECLINED);
    }
}

static void every_cut_is_declined(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    struct test_jpeg recipe = {32, 32, TEST_JPEG_420, .quality = 75, .restart_mcus = 2};
    struct kiln_bytes file = make_file(recipe, TEST_JPEG_USUAL_PROGRESSION);
    for (size_t size = 0; size < file.size - 2; size++) {
        struct kiln_bytes cut = {0};
        kiln_bytes_append(&cut, file.data, size);
        if (size % 2 == 0)
            test_jpeg_append_end(&cut);
        assert_int_equal(decode_and_free(stream, cut, false), TEST_JPEG_DECLINED);
    }
    kiln_bytes_free(&file);
}

static void mutations(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    bool small = test_small_inputs();
    uint32_t count = test_long_run() ? (small ? 3000 : 40000) : (small ? 60 : 4000);
    uint32_t outcomes[TEST_JPEG_TRUSTED + 1] = {0};
    for (uint32_t i = 0; i < count; i++) {
        uint64_t seed = i;
        uint32_t max_side = small ? 24 : i % 200 == 0 ? 700 : 48; /* some have several stretches */
        struct kiln_bytes file =
            make_file(test_jpeg_random(max_side, &seed), i % PROGRESSIVE_SCRIPTS);
        const uint8_t *scan = memmem(file.data, file.size, (uint8_t[]){0xff, KILN_MARKER_SOS}, 2);
        size_t offset = (size_t)(scan - file.data);
        for (uint32_t n = 0; n <= i % 5 / 4; n++)
            test_jpeg_mutate(&file, offset, &seed);
        outcomes[decode_and_free(stream, file, i % 11 == 0)]++;
    }
    print_message("%u mutations: %u declined, %u doubted, %u trusted\n", count,
                  outcomes[TEST_JPEG_DECLINED], outcomes[TEST_JPEG_DOUBTED],
                  outcomes[TEST_JPEG_TRUSTED]);
    assert_true(outcomes[TEST_JPEG_DECLINED] >= count / 20);
    assert_true(outcomes[TEST_JPEG_TRUSTED] >= count / 20);
}

static bool count_down(void *user)
{
    uint32_t *asks_left = user;
    if (*asks_left == 0)
        return true;
    --*asks_left;
    return false;
}

/* A flat picture has few bytes, so most of the asking must come from its blocks. */
static void the_pass_can_be_stopped_at_any_point(void **state)
{
    (void)state;
    if (test_small_inputs())
        skip();
    struct test_jpeg recipe = {2048, 1024, .content = TEST_JPEG_WHITE, .quality = 90};
    struct kiln_bytes file = make_file(recipe, TEST_JPEG_LIKE_PHOTOSHOP);
    struct kiln_bytes upload = {0};
    uint32_t asks_left = 0;
    const struct kiln_stop stop = {count_down, &asks_left};
    uint32_t asks = 0;
    while (!kiln_jpeg_progressive_upload_write(kiln_bytes_span(&file), &stop, &upload)) {
        assert_null(upload.data);
        assert_true(asks < 200);
        asks_left = ++asks;
    }
    assert_true(asks >= 16);
    kiln_bytes_free(&upload);
    kiln_bytes_free(&file);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(every_script_in_every_sampling),
        cmocka_unit_test(random_files),
        cmocka_unit_test(extreme_pictures),
        cmocka_unit_test(odd_but_valid_scans_are_trusted),
        cmocka_unit_test(odd_progressions_are_declined),
        cmocka_unit_test(invalid_scans_are_declined),
        cmocka_unit_test(values_out_of_range_are_doubted),
        cmocka_unit_test(too_many_bands_are_declined),
        cmocka_unit_test(every_cut_is_declined),
        cmocka_unit_test(mutations),
        cmocka_unit_test(the_pass_can_be_stopped_at_any_point),
    };
    return test_run_on_devices("jpeg_progressive", cases, KILN_COUNT(cases));
}
