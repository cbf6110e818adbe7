/* Checks a JPEG that Kiln wrote against its pixels, with libjpeg-turbo and a DCT by definition. */
#ifndef KILN_TESTS_SUPPORT_JPEG_REFERENCE_H
#define KILN_TESTS_SUPPORT_JPEG_REFERENCE_H

#include "core/codecs/codec.h"

/* Fails the test unless libjpeg-turbo reads the file without a warning, and finds the reference's
 * coefficients. For a baseline file, libjpeg-turbo must also write the very same scan with the
 * file's Huffman tables, and no shorter one with tables of its own making. */
void test_jpeg_check_file(struct kiln_span file, const struct kiln_bitmap *pixels,
                          const struct kiln_encode_options *options);

#endif
