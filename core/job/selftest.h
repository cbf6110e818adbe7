/* Known-answer tests: small jobs whose replies are the same on every sound device. They catch a
 * driver that miscompiles a kernel, and they load every kernel before the first request. */
#ifndef KILN_CORE_JOB_SELFTEST_H
#define KILN_CORE_JOB_SELFTEST_H

#include "core/device/stream.h"

uint32_t kiln_selftest_count(void);
const char *kiln_selftest_name(uint32_t index);

/* False for a case whose kernels the stream's device never runs. */
bool kiln_selftest_applies(const struct kiln_stream *stream, uint32_t index);

/* On the context's thread, with an idle stream and a case that applies. A wrong answer is
 * KILN_DEVICE_FAULT, and every failure names the case. */
KILN_MUST_CHECK enum kiln_status kiln_selftest_case(struct kiln_stream *stream, uint32_t index,
                                                    struct kiln_error *err);

/* Every case that applies, up to the first failure. */
KILN_MUST_CHECK enum kiln_status kiln_selftest(struct kiln_stream *stream, struct kiln_error *err);

#endif
