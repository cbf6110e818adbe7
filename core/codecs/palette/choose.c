/* Chooses a palette: splits the colours where they vary most, and then refines that by k-means. */
#include <math.h>
#include <stdlib.h>

#include "core/codecs/palette/census.h"
#include "core/codecs/palette/space.h"

enum {
    REFINEMENTS = 4,
};

struct swatch {
    uint32_t color;
    struct kiln_shade shade;
    float weight;
};

/* A run of swatches. */
struct cluster {
    uint32_t first, count;
    double spread; /* their weighted squared distance from their mean; 0 if they are all alike */
    int axis;      /* along which most of that lies */
    double middle; /* their mean on that axis */
};

/* Sums of swatches, for the colour that stands for them. */
struct blend {
    double weight, alpha;
    double channels[3]; /* weighted by alpha too */
    struct swatch heaviest;
};

/* Weight grows more slowly than area, so that a small detail keeps its colour. */
static float weight_of(const struct kiln_census_bin *bin)
{
    double area = (double)bin->exposure / KILN_FULL_EXPOSURE;
    return (float)(sqrt(area) * sqrt(sqrt(area)));
}

static struct cluster measure(const struct swatch *swatches, uint32_t first, uint32_t count)
{
    double weight = 0;
    double sums[KILN_SHADE_AXES] = {0};
    double squares[KILN_SHADE_AXES] = {0};
    const int16_t *origin = swatches[first].shade.axes; /* so that equal shades give exact zeros */
    for (const struct swatch *swatch = swatches + first; swatch < swatches + first + count;
         swatch++) {
        weight += swatch->weight;
        for (int axis = 0; axis < KILN_SHADE_AXES; axis++) {
            double offset = swatch->shade.axes[axis] - origin[axis];
            sums[axis] += swatch->weight * offset;
            squares[axis] += swatch->weight * offset * offset;
        }
    }
    struct cluster cluster = {first, count};
    double widest = 0;
    for (int axis = 0; axis < KILN_SHADE_AXES; axis++) {
        double spread = squares[axis] - sums[axis] * sums[axis] / weight;
        cluster.spread += spread;
        if (spread > widest) {
            widest = spread;
            cluster.axis = axis;
            cluster.middle = origin[axis] + sums[axis] / weight;
        }
    }
    return cluster;
}

/* Leaves the lower half in *cluster. False if one half would be empty. */
static bool split(struct swatch *swatches, struct cluster *cluster, struct cluster *upper)
{
    uint32_t end = cluster->first + cluster->count;
    uint32_t cut = cluster->first;
    for (uint32_t i = cluster->first; i < end; i++) {
        struct swatch swatch = swatches[i];
        if (swatch.shade.axes[cluster->axis] < cluster->middle) {
            swatches[i] = swatches[cut];
            swatches[cut++] = swatch;
        }
    }
    cluster->spread = 0;
    if (cut == cluster->first || cut == end)
        return false;
    *upper = measure(swatches, cut, end - cut);
    *cluster = measure(swatches, cluster->first, cut - cluster->first);
    return true;
}

static void blend_in(struct blend *blend, const struct swatch *swatch)
{
    double alpha = (double)swatch->weight * (swatch->color >> 24);
    blend->weight += swatch->weight;
    blend->alpha += alpha;
    for (int c = 0; c < 3; c++)
        blend->channels[c] += alpha * (swatch->color >> 8 * c & 0xFF);
    if (swatch->weight > blend->heaviest.weight)
        blend->heaviest = *swatch;
}

/* A colour that outweighs the rest, such as a plain background, is kept exactly. */
static uint32_t color_of(const struct blend *blend)
{
    if (blend->heaviest.weight > blend->weight / 2)
        return blend->heaviest.color;
    uint32_t color = (uint32_t)lrint(blend->alpha / blend->weight) << 24;
    for (int c = 0; c < 3; c++)
        color |= (uint32_t)lrint(blend->channels[c] / blend->alpha) << 8 * c;
    return color;
}

static void add_clusters(struct swatch *swatches, uint32_t swatch_count, uint32_t most,
                         struct kiln_color_table *table)
{
    struct cluster clusters[KILN_MAX_PALETTE_COLORS];
    uint32_t count = 1;
    clusters[0] = measure(swatches, 0, swatch_count);
    while (table->count + count < most) {
        struct cluster *widest = clusters;
        for (uint32_t i = 1; i < count; i++)
            if (clusters[i].spread > widest->spread)
                widest = &clusters[i];
        if (widest->spread <= 0)
            break;
        count += split(swatches, widest, &clusters[count]);
    }
    for (uint32_t i = 0; i < count; i++) {
        struct blend blend = {0};
        for (uint32_t j = 0; j < clusters[i].count; j++)
            blend_in(&blend, &swatches[clusters[i].first + j]);
        table->colors[table->count++] = color_of(&blend);
    }
}

/* Moves each colour after the fixed ones to the middle of the swatches that are nearest to it. */
static void refine(const struct swatch *swatches, uint32_t count, uint32_t fixed,
                   struct kiln_color_table *table)
{
    struct kiln_shade_search search;
    kiln_shade_search_prepare(&search, table);
    struct blend blends[KILN_MAX_PALETTE_COLORS] = {0};
    for (uint32_t i = 0; i < count; i++)
        blend_in(&blends[kiln_shade_search_nearest(&search, swatches[i].color)], &swatches[i]);
    for (uint32_t i = fixed; i < table->count; i++)
        if (blends[i].weight > 0)
            table->colors[i] = color_of(&blends[i]);
}

/* Leaves out the colours that the table serves already. */
static uint32_t list_swatches(const struct kiln_census *census,
                              const struct kiln_color_table *table, struct swatch *swatches)
{
    const int32_t served_distance = 9 * KILN_SHADE_LEVEL;
    struct kiln_shade_search search;
    kiln_shade_search_prepare(&search, table);
    uint32_t count = 0;
    for (const struct kiln_census_bin *bin = census->bins; bin < census->bins + census->bin_count;
         bin++) {
        uint32_t color = kiln_census_bin_color(bin);
        struct kiln_shade shade = kiln_shade_of(color);
        bool is_served =
            table->count > 0 &&
            kiln_shade_distance(
                shade, kiln_shade_of(table->colors[kiln_shade_search_nearest(&search, color)])) <=
                served_distance;
        if (!is_served && color >> 24 != 0)
            swatches[count++] = (struct swatch){color, shade, weight_of(bin)};
    }
    return count;
}

static bool has_invisible_pixels(const struct kiln_census *census)
{
    for (uint32_t i = 0; i < census->bin_count; i++)
        if (census->bins[i].sums[3] == 0)
            return true;
    return false;
}

bool kiln_palette_choose(const struct kiln_census *census, uint32_t most,
                         struct kiln_color_table *table)
{
    uint32_t fixed = table->count;
    if (kiln_census_list(census, most, table))
        return true;
    table->count = fixed;
    if (fixed < most && has_invisible_pixels(census) && kiln_color_table_find(table, 0) == fixed)
        table->colors[table->count++] = 0;
    fixed = table->count;

    struct swatch *swatches = malloc(census->bin_count * sizeof *swatches);
    if (!swatches)
        return false;
    uint32_t count = fixed < most ? list_swatches(census, table, swatches) : 0;
    if (count > 0) {
        add_clusters(swatches, count, most, table);
        for (int round = 0; round < REFINEMENTS; round++)
            refine(swatches, count, fixed, table);
    }
    free(swatches);
    return true;
}

struct kiln_palette_error kiln_palette_judge(const struct kiln_census *census,
                                             const struct kiln_color_table *table)
{
    /* Colours that share a bin are spread evenly over its width. */
    double hidden = (double)((1U << 2 * census->ignored_bits) - 1) / 12;
    struct kiln_shade_search search;
    kiln_shade_search_prepare(&search, table);
    struct kiln_palette_error error = {0};
    double pixels = 0;
    double all_pixels = 0;
    for (const struct kiln_census_bin *bin = census->bins; bin < census->bins + census->bin_count;
         bin++) {
        uint32_t color = kiln_census_bin_color(bin);
        uint32_t nearest = table->colors[kiln_shade_search_nearest(&search, color)];
        all_pixels += (double)bin->pixels;
        if (nearest == color && hidden == 0)
            continue;
        double exposure = (double)bin->exposure / KILN_FULL_EXPOSURE / (double)bin->pixels;
        double distance = kiln_shade_distance(kiln_shade_of(color), kiln_shade_of(nearest));
        double shown =
            (distance / KILN_SHADE_LEVEL + hidden) * exposure * exposure * sqrt(exposure);
        error.plain += (distance / KILN_SHADE_LEVEL + hidden) * (double)bin->pixels;
        error.worst = KILN_MAX(error.worst, shown);
        error.mean += shown * (double)bin->pixels;
        pixels += (double)bin->pixels;
    }
    error.is_exact = pixels == 0;
    error.mean /= KILN_MAX(pixels, 1);
    error.plain /= KILN_MAX(all_pixels, 1);
    return error;
}
