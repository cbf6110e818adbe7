#include "core/codecs/palette/space.h"

#include <stdlib.h>

void kiln_colors_load(const struct kiln_bitmap *pixels, uint32_t y, uint32_t *colors)
{
    const uint8_t *row = kiln_bitmap_row(pixels, y);
    if (pixels->shape.channels == 4) {
        memcpy(colors, row, kiln_row_bytes(pixels->shape));
        return;
    }
    for (uint32_t x = 0; x < pixels->shape.width; x++, row += 3)
        colors[x] = KILN_OPAQUE | (uint32_t)row[2] << 16 | kiln_load_le16(row);
}

uint32_t kiln_color_table_find(const struct kiln_color_table *table, uint32_t color)
{
    uint32_t index = 0;
    while (index < table->count && table->colors[index] != color)
        index++;
    return index;
}

/* Along the line of greys, times the length of a step on it. */
static int32_t brightness_of(struct kiln_shade shade)
{
    return 3 * shade.axes[0] + 4 * shade.axes[1] + 2 * shade.axes[2];
}

/* A key holds a measure above an index, so that one comparison orders by both. */
static int32_t key_of(int32_t measure, int32_t index)
{
    return measure * (int32_t)KILN_MAX_PALETTE_COLORS + index;
}

static uint32_t index_in(int32_t key)
{
    return (uint32_t)key % KILN_MAX_PALETTE_COLORS;
}

static int by_key(const void *left, const void *right)
{
    return *(const int32_t *)left - *(const int32_t *)right;
}

/* The brightest colour fills the rest of the last block. */
void kiln_shade_search_prepare(struct kiln_shade_search *search,
                               const struct kiln_color_table *table)
{
    int32_t order[KILN_MAX_PALETTE_COLORS];
    for (uint32_t i = 0; i < table->count; i++)
        order[i] = key_of(brightness_of(kiln_shade_of(table->colors[i])), (int32_t)i);
    qsort(order, table->count, sizeof order[0], by_key);
    search->table = *table;
    search->block_count = (uint32_t)kiln_div_up(table->count, KILN_SHADE_BLOCK_COLORS);
    for (uint32_t rank = 0; rank < search->block_count * KILN_SHADE_BLOCK_COLORS; rank++) {
        struct kiln_shade_block *block = &search->blocks[rank / KILN_SHADE_BLOCK_COLORS];
        uint32_t lane = rank % KILN_SHADE_BLOCK_COLORS;
        uint32_t index = index_in(order[KILN_MIN(rank, table->count - 1)]);
        struct kiln_shade shade = kiln_shade_of(table->colors[index]);
        for (int axis = 0; axis < KILN_SHADE_AXES; axis++)
            block->axes[axis][lane] = shade.axes[axis];
        block->indices[lane] = (int32_t)index;
        block->brightest = brightness_of(shade);
        if (lane == 0)
            block->darkest = block->brightest;
    }
}

/* Returns the least key of a distance, of the block's and `least`. */
static int32_t search_block(const struct kiln_shade_block *block, struct kiln_shade shade,
                            int32_t least)
{
#pragma GCC unroll 1 /* or it is unrolled before it can be vectorised */
    for (int lane = 0; lane < KILN_SHADE_BLOCK_COLORS; lane++) {
        int32_t distance = 0;
        for (int axis = 0; axis < KILN_SHADE_AXES; axis++) {
            int16_t apart = (int16_t)(block->axes[axis][lane] - shade.axes[axis]);
            distance += apart * apart;
        }
        int32_t key = key_of(distance, block->indices[lane]);
        least = KILN_MIN(least, key);
    }
    return least;
}

static bool is_out_of_reach(int32_t brightness_apart, int32_t least)
{
    return brightness_apart * brightness_apart >
           least / (int32_t)KILN_MAX_PALETTE_COLORS * KILN_SHADE_LEVEL;
}

/* It goes outwards both ways, until the difference in brightness alone exceeds the best. */
uint32_t kiln_shade_search_nearest(const struct kiln_shade_search *search, uint32_t color)
{
    const struct kiln_shade_block *blocks = search->blocks;
    struct kiln_shade shade = kiln_shade_of(color);
    int32_t brightness = brightness_of(shade);
    uint32_t start = 0;
    for (uint32_t i = 1; i < search->block_count; i++)
        start += blocks[i].darkest <= brightness;
    int32_t least = search_block(&blocks[start], shade, INT32_MAX);
    for (uint32_t i = start + 1;
         i < search->block_count && !is_out_of_reach(blocks[i].darkest - brightness, least); i++)
        least = search_block(&blocks[i], shade, least);
    for (uint32_t i = start; i-- > 0 && !is_out_of_reach(brightness - blocks[i].brightest, least);)
        least = search_block(&blocks[i], shade, least);

    /* Nearly invisible colours can share a shade. */
    uint32_t nearest = index_in(least);
    if (least >= key_of(1, 0) || search->table.colors[nearest] == color)
        return nearest;
    uint32_t own = kiln_color_table_find(&search->table, color);
    return own < search->table.count ? own : nearest;
}
