/* Cuts out what each frame changes, for the formats that store it as a patch of full colour. */
#ifndef KILN_CORE_CODECS_CHANGES_H
#define KILN_CORE_CODECS_CHANGES_H

#include "core/codecs/canvas.h"

struct kiln_change_rules {
    uint32_t alignment; /* of a patch's edges */
    uint32_t tile_side; /* unchanged tiles inside a patch become transparent; 0 for never */
    bool is_lossy;      /* changes that the format would lose anyway are ignored. Only for u8 */
};

/* Starts zeroed. It holds about two frames. */
struct kiln_frame_changes {
    struct kiln_bitmap written; /* each pixel as it was when it was last part of a patch */
    struct kiln_bitmap cut;     /* the last patch's pixels, with alpha if it blends */
};

/* The first patch is the whole frame. One without changes is a single pixel. */
KILN_MUST_CHECK enum kiln_status kiln_changes_cut(struct kiln_frame_changes *changes,
                                                  const struct kiln_bitmap *frame,
                                                  const struct kiln_change_rules *rules,
                                                  struct kiln_patch *patch, struct kiln_error *err);
void kiln_changes_destroy(struct kiln_frame_changes *changes);

static inline uint64_t kiln_changes_bytes(struct kiln_shape frame)
{
    return kiln_shape_bytes(frame) +
           kiln_shape_bytes(kiln_patch_shape(frame, kiln_whole_area(frame)));
}

#endif
