/* What a quality means to the WebP encoder's kernels: quantisers, and the price of an error. */
#ifndef KILN_CORE_CODECS_WEBP_QUALITY_H
#define KILN_CORE_CODECS_WEBP_QUALITY_H

#include "kernels/webp_encode/webp_encode.h"

/* Of a segment's quantiser: for luma DC, Y2's DC and AC, and chroma's DC and AC. */
#define KILN_VP8_DELTAS 5

/* The fields of a frame's header that depend on it. */
struct kiln_vp8_settings {
    int32_t quantisers[KILN_VP8_SEGMENTS];
    int32_t deltas[KILN_VP8_DELTAS];
    int32_t filter_levels[KILN_VP8_SEGMENTS];
    int32_t filter_sharpness;
};

/* For a quality from 1 to 100. Fills in the search's quantisers, and returns their settings. */
struct kiln_vp8_settings kiln_webp_apply_quality(int quality, struct kiln_webp_search *search);

#endif
