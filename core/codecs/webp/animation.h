/* Animated WebP. libwebp codes each patch as a still, and Kiln does the rest: libwebp's own
 * animation encoder merges equal frames, and its demuxer takes time in the square of their number.
 */
#ifndef KILN_CORE_CODECS_WEBP_ANIMATION_H
#define KILN_CORE_CODECS_WEBP_ANIMATION_H

#include "core/codecs/frames.h"
#include "core/codecs/webp/riff.h"
#include "core/codecs/webp/webp.h"

enum {
    KILN_ANMF_FIELD_BYTES = 16,
    KILN_ANMF_CLEARS = 1,
    KILN_ANMF_REPLACES = 2,
    KILN_WEBP_TICK_US = 1000,
};

/* Completes a header that has its canvas's size, if the file is an animation. */
void kiln_webp_describe_animation(struct kiln_span file, struct kiln_header *header);

extern const struct kiln_frame_reader kiln_webp_reader;
extern const struct kiln_frame_writer kiln_webp_writer;

#endif
