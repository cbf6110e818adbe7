/* The serial part of decoding a progression: each scan is walked from its first symbol to its last.
 * That gives a DC scan's values, but of an AC scan only where each block starts.
 *
 * Every function returns false if it is stopped, or if the scan is not plainly valid. */
#ifndef KILN_CORE_CODECS_JPEG_PROGRESSIVE_WALK_H
#define KILN_CORE_CODECS_JPEG_PROGRESSIVE_WALK_H

#include "core/codecs/jpeg/cpu_bits.h"
#include "core/codecs/jpeg/progression.h"
#include "kernels/jpeg_progressive/layout.h"

#define KILN_JPEG_MCUS_BETWEEN_STOPS 2048U
#define KILN_JPEG_COARSE_BITS (16 - KILN_JPEG_COARSE_SHIFT)

#define KILN_RARELY(condition) __builtin_expect(!!(condition), false)

/* A place in a scan. Each restart interval is copied to the upload as the walk comes to it. */
struct kiln_jpeg_walk {
    uint8_t *upload;
    size_t bit;
    size_t end_bit;   /* of the interval. A walker checks it after each MCU */
    uint32_t mcu;     /* in a scan of one component, that is a block */
    uint32_t end_mcu; /* of the interval */
    uint32_t mcu_count;
    uint32_t interval_mcus;
    struct kiln_span rest; /* of the scan's data in the file */
    const struct kiln_stop *stop;
};

/* `upload` has room for the scan's data at the offset, and KILN_JPEG_SCAN_PADDING_BYTES after that
 * must be readable. */
bool kiln_jpeg_walk_start(struct kiln_jpeg_walk *walk, const struct kiln_jpeg_picture *picture,
                          const struct kiln_jpeg_progression_scan *scan, uint8_t *upload,
                          size_t offset_bytes, const struct kiln_stop *stop);

/* After each stretch of a walk. At the end of an interval, checks that and enters the next. */
bool kiln_jpeg_walk_go_on(struct kiln_jpeg_walk *walk);

/* Only the top 16 of `bits` must be valid. */
static inline uint32_t kiln_jpeg_walk_symbol(const struct kiln_jpeg_huffman *table, uint64_t bits)
{
    uint64_t cell = bits >> (64 - KILN_JPEG_COARSE_BITS);
    uint32_t symbol = table->lookup[cell];
    if (KILN_RARELY(cell >= KILN_JPEG_COARSE_CELLS || symbol == KILN_JPEG_SYMBOL_UNLISTED))
        return kiln_jpeg_symbol_find(table, (uint32_t)(bits >> 32));
    return symbol;
}

#endif
