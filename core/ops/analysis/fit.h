/* Fits a motion to pairs of points of which many may be wrong. It runs on the host, allocates
 * nothing, draws from a fixed seed and uses only correctly rounded arithmetic, so the same pairs
 * give the same bits on every machine. */
#ifndef KILN_CORE_OPS_ANALYSIS_FIT_H
#define KILN_CORE_OPS_ANALYSIS_FIT_H

#include <stdint.h>

#include "core/ops/map.h"

/* One core's time for a fit of up to 65,536 pairs, at worst. More take time in proportion. */
#define KILN_FIT_MAX_NS 100000000U

enum kiln_motion_model {
    KILN_MODEL_HOMOGRAPHY,
    KILN_MODEL_AFFINE,
    KILN_MODEL_SIMILARITY,
    KILN_MODEL_TRANSLATION,
};

/* All members are finite. */
struct kiln_point_pair {
    float x, y, to_x, to_y;
    float weight; /* multiplies the squared error: 1, or less for a pair that is less precise */
};

struct kiln_fit_problem {
    enum kiln_motion_model model;
    const struct kiln_point_pair *pairs;
    uint32_t count;
    double max_error;    /* of an inlier of weight 1, in pixels at (to_x, to_y) */
    uint32_t max_trials; /* random samples; it stops sooner once a better one is unlikely */
    bool best_first;     /* early pairs are likelier to be right, and are sampled more often */
};

struct kiln_motion {
    struct kiln_map map; /* never a reflection; the identity if there are no inliers */
    uint32_t inliers;    /* 0 if the pairs fix no motion. Any minimal sample agrees with itself */
    double rms;          /* of the inliers' errors, in pixels, without their weights */
};

struct kiln_motion kiln_fit_robust(const struct kiln_fit_problem *problem);

/* The last stage of kiln_fit_robust alone, from a map that is already within a few `max_error`. */
struct kiln_motion kiln_fit_refine(const struct kiln_fit_problem *problem,
                                   const struct kiln_map *start);

/* Counts a map's inliers, and scales it so that its last element is 1, -1 or 0. */
struct kiln_motion kiln_fit_assess(const struct kiln_fit_problem *problem, struct kiln_map map);

/* Weighted, and infinite for a pair that lies behind the map's horizon. */
double kiln_fit_squared_error(const struct kiln_map *map, const struct kiln_point_pair *pair);

bool kiln_fit_is_inlier(const struct kiln_fit_problem *problem, const struct kiln_map *map,
                        uint32_t index);

/* The number of pairs that fix a model. */
static inline uint32_t kiln_model_pairs(enum kiln_motion_model model)
{
    return 4 - (uint32_t)model;
}

#endif
