/* Dense optical flow, after Kroeger, Timofte, Dai and Van Gool, "Fast optical flow using dense
 * inverse search" (2016). From the top of a pyramid down, each level:
 *
 *   search.h   finds the motion of overlapping patches
 *   patches.h  blends those into a field
 *   refine.h   moves that field toward the minimum of a variational energy
 *
 * A level's buffers hold planes of floats, one after another, each laid out as a grey f32 image.
 * Its `frames` are the two images, and a `field` is the motion across and then down. */
#ifndef KILN_KERNELS_FLOW_FLOW_H
#define KILN_KERNELS_FLOW_FLOW_H

#include "kernels/common/maths.h"

#define KILN_FLOW_GROUP_X 32
#define KILN_FLOW_GROUP_Y 8

/* Planes are indexed in 32 bits. */
#define KILN_MAX_FLOW_PIXELS 100000000

/* Far beyond any real sample once it is scaled, and small enough that no product in the kernels
 * overflows. */
#define KILN_FLOW_MAX_SAMPLE 1e7F

/* In a level's pixels. It keeps positions within 32 bits. */
#define KILN_FLOW_MAX_MOTION 65536.0F

struct kiln_flow_level {
    uint32_t width, height;
    uint32_t stride; /* in floats, as is `plane` */
    uint32_t plane;
};

KILN_INLINE struct kiln_flow_level kiln_flow_level_of(uint32_t width, uint32_t height)
{
    struct kiln_shape shape = {width, height, 1, KILN_F32};
    uint32_t stride = kiln_stride_bytes(shape) / 4;
    /* Planes start seven cache lines apart within a page, or they would evict each other. */
    uint32_t plane = stride * height + ((112 - stride * height) & 1023);
    struct kiln_flow_level level = {width, height, stride, plane};
    return level;
}

/* How the samples of a level's sources are scaled. */
enum kiln_flow_scaling {
    KILN_FLOW_SCALE_FIXED,
    KILN_FLOW_SCALE_TOGETHER, /* by the greater of the two contrasts (contrast.h) */
    KILN_FLOW_SCALE_APART,    /* each by its own */
};

/* What a measured contrast becomes: that of a usual photo's cells, where white is 1. */
#define KILN_FLOW_CONTRAST 0.25F

/* Makes a level from two grey images, or from the level below. Each pixel weighs four each way,
 * from `step` times its own position, less one. Buffers: both sources, the frames, and the
 * contrasts, which a fixed scale does not read. */
struct kiln_flow_shrink_params {
    struct kiln_shape sources[2];
    uint32_t scaling;     /* enum kiln_flow_scaling */
    float scale;          /* of the weighed samples */
    uint32_t next_offset; /* of the second source in its buffer, in floats */
    uint32_t step;
    float weights[4];
    struct kiln_flow_level level;
};

/* The factor for a source's samples. */
KILN_INLINE float kiln_flow_gain(uint32_t scaling, KILN_GLOBAL const float *contrasts,
                                 uint32_t frame)
{
    if (scaling == KILN_FLOW_SCALE_FIXED)
        return 1.0F;
    float contrast = contrasts[frame];
    if (scaling == KILN_FLOW_SCALE_TOGETHER && contrasts[1 - frame] > contrast)
        contrast = contrasts[1 - frame];
    return contrast > 0.0F ? KILN_FLOW_CONTRAST / contrast : 1.0F;
}

/* Orders values from the greatest down, and equal ones by their index. */
KILN_INLINE bool kiln_flow_outranks(float value, uint32_t index, float other_value, uint32_t other)
{
    return value > other_value || (value == other_value && index < other);
}

KILN_INLINE float kiln_flow_limit(float value, float most)
{
    value = value < most ? value : most;
    return value > -most ? value : -most;
}

/* NaN is black. */
KILN_INLINE float kiln_flow_tame(float sample)
{
    return kiln_flow_limit(sample == sample ? sample : 0.0F, KILN_FLOW_MAX_SAMPLE);
}

/* For floats and the CPU's vectors. */
#define KILN_FLOW_WEIGH(weights, values)                                                           \
    (((weights)[0] * (values)[0] + (weights)[1] * (values)[1]) +                                   \
     ((weights)[2] * (values)[2] + (weights)[3] * (values)[3]))

struct kiln_flow_motion {
    float x, y;
};

/* Two neighbours along an axis, and how far a position is from the first toward the second. */
struct kiln_flow_span {
    int32_t from, to;
    float share;
};

/* A position beyond the ends is moved to them. */
KILN_INLINE struct kiln_flow_span kiln_flow_span_at(float position, uint32_t size)
{
    int32_t last = (int32_t)size - 1;
    position = position > 0.0F ? position : 0.0F;
    position = position < (float)last ? position : (float)last;
    int32_t from = (int32_t)position;
    struct kiln_flow_span span = {from, kiln_least(from + 1, last), position - (float)from};
    return span;
}

#ifdef KILN_HOST_COMPILER
#include "kernels/common/kernel.h"
extern const struct kiln_program kiln_program_flow;
extern const struct kiln_kernel kiln_kernel_flow_shrink;

static inline uint64_t kiln_flow_shrink_scratch_bytes(const struct kiln_flow_shrink_params *p)
{
    return (4 * (uint64_t)p->sources[0].width + p->step * p->level.width + 3) * sizeof(float);
}
#endif

#endif
