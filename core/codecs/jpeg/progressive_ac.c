/* A symbol's run counts only coefficients that are still zero, and each other one that it passes
 * has a correction bit. So a symbol takes its own bits, plus the places that it passes, less the
 * zeros among them. With a block's zeros listed, that is one lookup. In a first scan all are zeros.
 *
 * Each symbol waits for two loads that depend on the one before, which would leave most of a core
 * idle. So two scans are walked at once, a symbol of each in turn. */
#include "core/codecs/jpeg/progressive_ac.h"

/* The loops below keep two cursors in registers only if they call nothing. */
#define INLINE static inline __attribute__((always_inline))

enum {
    MAX_USED_BITS = 64 - KILN_JPEG_COARSE_BITS,
    MIN_STRETCH_BLOCKS = 256, /* so that choosing scans takes little of the time */
};

/* A place in a block. */
struct block_cursor {
    size_t used;            /* bits of the scan's `word` */
    size_t used_less_place; /* where the place is that of the last coefficient passed */
    size_t zeros;           /* passed */
    uint64_t added;
};

/* For a symbol that reaches past its band, at the top of `bits`: the number of blocks that it ends,
 * or 0 if it is invalid. */
static inline uint32_t ended_blocks(uint32_t symbol, uint64_t bits)
{
    uint32_t least = 1U << kiln_jpeg_symbol_value_bits(symbol);
    uint32_t more = (uint32_t)(bits >> (64 - kiln_jpeg_symbol_bits(symbol))) & (least - 1);
    return kiln_jpeg_symbol_step(symbol) == KILN_JPEG_STEP_END_OF_BLOCK ? least + more : 0;
}

static void quick_code_build(const struct kiln_jpeg_huffman *table,
                             struct kiln_jpeg_quick_code *out)
{
    memset(out->steps, KILN_JPEG_STEP_END_OF_BLOCK, sizeof out->steps);
    memset(out->ends, 0, sizeof out->ends);
    for (uint64_t cell = 0; cell < KILN_JPEG_COARSE_CELLS; cell++) {
        uint32_t symbol = table->lookup[cell];
        uint32_t step = kiln_jpeg_symbol_step(symbol);
        uint32_t bits = kiln_jpeg_symbol_bits(symbol);
        if (step == KILN_JPEG_STEP_END_OF_BLOCK && bits <= KILN_JPEG_COARSE_BITS) {
            out->ends[cell] = (uint16_t)ended_blocks(symbol, cell << (64 - KILN_JPEG_COARSE_BITS));
            out->bits[cell] = (int8_t)bits;
        } else if (kiln_jpeg_symbol_value_bits(symbol) > 0) {
            out->steps[cell] = (uint8_t)step;
            out->bits[cell] = (int8_t)(bits - step);
        }
    }
}

INLINE void seek(struct kiln_jpeg_ac_scan *scan, struct block_cursor *at, size_t bit, size_t place)
{
    at->used = bit % 8;
    at->used_less_place = at->used - place;
    scan->word_bit = bit - at->used;
    scan->word = kiln_jpeg_peek_at(scan->walk.upload, scan->word_bit);
}

/* Passes the blocks that a run has ended, and starts the next. This and the following functions
 * return false where the stretch ends, or the scan proves invalid. */
INLINE bool start_block(struct kiln_jpeg_ac_scan *scan, struct block_cursor *at, uint32_t block,
                        size_t bit, uint32_t run_end)
{
    uint32_t next = KILN_MIN(run_end, scan->until_block);
    for (; scan->band.refines && block < next; block++) {
        scan->index[block] = 2 * (uint32_t)bit;
        bit += (size_t)__builtin_popcountll(scan->nonzero[block] & scan->band_set);
    }
    scan->walk.mcu = next;
    if (KILN_RARELY(next == scan->until_block || bit > scan->walk.end_bit)) {
        scan->walk.bit = bit;
        scan->ended_blocks = run_end - next;
        scan->is_invalid = bit > scan->walk.end_bit;
        return false;
    }
    scan->index[next] = 2 * (uint32_t)bit + KILN_JPEG_HAS_SYMBOLS;
    *at = (struct block_cursor){0};
    seek(scan, at, bit, scan->band.first - 1);
    if (scan->band.refines)
        scan->zero_count = kiln_jpeg_list_places(
            scan->byte_places, scan->band_set & ~scan->nonzero[next], scan->zero_places);
    return true;
}

/* `ended` counts this block too, and is 0 after an invalid symbol. */
INLINE bool end_block(struct kiln_jpeg_ac_scan *scan, struct block_cursor *at, size_t bit,
                      uint32_t ended)
{
    uint32_t block = scan->walk.mcu;
    scan->nonzero[block] |= at->added;
    if (KILN_RARELY(ended == 0 || block + ended > scan->walk.end_mcu)) {
        scan->is_invalid = true;
        return false;
    }
    return start_block(scan, at, block + 1, bit, block + ended);
}

/* Anything but a quick symbol that adds a coefficient. */
INLINE bool pass_other(struct kiln_jpeg_ac_scan *scan, struct block_cursor *at, uint64_t cell)
{
    size_t place = at->used - at->used_less_place;
    size_t bit = scan->word_bit + at->used;
    size_t corrections_left = (scan->band.last - place) - (scan->zero_count - at->zeros);
    uint32_t ended = scan->quick.ends[cell];
    if (place == scan->band.last) {
        ended = 1;
    } else if (!KILN_RARELY(ended == 0)) {
        bit += (size_t)scan->quick.bits[cell];
    } else {
        uint64_t bits = kiln_jpeg_peek_at(scan->walk.upload, bit);
        uint32_t symbol = kiln_jpeg_walk_symbol(scan->table, bits);
        size_t step = kiln_jpeg_symbol_step(symbol);
        bit += kiln_jpeg_symbol_bits(symbol);
        if (at->zeros + step <= scan->zero_count) {
            at->zeros += step;
            size_t reached = scan->zero_places[at->zeros - 1];
            bool adds = kiln_jpeg_symbol_value_bits(symbol) > 0; /* or is sixteen zeros */
            at->added |= (uint64_t)adds << reached;
            seek(scan, at, bit + reached - place - step, reached);
            return true;
        }
        ended = ended_blocks(symbol, bits);
    }
    return end_block(scan, at, bit + corrections_left, ended);
}

INLINE bool pass_symbol(struct kiln_jpeg_ac_scan *scan, struct block_cursor *at)
{
    uint64_t cell = scan->word << at->used >> MAX_USED_BITS;
    size_t zeros = at->zeros + scan->quick.steps[cell];
    if (KILN_RARELY(zeros > scan->zero_count))
        return pass_other(scan, at, cell);
    size_t place = scan->zero_places[zeros - 1];
    at->zeros = zeros;
    at->added |= 1ULL << place;
    at->used_less_place += (size_t)scan->quick.bits[cell];
    at->used = at->used_less_place + place;
    if (KILN_RARELY(at->used > MAX_USED_BITS))
        seek(scan, at, scan->word_bit + at->used, place);
    return true;
}

INLINE bool start_stretch(struct kiln_jpeg_ac_scan *scan, struct block_cursor *at,
                          uint32_t until_block)
{
    const struct kiln_jpeg_walk *walk = &scan->walk;
    scan->until_block = KILN_MIN(until_block, walk->end_mcu);
    return start_block(scan, at, walk->mcu, walk->bit, walk->mcu + scan->ended_blocks);
}

static __attribute__((noinline)) void finish_stretch(struct kiln_jpeg_ac_scan *scan,
                                                     struct block_cursor at)
{
    while (pass_symbol(scan, &at))
        continue;
}

static void finish_block(struct kiln_jpeg_ac_scan *scan, struct block_cursor at)
{
    scan->until_block = scan->walk.mcu + 1;
    finish_stretch(scan, at);
}

/* A scan, and how far it may go before scans are chosen again. */
struct scan_stretch {
    struct kiln_jpeg_ac_scan *scan;
    uint32_t until_block;
};

static void walk_one(struct scan_stretch stretch)
{
    struct block_cursor at;
    if (start_stretch(stretch.scan, &at, stretch.until_block))
        finish_stretch(stretch.scan, at);
}

/* Until either comes to the end of its stretch or its restart interval. */
INLINE void interleave(struct scan_stretch a, struct scan_stretch b)
{
    struct block_cursor in_a;
    struct block_cursor in_b;
    if (!start_stretch(a.scan, &in_a, a.until_block))
        return;
    for (bool goes_on = start_stretch(b.scan, &in_b, b.until_block); goes_on;
         goes_on = pass_symbol(b.scan, &in_b)) {
        if (!pass_symbol(a.scan, &in_a)) {
            finish_block(b.scan, in_b);
            return;
        }
    }
    finish_block(a.scan, in_a);
}

#if defined(__x86_64__)
/* For its shifts, which every CPU that has them runs quickly, and which free a register. */
static __attribute__((target("bmi2,popcnt"))) void interleave_with_bmi2(struct scan_stretch a,
                                                                        struct scan_stretch b)
{
    interleave(a, b);
}
#endif

static __attribute__((noinline)) void walk_two(struct scan_stretch a, struct scan_stretch b)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("bmi2")) {
        interleave_with_bmi2(a, b);
        return;
    }
#endif
    interleave(a, b);
}

/* Without a scan if this one has ended or must wait: a refinement stays behind the earlier scans of
 * its component. */
static struct scan_stretch next_stretch(struct kiln_jpeg_ac_scan *scans, uint32_t index)
{
    struct kiln_jpeg_ac_scan *scan = &scans[index];
    const struct kiln_jpeg_walk *walk = &scan->walk;
    uint32_t until = KILN_MIN(walk->mcu + KILN_JPEG_MCUS_BETWEEN_STOPS, walk->mcu_count);
    for (uint32_t i = 0; scan->band.refines && i < index; i++)
        if (scans[i].nonzero == scan->nonzero)
            until = KILN_MIN(until, scans[i].walk.mcu);
    bool is_ready =
        walk->mcu < until && until >= KILN_MIN(walk->mcu + MIN_STRETCH_BLOCKS, walk->mcu_count);
    return (struct scan_stretch){is_ready ? scan : NULL, until};
}

static size_t bits_left(const struct kiln_jpeg_walk *walk)
{
    return walk->end_bit - walk->bit + 8 * walk->rest.size;
}

static bool is_behind(const struct kiln_jpeg_walk *a, const struct kiln_jpeg_walk *b)
{
    return (uint64_t)a->mcu * b->mcu_count < (uint64_t)b->mcu * a->mcu_count;
}

/* One scan often has nearly half of the symbols, so the longest always goes. The others take turns
 * beside it, which keeps those that it waits for ahead of it. */
static void choose(struct kiln_jpeg_ac_scan *scans, uint32_t count, struct scan_stretch *longest,
                   struct scan_stretch *partner)
{
    *longest = *partner = (struct scan_stretch){0};
    for (uint32_t i = 0; i < count; i++) {
        struct scan_stretch next = next_stretch(scans, i);
        if (next.scan &&
            (!longest->scan || bits_left(&next.scan->walk) > bits_left(&longest->scan->walk))) {
            struct scan_stretch shorter = *longest;
            *longest = next;
            next = shorter;
        }
        if (next.scan && (!partner->scan || is_behind(&next.scan->walk, &partner->scan->walk)))
            *partner = next;
    }
}

static bool go_on(struct kiln_jpeg_ac_scan *scan)
{
    return !scan->is_invalid && kiln_jpeg_walk_go_on(&scan->walk);
}

static bool has_more(struct scan_stretch stretch)
{
    return stretch.scan->walk.mcu < stretch.until_block;
}

static bool walk_stretches(struct scan_stretch longest, struct scan_stretch partner)
{
    do {
        if (partner.scan)
            walk_two(longest, partner);
        else
            walk_one(longest);
        if (!go_on(longest.scan) || (partner.scan && !go_on(partner.scan)))
            return false;
    } while (has_more(longest) && (!partner.scan || has_more(partner)));
    return true;
}

bool kiln_jpeg_walk_ac(struct kiln_jpeg_ac_scan *scans, uint32_t count)
{
    for (struct kiln_jpeg_ac_scan *scan = scans; scan < scans + count; scan++) {
        quick_code_build(scan->table, &scan->quick);
        scan->band_set = (UINT64_MAX << scan->band.first) & (UINT64_MAX >> (63 - scan->band.last));
        scan->zero_count =
            kiln_jpeg_list_places(scan->byte_places, scan->band_set, scan->zero_places);
    }
    for (;;) {
        struct scan_stretch longest;
        struct scan_stretch partner;
        choose(scans, count, &longest, &partner);
        if (!longest.scan) /* the first scan that has not ended is always ready */
            return true;
        if (!walk_stretches(longest, partner))
            return false;
    }
}
