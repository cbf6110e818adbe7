#include "core/ops/analysis/alignment.h"

#include <math.h>

#define MAX_TRIALS 20000
#define FALLBACK_TRIALS 2000 /* a similarity's samples are smaller, so more of them are right */

/* A witness is an inlier whose patch also turns and stretches as the motion does. A rival is a
 * match in the overlap that looks convincing, and is no witness. A motion needs some witnesses
 * beyond the pairs that fix it, and more for each rival, much as in Brown and Lowe, "Automatic
 * Panoramic Image Stitching using Invariant Features". */
#define SPARE_WITNESSES 4
#define RIVAL_LIKENESS 0.9
#define WITNESSES_PER_RIVAL 0.07
#define CLUSTERED_WITNESSES 32
#define CLUSTERED_WITNESSES_PER_RIVAL 1.2
#define AMPLE_WITNESSES 80 /* always enough, since rivals may lie on a scene's other planes */

/* If the requested model is not confirmed, a similarity is tried, under stricter rules. Its
 * witnesses must cover this share of the overlap, because any motion looks like a similarity in a
 * small region. And there may be only this many rivals for each, or repeated texture would pass. */
#define FALLBACK_COVER 0.5
#define FALLBACK_RIVALS 1.5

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

/* The matches that refinement kept. */
struct good_matches {
    const struct kiln_feature_match *matches[KILN_MAX_MATCHES];
    struct kiln_point_pair pairs[KILN_MAX_MATCHES];
    struct kiln_fit_problem fit; /* of `pairs` */
    struct kiln_shape next;
};

static void keep_good_matches(const struct kiln_alignment_problem *problem,
                              struct good_matches *good)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < problem->count; i++) {
        const struct kiln_feature_match *match = &problem->matches[i];
        if (!(match->weight > 0))
            continue;
        good->matches[count] = match;
        good->pairs[count++] =
            (struct kiln_point_pair){match->x, match->y, match->to_x, match->to_y, match->weight};
    }
    good->fit = (struct kiln_fit_problem){problem->model, good->pairs, count, problem->max_error,
                                          .best_first = true};
    good->next = problem->next;
}

static bool is_witness(const struct good_matches *good, const struct kiln_map *map, uint32_t i)
{
    struct local_motion local = motion_at(map, good->pairs[i].x, good->pairs[i].y);
    return kiln_fit_is_inlier(&good->fit, map, i) && agrees_in_shape(&local, good->matches[i]);
}

/* Some motion fits a few matches of any two photos. Two pages can share a phrase, and two photos a
 * date stamp, so more witnesses are needed if they are clustered in a part of the overlap. */
static bool is_credible(const struct good_matches *good, enum kiln_motion_model model,
                        const struct kiln_map *map)
{
    struct point_spread witnesses = {0};
    struct point_spread with_rivals = {0};
    struct point_spread overlap = {0};
    for (uint32_t i = 0; i < good->fit.count; i++) {
        const struct kiln_feature_match *match = good->matches[i];
        struct local_motion local = motion_at(map, match->x, match->y);
        bool agrees = is_witness(good, map, i);
        if (!agrees && !lands_inside(&local, good->next))
            continue;
        spread_add(&overlap, match->x, match->y);
        if (agrees)
            spread_add(&witnesses, match->x, match->y);
        if (agrees || match->likeness > RIVAL_LIKENESS)
            spread_add(&with_rivals, match->x, match->y);
    }
    double least = kiln_model_pairs(model) + SPARE_WITNESSES;
    if (witnesses.count < least)
        return false;
    double rivals = with_rivals.count - witnesses.count;
    bool is_fallback = model != good->fit.model;
    if (is_fallback && (spread_area(&witnesses) < FALLBACK_COVER * spread_area(&overlap) ||
                        rivals > FALLBACK_RIVALS * witnesses.count))
        return false;
    double uncovered = fmax(1 - spread_area(&witnesses) / spread_area(&with_rivals), 0);
    double clustering = (uncovered * uncovered) * (uncovered * uncovered);
    double needed = least + CLUSTERED_WITNESSES * clustering * clustering +
                    (WITNESSES_PER_RIVAL + CLUSTERED_WITNESSES_PER_RIVAL * clustering) * rivals;
    return witnesses.count >= fmin(needed, AMPLE_WITNESSES);
}

/* The sum of the pairs' weighted distances from where the map takes them. */
static double total_error(const struct kiln_fit_problem *fit, const struct kiln_map *map)
{
    double total = 0;
    for (uint32_t i = 0; i < fit->count; i++)
        total += sqrt(kiln_fit_squared_error(map, &fit->pairs[i]));
    return total;
}

/* Perspective that the witnesses hardly show is mostly their noise, and grows with the distance
 * from them. So a similarity replaces the motion, unless an F-test rejects it. The test uses mean
 * distances, because a few imprecise matches would dominate their squares. Other inliers are left
 * out: a homography can bend to reach one wrong match that is far from the rest. */
static struct kiln_map simplified(const struct good_matches *good, const struct kiln_map *map)
{
    /* In squared errors of one witness. Four more unknowns gain 2 by chance, on average, and
     * several times that where patches overlap and so share their noise. */
    const double chance_gain = 12;
    struct kiln_point_pair pairs[KILN_MAX_MATCHES];
    struct kiln_fit_problem witnesses = {KILN_MODEL_SIMILARITY, pairs, 0, good->fit.max_error};
    for (uint32_t i = 0; i < good->fit.count; i++)
        if (is_witness(good, map, i))
            pairs[witnesses.count++] = good->pairs[i];
    struct kiln_motion similarity = kiln_fit_refine(&witnesses, map);
    double before = total_error(&witnesses, map);
    double after = total_error(&witnesses, &similarity.map);
    bool is_as_good = similarity.inliers > 0 &&
                      after * after <= before * before * (1 + chance_gain / witnesses.count);
    return is_as_good ? similarity.map : *map;
}

static bool find_motion(const struct good_matches *good, enum kiln_motion_model model,
                        uint32_t max_trials, struct kiln_motion *motion)
{
    struct kiln_fit_problem fit = good->fit;
    fit.model = model;
    fit.max_trials = max_trials;
    *motion = kiln_fit_robust(&fit);
    return motion->inliers > 0 && is_credible(good, model, &motion->map);
}

/* The result has no inliers if no motion is credible. Matches that are too few to confirm a larger
 * model can still confirm a similarity. */
static struct kiln_motion choose_motion(const struct good_matches *good)
{
    bool is_larger = kiln_model_pairs(good->fit.model) > kiln_model_pairs(KILN_MODEL_SIMILARITY);
    struct kiln_motion motion;
    if (find_motion(good, good->fit.model, MAX_TRIALS, &motion))
        return is_larger ? kiln_fit_assess(&good->fit, simplified(good, &motion.map)) : motion;
    if (is_larger && find_motion(good, KILN_MODEL_SIMILARITY, FALLBACK_TRIALS, &motion))
        return motion;
    return (struct kiln_motion){.map = KILN_IDENTITY_MAP};
}

void kiln_alignment_decide(const struct kiln_alignment_problem *problem,
                           struct kiln_align_findings *out)
{
    struct good_matches good;
    keep_good_matches(problem, &good);
    struct kiln_motion motion = choose_motion(&good);
    out->found = motion.inliers > 0;
    for (int i = 0; i < 9; i++)
        out->matrix[i] = (float)motion.map.rows[i / 3][i % 3];
    out->inliers = motion.inliers;
    out->rms = (float)motion.rms;
    out->next = problem->next;
    out->matches = good.fit.count;
    for (uint32_t i = 0; i < good.fit.count; i++)
        out->marks[i] =
            (struct kiln_match_mark){good.pairs[i].x, good.pairs[i].y,
                                     out->found && kiln_fit_is_inlier(&good.fit, &motion.map, i)};
}
