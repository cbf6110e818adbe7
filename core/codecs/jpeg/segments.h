/* The segments of a plainly valid JPEG: 8 bits, Huffman coded, grey or YCbCr. These functions
 * return false for any other file, and for anything that libjpeg might refuse, warn of or guess at.
 * All spans point into the file. */
#ifndef KILN_CORE_CODECS_JPEG_SEGMENTS_H
#define KILN_CORE_CODECS_JPEG_SEGMENTS_H

#include "core/base/bytes.h"
#include "kernels/common/types.h"

#define KILN_JPEG_TABLE_IDS 4
#define KILN_JPEG_MAX_MCU_BLOCKS 10

struct kiln_jpeg_component {
    uint32_t id;
    uint32_t mcu_columns; /* of blocks */
    uint32_t mcu_rows;
    struct kiln_span quantisers; /* in zigzag order: 64 bytes, or 64 big-endian pairs */
};

struct kiln_jpeg_picture {
    uint32_t width;
    uint32_t height;
    uint32_t component_count; /* 1 or 3 */
    struct kiln_jpeg_component components[3];
    bool half_width; /* of chroma */
    bool half_height;
    uint32_t mcus_across;
    uint32_t mcu_count;
    uint32_t mcu_blocks;
};

/* What the file has defined, up to the header of the current scan. */
struct kiln_jpeg_segments {
    struct kiln_span frame;
    bool is_progressive;
    bool adobe_not_ycc;
    struct kiln_span quantisers[KILN_JPEG_TABLE_IDS];
    struct kiln_span huffman[2][KILN_JPEG_TABLE_IDS];
    uint32_t restart_mcus; /* or 0 */
    uint32_t scan_count;
    /* A count of components, an id and two table ids for each, and then Ss, Se, and Ah with Al. */
    struct kiln_span scan_header;
    struct kiln_span rest; /* from the scan's data to the end of the file */
};

/* Reads up to the first scan's data. */
bool kiln_jpeg_segments_open(struct kiln_span file, struct kiln_jpeg_segments *segments,
                             struct kiln_jpeg_picture *picture);

/* Once the caller has moved `rest` past the current scan's data. */
bool kiln_jpeg_segments_next_scan(struct kiln_jpeg_segments *segments);

/* The Huffman table of the scan's component at `index`: 16 counts, then as many symbols as they add
 * up to. Empty if the file has not defined it. */
struct kiln_span kiln_jpeg_segments_table(const struct kiln_jpeg_segments *segments, uint32_t index,
                                          bool is_ac);

/* Of a component's samples. */
struct kiln_shape kiln_jpeg_plane_shape(const struct kiln_jpeg_picture *picture,
                                        uint32_t component);

/* Without those that only pad an MCU. */
uint32_t kiln_jpeg_plane_blocks(const struct kiln_jpeg_picture *picture, uint32_t component);

#endif
