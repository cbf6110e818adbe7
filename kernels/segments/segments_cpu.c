#include <string.h>

#include "kernels/segments/claim.h"
#include "kernels/segments/vote.h"

enum {
    SEEDS_BETWEEN_CHECKS = 64,
    BALLOTS_BETWEEN_CHECKS = 1024,
    PACK_RUN = 256, /* pixels of a row that are packed at a time */
};

static struct kiln_segments_params params_of(const struct kiln_cpu_call *call)
{
    return *(const struct kiln_segments_params *)call->params;
}

/* Clears the flags of the pixels that are not set. */
static void sift_run(const uint8_t *run, uint32_t depth, uint32_t count, bool is_mask,
                     uint8_t flags[restrict PACK_RUN])
{
    if (depth == KILN_U8)
        for (size_t i = 0; i < count; i++)
            flags[i] &= run[i] != 0;
    else
        for (uint32_t i = 0; i < count; i++)
            flags[i] &= (uint8_t)kiln_is_set(kiln_sample_load(run, i, depth), is_mask);
}

/* The product moves bit 0 of each little-endian byte into the top byte. */
static uint32_t gather_flags(const uint8_t flags[16])
{
    uint64_t words[2];
    memcpy(words, flags, sizeof words);
    return (uint32_t)(words[0] * 0x0102040810204080U >> 56 |
                      words[1] * 0x0102040810204080U >> 56 << 8);
}

/* Sixteen lanes are the high half of one row's word and the low half of the next row's. */
static void store_lanes(uint32_t *planes, struct kiln_plane plane, uint32_t u, uint32_t row,
                        uint32_t bits)
{
    uint32_t *word = planes + plane.first_word + (size_t)row * plane.steps + u;
    word[0] |= bits << 16;
    word[plane.steps] |= bits;
}

static void pack_tile(const struct kiln_cpu_call *call, struct kiln_shape shape, uint32_t left,
                      uint32_t top)
{
    uint32_t count = shape.width - left < PACK_RUN ? shape.width - left : PACK_RUN;
    struct kiln_shape mask = params_of(call).mask;
    uint16_t columns[PACK_RUN] = {0};
    for (uint32_t y = top; y < top + 16 && y < shape.height; y++) {
        uint8_t flags[PACK_RUN] = {0};
        memset(flags, 1, count);
        sift_run((const uint8_t *)call->buffers[0] + kiln_pixel_offset(shape, left, y), shape.depth,
                 count, false, flags);
        if (mask.width)
            sift_run((const uint8_t *)call->buffers[1] + kiln_pixel_offset(mask, left, y),
                     mask.depth, count, true, flags);
        uint16_t bit = (uint16_t)(1U << y % 16);
        for (size_t i = 0; i < PACK_RUN; i++)
            columns[i] |= (uint16_t)(flags[i] * bit);
        for (uint32_t i = 0; i < count; i += 16)
            store_lanes(call->buffers[2], kiln_plane_of(shape, 1), y, (left + i) / 16,
                        gather_flags(flags + i));
    }
    for (uint32_t i = 0; i < count; i++)
        store_lanes(call->buffers[2], kiln_plane_of(shape, 0), left + i, top / 16, columns[i]);
}

static void pack_edges(const struct kiln_cpu_call *call)
{
    struct kiln_shape shape = params_of(call).shape;
    memset(call->buffers[2], 0, kiln_planes_words(shape) * sizeof(uint32_t));
    for (uint32_t top = 0; top < shape.height && !kiln_should_stop(call->stop); top += 16)
        for (uint32_t left = 0; left < shape.width; left += PACK_RUN)
            pack_tile(call, shape, left, top);
}

/* A queue of ballots that have edges nearby. They are voted on together, one in each lane of a
 * vector. */
struct ballot_batch {
    struct kiln_vote_window window;
    struct kiln_ballot ballots[KILN_BALLOTS_AT_ONCE];
    uint32_t count;
};

static void batch_offer(struct ballot_batch *batch, struct kiln_segments_params p,
                        const uint32_t *planes, struct kiln_ballot ballot)
{
    uint32_t any = 0;
    for (uint32_t i = 0; i < KILN_WINDOW_STEPS; i++) {
        uint32_t low = kiln_window_word(p, planes, ballot, i, 0);
        uint32_t high = kiln_window_word(p, planes, ballot, i, 1);
        batch->window.low[i][batch->count] = low;
        batch->window.high[i][batch->count] = high;
        any |= low | high;
    }
    if (any)
        batch->ballots[batch->count++] = ballot;
}

static void batch_vote(struct ballot_batch *batch, struct kiln_segments_params p,
                       const struct kiln_cpu_call *call)
{
    struct kiln_winners best = {0};
    kiln_elect_directions(&batch->window, call->buffers[1], p.direction_count, &best);
    for (uint32_t i = 0; i < batch->count; i++) {
        uint32_t votes[KILN_VOTE_BITS];
        uint32_t direction[KILN_DIRECTION_BITS];
        for (int bit = 0; bit < KILN_VOTE_BITS; bit++)
            votes[bit] = best.votes[bit][i];
        for (int bit = 0; bit < KILN_DIRECTION_BITS; bit++)
            direction[bit] = best.direction[bit][i];
        kiln_sow_seeds(p, batch->ballots[i], votes, direction, call->buffers[1], call->buffers[2],
                       call->buffers[3], call->buffers[4]);
    }
    batch->count = 0;
}

static void vote_lines(const struct kiln_cpu_call *call)
{
    struct kiln_segments_params p = params_of(call);
    struct ballot_batch batch = {0};
    uint32_t ballots = kiln_ballot_count(p, 0) + kiln_ballot_count(p, 1);
    for (uint32_t i = 0; i < ballots; i++) {
        batch_offer(&batch, p, call->buffers[0], kiln_ballot_at(p, i));
        if (batch.count == KILN_BALLOTS_AT_ONCE || i + 1 == ballots)
            batch_vote(&batch, p, call);
        if (i % BALLOTS_BETWEEN_CHECKS == 0 && kiln_should_stop(call->stop))
            return;
    }
}

/* False after the last seed, or if the job must stop. */
static bool has_seed(const struct kiln_cpu_call *call, uint32_t index)
{
    const uint32_t *tally = call->buffers[3];
    return index < tally[KILN_TALLY_SEEDS] &&
           (index % SEEDS_BETWEEN_CHECKS != 0 || !kiln_should_stop(call->stop));
}

static void follow_seeds(const struct kiln_cpu_call *call)
{
    struct kiln_segments_params p = params_of(call);
    struct kiln_line *lines = call->buffers[2];
    uint32_t *tally = call->buffers[3];
    for (uint32_t i = 0; has_seed(call, i); i++)
        kiln_nominate(p, call->buffers[4], kiln_follow_seed(p, call->buffers[0], lines[i]),
                      lines[i].first, lines + i, tally);
}

static void judge_segments(const struct kiln_cpu_call *call)
{
    struct kiln_segments_params p = params_of(call);
    struct kiln_line *lines = call->buffers[2];
    uint32_t *tally = call->buffers[3];
    for (uint32_t i = 0; has_seed(call, i); i++)
        kiln_judge(p, call->buffers[0], call->buffers[1], lines + i, tally);
}

static void retry_segments(const struct kiln_cpu_call *call)
{
    struct kiln_segments_params p = params_of(call);
    struct kiln_line *lines = call->buffers[2];
    uint32_t *tally = call->buffers[3];
    for (uint32_t i = 0; has_seed(call, i); i++)
        kiln_retry(p, call->buffers[4], lines + i, tally);
}

static void place_segments(const struct kiln_cpu_call *call)
{
    struct kiln_segments_params p = params_of(call);
    const struct kiln_line *lines = call->buffers[2];
    uint32_t *tally = call->buffers[3];
    for (uint32_t i = 0; has_seed(call, i); i++)
        kiln_place(p, call->buffers[1], lines[i], tally);
}

KILN_CPU_KERNEL(pack_edges);
KILN_CPU_KERNEL(vote_lines);
KILN_CPU_KERNEL(follow_seeds);
KILN_CPU_KERNEL(judge_segments);
KILN_CPU_KERNEL(retry_segments);
KILN_CPU_KERNEL(place_segments);

extern const struct kiln_program kiln_program_segments;

const struct kiln_kernel kiln_kernel_pack_edges = {
    "pack_edges", &kiln_program_segments, {KILN_PACK_GROUP, KILN_PACK_GROUP}, &pack_edges_cpu};
const struct kiln_kernel kiln_kernel_vote_lines = {
    "vote_lines", &kiln_program_segments, {KILN_LINE_GROUP, 1}, &vote_lines_cpu};
const struct kiln_kernel kiln_kernel_follow_seeds = {
    "follow_seeds", &kiln_program_segments, {KILN_LINE_GROUP, 1}, &follow_seeds_cpu};
const struct kiln_kernel kiln_kernel_judge_segments = {
    "judge_segments", &kiln_program_segments, {KILN_LINE_GROUP, 1}, &judge_segments_cpu};
const struct kiln_kernel kiln_kernel_retry_segments = {
    "retry_segments", &kiln_program_segments, {KILN_LINE_GROUP, 1}, &retry_segments_cpu};
const struct kiln_kernel kiln_kernel_place_segments = {
    "place_segments", &kiln_program_segments, {KILN_LINE_GROUP, 1}, &place_segments_cpu};
