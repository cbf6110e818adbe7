#include "kernels/common/gpu.h"
#include "kernels/corners/refine.h"

#define TILE_WIDTH KILN_PEAK_TILE_WIDTH
#define TILE_HEIGHT KILN_PEAK_TILE_HEIGHT
#define PEAK_GROUP (TILE_WIDTH * KILN_PEAK_GROUP_Y)
#define GRAY_WIDTH (TILE_WIDTH + KILN_MAX_BLOCK_SIZE + 1)
#define GRAY_HEIGHT (TILE_HEIGHT + KILN_MAX_BLOCK_SIZE + 1)
#define SUM_PLANE (TILE_WIDTH * (GRAY_HEIGHT - 2))

/* At the image's edge, the score is defined by mirroring the gradients' products, but the tile
 * holds mirrored pixels. That only flips the sign of the xy product where the tile runs backwards,
 * and this factor flips it back. */
KILN_INLINE float mirror_sign(int32_t index, uint32_t size)
{
    return kiln_mirror(index + 1, size) > kiln_mirror(index, size) ? 1.0F : -1.0F;
}

KILN_INLINE void load_gray(struct kiln_corner_params p, KILN_SOURCE(image), int32_t left,
                           int32_t top, KILN_LOCAL float *gray)
{
    uint32_t width = TILE_WIDTH + p.block_size + 1;
    uint32_t inverse_width = (1U << 20) / width + 1;
    for (uint32_t i = get_local_id(1) * TILE_WIDTH + get_local_id(0);
         i < width * (TILE_HEIGHT + p.block_size + 1); i += PEAK_GROUP) {
        uint32_t y = i * inverse_width >> 20;
        uint32_t x = i - y * width;
        uint64_t offset = kiln_pixel_offset(p.image, kiln_mirror(left + (int32_t)x, p.image.width),
                                            kiln_mirror(top + (int32_t)y, p.image.height));
        gray[y * GRAY_WIDTH + x] = kiln_source_sample(KILN_PASS(image), offset, p.image.depth);
    }
}

/* The sums over one row of a block. `gray` points at the pixel above and left of its start. */
KILN_INLINE struct kiln_tensor sum_across(KILN_LOCAL const float *gray,
                                          KILN_LOCAL const float *signs, uint32_t block_size)
{
    struct kiln_tensor sum = {0.0F, 0.0F, 0.0F};
    float smooth[3] = {0.0F, 0.0F, 0.0F};
    float rise[3] = {0.0F, 0.0F, 0.0F};
    for (uint32_t x = 0; x < block_size + 2; x++) {
        smooth[0] = smooth[1];
        smooth[1] = smooth[2];
        smooth[2] = kiln_sobel_smooth(gray[x], gray[GRAY_WIDTH + x], gray[2 * GRAY_WIDTH + x]);
        rise[0] = rise[1];
        rise[1] = rise[2];
        rise[2] = gray[2 * GRAY_WIDTH + x] - gray[x];
        if (x < 2)
            continue;
        float across = smooth[2] - smooth[0];
        float down = kiln_sobel_smooth(rise[0], rise[1], rise[2]);
        sum.xx += across * across;
        sum.xy += across * down * signs[x - 1];
        sum.yy += down * down;
    }
    return sum;
}

KILN_INLINE float score_block(struct kiln_corner_params p, KILN_LOCAL const float *sums,
                              uint32_t block_size)
{
    struct kiln_tensor sum = {0.0F, 0.0F, 0.0F};
    for (uint32_t y = 0; y < block_size; y++) {
        sum.xx += sums[y * TILE_WIDTH];
        sum.xy += sums[y * TILE_WIDTH + SUM_PLANE];
        sum.yy += sums[y * TILE_WIDTH + 2 * SUM_PLANE];
    }
    return kiln_corner_score(sum, p.harris, p.k, p.score_scale);
}

KILN_INLINE bool is_allowed(struct kiln_corner_params p, KILN_SOURCE(mask), uint32_t x, uint32_t y)
{
    if (x >= p.image.width || y >= p.image.height)
        return false;
    return p.mask.width == 0 ||
           kiln_source_sample(KILN_PASS(mask), kiln_pixel_offset(p.mask, x, y), p.mask.depth) != 0;
}

KILN_INLINE bool is_peak(struct kiln_corner_params p, KILN_LOCAL const uint32_t *score, uint32_t x,
                         uint32_t y)
{
    uint32_t around = max(score[-1], score[1]);
    for (int32_t i = -1; i <= 1; i++)
        around = max(around, max(score[i - TILE_WIDTH], score[i + TILE_WIDTH]));
    return *score >= around && x > 0 && y > 0 && x + 1 < p.image.width && y + 1 < p.image.height;
}

/* The key for this thread's two pixels of the tile, or 0 if neither is a peak. *best gets their
 * higher score. */
KILN_INLINE uint64_t examine_pair(struct kiln_corner_params p, KILN_SOURCE(mask),
                                  KILN_LOCAL const uint32_t *scores, uint32_t thread,
                                  uint32_t *best)
{
    uint32_t column = thread * 2 % TILE_WIDTH;
    uint32_t row = thread * 2 / TILE_WIDTH;
    if (column >= TILE_WIDTH - 2 || row >= TILE_HEIGHT - 2)
        return 0;
    uint32_t x = get_group_id(0) * (TILE_WIDTH - 2) + column;
    uint32_t y = get_group_id(1) * (TILE_HEIGHT - 2) + row;
    uint32_t peaks = 0;
    for (uint32_t i = 0; i < 2; i++) {
        KILN_LOCAL const uint32_t *score = scores + (row + 1) * TILE_WIDTH + column + 1 + i;
        if (!is_allowed(p, KILN_PASS(mask), x + i, y))
            continue;
        *best = max(*best, *score);
        peaks |= (uint32_t)is_peak(p, score, x + i, y) << i;
    }
    return peaks ? kiln_peak_key(p, kiln_float_from_bits(*best), x, y, peaks) : 0;
}

KILN_KERNEL(TILE_WIDTH, KILN_PEAK_GROUP_Y)
void find_peaks(struct kiln_corner_params p, KILN_SOURCE(image), KILN_SOURCE(mask),
                KILN_GLOBAL uint32_t *tally, KILN_GLOBAL uint64_t *keys)
{
    KILN_SHARED float gray[GRAY_WIDTH * GRAY_HEIGHT];
    KILN_SHARED float signs[GRAY_WIDTH];
    KILN_SHARED float sums[3 * SUM_PLANE];
    KILN_SHARED uint32_t scores[TILE_WIDTH * TILE_HEIGHT];
    KILN_SHARED uint32_t best_score, key_count, first_key;
    uint32_t column = get_local_id(0);
    uint32_t thread = get_local_id(1) * TILE_WIDTH + column;
    int32_t margin = (int32_t)p.block_size / 2 + 2;
    int32_t left = (int32_t)get_group_id(0) * (TILE_WIDTH - 2) - margin;
    int32_t top = (int32_t)get_group_id(1) * (TILE_HEIGHT - 2) - margin;

    load_gray(p, KILN_PASS(image), left, top, gray);
    if (thread < GRAY_WIDTH)
        signs[thread] = mirror_sign(left + (int32_t)thread, p.image.width);
    if (thread == 0)
        best_score = key_count = 0;
    kiln_barrier();

    for (uint32_t y = get_local_id(1); y < TILE_HEIGHT + p.block_size - 1; y += KILN_PEAK_GROUP_Y) {
        KILN_LOCAL const float *start = gray + y * GRAY_WIDTH + column;
        struct kiln_tensor sum = p.block_size == 3
                                     ? sum_across(start, signs + column, 3)
                                     : sum_across(start, signs + column, p.block_size);
        KILN_LOCAL float *at = sums + y * TILE_WIDTH + column;
        at[0] = sum.xx;
        at[SUM_PLANE] = sum.xy * mirror_sign(top + 1 + (int32_t)y, p.image.height);
        at[2 * SUM_PLANE] = sum.yy;
    }
    kiln_barrier();

    for (uint32_t i = thread; i < TILE_WIDTH * TILE_HEIGHT; i += PEAK_GROUP)
        scores[i] =
            kiln_bits_from_float(p.block_size == 3 ? score_block(p, sums + i, 3)
                                                   : score_block(p, sums + i, p.block_size));
    kiln_barrier();

    uint32_t best = 0;
    uint64_t key = examine_pair(p, KILN_PASS(mask), scores, thread, &best);
    atomic_max(&best_score, best);
    kiln_barrier();

    /* The best score so far already rules out most weak peaks. Which ones depends on timing, but
     * the selection drops them all. */
    if (thread == 0)
        best_score = max(best_score, atomic_max(tally + KILN_TALLY_BEST_SCORE, best_score));
    kiln_barrier();

    bool listed = kiln_key_score(key) > kiln_score_floor(p, best_score);
    uint32_t place = listed ? atomic_add(&key_count, 1U) : 0;
    kiln_barrier();

    if (thread == 0 && key_count > 0)
        first_key = atomic_add(tally + KILN_TALLY_KEYS, key_count);
    kiln_barrier();

    if (listed)
        keys[first_key + place] = key;
}

KILN_KERNEL(KILN_BLOCK_GROUP, 1)
void block_taken(struct kiln_taken_params p, KILN_GLOBAL const uint32_t *words,
                 KILN_GLOBAL uint32_t *tally)
{
    kiln_block_taken(p, words, get_group_id(0), tally, get_local_id(0), KILN_BLOCK_GROUP);
}

/* Greedy selection, in batches of one peak for each thread. Each round takes the next keys whose
 * pixels are not yet blocked. A peak with no stronger one nearby in the batch is kept at once,
 * which rules out most of the others. One thread decides the rest in order. The pixels around each
 * kept corner are then marked as blocked. */
#define BATCH KILN_SELECT_GROUP
#define BATCH_WORDS (BATCH / 32)
#define KEYS_PER_THREAD 4

struct selection {
    uint32_t passed[BATCH / 4]; /* a byte for each thread: two bits for each of its keys */
    uint32_t size, next_key;
    int32_t x[BATCH], y[BATCH];
    float score[BATCH];
    uint32_t rivals[BATCH_WORDS][BATCH]; /* a bit for each stronger peak that is too near */
    uint32_t kept[BATCH_WORDS], unsettled[BATCH_WORDS];
    uint32_t kept_in_order[BATCH];
};

KILN_INLINE uint32_t count_bits_below(KILN_LOCAL const uint32_t *words, uint32_t bit)
{
    uint32_t count = bit % 32 ? popcount(words[bit / 32] & ((1U << bit % 32) - 1)) : 0;
    for (uint32_t i = 0; i < bit / 32; i++)
        count += popcount(words[i]);
    return count;
}

KILN_INLINE uint32_t sift(struct kiln_corner_params p, KILN_GLOBAL const uint64_t *keys,
                          KILN_GLOBAL const uint32_t *tally, uint32_t first)
{
    float least = kiln_score_floor(p, tally[KILN_TALLY_BEST_SCORE]);
    uint32_t passed = 0;
    for (uint32_t i = 0; i < KEYS_PER_THREAD; i++) {
        uint64_t key = first + i < tally[KILN_TALLY_KEYS] ? keys[first + i] : 0;
        uint32_t peaks = kiln_free_peaks(p, key, tally);
        passed |= (kiln_key_score(key) > least ? peaks : 0) << 2 * i;
    }
    return passed;
}

/* Copies the peaks that passed into the batch. The batch's size and the next key are set by the
 * thread with the first key that does not fit, or else by the last thread. */
KILN_INLINE void gather(struct kiln_corner_params p, KILN_GLOBAL const uint64_t *keys,
                        uint32_t first, uint32_t passed, KILN_LOCAL struct selection *s)
{
    bool closes = get_local_id(0) == BATCH - 1;
    if (!passed && !closes)
        return;
    uint32_t place = count_bits_below(s->passed, get_local_id(0) * 8);
    if (place > BATCH)
        return;
    uint32_t next = first;
    for (; next < first + KEYS_PER_THREAD; next++, passed >>= 2) {
        if (place + popcount(passed & 3) > BATCH) {
            closes = true;
            break;
        }
        for (int32_t right = 1; right >= 0; right--) {
            if (!(passed >> right & 1))
                continue;
            s->x[place] = (int32_t)kiln_key_x(p, keys[next]) + right;
            s->y[place] = (int32_t)kiln_key_y(p, keys[next]);
            s->score[place++] = kiln_key_score(keys[next]);
        }
    }
    if (closes) {
        s->size = place;
        s->next_key = next;
    }
}

KILN_INLINE bool find_rivals(struct kiln_corner_params p, KILN_LOCAL struct selection *s,
                             uint32_t peak)
{
    int32_t x = s->x[peak];
    int32_t y = s->y[peak];
    uint32_t any = 0;
    for (uint32_t word = 0; word < BATCH_WORDS; word++) {
        uint32_t rivals = 0;
        for (uint32_t other = word * 32; other < min(peak, word * 32 + 32); other++) {
            uint32_t dx = min((uint32_t)abs(s->x[other] - x), (uint32_t)KILN_MAX_CORNER_DISTANCE);
            uint32_t dy = min((uint32_t)abs(s->y[other] - y), (uint32_t)KILN_MAX_CORNER_DISTANCE);
            rivals |= (uint32_t)(dx * dx + dy * dy < p.distance_squared) << other % 32;
        }
        s->rivals[word][peak] = rivals;
        any |= rivals;
    }
    return any != 0;
}

KILN_INLINE bool is_beaten(KILN_LOCAL const struct selection *s, uint32_t peak)
{
    uint32_t beaten = 0;
    for (uint32_t word = 0; word < BATCH_WORDS; word++)
        beaten |= s->rivals[word][peak] & s->kept[word];
    return beaten != 0;
}

KILN_INLINE void settle_in_order(KILN_LOCAL struct selection *s)
{
    for (uint32_t word = 0; word < BATCH_WORDS; word++) {
        for (uint32_t rest = s->unsettled[word]; rest; rest &= rest - 1) {
            uint32_t lowest = rest & (0 - rest);
            if (!is_beaten(s, word * 32 + 31 - clz(lowest)))
                s->kept[word] |= lowest;
        }
    }
}

KILN_INLINE void block_discs(struct kiln_corner_params p, KILN_LOCAL const struct selection *s,
                             uint32_t count, KILN_GLOBAL uint32_t *tally)
{
    uint32_t rows = kiln_disc_rows(p);
    for (uint32_t i = get_local_id(0); i < count * rows; i += BATCH) {
        uint32_t peak = s->kept_in_order[i / rows];
        kiln_block_disc_row(p, (uint32_t)s->x[peak], (uint32_t)s->y[peak], i % rows, tally);
    }
}

KILN_INLINE bool has_strong_key(struct kiln_corner_params p, KILN_GLOBAL const uint64_t *keys,
                                KILN_GLOBAL const uint32_t *tally, uint32_t index)
{
    return index < tally[KILN_TALLY_KEYS] &&
           kiln_key_score(keys[index]) > kiln_score_floor(p, tally[KILN_TALLY_BEST_SCORE]);
}

KILN_SPARSE_KERNEL(BATCH, 1)
void select_corners(struct kiln_corner_params p, KILN_GLOBAL const uint64_t *keys,
                    KILN_GLOBAL uint32_t *tally, KILN_GLOBAL struct kiln_list_head *list)
{
    KILN_SHARED struct selection s;
    KILN_GLOBAL struct kiln_corner *corners = (KILN_GLOBAL struct kiln_corner *)(list + 1);
    uint32_t thread = get_local_id(0);
    uint32_t room = kiln_corner_room(p, tally);
    uint32_t next_key = 0;
    uint32_t found = 0;
    do {
        uint32_t first = next_key + thread * KEYS_PER_THREAD;
        uint32_t passed = sift(p, keys, tally, first);
        ((KILN_LOCAL uint8_t *)s.passed)[thread] = (uint8_t)passed;
        if (thread < BATCH_WORDS)
            s.kept[thread] = s.unsettled[thread] = 0;
        kiln_barrier();

        gather(p, keys, first, passed, &s);
        kiln_barrier();

        bool contested = thread < s.size && find_rivals(p, &s, thread);
        if (thread < s.size && !contested)
            atomic_or(&s.kept[thread / 32], 1U << thread % 32);
        kiln_barrier();

        if (contested && !is_beaten(&s, thread))
            atomic_or(&s.unsettled[thread / 32], 1U << thread % 32);
        kiln_barrier();

        if (thread == 0)
            settle_in_order(&s);
        kiln_barrier();

        if (s.kept[thread / 32] >> thread % 32 & 1) {
            uint32_t place = count_bits_below(s.kept, thread);
            struct kiln_corner corner = {(float)s.x[thread], (float)s.y[thread], s.score[thread]};
            s.kept_in_order[place] = thread;
            if (found + place < room)
                corners[found + place] = corner;
        }
        kiln_barrier();

        uint32_t count = count_bits_below(s.kept, BATCH);
        block_discs(p, &s, count, tally);
        found += count;
        next_key = s.next_key;
        kiln_barrier();
    } while (found <= room && has_strong_key(p, keys, tally, next_key));

    for (uint32_t i = min(found, room) + thread; i < p.capacity; i += BATCH)
        corners[i].x = corners[i].y = corners[i].score = 0.0F;
    if (thread == 0) {
        list->count = min(found, room);
        list->truncated = found > room;
    }
}

KILN_KERNEL(KILN_REFINE_GROUP, 1)
void refine_corners(struct kiln_refine_params p, KILN_SOURCE(image),
                    KILN_GLOBAL struct kiln_list_head *list)
{
    KILN_SHARED float weights[KILN_REFINE_WINDOW];
    KILN_SHARED float pixels[KILN_REFINE_SIDE * KILN_REFINE_SIDE];
    KILN_SHARED float patch[KILN_REFINE_SIDE * KILN_REFINE_SIDE];
    KILN_SHARED float columns[KILN_REFINE_SUMS * KILN_REFINE_WINDOW];
    if (get_group_id(0) >= list->count)
        return;
    KILN_GLOBAL struct kiln_corner *corner =
        (KILN_GLOBAL struct kiln_corner *)(list + 1) + get_group_id(0);
    uint32_t lane = get_local_id(0);
    for (uint32_t i = 0; i < KILN_REFINE_WINDOW; i++)
        if (i == lane)
            weights[i] = p.weights[i];
    struct kiln_refinement r = {corner->x, corner->y, 0.0F, 0.0F, 0};
    do {
        for (uint32_t i = lane; i < KILN_REFINE_SIDE * KILN_REFINE_SIDE; i += KILN_REFINE_GROUP)
            pixels[i] = kiln_source_sample(KILN_PASS(image), kiln_refine_pixel(p.image, r, i),
                                           p.image.depth);
        kiln_barrier();
        kiln_refine_interpolate(r, pixels, patch, lane, KILN_REFINE_GROUP);
        kiln_barrier();
        kiln_refine_sum(weights, patch, columns, lane, KILN_REFINE_GROUP);
        kiln_barrier();
    } while (kiln_refine_step(p.image, &r, columns));
    if (lane == 0) {
        corner->x = r.start_x + r.offset_x;
        corner->y = r.start_y + r.offset_y;
    }
}
