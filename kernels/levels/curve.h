/* Curves that map grey levels to 8-bit ones: made from a histogram, or a plain threshold. */
#ifndef KILN_KERNELS_LEVELS_CURVE_H
#define KILN_KERNELS_LEVELS_CURVE_H

#include "kernels/levels/histogram.h"

#define KILN_CURVE_GROUP_X 32
#define KILN_CURVE_GROUP_Y 8

enum kiln_curve_kind {
    KILN_CURVE_EQUALIZE,
    KILN_CURVE_OTSU,
    KILN_CURVE_THRESHOLD, /* needs no table, and takes any depth */
};

/* Both images are grey, with or without alpha, and the target is u8.
 * curve_make runs in one thread. Buffers: 256 counts, and a table of 256 bytes.
 * curve_apply writes four samples a thread. Buffers: the source, sampled; the table, or any buffer;
 * the target. */
struct kiln_curve_params {
    struct kiln_shape source;
    struct kiln_shape target;
    uint32_t kind; /* enum kiln_curve_kind */
    float threshold;
};

#ifdef KILN_HOST_COMPILER
#include "kernels/common/kernel.h"
extern const struct kiln_kernel kiln_kernel_curve_make;
extern const struct kiln_kernel kiln_kernel_curve_apply;
#endif

KILN_INLINE uint32_t kiln_curve_sample(struct kiln_curve_params p, KILN_GLOBAL const uint8_t *table,
                                       float value, bool is_alpha)
{
    if (is_alpha)
        return kiln_sample_round(kiln_opacity(value, p.source.depth) * 255.0F, KILN_U8);
    if (p.kind == KILN_CURVE_THRESHOLD)
        return value > p.threshold ? 255 : 0;
    return table[(int32_t)value];
}

/* The cumulative histogram, stretched so that the darkest level present is black. */
KILN_INLINE void kiln_curve_equalize(KILN_GLOBAL const uint32_t *counts, uint32_t pixels,
                                     KILN_GLOBAL uint8_t *table)
{
    uint32_t darkest = 0;
    uint32_t so_far = 0;
    for (uint32_t level = 0; level < KILN_U8_LEVELS; level++) {
        so_far += counts[level];
        darkest = darkest ? darkest : so_far;
        float scale = 255.0F / (float)(pixels - darkest);
        uint32_t spread = kiln_sample_round((float)(so_far - darkest) * scale, KILN_U8);
        table[level] = (uint8_t)(darkest == pixels ? level : spread);
    }
}

#endif
