/* Each device against the CPU, on inputs small enough for an emulator. The HTTP tests compare with
 * independent references. */
#include <math.h>
#include <string.h>

#include "kernels/common/sample.h"
#include "support/jobs.h"

struct tracking {
    const char *steps;
    struct kiln_shape shape;
    const char *points; /* or NULL */
    bool has_nan;
    uint32_t least_found, least_lost;
    bool is_clip; /* which goes back to its first frame, and then on again */
};

/* Waves in three directions, moved right by `shift` and up by half of it. */
static struct kiln_bytes frame_file(const struct tracking *tracking, float shift)
{
    struct kiln_shape shape = tracking->shape;
    struct kiln_bitmap bitmap = test_noise(shape, 1);
    float black = kiln_depth_min(shape.depth);
    float range = kiln_depth_max(shape.depth) - black;
    for (uint32_t row = 0; row < shape.height; row++) {
        for (uint32_t i = 0; i < shape.width * shape.channels; i++) {
            uint32_t column = i / shape.channels;
            float x = (float)column - shift;
            float y = (float)row + shift / 2;
            float level = 3 + sinf(0.5F * x) + sinf(0.4F * y) + sinf(0.2F * x - 0.3F * y);
            bool is_nan = tracking->has_nan && column == 5 && row == 5;
            kiln_sample_store(kiln_bitmap_row(&bitmap, row), i, shape.depth,
                              is_nan ? NAN : black + range * level / 6);
        }
    }
    struct kiln_bytes file = test_encode(&bitmap, KILN_FORMAT_NPY);
    kiln_bitmap_destroy(&bitmap);
    return file;
}

static void assert_tracks(void **state, struct tracking tracking)
{
    struct kiln_bytes first = frame_file(&tracking, 0);
    struct kiln_bytes next = frame_file(&tracking, 1.7F);
    struct kiln_recipe recipe = {
        .steps = tracking.steps,
        .parts = {[KILN_PART_IMAGE] = kiln_bytes_span(&first),
                  [KILN_PART_NEXT] = kiln_bytes_span(&next),
                  [KILN_PART_POINTS] = {(const uint8_t *)tracking.points,
                                        tracking.points ? strlen(tracking.points) : 0}}};
    const struct kiln_span later[] = {kiln_bytes_span(&first), kiln_bytes_span(&next)};
    recipe.later_frames = later;
    recipe.later_count = tracking.is_clip ? KILN_COUNT(later) : 0;
    struct kiln_bytes reply = test_run_like_cpu(*state, &recipe);
    assert_in_range(test_occurrences(&reply, "\"found\":true"), tracking.least_found, UINT32_MAX);
    assert_in_range(test_occurrences(&reply, "\"found\":false"), tracking.least_lost, UINT32_MAX);
    kiln_bytes_free(&reply);
    kiln_bytes_free(&next);
    kiln_bytes_free(&first);
}

static void tiny_frames_lose_their_points(void **state)
{
    assert_tracks(state,
                  (struct tracking){"track", {1, 1, 1, KILN_U8}, "[[0,0]]", .least_lost = 1});
    assert_tracks(state,
                  (struct tracking){"track", {9, 1, 1, KILN_U8}, "[[4,0]]", .least_lost = 1});
    assert_tracks(state, (struct tracking){"track", {2, 3, 1, KILN_U8}, "[]"});
}

static void every_depth_agrees_at_the_borders(void **state)
{
    const char *const steps[KILN_DEPTH_COUNT] = {"track window=7", "track window=8 iterations=3",
                                                 "track", "track window=35 epsilon=0.1"};
    const char *points = "[[17.3,15.6],[0,30],[-0.4,9],[36,0],[36.5,20],[-7,1e9]]";
    for (uint32_t depth = 0; depth < KILN_DEPTH_COUNT; depth++)
        assert_tracks(state, (struct tracking){steps[depth],
                                               {37, 31, 1 + depth, depth},
                                               points,
                                               .least_found = 3,
                                               .least_lost = 3});
}

static void nan_loses_only_the_points_near_it(void **state)
{
    assert_tracks(state, (struct tracking){"track window=7",
                                           {37, 31, 1, KILN_F32},
                                           "[[6,6],[25,20]]",
                                           .has_nan = true,
                                           .least_found = 1,
                                           .least_lost = 1});
}

static void detected_corners_agree(void **state)
{
    assert_tracks(
        state,
        (struct tracking){"track window=9 max_corners=30", {29, 23, 1, KILN_U8}, .least_found = 2});
    if (test_small_inputs())
        return;
    assert_tracks(state,
                  (struct tracking){"track levels=1", {301, 203, 1, KILN_U8}, .least_found = 200});
    assert_tracks(state, (struct tracking){"track window=63 levels=0 max_corners=40",
                                           {301, 203, 1, KILN_U16},
                                           .least_found = 30});
}

static void clips_agree(void **state)
{
    assert_tracks(state,
                  (struct tracking){"track window=7 replenish=true max_corners=5 min_distance=5",
                                    {29, 23, 1, KILN_U8},
                                    "[[12,12],[28,3],[-7,1e9]]",
                                    .least_found = 8,
                                    .least_lost = 2,
                                    .is_clip = true});
    if (test_small_inputs())
        return;
    assert_tracks(state,
                  (struct tracking){"track window=9 replenish=true max_corners=700 min_distance=3",
                                    {401, 303, 3, KILN_U8},
                                    .least_found = 2000,
                                    .is_clip = true});
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(tiny_frames_lose_their_points),
        cmocka_unit_test(every_depth_agrees_at_the_borders),
        cmocka_unit_test(nan_loses_only_the_points_near_it),
        cmocka_unit_test(detected_corners_agree),
        cmocka_unit_test(clips_agree),
    };
    return test_run_on_devices("track", cases, KILN_COUNT(cases));
}
