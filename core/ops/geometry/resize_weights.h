/* The weights of resize, along one axis. They are computed on the host, in double precision,
 * because devices disagree about sines.
 *
 * With antialiasing, a filter widens as the image shrinks, and taps outside the image are dropped
 * and the rest scaled to sum to 1, as in Pillow: Lanczos has 3 lobes and the cubic has a = -0.5.
 * Without, it samples as OpenCV does: the filter keeps its width, edge pixels repeat, Lanczos has 4
 * lobes, the cubic has a = -0.75, and nearest takes the pixel under the output's top left corner
 * and not its centre. Area is the exact overlap either way. */
#ifndef KILN_CORE_OPS_GEOMETRY_RESIZE_WEIGHTS_H
#define KILN_CORE_OPS_GEOMETRY_RESIZE_WEIGHTS_H

#include "kernels/resize/resample.h"

enum kiln_filter {
    KILN_FILTER_LANCZOS,
    KILN_FILTER_CUBIC,
    KILN_FILTER_LINEAR,
    KILN_FILTER_AREA,
    KILN_FILTER_NEAREST,
};

/* The last two are for u8 without alpha: see kernels/resize/resample.h. */
enum kiln_weight_rounding {
    KILN_WEIGHTS_FLOAT,
    KILN_WEIGHTS_FIXED, /* to multiples of 1 / KILN_FIXED_ONE, which sum to 1 */
    KILN_WEIGHTS_SHORT, /* to 12 significant bits */
};

/* `inputs` pixels become `scaled`, of which `outputs` are kept after the first `skipped`. */
struct kiln_resize_axis {
    uint64_t scaled;
    uint64_t skipped;
    double start;  /* where the picture begins among the inputs, and how many it spans: 0 and */
    double extent; /* `inputs`, unless a decoder rounded up as it shrank them */
    uint32_t inputs;
    uint32_t outputs;
    uint16_t filter;   /* enum kiln_filter */
    uint16_t rounding; /* enum kiln_weight_rounding */
    uint32_t antialias;
};

/* Takes all of `inputs` pixels to `outputs`, with antialiasing. */
static inline struct kiln_resize_axis kiln_resize_whole_axis(uint32_t inputs, uint32_t outputs,
                                                             enum kiln_filter filter)
{
    return (struct kiln_resize_axis){.scaled = outputs,
                                     .extent = inputs,
                                     .inputs = inputs,
                                     .outputs = outputs,
                                     .filter = (uint16_t)filter,
                                     .antialias = true};
}

/* The `count` outputs of the axis from `first` on. */
static inline struct kiln_resize_axis kiln_resize_axis_part(struct kiln_resize_axis axis,
                                                            int32_t first, uint32_t count)
{
    axis.skipped += (uint64_t)first;
    axis.outputs = count;
    return axis;
}

/* The inputs that an output reads. Neither end of the range decreases as the output increases. */
struct kiln_taps kiln_resize_taps(const struct kiln_resize_axis *axis, uint32_t output);
uint32_t kiln_resize_max_taps(const struct kiln_resize_axis *axis);

/* Writes a weight for each of the output's taps, `stride` floats apart. None is -0. */
void kiln_resize_weigh(const struct kiln_resize_axis *axis, uint32_t output, float *weights,
                       size_t stride);

#endif
