#include "support/jpeg_scans.h"

#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

enum {
    MAX_PASSES = 8
};

/* What each component gets in turn: Ss, Se, Ah and Al, in the standard's terms. */
static const struct {
    int count;
    int passes[MAX_PASSES][4];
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
        for (int c = 0; c < jpeg->num_components; c++)
            scans[jpeg->num_scans++] = (jpeg_scan_info){1, {c}, pass[0], pass[1], pass[2], pass[3]};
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
