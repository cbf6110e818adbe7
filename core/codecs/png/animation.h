/* Animated PNG. Each frame is a control chunk, and the pixels of a patch as in a still. */
#ifndef KILN_CORE_CODECS_PNG_ANIMATION_H
#define KILN_CORE_CODECS_PNG_ANIMATION_H

#include "core/codecs/frames.h"
#include "core/codecs/png/png.h"

enum {
    KILN_PNG_ACTL_BYTES = 8,
    KILN_PNG_FCTL_BYTES = 26,
};

/* Completes the header of a file with an acTL chunk of this content. */
void kiln_png_describe_animation(struct kiln_span file, struct kiln_span control,
                                 struct kiln_header *header);

extern const struct kiln_frame_reader kiln_png_reader;
extern const struct kiln_frame_writer kiln_png_writer;

#endif
