/* Scans written by hand, and random damage to a JPEG. */
#ifndef KILN_TESTS_SUPPORT_JPEG_DAMAGE_H
#define KILN_TESTS_SUPPORT_JPEG_DAMAGE_H

#include "support/support.h"

/* Appends the 0s and 1s of the text, padded and stuffed; "|" stands for the next restart marker. */
void test_jpeg_append_bits(struct kiln_bytes *file, const char *text);
void test_jpeg_append_end(struct kiln_bytes *file);

/* Most changes fall after the offset `scan`, as most changes to headers never reach the kernels. */
void test_jpeg_mutate(struct kiln_bytes *file, size_t scan, uint64_t *seed);

#endif
