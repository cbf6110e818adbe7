/* Reading Huffman symbols on the device. Any bits at all give a symbol of 1 to 31 bits. */
#ifndef KILN_KERNELS_JPEG_DECODE_HUFFMAN_H
#define KILN_KERNELS_JPEG_DECODE_HUFFMAN_H

#include "kernels/common/gpu.h"
#include "kernels/jpeg_decode/layout.h"

/* `ahead` is loaded a word early, so that decoding does not wait for memory. */
struct reader {
    uint32_t bit;
    uint32_t high;
    uint32_t low;
    uint32_t ahead;
    KILN_GLOBAL const uint32_t *unread;
};

KILN_INLINE struct reader reader_at(KILN_GLOBAL const uint32_t *upload, uint32_t bit)
{
    struct reader reader;
    reader.bit = bit;
    reader.high = kiln_swap_bytes(upload[bit / 32]);
    reader.low = kiln_swap_bytes(upload[bit / 32 + 1]);
    reader.ahead = upload[bit / 32 + 2];
    reader.unread = upload + bit / 32 + 3;
    return reader;
}

/* The next 32 bits. */
KILN_INLINE uint32_t reader_peek(const struct reader *reader)
{
    return (uint32_t)(((uint64_t)reader->high << 32 | reader->low) << reader->bit % 32 >> 32);
}

KILN_INLINE void reader_shift_words(struct reader *reader)
{
    reader->high = reader->low;
    reader->low = kiln_swap_bytes(reader->ahead);
    reader->ahead = *reader->unread++;
}

/* Fewer than 32 bits. */
KILN_INLINE void reader_skip(struct reader *reader, uint32_t bits)
{
    uint32_t before = reader->bit;
    reader->bit += bits;
    if ((before ^ reader->bit) & 32)
        reader_shift_words(reader);
}

KILN_INLINE KILN_GLOBAL const struct kiln_jpeg_huffman *
huffman_tables(KILN_GLOBAL const uint32_t *upload)
{
    return (KILN_GLOBAL const struct kiln_jpeg_huffman *)(upload +
                                                          sizeof(struct kiln_jpeg_upload_header) /
                                                              sizeof(uint32_t));
}

/* The whole group copies; a barrier must follow. */
KILN_INLINE void lookups_load(KILN_LOCAL kiln_quad *lookups,
                              KILN_GLOBAL const struct kiln_jpeg_huffman *tables, uint32_t count)
{
#pragma unroll 4
    for (uint32_t i = get_local_id(0); i < count * KILN_JPEG_LOOKUP_QUADS; i += get_local_size(0)) {
        KILN_GLOBAL const uint16_t *lookup = tables[i / KILN_JPEG_LOOKUP_QUADS].lookup;
        lookups[i] = ((KILN_GLOBAL const kiln_quad *)lookup)[i % KILN_JPEG_LOOKUP_QUADS];
    }
}

/* May give KILN_JPEG_SYMBOL_UNLISTED. */
KILN_INLINE uint32_t symbol_look_up(KILN_LOCAL const kiln_quad *lookups, uint32_t table,
                                    uint32_t window)
{
    KILN_LOCAL const uint16_t *cells = (KILN_LOCAL const uint16_t *)lookups;
    return cells[table * KILN_JPEG_LOOKUP_CELLS + kiln_jpeg_lookup_cell(window >> 16)];
}

/* `lookups` holds the lookup tables of `tables`. */
KILN_INLINE uint32_t symbol_read(KILN_LOCAL const kiln_quad *lookups,
                                 KILN_GLOBAL const struct kiln_jpeg_huffman *tables, uint32_t table,
                                 uint32_t window)
{
    uint32_t symbol = symbol_look_up(lookups, table, window);
    if (symbol == KILN_JPEG_SYMBOL_UNLISTED)
        symbol = kiln_jpeg_symbol_search(tables[table].codes, window);
    return symbol;
}

#endif
