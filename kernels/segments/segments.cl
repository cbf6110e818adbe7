#include "kernels/common/gpu.h"
#include "kernels/segments/claim.h"
#include "kernels/segments/vote.h"

/* Sixteen pixels of a row, from a multiple of 16. Those outside the image are 0. */
KILN_INLINE uint32_t set_bits(struct kiln_shape shape, KILN_SOURCE(image), uint32_t x, uint32_t y,
                              bool is_mask)
{
    if (x >= shape.width || y >= shape.height)
        return 0;
    uint64_t offset = kiln_pixel_offset(shape, x, y);
    uint32_t count = min(shape.width - x, 16U);
    uint32_t bits = 0;
    if (shape.depth == KILN_U8) {
        for (uint32_t i = 0; i < 4; i++) {
            uint32_t word = kiln_source_word(KILN_PASS(image), offset / 4 + i);
            for (uint32_t byte = 0; byte < 4; byte++)
                bits |= (word >> 8 * byte & 0xffU ? 1U : 0U) << (4 * i + byte);
        }
        return bits & ((1U << count) - 1);
    }
    for (uint32_t i = 0; i < count; i++, offset += kiln_sample_bytes(shape.depth))
        bits |= kiln_is_set(kiln_source_sample(KILN_PASS(image), offset, shape.depth), is_mask)
                << i;
    return bits;
}

/* Sixteen lanes are the high half of one row's word and the low half of the next row's. */
KILN_INLINE void store_lanes(KILN_GLOBAL uint16_t *halves, struct kiln_plane plane, uint32_t u,
                             uint32_t row, uint32_t bits)
{
    uint32_t rows = kiln_plane_rows(plane.lanes);
    if (u >= plane.steps || row >= rows)
        return;
    uint32_t word = plane.first_word + row * plane.steps + u;
    halves[2 * word + 1] = (uint16_t)bits;
    if (row + 1 < rows)
        halves[2 * (word + plane.steps)] = (uint16_t)bits;
    if (row == 0)
        halves[2 * word] = 0;
}

KILN_KERNEL(KILN_PACK_GROUP, KILN_PACK_GROUP)
void pack_edges(struct kiln_segments_params p, KILN_SOURCE(edges), KILN_SOURCE(mask),
                KILN_GLOBAL uint16_t *planes)
{
    KILN_SHARED uint32_t tiles[KILN_PACK_GROUP][KILN_PACK_GROUP + 1];
    uint32_t x = get_global_id(0) * 16;
    uint32_t bits = set_bits(p.shape, KILN_PASS(edges), x, get_global_id(1), false);
    if (bits && p.mask.width)
        bits &= set_bits(p.mask, KILN_PASS(mask), x, get_global_id(1), true);
    store_lanes(planes, kiln_plane_of(p.shape, 1), get_global_id(1), get_global_id(0), bits);
    tiles[get_local_id(1)][get_local_id(0)] = bits;
    kiln_barrier();

    uint32_t tile = get_local_id(1);
    uint32_t column = get_local_id(0);
    uint32_t column_bits = 0;
    for (uint32_t row = 0; row < 16; row++)
        column_bits |= (tiles[row][tile] >> column & 1) << row;
    store_lanes(planes, kiln_plane_of(p.shape, 0),
                (get_group_id(0) * KILN_PACK_GROUP + tile) * 16 + column, get_group_id(1),
                column_bits);
}

KILN_KERNEL(KILN_LINE_GROUP, 1)
void vote_lines(struct kiln_segments_params p, KILN_GLOBAL const uint32_t *planes,
                KILN_GLOBAL const struct kiln_direction *directions,
                KILN_GLOBAL struct kiln_line *lines, KILN_GLOBAL uint32_t *tally,
                KILN_GLOBAL const uint8_t *gray)
{
    if (get_global_id(0) >= kiln_ballot_count(p, 0) + kiln_ballot_count(p, 1))
        return;
    struct kiln_ballot ballot = kiln_ballot_at(p, get_global_id(0));
    struct kiln_vote_window window;
    uint32_t any = 0;
    KILN_UNROLL
    for (uint32_t i = 0; i < KILN_WINDOW_STEPS; i++) {
        window.low[i] = kiln_window_word(p, planes, ballot, i, 0);
        window.high[i] = kiln_window_word(p, planes, ballot, i, 1);
        any |= window.low[i] | window.high[i];
    }
    if (!any)
        return;
    struct kiln_winners best = {{0}, {0}};
    kiln_elect_directions(&window, directions, p.direction_count, &best);
    kiln_sow_seeds(p, ballot, best.votes, best.direction, directions, lines, tally, gray);
}

KILN_KERNEL(KILN_LINE_GROUP, 1)
void follow_seeds(struct kiln_segments_params p, KILN_GLOBAL const uint32_t *planes,
                  KILN_GLOBAL uint64_t *keys, KILN_GLOBAL struct kiln_line *lines,
                  KILN_GLOBAL uint32_t *tally, KILN_GLOBAL const uint8_t *gray)
{
    for (uint32_t i = get_global_id(0); i < tally[KILN_TALLY_SEEDS]; i += get_global_size(0))
        kiln_nominate(p, gray, kiln_follow_seed(p, planes, lines[i]), lines[i].first, lines + i,
                      tally);
}

KILN_KERNEL(KILN_LINE_GROUP, 1)
void judge_segments(struct kiln_segments_params p, KILN_GLOBAL const uint32_t *planes,
                    KILN_GLOBAL uint64_t *keys, KILN_GLOBAL struct kiln_line *lines,
                    KILN_GLOBAL uint32_t *tally, KILN_GLOBAL const uint8_t *gray)
{
    for (uint32_t i = get_global_id(0); i < tally[KILN_TALLY_SEEDS]; i += get_global_size(0))
        kiln_judge(p, planes, keys, lines + i, tally);
}

KILN_KERNEL(KILN_LINE_GROUP, 1)
void retry_segments(struct kiln_segments_params p, KILN_GLOBAL const uint32_t *planes,
                    KILN_GLOBAL uint64_t *keys, KILN_GLOBAL struct kiln_line *lines,
                    KILN_GLOBAL uint32_t *tally, KILN_GLOBAL const uint8_t *gray)
{
    for (uint32_t i = get_global_id(0); i < tally[KILN_TALLY_SEEDS]; i += get_global_size(0))
        kiln_retry(p, gray, lines + i, tally);
}

KILN_KERNEL(KILN_LINE_GROUP, 1)
void place_segments(struct kiln_segments_params p, KILN_GLOBAL const uint32_t *planes,
                    KILN_GLOBAL uint64_t *keys, KILN_GLOBAL struct kiln_line *lines,
                    KILN_GLOBAL uint32_t *tally, KILN_GLOBAL const uint8_t *gray)
{
    for (uint32_t i = get_global_id(0); i < tally[KILN_TALLY_SEEDS]; i += get_global_size(0))
        kiln_place(p, keys, lines[i], tally);
}
