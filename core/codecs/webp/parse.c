#include "core/codecs/webp/parse.h"

#include "core/codecs/vp8_rebuild.h"
#include "core/codecs/webp/graphs.h"
#include "core/codecs/webp/parse_header.h"

/* The reader stays in registers only if all that uses it is inlined. */
#define INLINED static inline __attribute__((always_inline))

enum {
    MAX_COLUMNS = 1024,
    MACROBLOCK_LEVELS = 16 * KILN_VP8_BLOCKS,
    MAX_Y2_SUM = INT16_MAX,
    MAX_PIXEL_SUM = KILN_VP8_MAX_BLOCK_SUM - (MAX_Y2_SUM + 1) / 8,

    /* Parsing seldom grows a frame less, so one that would then not fit is not tried. */
    LEAST_GROWTH = 4,
};

/* What a macroblock's neighbour below, or to the right, needs of it. */
struct vp8_border {
    uint8_t modes[4];
    uint8_t has_levels[9]; /* four of luma, two of U, two of V, and Y2 */
};

struct vp8_parser {
    struct kiln_vp8_header header;
    struct kiln_vp8_graphs graphs;
    uint32_t max_sums[KILN_VP8_SEGMENTS][KILN_VP8_BLOCK_TYPES]; /* of a block's stored levels */
    uint32_t columns;
    uint16_t *levels;
    size_t level_count, level_room;
    struct vp8_border above[MAX_COLUMNS];
    bool is_skipped[MAX_COLUMNS];
};

/* The state of a row's levels. */
struct vp8_cursor {
    struct kiln_vp8_reader reader;
    uint16_t *levels;
    bool is_excessive;
};

INLINED uint32_t follow(struct kiln_vp8_reader *reader, const struct kiln_vp8_node *nodes,
                        uint32_t edge)
{
    const struct kiln_vp8_node *node = &nodes[edge >> KILN_VP8_EDGE_NODE_SHIFT];
    return kiln_vp8_choose(reader, edge & 255, node->edges[0], node->edges[1]);
}

INLINED uint8_t read_mode(struct kiln_vp8_reader *reader, const struct kiln_vp8_mode_graph *graph)
{
    uint32_t edge = graph->entry;
    do
        edge = follow(reader, graph->nodes, edge);
    while (!(edge & KILN_VP8_EDGE_ENDS));
    return (uint8_t)(edge >> KILN_VP8_EDGE_NODE_SHIFT);
}

INLINED void read_block_modes(struct kiln_vp8_reader *reader, const struct kiln_vp8_graphs *graphs,
                              uint8_t *above, uint8_t *left, uint8_t *modes)
{
    for (size_t y = 0; y < 4; y++) {
        uint8_t mode = left[y];
        for (size_t x = 0; x < 4; x++) {
            mode = read_mode(reader, &graphs->block_modes[above[x]][mode]);
            modes[4 * y + x] = above[x] = mode;
        }
        left[y] = mode;
    }
}

INLINED void read_row_modes(struct vp8_parser *parser, struct kiln_vp8_macroblock *row)
{
    const struct kiln_vp8_header *header = &parser->header;
    struct kiln_vp8_reader reader = header->modes;
    uint8_t left[4] = {KILN_VP8_DC};
    for (uint32_t x = 0; x < parser->columns; x++) {
        struct kiln_vp8_macroblock *own = &row[x];
        *own = (struct kiln_vp8_macroblock){0};
        if (header->has_segment_map) {
            uint32_t high = kiln_vp8_decide(&reader, header->segment_probabilities[0]);
            uint32_t low = kiln_vp8_decide(&reader, header->segment_probabilities[1 + high]);
            own->segment = (uint8_t)(2 * high + low);
        }
        parser->is_skipped[x] =
            header->has_skips && kiln_vp8_decide(&reader, header->skip_probability);
        own->luma_mode = read_mode(&reader, &parser->graphs.luma_modes);
        uint8_t *above = parser->above[x].modes;
        if (own->luma_mode == KILN_VP8_SPLIT) {
            read_block_modes(&reader, &parser->graphs, above, left, own->block_modes);
        } else {
            memset(above, own->luma_mode, sizeof left);
            memset(left, own->luma_mode, sizeof left);
        }
        own->chroma_mode = read_mode(&reader, &parser->graphs.chroma_modes);
    }
    parser->header.modes = reader;
}

/* Gives the place where the block ends, or 0 if it is empty. */
INLINED uint32_t read_block(struct vp8_cursor *cursor, const struct kiln_vp8_level_graph *graph,
                            uint32_t context, uint32_t max_sum)
{
    uint32_t edge = follow(&cursor->reader, graph->nodes, graph->entries[context]);
    if (edge & KILN_VP8_EDGE_ENDS)
        return 0;
    uint16_t *levels = cursor->levels;
    memset(levels, 0, 16 * sizeof *levels);
    uint32_t sum = 0;
    do {
        uint32_t place = (edge >> KILN_VP8_EDGE_NODE_SHIFT) / KILN_VP8_PLACE_NODES;
        edge = follow(&cursor->reader, graph->nodes, edge);
        uint32_t gain = edge >> KILN_VP8_EDGE_GAIN_SHIFT & KILN_VP8_EDGE_GAIN_MASK;
        levels[place] = (uint16_t)(levels[place] + gain);
        sum += gain;
    } while (!(edge & KILN_VP8_EDGE_ENDS));
    uint32_t end = (edge >> KILN_VP8_EDGE_NODE_SHIFT) / KILN_VP8_PLACE_NODES;
    cursor->is_excessive |= sum > max_sum;
    cursor->levels += end;
    return end;
}

/* The blocks of one plane, `side` each way. */
INLINED void read_blocks(struct vp8_cursor *cursor, const struct kiln_vp8_level_graph *graph,
                         uint32_t max_sum, size_t side, uint8_t *above, uint8_t *left,
                         uint8_t *ends)
{
    for (size_t y = 0; y < side; y++) {
        uint8_t has_levels = left[y];
        for (size_t x = 0; x < side; x++) {
            uint32_t end = read_block(cursor, graph, above[x] + has_levels, max_sum);
            ends[side * y + x] = (uint8_t)end;
            above[x] = has_levels = end > 0;
        }
        left[y] = has_levels;
    }
}

INLINED void read_macroblock(const struct vp8_parser *parser, struct vp8_cursor *cursor,
                             uint8_t *above, uint8_t *left, struct kiln_vp8_macroblock *own)
{
    const struct kiln_vp8_level_graph *graphs = parser->graphs.levels;
    const uint32_t *max_sums = parser->max_sums[own->segment];
    uint32_t luma = KILN_VP8_SPLIT_LUMA;
    if (own->luma_mode != KILN_VP8_SPLIT) {
        luma = KILN_VP8_LUMA_AC;
        read_blocks(cursor, &graphs[KILN_VP8_Y2], max_sums[KILN_VP8_Y2], 1, above + 8, left + 8,
                    &own->ends[KILN_VP8_Y2_BLOCK]);
    }
    read_blocks(cursor, &graphs[luma], max_sums[luma], 4, above, left, own->ends);
    for (size_t at = 4; at < 8; at += 2)
        read_blocks(cursor, &graphs[KILN_VP8_CHROMA], max_sums[KILN_VP8_CHROMA], 2, above + at,
                    left + at, &own->ends[8 + 2 * at]);
}

INLINED bool read_row_levels(struct vp8_parser *parser, struct kiln_vp8_reader *reader,
                             struct kiln_vp8_macroblock *row)
{
    struct vp8_cursor cursor = {*reader, parser->levels + parser->level_count};
    uint8_t left[9] = {0};
    for (uint32_t x = 0; x < parser->columns; x++) {
        size_t count = (size_t)(cursor.levels - parser->levels);
        if (count + MACROBLOCK_LEVELS > parser->level_room)
            return false;
        row[x].first_level = (uint32_t)count;
        uint8_t *above = parser->above[x].has_levels;
        if (parser->is_skipped[x]) {
            size_t cleared = row[x].luma_mode == KILN_VP8_SPLIT ? 8 : 9;
            memset(above, 0, cleared);
            memset(left, 0, cleared);
        } else {
            read_macroblock(parser, &cursor, above, left, &row[x]);
        }
    }
    *reader = cursor.reader;
    parser->level_count = (size_t)(cursor.levels - parser->levels);
    return !cursor.is_excessive && !kiln_vp8_has_overrun(reader);
}

INLINED bool read_each_row(struct vp8_parser *parser, struct kiln_vp8_macroblock *row,
                           uint32_t rows)
{
    struct kiln_vp8_header *header = &parser->header;
    for (uint32_t y = 0; y < rows; y++, row += parser->columns) {
        read_row_modes(parser, row);
        if (kiln_vp8_has_overrun(&header->modes) ||
            !read_row_levels(parser, &header->levels[y % header->partitions], row))
            return false;
    }
    return true;
}

#if defined(__x86_64__)
/* Every decision waits for a count of zeros and a shift. A CPU that has BMI2 has LZCNT too. */
static __attribute__((target("bmi2,lzcnt"))) bool
read_rows_with_bmi2(struct vp8_parser *parser, struct kiln_vp8_macroblock *first, uint32_t rows)
{
    return read_each_row(parser, first, rows);
}
#endif

static bool read_rows(struct vp8_parser *parser, struct kiln_vp8_macroblock *first, uint32_t rows)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("bmi2"))
        return read_rows_with_bmi2(parser, first, rows);
#endif
    return read_each_row(parser, first, rows);
}

static void find_max_sums(struct vp8_parser *parser)
{
    for (uint32_t segment = 0; segment < KILN_VP8_SEGMENTS; segment++) {
        for (uint32_t type = 0; type < KILN_VP8_BLOCK_TYPES; type++) {
            const uint16_t *steps = parser->header.frame.steps[segment][type];
            uint32_t sum = type == KILN_VP8_Y2 ? MAX_Y2_SUM : MAX_PIXEL_SUM;
            parser->max_sums[segment][type] = 2 * (sum / KILN_MAX(steps[0], steps[1]));
        }
    }
}

uint32_t kiln_vp8_parse(struct kiln_span frame, const struct kiln_yuv_picture *picture)
{
    struct kiln_vp8_params size = kiln_vp8_params_of(picture->shape);
    uint64_t room = kiln_shape_bytes(picture->block.shape);
    uint32_t offset = kiln_vp8_levels_offset(size.columns * size.rows);
    struct vp8_parser parser = {.columns = size.columns};
    struct kiln_vp8_header *header = &parser.header;
    if (!kiln_vp8_can_rebuild(picture->shape) || offset + LEAST_GROWTH * frame.size > room ||
        !kiln_vp8_read_header(frame, picture->shape, header))
        return 0;
    kiln_vp8_build_graphs(&header->probabilities, &parser.graphs);
    find_max_sums(&parser);
    parser.levels = (void *)(picture->block.pixels + offset);
    parser.level_room = (room - offset) / sizeof *parser.levels;

    memcpy(picture->block.pixels, &header->frame, sizeof header->frame);
    struct kiln_vp8_macroblock *row = (void *)(picture->block.pixels + sizeof header->frame);
    if (!read_rows(&parser, row, size.rows))
        return 0;
    return offset + (uint32_t)(parser.level_count * sizeof *parser.levels);
}
