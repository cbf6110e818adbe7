/* What `align` finds, and how it decides that from the device's matches. */
#ifndef KILN_CORE_OPS_ANALYSIS_ALIGNMENT_H
#define KILN_CORE_OPS_ANALYSIS_ALIGNMENT_H

#include "core/ops/analysis/fit.h"
#include "kernels/align/refine.h"

/* The clearest matches that are refined and fitted. More add little but time. */
#define KILN_MAX_MATCHES 1024

struct kiln_match_mark {
    float x, y;
    uint32_t is_inlier;
};

struct kiln_align_findings {
    uint32_t found;
    float matrix[9]; /* from the image to `next`; the identity unless found */
    uint32_t inliers;
    float rms;
    struct kiln_shape next;
    uint32_t matches;
    struct kiln_match_mark marks[KILN_MAX_MATCHES]; /* in the image */
};

struct kiln_alignment_problem {
    enum kiln_motion_model model;
    double max_error;
    struct kiln_shape next;
    const struct kiln_feature_match *matches; /* clearest first */
    uint32_t count;                           /* at most KILN_MAX_MATCHES, with the bad ones */
};

void kiln_alignment_decide(const struct kiln_alignment_problem *problem,
                           struct kiln_align_findings *out);

#endif
