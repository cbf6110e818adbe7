/* Perreault and Hébert, "Median filtering in constant time" (2007). Each column keeps a histogram
 * of the window's rows, and the window's own changes by two of those for each pixel.
 *
 * A histogram has a coarse tier for a sample's high four bits, and under each of those a fine tier.
 * Counts here are cumulative, so that one comparison of a vector finds the median's bin. */
#include <string.h>

#include "kernels/median/median.h"

enum {
    BINS = 16,
    STRIP_PIXELS = 512, /* whose histograms stay in the cache */
};

/* Lane i counts the samples in bins 0 to i. */
typedef uint16_t tier __attribute__((vector_size(BINS * sizeof(uint16_t))));
typedef uint64_t tier_words __attribute__((vector_size(sizeof(tier))));

struct column_counts {
    tier coarse;
    tier fine[BINS];
};

/* Some columns of one channel. */
struct median_strip {
    struct kiln_shape shape;
    uint32_t size, channel;
    uint32_t left, width;
    struct column_counts *columns; /* width + size - 1, from the first window's left edge */
    tier steps[BINS];              /* what a sample adds, by its bin */
};

uint64_t kiln_median_slide_scratch_bytes(const struct kiln_median_params *p)
{
    return (kiln_least((int32_t)p->shape.width, STRIP_PIXELS) + p->size) *
           sizeof(struct column_counts);
}

KILN_INLINE void count_row(const struct median_strip *strip, const uint8_t *source, int32_t y,
                           bool adds)
{
    struct kiln_shape shape = strip->shape;
    const uint8_t *row =
        source + kiln_row_offset(shape, kiln_clamp_index(y, shape.height)) + strip->channel;
    int32_t first = (int32_t)(strip->left - strip->size / 2);
    uint32_t count = strip->width + strip->size - 1;
    struct column_counts *column = strip->columns;
    for (uint32_t i = 0; i < count; i++, column++) {
        uint8_t level =
            row[(size_t)kiln_clamp_index(first + (int32_t)i, shape.width) * shape.channels];
        if (adds) {
            column->coarse += strip->steps[level / BINS];
            column->fine[level / BINS] += strip->steps[level % BINS];
        } else {
            column->coarse -= strip->steps[level / BINS];
            column->fine[level / BINS] -= strip->steps[level % BINS];
        }
    }
}

/* The bin of the sample that has `rank` others before it: as many as there are counts up to that.
 * The product sums a word's four lanes into its highest. */
KILN_INLINE uint32_t bin_at(const tier *counts, uint16_t rank)
{
    tier_words passed = (tier_words)((*counts <= rank) & 1);
    return (uint32_t)((passed[0] + passed[1] + passed[2] + passed[3]) * 0x0001000100010001U >> 48);
}

/* A fine tier of the window is brought up to date only when the median lies in it. It has the
 * `size` columns before `*end`, and gets those from `x` on. */
KILN_INLINE void catch_up(const struct column_counts *columns, uint32_t size, uint32_t bin,
                          uint32_t x, uint32_t *end, tier *fine)
{
    tier counts = *fine;
    if (*end > x + size / 2) {
        for (uint32_t i = *end; i < x + size; i++)
            counts += columns[i].fine[bin] - columns[i - size].fine[bin];
    } else {
        counts = (tier){0};
        for (uint32_t i = x; i < x + size; i++)
            counts += columns[i].fine[bin];
    }
    *fine = counts;
    *end = x + size;
}

/* Of a median: its coarse bin, and its rank among that bin's samples. */
struct coarse_place {
    uint16_t bin, rank;
};

static void find_coarse_places(const struct median_strip *strip,
                               struct coarse_place *restrict places)
{
    const struct column_counts *columns = strip->columns;
    uint16_t rank = (uint16_t)kiln_median_rank(strip->size);
    uint16_t below[1 + BINS] = {0};
    tier counts = {0};
    for (uint32_t i = 0; i < strip->size - 1; i++)
        counts += columns[i].coarse;
    for (uint32_t x = 0; x < strip->width; x++) {
        counts += columns[x + strip->size - 1].coarse;
        memcpy(below + 1, &counts, sizeof counts);
        uint32_t bin = bin_at(&counts, rank);
        places[x] = (struct coarse_place){(uint16_t)bin, (uint16_t)(rank - below[bin])};
        counts -= columns[x].coarse;
    }
}

/* Each tier has a loop of its own, so that the branches of this one need not wait for a search. */
static void write_row(const struct median_strip *strip, uint8_t *restrict out)
{
    struct coarse_place places[STRIP_PIXELS];
    find_coarse_places(strip, places);
    tier fine[BINS] = {{0}};
    uint32_t ends[BINS] = {0};
    for (uint32_t x = 0; x < strip->width; x++) {
        uint32_t bin = places[x].bin;
        catch_up(strip->columns, strip->size, bin, x, &ends[bin], &fine[bin]);
        out[(size_t)x * strip->shape.channels] =
            (uint8_t)(bin * BINS + bin_at(&fine[bin], places[x].rank));
    }
}

static void filter_strip(const struct kiln_cpu_call *call, const struct median_strip *strip)
{
    const uint8_t *source = call->buffers[0];
    uint8_t *target = (uint8_t *)call->buffers[1] + strip->channel;
    int32_t radius = (int32_t)strip->size / 2;
    memset(strip->columns, 0, (strip->width + strip->size) * sizeof *strip->columns);
    for (int32_t y = -2 * radius; y < (int32_t)strip->shape.height && !kiln_should_stop(call->stop);
         y++) {
        count_row(strip, source, y + radius, true);
        if (y < 0)
            continue;
        write_row(strip, target + kiln_pixel_offset(strip->shape, strip->left, (uint32_t)y));
        count_row(strip, source, y - radius, false);
    }
}

static void median_slide(const struct kiln_cpu_call *call)
{
    const struct kiln_median_params *p = call->params;
    struct median_strip strip = {p->shape, p->size, .columns = call->scratch};
    for (uint32_t bin = 0; bin < BINS; bin++)
        for (uint32_t lane = bin; lane < BINS; lane++)
            strip.steps[bin][lane] = 1;
    for (; strip.left < p->shape.width && !kiln_should_stop(call->stop);
         strip.left += STRIP_PIXELS) {
        strip.width = (uint32_t)kiln_least((int32_t)(p->shape.width - strip.left), STRIP_PIXELS);
        for (strip.channel = 0; strip.channel < p->shape.channels; strip.channel++)
            filter_strip(call, &strip);
    }
}

KILN_CPU_KERNEL(median_slide);

extern const struct kiln_program kiln_program_median;

const struct kiln_kernel kiln_kernel_median_slide = {
    "median_slide", &kiln_program_median, {KILN_MEDIAN_GROUP_X, 1}, &median_slide_cpu};
