/* Writes a PNG's pixels as indices into a palette. They are RGB or RGBA, of u8. */
#ifndef KILN_CORE_CODECS_PNG_INDEXED_H
#define KILN_CORE_CODECS_PNG_INDEXED_H

#include "core/codecs/palette/palette.h"
#include "core/codecs/png/png.h"

/* Starts zeroed. */
struct kiln_png_indexer {
    struct kiln_census *census;
    struct kiln_mapper *mapper;
    struct kiln_color_table table; /* empty if no palette suits */
};

/* Whether the options ask for a palette, or allow one. */
static inline bool kiln_png_may_index(const struct kiln_encode_options *options)
{
    return options->palette || options->source_colors > 0;
}

/* Turns the cost of a full-colour file into that of one that may have a palette. */
void kiln_png_add_index_cost(struct kiln_shape shape, const struct kiln_encode_options *options,
                             struct kiln_encode_cost *cost);

/* For each picture that the palette is to serve. */
KILN_MUST_CHECK enum kiln_status kiln_png_indexer_count(struct kiln_png_indexer *indexer,
                                                        const struct kiln_bitmap *pixels,
                                                        const struct kiln_stop *stop,
                                                        struct kiln_error *err);

/* After the last picture is counted. With `wants_gaps`, the table has the colour 0 if there is room
 * for it. */
KILN_MUST_CHECK enum kiln_status kiln_png_indexer_choose(struct kiln_png_indexer *indexer,
                                                         const struct kiln_encode_options *options,
                                                         bool wants_gaps, struct kiln_error *err);

/* As kiln_png_pack, for the pixels of `area` of a picture. */
void kiln_png_indexer_pack(const struct kiln_png_indexer *indexer, const struct kiln_bitmap *pixels,
                           struct kiln_rectangle area, const struct kiln_encode_options *options,
                           struct kiln_bytes *packed);

void kiln_png_indexer_destroy(struct kiln_png_indexer *indexer);

#endif
