#include "support/jpeg_scans.h"

#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

enum {
    MAX_PASSES = 8
};

/* Which components share a scan. */
enum {
    APART,
    FROM_LUMA,
    FROM_CHROMA,
};

/* What each component gets in turn: Ss, Se, Ah and Al, in the standard's terms, and the grouping.
 */
static const struct {
    int count;
    int passes[MAX_PASSES][5];
} scripts[TEST_JPEG_SCRIPT_COUNT] = {
    [TEST_JPEG_NARROW_BANDS] = {4, {{0, 0}, {1, 1}, {6, 63}, {2, 5}}},
    [TEST_JPEG_BIT_PLANES] = {8,
                              {{0, 0},
                               {1, 9, 0, 4},
                               {10, 63, 0, 4},
                               {1, 63, 4, 3},
                               {1, 63, 3, 2},
                               {1, 63, 2, 1},
                               {63, 63, 1, 0},
                               {1, 62, 1, 0}}},
    [TEST_JPEG_LIKE_MOZJPEG] =
        {4, {{0, 0, 0, 0, FROM_CHROMA}, {1, 8, 0, 1}, {9, 63, 0, 1}, {1, 63, 1, 0}}},
    [TEST_JPEG_LIKE_JPEGLI] = {5, {{0, 0}, {1, 2}, {3, 63, 0, 2}, {3, 63, 2, 1}, {3, 63, 1, 0}}},
    [TEST_JPEG_LIKE_PHOTOSHOP] = {3, {{0, 0, 0, 0, FROM_LUMA}, {1, 5}, {6, 63}}},
    [TEST_JPEG_REFINED_DC] =
        {4, {{0, 0, 0, 2}, {0, 0, 2, 1, FROM_LUMA}, {1, 63}, {0, 0, 1, 0, FROM_CHROMA}}},
    [TEST_JPEG_ONE_BY_ONE] = {1, {{0, 63}}},
};

static void set_script(struct jpeg_compress_struct *jpeg, enum test_jpeg_script script,
                       jpeg_scan_info *scans)
{
    if (script == TEST_JPEG_USUAL_PROGRESSION) {
        jpeg_simple_progression(jpeg);
        return;
    }
    jpeg->scan_info = scans;
    for (int i = 0; i < scripts[script].count; i++) {
        const int *pass = scripts[script].passes[i];
        for (int c = 0, count; c < jpeg->num_components; c += count) {
            bool is_shared = pass[4] == (c == 0 ? FROM_LUMA : FROM_CHROMA);
            count = is_shared ? jpeg->num_components - c : 1;
            scans[jpeg->num_scans++] =
                (jpeg_scan_info){count, {c, c + 1, c + 2}, pass[0], pass[1], pass[2], pass[3]};
        }
    }
}

struct kiln_bytes test_jpeg_recode(struct kiln_span file, struct test_jpeg_scans scans)
{
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct from = {.err = jpeg_std_error(&errors)};
    errors.trace_level = -1; /* no caution about coarse quantisers */
    jpeg_create_decompress(&from);
    jpeg_mem_src(&from, file.data, file.size);
    jpeg_read_header(&from, TRUE);
    jvirt_barray_ptr *coefficients = jpeg_read_coefficients(&from);

    struct jpeg_compress_struct to = {.err = &errors};
    jpeg_create_compress(&to);
    unsigned char *data = NULL;
    unsigned long size = 0;
    jpeg_mem_dest(&to, &data, &size);
    jpeg_copy_critical_parameters(&from, &to);
    jpeg_scan_info script[MAX_PASSES * MAX_COMPONENTS];
    set_script(&to, scans.script, script);
    to.arith_code = scans.arithmetic;
    to.restart_interval = scans.restart_mcus;
    jpeg_write_coefficients(&to, coefficients);
    jpeg_finish_compress(&to);
    jpeg_destroy_compress(&to);
    jpeg_destroy_decompress(&from);

    struct kiln_bytes recoded = {0};
    kiln_bytes_append(&recoded, data, size);
    free(data);
    assert_false(recoded.failed);
    return recoded;
}
