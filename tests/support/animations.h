/* Writes files of several frames. The caller frees them, and any error aborts. */
#ifndef KILN_TESTS_SUPPORT_ANIMATIONS_H
#define KILN_TESTS_SUPPORT_ANIMATIONS_H

#include "core/codecs/frames.h"

struct kiln_bytes test_animate(enum kiln_format format, const struct kiln_bitmap *frames,
                               uint32_t count, const struct kiln_encode_options *options);

/* Noise, of which each frame changes all but a band. Any alpha is clear or opaque. */
struct kiln_bytes test_moving_noise(enum kiln_format format, struct kiln_shape shape,
                                    uint32_t count, const struct kiln_encode_options *options);

#endif
