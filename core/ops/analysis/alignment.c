#include "core/ops/analysis/alignment.h"

#include <math.h>

#include "core/base/util.h"

#define MAX_TRIALS 20000

/* A witness is an inlier whose patch also turns and stretches as the motion does. A rival is a
 * match in the overlap that looks convincing, and is no witness. A motion needs some witnesses
 * beyond the pairs that fix it, and more for each rival, much as in Brown and Lowe, "Automatic
 * Panoramic Image Stitching using Invariant Features". */
#define SPARE_WITNESSES 4
#define RIVAL_LIKENESS 0.9
#define WITNESSES_PER_RIVAL 0.07
#define HUDDLED_WITNESSES_PER_RIVAL 1.2
#define AMPLE_WITNESSES 80 /* so many are no accident, whatever the other planes of a scene say */

/* How far a witness's own derivatives may be from the motion's, as a share of those. */
#define SHAPE_TOLERANCE 0.3

struct local_motion {
    double to[2];
    double slopes[2][2];
    bool is_in_front;
};

static struct local_motion motion_at(const struct kiln_map *map, double x, double y)
{
    const double(*m)[3] = map->rows;
    double depth = m[2][0] * x + m[2][1] * y + m[2][2];
    struct local_motion local = {.is_in_front = depth > 0};
    for (int axis = 0; axis < 2; axis++) {
        local.to[axis] = (m[axis][0] * x + m[axis][1] * y + m[axis][2]) / depth;
        for (int by = 0; by < 2; by++)
            local.slopes[axis][by] = (m[axis][by] - m[2][by] * local.to[axis]) / depth;
    }
    return local;
}

static bool agrees_in_shape(const struct local_motion *local,
                            const struct kiln_feature_match *match)
{
    double size = 0;
    double difference = 0;
    for (int i = 0; i < 4; i++) {
        double slope = local->slopes[i / 2][i % 2];
        double off = match->slopes[i / 2][i % 2] - slope;
        size += slope * slope;
        difference += off * off;
    }
    return difference < SHAPE_TOLERANCE * SHAPE_TOLERANCE * size;
}

static bool lands_inside(const struct local_motion *local, struct kiln_shape next)
{
    return local->is_in_front && local->to[0] >= 0 && local->to[0] < next.width &&
           local->to[1] >= 0 && local->to[1] < next.height;
}

struct point_spread {
    double count, x, y, xx, xy, yy; /* sums */
};

static void spread_add(struct point_spread *spread, double x, double y)
{
    *spread = (struct point_spread){spread->count + 1,  spread->x + x,      spread->y + y,
                                    spread->xx + x * x, spread->xy + x * y, spread->yy + y * y};
}

/* In proportion to the area that the points cover. */
static double spread_area(const struct point_spread *s)
{
    double xx = s->xx - s->x * s->x / s->count;
    double xy = s->xy - s->x * s->y / s->count;
    double yy = s->yy - s->y * s->y / s->count;
    return sqrt(fmax(xx * yy - xy * xy, 0)) / s->count;
}

/* Some motion fits a few matches of any two photos. Two pages can share a whole phrase, so
 * witnesses that huddle in a part of the overlap must outweigh more of their rivals. */
static bool is_credible(const struct kiln_alignment_problem *problem,
                        const struct kiln_fit_problem *fit, const struct kiln_map *map)
{
    struct point_spread witnesses = {0};
    struct point_spread with_rivals = {0};
    uint32_t pair = 0;
    for (uint32_t i = 0; i < problem->count; i++) {
        const struct kiln_feature_match *match = &problem->matches[i];
        if (match->weight == 0)
            continue;
        struct local_motion local = motion_at(map, match->x, match->y);
        bool is_witness = kiln_fit_is_inlier(fit, map, pair++) && agrees_in_shape(&local, match);
        if (is_witness)
            spread_add(&witnesses, match->x, match->y);
        if (is_witness || (match->likeness > RIVAL_LIKENESS && lands_inside(&local, problem->next)))
            spread_add(&with_rivals, match->x, match->y);
    }
    double least = kiln_model_pairs(problem->model) + SPARE_WITNESSES;
    if (witnesses.count < least)
        return false;
    double uncovered = fmax(1 - spread_area(&witnesses) / spread_area(&with_rivals), 0);
    double per_rival = WITNESSES_PER_RIVAL + HUDDLED_WITNESSES_PER_RIVAL * (uncovered * uncovered) *
                                                 (uncovered * uncovered);
    return witnesses.count >=
           fmin(least + per_rival * (with_rivals.count - witnesses.count), AMPLE_WITNESSES);
}

/* Perspective that the inliers hardly show is mostly their noise, and grows with the distance from
 * them. So a similarity is taken if it fits as well, but for what more freedom gains by chance. */
static struct kiln_motion simplified(struct kiln_fit_problem fit, struct kiln_motion motion)
{
    const double chance_gain = 24; /* in squared errors of one inlier */
    if (kiln_model_pairs(fit.model) <= kiln_model_pairs(KILN_MODEL_SIMILARITY))
        return motion;
    fit.model = KILN_MODEL_SIMILARITY;
    struct kiln_motion plain = kiln_fit_refine(&fit, &motion.map);
    bool is_as_good =
        plain.inliers >= motion.inliers - motion.inliers / 32 &&
        plain.rms * plain.rms <= motion.rms * motion.rms * (1 + chance_gain / motion.inliers);
    return is_as_good ? plain : motion;
}

void kiln_alignment_decide(const struct kiln_alignment_problem *problem,
                           struct kiln_align_findings *out)
{
    struct kiln_point_pair pairs[KILN_MAX_MATCHES];
    struct kiln_fit_problem fit = {problem->model,     pairs,      0,
                                   problem->max_error, MAX_TRIALS, .best_first = true};
    for (uint32_t i = 0; i < problem->count; i++) {
        const struct kiln_feature_match *match = &problem->matches[i];
        if (match->weight > 0)
            pairs[fit.count++] = (struct kiln_point_pair){match->x, match->y, match->to_x,
                                                          match->to_y, match->weight};
    }
    struct kiln_motion motion = kiln_fit_robust(&fit);
    out->found = motion.inliers > 0 && is_credible(problem, &fit, &motion.map);
    motion = out->found ? simplified(fit, motion) : (struct kiln_motion){.map = KILN_IDENTITY_MAP};
    for (int i = 0; i < 9; i++)
        out->matrix[i] = (float)motion.map.rows[i / 3][i % 3];
    out->inliers = motion.inliers;
    out->rms = (float)motion.rms;
    out->next = problem->next;
    out->matches = fit.count;
    for (uint32_t i = 0; i < fit.count; i++)
        out->marks[i] = (struct kiln_match_mark){
            pairs[i].x, pairs[i].y, out->found && kiln_fit_is_inlier(&fit, &motion.map, i)};
}
