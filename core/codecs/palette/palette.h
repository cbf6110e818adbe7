/* Reduces pictures to at most 256 colours, for GIF and PNG.
 *
 * A *census* counts the colours of one picture or many. A palette is chosen from it, and a *mapper*
 * then gives each pixel its index. Colours here are words whose bytes are red, green, blue and
 * straight alpha. */
#ifndef KILN_CORE_CODECS_PALETTE_PALETTE_H
#define KILN_CORE_CODECS_PALETTE_PALETTE_H

#include "core/codecs/common.h"

#define KILN_MAX_PALETTE_COLORS 256U
#define KILN_OPAQUE 0xFF000000U

/* The most that a census, a mapper and the choice of a palette take together. */
#define KILN_PALETTE_WORKING_BYTES (3 * KILN_MIB / 2)

/* For noise, on one core: counting, choosing and mapping. */
static inline uint64_t kiln_palette_work_ns(uint64_t pixels)
{
    return 250 * pixels + 800 * KILN_MIN(pixels, 16384);
}

struct kiln_color_table {
    uint32_t count;
    uint32_t colors[KILN_MAX_PALETTE_COLORS];
};

/* A row of an RGB or RGBA bitmap of u8. */
void kiln_colors_load(const struct kiln_bitmap *pixels, uint32_t y, uint32_t *colors);

/* Its index, or the table's count if it is absent. */
uint32_t kiln_color_table_find(const struct kiln_color_table *table, uint32_t color);

/* The bits that an index into so many colours takes, at least 1. */
static inline uint32_t kiln_index_bits(uint32_t colors)
{
    return colors > 2 ? 32 - (uint32_t)__builtin_clz(colors - 1) : 1;
}

/* census.c */

struct kiln_census;

/* NULL if memory runs out. `free` destroys it. */
struct kiln_census *kiln_census_create(void);
void kiln_census_clear(struct kiln_census *census);

/* Counts the pixels of a row, or those for which `counted` is not zero, unless that is NULL. The
 * row above shows which lie on edges; the first row passes itself. */
void kiln_census_add(struct kiln_census *census, const uint32_t *row, const uint32_t *above,
                     const uint8_t *counted, uint32_t width);

/* Adds each counted colour that the table lacks. False, with the table spoilt, if it would then
 * have more than `most`. */
bool kiln_census_list(const struct kiln_census *census, uint32_t most,
                      struct kiln_color_table *table);

/* choose.c */

/* Adds colours to the table, up to `most` in all, so that it suits the census. Those that it has
 * already stay in their places. False if memory runs out. */
KILN_MUST_CHECK bool kiln_palette_choose(const struct kiln_census *census, uint32_t most,
                                         struct kiln_color_table *table);

/* How far the counted pixels are from their nearest colours, in squared levels of 8 bits. An error
 * counts for less on an edge, which hides it. */
struct kiln_palette_error {
    double mean;  /* over the pixels that have no colour of their own */
    double worst; /* of any colour */
    double plain; /* the mean over all pixels, with edges counted in full */
    bool is_exact;
};

struct kiln_palette_error kiln_palette_judge(const struct kiln_census *census,
                                             const struct kiln_color_table *table);

/* mapper.c */

struct kiln_mapper;

/* NULL if memory runs out. `free` destroys it. */
struct kiln_mapper *kiln_mapper_create(void);

/* The table must have a colour. */
void kiln_mapper_use(struct kiln_mapper *mapper, const struct kiln_color_table *table,
                     bool dithers);

/* The index depends on nothing but the colour and its place, so a pixel that does not change
 * between frames keeps it. A colour that the table has is never dithered. */
uint8_t kiln_mapper_index(struct kiln_mapper *mapper, uint32_t color, uint32_t x, uint32_t y);

#endif
