/* Removes near-duplicates, by non-maximum suppression on a grid.
 *
 * Directions fall in four sectors, by plane and by the sign of the slope. Each sector has its own
 * grid, with a cell for every lane of evenly spaced steps. So segments that run side by side
 * compete for cells, and those that cross do not. A candidate "claims" a cell by raising it to its
 * own rank. A winner "holds" a cell by setting its bit. A candidate is "shadowed" at a step where a
 * nearby cell has a higher rank, or is held.
 *
 * In each round, a candidate wins if it is shadowed at less than a third of its steps. What
 * shadowed a loser may have lost too, as happens along a curve. So a loser tries again in the next
 * round, with the part of it that no winner shadows. */
#ifndef KILN_KERNELS_SEGMENTS_CLAIM_H
#define KILN_KERNELS_SEGMENTS_CLAIM_H

#include "kernels/segments/follow.h"
#include "kernels/segments/gradient.h"

/* A candidate also claims cells in the neighbouring sector, if it is within about 7 degrees of a
 * line that could be there. Such a line's slope may be up to KILN_MAX_SLOPE. */
#define KILN_NEARLY_LEVEL 0.15F
#define KILN_NEARLY_DIAGONAL 0.625F

/* Cells are numbered through all sectors. */
struct kiln_sector {
    struct kiln_plane plane;
    uint32_t first_cell;
};

/* A range of the steps that have cells, in units of `claim_spacing`. `end` is past the last. */
struct kiln_stretch {
    uint32_t first, end;
};

KILN_INLINE uint32_t kiln_sector_cells(struct kiln_segments_params p, uint32_t plane_index)
{
    struct kiln_plane plane = kiln_plane_of(p.shape, plane_index);
    return kiln_multiples_below(plane.steps, p.claim_spacing) * plane.lanes;
}

KILN_INLINE struct kiln_sector kiln_sector_of(struct kiln_segments_params p, uint32_t plane_index,
                                              bool falls)
{
    struct kiln_sector sector;
    sector.plane = kiln_plane_of(p.shape, plane_index);
    sector.first_cell =
        2 * plane_index * kiln_sector_cells(p, 0) + (falls ? kiln_sector_cells(p, plane_index) : 0);
    return sector;
}

KILN_INLINE struct kiln_stretch kiln_stretch_of(struct kiln_segments_params p, int32_t first,
                                                int32_t last)
{
    struct kiln_stretch stretch = {kiln_multiples_below((uint32_t)first, p.claim_spacing),
                                   (uint32_t)last / p.claim_spacing + 1};
    return stretch;
}

/* A later round beats an earlier one, so the cells need no clearing. */
KILN_INLINE uint32_t kiln_rank_of(struct kiln_segments_params p, struct kiln_line line)
{
    return (p.round << 16 | line.hits) << KILN_SEED_ID_BITS | line.seed_id;
}

/* The same line, in the other plane. */
KILN_INLINE struct kiln_line kiln_line_transpose(struct kiln_segments_params p,
                                                 struct kiln_line line)
{
    struct kiln_plane plane = kiln_plane_of(p.shape, line.plane);
    struct kiln_line other = line;
    other.plane = 1 - line.plane;
    other.first = kiln_lane_at(line, plane, line.slope > 0.0F ? line.first : line.last);
    other.last = kiln_lane_at(line, plane, line.slope > 0.0F ? line.last : line.first);
    other.slope = 1.0F / line.slope;
    other.v = (float)line.first + ((float)other.first - line.v) * other.slope;
    return other;
}

KILN_INLINE void kiln_claim_sector(struct kiln_segments_params p, struct kiln_line line, bool falls,
                                   KILN_GLOBAL uint32_t *tally)
{
    struct kiln_sector sector = kiln_sector_of(p, line.plane, falls);
    uint32_t rank = kiln_rank_of(p, line);
    /* A little past each end, to cover a duplicate that is slightly longer. */
    struct kiln_stretch stretch =
        kiln_stretch_of(p, kiln_greatest(line.first - 3, 0),
                        kiln_least(line.last + 3, (int32_t)sector.plane.steps - 1));
    for (uint32_t i = stretch.first; i < stretch.end; i++) {
        int32_t lane = kiln_lane_at(line, sector.plane, (int32_t)(i * p.claim_spacing));
        uint32_t cell = sector.first_cell + i * sector.plane.lanes + (uint32_t)lane;
        if (line.state == KILN_LINE_KEPT)
            kiln_atomic_set_bits(tally + p.held_word + cell / 32, 1U << cell % 32);
        else
            kiln_atomic_raise(tally + p.ranks_word + cell, rank);
    }
}

/* A candidate claims the cells that it crosses, and a winner holds them. */
KILN_INLINE void kiln_claim(struct kiln_segments_params p, struct kiln_line line,
                            KILN_GLOBAL uint32_t *tally)
{
    bool falls = line.slope >= 0.0F;
    kiln_claim_sector(p, line, falls, tally);
    bool diagonal = kiln_abs(line.slope) > KILN_NEARLY_DIAGONAL;
    if (diagonal || kiln_abs(line.slope) < KILN_NEARLY_LEVEL)
        kiln_claim_sector(p, diagonal ? kiln_line_transpose(p, line) : line, falls == diagonal,
                          tally);
}

/* In lanes, which are closer together across a slanted line. Gradients confirm an edge that runs
 * 3 pixels from another, so only the two edges of a thin stroke have to compete. */
KILN_INLINE int32_t kiln_shadow_radius(struct kiln_segments_params p, float slope)
{
    if (p.has_gradients)
        return kiln_abs(slope) < 0.55F ? 2 : kiln_abs(slope) < 0.9F ? 3 : 4;
    return kiln_abs(slope) < 0.6F ? 3 : 4;
}

/* Whether a better candidate passes near the line, at the `i`th step that has cells. With
 * `by_winner`, whether a winner does. */
KILN_INLINE bool kiln_is_shadowed(struct kiln_segments_params p, struct kiln_line line, uint32_t i,
                                  bool by_winner, KILN_GLOBAL const uint32_t *tally)
{
    struct kiln_sector sector = kiln_sector_of(p, line.plane, line.slope >= 0.0F);
    uint32_t rank = kiln_rank_of(p, line);
    /* The second edge of a thin stroke wavers by a pixel. A solid line gets one
     * more pixel of radius, or pieces of that edge would survive. */
    bool solid = (int32_t)line.hits * 8 >= (line.last - line.first) * 7;
    int32_t radius = kiln_shadow_radius(p, line.slope) + (by_winner && solid);
    int32_t middle = kiln_lane_at(line, sector.plane, (int32_t)(i * p.claim_spacing));
    uint32_t lane_zero = sector.first_cell + i * sector.plane.lanes;
    uint32_t last = lane_zero + kiln_clamp_index(middle + radius, sector.plane.lanes);
    uint32_t shadowed = 0;
    for (uint32_t cell = lane_zero + kiln_clamp_index(middle - radius, sector.plane.lanes);
         cell <= last; cell++)
        shadowed |= by_winner ? tally[p.held_word + cell / 32] >> cell % 32 & 1
                              : tally[p.ranks_word + cell] > rank;
    return shadowed;
}

KILN_INLINE bool kiln_is_mostly_clear(uint32_t shadowed, struct kiln_stretch whole)
{
    return 3 * shadowed < whole.end - whole.first;
}

KILN_INLINE bool kiln_is_long_enough(struct kiln_segments_params p, struct kiln_line line)
{
    return line.hits >= KILN_MIN_HITS &&
           kiln_square_length(kiln_segment_of(p, line)) >= p.min_square_length;
}

/* Makes a candidate of a line that passes every test. `origin` is a step that it grew from. */
KILN_INLINE void kiln_nominate(struct kiln_segments_params p, KILN_GLOBAL const uint8_t *gray,
                               struct kiln_line line, int32_t origin,
                               KILN_GLOBAL struct kiln_line *slot, KILN_GLOBAL uint32_t *tally)
{
    bool stands = kiln_is_long_enough(p, line);
    if (stands && !p.has_gradients) {
        line.score = kiln_significance(p, (int32_t)line.hits, line.last - line.first + 1);
    } else if (stands && line.score == 0.0F) {
        line = kiln_line_verify(p, gray, line, origin);
        stands = line.score > 0.0F && kiln_is_long_enough(p, line);
    }
    line.state = stands ? KILN_LINE_CANDIDATE : KILN_LINE_REJECTED;
    *slot = line;
    if (stands)
        kiln_claim(p, line, tally);
}

KILN_INLINE void kiln_judge(struct kiln_segments_params p, KILN_GLOBAL const uint32_t *planes,
                            KILN_GLOBAL uint64_t *keys, KILN_GLOBAL struct kiln_line *slot,
                            KILN_GLOBAL uint32_t *tally)
{
    struct kiln_line line = *slot;
    if (line.state != KILN_LINE_CANDIDATE)
        return;
    struct kiln_stretch whole = kiln_stretch_of(p, line.first, line.last);
    uint32_t shadowed = 0;
    for (uint32_t i = whole.first; i < whole.end && kiln_is_mostly_clear(shadowed, whole); i++)
        shadowed += kiln_is_shadowed(p, line, i, false, tally);
    if (!kiln_is_mostly_clear(shadowed, whole))
        return;
    line.state = kiln_has_enough_votes(p, planes, line) ? KILN_LINE_KEPT : KILN_LINE_REJECTED;
    slot->state = line.state;
    if (line.state != KILN_LINE_KEPT)
        return;
    keys[kiln_atomic_next(tally + KILN_TALLY_KEPT)] = kiln_segment_key(p, kiln_segment_of(p, line));
    kiln_claim(p, line, tally);
}

/* Makes a loser a candidate for the next round. It stays whole if winners only cross it. Otherwise
 * it is cut to its longest stretch that no winner shadows. */
KILN_INLINE void kiln_retry(struct kiln_segments_params p, KILN_GLOBAL const uint8_t *gray,
                            KILN_GLOBAL struct kiln_line *slot, KILN_GLOBAL uint32_t *tally)
{
    struct kiln_line line = *slot;
    if (line.state != KILN_LINE_CANDIDATE)
        return;
    struct kiln_stretch whole = kiln_stretch_of(p, line.first, line.last);
    struct kiln_stretch longest = {0, 0};
    uint32_t shadowed = 0;
    uint32_t clear_from = whole.first;
    uint32_t shadowed_from = whole.first;
    bool overlaps = false; /* runs along a winner, which may be short, rather than across it */
    for (uint32_t i = whole.first; i < whole.end; i++) {
        if (kiln_is_shadowed(p, line, i, true, tally)) {
            shadowed++;
            clear_from = i + 1;
            overlaps |= i >= shadowed_from + 2;
            continue;
        }
        shadowed_from = i + 1;
        if (i + 1 - clear_from > longest.end - longest.first) {
            longest.first = clear_from;
            longest.end = i + 1;
        }
    }
    if (longest.end == 0) {
        slot->state = KILN_LINE_REJECTED;
        return;
    }
    if (overlaps || !kiln_is_mostly_clear(shadowed, whole)) {
        int32_t spacing = (int32_t)p.claim_spacing;
        line = kiln_line_cut(
            line,
            longest.first == whole.first ? line.first : ((int32_t)longest.first - 1) * spacing + 1,
            longest.end == whole.end ? line.last : (int32_t)longest.end * spacing - 1);
        line.score = 0.0F;
    }
    kiln_nominate(p, gray, line, (line.first + line.last) / 2, slot, tally);
}

#endif
