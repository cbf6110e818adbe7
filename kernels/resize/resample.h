/* One pass of a separable filter, with weights from the host. Each output is a float sum over its
 * taps in rising order, starting from 0, on every back end. */
#ifndef KILN_KERNELS_RESIZE_RESAMPLE_H
#define KILN_KERNELS_RESIZE_RESAMPLE_H

#include "kernels/common/sample.h"

#define KILN_RESAMPLE_GROUP_X 32
#define KILN_RESAMPLE_GROUP_Y 8

/* A table is one of these for each output, then the weights: tap `t` of output `i` is at
 * `t * outputs + i`, so that neighbouring threads read neighbouring weights. */
struct kiln_taps {
    uint32_t first;
    uint32_t count;
};

/* Buffers: the source, sampled; the table; the target. */
struct kiln_resample_params {
    struct kiln_shape source;
    struct kiln_shape target;
    uint32_t weigh_by_alpha;  /* in the first pass over an image with alpha */
    uint32_t divide_by_alpha; /* in the last */
};

/* Source samples in a row of the tile that a group of resample_tile shares. */
#define KILN_RESAMPLE_TILE_SAMPLES 512

/* Buffers: the source, sampled by quads; the vertical table; the horizontal table; the target. */
struct kiln_resample_tile_params {
    struct kiln_shape source;
    struct kiln_shape target;
    uint32_t max_taps_down, max_taps_across; /* that the tables have room for */
    /* Of a target row. On a GPU their taps fit the tile, from a multiple of 16. */
    uint32_t group_pixels;
};

#ifdef KILN_HOST_COMPILER
#include "kernels/common/kernel.h"

/* A thread writes four samples, which hold whole pixels whenever there is alpha. */
extern const struct kiln_kernel kiln_kernel_resample_vertical;
/* A thread writes one sample. */
extern const struct kiln_kernel kiln_kernel_resample_horizontal;
/* Both of those, in that order, without an image between them. */
extern const struct kiln_kernel kiln_kernel_resample_tile;

uint64_t kiln_resample_scratch_bytes(struct kiln_shape source);
#endif

#endif
