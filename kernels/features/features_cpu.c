#include "kernels/features/describe.h"

/* Cells that are screened together. */
#define STRIP 64

/* Whether a difference lies beyond both of those that are `step` from it. */
KILN_INLINE int32_t stands_out(const float *lower, const float *upper, ptrdiff_t x, ptrdiff_t step)
{
    float value = upper[x] - lower[x];
    return (value - (upper[x + step] - lower[x + step])) *
               (value - (upper[x - step] - lower[x - step])) >=
           0;
}

/* Flags the pixels of a strip that stand out along five lines through them. This vectorises, and
 * spares most cells the search. */
static void screen_strip(struct kiln_level_place first, ptrdiff_t pixels, float least_contrast,
                         int32_t *restrict flags)
{
    const float *lower = first.at;
    const float *upper = first.at + first.level;
    for (ptrdiff_t x = 0; x < pixels; x++)
        flags[x] |=
            (kiln_abs(upper[x] - lower[x]) >= least_contrast) & stands_out(lower, upper, x, 1) &
            stands_out(lower, upper, x, first.row) & stands_out(lower, upper, x, first.row + 1) &
            stands_out(lower, upper, x, first.row - 1) & stands_out(lower, upper, x, first.level);
}

static void search_strip(const struct kiln_cpu_call *call, struct kiln_octave octave,
                         uint32_t first, uint32_t row)
{
    const struct kiln_feature_params *p = call->params;
    const float *levels = call->buffers[0];
    uint32_t *count = (uint32_t *)call->buffers[2] + KILN_FEATURE_WORD_EXTREMA;
    uint64_t *keys = call->buffers[3];
    uint32_t cells = (uint32_t)kiln_least(STRIP, (int32_t)(kiln_cells_along(octave.width) - first));
    int32_t flags[2 * STRIP] = {0};
    for (uint32_t i = 0; i < 2 * KILN_OCTAVE_LAYERS; i++) {
        uint32_t offset = kiln_level_start(octave, 1 + i / 2) +
                          kiln_cell_offset(octave, first, row) + i % 2 * octave.stride;
        screen_strip(kiln_level_place_at(levels, octave, offset), 2 * (ptrdiff_t)cells,
                     p->least_contrast, flags);
    }
    for (size_t i = 0; i < cells; i++) {
        if (!(flags[2 * i] | flags[2 * i + 1]))
            continue;
        uint64_t key =
            kiln_cell_key(*p, levels, call->buffers[1], octave, first + (uint32_t)i, row);
        if (key)
            keys[(*count)++] = key;
    }
}

static void find_extrema(const struct kiln_cpu_call *call)
{
    const struct kiln_feature_params *p = call->params;
    for (uint32_t number = 0; number < p->space.octaves; number++) {
        struct kiln_octave octave = kiln_octave_at(p->space, number);
        uint32_t rows = kiln_cells_along(octave.height);
        for (uint32_t row = 0; row < rows && !kiln_should_stop(call->stop); row++)
            for (uint32_t first = 0; first < kiln_cells_along(octave.width); first += STRIP)
                search_strip(call, octave, first, row);
    }
}

static void orient_keypoints(const struct kiln_cpu_call *call)
{
    const struct kiln_feature_params *p = call->params;
    const uint64_t *keys = call->buffers[1];
    uint32_t *tally = call->buffers[2];
    uint32_t count = kiln_tally_count(tally, KILN_FEATURE_WORD_EXTREMA, p->capacity);
    struct kiln_orient_work work;
    for (uint32_t i = 0; i < count && !kiln_should_stop(call->stop); i++)
        kiln_orient_keypoint(p->space, call->buffers[0], keys[i], i, tally, call->buffers[3],
                             &work);
}

static void describe_keypoints(const struct kiln_cpu_call *call)
{
    const struct kiln_feature_params *p = call->params;
    const struct kiln_keypoint *points = call->buffers[1];
    uint32_t *tally = call->buffers[2];
    uint32_t count = kiln_tally_count(tally, KILN_FEATURE_WORD_EXTREMA, p->capacity);
    struct kiln_describe_work work;
    for (uint32_t i = 0; i < count && !kiln_should_stop(call->stop); i++) {
        if (tally[KILN_FEATURE_WORD_COUNT] > p->capacity)
            return;
        for (uint32_t twin = 0; twin <= kiln_has_twin(tally, i); twin++)
            kiln_describe_keypoint(*p, call->buffers[0], points[i], i, twin, tally,
                                   call->buffers[3], &work);
    }
}

KILN_CPU_KERNEL(find_extrema);
KILN_CPU_KERNEL(orient_keypoints);
KILN_CPU_KERNEL(describe_keypoints);

extern const struct kiln_program kiln_program_features;

const struct kiln_kernel kiln_kernel_find_extrema = {
    "find_extrema", &kiln_program_features, {KILN_EXTREMA_GROUP, 1}, &find_extrema_cpu};
const struct kiln_kernel kiln_kernel_orient_keypoints = {
    "orient_keypoints", &kiln_program_features, {KILN_ORIENT_GROUP, 1}, &orient_keypoints_cpu};
const struct kiln_kernel kiln_kernel_describe_keypoints = {"describe_keypoints",
                                                           &kiln_program_features,
                                                           {KILN_DESCRIBE_GROUP, 1},
                                                           &describe_keypoints_cpu};
