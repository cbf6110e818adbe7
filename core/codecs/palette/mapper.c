/* Gives pixels their indices, with ordered dithering.
 *
 * Error diffusion would let one changed pixel stir all that follow it. Here a colour becomes a mix
 * of its nearest entry and up to two neighbours of that, and the pixel's place picks one of them.
 */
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

struct near_colors {
    bool is_known;
    uint8_t count;
    uint8_t indices[NEIGHBOURS];
};

struct kiln_mapper {
    bool dithers;
    struct kiln_color_table table;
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
    if (dithers == mapper->dithers && table->count == mapper->table.count &&
        memcmp(table->colors, mapper->table.colors, table->count * sizeof table->colors[0]) == 0)
        return;
    memset(mapper, 0, sizeof *mapper);
    mapper->dithers = dithers;
    mapper->table = *table;
    kiln_shade_search_prepare(&mapper->search, table);
    for (uint32_t i = 0; i < table->count; i++)
        mapper->shades[i] = kiln_shade_of(table->colors[i]);
}

/* Opaque entries mix only with each other, and so do translucent ones. */
static bool can_mix(uint32_t a, uint32_t b)
{
    return (a >= KILN_OPAQUE) == (b >= KILN_OPAQUE) && a >> 24 != 0 && b >> 24 != 0;
}

static const struct near_colors *neighbours_of(struct kiln_mapper *mapper, uint32_t index)
{
    struct near_colors *found = &mapper->neighbourhoods[index];
    int32_t distances[NEIGHBOURS];
    for (uint32_t other = 0; !found->is_known && other < mapper->table.count; other++) {
        int32_t distance = kiln_shade_distance(mapper->shades[index], mapper->shades[other]);
        if (distance == 0 || !can_mix(mapper->table.colors[index], mapper->table.colors[other]) ||
            (found->count == NEIGHBOURS && distance >= distances[NEIGHBOURS - 1]))
            continue;
        uint32_t at = found->count < NEIGHBOURS ? found->count++ : NEIGHBOURS - 1;
        for (; at > 0 && distances[at - 1] > distance; at--) {
            distances[at] = distances[at - 1];
            found->indices[at] = found->indices[at - 1];
        }
        distances[at] = distance;
        found->indices[at] = (uint8_t)other;
    }
    found->is_known = true;
    return found;
}

/* Mixes in the neighbour that best mends `error`, and leaves the rest of that. */
static void mix_in(struct kiln_mapper *mapper, struct color_mix *mix, int slot, float *error)
{
    const struct near_colors *near = neighbours_of(mapper, mix->nearest);
    const int16_t *from = mapper->shades[mix->nearest].axes;
    float best_gain = LEAST_GAIN;
    float best_share = 0;
    for (uint32_t i = 0; i < near->count; i++) {
        const int16_t *to = mapper->shades[near->indices[i]].axes;
        float along = 0;
        float length = 0;
        for (int axis = 0; axis < KILN_SHADE_AXES; axis++) {
            along += error[axis] * (float)(to[axis] - from[axis]);
            length += (float)((to[axis] - from[axis]) * (to[axis] - from[axis]));
        }
        float share = KILN_MIN(KILN_MAX(along / length, 0), 0.5F);
        float gain = share * (2 * along - share * length - SPECK_VISIBILITY * (1 - share) * length);
        if (gain > best_gain) {
            best_gain = gain;
            best_share = share;
            mix->others[slot] = near->indices[i];
        }
    }
    mix->cells[slot] = (uint8_t)(int)(best_share * PATTERN_CELLS + 0.5F);
    for (int axis = 0; axis < KILN_SHADE_AXES; axis++)
        error[axis] -=
            best_share * (float)(mapper->shades[mix->others[slot]].axes[axis] - from[axis]);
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
    mix_in(mapper, &mix, 0, error);
    if (mix.cells[0] > 0)
        mix_in(mapper, &mix, 1, error);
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
