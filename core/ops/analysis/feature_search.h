/* The search for features, which `features` and `align` share. */
#ifndef KILN_CORE_OPS_ANALYSIS_FEATURE_SEARCH_H
#define KILN_CORE_OPS_ANALYSIS_FEATURE_SEARCH_H

#include "core/ops/op.h"
#include "kernels/features/describe.h"

/* Matching compares every pair, so this bounds its time. */
#define KILN_MAX_FEATURES 20000

struct kiln_feature_set {
    struct kiln_feature_params params;
    struct kiln_buffer *levels;
    struct kiln_buffer *tally;    /* of enum kiln_feature_word */
    struct kiln_buffer *features; /* strongest first */
};

/* For the `plan` of a step that has the parameter `max_features` and the part `mask`. */
KILN_MUST_CHECK enum kiln_status kiln_features_check(const struct kiln_op_plan *step,
                                                     int32_t max_features, struct kiln_error *err);

/* The scale space and the capacity that a search of such an image has. */
struct kiln_feature_params kiln_features_params(struct kiln_shape image, int32_t max_features);

/* Its scratch memory includes all of the set. */
struct kiln_op_cost kiln_features_cost(struct kiln_shape image, struct kiln_shape mask,
                                       int32_t max_features);

/* Enqueues the search. The mask's width is 0 if there is none. */
struct kiln_feature_set kiln_features_find(struct kiln_stream *stream, struct kiln_image image,
                                           struct kiln_image mask, int32_t max_features);

#endif
