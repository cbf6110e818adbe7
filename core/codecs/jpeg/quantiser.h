/* What a quality means: the steps and the dead zone of each coefficient. */
#ifndef KILN_CORE_CODECS_JPEG_QUANTISER_H
#define KILN_CORE_CODECS_JPEG_QUANTISER_H

#include <stdint.h>

enum kiln_jpeg_layout {
    KILN_JPEG_420,
    KILN_JPEG_422,
    KILN_JPEG_444,
    KILN_JPEG_GRAY,
};

/* Both arrays are symmetric, so they may be read row by row or column by column. */
struct kiln_jpeg_steps {
    uint8_t steps[64];
    float dead_zones[64]; /* in steps, at least a half: a coefficient no larger becomes zero */
};

/* `quality` is 1 to 100, and the components are Y, Cb and Cr. */
void kiln_jpeg_steps_for(int quality, enum kiln_jpeg_layout layout, uint32_t component,
                         struct kiln_jpeg_steps *out);

/* A typical step of luma, from 1 up, for estimates of a file's size. */
double kiln_jpeg_typical_step(int quality, enum kiln_jpeg_layout layout);

#endif
