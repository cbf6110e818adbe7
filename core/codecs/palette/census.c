#include "core/codecs/palette/census.h"

#include <stdlib.h>

enum {
    HIDING_CONTRAST = 16, /* a step of so many levels halves how much an error beside it shows */
};

struct kiln_census *kiln_census_create(void)
{
    struct kiln_census *census = malloc(sizeof *census);
    if (census)
        kiln_census_clear(census);
    return census;
}

void kiln_census_clear(struct kiln_census *census)
{
    memset(census, 0, offsetof(struct kiln_census, bins));
}

uint32_t kiln_census_bin_color(const struct kiln_census_bin *bin)
{
    uint32_t color = 0;
    for (uint32_t c = 0; c < 4; c++)
        color |= (uint32_t)((bin->sums[c] + bin->pixels / 2) / bin->pixels) << 8 * c;
    return color;
}

/* Opaque and invisible colours never share a bin with others. Only their keys have odd alpha. */
static uint32_t key_of(const struct kiln_census *census, uint32_t color)
{
    if (census->ignored_bits == 0)
        return color;
    if (color >> 24 == 0)
        return 1U << 24;
    uint32_t key = color & (0xFFU << census->ignored_bits & 0xFF) * 0x01010101U;
    return color >= KILN_OPAQUE ? key | KILN_OPAQUE : key;
}

/* There must be room for one more. */
static struct kiln_census_bin *bin_of(struct kiln_census *census, uint32_t color)
{
    uint32_t key = key_of(census, color);
    uint32_t slot = key * 0x9E3779B1U >> (32 - KILN_CENSUS_SLOT_BITS);
    for (; census->slots[slot]; slot = (slot + 1) % KILN_COUNT(census->slots))
        if (census->bins[census->slots[slot] - 1].key == key)
            return &census->bins[census->slots[slot] - 1];
    struct kiln_census_bin *bin = &census->bins[census->bin_count++];
    census->slots[slot] = (uint16_t)census->bin_count;
    *bin = (struct kiln_census_bin){key};
    return bin;
}

static void merge_bins(struct kiln_census *census)
{
    uint32_t count = census->bin_count;
    census->ignored_bits++;
    census->bin_count = 0;
    memset(census->slots, 0, sizeof census->slots);
    for (uint32_t i = 0; i < count; i++) {
        struct kiln_census_bin old = census->bins[i];
        struct kiln_census_bin *bin = bin_of(census, kiln_census_bin_color(&old));
        bin->pixels += old.pixels;
        bin->exposure += old.exposure;
        for (int c = 0; c < 4; c++)
            bin->sums[c] += old.sums[c];
    }
}

static uint32_t contrast(uint32_t a, uint32_t b)
{
    int most = 0;
    for (int shift = 0; shift < 32; shift += 8)
        most = KILN_MAX(most, abs((int)(a >> shift & 0xFF) - (int)(b >> shift & 0xFF)));
    return (uint32_t)most;
}

static uint32_t exposure_of(uint32_t color, uint32_t left, uint32_t above)
{
    if (color == left && color == above)
        return KILN_FULL_EXPOSURE;
    uint32_t across = contrast(color, left);
    uint32_t down = contrast(color, above);
    uint32_t hiding = HIDING_CONTRAST + KILN_MAX(across, down);
    return KILN_FULL_EXPOSURE * HIDING_CONTRAST / hiding;
}

void kiln_census_add(struct kiln_census *census, const uint32_t *row, const uint32_t *above,
                     const uint8_t *counted, uint32_t width)
{
    for (uint32_t x = 0; x < width; x++) {
        if (counted && !counted[x])
            continue;
        while (census->bin_count == KILN_CENSUS_BINS)
            merge_bins(census);
        struct kiln_census_bin *bin = bin_of(census, row[x]);
        bin->pixels++;
        bin->exposure += exposure_of(row[x], row[x > 0 ? x - 1 : 0], above[x]);
        for (int c = 0; c < 4; c++)
            bin->sums[c] += row[x] >> 8 * c & 0xFF;
    }
}

bool kiln_census_list(const struct kiln_census *census, uint32_t most,
                      struct kiln_color_table *table)
{
    if (census->ignored_bits > 0 || census->bin_count > most)
        return false;
    for (uint32_t i = 0; i < census->bin_count; i++) {
        if (kiln_color_table_find(table, census->bins[i].key) < table->count)
            continue;
        if (table->count >= most)
            return false;
        table->colors[table->count++] = census->bins[i].key;
    }
    return true;
}
