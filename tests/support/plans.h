/* Compares what a job plans with its real peak.
 *
 * On the CPU the peak is the process's resident memory. A driver has much memory of its own, so on
 * other devices it is that of the stream's buffers. */
#ifndef KILN_TESTS_SUPPORT_PLANS_H
#define KILN_TESTS_SUPPORT_PLANS_H

#include "core/device/backend.h"
#include "support/jobs.h"

enum {
    TEST_PLAN_WIDTH = 1600,
    TEST_PLAN_HEIGHT = 1200,
    /* Freed blocks in the middle of the heap stay resident, and the kernel counts in batches. */
    TEST_UNCERTAIN_BYTES = 1 << 20,
};

struct test_plan_rig {
    struct kiln_backend counting; /* first, so that a buffer leads to its rig */
    const struct kiln_backend *real;
    struct kiln_device_context *context;
    struct kiln_stream *stream;
    uint64_t peak_buffer_bytes;
    uint32_t misses;
};

struct test_plan_figures {
    uint64_t planned_bytes, peak_bytes;
    uint64_t planned_reply_bytes, reply_bytes;
};

/* Opening skips the case where peaks cannot be measured. Closing fails it if a comparison missed.
 */
void test_plan_open(struct test_plan_rig *rig, const struct test_device *test);
void test_plan_close(struct test_plan_rig *rig);

struct test_plan_figures test_plan_measure(struct test_plan_rig *rig,
                                           const struct kiln_recipe *recipe);

/* A job misses if it takes more than it planned or, with `must_be_close`, far less. */
void test_plan_compare(struct test_plan_rig *rig, const char *name,
                       const struct kiln_recipe *recipe, bool must_be_close);

#endif
