/* A symmetric separable filter, columns first, and the unsharp mask made from it. Both passes run
 * in one kernel, so nothing is rounded or stored between them.
 *
 * On every back end a sum starts from 0, adds weight * (left + right) from the outermost pair of
 * taps inward, and ends with the centre. */
#ifndef KILN_KERNELS_BLUR_BLUR_H
#define KILN_KERNELS_BLUR_BLUR_H

#include "kernels/common/maths.h"
#include "kernels/common/mirror.h"

#define KILN_BLUR_MAX_RADIUS 200
#define KILN_BLUR_GROUP 256
/* Samples in each row of a group's tile. The tile fits the least local memory that OpenCL
 * allows. */
#define KILN_BLUR_TILE_SAMPLES 1984
#define KILN_BLUR_ROWS 4

/* Buffers: the source, sampled; weights for distances 0 to `radius`; the target. */
struct kiln_blur_params {
    struct kiln_shape shape;
    uint32_t radius;
    uint32_t reach_samples; /* the radius in samples, rounded up to a multiple of 4 */
    uint32_t group_samples; /* that a group writes in a row: a multiple of 12, so whole pixels */
    uint32_t sharpen;
    float amount;
    uint32_t repeats_edge; /* rather than mirroring the image about it */
};

#ifdef KILN_HOST_COMPILER
#include "kernels/common/kernel.h"
extern const struct kiln_kernel kiln_kernel_blur;
uint64_t kiln_blur_scratch_bytes(const struct kiln_blur_params *p);
#endif

KILN_INLINE uint32_t kiln_blur_index(struct kiln_blur_params p, int32_t index, uint32_t size)
{
    return p.repeats_edge ? kiln_clamp_index(index, size) : kiln_mirror(index, size);
}

KILN_INLINE float kiln_unsharp(float original, float blurred, float amount)
{
    return original + amount * (original - blurred);
}

#endif
