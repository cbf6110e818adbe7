/* The serial part of decoding a progression: each scan is walked from its first symbol to its last.
 * That gives a DC scan's values, but of an AC scan only where each block starts. */
#ifndef KILN_CORE_CODECS_JPEG_PROGRESSIVE_WALK_H
#define KILN_CORE_CODECS_JPEG_PROGRESSIVE_WALK_H

#include "core/codecs/jpeg/places.h"
#include "core/codecs/jpeg/progression.h"
#include "kernels/jpeg_progressive/layout.h"

/* A place in one restart interval. KILN_JPEG_SCAN_PADDING_BYTES after its end must be readable. */
struct kiln_jpeg_walk {
    const uint8_t *upload;
    size_t bit;
    size_t end_bit;
    uint32_t mcu; /* in a scan of one component, that is a block */
    uint32_t end_mcu;
    int32_t last_dc[KILN_JPEG_COMPONENTS];
};

struct kiln_jpeg_dc_scan {
    const struct kiln_jpeg_picture *picture;
    const struct kiln_jpeg_progression_scan *scan;
    const struct kiln_jpeg_huffman *tables; /* of each of the scan's components */
    int16_t *values;                        /* as the upload holds them */
};

#define KILN_JPEG_QUICK_BITS (16 - KILN_JPEG_COARSE_SHIFT)

/* The usual symbols of an AC scan, by its next bits. A quick symbol adds a coefficient and has its
 * code within those bits, or ends blocks and lies wholly within them. */
struct kiln_jpeg_quick_code {
    uint8_t steps[1 << KILN_JPEG_QUICK_BITS]; /* past the block, unless it adds a coefficient */
    int8_t bits[1 << KILN_JPEG_QUICK_BITS];   /* less the step, if it adds one in a refinement */
    uint16_t ends[1 << KILN_JPEG_QUICK_BITS]; /* so many blocks, or 0 */
};

void kiln_jpeg_quick_code_build(const struct kiln_jpeg_huffman *table, bool refines,
                                struct kiln_jpeg_quick_code *out);

struct kiln_jpeg_ac_scan {
    struct kiln_jpeg_band band;
    const struct kiln_jpeg_huffman *table;
    const struct kiln_jpeg_quick_code *quick;
    const struct kiln_jpeg_byte_places *byte_places;
    uint64_t *nonzero; /* a set for each block, which the scan adds to */
    uint32_t *index;   /* starts as zeros */
};

/* Both walk at least to `until_mcu`, which is at most `end_mcu`. They return false at an invalid
 * symbol or value, at a run past the band or the interval, or if the interval's bits run out. */
bool kiln_jpeg_walk_dc(struct kiln_jpeg_walk *walk, const struct kiln_jpeg_dc_scan *dc,
                       uint32_t until_mcu);
bool kiln_jpeg_walk_ac(struct kiln_jpeg_walk *walk, const struct kiln_jpeg_ac_scan *ac,
                       uint32_t until_mcu);

#endif
