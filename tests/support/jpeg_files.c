#include "support/jpeg_files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>

#include "core/codecs/jpeg/device_decode.h"
#include "support/decoding.h"

static uint8_t scene_sample(uint32_t x, uint32_t y, uint32_t channel, uint64_t *seed)
{
    uint32_t ramp = (x * (channel + 1) + y * (3 - channel)) / 3 % 160;
    uint32_t patch = (x / 23 + y / 17 + channel) % 3 * 40;
    return (uint8_t)(ramp + patch + test_random(seed) % 16);
}

static uint8_t content_sample(struct test_jpeg *recipe, uint32_t x, uint32_t y, uint32_t channel)
{
    switch (recipe->content) {
    case TEST_JPEG_NOISE:
        return (uint8_t)test_random(&recipe->seed);
    case TEST_JPEG_HARSH_NOISE:
        return test_random(&recipe->seed) % 2 ? 255 : 0;
    case TEST_JPEG_FRAMED:
        if (3 * x / recipe->width != 1 || 3 * y / recipe->height != 1)
            return 255;
        return scene_sample(x, y, channel, &recipe->seed);
    case TEST_JPEG_WHITE:
        return 255;
    case TEST_JPEG_BLACK:
        return 0;
    case TEST_JPEG_CHECKS:
        return (x / 4 + y / 4) % 2 ? 255 : 0;
    default:
        return scene_sample(x, y, channel, &recipe->seed);
    }
}

static void set_sampling(struct jpeg_compress_struct *jpeg, enum test_jpeg_sampling sampling)
{
    static const struct {
        int luma_columns;
        int luma_rows;
        int chroma_rows; /* 0 for grey */
    } factors[TEST_JPEG_SAMPLING_COUNT] = {
        [TEST_JPEG_GRAY] = {1, 1, 0},         [TEST_JPEG_420] = {2, 2, 1},
        [TEST_JPEG_422] = {2, 1, 1},          [TEST_JPEG_444] = {1, 1, 1},
        [TEST_JPEG_GRAY_2X2] = {2, 2, 0},     [TEST_JPEG_422_TWO_ROWS] = {2, 2, 2},
        [TEST_JPEG_444_TWO_ROWS] = {1, 2, 2},
    };
    jpeg_set_colorspace(jpeg, factors[sampling].chroma_rows ? JCS_YCbCr : JCS_GRAYSCALE);
    jpeg->comp_info[0].h_samp_factor = factors[sampling].luma_columns;
    jpeg->comp_info[0].v_samp_factor = factors[sampling].luma_rows;
    for (int i = 1; i < jpeg->num_components; i++)
        jpeg->comp_info[i].v_samp_factor = factors[sampling].chroma_rows;
}

/* Keeps the table's symbols, and spreads them evenly over the six longest lengths. */
static void lengthen_codes(JHUFF_TBL *table)
{
    int symbols = 0;
    for (int bits = 1; bits <= 16; bits++)
        symbols += table->bits[bits];
    for (int bits = 1; bits <= 16; bits++)
        table->bits[bits] = (UINT8)(bits > 10 ? symbols / 6 : 0);
}

static void set_tables(struct jpeg_compress_struct *jpeg, enum test_jpeg_tables tables)
{
    jpeg->optimize_coding = tables != TEST_JPEG_STANDARD && tables != TEST_JPEG_LONG_CODES;
    if (tables == TEST_JPEG_ONE_PAIR || tables == TEST_JPEG_THREE_PAIRS)
        for (int i = 0; i < jpeg->num_components; i++)
            jpeg->comp_info[i].dc_tbl_no = jpeg->comp_info[i].ac_tbl_no =
                tables == TEST_JPEG_ONE_PAIR ? 0 : i;
    for (int i = 0; i < 2 && tables == TEST_JPEG_LONG_CODES; i++) {
        lengthen_codes(jpeg->dc_huff_tbl_ptrs[i]);
        lengthen_codes(jpeg->ac_huff_tbl_ptrs[i]);
    }
}

static void write_rows(struct jpeg_compress_struct *jpeg, struct test_jpeg *recipe)
{
    uint8_t *row = malloc((size_t)3 * recipe->width);
    assert_non_null(row);
    bool is_flat = recipe->content == TEST_JPEG_WHITE || recipe->content == TEST_JPEG_BLACK;
    for (uint32_t y = 0; y < recipe->height; y++) {
        for (uint32_t i = 0; i < 3 * recipe->width && (y == 0 || !is_flat); i++)
            row[i] = content_sample(recipe, i / 3, y, i % 3);
        jpeg_write_scanlines(jpeg, &row, 1);
    }
    free(row);
}

struct kiln_bytes test_jpeg_make(struct test_jpeg recipe)
{
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&jpeg);
    unsigned char *data = NULL;
    unsigned long size = 0;
    jpeg_mem_dest(&jpeg, &data, &size);

    jpeg.image_width = recipe.width;
    jpeg.image_height = recipe.height;
    jpeg.input_components = 3;
    jpeg.in_color_space = JCS_RGB;
    jpeg_set_defaults(&jpeg);
    errors.trace_level = -1; /* no caution about coarse quantisers */
    jpeg_set_quality(&jpeg, recipe.quality, FALSE);
    set_sampling(&jpeg, recipe.sampling);
    set_tables(&jpeg, recipe.tables);
    jpeg.restart_interval = recipe.restart_mcus;

    jpeg_start_compress(&jpeg, TRUE);
    write_rows(&jpeg, &recipe);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);

    struct kiln_bytes file = {0};
    kiln_bytes_append(&file, data, size);
    free(data);
    assert_false(file.failed);
    return file;
}

struct test_jpeg test_jpeg_random(uint32_t max_side, uint64_t *seed)
{
    struct test_jpeg recipe;
    recipe.width = 1 + test_random(seed) % max_side;
    recipe.height = 1 + test_random(seed) % max_side;
    recipe.sampling = test_random(seed) % TEST_JPEG_SAMPLING_COUNT;
    recipe.tables = test_random(seed) % TEST_JPEG_TABLES_COUNT;
    recipe.content = test_random(seed) % (TEST_JPEG_FRAMED + 1);
    recipe.quality = 1 + (int)(test_random(seed) % 100);
    recipe.restart_mcus = test_random(seed) % 2 ? 0 : 1 + test_random(seed) % (max_side / 4);
    recipe.seed = test_random(seed);
    return recipe;
}

static void assert_as_on_cpu(const struct kiln_bitmap *actual, struct kiln_span file,
                             bool luma_only)
{
    struct kiln_error err = {0};
    struct kiln_header header;
    struct kiln_bitmap expected = {0};
    enum kiln_status status = kiln_header_read(file, &header, &err);
    struct kiln_decode_options options = {.luma_only = luma_only && header.has_luma};
    if (status == KILN_OK)
        status = test_try_decode(file, &header, &options, &expected, &err);
    kiln_header_destroy(&header);
    if (status != KILN_OK)
        fail_msg("the kernels trusted a file that the CPU codec refuses: %s", err.detail);
    test_assert_same_pixels(actual, &expected);
    kiln_bitmap_destroy(&expected);
}

static bool enqueue(struct kiln_stream *stream, struct kiln_span file,
                    const struct kiln_decode_options *options, struct kiln_bytes *prepared,
                    struct kiln_device_decoding *out)
{
    const struct kiln_device_coder *coder = kiln_codec_get(KILN_FORMAT_JPEG)->device_coder;
    uint64_t most_bytes = coder->preparation_bytes(file);
    if (most_bytes == 0)
        return coder->decode(stream, file, options, out);
    if (!coder->prepare(file, NULL, prepared))
        return false;
    assert_in_range(prepared->capacity, 1, most_bytes);
    return coder->decode_prepared(stream, file, kiln_bytes_span(prepared), options, out);
}

enum test_jpeg_outcome test_jpeg_decode(struct kiln_stream *stream, struct kiln_span file,
                                        bool luma_only)
{
    /* An exact allocation lets a sanitizer see a read past the end. */
    uint8_t *copy = malloc(KILN_MAX(file.size, 1));
    assert_non_null(copy);
    memcpy(copy, file.data, file.size);
    struct kiln_decode_options options = {.luma_only = luma_only};
    struct kiln_device_decoding decoding;
    struct kiln_bytes prepared = {0};
    bool accepted =
        enqueue(stream, (struct kiln_span){copy, file.size}, &options, &prepared, &decoding);
    free(copy);

    enum test_jpeg_outcome outcome = TEST_JPEG_DECLINED;
    if (accepted) {
        struct kiln_bitmap pixels = kiln_image_download(stream, decoding.image);
        test_wait(stream);
        bool trusted = kiln_jpeg_device_decode_trusted(&decoding);
        if (trusted)
            assert_as_on_cpu(&pixels, file, luma_only);
        outcome = trusted ? TEST_JPEG_TRUSTED : TEST_JPEG_DOUBTED;
    }
    kiln_stream_reset(stream);
    kiln_bytes_free(&prepared);
    return outcome;
}

struct kiln_stream *test_jpeg_stream(void **state)
{
    struct test_device *on = test_device_with_kernels(state);
    kiln_stream_reset(on->stream);
    return on->stream;
}
