/* The part `points`: JSON, as a list of points or as a reply that holds some. */
#ifndef KILN_CORE_OPS_POINTS_H
#define KILN_CORE_OPS_POINTS_H

#include "core/base/bytes.h"
#include "core/base/error.h"
#include "kernels/track/track.h"

/* Laid out as a list of tracks that were found to end at the points, and aligned for
 * kiln_stream_import. There is always room for one record. */
struct kiln_points {
    struct kiln_track_list list;
    struct kiln_track items[];
};

/* What the brackets of a text say of it, so that a job can be planned before it is parsed. */
struct kiln_points_outline {
    uint32_t most_points;
    uint64_t parsing_bytes;
    size_t skip_start, skip_end; /* all of a reply's `frames` but the last, which are not parsed */
};

uint64_t kiln_points_bytes(uint32_t count);

/* One pass, which allocates nothing. Fails if the text holds more than `max_points` could need. */
KILN_MUST_CHECK enum kiln_status kiln_points_outline(struct kiln_span text, uint32_t max_points,
                                                     struct kiln_points_outline *out,
                                                     struct kiln_error *err);

/* Slow for a long list, so keep it off a worker's thread. On success the caller frees *out. */
KILN_MUST_CHECK enum kiln_status kiln_points_parse(struct kiln_span text,
                                                   const struct kiln_points_outline *outline,
                                                   uint32_t max_points, struct kiln_points **out,
                                                   struct kiln_error *err);

/* Ends each message about a part that holds no usable points. */
#define KILN_POINTS_ADVICE                                                                         \
    "Send [[x, y], ...] or a reply that holds points, such as that of corners or track."

#endif
