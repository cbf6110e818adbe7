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

static int by_brightness(const void *left, const void *right)
{
    const struct kiln_ranked_shade *a = left;
    const struct kiln_ranked_shade *b = right;
    return a->brightness != b->brightness ? a->brightness - b->brightness
                                          : (int)a->index - (int)b->index;
}

void kiln_shade_search_prepare(struct kiln_shade_search *search,
                               const struct kiln_color_table *table)
{
    search->count = table->count;
    for (uint32_t i = 0; i < table->count; i++) {
        struct kiln_shade shade = kiln_shade_of(table->colors[i]);
        search->ranked[i] =
            (struct kiln_ranked_shade){shade, brightness_of(shade), table->colors[i], i};
    }
    qsort(search->ranked, search->count, sizeof search->ranked[0], by_brightness);
}

static int32_t first_as_bright(const struct kiln_shade_search *search, int32_t brightness)
{
    int32_t first = 0;
    for (int32_t step = KILN_MAX_PALETTE_COLORS / 2; step > 0; step /= 2)
        if (first + step < (int32_t)search->count &&
            search->ranked[first + step - 1].brightness < brightness)
            first += step;
    return first;
}

/* It goes outwards both ways, until the difference in brightness alone exceeds the best. */
uint32_t kiln_shade_search_nearest(const struct kiln_shade_search *search, uint32_t color)
{
    struct kiln_shade shade = kiln_shade_of(color);
    int32_t brightness = brightness_of(shade);
    int32_t start = first_as_bright(search, brightness);
    int32_t least = INT32_MAX / KILN_SHADE_LEVEL;
    uint32_t nearest = 0;
    for (int32_t step = 1; step >= -1; step -= 2) {
        for (int32_t at = step > 0 ? start : start - 1; at >= 0 && at < (int32_t)search->count;
             at += step) {
            const struct kiln_ranked_shade *entry = &search->ranked[at];
            int32_t apart = entry->brightness - brightness;
            if (apart * apart > least * KILN_SHADE_LEVEL)
                break;
            if (entry->color == color)
                return entry->index;
            int32_t distance = kiln_shade_distance(entry->shade, shade);
            nearest = distance < least ? entry->index : nearest;
            least = KILN_MIN(least, distance);
        }
    }
    return nearest;
}
