/* What the cmocka suites share. */
#ifndef KILN_TESTS_SUPPORT_H
#define KILN_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/base/bytes.h"
#include "core/image/image.h"

/* The state that every case of a device suite gets. Buffers are handed out poisoned, so a result
 * that depends on unwritten memory shows. */
struct test_device {
    struct kiln_driver *driver;
    const struct kiln_device *device;
    struct kiln_device_context *context;
    struct kiln_stream *stream;
    struct kiln_stream *cpu_stream; /* on a CPU context of its own, to compare with */
};

/* Runs the cases once on each device, and returns the exit status. KILN_TEST_DEVICES lists the ids
 * to use, each of which must exist; without it, every device is used, and a back end that has none
 * is reported as skipped. KILN_TEST_FILTER selects cases by a pattern such as "*alpha*". */
int test_run_on_devices(const char *suite, const struct CMUnitTest *cases, size_t count);

/* A case's state. Skips the case where the device runs no GPU kernels. */
struct test_device *test_device_with_kernels(void **state);

/* Set by KILN_TEST_SMALL, for runs under an emulator or a memory checker: keep inputs tiny. */
bool test_small_inputs(void);

/* Set by KILN_TEST_LONG: take the long forms too. */
bool test_long_run(void);

/* Fails the case with the error's text unless the stream's work succeeds. */
void test_wait(struct kiln_stream *stream);

/* A seeded generator; the same seed gives the same numbers everywhere. */
uint32_t test_random(uint64_t *seed);

/* Noise over the depth's whole range (0 to 1 for f32). The caller destroys it. */
struct kiln_bitmap test_noise(struct kiln_shape shape, uint64_t seed);

/* Waits, and returns a copy that the caller destroys. */
struct kiln_bitmap test_download(struct kiln_stream *stream, struct kiln_image image);

double test_sample(const struct kiln_bitmap *bitmap, uint32_t x, uint32_t y, uint32_t channel);

/* Names the first sample whose bits differ. */
void test_assert_same_pixels(const struct kiln_bitmap *actual, const struct kiln_bitmap *expected);

/* Reads a file under the folder that KILN_TEST_IMAGES names, or skips the case without it. */
struct kiln_bytes test_read_image_file(const char *relative_path);

#endif
