/* A line's ends in the image, and its place in the reply. */
#ifndef KILN_KERNELS_SEGMENTS_ORDER_H
#define KILN_KERNELS_SEGMENTS_ORDER_H

#include "kernels/segments/segments.h"

struct kiln_segment {
    int32_t x1, y1, x2, y2;
};

KILN_INLINE int32_t kiln_lane_at(struct kiln_line line, struct kiln_plane plane, int32_t u)
{
    float v = line.v + line.slope * (float)(u - line.first);
    return (int32_t)kiln_clamp_index((int32_t)(v + 0.5F), plane.lanes);
}

KILN_INLINE struct kiln_line kiln_line_cut(struct kiln_line line, int32_t first, int32_t last)
{
    line.hits = line.hits * (uint32_t)(last - first + 1) / (uint32_t)(line.last - line.first + 1);
    line.v += line.slope * (float)(first - line.first);
    line.first = first;
    line.last = last;
    return line;
}

/* It starts at the upper end, or at the left one if it is level. */
KILN_INLINE struct kiln_segment kiln_segment_of(struct kiln_segments_params p,
                                                struct kiln_line line)
{
    struct kiln_plane plane = kiln_plane_of(p.shape, line.plane);
    int32_t first_lane = kiln_lane_at(line, plane, line.first);
    int32_t last_lane = kiln_lane_at(line, plane, line.last);
    struct kiln_segment steep = {first_lane, line.first, last_lane, line.last};
    struct kiln_segment falling = {line.first, first_lane, line.last, last_lane};
    struct kiln_segment rising = {line.last, last_lane, line.first, first_lane};
    return line.plane ? steep : first_lane <= last_lane ? falling : rising;
}

KILN_INLINE uint64_t kiln_square_length(struct kiln_segment s)
{
    int64_t dx = s.x2 - s.x1;
    int64_t dy = s.y2 - s.y1;
    return (uint64_t)(dx * dx + dy * dy);
}

/* The sort key. Higher keys come first: by length, then by the start's row and column, then by the
 * end from left to right. That last field gets the bits that remain. They tell apart any two
 * different segments, except on the largest images. */
KILN_INLINE uint64_t kiln_segment_key(struct kiln_segments_params p, struct kiln_segment s)
{
    uint64_t start =
        p.shape.width * p.shape.height - 1 - ((uint32_t)s.y1 * p.shape.width + (uint32_t)s.x1);
    int32_t dx = s.x2 - s.x1;
    int32_t taxicab = (int32_t)abs(dx) + s.y2 - s.y1;
    uint64_t leftwards =
        ((uint64_t)(taxicab - dx) << p.direction_bits) / (uint64_t)(2 * taxicab + 1);
    return (kiln_square_length(s) << p.start_bits | start) << p.direction_bits | leftwards;
}

/* The keys are sorted by now. Should two be equal, one segment takes both places. */
KILN_INLINE void kiln_place(struct kiln_segments_params p, KILN_GLOBAL const uint64_t *keys,
                            struct kiln_line line, KILN_GLOBAL uint32_t *tally)
{
    if (line.state != KILN_LINE_KEPT)
        return;
    struct kiln_segment s = kiln_segment_of(p, line);
    uint64_t key = kiln_segment_key(p, s);
    uint32_t count =
        tally[KILN_TALLY_KEPT] < p.max_segments ? tally[KILN_TALLY_KEPT] : p.max_segments;
    float score = (float)(int32_t)(10.0F * line.score + 0.5F) / 10.0F;
    uint32_t place = 0;
    for (uint32_t end = count; place < end;) {
        uint32_t middle = (place + end) / 2;
        if (keys[middle] > key)
            place = middle + 1;
        else
            end = middle;
    }
    for (; place < count && keys[place] == key; place++) {
        KILN_GLOBAL uint32_t *words =
            tally + KILN_TALLY_SEGMENTS + (size_t)KILN_SEGMENT_WORDS * place;
        kiln_atomic_raise(words, (uint32_t)s.x1 | (uint32_t)s.y1 << 16);
        kiln_atomic_raise(words + 1, (uint32_t)s.x2 | (uint32_t)s.y2 << 16);
        kiln_atomic_raise(words + 2, kiln_bits_from_float(score));
    }
}

#endif
