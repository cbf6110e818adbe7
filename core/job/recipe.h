/* Runs a job that is written in one line, for the known-answer tests and the test suites. */
#ifndef KILN_CORE_JOB_RECIPE_H
#define KILN_CORE_JOB_RECIPE_H

#include "core/job/job.h"

struct kiln_recipe {
    const char *steps; /* "resize width=64 filter=cubic | corners" */
    struct kiln_span parts[KILN_PART_COUNT];
    enum kiln_format format;
    bool has_band; /* the last of an npy's 2 or 4 channels is not alpha */
    bool draw;
    const struct kiln_span *later_frames; /* more parts named `next` */
    uint32_t later_count;
};

/* Appends the parts to `body`. On success the caller frees *spec. */
KILN_MUST_CHECK enum kiln_status kiln_recipe_build(const struct kiln_recipe *recipe,
                                                   struct kiln_job_spec **spec,
                                                   struct kiln_bytes *body, struct kiln_error *err);

/* On the context's thread. Appends the file, and returns the status that is in *result. */
enum kiln_status kiln_recipe_run(struct kiln_stream *stream, const struct kiln_recipe *recipe,
                                 struct kiln_bytes *file, struct kiln_job_result *result);

#endif
