/* Corners after Shi and Tomasi, "Good Features to Track", and Harris and Stephens, "A Combined
 * Corner and Edge Detector".
 *
 * find_peaks scores every pixel and lists the local maxima as keys. Once those are sorted,
 * select_corners walks them, strongest first, and keeps each that is far enough from all that it
 * kept before. Sums are floats, added left to right and then top to bottom on every back end. */
#ifndef KILN_KERNELS_CORNERS_CORNERS_H
#define KILN_KERNELS_CORNERS_CORNERS_H

#include "kernels/common/atomics.h"
#include "kernels/common/maths.h"
#include "kernels/common/mirror.h"

#define KILN_MAX_BLOCK_SIZE 31
#define KILN_MAX_CORNER_DISTANCE 32767 /* so that two squares add up within 32 bits */
#define KILN_MAX_CORNER_PIXELS (1U << 30)

/* A group scores a tile, and lists its peaks. The tile's outermost pixels serve only as
 * neighbours. */
#define KILN_PEAK_TILE_WIDTH 32
#define KILN_PEAK_TILE_HEIGHT 16
#define KILN_PEAK_GROUP_Y 8
#define KILN_SELECT_GROUP 256
#define KILN_BLOCK_GROUP 32

/* The tally is a buffer of counters and flags that starts zeroed. These are its words. */
enum kiln_tally_word {
    KILN_TALLY_KEYS,
    KILN_TALLY_BEST_SCORE, /* a float's bits; it is not negative, so they sort as it does */
    KILN_TALLY_TAKEN,      /* points that the caller has already, which count as corners */
    KILN_TALLY_BLOCKED,    /* from here on, a bit for each pixel that is too near a corner */
};

struct kiln_corner {
    float x, y, score;
};

/* `count` records follow it. The rest of the list's capacity is zeroed. */
struct kiln_list_head {
    uint32_t count;
    uint32_t truncated;
};

struct kiln_corner_params {
    struct kiln_shape image; /* one channel */
    struct kiln_shape mask;  /* one channel; the width is 0 without a mask */
    uint32_t block_size;
    uint32_t harris;
    float k;
    float score_scale;
    float quality;
    uint32_t column_bits;      /* enough for any x, and at least 1 */
    uint32_t distance_squared; /* corners are at least this far apart; 1 or more */
    uint32_t reach;            /* the largest offset along an axis that is too near */
    uint32_t capacity;         /* of the list */
};

/* Where the points lie that the caller has already: in a list, whose records hold an x, a y and a
 * flag, in a row. A point counts unless its flag is 0. */
struct kiln_taken_params {
    struct kiln_corner_params corners;
    uint32_t head_word;
    uint32_t record_words;
    uint32_t x_word; /* within a record */
};

#ifdef KILN_HOST_COMPILER
#include "kernels/common/kernel.h"

/* Buffers: the image and the mask (or the image again), sampled; the tally; the keys. */
extern const struct kiln_kernel kiln_kernel_find_peaks;
/* Buffers: the list of taken points, and the tally. A group blocks the disc around a point. */
extern const struct kiln_kernel kiln_kernel_block_taken;
/* Buffers: the sorted keys, the tally and the list. One group. */
extern const struct kiln_kernel kiln_kernel_select_corners;

uint64_t kiln_find_peaks_scratch_bytes(const struct kiln_corner_params *p);
#endif

/* Sums of products of the gradient. */
struct kiln_tensor {
    float xx, xy, yy;
};

/* Sobel's weights. The order of the sum gives a mirrored image the same value. */
KILN_INLINE float kiln_sobel_smooth(float before, float middle, float after)
{
    return (before + after) + (middle + middle);
}

/* 0 stands for no corner at all. That covers NaN, infinity, what rounding leaves of a straight
 * edge, and values so small that some devices flush them. */
KILN_INLINE float kiln_corner_score(struct kiln_tensor t, bool harris, float k, float scale)
{
    float determinant = t.xx * t.yy - t.xy * t.xy;
    float trace = t.xx + t.yy;
    float score = harris ? determinant - k * trace * trace
                         : trace - kiln_sqrt((t.xx - t.yy) * (t.xx - t.yy) + 4.0F * t.xy * t.xy);
    score *= scale;
    score = determinant > 0.0F ? score : 0.0F;
    score = score > 1e-30F ? score : 0.0F;
    return score < 1e38F ? score : 0.0F;
}

/* Peaks that touch have equal scores, so a pair of pixels, from an even x, shares one key, which
 * halves the memory that the worst image needs. Bit 0 of `peaks` is for x, and bit 1 for x + 1.
 * Keys order by score, then y, then x. */
KILN_INLINE uint64_t kiln_peak_key(struct kiln_corner_params p, float score, uint32_t x, uint32_t y,
                                   uint32_t peaks)
{
    return (uint64_t)kiln_bits_from_float(score) << 32 | (y << p.column_bits | x) << 1 | peaks;
}

KILN_INLINE float kiln_key_score(uint64_t key)
{
    return kiln_float_from_bits((uint32_t)(key >> 32));
}

KILN_INLINE uint32_t kiln_key_x(struct kiln_corner_params p, uint64_t key)
{
    return (uint32_t)key >> 1 & ((1U << p.column_bits) - 2);
}

KILN_INLINE uint32_t kiln_key_y(struct kiln_corner_params p, uint64_t key)
{
    return (uint32_t)key >> 1 >> p.column_bits;
}

/* A corner's score must be above this. */
KILN_INLINE float kiln_score_floor(struct kiln_corner_params p, uint32_t best_score_bits)
{
    return kiln_float_from_bits(best_score_bits) * p.quality;
}

KILN_INLINE uint32_t kiln_blocked_word(struct kiln_corner_params p, uint32_t x, uint32_t y)
{
    return KILN_TALLY_BLOCKED + y * ((p.image.width + 31) / 32) + x / 32;
}

/* The key's `peaks` bits, without those of pixels that are too near a corner already kept. */
KILN_INLINE uint32_t kiln_free_peaks(struct kiln_corner_params p, uint64_t key,
                                     KILN_GLOBAL const uint32_t *tally)
{
    uint32_t x = kiln_key_x(p, key);
    return (uint32_t)key & 3 & ~(tally[kiln_blocked_word(p, x, kiln_key_y(p, key))] >> x % 32);
}

/* Half the width of the blocked disc around a corner, at `offset_y` rows from its centre. */
KILN_INLINE uint32_t kiln_reach_across(uint32_t distance_squared, int32_t offset_y)
{
    uint32_t room = distance_squared - 1 - (uint32_t)(offset_y * offset_y);
    uint32_t root = (uint32_t)kiln_sqrt((float)room);
    root += (root + 1) * (root + 1) <= room;
    return root - (root * root > room);
}

/* Blocks one row of the disc around a corner, counted from the disc's first row in the image. */
KILN_INLINE void kiln_block_disc_row(struct kiln_corner_params p, uint32_t x, uint32_t y,
                                     uint32_t disc_row, KILN_GLOBAL uint32_t *tally)
{
    uint32_t row = kiln_clamp_index((int32_t)(y - p.reach), p.image.height) + disc_row;
    if (row > y + p.reach || row >= p.image.height)
        return;
    uint32_t across = kiln_reach_across(p.distance_squared, (int32_t)(row - y));
    uint32_t first = kiln_clamp_index((int32_t)(x - across), p.image.width);
    uint32_t last = kiln_clamp_index((int32_t)(x + across), p.image.width);
    for (uint32_t from = first; from <= last; from = (from | 31) + 1) {
        uint32_t to = (from | 31) < last ? from | 31 : last;
        uint32_t word = kiln_blocked_word(p, from, row);
        kiln_atomic_set_bits(tally + word, 0xffffffffU >> (31 - (to - from)) << from % 32);
    }
}

KILN_INLINE uint32_t kiln_disc_rows(struct kiln_corner_params p)
{
    return 2 * p.reach < p.image.height ? 2 * p.reach + 1 : p.image.height;
}

/* Does one lane's share of the disc around the nearest pixel. Coordinates are within 1e9. */
KILN_INLINE void kiln_block_taken(struct kiln_taken_params p, KILN_GLOBAL const uint32_t *words,
                                  uint32_t index, KILN_GLOBAL uint32_t *tally, uint32_t lane,
                                  uint32_t lanes)
{
    KILN_GLOBAL const uint32_t *records = words + p.head_word + sizeof(struct kiln_list_head) / 4;
    KILN_GLOBAL const uint32_t *point = records + index * p.record_words + p.x_word;
    if (index >= words[p.head_word] || !point[2])
        return;
    if (lane == 0)
        kiln_atomic_next(tally + KILN_TALLY_TAKEN);
    struct kiln_shape image = p.corners.image;
    uint32_t x = kiln_clamp_index(kiln_floor(kiln_float_from_bits(point[0]) + 0.5F), image.width);
    uint32_t y = kiln_clamp_index(kiln_floor(kiln_float_from_bits(point[1]) + 0.5F), image.height);
    for (uint32_t row = lane; row < kiln_disc_rows(p.corners); row += lanes)
        kiln_block_disc_row(p.corners, x, y, row, tally);
}

/* The most corners to list. */
KILN_INLINE uint32_t kiln_corner_room(struct kiln_corner_params p,
                                      KILN_GLOBAL const uint32_t *tally)
{
    return (uint32_t)kiln_greatest((int32_t)p.capacity - (int32_t)tally[KILN_TALLY_TAKEN], 0);
}

#endif
