#include "core/codecs/jpeg/progressive_walk.h"

#include "core/codecs/jpeg/cpu_bits.h"

#define RARELY(condition) __builtin_expect(!!(condition), false)

/* Only the top 16 of `bits` must be valid. */
static inline uint32_t symbol_at(const struct kiln_jpeg_huffman *table, uint64_t bits)
{
    uint64_t cell = bits >> (64 - KILN_JPEG_QUICK_BITS);
    uint32_t symbol = table->lookup[cell];
    if (RARELY(cell >= KILN_JPEG_COARSE_CELLS || symbol == KILN_JPEG_SYMBOL_UNLISTED))
        return kiln_jpeg_symbol_find(table, (uint32_t)(bits >> 32));
    return symbol;
}

/* Where a DC scan's blocks lie among the values. */
struct dc_layout {
    uint32_t columns; /* of the scan's MCUs */
    uint32_t slot_count;
    struct dc_slot {
        uint32_t component; /* of the scan */
        uint32_t offset;    /* in the picture's MCU */
    } slots[KILN_JPEG_MAX_MCU_BLOCKS];

    /* A scan of one component goes through its blocks row by row, so that several of its MCUs make
     * one of the picture's. */
    uint32_t across, down;
};

static struct dc_layout dc_layout_of(const struct kiln_jpeg_dc_scan *dc)
{
    const struct kiln_jpeg_picture *picture = dc->picture;
    struct dc_layout layout = {.columns = picture->mcus_across, .across = 1, .down = 1};
    uint32_t in_scan = 0;
    uint32_t offset = 0;
    for (uint32_t i = 0; in_scan < dc->scan->component_count; i++) {
        bool is_sent = dc->scan->components[in_scan] == i;
        uint32_t blocks = picture->components[i].mcu_columns * picture->components[i].mcu_rows;
        for (uint32_t n = 0; is_sent && n < blocks; n++)
            layout.slots[layout.slot_count++] = (struct dc_slot){in_scan, offset + n};
        in_scan += is_sent;
        offset += blocks;
    }
    if (dc->scan->component_count == 1) {
        uint32_t lone = dc->scan->components[0];
        layout.columns = (uint32_t)kiln_div_up(kiln_jpeg_plane_shape(picture, lone).width, 8);
        layout.slot_count = 1;
        layout.across = picture->components[lone].mcu_columns;
        layout.down = picture->components[lone].mcu_rows;
    }
    return layout;
}

static inline bool read_dc_mcu(struct kiln_jpeg_walk *walk, const struct kiln_jpeg_dc_scan *dc,
                               const struct dc_layout *layout, int16_t *values)
{
    int32_t unit = 1 << dc->scan->shift;
    size_t bit = walk->bit;
    uint64_t ahead = kiln_jpeg_peek_at(walk->upload, bit);
    for (const struct dc_slot *slot = layout->slots; slot < layout->slots + layout->slot_count;
         slot++) {
        uint32_t symbol = symbol_at(&dc->tables[slot->component], ahead);
        uint64_t bits = kiln_jpeg_peek_at(walk->upload, bit);
        ahead = bits << kiln_jpeg_symbol_bits(symbol);
        bit += kiln_jpeg_symbol_bits(symbol);
        walk->last_dc[slot->component] += kiln_jpeg_symbol_value(symbol, (uint32_t)(bits >> 32));
        int32_t value = walk->last_dc[slot->component] * unit;
        if (RARELY(symbol == KILN_JPEG_SYMBOL_INVALID || value != (int16_t)value))
            return false;
        values[slot->offset] = (int16_t)value;
    }
    walk->bit = bit;
    return true;
}

static inline void refine_dc_mcu(struct kiln_jpeg_walk *walk, const struct kiln_jpeg_dc_scan *dc,
                                 const struct dc_layout *layout, int16_t *values)
{
    uint64_t bits = kiln_jpeg_peek_at(walk->upload, walk->bit);
    for (uint32_t i = 0; i < layout->slot_count; i++, bits <<= 1) {
        int16_t *value = &values[layout->slots[i].offset];
        *value = (int16_t)(*value | (int)(bits >> 63) << dc->scan->shift);
    }
    walk->bit += layout->slot_count;
}

bool kiln_jpeg_walk_dc(struct kiln_jpeg_walk *walk, const struct kiln_jpeg_dc_scan *dc,
                       uint32_t until_mcu)
{
    const struct dc_layout layout = dc_layout_of(dc);
    while (walk->mcu < until_mcu) {
        uint32_t row = walk->mcu / layout.columns;
        uint32_t column = walk->mcu % layout.columns;
        size_t mcu =
            (size_t)(row / layout.down) * dc->picture->mcus_across + column / layout.across;
        int16_t *values = dc->values + mcu * dc->picture->mcu_blocks +
                          (size_t)(row % layout.down) * layout.across;
        uint32_t within = column % layout.across;
        for (; column < layout.columns && walk->mcu < until_mcu; column++, walk->mcu++) {
            if (dc->scan->refines)
                refine_dc_mcu(walk, dc, &layout, values + within);
            else if (!read_dc_mcu(walk, dc, &layout, values + within))
                return false;
            if (walk->bit > walk->end_bit)
                return false;
            if (++within == layout.across) {
                within = 0;
                values += dc->picture->mcu_blocks;
            }
        }
    }
    return true;
}

/* For a symbol that reaches past its band, at the top of `bits`: the number of blocks that it ends,
 * or 0 if it is invalid. */
static inline uint32_t ended_blocks(uint32_t symbol, uint64_t bits)
{
    uint32_t least = 1U << kiln_jpeg_symbol_value_bits(symbol);
    uint32_t more = (uint32_t)(bits >> (64 - kiln_jpeg_symbol_bits(symbol))) & (least - 1);
    return kiln_jpeg_symbol_step(symbol) == KILN_JPEG_STEP_END_OF_BLOCK ? least + more : 0;
}

void kiln_jpeg_quick_code_build(const struct kiln_jpeg_huffman *table, bool refines,
                                struct kiln_jpeg_quick_code *out)
{
    memset(out->steps, KILN_JPEG_STEP_END_OF_BLOCK, sizeof out->steps);
    memset(out->ends, 0, sizeof out->ends);
    for (uint64_t cell = 0; cell < KILN_JPEG_COARSE_CELLS; cell++) {
        uint32_t symbol = table->lookup[cell];
        uint32_t step = kiln_jpeg_symbol_step(symbol);
        uint32_t bits = kiln_jpeg_symbol_bits(symbol);
        if (step == KILN_JPEG_STEP_END_OF_BLOCK && bits <= KILN_JPEG_QUICK_BITS) {
            out->ends[cell] = (uint16_t)ended_blocks(symbol, cell << (64 - KILN_JPEG_QUICK_BITS));
            out->bits[cell] = (int8_t)bits;
        } else if (kiln_jpeg_symbol_value_bits(symbol) > 0) {
            out->steps[cell] = (uint8_t)step;
            out->bits[cell] = (int8_t)(bits - (refines ? step : 0));
        }
    }
}

/* A place in one block. */
struct block_cursor {
    size_t bit;
    size_t place; /* of the last coefficient that was passed */
    size_t zeros; /* that a refinement has passed */
    uint64_t nonzero;
};

/* This and the next pass quick symbols, as far as one word of the scan reaches. Nearly all the time
 * goes here. They return the number of blocks that end, or 0 if this one goes on. */
static inline uint32_t hurry_first(const uint8_t *upload, const struct kiln_jpeg_ac_scan *ac,
                                   struct block_cursor *at)
{
    size_t used = at->bit % 8;
    size_t start = at->bit - used;
    uint64_t word = kiln_jpeg_peek_at(upload, start);
    do {
        uint64_t cell = word << used >> (64 - KILN_JPEG_QUICK_BITS);
        size_t place = at->place + ac->quick->steps[cell];
        if (place > ac->band.last) {
            if (at->place == ac->band.last || RARELY(ac->quick->ends[cell] == 0))
                break;
            at->bit = start + used + (size_t)ac->quick->bits[cell];
            return ac->quick->ends[cell];
        }
        at->place = place;
        at->nonzero |= 1ULL << place;
        used += (size_t)ac->quick->bits[cell];
    } while (used <= 64 - KILN_JPEG_QUICK_BITS);
    at->bit = start + used;
    return at->place == ac->band.last;
}

/* The correction bits of the rest of the block. */
static inline size_t corrections_left(const struct kiln_jpeg_ac_scan *ac, size_t zero_count,
                                      const struct block_cursor *at)
{
    return (ac->band.last - at->place) - (zero_count - at->zeros);
}

/* A run counts only zeros, and each other coefficient that it passes has a correction bit. So a
 * symbol takes its own bits, plus the places that it passes, less the zeros among them. */
static inline uint32_t hurry_refinement(const uint8_t *upload, const struct kiln_jpeg_ac_scan *ac,
                                        const uint8_t *zero_places, size_t zero_count,
                                        struct block_cursor *at)
{
    size_t used = at->bit % 8;
    size_t start = at->bit - used;
    size_t used_less_place = used - at->place;
    uint64_t word = kiln_jpeg_peek_at(upload, start);
    do {
        uint64_t cell = word << used >> (64 - KILN_JPEG_QUICK_BITS);
        size_t zeros = at->zeros + ac->quick->steps[cell];
        if (zeros > zero_count) {
            if (at->place == ac->band.last || RARELY(ac->quick->ends[cell] == 0))
                break;
            at->bit =
                start + used + (size_t)ac->quick->bits[cell] + corrections_left(ac, zero_count, at);
            return ac->quick->ends[cell];
        }
        at->zeros = zeros;
        at->place = zero_places[zeros - 1];
        at->nonzero |= 1ULL << at->place;
        used_less_place += (size_t)ac->quick->bits[cell];
        used = used_less_place + at->place;
    } while (used <= 64 - KILN_JPEG_QUICK_BITS);
    at->bit = start + used;
    return at->place == ac->band.last;
}

/* A run of sixteen zeros fills no place. */
static inline void note_filled(struct block_cursor *at, uint32_t symbol)
{
    at->nonzero |= (uint64_t)(kiln_jpeg_symbol_value_bits(symbol) > 0) << at->place;
}

/* This and the next pass a whole block. They return the number of blocks that end with it, or 0 if
 * it is invalid. */
static inline uint32_t pass_first(const uint8_t *upload, const struct kiln_jpeg_ac_scan *ac,
                                  struct block_cursor *at)
{
    for (;;) {
        uint32_t ended = hurry_first(upload, ac, at);
        if (ended > 0)
            return ended;
        uint64_t bits = kiln_jpeg_peek_at(upload, at->bit);
        uint32_t symbol = symbol_at(ac->table, bits);
        at->bit += kiln_jpeg_symbol_bits(symbol);
        at->place += kiln_jpeg_symbol_step(symbol);
        if (at->place > ac->band.last)
            return ended_blocks(symbol, bits);
        note_filled(at, symbol);
    }
}

static inline uint32_t pass_refinement(const uint8_t *upload, const struct kiln_jpeg_ac_scan *ac,
                                       uint64_t band, struct block_cursor *at)
{
    uint8_t zero_places[KILN_JPEG_LISTED_PLACES];
    size_t zero_count = kiln_jpeg_list_places(ac->byte_places, band & ~at->nonzero, zero_places);
    for (;;) {
        uint32_t ended = hurry_refinement(upload, ac, zero_places, zero_count, at);
        if (ended > 0)
            return ended;
        uint64_t bits = kiln_jpeg_peek_at(upload, at->bit);
        uint32_t symbol = symbol_at(ac->table, bits);
        size_t step = kiln_jpeg_symbol_step(symbol);
        at->bit += kiln_jpeg_symbol_bits(symbol);
        if (at->zeros + step > zero_count) {
            at->bit += corrections_left(ac, zero_count, at);
            return ended_blocks(symbol, bits);
        }
        at->zeros += step;
        at->bit += zero_places[at->zeros - 1] - at->place - step;
        at->place = zero_places[at->zeros - 1];
        note_filled(at, symbol);
    }
}

/* Compiled once for each kind of scan. It works on copies, which can stay in registers. */
static inline __attribute__((always_inline)) bool walk_blocks(struct kiln_jpeg_walk *walk,
                                                              const struct kiln_jpeg_ac_scan ac,
                                                              uint32_t until_block, bool refines)
{
    const uint8_t *upload = walk->upload;
    uint64_t band = (UINT64_MAX << ac.band.first) & (UINT64_MAX >> (63 - ac.band.last));
    size_t bit = walk->bit;
    uint32_t block = walk->mcu;
    while (block < until_block) {
        ac.index[block] = 2 * (uint32_t)bit + KILN_JPEG_HAS_SYMBOLS;
        struct block_cursor at = {
            .bit = bit, .place = ac.band.first - 1, .nonzero = ac.nonzero[block]};
        uint32_t ended =
            refines ? pass_refinement(upload, &ac, band, &at) : pass_first(upload, &ac, &at);
        ac.nonzero[block] = at.nonzero;
        bit = at.bit;
        uint32_t next = block + ended;
        if (RARELY(ended == 0 || next > walk->end_mcu))
            return false;
        while (refines && ++block < next) {
            ac.index[block] = 2 * (uint32_t)bit;
            bit += (size_t)__builtin_popcountll(ac.nonzero[block] & band);
        }
        if (RARELY(bit > walk->end_bit))
            return false;
        block = next;
    }
    walk->bit = bit;
    walk->mcu = block;
    return true;
}

/* Each is a function of its own, as the compiler then gives its inner loop the registers. */
static __attribute__((noinline)) bool
walk_first(struct kiln_jpeg_walk *walk, const struct kiln_jpeg_ac_scan *ac, uint32_t until_block)
{
    return walk_blocks(walk, *ac, until_block, false);
}

static __attribute__((noinline)) bool walk_refinement(struct kiln_jpeg_walk *walk,
                                                      const struct kiln_jpeg_ac_scan *ac,
                                                      uint32_t until_block)
{
    return walk_blocks(walk, *ac, until_block, true);
}

bool kiln_jpeg_walk_ac(struct kiln_jpeg_walk *walk, const struct kiln_jpeg_ac_scan *ac,
                       uint32_t until_mcu)
{
    return (ac->band.refines ? walk_refinement : walk_first)(walk, ac, until_mcu);
}
