/* A set of a block's coefficients is a word, with a bit for each place in zigzag order. */
#ifndef KILN_CORE_CODECS_JPEG_PLACES_H
#define KILN_CORE_CODECS_JPEG_PLACES_H

#include <stdint.h>
#include <string.h>

/* Every place, and the word that is written after the last. */
#define KILN_JPEG_LISTED_PLACES (64 + 8)

struct kiln_jpeg_byte_places {
    uint64_t places[256]; /* the positions of a byte's set bits, packed one to a byte */
    uint8_t counts[256];
};

static inline void kiln_jpeg_byte_places_build(struct kiln_jpeg_byte_places *table)
{
    table->places[0] = table->counts[0] = 0;
    for (uint32_t byte = 1; byte < 256; byte++) {
        uint32_t others = byte & (byte - 1);
        table->places[byte] = table->places[others] << 8 | (uint32_t)__builtin_ctz(byte);
        table->counts[byte] = table->counts[others] + 1;
    }
}

/* Writes a set's places in order, then up to eight bytes of rubbish. Returns their count. */
static inline uint32_t kiln_jpeg_list_places(const struct kiln_jpeg_byte_places *table,
                                             uint64_t set, uint8_t places[KILN_JPEG_LISTED_PLACES])
{
    uint32_t count = 0;
    for (uint64_t i = 0; i < 8; i++, set >>= 8) {
        if (i == 4 && set == UINT32_MAX) { /* as with the zeros of most blocks */
            for (uint32_t n = 0; n < 32; n++)
                (places + count)[n] = (uint8_t)(32 + n);
            return count + 32;
        }
        uint64_t word = table->places[set & 0xFF] + i * 0x0808080808080808;
        memcpy(places + count, &word, sizeof word);
        count += table->counts[set & 0xFF];
    }
    return count;
}

#endif
