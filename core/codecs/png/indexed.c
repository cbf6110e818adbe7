#include "core/codecs/png/indexed.h"

#include <stdlib.h>

#include "core/codecs/png/encode.h"

/* A palette looks the same within these errors, as kiln_palette_judge gives them. */
#define ALIKE_MEAN_ERROR 1.0
#define ALIKE_WORST_ERROR 16.0
#define ALIKE_PLAIN_ERROR 1.6 /* a PSNR of 46 dB */

enum {
    /* A step such as `pad` may add this many, and the colours may still be labels. */
    ADDED_COLORS = 8,
    LEAST_TRIED_COLORS = 8,
};

void kiln_png_add_index_cost(struct kiln_shape shape, const struct kiln_encode_options *options,
                             struct kiln_encode_cost *cost)
{
    uint64_t pixels = kiln_shape_pixels(shape);
    struct kiln_encode_cost indices =
        kiln_png_pack_cost((struct kiln_shape){shape.width, shape.height, 1}, options, true);
    /* Packed indices may be few enough for a higher effort. */
    struct kiln_encode_cost packed = kiln_png_pack_cost(
        (struct kiln_shape){(shape.width + 7) / 8, shape.height, 1}, options, true);
    indices.working_bytes = KILN_MAX(indices.working_bytes, packed.working_bytes);
    indices.work_ns += kiln_palette_work_ns(pixels);
    indices.working_bytes += pixels + indices.file_bytes + KILN_PALETTE_WORKING_BYTES;
    indices.file_bytes += sizeof(struct kiln_color_table);
    if (!options->palette) {
        indices.work_ns += cost->work_ns;
        indices.working_bytes =
            KILN_MAX(indices.working_bytes, cost->working_bytes + KILN_PALETTE_WORKING_BYTES);
        indices.file_bytes = KILN_MAX(indices.file_bytes, cost->file_bytes);
    }
    *cost = indices;
}

enum kiln_status kiln_png_indexer_count(struct kiln_png_indexer *indexer,
                                        const struct kiln_bitmap *pixels,
                                        const struct kiln_stop *stop, struct kiln_error *err)
{
    size_t width = pixels->shape.width;
    if (!indexer->census)
        indexer->census = kiln_census_create();
    uint32_t *rows = indexer->census ? malloc(2 * width * sizeof *rows) : NULL;
    if (!rows)
        return kiln_fail_memory(err);
    for (uint32_t y = 0; y < pixels->shape.height && !kiln_should_stop(stop); y++) {
        uint32_t *row = rows + y % 2 * width;
        kiln_colors_load(pixels, y, row);
        kiln_census_add(indexer->census, row, y > 0 ? rows + (y - 1) % 2 * width : row, NULL,
                        (uint32_t)width);
    }
    free(rows);
    return kiln_should_stop(stop) ? kiln_fail_stopped(err) : KILN_OK;
}

/* 192, 128, 96, 64 and so on. */
static uint32_t fewer(uint32_t colors)
{
    return colors % 3 ? colors / 4 * 3 : colors / 3 * 2;
}

/* The smallest table that looks the same, or an empty one. */
static bool choose_alike(const struct kiln_census *census, const struct kiln_color_table *start,
                         struct kiln_color_table *table)
{
    for (uint32_t most = KILN_MAX_PALETTE_COLORS; most >= LEAST_TRIED_COLORS; most = fewer(most)) {
        struct kiln_color_table tried = *start;
        if (!kiln_palette_choose(census, most, &tried))
            return false;
        struct kiln_palette_error error = kiln_palette_judge(census, &tried);
        if (error.mean > ALIKE_MEAN_ERROR || error.worst > ALIKE_WORST_ERROR ||
            error.plain > ALIKE_PLAIN_ERROR)
            break;
        *table = tried;
    }
    return true;
}

/* Opaque colours go last, where the tRNS chunk need not list them. */
static void sort_table(struct kiln_color_table *table)
{
    for (uint32_t i = 0, translucent = 0; i < table->count; i++) {
        uint32_t color = table->colors[i];
        if (color < KILN_OPAQUE) {
            table->colors[i] = table->colors[translucent];
            table->colors[translucent++] = color;
        }
    }
}

enum kiln_status kiln_png_indexer_choose(struct kiln_png_indexer *indexer,
                                         const struct kiln_encode_options *options, bool wants_gaps,
                                         struct kiln_error *err)
{
    struct kiln_color_table *table = &indexer->table;
    const struct kiln_color_table start = {.count = wants_gaps};
    uint32_t most_exact =
        options->palette ? KILN_MAX_PALETTE_COLORS
                         : KILN_MIN(options->source_colors + ADDED_COLORS, KILN_MAX_PALETTE_COLORS);
    bool chosen = true;
    if (!kiln_census_list(indexer->census, most_exact, table)) {
        *table = options->palette ? start : (struct kiln_color_table){0};
        chosen = options->palette
                     ? kiln_palette_choose(indexer->census, KILN_MAX_PALETTE_COLORS, table)
                     : options->source_colors > KILN_MAX_PALETTE_COLORS ||
                           choose_alike(indexer->census, &start, table);
    } else if (wants_gaps && table->count < KILN_MAX_PALETTE_COLORS &&
               kiln_color_table_find(table, 0) == table->count) {
        table->colors[table->count++] = 0;
    }
    indexer->mapper = chosen ? kiln_mapper_create() : NULL;
    if (!indexer->mapper)
        return kiln_fail_memory(err);
    sort_table(table);
    if (table->count > 0)
        kiln_mapper_use(indexer->mapper, table, options->palette);
    return KILN_OK;
}

void kiln_png_indexer_pack(const struct kiln_png_indexer *indexer, const struct kiln_bitmap *pixels,
                           struct kiln_rectangle area, const struct kiln_encode_options *options,
                           struct kiln_bytes *packed)
{
    uint32_t bits = kiln_png_index_depth(indexer->table.count);
    struct kiln_shape shape = {(uint32_t)kiln_div_up((uint64_t)area.width * bits, 8), area.height,
                               1};
    struct kiln_bitmap indices = {shape, calloc(1, kiln_shape_bytes(shape))};
    uint32_t *colors = malloc(area.width * sizeof *colors);
    packed->failed |= !indices.pixels || !colors;
    for (uint32_t y = 0;
         indices.pixels && colors && y < area.height && !kiln_should_stop(options->stop); y++) {
        uint8_t *row = kiln_bitmap_row(&indices, y);
        kiln_colors_load(pixels, y, colors);
        for (uint32_t x = 0; x < area.width; x++) {
            uint8_t index = kiln_mapper_index(indexer->mapper, colors[x], area.x + x, area.y + y);
            row[x * bits / 8] |= (uint8_t)(index << (8 - bits - x * bits % 8));
        }
    }
    if (!packed->failed && !kiln_should_stop(options->stop))
        kiln_png_pack(&indices, options, true, packed);
    free(colors);
    free(indices.pixels);
}

void kiln_png_indexer_destroy(struct kiln_png_indexer *indexer)
{
    free(indexer->census);
    free(indexer->mapper);
    *indexer = (struct kiln_png_indexer){0};
}
