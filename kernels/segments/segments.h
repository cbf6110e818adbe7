/* Line segments from an edge image, by a local Hough transform whose peaks are then followed.
 *
 * 1. pack_edges turns the edges into two planes of bits, the second transposed. A line is handled
 *    in the plane where it is within about 45 degrees of the axis u. (u, v) is (x, y) in plane 0,
 *    and (y, x) in plane 1. A value of u is called a step, and a value of v a lane.
 * 2. vote_lines visits every pixel of evenly spaced steps, the anchors, and counts the edge pixels
 *    near it in each direction. Peaks of those votes become seeds (vote.h), if the gradients agree.
 * 3. follow_seeds walks from each seed to the ends of its segment, fitting the line as it grows
 *    (follow.h). If that follows the gradients and is unlikely by chance (gradient.h), it is a
 *    candidate, and marks the grid cells that it crosses (claim.h).
 * 4. judge_segments keeps the candidates that have enough votes and no better one running beside
 *    them. retry_segments cuts the others down to what the kept ones leave free, for another round.
 * 5. The kept segments' keys are sorted, and place_segments writes each segment at its key's
 *    position (order.h).
 *
 * No result depends on the order in which threads run. Lists have room for the worst case, their
 * order is never used, and a cell keeps the maximum of what is written to it. */
#ifndef KILN_KERNELS_SEGMENTS_SEGMENTS_H
#define KILN_KERNELS_SEGMENTS_SEGMENTS_H

#include "kernels/common/atomics.h"
#include "kernels/common/maths.h"

#define KILN_PACK_GROUP 16 /* squared */
#define KILN_LINE_GROUP 64
#define KILN_SEGMENT_MAX_SIDE 65535U       /* a point is one word, x | y << 16 */
#define KILN_SEGMENT_MAX_PIXELS (1U << 28) /* a key has room for length, start and direction */
#define KILN_MAX_RHO 10
#define KILN_MAX_HALF_WINDOW 15
#define KILN_WINDOW_STEPS (2 * KILN_MAX_HALF_WINDOW + 1)
#define KILN_DIRECTION_BITS 10
#define KILN_VOTE_LANES 32
#define KILN_SEED_ID_BITS 13
#define KILN_ROUNDS 3
#define KILN_WALK_STRIDE 4

/* The tally is a buffer of words that starts zeroed: two counters, the segments of the reply, and
 * then the cells of claim.h. */
#define KILN_TALLY_SEEDS 0
#define KILN_TALLY_KEPT 1
#define KILN_TALLY_SEGMENTS 2
#define KILN_SEGMENT_WORDS 3 /* two points and a score */

struct kiln_segments_params {
    struct kiln_shape shape; /* of the edge image, which has one channel */
    struct kiln_shape mask;  /* one channel; the width is 0 without a mask */
    uint32_t
        has_gradients;     /* the edges come from a grey u8 image, against which lines are tested */
    int32_t flat_gradient; /* the largest |dx| + |dy| that shows no direction */
    uint32_t direction_count;
    uint32_t half_window;    /* steps that vote on each side of an anchor */
    uint32_t anchor_spacing; /* a power of two */
    uint32_t claim_spacing;  /* likewise */
    uint32_t min_seed_votes;
    uint32_t min_votes;
    uint32_t min_square_length;
    uint32_t max_gap;
    uint32_t max_segments;
    uint32_t direction_bits, start_bits; /* of a key */
    uint32_t held_word, ranks_word;      /* where the cells start in the tally */
    uint32_t round;
    float half_rho;
};

/* One of the directions that vote. At step i of the window, the line is shifts[i] - 16 lanes from
 * where it crosses the anchor. */
struct kiln_direction {
    float slope;
    uint32_t shifts[KILN_WINDOW_STEPS];
};

enum kiln_line_state {
    KILN_LINE_REJECTED,
    KILN_LINE_CANDIDATE,
    KILN_LINE_KEPT,
};

/* A seed, or the candidate segment that following it gives. */
struct kiln_line {
    uint32_t plane;
    int32_t first, last; /* steps; a seed has its anchor in both */
    float v, slope;      /* v is at the first step */
    uint32_t hits;       /* steps with an edge pixel */
    uint32_t seed_id;    /* breaks ties between duplicates */
    uint32_t state;      /* enum kiln_line_state */
    float score;         /* 0 until it has been tested */
};

#ifdef KILN_HOST_COMPILER
#include <stdlib.h>

#include "kernels/common/kernel.h"
/* Buffers: the edge image and the mask (or the edges again), sampled; the planes. A group packs 256
 * by 16 pixels. */
extern const struct kiln_kernel kiln_kernel_pack_edges;
/* Buffers: the planes, the directions, the lines, the tally and the grey image (or the planes
 * again). A thread votes for 32 lanes of one anchor, which are called a ballot. */
extern const struct kiln_kernel kiln_kernel_vote_lines;
/* These four take the keys in place of the directions, and any number of threads. */
extern const struct kiln_kernel kiln_kernel_follow_seeds;
extern const struct kiln_kernel kiln_kernel_judge_segments;
extern const struct kiln_kernel kiln_kernel_retry_segments;
extern const struct kiln_kernel kiln_kernel_place_segments;

#define KILN_UNROLL_WALK
#define kiln_leading_zeros(bits) __builtin_clz(bits)
#define kiln_trailing_zeros(bits) __builtin_ctz(bits)
#else
#include "kernels/common/shortcuts.h"
/* One thread walks a whole line, so it should wait for several steps' loads at once. */
#define KILN_UNROLL_WALK KILN_UNROLL_IN_CUDA(4)
#define kiln_leading_zeros(bits) ((int32_t)clz(bits))
#define kiln_trailing_zeros(bits) ((int32_t)popcount(((bits)-1) & ~(bits)))
#endif

/* 1 for an edge pixel, or for one that the mask allows. */
KILN_INLINE uint32_t kiln_is_set(float value, bool is_mask)
{
    return is_mask ? value != 0.0F : value > 0.0F;
}

/* A plane is rows of words, one word for each step. Row r has lanes 16r - 16 to 16r + 15, lowest
 * bit first. As the rows overlap by half, any 17 lanes in a row lie in one word. Lanes outside the
 * image are 0. */
struct kiln_plane {
    uint32_t steps, lanes;
    uint32_t first_word;
};

KILN_INLINE uint32_t kiln_plane_blocks(uint32_t lanes)
{
    return (lanes + KILN_VOTE_LANES - 1) / KILN_VOTE_LANES;
}

KILN_INLINE uint32_t kiln_plane_rows(uint32_t lanes)
{
    return 2 * kiln_plane_blocks(lanes) + 1;
}

KILN_INLINE struct kiln_plane kiln_plane_of(struct kiln_shape shape, uint32_t index)
{
    struct kiln_plane plane;
    plane.steps = index ? shape.height : shape.width;
    plane.lanes = index ? shape.width : shape.height;
    plane.first_word = index ? kiln_plane_rows(shape.height) * shape.width : 0;
    return plane;
}

KILN_INLINE uint32_t kiln_planes_words(struct kiln_shape shape)
{
    return kiln_plane_of(shape, 1).first_word + kiln_plane_rows(shape.width) * shape.height;
}

/* How many multiples of `spacing` are below `steps`. */
KILN_INLINE uint32_t kiln_multiples_below(uint32_t steps, uint32_t spacing)
{
    return (steps + spacing - 1) / spacing;
}

KILN_INLINE uint32_t kiln_ballot_count(struct kiln_segments_params p, uint32_t plane_index)
{
    struct kiln_plane plane = kiln_plane_of(p.shape, plane_index);
    return kiln_multiples_below(plane.steps, p.anchor_spacing) * kiln_plane_blocks(plane.lanes);
}

#endif
