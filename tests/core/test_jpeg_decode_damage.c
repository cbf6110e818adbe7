/* Damaged and odd files: whatever the kernels trust, the CPU codec must decode alike. */
#include <string.h>

#include "core/codecs/jpeg/baseline.h"
#include "core/codecs/jpeg/device_decode.h"
#include "support/jpeg_damage.h"
#include "support/jpeg_files.h"

/* Codes of the standard's luminance tables, with their values. */
#define DC_SAME "00 "
#define DC_PLUS_2047 "111111110 11111111111 "
#define AC_ONE "00 1 "
#define SIXTEEN_ZEROS "11111111001 "
#define END_OF_BLOCK "1010 "
#define FLAT_BLOCK DC_SAME END_OF_BLOCK

static size_t scan_offset(const struct kiln_bytes *file)
{
    struct kiln_jpeg_baseline parsed;
    assert_true(kiln_jpeg_baseline_parse(kiln_bytes_span(file), &parsed));
    return (size_t)(parsed.scan.data - file->data);
}

static uint8_t *find_marker(const struct kiln_bytes *file, uint8_t marker)
{
    uint8_t *found = memmem(file->data, file->size, (uint8_t[]){0xff, marker}, 2);
    assert_non_null(found);
    return found;
}

/* Each is the scan of a grey picture of two blocks, with quantisers of 1. */
static void odd_scans(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    static const struct {
        const char *name;
        uint32_t restart_mcus;
        enum test_jpeg_outcome outcome;
        const char *scan;
    } scans[] = {
        {"plain", 0, TEST_JPEG_TRUSTED, DC_SAME AC_ONE END_OF_BLOCK FLAT_BLOCK},
        {"plain with a restart", 1, TEST_JPEG_TRUSTED, FLAT_BLOCK "|" FLAT_BLOCK},
        {"padded with zeros", 1, TEST_JPEG_TRUSTED, FLAT_BLOCK "00|" FLAT_BLOCK "00"},
        {"invalid DC code", 0, TEST_JPEG_DOUBTED, FLAT_BLOCK "1111111111111111"},
        {"invalid AC code", 0, TEST_JPEG_DOUBTED, FLAT_BLOCK DC_SAME "1111111111111111"},
        {"run past 63", 0, TEST_JPEG_DOUBTED,
         DC_SAME SIXTEEN_ZEROS SIXTEEN_ZEROS SIXTEEN_ZEROS SIXTEEN_ZEROS FLAT_BLOCK},
        {"a block short", 0, TEST_JPEG_DOUBTED, FLAT_BLOCK},
        {"cut inside a symbol", 0, TEST_JPEG_DOUBTED,
         FLAT_BLOCK DC_SAME "010 1"
                            "0 101"},
        {"a block over", 0, TEST_JPEG_DOUBTED, FLAT_BLOCK FLAT_BLOCK FLAT_BLOCK},
        {"a byte over", 0, TEST_JPEG_DOUBTED, FLAT_BLOCK FLAT_BLOCK "1111 00000000"},
        {"a byte over in an interval", 1, TEST_JPEG_DOUBTED, FLAT_BLOCK "11 00000000|" FLAT_BLOCK},
        {"DC out of range", 0, TEST_JPEG_DOUBTED,
         DC_PLUS_2047 END_OF_BLOCK DC_PLUS_2047 END_OF_BLOCK},
        {"empty", 0, TEST_JPEG_DECLINED, ""},
        {"empty interval", 1, TEST_JPEG_DECLINED, "|" FLAT_BLOCK FLAT_BLOCK},
        {"missing restart", 1, TEST_JPEG_DECLINED,
         FLAT_BLOCK FLAT_BLOCK "1111 0000 0000 0000 0000"},
        {"unannounced restart", 0, TEST_JPEG_DECLINED, FLAT_BLOCK "|" FLAT_BLOCK},
    };
    for (size_t i = 0; i < KILN_COUNT(scans); i++) {
        struct kiln_bytes file = test_jpeg_make(
            (struct test_jpeg){16, 8, .quality = 100, .restart_mcus = scans[i].restart_mcus});
        file.size = scan_offset(&file);
        test_jpeg_append_bits(&file, scans[i].scan);
        test_jpeg_append_end(&file);
        enum test_jpeg_outcome outcome = test_jpeg_decode(stream, kiln_bytes_span(&file), false);
        kiln_bytes_free(&file);
        if (outcome != scans[i].outcome)
            fail_msg("%s: outcome %d, expected %d", scans[i].name, outcome, scans[i].outcome);
    }
}

static void odd_markers_are_declined(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    static const struct {
        const char *name;
        uint8_t marker;
        uint8_t offset;
        uint8_t value;
    } edits[] = {
        {"JFIF 2", 0xe0, 9, 2},
        {"a quantiser of 0", 0xdb, 5, 0},
        {"a progressive frame", 0xc0, 1, 0xc2},
        {"12 bits", 0xc0, 4, 12},
        {"no height", 0xc0, 6, 0},
        {"too tall for its data", 0xc0, 5, 0xf0},
        {"4:1:1", 0xc0, 11, 0x41},
        {"missing quantisers", 0xc0, 12, 3},
        {"a DC symbol above 15", 0xc4, 21, 16},
        {"components out of order", 0xda, 5, 2},
        {"missing Huffman table", 0xda, 6, 0x03},
        {"part of the spectrum", 0xda, 12, 62},
        {"restart out of sequence", 0xd1, 1, 0xd2},
        {"a second scan", 0xd9, 1, 0xda},
    };
    for (size_t i = 0; i < KILN_COUNT(edits); i++) {
        struct kiln_bytes file = test_jpeg_make(
            (struct test_jpeg){32, 32, TEST_JPEG_420, .quality = 75, .restart_mcus = 1});
        find_marker(&file, edits[i].marker)[edits[i].offset] = edits[i].value;
        if (test_jpeg_decode(stream, kiln_bytes_span(&file), false) != TEST_JPEG_DECLINED)
            fail_msg("%s was not declined", edits[i].name);
        kiln_bytes_free(&file);
    }
}

static void every_cut_is_declined(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    struct kiln_bytes file =
        test_jpeg_make((struct test_jpeg){32, 32, TEST_JPEG_420, .quality = 75, .restart_mcus = 2});
    for (size_t size = 0; size < file.size; size++)
        assert_int_equal(test_jpeg_decode(stream, (struct kiln_span){file.data, size}, false),
                         TEST_JPEG_DECLINED);
    kiln_bytes_free(&file);
}

/* Raising the quantisers of a finished file takes its values through the range in which
 * libjpeg-turbo's transforms start to wrap and saturate. */
static void swollen_coefficients(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    uint32_t outcomes[TEST_JPEG_TRUSTED + 1] = {0};
    uint64_t seed = 2;
    for (uint32_t i = 0; i < (test_small_inputs() ? 6 : 600); i++) {
        struct kiln_bytes file = test_jpeg_make(
            (struct test_jpeg){8, 8, .content = i % 3, .quality = 100, .seed = seed});
        uint8_t *quantisers = find_marker(&file, 0xdb) + 5;
        memset(quantisers, 1 + (int)(i % 5), 64);
        for (uint32_t n = i % 4; n > 0; n--) {
            uint32_t place = test_random(&seed) % 64;
            quantisers[place] = (uint8_t)(1 + test_random(&seed) % 255);
        }
        outcomes[test_jpeg_decode(stream, kiln_bytes_span(&file), false)]++;
        kiln_bytes_free(&file);
    }
    assert_true(outcomes[TEST_JPEG_TRUSTED] > 0 && outcomes[TEST_JPEG_DOUBTED] > 0);
}

static void mutations(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    bool small = test_small_inputs();
    uint32_t count = test_long_run() ? (small ? 3000 : 100000) : (small ? 30 : 4000);
    uint32_t outcomes[TEST_JPEG_TRUSTED + 1] = {0};
    for (uint32_t i = 0; i < count; i++) {
        uint64_t seed = i;
        struct kiln_bytes file = test_jpeg_make(test_jpeg_random(small ? 24 : 64, &seed));
        size_t scan = scan_offset(&file);
        for (uint32_t n = 0; n <= i % 5 / 3; n++)
            test_jpeg_mutate(&file, scan, &seed);
        outcomes[test_jpeg_decode(stream, kiln_bytes_span(&file), i % 7 == 0)]++;
        kiln_bytes_free(&file);
    }
    print_message("%u mutations: %u declined, %u doubted, %u trusted\n", count,
                  outcomes[TEST_JPEG_DECLINED], outcomes[TEST_JPEG_DOUBTED],
                  outcomes[TEST_JPEG_TRUSTED]);
    for (size_t i = 0; i < KILN_COUNT(outcomes); i++)
        assert_true(outcomes[i] >= count / 20);
}

static void mutations_of_several_groups(void **state)
{
    struct kiln_stream *stream = test_jpeg_stream(state);
    if (test_small_inputs() && !test_long_run())
        skip();
    uint32_t doubted = 0;
    for (uint32_t i = 0; i < (test_small_inputs() ? 6 : 60); i++) {
        uint64_t seed = i;
        struct kiln_bytes file =
            test_jpeg_make((struct test_jpeg){640, 400, i % 4, i % TEST_JPEG_TABLES_COUNT,
                                              .quality = 85, .restart_mcus = i % 3 * 100});
        test_jpeg_mutate(&file, scan_offset(&file), &seed);
        doubted += test_jpeg_decode(stream, kiln_bytes_span(&file), false) == TEST_JPEG_DOUBTED;
        kiln_bytes_free(&file);
    }
    assert_true(doubted > 0);
}

/* The context hands out memory as the last job left it, as it does in service. */
static void half_a_file_shows_nothing_of_the_last(void **state)
{
    (void)test_jpeg_stream(state);
    struct test_device *on = *state;
    struct kiln_error err;
    struct kiln_device_context *context = NULL;
    struct kiln_stream *stream = NULL;
    struct kiln_device_context_options unpoisoned = {.device = on->device->index};
    assert_int_equal(kiln_device_context_create(on->driver, &unpoisoned, &context, &err), KILN_OK);
    assert_int_equal(kiln_stream_create(context, &stream, &err), KILN_OK);

    struct test_jpeg recipe = {48, 32, TEST_JPEG_420, .quality = 90};
    struct kiln_bytes file = test_jpeg_make(recipe);
    assert_int_equal(test_jpeg_decode(stream, kiln_bytes_span(&file), false), TEST_JPEG_TRUSTED);
    file.size = (scan_offset(&file) + file.size) / 2;
    assert_int_equal(test_jpeg_decode(stream, kiln_bytes_span(&file), false), TEST_JPEG_DECLINED);

    test_jpeg_append_end(&file);
    struct kiln_decode_options options = {0};
    struct kiln_device_decoding decoding;
    assert_true(kiln_jpeg_device_decode(stream, kiln_bytes_span(&file), &options, &decoding));
    struct kiln_bitmap pixels = kiln_image_download(stream, decoding.image);
    test_wait(stream);
    assert_false(kiln_jpeg_device_decode_trusted(&decoding));
    for (uint32_t y = 0; y < recipe.height; y++)
        for (uint32_t i = 0; i < 3 * recipe.width; i++)
            assert_int_equal(kiln_bitmap_row(&pixels, y)[i], 128);

    kiln_bytes_free(&file);
    kiln_device_context_destroy(&context);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(odd_scans),
        cmocka_unit_test(odd_markers_are_declined),
        cmocka_unit_test(every_cut_is_declined),
        cmocka_unit_test(swollen_coefficients),
        cmocka_unit_test(mutations),
        cmocka_unit_test(mutations_of_several_groups),
        cmocka_unit_test(half_a_file_shows_nothing_of_the_last),
    };
    return test_run_on_devices("jpeg_decode_damage", cases, KILN_COUNT(cases));
}
