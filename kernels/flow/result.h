/* From the finest level's field to the reply: a motion or a colour for each pixel of the frame. */
#ifndef KILN_KERNELS_FLOW_RESULT_H
#define KILN_KERNELS_FLOW_RESULT_H

#include "kernels/flow/flow.h"

/* Buffers of flow_expand: the field, and pairs of floats without padding. Of flow_gauge: the field,
 * and one float, the length of motion that gets full colour. Of flow_paint: those, and an RGB u8
 * image. */
struct kiln_flow_result_params {
    struct kiln_flow_level level;
    struct kiln_shape picture;
    float zoom;       /* the frame's pixels to one of the level's, each way: a power of two */
    float max_motion; /* in the frame's pixels; 0 to gauge it */
};

KILN_INLINE struct kiln_flow_span kiln_flow_span_under(int32_t pixel, float zoom, uint32_t size)
{
    return kiln_flow_span_at(((float)pixel + 0.5F) * (1.0F / zoom) - 0.5F, size);
}

/* Down first, and then across. */
KILN_INLINE float kiln_flow_enlarge(struct kiln_flow_result_params p,
                                    KILN_GLOBAL const float *plane, struct kiln_flow_span x,
                                    struct kiln_flow_span y)
{
    KILN_GLOBAL const float *upper = plane + (uint64_t)y.from * p.level.stride;
    KILN_GLOBAL const float *lower = plane + (uint64_t)y.to * p.level.stride;
    return kiln_lerp(p.zoom * kiln_lerp(upper[x.from], lower[x.from], y.share),
                     p.zoom * kiln_lerp(upper[x.to], lower[x.to], y.share), x.share);
}

KILN_INLINE struct kiln_flow_motion kiln_flow_motion_at(struct kiln_flow_result_params p,
                                                        KILN_GLOBAL const float *field, int32_t x,
                                                        int32_t y)
{
    struct kiln_flow_span across = kiln_flow_span_under(x, p.zoom, p.level.width);
    struct kiln_flow_span down = kiln_flow_span_under(y, p.zoom, p.level.height);
    struct kiln_flow_motion motion = {kiln_flow_enlarge(p, field, across, down),
                                      kiln_flow_enlarge(p, field + p.level.plane, across, down)};
    return motion;
}

/* The gauge looks at a square grid of motions, and leaves out the longest few, so that a stray
 * match does not bleach the picture. Each of its probes takes the longest of 16 that lie far apart,
 * and the probe of a fixed rank decides. */
#define KILN_GAUGE_PROBES 256
#define KILN_GAUGE_SIDE 64
#define KILN_GAUGE_RANK 20 /* from the longest: about 0.5% of the grid */

/* The square of a length, in the level's pixels. */
KILN_INLINE float kiln_flow_probe(struct kiln_flow_level level, KILN_GLOBAL const float *field,
                                  uint32_t probe)
{
    float longest = 0.0F;
    for (uint32_t i = 0; i < KILN_GAUGE_SIDE * KILN_GAUGE_SIDE / KILN_GAUGE_PROBES; i++) {
        uint32_t column = probe % 16 + i % 4 * 16;
        uint32_t row = probe / 16 + i / 4 * 16;
        uint32_t at = (2 * row + 1) * level.height / (2 * KILN_GAUGE_SIDE) * level.stride +
                      (2 * column + 1) * level.width / (2 * KILN_GAUGE_SIDE);
        float square = field[at] * field[at] + field[level.plane + at] * field[level.plane + at];
        longest = square > longest ? square : longest;
    }
    return longest;
}

/* At least a pixel, so that a still scene's noise stays white. */
KILN_INLINE float kiln_flow_gauge_reading(struct kiln_flow_result_params p, float square)
{
    float length = p.zoom * kiln_sqrt(square);
    return length > 1.0F ? length : 1.0F;
}

/* How far a channel falls below white, where `along` is the motion's part toward its hue. */
KILN_INLINE uint32_t kiln_flow_tint(float along, float length, float scale)
{
    float lack = 0.5F * length - along;
    lack = lack > 0.0F ? lack : 0.0F;
    lack = lack < length ? lack : length;
    return kiln_sample_round(255.0F - lack * scale, KILN_U8);
}

/* Red, green and blue, from the low byte up. Their directions lie a third of a turn apart, so no
 * angle is needed. */
KILN_INLINE uint32_t kiln_flow_color(struct kiln_flow_motion motion, float max_motion)
{
    float length = kiln_sqrt(motion.x * motion.x + motion.y * motion.y);
    float scale = 255.0F / (length > max_motion ? length : max_motion);
    float down = 0.8660254F * motion.y;
    return kiln_flow_tint(motion.x, length, scale) |
           kiln_flow_tint(down - 0.5F * motion.x, length, scale) << 8 |
           kiln_flow_tint(-down - 0.5F * motion.x, length, scale) << 16;
}

#ifdef KILN_HOST_COMPILER
extern const struct kiln_kernel kiln_kernel_flow_expand;
extern const struct kiln_kernel kiln_kernel_flow_gauge;
extern const struct kiln_kernel kiln_kernel_flow_paint;

static inline uint64_t kiln_flow_result_scratch_bytes(const struct kiln_flow_result_params *p)
{
    return (p->level.width + 6 * (uint64_t)p->picture.width) * sizeof(float);
}
#endif

#endif
