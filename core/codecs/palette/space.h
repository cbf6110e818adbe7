/* The space in which colours are compared, and the search for a palette's nearest. */
#ifndef KILN_CORE_CODECS_PALETTE_SPACE_H
#define KILN_CORE_CODECS_PALETTE_SPACE_H

#include "core/codecs/palette/palette.h"

enum {
    KILN_SHADE_AXES = 4,
    KILN_SHADE_BLOCK_COLORS = 16,
    KILN_SHADE_LEVEL = 3 * 3 + 4 * 4 + 2 * 2, /* the squared distance of two adjacent greys */
};

/* A colour as a point. The squared distance of two is about the mean of their squared differences
 * on black and on white, with green weighted most. */
struct kiln_shade {
    int16_t axes[KILN_SHADE_AXES];
};

/* Alpha has a gap at each end, so that what is opaque or invisible stays so. */
static inline struct kiln_shade kiln_shade_of(uint32_t color)
{
    const int32_t gap = 96;
    int32_t red = 3 * ((int32_t)(color & 0xFF) - 128);
    int32_t green = 4 * ((int32_t)(color >> 8 & 0xFF) - 128);
    int32_t blue = 2 * ((int32_t)(color >> 16 & 0xFF) - 128);
    int32_t alpha = (int32_t)(color >> 24);
    if (alpha == UINT8_MAX)
        return (struct kiln_shade){
            {(int16_t)red, (int16_t)green, (int16_t)blue, (int16_t)(3 * alpha + gap)}};
    return (struct kiln_shade){{(int16_t)(red * alpha / 255), (int16_t)(green * alpha / 255),
                                (int16_t)(blue * alpha / 255),
                                (int16_t)(alpha ? 3 * alpha : -gap)}};
}

static inline int32_t kiln_shade_distance(struct kiln_shade a, struct kiln_shade b)
{
    int32_t sum = 0;
    for (int i = 0; i < KILN_SHADE_AXES; i++)
        sum += (a.axes[i] - b.axes[i]) * (a.axes[i] - b.axes[i]);
    return sum;
}

/* A table's colours by brightness, which bounds how far a search must go. They lie in blocks, axis
 * by axis, so that the compiler compares a block's side by side. */
struct kiln_shade_search {
    struct kiln_color_table table;
    uint32_t block_count;
    struct kiln_shade_block {
        int16_t axes[KILN_SHADE_AXES][KILN_SHADE_BLOCK_COLORS];
        int32_t indices[KILN_SHADE_BLOCK_COLORS]; /* in the table */
        int32_t darkest, brightest;
    } blocks[KILN_MAX_PALETTE_COLORS / KILN_SHADE_BLOCK_COLORS];
};

void kiln_shade_search_prepare(struct kiln_shade_search *search,
                               const struct kiln_color_table *table);

/* The index of the colour itself, or else of the nearest. The table must have a colour. */
uint32_t kiln_shade_search_nearest(const struct kiln_shade_search *search, uint32_t color);

#endif
