/* The figures here were fitted to photos, as docs/contributing/webp.md describes. */
#include "core/codecs/webp/quality.h"

#include <math.h>

#include "core/base/util.h"
#include "core/codecs/webp/vp8.h"

/* Bits that an error of one step, squared, is worth in a luma coefficient of middle frequency. */
#define ERROR_BITS 15.2

#define FILTER_LEVEL_PER_STEP 0.2
#define FILTER_SHARPNESS 1
#define MAX_DELTA 15

/* The step of luma AC in the plain segment that looks like libwebp's quality. */
static const struct {
    int quality;
    double step;
} knots[] = {{1, 148}, {5, 113},   {10, 94},   {20, 70},   {30, 56.5}, {50, 39.5},
             {75, 28}, {80, 22.4}, {85, 17.6}, {90, 12.8}, {95, 8.2},  {100, 3.5}};

/* Each segment's step beside that, from the flattest macroblocks to the busiest. */
static const double segment_ratios[KILN_VP8_SEGMENTS] = {0.88, 1, 1.3, 1.5};

static const struct {
    uint32_t type;
    bool is_ac;
    double ratio; /* to the step of luma AC */
} deltas[KILN_VP8_DELTAS] = {
    {KILN_VP8_SPLIT_LUMA, false, 0.6}, {KILN_VP8_Y2, false, 1.55},    {KILN_VP8_Y2, true, 1.3},
    {KILN_VP8_CHROMA, false, 0.58},    {KILN_VP8_CHROMA, true, 0.92},
};

/* How one type of block is judged. struct kiln_webp_quantiser explains the rates, here in bits. */
struct block_model {
    double importances[7]; /* of an error, by the sum of its two frequencies */
    double segment_power;  /* of a segment's ratio, by which errors count less there */
    float dead_zones[2];
    double zero, step, first_step, dear_steps, empty, opening;
};

static const struct block_model models[KILN_VP8_BLOCK_TYPES] = {
    [KILN_VP8_LUMA_AC] =
        {{0, 1.52, 1.38, 0.97, 0.8, 0.66, 0.66}, 0.72, {0, 0.08F}, 0.65, 0.2, 3.3, 3.6, 0.15, 1.7},
    [KILN_VP8_Y2] = {{0.35, 0.73, 0.73, 0.73, 0.73, 0.73, 0.73},
                     0.72,
                     {0.02F, 0.02F},
                     0.65,
                     0.25,
                     1,
                     4.9,
                     1,
                     1.2},
    [KILN_VP8_CHROMA] = {{3.2, 1.23, 0.71, 0.41, 0.24, 0.14, 0.08},
                         0.58,
                         {0, 0.04F},
                         0.8,
                         0.07,
                         1.7,
                         3.5,
                         0.3,
                         0.8},
    [KILN_VP8_SPLIT_LUMA] =
        {{3.3, 1.1, 1, 0.7, 0.58, 0.48, 0.48}, 0.72, {0.03F, 0.08F}, 0.85, 0.24, 1, 6.5, 0.7, 1.25},
};

/* Beside blocks with levels, a block is less likely to be empty. */
static const double empty_factors[KILN_VP8_CONTEXTS] = {1, 2.5, 4};
static const double opening_factors[KILN_VP8_CONTEXTS] = {1, 0.43, 0.18};

static double luma_step(int quality)
{
    size_t i = 1;
    while (i + 1 < KILN_COUNT(knots) && knots[i].quality < quality)
        i++;
    double part =
        (double)(quality - knots[i - 1].quality) / (knots[i].quality - knots[i - 1].quality);
    return knots[i - 1].step + part * (knots[i].step - knots[i - 1].step);
}

/* Chroma's follows the quality less closely. */
static double base_step(int quality, uint32_t type)
{
    return type == KILN_VP8_CHROMA ? 16 * pow(luma_step(quality) / 16, 0.85) : luma_step(quality);
}

/* What to add to `from`, within `reach`, for the step nearest to the wanted one. */
static int32_t find_delta(uint32_t type, bool is_ac, double wanted, int32_t from, int32_t reach)
{
    int32_t best = 0;
    for (int32_t delta = -reach; delta <= reach; delta++)
        if (fabs(kiln_vp8_step(type, is_ac, from + delta) - wanted) <
            fabs(kiln_vp8_step(type, is_ac, from + best) - wanted))
            best = delta;
    return best;
}

static struct kiln_vp8_settings choose_settings(int quality)
{
    struct kiln_vp8_settings settings = {.filter_sharpness = FILTER_SHARPNESS};
    for (uint32_t i = 0; i < KILN_VP8_SEGMENTS; i++) {
        double step = luma_step(quality) * segment_ratios[i];
        settings.quantisers[i] =
            find_delta(KILN_VP8_LUMA_AC, true, step, 0, KILN_VP8_QUANTISERS - 1);
        settings.filter_levels[i] =
            kiln_least((int32_t)(FILTER_LEVEL_PER_STEP * step), KILN_VP8_MAX_FILTER_LEVEL);
    }
    for (uint32_t i = 0; i < KILN_VP8_DELTAS; i++)
        settings.deltas[i] = find_delta(deltas[i].type, deltas[i].is_ac,
                                        base_step(quality, deltas[i].type) * deltas[i].ratio,
                                        settings.quantisers[KILN_WEBP_PLAIN_SEGMENT], MAX_DELTA);
    return settings;
}

static int32_t delta_of(const struct kiln_vp8_settings *settings, uint32_t type, bool is_ac)
{
    for (uint32_t i = 0; i < KILN_VP8_DELTAS; i++)
        if (deltas[i].type == type && deltas[i].is_ac == is_ac)
            return settings->deltas[i];
    return 0;
}

static void set_rates(struct kiln_webp_quantiser *quantiser, const struct block_model *model)
{
    quantiser->zero_rate = (float)(KILN_WEBP_BIT * model->zero);
    quantiser->step_rate = (float)(KILN_WEBP_BIT * model->step);
    quantiser->first_step_rate = (float)(KILN_WEBP_BIT * model->first_step);
    quantiser->dear_steps_rate = (float)(KILN_WEBP_BIT * model->dear_steps);
    for (uint32_t i = 0; i < KILN_VP8_CONTEXTS; i++) {
        quantiser->empty_rates[i] = (float)(KILN_WEBP_BIT * model->empty * empty_factors[i]);
        quantiser->opening_rates[i] = (float)(KILN_WEBP_BIT * model->opening * opening_factors[i]);
    }
}

/* Where Y2 holds the DC, a block's own has a step of 0, and so gets no level. */
static struct kiln_webp_quantiser make_quantiser(const struct kiln_vp8_settings *settings,
                                                 int quality, uint32_t segment, uint32_t type)
{
    static const uint8_t frequencies[16] = {0, 1, 1, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 5, 5, 6};
    const struct block_model *model = &models[type];
    struct kiln_webp_quantiser quantiser = {0};
    for (uint32_t is_ac = kiln_vp8_first_place(type); is_ac < 2; is_ac++) {
        quantiser.steps[is_ac] = kiln_vp8_step(
            type, is_ac, settings->quantisers[segment] + delta_of(settings, type, is_ac));
        /* A trial's pixels run to 1, and its transform has twice the format's scale. */
        quantiser.inverse_steps[is_ac] = 255 / (2 * (float)quantiser.steps[is_ac]);
        quantiser.dead_zones[is_ac] = model->dead_zones[is_ac];
    }
    double unit = base_step(quality, type) * pow(segment_ratios[segment], model->segment_power);
    for (uint32_t place = 0; place < 16; place++) {
        double step = quantiser.steps[place > 0] / unit;
        quantiser.weights[place] = (float)(KILN_WEBP_BIT * ERROR_BITS *
                                           model->importances[frequencies[place]] * step * step);
    }
    set_rates(&quantiser, model);
    return quantiser;
}

struct kiln_vp8_settings kiln_webp_apply_quality(int quality, struct kiln_webp_search *search)
{
    struct kiln_vp8_settings settings = choose_settings(quality);
    for (uint32_t segment = 0; segment < KILN_VP8_SEGMENTS; segment++)
        for (uint32_t type = 0; type < KILN_VP8_BLOCK_TYPES; type++)
            search->quantisers[segment][type] = make_quantiser(&settings, quality, segment, type);
    return settings;
}
