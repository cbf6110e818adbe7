#include "core/codecs/gif/painter.h"

#include <stdlib.h>

#include "core/codecs/canvas.h"
#include "core/codecs/palette/space.h"

/* What a frame does to a pixel. */
enum stroke {
    STROKE_NONE,
    STROKE_CHANGE,
    STROKE_REPAIR, /* it has not changed, but disposal has cleared it */
};

/* A palette serves a later frame if its error there is at most this many times that on its own. */
#define REUSE_TOLERANCE 1.3

/* Repairs keep their colours, unless that leaves the changes with a larger mean error than this. */
#define MAX_CROWDED_ERROR 25.0

bool kiln_gif_painter_create(struct kiln_gif_painter *painter, struct kiln_shape shape,
                             uint32_t frames)
{
    size_t pixels = kiln_shape_pixels(shape);
    *painter = (struct kiln_gif_painter){.width = shape.width,
                                         .height = shape.height,
                                         .may_clear = frames > 1 && kiln_has_alpha(shape),
                                         .indices = malloc(pixels),
                                         .source = calloc(pixels, sizeof(uint32_t)),
                                         .shown = calloc(pixels, sizeof(uint32_t)),
                                         .strokes = malloc(pixels),
                                         .row = malloc(shape.width * sizeof(uint32_t)),
                                         .census = kiln_census_create(),
                                         .mapper = kiln_mapper_create()};
    return painter->indices && painter->source && painter->shown && painter->strokes &&
           painter->row && painter->census && painter->mapper;
}

void kiln_gif_painter_destroy(struct kiln_gif_painter *painter)
{
    free(painter->indices);
    free(painter->source);
    free(painter->shown);
    free(painter->strokes);
    free(painter->row);
    free(painter->census);
    free(painter->mapper);
    *painter = (struct kiln_gif_painter){0};
}

/* A GIF's pixel is opaque or invisible, whichever is nearer. */
static const uint32_t *load_row(const struct kiln_gif_painter *painter,
                                const struct kiln_bitmap *pixels, uint32_t y)
{
    uint32_t *row = painter->row;
    kiln_colors_load(pixels, y, row);
    for (uint32_t x = 0; x < painter->width; x++)
        row[x] = row[x] >> 31 ? row[x] | KILN_OPAQUE : 0;
    return row;
}

/* Grows a box by the part of a row from `left` up to `end`, if `end` is not 0. */
static struct kiln_rectangle with_run(struct kiln_rectangle box, uint32_t y, uint32_t left,
                                      uint32_t end)
{
    return end ? kiln_rectangle_join(box, (struct kiln_rectangle){left, y, end - left, 1}) : box;
}

struct kiln_rectangle kiln_gif_painter_find_vanishing(const struct kiln_gif_painter *painter,
                                                      const struct kiln_bitmap *pixels)
{
    struct kiln_rectangle box = {0};
    for (uint32_t y = 0; painter->may_clear && y < painter->height; y++) {
        const uint32_t *row = load_row(painter, pixels, y);
        const uint32_t *shown = painter->shown + (size_t)y * painter->width;
        uint32_t left = 0;
        uint32_t end = 0;
        for (uint32_t x = 0; x < painter->width; x++) {
            if (row[x] == 0 && shown[x] != 0) {
                left = end ? left : x;
                end = x + 1;
            }
        }
        box = with_run(box, y, left, end);
    }
    return box;
}

/* Takes in the frame, and returns the box around its strokes. */
static struct kiln_rectangle find_strokes(struct kiln_gif_painter *painter,
                                          const struct kiln_bitmap *pixels,
                                          struct kiln_rectangle cleared)
{
    struct kiln_rectangle box = {0};
    for (uint32_t y = 0; y < painter->height; y++) {
        const uint32_t *row = load_row(painter, pixels, y);
        size_t at = (size_t)y * painter->width;
        uint32_t left = 0;
        uint32_t end = 0;
        for (uint32_t x = 0; x < painter->width; x++, at++) {
            bool is_cleared = x - cleared.x < cleared.width && y - cleared.y < cleared.height;
            bool is_new = row[x] != painter->source[at] && row[x] != painter->shown[at];
            enum stroke stroke = row[x] == 0  ? STROKE_NONE
                                 : is_new     ? STROKE_CHANGE
                                 : is_cleared ? STROKE_REPAIR
                                              : STROKE_NONE;
            painter->strokes[at] = (uint8_t)stroke;
            painter->source[at] = row[x];
            if (is_cleared && stroke != STROKE_REPAIR)
                painter->shown[at] = 0;
            if (stroke != STROKE_NONE) {
                left = end ? left : x;
                end = x + 1;
            }
        }
        box = with_run(box, y, left, end);
    }
    return box;
}

/* Takes a census of `colors` in the area, where the bit of the pixel's stroke is set. Returns
 * whether that left any pixel out. */
static bool count(struct kiln_gif_painter *painter, const uint32_t *colors, uint32_t stroke_bits)
{
    struct kiln_rectangle area = painter->area;
    uint8_t *counted = (uint8_t *)painter->row;
    bool has_gaps = false;
    kiln_census_clear(painter->census);
    for (uint32_t y = area.y; y < area.y + area.height; y++) {
        size_t at = (size_t)y * painter->width + area.x;
        for (uint32_t x = 0; x < area.width; x++) {
            counted[x] = stroke_bits >> painter->strokes[at + x] & 1;
            has_gaps |= !counted[x];
        }
        kiln_census_add(painter->census, colors + at, colors + at - (y > 0 ? painter->width : 0),
                        counted, area.width);
    }
    return has_gaps;
}

static bool try_palette(struct kiln_gif_painter *painter, const struct kiln_gif_palette *palette,
                        const struct kiln_color_table *repairs)
{
    if (palette->table.count == 0 ||
        (painter->has_gaps && palette->table.count == KILN_MAX_PALETTE_COLORS))
        return false;
    for (uint32_t i = 0; i < repairs->count; i++)
        if (kiln_color_table_find(&palette->table, repairs->colors[i]) == palette->table.count)
            return false;
    struct kiln_palette_error error = kiln_palette_judge(painter->census, &palette->table);
    return error.is_exact ||
           (error.mean <= REUSE_TOLERANCE * palette->error && error.worst <= 16 * palette->error);
}

/* Changes of exactly 256 colours leave no index for gaps, so those are filled if that adds none. */
static bool try_without_gaps(struct kiln_gif_painter *painter)
{
    struct kiln_color_table table = {0};
    if (painter->may_clear || painter->frames == 0 ||
        !kiln_census_list(painter->census, KILN_MAX_PALETTE_COLORS, &table) ||
        table.count < KILN_MAX_PALETTE_COLORS)
        return false;
    count(painter, painter->source, UINT32_MAX);
    if (!kiln_census_list(painter->census, KILN_MAX_PALETTE_COLORS, &table)) {
        count(painter, painter->source, 1U << STROKE_CHANGE);
        return false;
    }
    struct kiln_rectangle area = painter->area;
    for (uint32_t y = area.y; y < area.y + area.height; y++)
        memset(painter->strokes + (size_t)y * painter->width + area.x, STROKE_CHANGE, area.width);
    painter->palette = (struct kiln_gif_palette){table};
    painter->has_gaps = false;
    return true;
}

/* Only an exact palette takes the transparent index's place, since later frames may share it. */
static bool make_palette(struct kiln_gif_painter *painter, const struct kiln_color_table *repairs)
{
    const uint32_t most = KILN_MAX_PALETTE_COLORS - 1;
    struct kiln_gif_palette *palette = &painter->palette;
    *palette = (struct kiln_gif_palette){*repairs};
    if (!kiln_census_list(painter->census, most + !painter->has_gaps, &palette->table)) {
        palette->table = *repairs;
        if (!kiln_palette_choose(painter->census, most, &palette->table))
            return false;
        palette->error = kiln_palette_judge(painter->census, &palette->table).mean;
    }
    if (palette->table.count == 0)
        palette->table.colors[palette->table.count++] = KILN_OPAQUE;
    return true;
}

/* Keeping a palette saves its bytes, and keeps the dithering of what changes only slightly. */
static bool choose_palette(struct kiln_gif_painter *painter, bool has_repairs)
{
    const uint32_t all_strokes = 1U << STROKE_CHANGE | 1U << STROKE_REPAIR;
    const struct kiln_color_table none = {0};
    struct kiln_color_table repairs = none;
    if (has_repairs)
        count(painter, painter->shown, 1U << STROKE_REPAIR);
    bool keeps_repairs =
        !has_repairs || kiln_census_list(painter->census, KILN_MAX_PALETTE_COLORS - 1, &repairs);
    painter->has_gaps = count(painter, painter->source, 1U << STROKE_CHANGE) || painter->may_clear;

    painter->has_own_palette =
        !(keeps_repairs && try_palette(painter, &painter->first_palette, &repairs));
    if (!painter->has_own_palette) {
        painter->palette = painter->first_palette;
        return true;
    }
    if (keeps_repairs) {
        if (try_palette(painter, &painter->palette, &repairs) || try_without_gaps(painter))
            return true;
        if (!make_palette(painter, &repairs))
            return false;
        if (repairs.count == 0 || painter->palette.error <= MAX_CROWDED_ERROR)
            return true;
    }
    count(painter, painter->source, all_strokes);
    return make_palette(painter, &none);
}

static bool is_as_near(uint32_t wanted, uint32_t color, uint32_t other)
{
    struct kiln_shade shade = kiln_shade_of(wanted);
    return color != 0 && other != wanted &&
           kiln_shade_distance(shade, kiln_shade_of(color)) <=
               kiln_shade_distance(shade, kiln_shade_of(other));
}

/* A pixel is left alone if what shows there is as near as its new colour would be. */
static void map_row(struct kiln_gif_painter *painter, uint32_t y)
{
    const struct kiln_color_table *table = &painter->palette.table;
    bool has_transparent = table->count < KILN_MAX_PALETTE_COLORS;
    for (uint32_t x = painter->area.x; x < painter->area.x + painter->area.width; x++) {
        size_t at = (size_t)y * painter->width + x;
        enum stroke stroke = painter->strokes[at];
        painter->indices[at] = (uint8_t)table->count;
        if (stroke == STROKE_NONE)
            continue;
        uint32_t wanted = stroke == STROKE_REPAIR ? painter->shown[at] : painter->source[at];
        uint8_t index = kiln_mapper_index(painter->mapper, wanted, x, y);
        if (stroke == STROKE_CHANGE && has_transparent &&
            is_as_near(wanted, painter->shown[at], table->colors[index])) {
            painter->has_gaps = true;
            continue;
        }
        painter->indices[at] = index;
        painter->shown[at] = table->colors[index];
    }
}

bool kiln_gif_paint(struct kiln_gif_painter *painter, const struct kiln_bitmap *pixels,
                    struct kiln_rectangle cleared)
{
    painter->area = find_strokes(painter, pixels, cleared);
    if (painter->frames == 0)
        painter->area = (struct kiln_rectangle){0, 0, painter->width, painter->height};
    else if (painter->area.width == 0)
        painter->area = (struct kiln_rectangle){0, 0, 1, 1};
    if (!choose_palette(painter, cleared.width > 0))
        return false;
    if (painter->frames++ == 0) {
        painter->first_palette = painter->palette;
        painter->has_own_palette = false;
    }
    kiln_mapper_use(painter->mapper, &painter->palette.table, true);
    for (uint32_t y = painter->area.y; y < painter->area.y + painter->area.height; y++)
        map_row(painter, y);
    return true;
}
