#include <math.h>

#include "core/ops/analysis/fit.h"
#include "support/support.h"

#define COUNT 600

static const struct kiln_map truths[] = {
    [KILN_MODEL_HOMOGRAPHY] = {{{0.8, -0.3, 210}, {0.25, 1.1, -70}, {2e-4, -1e-4, 1}}},
    [KILN_MODEL_AFFINE] = {{{0.8, -0.3, 210}, {0.1, 1.3, -70}, {0, 0, 1}}},
    [KILN_MODEL_SIMILARITY] = {{{-0.2, -0.15, 900}, {0.15, -0.2, 400}, {0, 0, 1}}},
    [KILN_MODEL_TRANSLATION] = {{{1, 0, -33.25}, {0, 1, 80.5}, {0, 0, 1}}},
};

static float uniform(uint64_t *seed, float limit)
{
    return (float)(test_random(seed) % 65536) / 65536 * limit;
}

static struct kiln_point_pair mapped(const struct kiln_map *map, float x, float y)
{
    double to[3];
    for (int i = 0; i < 3; i++)
        to[i] = map->rows[i][0] * x + map->rows[i][1] * y + map->rows[i][2];
    return (struct kiln_point_pair){x, y, (float)(to[0] / to[2]), (float)(to[1] / to[2]), 1};
}

static double worst_corner(const struct kiln_map *map, const struct kiln_map *truth)
{
    double worst = 0;
    for (int corner = 0; corner < 4; corner++) {
        float x = corner % 2 ? 1000 : 0;
        float y = corner / 2 ? 700 : 0;
        struct kiln_point_pair a = mapped(map, x, y);
        struct kiln_point_pair b = mapped(truth, x, y);
        worst = fmax(worst, hypotf(a.to_x - b.to_x, a.to_y - b.to_y));
    }
    return worst;
}

/* Every `period`th pair follows the model's truth, to within half a pixel on each axis. */
static struct kiln_fit_problem scatter(enum kiln_motion_model model, uint32_t period,
                                       struct kiln_point_pair pairs[COUNT])
{
    uint64_t seed = 7;
    for (uint32_t i = 0; i < COUNT; i++) {
        float x = uniform(&seed, 1000);
        pairs[i] = mapped(&truths[model], x, uniform(&seed, 700));
        pairs[i].to_x += i % period ? 20 + uniform(&seed, 500) : uniform(&seed, 1) - 0.5F;
        pairs[i].to_y += i % period ? uniform(&seed, 700) - 350 : uniform(&seed, 1) - 0.5F;
    }
    return (struct kiln_fit_problem){model, pairs, COUNT, .max_error = 2, .max_trials = 10000};
}

static void each_model_is_found_among_outliers(void **state)
{
    (void)state;
    for (uint32_t model = 0; model < KILN_COUNT(truths); model++) {
        struct kiln_point_pair pairs[COUNT];
        struct kiln_fit_problem problem = scatter(model, 4, pairs);
        struct kiln_motion fit = kiln_fit_robust(&problem);
        assert_int_equal(fit.inliers, COUNT / 4);
        assert_true(worst_corner(&fit.map, &truths[model]) < 0.3);
        assert_true(fabs(fit.rms - sqrt(1.0 / 6)) < 0.04);
        assert_true(fit.map.rows[2][2] == 1);
        for (uint32_t i = 0; i < COUNT; i++)
            assert_int_equal(kiln_fit_is_inlier(&problem, &fit.map, i), i % 4 == 0);
    }
}

static void ranking_finds_a_few_good_pairs(void **state)
{
    (void)state;
    struct kiln_point_pair pairs[COUNT];
    struct kiln_fit_problem problem = scatter(KILN_MODEL_HOMOGRAPHY, 30, pairs);
    for (size_t i = 1; i < COUNT / 30; i++) {
        struct kiln_point_pair good = pairs[30 * i];
        pairs[30 * i] = pairs[i];
        pairs[i] = good;
    }
    problem.max_trials = 500;
    problem.best_first = true;
    assert_int_equal(kiln_fit_robust(&problem).inliers, COUNT / 30);
}

static void a_minimal_set_is_fitted_exactly(void **state)
{
    (void)state;
    for (uint32_t model = 0; model < KILN_COUNT(truths); model++) {
        const struct kiln_map *truth = &truths[model];
        struct kiln_point_pair pairs[] = {mapped(truth, 0, 0), mapped(truth, 900, 50),
                                          mapped(truth, 30, 600), mapped(truth, 800, 700)};
        struct kiln_fit_problem problem = {model, pairs, kiln_model_pairs(model), 1, 1000};
        struct kiln_motion fit = kiln_fit_robust(&problem);
        assert_true(worst_corner(&fit.map, truth) < 1e-3);
        problem.count--;
        assert_int_equal(kiln_fit_robust(&problem).inliers, 0);
    }
}

static void a_line_a_point_and_a_mirror_fix_nothing(void **state)
{
    (void)state;
    struct kiln_point_pair line[20];
    struct kiln_point_pair point[20];
    struct kiln_point_pair mirror[20];
    for (int i = 0; i < 20; i++) {
        float t = (float)i;
        line[i] = (struct kiln_point_pair){t, 2 * t, t + 5, 2 * t, 1};
        point[i] = (struct kiln_point_pair){3, 4, 5, 6, 1};
        mirror[i] = (struct kiln_point_pair){t * 9, t * t, -t * 9, t * t, 1};
    }
    const struct kiln_fit_problem problems[] = {
        {KILN_MODEL_HOMOGRAPHY, line, 20, 1, 200},  {KILN_MODEL_AFFINE, line, 20, 1, 200},
        {KILN_MODEL_SIMILARITY, point, 20, 1, 200}, {KILN_MODEL_HOMOGRAPHY, mirror, 20, 1, 200},
        {KILN_MODEL_AFFINE, mirror, 20, 1, 200},
    };
    for (size_t i = 0; i < KILN_COUNT(problems); i++) {
        struct kiln_motion fit = kiln_fit_robust(&problems[i]);
        assert_int_equal(fit.inliers, 0);
        assert_true(kiln_map_equals(&fit.map, &KILN_IDENTITY_MAP));
    }
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(each_model_is_found_among_outliers),
        cmocka_unit_test(ranking_finds_a_few_good_pairs),
        cmocka_unit_test(a_minimal_set_is_fitted_exactly),
        cmocka_unit_test(a_line_a_point_and_a_mirror_fix_nothing),
    };
    return cmocka_run_group_tests_name("fit", cases, NULL, NULL);
}
