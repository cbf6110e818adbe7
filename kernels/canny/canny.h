/* Canny's edge detector (IEEE PAMI 8(6), 1986) on 8-bit grey: a 3x3 Sobel gradient measured as
 * |dx| + |dy|, thinning across the edge, and hysteresis between two thresholds. */
#ifndef KILN_KERNELS_CANNY_CANNY_H
#define KILN_KERNELS_CANNY_CANNY_H

#include "kernels/common/types.h"

#define KILN_CANNY_GROUP_X 32
#define KILN_CANNY_GROUP_Y 8
#define KILN_CANNY_ROWS_PER_THREAD 2 /* in classify_edges */
#define KILN_MAX_GRADIENT 2040

/* What a pixel of the edge map is. No weak pixel is left at the end. */
#define KILN_EDGE_WEAK 1
#define KILN_EDGE_STRONG 255

/* A GPU thread owns four pixels of a row.
 * - classify_edges takes the grey image (sampled), the edge map and a label for each of its bytes.
 * - link_edges and keep_edges take the map and the labels.
 * The CPU's find_edges does all three, and takes the grey image and the map. */
struct kiln_canny_params {
    struct kiln_shape shape;
    int32_t low, high;
};

#ifdef KILN_HOST_COMPILER
#include <stdlib.h>

#include "kernels/common/kernel.h"
extern const struct kiln_kernel kiln_kernel_classify_edges;
extern const struct kiln_kernel kiln_kernel_link_edges;
extern const struct kiln_kernel kiln_kernel_keep_edges;
extern const struct kiln_kernel kiln_kernel_find_edges;
uint64_t kiln_find_edges_scratch_bytes(struct kiln_shape shape);
#endif

/* Which two neighbours lie along the gradient. */
enum kiln_gradient_axis {
    KILN_AXIS_ACROSS,
    KILN_AXIS_DOWN,
    KILN_AXIS_FALLING, /* above left and below right */
    KILN_AXIS_RISING,
};

/* 16 bits wide throughout, so that the CPU does sixteen at once. */
KILN_INLINE int16_t kiln_gradient_size(int16_t value)
{
    return (int16_t)abs(value);
}

KILN_INLINE int16_t kiln_gradient_axis(int16_t dx, int16_t dy)
{
    int16_t across = kiln_gradient_size(dx);
    int16_t down = kiln_gradient_size(dy);
    /* tan(22.5 degrees) with 16 fractional bits; tan(67.5 degrees) is 2 more. */
    int16_t shallow = (int16_t)(across * 27146 >> 16);
    int16_t steep = (int16_t)(shallow + 2 * across);
    int16_t diagonal = (int16_t)(dx ^ dy) < 0 ? KILN_AXIS_RISING : KILN_AXIS_FALLING;
    return (int16_t)(down <= shallow ? KILN_AXIS_ACROSS : down > steep ? KILN_AXIS_DOWN : diagonal);
}

#endif
