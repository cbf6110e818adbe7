/* Where a job's time went, as the Server-Timing header tells it. */
#ifndef KILN_API_TIMING_H
#define KILN_API_TIMING_H

#include "core/job/job.h"

#define KILN_TIMING_BYTES 256

/* "cpu" or "device"; NULL if no codec ran. */
const char *kiln_coder_name(enum kiln_coder coder);

void kiln_timing_write(char text[KILN_TIMING_BYTES], const struct kiln_job_result *result,
                       uint64_t queue_ns, uint64_t total_ns);

/* For printf, several times faster than a double: "1.234" from KILN_MS_ARGUMENTS(1234567). */
#define KILN_MS_FORMAT "%llu.%03u"
#define KILN_MS_ARGUMENTS(ns) (unsigned long long)((ns) / 1000000), (unsigned)((ns) / 1000 % 1000)

#endif
