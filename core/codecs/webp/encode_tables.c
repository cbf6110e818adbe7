#include "core/codecs/webp/encode_tables.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/codecs/webp/quality.h"
#include "core/codecs/webp/vp8.h"

/* The coder's rounding can cost a decision up to 3/256 of a bit more than its odds say. */
enum {
    ROUNDING_RATE = 3
};

static uint16_t rate_of(uint32_t probability, uint32_t bit)
{
    return (uint16_t)ceil(KILN_WEBP_BIT * (8 - log2(bit ? 256 - probability : probability)));
}

/* Returns its rate. */
static uint16_t make_code(struct kiln_vp8_code *code, const struct kiln_vp8_path *path,
                          const uint8_t *probabilities)
{
    uint32_t rate = 0;
    code->length = path->length;
    for (uint32_t i = 0; i < path->length; i++) {
        uint8_t probability = probabilities[path->steps[i].node];
        code->decisions[i] = kiln_vp8_decision(probability, path->steps[i].bit);
        rate += rate_of(probability, path->steps[i].bit) + ROUNDING_RATE;
    }
    return (uint16_t)rate;
}

static void fill_modes(struct kiln_webp_tables *tables)
{
    struct kiln_webp_search *search = &tables->search;
    for (uint32_t mode = 0; mode <= KILN_VP8_SPLIT; mode++)
        search->luma_mode_rates[mode] =
            make_code(&tables->luma_mode_codes[mode], &kiln_vp8_luma_mode_paths[mode],
                      kiln_vp8_luma_mode_probabilities);
    for (uint32_t mode = 0; mode < KILN_VP8_WHOLE_MODES; mode++)
        search->chroma_mode_rates[mode] =
            make_code(&tables->chroma_mode_codes[mode], &kiln_vp8_chroma_mode_paths[mode],
                      kiln_vp8_chroma_mode_probabilities);
    for (uint32_t above = 0; above < KILN_VP8_MODES; above++)
        for (uint32_t left = 0; left < KILN_VP8_MODES; left++)
            for (uint32_t mode = 0; mode < KILN_VP8_MODES; mode++)
                search->block_mode_rates[above][left][mode] = make_code(
                    &tables->block_mode_codes[above][left][mode], &kiln_vp8_block_mode_paths[mode],
                    kiln_vp8_block_mode_probabilities[above][left]);
}

static void add_field(struct kiln_vp8_fields *fields, int32_t value, uint16_t bits)
{
    fields->values[fields->count] = (uint16_t)value;
    fields->bits[fields->count++] = bits;
}

/* A flag, and unless the value is 0, its size and its sign. */
static void add_signed_field(struct kiln_vp8_fields *fields, int32_t value, uint16_t bits)
{
    if (value == 0)
        add_field(fields, 0, 1);
    else
        add_field(fields, (1 << bits | abs(value)) << 1 | (value < 0), bits + 2);
}

/* Section 19.2. */
static void fill_header(struct kiln_webp_tables *tables, const struct kiln_vp8_settings *settings)
{
    struct kiln_vp8_fields *fields = &tables->segment_fields;
    add_field(fields, 7, 3); /* there are a map and values, and those are absolute */
    for (uint32_t i = 0; i < KILN_VP8_SEGMENTS; i++)
        add_signed_field(fields, settings->quantisers[i], 7);
    for (uint32_t i = 0; i < KILN_VP8_SEGMENTS; i++)
        add_signed_field(fields, settings->filter_levels[i], 6);

    fields = &tables->frame_fields;
    add_field(fields, 0, 1); /* the normal loop filter */
    add_field(fields, settings->filter_levels[KILN_WEBP_PLAIN_SEGMENT], 6);
    add_field(fields, settings->filter_sharpness, 3);
    add_field(fields, 0, 3); /* no mode changes the filter, and levels have one partition */
    add_field(fields, settings->quantisers[KILN_WEBP_PLAIN_SEGMENT], 7);
    for (uint32_t i = 0; i < KILN_VP8_DELTAS; i++)
        add_signed_field(fields, settings->deltas[i], 4);
    add_field(fields, 0, 1); /* no later frame needs the probabilities */
}

static void fill_probabilities(struct kiln_webp_tables *tables)
{
    for (uint32_t odds = 1; odds < 256; odds++)
        tables->rate_of_odds[odds] = rate_of(odds, 0);
    memcpy(tables->default_probabilities, &kiln_vp8_default_probabilities, KILN_VP8_TOKEN_NODES);
    memcpy(tables->default_probabilities + KILN_VP8_ADAPTED_NODES, kiln_vp8_extra_probabilities,
           sizeof kiln_vp8_extra_probabilities);
    tables->default_probabilities[KILN_VP8_SIGN_NODE] = KILN_VP8_EVEN_ODDS;
    memcpy(tables->update_probabilities, &kiln_vp8_update_probabilities, KILN_VP8_TOKEN_NODES);
}

/* Section 12.3, row by row. Places 0 to 12 hold the mean of three around that pixel of the rim,
 * places 16 to 28 the mean of a pixel and the one before it, 31 the mean of both sides, and the
 * rest true motion. */
static const uint8_t palette_places[KILN_VP8_MODES][16] = {
    [KILN_VP8_DC] = {31, 31, 31, 31, 31, 31, 31, 31, 31, 31, 31, 31, 31, 31, 31, 31},
    [KILN_VP8_TRUE_MOTION] = {32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47},
    [KILN_VP8_VERTICAL] = {5, 6, 7, 8, 5, 6, 7, 8, 5, 6, 7, 8, 5, 6, 7, 8},
    [KILN_VP8_HORIZONTAL] = {3, 3, 3, 3, 2, 2, 2, 2, 1, 1, 1, 1, 0, 0, 0, 0},
    [KILN_VP8_LEFT_DOWN] = {6, 7, 8, 9, 7, 8, 9, 10, 8, 9, 10, 11, 9, 10, 11, 12},
    [KILN_VP8_RIGHT_DOWN] = {4, 5, 6, 7, 3, 4, 5, 6, 2, 3, 4, 5, 1, 2, 3, 4},
    [KILN_VP8_VERTICAL_RIGHT] = {21, 22, 23, 24, 4, 5, 6, 7, 3, 21, 22, 23, 2, 4, 5, 6},
    [KILN_VP8_VERTICAL_LEFT] = {22, 23, 24, 25, 6, 7, 8, 9, 23, 24, 25, 10, 7, 8, 9, 11},
    [KILN_VP8_HORIZONTAL_DOWN] = {20, 4, 5, 6, 19, 3, 20, 4, 18, 2, 19, 3, 17, 1, 18, 2},
    [KILN_VP8_HORIZONTAL_UP] = {19, 2, 18, 1, 18, 1, 17, 0, 17, 0, 16, 16, 16, 16, 16, 16},
};

static void fill_tables(const void *key, void *table)
{
    struct kiln_webp_tables *tables = memset(table, 0, sizeof *tables);
    struct kiln_vp8_settings settings = kiln_webp_apply_quality(*(const int *)key, &tables->search);
    fill_modes(tables);
    fill_header(tables, &settings);
    fill_probabilities(tables);
    memcpy(tables->search.palette_places, palette_places, sizeof palette_places);
}

struct kiln_buffer *kiln_webp_tables_get(struct kiln_stream *stream, int quality)
{
    const struct kiln_table table = {fill_tables, &quality, sizeof quality,
                                     sizeof(struct kiln_webp_tables)};
    return kiln_stream_table(stream, &table);
}
