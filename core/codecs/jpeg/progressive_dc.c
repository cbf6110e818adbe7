#include "core/codecs/jpeg/progressive_dc.h"

#include "core/codecs/jpeg/decode_tables.h"

struct dc_scan {
    const struct kiln_jpeg_picture *picture;
    const struct kiln_jpeg_progression_scan *scan;
    int16_t *values;
    struct kiln_jpeg_huffman tables[KILN_JPEG_COMPONENTS]; /* of each of the scan's components */
    int32_t last[KILN_JPEG_COMPONENTS];
};

/* Where a DC scan's blocks lie among the values. */
struct dc_layout {
    uint32_t columns; /* of the scan's MCUs */
    uint32_t slot_count;
    struct dc_slot {
        uint32_t component; /* of the scan */
        uint32_t offset;    /* in the picture's MCU */
    } slots[KILN_JPEG_MAX_MCU_BLOCKS];

    /* A scan of one component goes through its blocks row by row, so that several of its MCUs make
     * one of the picture's. */
    uint32_t across, down;
};

static struct dc_layout dc_layout_of(const struct dc_scan *dc)
{
    const struct kiln_jpeg_picture *picture = dc->picture;
    struct dc_layout layout = {.columns = picture->mcus_across, .across = 1, .down = 1};
    uint32_t in_scan = 0;
    uint32_t offset = 0;
    for (uint32_t i = 0; in_scan < dc->scan->component_count; i++) {
        bool is_sent = dc->scan->components[in_scan] == i;
        uint32_t blocks = picture->components[i].mcu_columns * picture->components[i].mcu_rows;
        for (uint32_t n = 0; is_sent && n < blocks; n++)
            layout.slots[layout.slot_count++] = (struct dc_slot){in_scan, offset + n};
        in_scan += is_sent;
        offset += blocks;
    }
    if (dc->scan->component_count == 1) {
        uint32_t lone = dc->scan->components[0];
        layout.columns = (uint32_t)kiln_div_up(kiln_jpeg_plane_shape(picture, lone).width, 8);
        layout.slot_count = 1;
        layout.across = picture->components[lone].mcu_columns;
        layout.down = picture->components[lone].mcu_rows;
    }
    return layout;
}

static inline bool read_dc_mcu(struct kiln_jpeg_walk *walk, struct dc_scan *dc,
                               const struct dc_layout *layout, int16_t *values)
{
    int32_t unit = 1 << dc->scan->shift;
    size_t bit = walk->bit;
    uint64_t ahead = kiln_jpeg_peek_at(walk->upload, bit);
    for (const struct dc_slot *slot = layout->slots; slot < layout->slots + layout->slot_count;
         slot++) {
        uint32_t symbol = kiln_jpeg_walk_symbol(&dc->tables[slot->component], ahead);
        uint64_t bits = kiln_jpeg_peek_at(walk->upload, bit);
        ahead = bits << kiln_jpeg_symbol_bits(symbol);
        bit += kiln_jpeg_symbol_bits(symbol);
        dc->last[slot->component] += kiln_jpeg_symbol_value(symbol, (uint32_t)(bits >> 32));
        int32_t value = dc->last[slot->component] * unit;
        if (KILN_RARELY(symbol == KILN_JPEG_SYMBOL_INVALID || value != (int16_t)value))
            return false;
        values[slot->offset] = (int16_t)value;
    }
    walk->bit = bit;
    return true;
}

static inline void refine_dc_mcu(struct kiln_jpeg_walk *walk, const struct dc_scan *dc,
                                 const struct dc_layout *layout, int16_t *values)
{
    uint64_t bits = kiln_jpeg_peek_at(walk->upload, walk->bit);
    for (uint32_t i = 0; i < layout->slot_count; i++, bits <<= 1) {
        int16_t *value = &values[layout->slots[i].offset];
        *value = (int16_t)(*value | (int)(bits >> 63) << dc->scan->shift);
    }
    walk->bit += layout->slot_count;
}

static bool walk_mcus(struct kiln_jpeg_walk *walk, struct dc_scan *dc, uint32_t until_mcu)
{
    const struct dc_layout layout = dc_layout_of(dc);
    while (walk->mcu < until_mcu) {
        uint32_t row = walk->mcu / layout.columns;
        uint32_t column = walk->mcu % layout.columns;
        size_t mcu =
            (size_t)(row / layout.down) * dc->picture->mcus_across + column / layout.across;
        int16_t *values = dc->values + mcu * dc->picture->mcu_blocks +
                          (size_t)(row % layout.down) * layout.across;
        uint32_t within = column % layout.across;
        for (; column < layout.columns && walk->mcu < until_mcu; column++, walk->mcu++) {
            if (dc->scan->refines)
                refine_dc_mcu(walk, dc, &layout, values + within);
            else if (!read_dc_mcu(walk, dc, &layout, values + within))
                return false;
            if (walk->bit > walk->end_bit)
                return false;
            if (++within == layout.across) {
                within = 0;
                values += dc->picture->mcu_blocks;
            }
        }
    }
    return true;
}

bool kiln_jpeg_walk_dc(struct kiln_jpeg_walk *walk, const struct kiln_jpeg_picture *picture,
                       const struct kiln_jpeg_progression_scan *scan, int16_t *values)
{
    struct dc_scan dc = {.picture = picture, .scan = scan};
    dc.values = values;
    for (uint32_t i = 0; i < scan->component_count && !scan->refines; i++)
        if (!kiln_jpeg_dc_huffman_build(scan->tables[i], &dc.tables[i]))
            return false;
    while (walk->mcu < walk->mcu_count) {
        if (walk->mcu % walk->interval_mcus == 0)
            memset(dc.last, 0, sizeof dc.last);
        uint32_t until_mcu = KILN_MIN(walk->mcu + KILN_JPEG_MCUS_BETWEEN_STOPS, walk->end_mcu);
        if (!walk_mcus(walk, &dc, until_mcu) || !kiln_jpeg_walk_go_on(walk))
            return false;
    }
    return true;
}
