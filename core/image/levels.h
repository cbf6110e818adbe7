/* Histograms, and the mappings of grey levels that are made from them. Each enqueues on the stream,
 * and nothing comes back to the host in between. */
#ifndef KILN_CORE_IMAGE_LEVELS_H
#define KILN_CORE_IMAGE_LEVELS_H

#include "core/image/transform.h"

/* Grey, and alpha if the shape has it. */
static inline uint32_t kiln_gray_channels(struct kiln_shape shape)
{
    return kiln_has_alpha(shape) ? 2 : 1;
}

/* Equal bins from `min` up to `max`, which must be larger. */
struct kiln_binning {
    uint32_t bins;
    float min, max;
    uint32_t counts_max; /* the last bin takes `max` itself too */
};

/* Counts have 32 bits: KILN_TOO_LARGE for an image that could overflow one. */
KILN_MUST_CHECK enum kiln_status kiln_histogram_check_size(struct kiln_shape shape,
                                                           struct kiln_error *err);

/* `bins` counts for each channel. The mask has one channel and the image's size, and selects the
 * pixels where it is not zero; it may be NULL. */
struct kiln_buffer *kiln_image_histogram(struct kiln_stream *stream, struct kiln_image image,
                                         const struct kiln_image *mask,
                                         const struct kiln_binning *binning);

/* The most that the functions below need beside the image and their result. */
uint64_t kiln_levels_scratch_bytes(struct kiln_shape image);

/* The grey levels of several images of one depth, which have under 2^32 pixels together. Those of
 * f32 run from 0 to 1. Starts zeroed. */
struct kiln_level_counts {
    uint32_t pixels;
    uint32_t counts[UINT16_MAX + 1];
};

/* Returns what kiln_level_counts_add takes after the wait. */
const uint32_t *kiln_image_count_levels(struct kiln_stream *stream, struct kiln_image image);
void kiln_level_counts_add(struct kiln_level_counts *total, struct kiln_shape image,
                           const uint32_t *counts);

/* These take any image, and give u8 grey with the image's alpha. The first two count its levels at
 * its own depth, unless they are given counts that include the image's and last until the wait. */
struct kiln_image kiln_image_equalize(struct kiln_stream *stream, struct kiln_image image,
                                      const struct kiln_level_counts *known);
struct kiln_image kiln_image_threshold_otsu(struct kiln_stream *stream, struct kiln_image image,
                                            const struct kiln_level_counts *known, bool invert);
struct kiln_image kiln_image_threshold(struct kiln_stream *stream, struct kiln_image image,
                                       float value, bool invert);

/* Otsu's threshold. But a u8 image turns all black if the means of its two sides are fewer than
 * `least_gap` levels apart, unless the dark side is black already. */
struct kiln_image kiln_image_split(struct kiln_stream *stream, struct kiln_image image,
                                   uint32_t least_gap);

#endif
