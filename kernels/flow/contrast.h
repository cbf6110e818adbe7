/* Measures a frame's contrast. Deep frames are scaled by it, since their depth says little about
 * their values: 16 bits often hold only 10, and floats come in any unit.
 *
 * Each cell of a grid gets the range of some of its samples, and the cell of a given rank decides.
 * The whole frame's range would not do, as one hot pixel or no-data mark would set it. */
#ifndef KILN_KERNELS_FLOW_CONTRAST_H
#define KILN_KERNELS_FLOW_CONTRAST_H

#include "kernels/flow/flow.h"

#define KILN_CONTRAST_SIDE 16 /* of the grid in cells, and of a cell in samples */
#define KILN_CONTRAST_CELLS (KILN_CONTRAST_SIDE * KILN_CONTRAST_SIDE)

/* These keep a contrast and its inverse normal floats. */
#define KILN_CONTRAST_LEAST 1e-30F
#define KILN_CONTRAST_MAX_SAMPLE 1e30F

/* Buffers: both grey frames, and a float for each, which is 0 if it is flat. A group takes a frame,
 * and a thread a cell. */
struct kiln_flow_contrast_params {
    struct kiln_shape sources[2];
    uint32_t
        rank_divisor; /* of the cells that are not flat, one in this many outranks the result */
};

#ifdef KILN_HOST_COMPILER
#define KILN_LOCAL
extern const struct kiln_kernel kiln_kernel_flow_contrast;
#else
#include "kernels/common/gpu.h"
#endif

/* Neighbouring cells share the samples on their border, so a tiny frame's cells have a range. */
KILN_INLINE uint32_t kiln_contrast_position(uint32_t cell, uint32_t sample, uint32_t size)
{
    const uint32_t gaps = KILN_CONTRAST_SIDE - 1;
    return (cell * gaps + sample) * (size - 1) / (KILN_CONTRAST_SIDE * gaps);
}

KILN_INLINE float kiln_contrast_of_cell(struct kiln_shape shape, KILN_GLOBAL const uint8_t *frame,
                                        uint32_t cell)
{
    const uint32_t side = KILN_CONTRAST_SIDE;
    float least = KILN_CONTRAST_MAX_SAMPLE;
    float greatest = -KILN_CONTRAST_MAX_SAMPLE;
    for (uint32_t i = 0; i < side * side; i++) {
        uint32_t x = kiln_contrast_position(cell % side, i % side, shape.width);
        uint32_t y = kiln_contrast_position(cell / side, i / side, shape.height);
        float sample = kiln_sample_load(frame + kiln_row_offset(shape, y), x, shape.depth);
        bool counts = kiln_abs(sample) < KILN_CONTRAST_MAX_SAMPLE;
        least = counts && sample < least ? sample : least;
        greatest = counts && sample > greatest ? sample : greatest;
    }
    return greatest - least > KILN_CONTRAST_LEAST ? greatest - least : 0.0F;
}

/* True for exactly one cell. */
KILN_INLINE bool kiln_contrast_cell_decides(KILN_LOCAL const float *ranges, uint32_t cell,
                                            uint32_t rank_divisor)
{
    uint32_t rank = 0;
    uint32_t not_flat = 0;
    for (uint32_t other = 0; other < KILN_CONTRAST_CELLS; other++) {
        rank += kiln_flow_outranks(ranges[other], other, ranges[cell], cell);
        not_flat += ranges[other] > 0.0F;
    }
    return rank == not_flat / rank_divisor;
}

#endif
