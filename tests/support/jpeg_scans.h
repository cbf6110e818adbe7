/* A JPEG's coefficients, coded again in other scans. */
#ifndef KILN_TESTS_SUPPORT_JPEG_SCANS_H
#define KILN_TESTS_SUPPORT_JPEG_SCANS_H

#include "support/jpeg_files.h"

enum test_jpeg_script {
    TEST_JPEG_USUAL_PROGRESSION,
    TEST_JPEG_NARROW_BANDS, /* of 1, 4 and 58 coefficients, none refined */
    TEST_JPEG_BIT_PLANES,   /* four refinements, of other bands than the first scans' */
    TEST_JPEG_LIKE_MOZJPEG, /* DC of luma and of chroma apart */
    TEST_JPEG_LIKE_JPEGLI,
    TEST_JPEG_LIKE_PHOTOSHOP,
    TEST_JPEG_REFINED_DC, /* in three passes, which group the components in three ways */
    TEST_JPEG_ONE_BY_ONE, /* sequential, with a scan for each component */
    TEST_JPEG_SCRIPT_COUNT,
};

struct test_jpeg_scans {
    enum test_jpeg_script script;
    bool arithmetic;
    uint32_t restart_mcus;
};

/* The caller frees the file. */
struct kiln_bytes test_jpeg_recode(struct kiln_span file, struct test_jpeg_scans scans);

#endif
