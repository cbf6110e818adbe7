/* Tables that map 8-bit grey levels to new ones, made on the device from a histogram. */
#ifndef KILN_KERNELS_LEVELS_CURVE_H
#define KILN_KERNELS_LEVELS_CURVE_H

#include "kernels/levels/histogram.h"

enum kiln_curve_kind {
    KILN_CURVE_EQUALIZE,
    KILN_CURVE_OTSU,
};

/* Runs in one thread. Buffers: 256 counts, and a table of 256 bytes. */
struct kiln_curve_params {
    uint32_t kind; /* enum kiln_curve_kind */
    uint32_t pixels;
    uint32_t least_gap; /* see kiln_curve_otsu */
};

#ifdef KILN_HOST_COMPILER
#include "kernels/common/kernel.h"
extern const struct kiln_kernel kiln_kernel_curve_make;
#endif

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
