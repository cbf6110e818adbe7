/* How `align` chooses a motion, given matches whose truth is known. */
#include <math.h>

#include "core/ops/analysis/alignment.h"
#include "support/support.h"

#define SIDE 800

static const struct kiln_map shift = {{{1, 0, 9}, {0, 1, -4}, {0, 0, 1}}};

struct match_list {
    struct kiln_feature_match items[KILN_MAX_MATCHES];
    uint32_t count;
    uint64_t seed;
};

static float uniform(struct match_list *list, float limit)
{
    return (float)(test_random(&list->seed) % 65536) / 65536 * limit;
}

/* Adds matches in the square from (50, 50) to (`far`, `far`), which follow a map that is nearly a
 * shift. They miss by up to `noise` on each axis. */
static void add_right(struct match_list *list, uint32_t count, const struct kiln_map *map,
                      float far, float noise)
{
    const double(*m)[3] = map->rows;
    for (uint32_t i = 0; i < count; i++) {
        float x = 50 + uniform(list, far - 50);
        float y = 50 + uniform(list, far - 50);
        float to[2];
        for (int axis = 0; axis < 2; axis++)
            to[axis] = (float)((m[axis][0] * x + m[axis][1] * y + m[axis][2]) /
                               (m[2][0] * x + m[2][1] * y + m[2][2])) +
                       uniform(list, 2 * noise) - noise;
        list->items[list->count++] =
            (struct kiln_feature_match){x, y, to[0], to[1], {{1, 0}, {0, 1}}, 1, 0.95F};
    }
}

/* A quarter turn between patches that are only somewhat alike, as chance gives. */
static void add_wrong(struct match_list *list, float x, float y, float to_x, float to_y)
{
    list->items[list->count++] =
        (struct kiln_feature_match){x, y, to_x, to_y, {{0, -1}, {1, 0}}, 1, 0.7F};
}

static void add_clutter(struct match_list *list, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        float places[4];
        for (size_t j = 0; j < KILN_COUNT(places); j++)
            places[j] = uniform(list, SIDE);
        add_wrong(list, places[0], places[1], places[2], places[3]);
    }
}

static struct kiln_align_findings decide(const struct match_list *list)
{
    struct kiln_align_findings findings = {0};
    kiln_alignment_decide(
        &(struct kiln_alignment_problem){
            KILN_MODEL_HOMOGRAPHY, 2, {SIDE, SIDE, 1, KILN_U8}, list->items, list->count},
        &findings);
    return findings;
}

static void assert_is_the_shift(const struct kiln_align_findings *findings)
{
    const float *m = findings->matrix;
    assert_true(findings->found);
    assert_true(m[6] == 0 && m[7] == 0 && m[0] == m[4] && m[1] == -m[3]);
    assert_true(hypotf(m[0] - 1, m[1]) * SIDE < 1 && hypotf(m[2] - 9, m[5] + 4) < 0.5F);
}

static void noise_is_not_taken_for_perspective(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 10; seed++) {
        struct match_list list = {.seed = seed};
        add_right(&list, 40, &shift, 400, 0.4F);
        struct kiln_align_findings findings = decide(&list);
        assert_is_the_shift(&findings);
        assert_int_equal(findings.inliers, 40);
    }
}

static void imprecise_matches_do_not_hide_perspective(void **state)
{
    (void)state;
    const struct kiln_map tilt = {{{1, 0, 9}, {0, 1, -4}, {4e-6, 0, 1}}};
    struct match_list list = {.seed = 1};
    add_right(&list, 50, &tilt, 750, 0.05F);
    add_right(&list, 10, &tilt, 750, 3);
    for (uint32_t i = 50; i < list.count; i++)
        list.items[i].weight = 0.1F;
    assert_true(fabs(decide(&list).matrix[6] / tilt.rows[2][0] - 1) < 0.2);
}

static void one_wrong_match_does_not_bend_the_motion(void **state)
{
    (void)state;
    struct match_list list = {.seed = 1};
    add_right(&list, 30, &shift, 120, 0.1F);
    add_wrong(&list, 700, 700, 720, 710);
    struct kiln_align_findings findings = decide(&list);
    assert_is_the_shift(&findings);
    assert_int_equal(findings.inliers, 30);
    assert_false(findings.marks[30].is_inlier);
}

static void a_few_matches_suffice_if_spread_out_and_unrivalled(void **state)
{
    (void)state;
    struct match_list spread = {.seed = 3};
    add_right(&spread, 7, &shift, 750, 0.2F);
    add_clutter(&spread, 40);
    struct kiln_align_findings findings = decide(&spread);
    assert_is_the_shift(&findings);

    struct match_list clustered = {.seed = 3};
    add_right(&clustered, 7, &shift, 250, 0.2F);
    add_clutter(&clustered, 40);
    assert_false(decide(&clustered).found);

    for (uint32_t i = 7; i < 19; i++)
        spread.items[i].likeness = 0.95F;
    assert_false(decide(&spread).found);
}

static void a_shared_stamp_does_not_relate_two_pictures(void **state)
{
    (void)state;
    struct match_list list = {.seed = 1};
    add_right(&list, 28, &shift, 120, 0.1F);
    assert_true(decide(&list).found);
    add_clutter(&list, 10);
    for (uint32_t i = 28; i < list.count; i++)
        list.items[i].likeness = 0.95F;
    assert_false(decide(&list).found);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(noise_is_not_taken_for_perspective),
        cmocka_unit_test(imprecise_matches_do_not_hide_perspective),
        cmocka_unit_test(one_wrong_match_does_not_bend_the_motion),
        cmocka_unit_test(a_few_matches_suffice_if_spread_out_and_unrivalled),
        cmocka_unit_test(a_shared_stamp_does_not_relate_two_pictures),
    };
    return cmocka_run_group_tests_name("alignment", cases, NULL, NULL);
}
