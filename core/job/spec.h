/* What a client asked for, validated. Plain data, so it can cross between processes. */
#ifndef KILN_CORE_JOB_SPEC_H
#define KILN_CORE_JOB_SPEC_H

#include "core/ops/op.h"

/* The most that the step limit can be configured to. */
#define KILN_MAX_STEPS 128

struct kiln_step {
    uint32_t op; /* an index into the registry */
    _Alignas(double) unsigned char args[KILN_MAX_ARGS_BYTES];
};

/* Where a part lies in the request's body. */
struct kiln_extent {
    uint64_t offset;
    uint64_t size;
    bool present;
};

struct kiln_job_spec {
    struct kiln_limits limits;
    struct kiln_extent parts[KILN_PART_COUNT];

    /* An enum kiln_format that this build writes, or KILN_UNSET: then the input's format is used
     * where it can be written and `accepted_formats` has its bit, or else PNG where that is
     * accepted, or else the first accepted format. A mask of 0 accepts all. */
    int32_t format;
    uint32_t accepted_formats;
    int32_t quality;
    int32_t subsampling;          /* enum kiln_subsampling */
    struct kiln_color background; /* under alpha that the output format cannot hold */
    bool to_srgb;
    bool exact;
    bool draw;
    bool is_pipeline; /* analyses are reported as {"results": [...]} */

    /* Image operations, then analyses. Only the steps in use need be copied. */
    uint32_t step_count;
    struct kiln_step steps[KILN_MAX_STEPS];
};

static inline size_t kiln_job_spec_bytes(const struct kiln_job_spec *spec)
{
    return offsetof(struct kiln_job_spec, steps) + spec->step_count * sizeof spec->steps[0];
}

#endif
