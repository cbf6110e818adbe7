/* Indexes the blocks of a progression's AC scans. */
#ifndef KILN_CORE_CODECS_JPEG_PROGRESSIVE_AC_H
#define KILN_CORE_CODECS_JPEG_PROGRESSIVE_AC_H

#include "core/codecs/jpeg/places.h"
#include "core/codecs/jpeg/progressive_walk.h"

/* The usual symbols of a scan, by its next bits. A quick symbol adds a coefficient and has its code
 * within those bits, or ends blocks and lies wholly within them. */
struct kiln_jpeg_quick_code {
    uint8_t steps[1 << KILN_JPEG_COARSE_BITS]; /* past the block, unless it adds a coefficient */
    int8_t bits[1 << KILN_JPEG_COARSE_BITS];   /* less the step, if it adds one */
    uint16_t ends[1 << KILN_JPEG_COARSE_BITS]; /* so many blocks, or 0 */
};

struct kiln_jpeg_ac_scan {
    struct kiln_jpeg_walk walk; /* started */
    struct kiln_jpeg_band band;
    const struct kiln_jpeg_huffman *table;
    const struct kiln_jpeg_byte_places *byte_places;
    uint64_t *nonzero; /* a set for each block, which the scans of a component share */
    uint32_t *index;

    /* The rest starts as zeros, as do the sets and the index, and is the walker's. */
    uint64_t band_set;
    uint32_t until_block;  /* where this stretch of the walk ends */
    uint32_t ended_blocks; /* left in a run */
    bool is_invalid;
    size_t word_bit;
    uint64_t word; /* of the scan, from `word_bit` on */
    size_t zero_count;
    uint8_t zero_places[KILN_JPEG_LISTED_PLACES]; /* in the band of the current block */
    struct kiln_jpeg_quick_code quick;
};

/* Takes all of a file's AC scans, which are in its order, to their ends. */
bool kiln_jpeg_walk_ac(struct kiln_jpeg_ac_scan *scans, uint32_t count);

#endif
