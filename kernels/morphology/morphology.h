/* The passes from which erosions and dilations of any size are made, and their differences. */
#ifndef KILN_KERNELS_MORPHOLOGY_MORPHOLOGY_H
#define KILN_KERNELS_MORPHOLOGY_MORPHOLOGY_H

#include "kernels/common/order.h"

#define KILN_MORPHOLOGY_GROUP_X 64
#define KILN_MORPHOLOGY_GROUP_Y 4

/* Takes the extreme of four samples: the source's at the same place, `before` pixels before it and
 * `after` pixels after it, and another image's at the same place. The edge repeats.
 * Buffers: the source; the other image, or the source again; the target. A thread writes a word. */
struct kiln_extreme_params {
    struct kiln_shape shape;
    uint32_t before, after;
    uint32_t is_vertical;
    uint32_t takes_least;
};

/* Buffers: an image; the one to subtract from it; the one whose alpha is kept; the target. A thread
 * writes a sample. */
struct kiln_difference_params {
    struct kiln_shape shape;
};

#ifdef KILN_HOST_COMPILER
#include "kernels/common/kernel.h"
extern const struct kiln_kernel kiln_kernel_take_extreme;
extern const struct kiln_kernel kiln_kernel_take_difference;

/* A row with margins. */
KILN_INLINE uint64_t kiln_extreme_scratch_bytes(struct kiln_shape shape, uint32_t margin)
{
    return (uint64_t)(shape.width + 2 * margin) * kiln_pixel_bytes(shape);
}
#endif

/* Makes the wanted extreme the greatest key, and back. NaN stays lowest, so any number beats it. */
KILN_INLINE int32_t kiln_extreme_key(int32_t key, bool takes_least)
{
    return key ^ (-(int32_t)takes_least & -(int32_t)(key != KILN_NAN_KEY));
}

KILN_INLINE int32_t kiln_extreme_of(int32_t a, int32_t b, int32_t c, int32_t d, bool takes_least)
{
    int32_t one = kiln_greatest(kiln_extreme_key(a, takes_least), kiln_extreme_key(b, takes_least));
    int32_t other =
        kiln_greatest(kiln_extreme_key(c, takes_least), kiln_extreme_key(d, takes_least));
    return kiln_extreme_key(kiln_greatest(one, other), takes_least);
}

/* Integers saturate. */
KILN_INLINE void kiln_difference_store(KILN_GLOBAL const uint8_t *from,
                                       KILN_GLOBAL const uint8_t *less, KILN_GLOBAL uint8_t *target,
                                       uint32_t index, uint32_t depth)
{
    kiln_sample_store(target, index, depth,
                      kiln_sample_load(from, index, depth) - kiln_sample_load(less, index, depth));
}

#endif
