/* What libheif does not tell about a HEIC file. Damage is left for libheif to report. */
#ifndef KILN_CORE_CODECS_HEIF_SURVEY_H
#define KILN_CORE_CODECS_HEIF_SURVEY_H

#include "core/codecs/heif/boxes.h"

/* The frames of an animation; 0 for a file of still images. */
uint32_t kiln_heif_count_frames(struct kiln_span file);

/* The pixels of the largest picture that any HEVC stream in the file announces. That is what a
 * decoder allocates, whatever size the container states. */
KILN_MUST_CHECK enum kiln_status kiln_heif_largest_picture(struct kiln_span file, uint64_t *pixels,
                                                           struct kiln_error *err);

/* The pixels of the picture that the unit announces, or 0. */
uint64_t kiln_hevc_picture_pixels(struct kiln_span nal_unit);

#endif
