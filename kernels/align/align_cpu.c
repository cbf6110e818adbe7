#include "kernels/align/refine.h"

/* Features of the image that are compared at once, so that each of `next` is loaded less often. */
#define TOGETHER 4

/* Compilers turn sums of 16-bit products into the vector instruction made for them. */
struct wide_descriptor {
    int16_t values[KILN_DESCRIPTOR_BYTES];
};

uint64_t kiln_compare_features_scratch_bytes(const struct kiln_align_params *p)
{
    return p->capacities[1] * sizeof(struct wide_descriptor);
}

static void widen(const struct kiln_feature *feature, struct wide_descriptor *restrict wide)
{
    for (size_t i = 0; i < KILN_DESCRIPTOR_BYTES; i++)
        wide->values[i] = feature->descriptor[i];
}

static void multiply(const struct wide_descriptor own[TOGETHER],
                     const struct wide_descriptor *other, int32_t products[TOGETHER])
{
    int32_t sums[TOGETHER] = {0};
    for (size_t i = 0; i < KILN_DESCRIPTOR_BYTES; i++) {
        sums[0] += own[0].values[i] * other->values[i];
        sums[1] += own[1].values[i] * other->values[i];
        sums[2] += own[2].values[i] * other->values[i];
        sums[3] += own[3].values[i] * other->values[i];
    }
    for (size_t i = 0; i < TOGETHER; i++)
        products[i] = sums[i];
}

/* Compares `count` features, at most TOGETHER, from `first` on. */
static void compare_some(const struct kiln_cpu_call *call, uint32_t first, uint32_t count,
                         uint32_t next_count)
{
    const struct kiln_align_params *p = call->params;
    const struct kiln_feature *features = (const struct kiln_feature *)call->buffers[0] + first;
    const struct kiln_feature *next = call->buffers[2];
    const struct wide_descriptor *others = call->scratch;
    struct kiln_nearest_two *slices = (struct kiln_nearest_two *)call->buffers[4] + first;
    struct wide_descriptor own[TOGETHER];
    uint32_t squares[TOGETHER];
    for (uint32_t i = 0; i < TOGETHER; i++) {
        widen(features + i % count, own + i);
        squares[i] = features[i % count].squares;
    }
    for (uint32_t slice = 0; slice < KILN_COMPARE_SLICES; slice++) {
        struct kiln_nearest_two nearest[TOGETHER] = {
            {~0U, ~0U}, {~0U, ~0U}, {~0U, ~0U}, {~0U, ~0U}};
        uint32_t end = kiln_slice_start(next_count, slice + 1);
        for (uint32_t other = kiln_slice_start(next_count, slice); other < end; other++) {
            int32_t products[TOGETHER];
            multiply(own, others + other, products);
            for (uint32_t i = 0; i < TOGETHER; i++)
                nearest[i] =
                    kiln_nearest_add(nearest[i], kiln_distance_key(squares[i] + next[other].squares,
                                                                   (uint32_t)products[i], other));
        }
        for (uint32_t i = 0; i < count; i++)
            slices[slice * p->capacities[0] + i] = nearest[i];
    }
}

static void compare_features(const struct kiln_cpu_call *call)
{
    const struct kiln_align_params *p = call->params;
    uint32_t count = kiln_tally_count(call->buffers[1], KILN_FEATURE_WORD_COUNT, p->capacities[0]);
    uint32_t next_count =
        kiln_tally_count(call->buffers[3], KILN_FEATURE_WORD_COUNT, p->capacities[1]);
    for (uint32_t i = 0; i < next_count; i++)
        widen((const struct kiln_feature *)call->buffers[2] + i,
              (struct wide_descriptor *)call->scratch + i);
    for (uint32_t i = 0; i < count && !kiln_should_stop(call->stop); i += TOGETHER)
        compare_some(call, i, count - i < TOGETHER ? count - i : TOGETHER, next_count);
}

static void claim_matches(const struct kiln_cpu_call *call)
{
    const struct kiln_align_params *p = call->params;
    uint32_t count = kiln_tally_count(call->buffers[0], KILN_FEATURE_WORD_COUNT, p->capacities[0]);
    for (uint32_t i = 0; i < count; i++)
        kiln_claim_match(*p, i, call->buffers[1], call->buffers[2], call->buffers[3],
                         call->buffers[4]);
}

static void cut_patches(const struct kiln_cpu_call *call)
{
    const struct kiln_align_params *p = call->params;
    const struct kiln_feature *features = call->buffers[1];
    uint32_t count = kiln_tally_count(call->buffers[2], KILN_FEATURE_WORD_COUNT, p->capacities[0]);
    for (size_t i = 0; i < count && !kiln_should_stop(call->stop); i++)
        kiln_cut_patch(call->buffers[0], kiln_match_side_of(p->spaces[0], features + i),
                       (float *)call->buffers[3] + i * KILN_MATCH_PATCH);
}

static void refine_matches(const struct kiln_cpu_call *call)
{
    const struct kiln_align_params *p = call->params;
    const float *patches = call->buffers[0];
    const struct kiln_feature *features = call->buffers[1];
    const struct kiln_feature *next = call->buffers[3];
    const uint32_t *next_tally = call->buffers[4];
    const uint64_t *claims = call->buffers[5];
    const uint32_t *picks = call->buffers[6];
    struct kiln_feature_match *matches = call->buffers[7];
    struct kiln_match_work work;
    for (uint32_t rank = 0; rank < p->max_matches && !kiln_should_stop(call->stop); rank++) {
        matches[rank].weight = 0;
        if (rank >= next_tally[KILN_FEATURE_WORD_COUNT] || claims[rank] == 0)
            continue;
        uint32_t index = (uint32_t)claims[rank] & KILN_FEATURE_INDEX_MASK;
        kiln_match_start(&work, *p, features + index, call->buffers[2], next + picks[index]);
        kiln_refine_match(patches + (size_t)index * KILN_MATCH_PATCH, call->buffers[2], true,
                          matches + rank, &work);
    }
}

KILN_CPU_KERNEL(compare_features);
KILN_CPU_KERNEL(cut_patches);
KILN_CPU_KERNEL(refine_matches);
static const struct kiln_cpu_kernel claim_matches_cpu = {claim_matches, NULL};

extern const struct kiln_program kiln_program_align;

const struct kiln_kernel kiln_kernel_compare_features = {
    "compare_features", &kiln_program_align, {KILN_COMPARE_GROUP, 1}, &compare_features_cpu};
const struct kiln_kernel kiln_kernel_claim_matches = {
    "claim_matches", &kiln_program_align, {KILN_COMPARE_GROUP, 1}, &claim_matches_cpu};
const struct kiln_kernel kiln_kernel_cut_patches = {
    "cut_patches", &kiln_program_align, {KILN_MATCH_GROUP, 1}, &cut_patches_cpu};
const struct kiln_kernel kiln_kernel_refine_matches = {
    "refine_matches", &kiln_program_align, {KILN_MATCH_GROUP, 1}, &refine_matches_cpu};
