/* Matches each feature of the image with the nearest descriptor of `next`, by comparing it with
 * all. A match must be clearly nearer than the runner-up, and the clearest of those that want the
 * same keypoint of `next`. */
#ifndef KILN_KERNELS_ALIGN_NEAREST_H
#define KILN_KERNELS_ALIGN_NEAREST_H

#include "kernels/features/describe.h"

#define KILN_COMPARE_GROUP 128
#define KILN_COMPARE_SLICES 16 /* of the features of `next`; more threads fill a GPU better */
#define KILN_FEATURE_INDEX_BITS 15
#define KILN_FEATURE_INDEX_MASK ((1U << KILN_FEATURE_INDEX_BITS) - 1)

struct kiln_align_params {
    struct kiln_scale_space spaces[2]; /* of the image, and of `next` */
    uint32_t capacities[2];            /* of their features */
    uint32_t max_matches;
};

/* Each is a squared distance, and then the index of a feature of `next`. */
struct kiln_nearest_two {
    uint32_t first, second;
};

#ifdef KILN_HOST_COMPILER
/* Buffers: the features and the tally of the image, those of `next`, and the nearest two of each
 * feature in each slice. A thread takes a feature and a slice. */
extern const struct kiln_kernel kiln_kernel_compare_features;
/* Buffers: the image's tally, the features of `next`, the nearest two, the index that each feature
 * picks, and the zeroed claims. A thread takes a feature. A claim is a 64-bit key for a keypoint of
 * `next`, whose low word says how clear its match is, and then which feature made it. */
extern const struct kiln_kernel kiln_kernel_claim_matches;

uint64_t kiln_compare_features_scratch_bytes(const struct kiln_align_params *p);
#endif

KILN_INLINE struct kiln_nearest_two kiln_nearest_add(struct kiln_nearest_two nearest, uint32_t key)
{
    uint32_t beaten = key < nearest.first ? nearest.first : key;
    nearest.first = key < nearest.first ? key : nearest.first;
    nearest.second = beaten < nearest.second ? beaten : nearest.second;
    return nearest;
}

/* Descriptors are about 512 long, so an eighth of a squared distance fits the key's 17 bits. */
KILN_INLINE uint32_t kiln_distance_key(uint32_t both_squares, uint32_t product, uint32_t index)
{
    return (both_squares - 2 * product) / 8 << KILN_FEATURE_INDEX_BITS | index;
}

KILN_INLINE uint32_t kiln_slice_start(uint32_t count, uint32_t slice)
{
    return count * slice / KILN_COMPARE_SLICES;
}

KILN_INLINE void kiln_claim_match(struct kiln_align_params p, uint32_t index,
                                  KILN_GLOBAL const struct kiln_feature *next,
                                  KILN_GLOBAL const struct kiln_nearest_two *slices,
                                  KILN_GLOBAL uint32_t *picks, KILN_GLOBAL uint32_t *claims)
{
    /* Of the distances. Lowe's is 0.8, but refinement weeds out most of what this lets in. */
    const float max_ratio = 0.92F;
    struct kiln_nearest_two nearest = {~0U, ~0U};
    for (uint32_t slice = 0; slice < KILN_COMPARE_SLICES; slice++) {
        struct kiln_nearest_two part = slices[slice * p.capacities[0] + index];
        nearest = kiln_nearest_add(kiln_nearest_add(nearest, part.first), part.second);
    }
    float squared_ratio = (float)((nearest.first >> KILN_FEATURE_INDEX_BITS) + 1) /
                          (float)((nearest.second >> KILN_FEATURE_INDEX_BITS) + 1);
    if (squared_ratio >= max_ratio * max_ratio)
        return;
    picks[index] = nearest.first & KILN_FEATURE_INDEX_MASK;
    uint32_t clearness = (uint32_t)((1.0F - squared_ratio) * 65536.0F);
    uint32_t low_word = 2 * next[picks[index]].keypoint;
    kiln_atomic_raise(claims + low_word, clearness << KILN_FEATURE_INDEX_BITS | index);
}

#endif
