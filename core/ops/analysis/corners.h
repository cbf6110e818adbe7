/* Corner detection, for `corners` and for `track` without points. */
#ifndef KILN_CORE_OPS_ANALYSIS_CORNERS_H
#define KILN_CORE_OPS_ANALYSIS_CORNERS_H

#include "core/ops/analysis/list.h"
#include "core/ops/op.h"

struct kiln_corner_args {
    int32_t max_corners;
    double quality_level;
    double min_distance;
    int32_t block_size;
    bool harris;
    double k;
    bool subpixel;
};

/* Rows for the table of any arguments that start with struct kiln_corner_args. */
// clang-format off
#define KILN_CORNER_PARAMS \
    {.name = "max_corners", \
     .help = "Maximum number of corners, up to the server's limit on points", \
     .type = KILN_PARAM_INT, .min = 1, .max = 10000000, .default_value = 1000, \
     .offset = offsetof(struct kiln_corner_args, max_corners)}, \
    {.name = "quality_level", \
     .help = "Minimum score of a corner, as a fraction of the best score", \
     .type = KILN_PARAM_FLOAT, .min = 0, .max = 1, .default_value = 0.01, \
     .offset = offsetof(struct kiln_corner_args, quality_level)}, \
    {.name = "min_distance", \
     .help = "Minimum distance between corners, in pixels", \
     .type = KILN_PARAM_FLOAT, .min = 0, .max = KILN_MAX_CORNER_DISTANCE, .default_value = 10, \
     .offset = offsetof(struct kiln_corner_args, min_distance)}, \
    {.name = "block_size", \
     .help = "Side of the square over which gradients are summed, in pixels", \
     .type = KILN_PARAM_INT, .min = 2, .max = KILN_MAX_BLOCK_SIZE, .default_value = 3, \
     .offset = offsetof(struct kiln_corner_args, block_size)}, \
    {.name = "harris", \
     .help = "Whether to use the Harris measure instead of Shi-Tomasi", \
     .type = KILN_PARAM_BOOL, \
     .offset = offsetof(struct kiln_corner_args, harris)}, \
    {.name = "k", \
     .help = "The Harris measure's penalty for edges. At 0.25, no corners are found", \
     .type = KILN_PARAM_FLOAT, .min = 0, .max = 0.25, .default_value = 0.04, \
     .offset = offsetof(struct kiln_corner_args, k)}, \
    {.name = "subpixel", \
     .help = "Refine each corner to a fraction of a pixel", \
     .type = KILN_PARAM_BOOL, \
     .offset = offsetof(struct kiln_corner_args, subpixel)}
// clang-format on

/* Points that a search is to add to. They count towards `max_corners`, and keep new corners
 * `min_distance` away. Records are as struct kiln_taken_params describes. */
struct kiln_taken_points {
    struct kiln_list list; /* its buffer is NULL if there are none */
    uint32_t x_word;
};

/* The `plan` of an operation whose arguments start with struct kiln_corner_args. */
enum kiln_status kiln_corners_plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                                   struct kiln_error *err);

/* Its `cost`. */
struct kiln_op_cost kiln_corners_cost(const struct kiln_op_plan *step);

/* How many corners a search of such an image has room for. */
uint32_t kiln_corners_capacity(const struct kiln_corner_args *args, struct kiln_shape image);

/* Enqueues the search of a one-channel image, with the run's arguments and mask. The records are
 * struct kiln_corner. */
struct kiln_list kiln_corners_find(const struct kiln_op_run *run, struct kiln_image gray,
                                   struct kiln_taken_points taken);

#endif
