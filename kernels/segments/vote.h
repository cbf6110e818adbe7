/* The local Hough transform. Votes are bit-sliced: word k of a count holds bit k of 32 lanes'
 * counts, so a few logical operations count for 32 parallel lines. The CPU does 8 such words at
 * once. */
#ifndef KILN_KERNELS_SEGMENTS_VOTE_H
#define KILN_KERNELS_SEGMENTS_VOTE_H

#include "kernels/segments/gradient.h"

#define KILN_VOTE_BITS 5

#ifdef KILN_HOST_COMPILER
#define KILN_BALLOTS_AT_ONCE 8
typedef uint32_t kiln_lanes __attribute__((vector_size(4 * KILN_BALLOTS_AT_ONCE)));
#define kiln_lanes_shift(low, high, count) ((low) >> (count) | (high) << (32 - (count)))
#else
typedef uint32_t kiln_lanes;
#define kiln_lanes_shift(low, high, count)                                                         \
    (uint32_t)(((uint64_t)(high) << 32 | (low)) >> ((count)&31))
#endif

/* The unit of voting: the `block`th run of KILN_VOTE_LANES lanes, at one anchor. */
struct kiln_ballot {
    uint32_t plane, anchor, block;
};

/* For each step near the anchor, the ballot's lanes and 16 more on each side. */
struct kiln_vote_window {
    kiln_lanes low[KILN_WINDOW_STEPS], high[KILN_WINDOW_STEPS];
};

/* Each lane's best direction, and its votes. */
struct kiln_winners {
    kiln_lanes votes[KILN_VOTE_BITS], direction[KILN_DIRECTION_BITS];
};

KILN_INLINE struct kiln_ballot kiln_ballot_at(struct kiln_segments_params p, uint32_t index)
{
    struct kiln_ballot ballot;
    ballot.plane = index >= kiln_ballot_count(p, 0);
    index -= ballot.plane ? kiln_ballot_count(p, 0) : 0;
    uint32_t anchors =
        kiln_multiples_below(kiln_plane_of(p.shape, ballot.plane).steps, p.anchor_spacing);
    ballot.anchor = index % anchors * p.anchor_spacing;
    ballot.block = index / anchors;
    return ballot;
}

/* The low or the high word of a step of the window. */
KILN_INLINE uint32_t kiln_window_word(struct kiln_segments_params p,
                                      KILN_GLOBAL const uint32_t *planes, struct kiln_ballot ballot,
                                      uint32_t step, uint32_t is_high)
{
    struct kiln_plane plane = kiln_plane_of(p.shape, ballot.plane);
    uint32_t u = ballot.anchor + step - KILN_MAX_HALF_WINDOW;
    if (u >= plane.steps || step - (KILN_MAX_HALF_WINDOW - p.half_window) > 2 * p.half_window)
        return 0;
    return planes[plane.first_word + 2 * (ballot.block + is_high) * plane.steps + u];
}

/* One level of a carry-save adder. It adds 2 * carries + 1 bit slices of equal weight into *sum,
 * and leaves the carries at the start of `terms`. */
KILN_INLINE void kiln_add_terms(kiln_lanes *terms, int carries, kiln_lanes *sum)
{
    *sum = terms[0];
    KILN_UNROLL
    for (int i = 0; i < carries; i++) {
        kiln_lanes one = terms[2 * i + 1];
        kiln_lanes differ = one ^ terms[2 * i + 2];
        terms[i] = one ^ (differ & (one ^ *sum));
        *sum ^= differ;
    }
}

/* Sums the window along one direction, with a tree of full adders. */
KILN_INLINE void kiln_count_votes(const struct kiln_vote_window *window,
                                  KILN_GLOBAL const struct kiln_direction *direction,
                                  kiln_lanes votes[KILN_VOTE_BITS])
{
    kiln_lanes terms[KILN_WINDOW_STEPS];
    KILN_UNROLL
    for (int i = 0; i < KILN_WINDOW_STEPS; i++)
        terms[i] = kiln_lanes_shift(window->low[i], window->high[i], direction->shifts[i]);
    kiln_add_terms(terms, 15, votes);
    kiln_add_terms(terms, 7, votes + 1);
    kiln_add_terms(terms, 3, votes + 2);
    kiln_add_terms(terms, 1, votes + 3);
    votes[4] = terms[0];
}

/* The earlier direction wins a tie. `best` starts zeroed. */
KILN_INLINE void kiln_elect_directions(const struct kiln_vote_window *window,
                                       KILN_GLOBAL const struct kiln_direction *directions,
                                       uint32_t direction_count, struct kiln_winners *best)
{
    for (uint32_t index = 0; index < direction_count; index++) {
        kiln_lanes votes[KILN_VOTE_BITS];
        kiln_count_votes(window, directions + index, votes);
        kiln_lanes more = votes[0] & ~best->votes[0];
        KILN_UNROLL
        for (int bit = 1; bit < KILN_VOTE_BITS; bit++)
            more ^= (more ^ votes[bit]) & (votes[bit] ^ best->votes[bit]);
        KILN_UNROLL
        for (int bit = 0; bit < KILN_VOTE_BITS; bit++)
            best->votes[bit] ^= (best->votes[bit] ^ votes[bit]) & more;
        KILN_UNROLL
        for (int bit = 0; bit < KILN_DIRECTION_BITS; bit++)
            best->direction[bit] ^= (best->direction[bit] ^ (0U - (index >> bit & 1))) & more;
    }
}

KILN_INLINE uint32_t kiln_lane_value(const uint32_t *slices, int bits, uint32_t lane)
{
    uint32_t value = 0;
    KILN_UNROLL
    for (int bit = 0; bit < bits; bit++)
        value |= (slices[bit] >> lane & 1) << bit;
    return value;
}

/* An id that differs between any two seeds that can lead to the same segment. Their anchors either
 * have different powers of two, or lie within reach of each other (see kiln_anchor_reach). */
KILN_INLINE uint32_t kiln_seed_id(struct kiln_ballot ballot, uint32_t lane)
{
    uint32_t power = (uint32_t)kiln_trailing_zeros(ballot.anchor | 0x10000U);
    return (power - 1) << 9 | (ballot.anchor >> (power + 1)) % 16 << 5 | ballot.plane << 4 |
           lane / 2;
}

/* A bit for each local maximum of the votes across the lanes, or for the middle of a plateau. So at
 * most every other lane has one. Lanes outside the ballot count as 0. */
KILN_INLINE uint32_t kiln_vote_peaks(struct kiln_segments_params p, struct kiln_ballot ballot,
                                     const uint32_t *votes)
{
    uint32_t lanes = kiln_plane_of(p.shape, ballot.plane).lanes - ballot.block * KILN_VOTE_LANES;
    uint32_t peaks = 0;
    uint32_t previous = 0;
    uint32_t rise = 0;
    bool rose = false;
    for (uint32_t lane = 0; lane <= KILN_VOTE_LANES; lane++) {
        uint32_t count = lane < KILN_VOTE_LANES && lane < lanes
                             ? kiln_lane_value(votes, KILN_VOTE_BITS, lane)
                             : 0;
        if (rose && count < previous && previous >= p.min_seed_votes)
            peaks |= 1U << (rise + lane - 1) / 2;
        rise = count > previous ? lane : rise;
        rose = count == previous ? rose : count > previous;
        previous = count;
    }
    return peaks;
}

/* Makes a seed of each peak that the gradients bear out. */
KILN_INLINE void kiln_sow_seeds(struct kiln_segments_params p, struct kiln_ballot ballot,
                                const uint32_t *votes, const uint32_t *direction,
                                KILN_GLOBAL const struct kiln_direction *directions,
                                KILN_GLOBAL struct kiln_line *lines, KILN_GLOBAL uint32_t *tally,
                                KILN_GLOBAL const uint8_t *gray)
{
    for (uint32_t peaks = kiln_vote_peaks(p, ballot, votes); peaks; peaks &= peaks - 1) {
        uint32_t peak = (uint32_t)kiln_trailing_zeros(peaks);
        struct kiln_line seed;
        seed.plane = ballot.plane;
        seed.first = seed.last = (int32_t)ballot.anchor;
        seed.v = (float)(ballot.block * KILN_VOTE_LANES + peak);
        seed.slope = directions[kiln_lane_value(direction, KILN_DIRECTION_BITS, peak)].slope;
        seed.hits = 0;
        seed.seed_id = kiln_seed_id(ballot, peak);
        seed.state = KILN_LINE_CANDIDATE;
        seed.score = 0.0F;
        if (!p.has_gradients || kiln_seed_is_aligned(p, gray, seed))
            lines[kiln_atomic_next(tally + KILN_TALLY_SEEDS)] = seed;
    }
}

#endif
