/* Makes every spec: of a query, a pipeline or a self-test.
 *
 * Each output is described in full, as if it were a request of its own. Steps that do the same to
 * the same values become one node, so whatever outputs have in common runs once. */
#ifndef KILN_CORE_JOB_BUILDER_H
#define KILN_CORE_JOB_BUILDER_H

#include "core/job/chain.h"

/* Starts zeroed. Add the parts, then the outputs, and finish. Destroy it whatever the outcome. */
struct kiln_builder {
    uint32_t parts;      /* KILN_PART_BIT of each that was added */
    uint32_t used_parts; /* and of each that a step reads */
    struct kiln_extent extents[KILN_PART_COUNT];
    uint32_t later_count; /* of the parts named `next`, after the first */
    struct kiln_extent later_frames[KILN_MAX_NEXT_PARTS - 1];
    bool has_layout;
    bool lenient; /* this, `alpha` and `source` are copied to the spec */
    enum kiln_wish alpha;
    struct kiln_source_rules source;
    uint16_t findings; /* the number of the latest measurement that has them, or 0 */
    struct kiln_bytes outputs;
    struct kiln_bytes nodes;
    struct kiln_bytes args;
};

bool kiln_builder_has_part(const struct kiln_builder *builder, enum kiln_part part);
void kiln_builder_add_part(struct kiln_builder *builder, enum kiln_part part,
                           struct kiln_extent extent);

/* For each part named `next` after the first. Fails if the clip is too long. */
KILN_MUST_CHECK enum kiln_status kiln_builder_add_frame(struct kiln_builder *builder,
                                                        struct kiln_extent extent,
                                                        struct kiln_error *err);

/* Once at most, before the outputs, for their steps that are stages. */
void kiln_builder_add_layout(struct kiln_builder *builder, const struct kiln_layout *layout);

/* The chain may be empty. Fails if a step lacks a part, or the encoding does not suit the steps. */
KILN_MUST_CHECK enum kiln_status kiln_builder_add_output(struct kiln_builder *builder,
                                                         const char *name,
                                                         const struct kiln_chain *chain,
                                                         const struct kiln_encoding *encoding,
                                                         struct kiln_error *err);

/* Fails if no step uses some part. On success the caller frees *out. */
KILN_MUST_CHECK enum kiln_status kiln_builder_finish(const struct kiln_builder *builder,
                                                     const struct kiln_limits *limits, bool exact,
                                                     struct kiln_job_spec **out,
                                                     struct kiln_error *err);

void kiln_builder_destroy(struct kiln_builder *builder);

#endif
