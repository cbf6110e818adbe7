/* The patches that the search follows, and how their motions blend into a field. */
#ifndef KILN_KERNELS_FLOW_PATCHES_H
#define KILN_KERNELS_FLOW_PATCHES_H

#include "kernels/flow/flow.h"

/* Patches overlap by half, so four cover a pixel. The last may overhang the level. */
#define KILN_PATCH_SIDE 8
#define KILN_PATCH_STEP 4
#define KILN_PATCH_PIXELS (KILN_PATCH_SIDE * KILN_PATCH_SIDE)
#define KILN_SEARCH_GROUP 64

/* Times `gain`, plus `bias`, the next frame has the first one's brightness here. */
struct kiln_flow_patch {
    struct kiln_flow_motion motion;
    float gain, bias;
};

/* Where a search takes its guesses from. */
enum kiln_flow_guesses {
    KILN_GUESS_AROUND_REST,  /* at the top of the pyramid */
    KILN_GUESS_FROM_ABOVE,   /* the field of the level above */
    KILN_GUESS_FROM_PATCHES, /* the patches of an earlier search */
};

/* Buffers of flow_search: the frames, the guesses, the patches, and their votes: a weight for each
 * of a patch's pixels. Of flow_blend: the patches, the votes, the field, and the `light`, which is
 * a plane of gains and one of biases. */
struct kiln_flow_search_params {
    struct kiln_flow_level level, above;
    uint32_t columns, rows; /* of patches */
    uint32_t guesses;       /* enum kiln_flow_guesses */
    uint32_t steps;         /* at most, after the guesses */
    uint32_t is_last;       /* of its level's searches; the others write no votes */
    float noise;            /* a difference of brightness that means nothing */
};

KILN_INLINE uint32_t kiln_patches_along(uint32_t size)
{
    return (size - 1) / KILN_PATCH_STEP;
}

/* The index of a patch, and of its vote for a pixel. */
struct kiln_patch_cover {
    uint32_t patch, vote;
};

/* For one of the four patches over a pixel. At the level's edges, some are the same one. */
KILN_INLINE struct kiln_patch_cover kiln_patch_cover_of(struct kiln_flow_search_params p,
                                                        uint32_t x, uint32_t y, uint32_t which)
{
    uint32_t column = kiln_clamp_index((int32_t)(x / KILN_PATCH_STEP + which % 2) - 1, p.columns);
    uint32_t row = kiln_clamp_index((int32_t)(y / KILN_PATCH_STEP + which / 2) - 1, p.rows);
    struct kiln_patch_cover cover;
    cover.patch = row * p.columns + column;
    cover.vote = cover.patch * KILN_PATCH_PIXELS + (y - row * KILN_PATCH_STEP) * KILN_PATCH_SIDE +
                 (x - column * KILN_PATCH_STEP);
    return cover;
}

#ifdef KILN_HOST_COMPILER
extern const struct kiln_kernel kiln_kernel_flow_search;
extern const struct kiln_kernel kiln_kernel_flow_blend;
#endif

#endif
