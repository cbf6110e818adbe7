/* The inside of a census. */
#ifndef KILN_CORE_CODECS_PALETTE_CENSUS_H
#define KILN_CORE_CODECS_PALETTE_CENSUS_H

#include "core/codecs/palette/palette.h"

enum {
    KILN_CENSUS_BINS = 16384,
    KILN_CENSUS_SLOT_BITS = 15,
    KILN_FULL_EXPOSURE = 256,
};

struct kiln_census_bin {
    uint32_t key;
    uint64_t pixels;
    uint64_t
        exposure; /* how well its pixels show an error: KILN_FULL_EXPOSURE each in a flat area */
    uint64_t sums[4]; /* of their channels */
};

/* Each colour has a bin of its own until they run out. Then bins merge, by ignoring low bits. */
struct kiln_census {
    uint32_t ignored_bits;
    uint32_t bin_count;
    uint16_t slots[1 << KILN_CENSUS_SLOT_BITS]; /* a hash table of each bin's number, from 1 */
    struct kiln_census_bin bins[KILN_CENSUS_BINS];
};

/* The mean of its pixels. */
uint32_t kiln_census_bin_color(const struct kiln_census_bin *bin);

#endif
