/* What the files of the self-test share. */
#ifndef KILN_CORE_JOB_SELFTEST_CASES_H
#define KILN_CORE_JOB_SELFTEST_CASES_H

#include "core/base/bytes.h"
#include "core/image/image.h"

enum {
    KILN_SCENE_WIDTH = 77,
    KILN_SCENE_HEIGHT = 53,
    KILN_KERNEL_CASE_COUNT = 4,
};

/* A generated picture, moved by `shift` pixels each way. On success the caller owns *out. */
KILN_MUST_CHECK enum kiln_status kiln_scene_create(struct kiln_shape shape, uint32_t shift,
                                                   struct kiln_bitmap *out, struct kiln_error *err);

/* FNV-1a. */
uint64_t kiln_selftest_hash(struct kiln_span bytes);

/* A case that launches kernels itself, without a job. */
struct kiln_kernel_case {
    const char *name;
    uint64_t hash;
    enum kiln_status (*run)(struct kiln_stream *stream, uint64_t *hash, struct kiln_error *err);
    bool (*applies)(const struct kiln_stream *stream); /* NULL if every device runs it */
};

extern const struct kiln_kernel_case kiln_kernel_cases[KILN_KERNEL_CASE_COUNT];

#endif
