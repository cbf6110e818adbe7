#include "core/codecs/jpeg/decode_tables.h"

#include <string.h>

#include "core/codecs/jpeg/syntax.h"

#define CODE_SPACE (1U << KILN_JPEG_MAX_CODE_BITS)
#define MAX_DC_VALUE_BITS 11
#define MAX_AC_VALUE_BITS 10

/* What a table's symbols may mean. */
struct symbol_rules {
    bool is_ac;
    bool has_runs; /* a symbol may end several blocks, and its value bits then say how many */
    uint32_t max_value_bits;
};

static const struct symbol_rules dc_rules = {.max_value_bits = MAX_DC_VALUE_BITS};
static const struct symbol_rules ac_rules = {.is_ac = true, .max_value_bits = MAX_AC_VALUE_BITS};

/* A table may hold symbols that mean nothing in its scan, which goes to the CPU if it uses one. */
static uint32_t symbol_make(uint32_t byte, uint32_t code_bits, struct symbol_rules rules)
{
    uint32_t zeros = byte >> 4;
    uint32_t value_bits = byte & 15;
    if (value_bits > rules.max_value_bits)
        return KILN_JPEG_SYMBOL_INVALID;
    if (!rules.is_ac || value_bits > 0 || byte == KILN_JPEG_SIXTEEN_ZEROS)
        return KILN_JPEG_SYMBOL(code_bits, value_bits, zeros + 1);
    return zeros == 0 || rules.has_runs
               ? KILN_JPEG_SYMBOL(code_bits, zeros, KILN_JPEG_STEP_END_OF_BLOCK)
               : KILN_JPEG_SYMBOL_INVALID;
}

/* Gives the symbol to the 16-bit values from `first` up to `end`. Call in ascending order. */
static void lookup_fill(uint16_t *lookup, uint32_t first, uint32_t end, uint32_t symbol)
{
    uint32_t cell = kiln_jpeg_lookup_cell(first);
    uint32_t last_cell = kiln_jpeg_lookup_cell(end - 1);
    if (first > 0 && cell == kiln_jpeg_lookup_cell(first - 1))
        lookup[cell++] = KILN_JPEG_SYMBOL_UNLISTED;
    for (size_t i = cell; i <= last_cell; i++)
        lookup[i] = (uint16_t)symbol;
}

static bool table_build(struct kiln_span table, struct symbol_rules rules,
                        struct kiln_jpeg_huffman *out)
{
    const uint8_t *symbols = table.data + KILN_JPEG_MAX_CODE_BITS;
    uint32_t code = 0; /* left-aligned */
    uint32_t count = 0;
    for (uint32_t bits = 1; bits <= KILN_JPEG_MAX_CODE_BITS; bits++) {
        for (uint32_t i = 0; i < table.data[bits - 1]; i++, count++) {
            uint32_t next = code + (CODE_SPACE >> bits);
            /* No code may be all ones, which pad the end of an interval. */
            if (next >= CODE_SPACE || (!rules.is_ac && symbols[count] > 15))
                return false;
            uint32_t symbol = symbol_make(symbols[count], bits, rules);
            lookup_fill(out->lookup, code, next, symbol);
            out->codes[count] = code << 16 | symbol;
            code = next;
        }
    }
    lookup_fill(out->lookup, code, CODE_SPACE, KILN_JPEG_SYMBOL_INVALID);
    for (; count < KILN_JPEG_LISTED_CODES; count++)
        out->codes[count] = code << 16 | KILN_JPEG_SYMBOL_INVALID;
    return true;
}

/* `cells` stand for all values of the `free_bits` that follow `run`, some symbols joined into one.
 * Gives them every longer run whose codes lie within those bits. */
/* NOLINTNEXTLINE(misc-no-recursion): each level uses at least two of ten bits */
static void leaps_fill(uint16_t *cells, uint32_t free_bits, uint32_t run, const uint32_t *codes)
{
    for (const uint32_t *code = codes; (*code & 0xffffU) != KILN_JPEG_SYMBOL_INVALID; code++) {
        uint32_t symbol = *code & 0xffffU;
        uint32_t bits = kiln_jpeg_symbol_bits(symbol);
        uint32_t code_bits = bits - kiln_jpeg_symbol_value_bits(symbol);
        if (code_bits > free_bits || code[1] >> 16 > KILN_JPEG_FINE_START)
            return;
        uint32_t step = KILN_MIN(kiln_jpeg_symbol_step(run) + kiln_jpeg_symbol_step(symbol),
                                 KILN_JPEG_STEP_END_OF_BLOCK);
        uint32_t longer = KILN_JPEG_SYMBOL(kiln_jpeg_symbol_bits(run) + bits, 0U, step);
        bool goes_on = bits < free_bits && step <= KILN_JPEG_LEAP_STEP;

        /* What follows a symbol does not depend on its value, so one value's cells serve for all.
         */
        uint16_t *first = cells + (*code >> (32 - free_bits));
        size_t count = (size_t)1 << (free_bits - code_bits);
        size_t filled = goes_on ? (size_t)1 << (free_bits - bits) : count;
        for (size_t i = 0; i < filled; i++)
            first[i] = (uint16_t)longer;
        if (goes_on)
            leaps_fill(first, free_bits - bits, longer, codes);
        for (; filled < count; filled *= 2)
            memcpy(first + filled, first, filled * sizeof *first);
    }
}

bool kiln_jpeg_huffman_build(struct kiln_span dc_table, struct kiln_span ac_table,
                             struct kiln_jpeg_huffman out[KILN_JPEG_TABLES_PER_PAIR])
{
    if (!table_build(dc_table, dc_rules, &out[KILN_JPEG_TABLE_DC]) ||
        !table_build(ac_table, ac_rules, &out[KILN_JPEG_TABLE_AC]))
        return false;
    struct kiln_jpeg_huffman *leaps = &out[KILN_JPEG_TABLE_LEAPS];
    *leaps = out[KILN_JPEG_TABLE_AC];
    leaps_fill(leaps->lookup, KILN_JPEG_MAX_CODE_BITS - KILN_JPEG_COARSE_SHIFT, 0, leaps->codes);
    return true;
}

bool kiln_jpeg_dc_huffman_build(struct kiln_span table, struct kiln_jpeg_huffman *out)
{
    return table_build(table, dc_rules, out);
}

bool kiln_jpeg_band_huffman_build(struct kiln_span table, uint32_t max_value_bits,
                                  struct kiln_jpeg_huffman *out)
{
    struct symbol_rules rules = {.is_ac = true,
                                 .has_runs = true,
                                 .max_value_bits = KILN_MIN(max_value_bits, MAX_AC_VALUE_BITS)};
    return table_build(table, rules, out);
}

uint32_t kiln_jpeg_zero_symbol_bits(struct kiln_span table)
{
    const uint8_t *symbol = table.data + KILN_JPEG_MAX_CODE_BITS;
    for (uint32_t bits = 1; bits <= KILN_JPEG_MAX_CODE_BITS; bits++)
        for (uint32_t i = 0; i < table.data[bits - 1]; i++)
            if (*symbol++ == 0)
                return bits;
    return 0;
}

bool kiln_jpeg_dequantise_build(struct kiln_span quantisers, uint32_t out[KILN_JPEG_COEFFICIENTS])
{
    const uint8_t *next = quantisers.data;
    bool wide = quantisers.size > KILN_JPEG_COEFFICIENTS;
    for (uint32_t place = 0; place < KILN_JPEG_COEFFICIENTS; place++) {
        uint32_t quantiser = *next++;
        if (wide)
            quantiser = quantiser << 8 | *next++;
        if (quantiser == 0)
            return false;
        out[place] = quantiser << 8 | kiln_jpeg_natural_of_zigzag[place];
    }
    return true;
}
