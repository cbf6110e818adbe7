/* The tracks of a clip, and the reply that is made of them. */
#ifndef KILN_CORE_OPS_ANALYSIS_TRACK_REPLY_H
#define KILN_CORE_OPS_ANALYSIS_TRACK_REPLY_H

#include "core/ops/analysis/list.h"

/* A struct kiln_track_list for each pair of frames, in one buffer so that one download serves. */
struct kiln_clip_tracks {
    struct kiln_buffer *buffer;
    uint32_t capacity; /* of each list */
    uint32_t count;    /* of the lists */
    const void *downloaded;
};

uint64_t kiln_clip_tracks_bytes(uint32_t capacity, uint32_t count);
struct kiln_list kiln_clip_tracks_list(const struct kiln_clip_tracks *tracks, uint32_t pair);

extern const struct kiln_result_field kiln_track_results[6];

/* The most that the JSON of such lists takes. */
uint64_t kiln_track_reply_bytes(uint32_t capacity, uint32_t count);

/* After the wait: fits each pair's motion, and appends the reply's members. */
void kiln_track_reply_write(const struct kiln_clip_tracks *tracks, struct kiln_bytes *json);

#endif
