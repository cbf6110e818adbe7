#include "kernels/features/describe.h"

static void find_extrema(const struct kiln_cpu_call *call)
{
    const struct kiln_feature_params p = *(const struct kiln_feature_params *)call->params;
    uint32_t *count = (uint32_t *)call->buffers[2] + KILN_FEATURE_WORD_EXTREMA;
    uint64_t *keys = call->buffers[3];
    for (uint32_t number = 0; number < p.space.octaves; number++) {
        struct kiln_octave octave = kiln_octave_at(p.space, number);
        uint32_t rows = kiln_cells_along(octave.height);
        for (uint32_t row = 0; row < rows && !kiln_should_stop(call->stop); row++) {
            for (uint32_t column = 0; column < kiln_cells_along(octave.width); column++) {
                uint64_t key =
                    kiln_cell_key(p, call->buffers[0], call->buffers[1], octave, column, row);
                if (key)
                    keys[(*count)++] = key;
            }
        }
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
