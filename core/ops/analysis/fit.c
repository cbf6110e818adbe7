/* RANSAC with a truncated quadratic cost (Torr and Zisserman's MSAC), local optimisation of each
 * new best sample (Chum, Matas and Kittler), and reweighted least squares at the end. */
#include "core/ops/analysis/fit.h"

#include <math.h>

#include "core/base/util.h"

#define MAX_UNKNOWNS 8
#define MAX_SAMPLE (MAX_UNKNOWNS / 2)
#define SEED 0x4b696c6e2d666974U

/* The search scores at most this many pairs for each sample, spread evenly over the list. */
#define MAX_SCORED 2048
#define MAX_SCORINGS 16000000U
#define MIN_TRIALS 24
#define ACCEPTED_MISS 1e-4 /* the chance that no sample was free of outliers */

/* Local optimisation needs only about this many inliers. */
#define LOCAL_INLIERS 96
#define FINAL_STEPS 6

struct fit_projection {
    double x, y;
    double depth; /* the projective divisor, which is positive in front of the horizon */
};

static struct fit_projection project(const struct kiln_map *map, const struct kiln_point_pair *pair)
{
    const double(*m)[3] = map->rows;
    double depth = m[2][0] * pair->x + m[2][1] * pair->y + m[2][2];
    double scale = 1 / depth;
    return (struct fit_projection){(m[0][0] * pair->x + m[0][1] * pair->y + m[0][2]) * scale,
                                   (m[1][0] * pair->x + m[1][1] * pair->y + m[1][2]) * scale,
                                   depth};
}

static double squared_error(struct fit_projection image, const struct kiln_point_pair *pair)
{
    double dx = image.x - pair->to_x;
    double dy = image.y - pair->to_y;
    return image.depth > 0 ? dx * dx + dy * dy : INFINITY;
}

double kiln_fit_squared_error(const struct kiln_map *map, const struct kiln_point_pair *pair)
{
    return squared_error(project(map, pair), pair) * pair->weight;
}

bool kiln_fit_is_inlier(const struct kiln_fit_problem *problem, const struct kiln_map *map,
                        uint32_t index)
{
    return kiln_fit_squared_error(map, &problem->pairs[index]) <
           problem->max_error * problem->max_error;
}

/* Normal equations, in coordinates whose origins are the first pair's points. That keeps them well
 * conditioned, and lets a homography's last element be 1. */
struct fit_equations {
    enum kiln_motion_model model;
    const struct kiln_point_pair *origin;
    double origin_depth;
    double sums[MAX_UNKNOWNS][MAX_UNKNOWNS + 1]; /* the upper triangle, and the right side */
};

static void add_row(struct fit_equations *equations, const double row[MAX_UNKNOWNS + 1],
                    double weight)
{
    for (uint32_t i = 0; i < 2 * kiln_model_pairs(equations->model); i++) {
        if (row[i] == 0)
            continue;
        double factor = row[i] * weight;
        for (uint32_t j = i; j <= MAX_UNKNOWNS; j++)
            equations->sums[i][j] += factor * row[j];
    }
}

/* A homography is linearised at `image`, so that solving is a Gauss-Newton step. */
static void add_pair(struct fit_equations *equations, const struct kiln_point_pair *pair,
                     struct fit_projection image, double weight)
{
    if (!equations->origin) {
        equations->origin = pair;
        equations->origin_depth = image.depth;
    }
    const struct kiln_point_pair *origin = equations->origin;
    double x = (double)pair->x - origin->x;
    double y = (double)pair->y - origin->y;
    double to[2] = {(double)pair->to_x - origin->to_x, (double)pair->to_y - origin->to_y};
    double rows[2][MAX_UNKNOWNS + 1] = {{1, 0, x, y, [MAX_UNKNOWNS] = to[0]},
                                        {0, 1, 0, 0, x, y, [MAX_UNKNOWNS] = to[1]}};
    if (equations->model == KILN_MODEL_TRANSLATION) {
        rows[0][MAX_UNKNOWNS] -= x;
        rows[1][MAX_UNKNOWNS] -= y;
    } else if (equations->model == KILN_MODEL_SIMILARITY) {
        rows[1][2] = y;
        rows[1][3] = -x;
    } else if (equations->model == KILN_MODEL_HOMOGRAPHY) {
        double depth = image.depth / equations->origin_depth;
        double at[2] = {image.x - origin->to_x, image.y - origin->to_y};
        for (int axis = 0; axis < 2; axis++) {
            rows[axis][6] = -at[axis] * x;
            rows[axis][7] = -at[axis] * y;
            rows[axis][MAX_UNKNOWNS] = at[axis] + (to[axis] - at[axis]) * depth;
        }
        weight /= depth * depth;
    }
    add_row(equations, rows[0], weight);
    add_row(equations, rows[1], weight);
}

/* Gaussian elimination, which needs no pivoting on a positive definite matrix. */
static bool eliminate(struct fit_equations *equations, double unknowns[MAX_UNKNOWNS])
{
    const double least_pivot = 1e-11; /* of its first value; less is only rounding */
    uint32_t count = 2 * kiln_model_pairs(equations->model);
    double(*sums)[MAX_UNKNOWNS + 1] = equations->sums;
    double diagonal[MAX_UNKNOWNS];
    for (uint32_t i = 0; i < count; i++)
        diagonal[i] = sums[i][i];
    for (uint32_t i = 0; i < count; i++) {
        if (!(sums[i][i] > least_pivot * diagonal[i]))
            return false;
        for (uint32_t below = i + 1; below < count; below++) {
            double factor = sums[i][below] / sums[i][i];
            for (uint32_t j = below; j <= MAX_UNKNOWNS; j++)
                sums[below][j] -= factor * sums[i][j];
        }
    }
    for (uint32_t i = count; i-- > 0;) {
        double rest = sums[i][MAX_UNKNOWNS];
        for (uint32_t j = i + 1; j < count; j++)
            rest -= sums[i][j] * unknowns[j];
        unknowns[i] = rest / sums[i][i];
    }
    return true;
}

/* Leaves *map alone if the equations fix no motion, or only a reflection. */
static bool solve(struct fit_equations *equations, struct kiln_map *map)
{
    double h[MAX_UNKNOWNS] = {0, 0, 1, 0}; /* what a smaller model leaves unsolved */
    if (!equations->origin || !eliminate(equations, h))
        return false;
    if (kiln_model_pairs(equations->model) < kiln_model_pairs(KILN_MODEL_AFFINE)) {
        h[4] = 0 - h[3];
        h[5] = h[2];
    }
    double determinant =
        (h[2] - h[0] * h[6]) * (h[5] - h[1] * h[7]) - (h[3] - h[0] * h[7]) * (h[4] - h[1] * h[6]);
    if (!(determinant > 0))
        return false;
    const struct kiln_point_pair *origin = equations->origin;
    struct kiln_map centered = {{{h[2], h[3], h[0]}, {h[4], h[5], h[1]}, {h[6], h[7], 1}}};
    struct kiln_map before = kiln_map_axes(1, -origin->x, 1, -origin->y);
    struct kiln_map after = kiln_map_axes(1, origin->to_x, 1, origin->to_y);
    centered = kiln_map_compose(&before, &centered);
    *map = kiln_map_compose(&centered, &after);
    return true;
}

/* One step of least squares on every `stride`th pair, with Tukey's weights, which reach 0 at a
 * squared error of `cutoff`. Returns the weighted mean of the squared errors before the step. */
static double reweight(const struct kiln_fit_problem *problem, uint32_t stride, double cutoff,
                       struct kiln_map *map)
{
    struct fit_equations equations = {.model = problem->model};
    double total = 0;
    double errors = 0;
    for (uint32_t i = 0; i < problem->count; i += stride) {
        const struct kiln_point_pair *pair = &problem->pairs[i];
        struct fit_projection image = project(map, pair);
        double error = squared_error(image, pair) * pair->weight;
        if (!(error < cutoff))
            continue;
        double weight = (1 - error / cutoff) * (1 - error / cutoff);
        add_pair(&equations, pair, image, weight * pair->weight);
        total += weight;
        errors += weight * error;
    }
    return solve(&equations, map) ? errors / total : cutoff;
}

struct kiln_motion kiln_fit_assess(const struct kiln_fit_problem *problem, struct kiln_map map)
{
    double last = fabs(map.rows[2][2]);
    for (int i = 0; i < 9 && last > 0; i++)
        map.rows[i / 3][i % 3] /= last;
    uint32_t inliers = 0;
    double errors = 0;
    for (uint32_t i = 0; i < problem->count; i++) {
        if (!kiln_fit_is_inlier(problem, &map, i))
            continue;
        inliers++;
        errors += squared_error(project(&map, &problem->pairs[i]), &problem->pairs[i]);
    }
    if (inliers < kiln_model_pairs(problem->model))
        return (struct kiln_motion){.map = KILN_IDENTITY_MAP};
    return (struct kiln_motion){map, inliers, sqrt(errors / inliers)};
}

struct kiln_motion kiln_fit_refine(const struct kiln_fit_problem *problem,
                                   const struct kiln_map *start)
{
    /* The cutoff closes in on about five standard deviations of the inliers, so that precise pairs
     * are not spoilt by others that are only just within `max_error`. */
    const double cutoff_per_mean = 16;
    double limit = problem->max_error * problem->max_error;
    double cutoff = 2 * limit;
    struct kiln_map map = *start;
    for (int step = 0; step < FINAL_STEPS; step++) {
        double mean = reweight(problem, 1, cutoff, &map);
        cutoff = KILN_CLAMP(cutoff_per_mean * mean, limit / 64, 2 * limit);
    }
    return kiln_fit_assess(problem, map);
}

struct fit_candidate {
    struct kiln_map map;
    double support; /* each inlier adds 1, less its share of the greatest squared error */
    uint32_t inliers;
};

static uint32_t scoring_stride(const struct kiln_fit_problem *problem)
{
    return (uint32_t)kiln_div_up(problem->count, MAX_SCORED);
}

static struct fit_candidate score(const struct kiln_fit_problem *problem,
                                  const struct kiln_map *map)
{
    struct fit_candidate candidate = {.map = *map};
    double limit = problem->max_error * problem->max_error;
    uint32_t stride = scoring_stride(problem);
    for (uint32_t i = 0; i < problem->count; i += stride) {
        double error = kiln_fit_squared_error(map, &problem->pairs[i]);
        if (error < limit) {
            candidate.support += 1 - error / limit;
            candidate.inliers++;
        }
    }
    return candidate;
}

/* A minimal sample is right only near its own points. Wider cutoffs let it spread from there. */
static struct fit_candidate optimize(const struct kiln_fit_problem *problem,
                                     struct fit_candidate best)
{
    static const double widenings[] = {16, 9, 4, 2};
    struct kiln_map map = best.map;
    for (size_t i = 0; i < KILN_COUNT(widenings); i++) {
        uint32_t stride = scoring_stride(problem) * (1 + best.inliers / LOCAL_INLIERS);
        reweight(problem, stride, widenings[i] * problem->max_error * problem->max_error, &map);
        struct fit_candidate candidate = score(problem, &map);
        if (candidate.support > best.support)
            best = candidate;
    }
    return best;
}

/* Knuth's 64-bit linear congruential generator, of which only the high bits are good. */
static uint32_t random_below(uint64_t *state, uint32_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*state >> 32) * limit >> 32);
}

/* Whether three pairs turn the same way in both images, which also rules out a straight line. */
static bool keeps_orientation(const struct kiln_point_pair *a, const struct kiln_point_pair *b,
                              const struct kiln_point_pair *c)
{
    double from = (double)(b->x - a->x) * (c->y - a->y) - (double)(b->y - a->y) * (c->x - a->x);
    double to = (double)(b->to_x - a->to_x) * (c->to_y - a->to_y) -
                (double)(b->to_y - a->to_y) * (c->to_x - a->to_x);
    return from * to > 0;
}

/* Solves for a random sample of the first `pool` pairs. One that repeats a pair has no solution. */
static bool try_sample(const struct kiln_fit_problem *problem, uint32_t pool, uint64_t *random,
                       struct kiln_map *map)
{
    const struct kiln_point_pair *sample[MAX_SAMPLE];
    uint32_t size = kiln_model_pairs(problem->model);
    for (uint32_t i = 0; i < size; i++)
        sample[i] = &problem->pairs[random_below(random, pool)];
    for (uint32_t i = 0; i < size && size > 2; i++)
        if (!keeps_orientation(sample[i], sample[(i + 1) % size], sample[(i + 2) % size]))
            return false;
    struct fit_equations equations = {.model = problem->model};
    for (uint32_t i = 0; i < size; i++)
        add_pair(&equations, sample[i],
                 (struct fit_projection){sample[i]->to_x, sample[i]->to_y, 1}, 1);
    return solve(&equations, map);
}

/* Of ranked pairs, trials take turns among all, the best half, the best quarter and so on. */
static uint32_t sampling_pool(const struct kiln_fit_problem *problem, uint32_t trial)
{
    const uint32_t least_pool = 12;
    uint32_t choices = 1;
    while (problem->best_first && problem->count >> choices >= least_pool)
        choices++;
    return problem->count >> trial % choices;
}

static double power(double base, uint32_t exponent)
{
    double result = 1;
    for (; exponent; exponent /= 2) {
        result *= exponent % 2 ? base : 1;
        base *= base;
    }
    return result;
}

struct kiln_motion kiln_fit_robust(const struct kiln_fit_problem *problem)
{
    uint32_t size = kiln_model_pairs(problem->model);
    if (problem->count < size)
        return (struct kiln_motion){.map = KILN_IDENTITY_MAP};
    uint32_t scored = (uint32_t)kiln_div_up(problem->count, scoring_stride(problem));
    uint32_t max_solved = MAX_SCORINGS / scored;
    uint64_t random = SEED;
    struct fit_candidate best = {.map = KILN_IDENTITY_MAP};
    double best_sample = 0;
    uint32_t solved = 0;
    for (uint32_t trial = 0; trial < problem->max_trials && solved < max_solved; trial++) {
        struct kiln_map map;
        if (!try_sample(problem, sampling_pool(problem, trial), &random, &map))
            continue;
        struct fit_candidate candidate = score(problem, &map);
        if (candidate.support > best_sample) {
            best_sample = candidate.support;
            candidate = optimize(problem, candidate);
            best = candidate.support > best.support ? candidate : best;
        }
        double clean = power((double)best.inliers / scored, size);
        if (++solved >= MIN_TRIALS && power(1 - clean, trial) < ACCEPTED_MISS)
            break;
    }
    if (best.inliers < size)
        return (struct kiln_motion){.map = KILN_IDENTITY_MAP};
    return kiln_fit_refine(problem, &best.map);
}
