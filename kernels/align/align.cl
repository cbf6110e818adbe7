#include "kernels/align/refine.h"

#define DESCRIPTOR_QUADS (KILN_DESCRIPTOR_BYTES / KILN_QUAD_BYTES)

/* Adds the products of two words' bytes. */
KILN_INLINE uint32_t add_products(uint32_t a, uint32_t b, uint32_t sum)
{
#if defined(__CUDACC__) && __CUDA_ARCH__ >= 610
    return __dp4a(a, b, sum);
#else
    return sum + (a & 0xffU) * (b & 0xffU) + (a >> 8 & 0xffU) * (b >> 8 & 0xffU) +
           (a >> 16 & 0xffU) * (b >> 16 & 0xffU) + (a >> 24) * (b >> 24);
#endif
}

KILN_INLINE kiln_quad descriptor_quad(KILN_GLOBAL const struct kiln_feature *feature, uint32_t i)
{
    return ((KILN_GLOBAL const kiln_quad *)feature->descriptor)[i];
}

/* A thread keeps its own descriptor in registers, and a group reads each other one together. */
KILN_KERNEL(KILN_COMPARE_GROUP, 1)
void compare_features(struct kiln_align_params p, KILN_GLOBAL const struct kiln_feature *features,
                      KILN_GLOBAL const uint32_t *tally,
                      KILN_GLOBAL const struct kiln_feature *restrict next,
                      KILN_GLOBAL const uint32_t *next_tally,
                      KILN_GLOBAL struct kiln_nearest_two *restrict slices)
{
    uint32_t index = get_global_id(0);
    uint32_t slice = get_group_id(1);
    if (index >= kiln_tally_count(tally, KILN_FEATURE_WORD_COUNT, p.capacities[0]))
        return;
    kiln_quad own[DESCRIPTOR_QUADS];
    KILN_UNROLL
    for (uint32_t i = 0; i < DESCRIPTOR_QUADS; i++)
        own[i] = descriptor_quad(features + index, i);
    uint32_t squares = features[index].squares;
    uint32_t count = kiln_tally_count(next_tally, KILN_FEATURE_WORD_COUNT, p.capacities[1]);
    uint32_t end = kiln_slice_start(count, slice + 1);
    struct kiln_nearest_two nearest = {~0U, ~0U};
    for (uint32_t other = kiln_slice_start(count, slice); other < end; other++) {
        uint32_t even = 0;
        uint32_t odd = 0;
        KILN_UNROLL
        for (uint32_t i = 0; i < DESCRIPTOR_QUADS; i++) {
            kiln_quad quad = descriptor_quad(next + other, i);
            even = add_products(own[i].x, quad.x, add_products(own[i].z, quad.z, even));
            odd = add_products(own[i].y, quad.y, add_products(own[i].w, quad.w, odd));
        }
        nearest = kiln_nearest_add(
            nearest, kiln_distance_key(squares + next[other].squares, even + odd, other));
    }
    slices[slice * p.capacities[0] + index] = nearest;
}

KILN_KERNEL(KILN_COMPARE_GROUP, 1)
void claim_matches(struct kiln_align_params p, KILN_GLOBAL const uint32_t *tally,
                   KILN_GLOBAL const struct kiln_feature *next,
                   KILN_GLOBAL const struct kiln_nearest_two *slices, KILN_GLOBAL uint32_t *picks,
                   KILN_GLOBAL uint32_t *claims)
{
    if (get_global_id(0) < kiln_tally_count(tally, KILN_FEATURE_WORD_COUNT, p.capacities[0]))
        kiln_claim_match(p, get_global_id(0), next, slices, picks, claims);
}

KILN_KERNEL(KILN_MATCH_GROUP, 1)
void cut_patches(struct kiln_align_params p, KILN_GLOBAL const float *restrict levels,
                 KILN_GLOBAL const struct kiln_feature *features, KILN_GLOBAL const uint32_t *tally,
                 KILN_GLOBAL float *patches)
{
    uint32_t index = get_group_id(0);
    if (index < tally[KILN_FEATURE_WORD_COUNT])
        kiln_cut_patch(levels, kiln_match_side_of(p.spaces[0], features + index),
                       patches + index * KILN_MATCH_PATCH);
}

KILN_KERNEL(KILN_MATCH_GROUP, 1)
void refine_matches(struct kiln_align_params p, KILN_GLOBAL const float *restrict patches,
                    KILN_GLOBAL const struct kiln_feature *features,
                    KILN_GLOBAL const float *restrict next_levels,
                    KILN_GLOBAL const struct kiln_feature *next,
                    KILN_GLOBAL const uint32_t *next_tally, KILN_GLOBAL const uint64_t *claims,
                    KILN_GLOBAL const uint32_t *picks,
                    KILN_GLOBAL struct kiln_feature_match *matches)
{
    KILN_SHARED struct kiln_match_work work;
    uint32_t rank = get_group_id(0);
    uint32_t claim = rank < next_tally[KILN_FEATURE_WORD_COUNT] ? (uint32_t)claims[rank] : 0;
    uint32_t index = claim & KILN_FEATURE_INDEX_MASK;
    if (KILN_LANE == 0)
        matches[rank].weight = 0.0F;
    if (KILN_LANE == 0 && claim != 0)
        kiln_match_start(&work, p, features + index, next_levels, next + picks[index]);
    kiln_refine_match(patches + index * KILN_MATCH_PATCH, next_levels, claim != 0, matches + rank,
                      &work);
}
