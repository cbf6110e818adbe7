/* GPU code: the Huffman coding of one block (ITU-T T.81, F.1.2). */
#ifndef KILN_KERNELS_JPEG_ENCODE_ENTROPY_H
#define KILN_KERNELS_JPEG_ENCODE_ENTROPY_H

#include "kernels/jpeg_encode/samples.h"

/* What a thread knows of its block, beside the coefficients in the tile. */
struct block_summary {
    uint64_t nonzero; /* as transform_block returns it */
    int32_t dc_difference;
    uint32_t is_chroma;
    uint32_t is_coded; /* false for the MCU before the tile, and after the scan's end */
};

enum sink_kind {
    COUNTS_SYMBOLS, /* in `table` */
    COUNTS_BITS,    /* in `pending` */
    WRITES_BITS,    /* by ORing them into a zeroed scan */
};

/* Takes a block's symbols. */
struct symbol_sink {
    enum sink_kind kind;
    KILN_LOCAL uint32_t *table; /* for each symbol, its count or else its code */
    uint32_t pending;           /* how many low bits of `bits` are still to be written */
    uint64_t bits;
    KILN_GLOBAL uint32_t *scan;
    uint64_t word;
    uint64_t word_count;
};

/* Atomic, because neighbouring blocks share words. */
KILN_INLINE void write_word(struct symbol_sink *sink, uint32_t word)
{
    if (sink->word < sink->word_count)
        atomic_or(sink->scan + sink->word, kiln_swap_bytes(word));
    sink->word++;
}

/* The symbol's code, then `size` bits of a value: 27 bits at most. */
KILN_INLINE void put_symbol(struct symbol_sink *sink, uint32_t symbol, int32_t value, uint32_t size)
{
    if (sink->kind == COUNTS_SYMBOLS) {
        atomic_add(sink->table + symbol, 1U);
        return;
    }
    uint32_t code = sink->table[symbol];
    uint32_t length = (code & 255) + size;
    sink->pending += length;
    if (sink->kind == COUNTS_BITS)
        return;
    uint32_t value_bits = (uint32_t)(value < 0 ? value - 1 : value) & ((1U << size) - 1);
    sink->bits = sink->bits << length | (code >> 8) << size | value_bits;
    if (sink->pending >= 32) {
        sink->pending -= 32;
        write_word(sink, (uint32_t)(sink->bits >> sink->pending));
    }
}

KILN_INLINE uint32_t size_of_value(int32_t value)
{
    return 32 - clz((uint32_t)abs(value));
}

KILN_INLINE uint32_t leading_zeros(uint64_t bits)
{
    uint32_t high = (uint32_t)(bits >> 32);
    return high != 0 ? clz(high) : 32 + clz((uint32_t)bits);
}

KILN_INLINE void put_block(struct symbol_sink *sink, struct block_summary summary,
                           KILN_LOCAL const int16_t *block,
                           KILN_LOCAL const uint32_t *index_of_zigzag)
{
    if (!summary.is_coded)
        return;
    uint32_t first = summary.is_chroma * KILN_JPEG_CHROMA;
    uint32_t size = size_of_value(summary.dc_difference);
    put_symbol(sink, first + KILN_JPEG_DC + size, summary.dc_difference, size);

    uint32_t zigzag = 0;
    for (uint64_t left = summary.nonzero; left != 0;) {
        uint32_t run = leading_zeros(left);
        left <<= run + 1;
        zigzag += run + 1;
        for (; run >= 16; run -= 16)
            put_symbol(sink, first + KILN_JPEG_ZERO_RUN, 0, 0);
        int32_t value = block[index_of_zigzag[zigzag] * TILE_SLOTS];
        size = size_of_value(value);
        put_symbol(sink, first + 16 * size + run, value, size);
    }
    if (zigzag != 63)
        put_symbol(sink, first + KILN_JPEG_END_OF_BLOCK, 0, 0);
}

KILN_INLINE struct symbol_sink start_counting(enum sink_kind kind, KILN_LOCAL uint32_t *table)
{
    struct symbol_sink sink = {kind, table, 0, 0, 0, 0, 0};
    return sink;
}

/* A sink whose first bit goes to `offset_bits` in the scan. */
KILN_INLINE struct symbol_sink start_writing(KILN_LOCAL uint32_t *codes, KILN_GLOBAL uint32_t *scan,
                                             uint64_t word_count, uint64_t offset_bits)
{
    struct symbol_sink sink = {WRITES_BITS,      codes,     (uint32_t)offset_bits % 32, 0, scan,
                               offset_bits / 32, word_count};
    return sink;
}

KILN_INLINE void finish_writing(struct symbol_sink *sink)
{
    if (sink->pending != 0)
        write_word(sink, (uint32_t)sink->bits << (32 - sink->pending));
}

#endif
