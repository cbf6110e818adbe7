/* Gives pixels their indices, with ordered dithering.
 *
 * Error diffusion would let one changed pixel stir all that follow it. Here a colour becomes a mix
 * of its nearest entry and up to two neighbours of that, and the pixel's place picks one of them.
 */
#include <math.h>
#include <stdlib.h>

#include "core/codecs/palette/space.h"

enum {
    NEIGHBOURS = 12,
    PATTERN_CELLS = 64,
    CACHE_BITS = 13,
    /* Mixing in a neighbour must mend this much, as each speck costs bytes. */
    LEAST_GAIN = KILN_SHADE_LEVEL / 2,
};

/* The eye averages specks away, but for about this share of their squared error. */
#define SPECK_VISIBILITY 0.06F

struct color_mix {
    uint32_t color;
    bool is_known;
    uint8_t nearest;
    uint8_t others[2];
    uint8_t cells[2]; /* of the pattern, that each of the others takes */
};

/* An entry's nearest others. Places that none fills are all zeros, and so never gain anything. */
struct near_colors {
    bool is_known;
    uint8_t indices[NEIGHBOURS];
    float steps[KILN_SHADE_AXES][NEIGHBOURS]; /* from the entry to each */
    float lengths[NEIGHBOURS];                /* squared */
    float reciprocals[NEIGHBOURS];            /* of those */
};

struct kiln_mapper {
    bool dithers;
    struct kiln_shade_search search;
    struct kiln_shade shades[KILN_MAX_PALETTE_COLORS];
    struct near_colors neighbourhoods[KILN_MAX_PALETTE_COLORS];
    struct color_mix cache[1 << CACHE_BITS];
};

struct kiln_mapper *kiln_mapper_create(void)
{
    return calloc(1, sizeof(struct kiln_mapper));
}

void kiln_mapper_use(struct kiln_mapper *mapper, const struct kiln_color_table *table, bool dithers)
{
    if (dithers == mapper->dithers && table->count == mapper->search.table.count &&
        memcmp(table->colors, mapper->search.table.colors,
               table->count * sizeof table->colors[0]) == 0)
        return;
    memset(mapper, 0, sizeof *mapper);
    mapper->dithers = dithers;
    kiln_shade_search_prepare(&mapper->search, table);
    for (uint32_t i = 0; i < table->count; i++)
        mapper->shades[i] = kiln_shade_of(table->colors[i]);
}

/* Opaque entries mix only with each other, and so do translucent ones. */
static bool can_mix(uint32_t a, uint32_t b)
{
    return (a >= KILN_OPAQUE) == (b >= KILN_OPAQUE) && a >> 24 != 0 && b >> 24 != 0;
}

static void find_neighbours(const struct kiln_mapper *mapper, uint32_t index,
                            struct near_colors *found)
{
    const struct kiln_color_table *table = &mapper->search.table;
    const struct kiln_shade *shades = mapper->shades;
    uint32_t count = 0;
    for (uint32_t other = 0; other < table->count; other++) {
        float length = (float)kiln_shade_distance(shades[index], shades[other]);
        if (length == 0 || !can_mix(table->colors[index], table->colors[other]) ||
            (count == NEIGHBOURS && length >= found->lengths[NEIGHBOURS - 1]))
            continue;
        uint32_t at = count < NEIGHBOURS ? count++ : NEIGHBOURS - 1;
        for (; at > 0 && found->lengths[at - 1] > length; at--) {
            found->lengths[at] = found->lengths[at - 1];
            found->indices[at] = found->indices[at - 1];
        }
        found->lengths[at] = length;
        found->indices[at] = (uint8_t)other;
    }
    for (uint32_t i = 0; i < count; i++) {
        found->reciprocals[i] = 1 / found->lengths[i];
        for (int axis = 0; axis < KILN_SHADE_AXES; axis++)
            found->steps[axis][i] =
                (float)(shades[found->indices[i]].axes[axis] - shades[index].axes[axis]);
    }
    found->is_known = true;
}

/* Mixes in the neighbour that best mends `error`, and leaves the rest of that. */
static void mix_in(const struct near_colors *near, struct color_mix *mix, int slot,
                   float *restrict error)
{
    float shares[NEIGHBOURS];
    float gains[NEIGHBOURS];
#pragma GCC unroll 1 /* or it is unrolled before it can be vectorised */
    for (int i = 0; i < NEIGHBOURS; i++) {
        float along = 0;
        for (int axis = 0; axis < KILN_SHADE_AXES; axis++)
            along += error[axis] * near->steps[axis][i];
        float ideal = along * near->reciprocals[i];
        /* Clamped to 0..0.5, without a branch. */
        float share = shares[i] = (fabsf(ideal) - fabsf(ideal - 0.5F) + 0.5F) / 2;
        gains[i] =
            share * (2 * along - (share + SPECK_VISIBILITY * (1 - share)) * near->lengths[i]);
    }
    int best = 0;
    for (int i = 1; i < NEIGHBOURS; i++)
        best = gains[i] > gains[best] ? i : best;
    if (gains[best] <= LEAST_GAIN)
        return;
    mix->others[slot] = near->indices[best];
    mix->cells[slot] = (uint8_t)((int)(shares[best] * 2 * PATTERN_CELLS + 1) / 2);
    for (int axis = 0; axis < KILN_SHADE_AXES; axis++)
        error[axis] -= shares[best] * near->steps[axis][best];
}

static struct color_mix mix_of(struct kiln_mapper *mapper, uint32_t color)
{
    struct color_mix mix = {color, true,
                            (uint8_t)kiln_shade_search_nearest(&mapper->search, color)};
    struct kiln_shade shade = kiln_shade_of(color);
    if (!mapper->dithers || kiln_shade_distance(shade, mapper->shades[mix.nearest]) <= LEAST_GAIN)
        return mix;
    float error[KILN_SHADE_AXES];
    for (int axis = 0; axis < KILN_SHADE_AXES; axis++)
        error[axis] = (float)(shade.axes[axis] - mapper->shades[mix.nearest].axes[axis]);
    struct near_colors *near = &mapper->neighbourhoods[mix.nearest];
    if (!near->is_known)
        find_neighbours(mapper, mix.nearest, near);
    mix_in(near, &mix, 0, error);
    if (mix.cells[0] > 0)
        mix_in(near, &mix, 1, error);
    return mix;
}

/* Bayer's matrix of 8x8. */
static uint32_t cell_at(uint32_t x, uint32_t y)
{
    uint32_t cell = 0;
    for (int bit = 0; bit < 3; bit++)
        cell = cell << 2 | ((x ^ y) >> bit & 1) << 1 | (y >> bit & 1);
    return cell;
}

uint8_t kiln_mapper_index(struct kiln_mapper *mapper, uint32_t color, uint32_t x, uint32_t y)
{
    struct color_mix *mix = &mapper->cache[color * 0x9E3779B1U >> (32 - CACHE_BITS)];
    if (!mix->is_known || mix->color != color)
        *mix = mix_of(mapper, color);
    if (mix->cells[0] == 0)
        return mix->nearest;
    uint32_t cell = cell_at(x, y);
    if (cell < mix->cells[0])
        return mix->others[0];
    return cell + mix->cells[1] >= PATTERN_CELLS ? mix->others[1] : mix->nearest;
}
