/* Reads the bits of a scan, and Huffman symbols from them, without a branch for each. */
#ifndef KILN_CORE_CODECS_JPEG_CPU_BITS_H
#define KILN_CORE_CODECS_JPEG_CPU_BITS_H

#include <endian.h>

#include "core/codecs/common.h"

enum {
    /* Ten blocks of 64 codes and values of under four bytes, and the word that a peek loads. */
    KILN_JPEG_MAX_MCU_BYTES = 10 * 64 * 4 + 8,
    KILN_JPEG_WINDOW_BYTES = 16384,
    KILN_JPEG_LOOKUP_BITS = 11,
    KILN_JPEG_PEEK_BITS = 57,
};

/* The next part of a scan, less the zero that follows each 0xFF. An MCU's worth of stale bytes
 * follows, so a reader need check for the end only after each MCU. */
struct kiln_jpeg_window {
    size_t position_bits;
    size_t size;
    bool at_marker; /* or at the end of the file */
    uint8_t bytes[KILN_JPEG_WINDOW_BYTES + KILN_JPEG_MAX_MCU_BYTES];
};

/* Drops what has been read, and moves as much of *source in as fits and precedes a marker. */
void kiln_jpeg_window_fill(struct kiln_jpeg_window *window, struct kiln_span *source);

/* The top KILN_JPEG_PEEK_BITS are valid. */
static inline uint64_t kiln_jpeg_peek_at(const uint8_t *bytes, size_t position_bits)
{
    uint64_t word;
    memcpy(&word, bytes + position_bits / 8, sizeof word);
    return be64toh(word) << position_bits % 8;
}

static inline uint64_t kiln_jpeg_peek(const struct kiln_jpeg_window *window, size_t position_bits)
{
    return kiln_jpeg_peek_at(window->bytes, position_bits);
}

/* `count` may be 0, but not 64. */
static inline uint64_t kiln_jpeg_top_bits(uint64_t bits, uint32_t count)
{
    return bits >> 1 >> (63 - count);
}

/* A code, and the first bit after it, which is the sign of its value. */
struct kiln_jpeg_symbol {
    uint8_t bits;   /* of the code and the value */
    uint8_t zeros;  /* that precede the value, or one of the following */
    int16_t offset; /* from all those bits, read as a number, to the value */
};

enum {
    KILN_JPEG_END_OF_BLOCK = 64, /* its value is the number of blocks that it ends */
    KILN_JPEG_INVALID = 65,
};

/* A table that libjpeg has accepted, and what its symbols may mean in one scan. */
struct kiln_jpeg_code_spec {
    const uint8_t *counts; /* of the codes of 1 to 16 bits */
    const uint8_t *bytes;  /* the symbol of each code */
    bool is_ac;
    bool has_runs; /* a symbol may end several blocks (EOBRUN) */
    uint32_t max_value_bits;
};

struct kiln_jpeg_code {
    struct kiln_jpeg_symbol lookup[1 << KILN_JPEG_LOOKUP_BITS]; /* `bits` is 0 for longer codes */
    struct kiln_jpeg_code_spec spec;
};

void kiln_jpeg_code_build(struct kiln_jpeg_code_spec spec, struct kiln_jpeg_code *code);

struct kiln_jpeg_symbol kiln_jpeg_long_symbol(const struct kiln_jpeg_code_spec *spec,
                                              uint64_t bits);

/* The top 17 of `bits` must be valid. */
static inline struct kiln_jpeg_symbol kiln_jpeg_symbol_at(const struct kiln_jpeg_code *code,
                                                          uint64_t bits)
{
    struct kiln_jpeg_symbol symbol = code->lookup[bits >> (64 - KILN_JPEG_LOOKUP_BITS)];
    return __builtin_expect(symbol.bits > 0, true) ? symbol
                                                   : kiln_jpeg_long_symbol(&code->spec, bits);
}

/* The value of the symbol at the top of `bits`. */
static inline int16_t kiln_jpeg_value(struct kiln_jpeg_symbol symbol, uint64_t bits)
{
    return (int16_t)((bits >> (64 - symbol.bits)) + (uint64_t)symbol.offset);
}

#endif
