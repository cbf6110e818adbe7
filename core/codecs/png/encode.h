/* The parts of a PNG file, from which writer.c makes stills and animations. Each appends, and sets
 * `failed` if memory runs out. */
#ifndef KILN_CORE_CODECS_PNG_ENCODE_H
#define KILN_CORE_CODECS_PNG_ENCODE_H

#include "core/codecs/palette/palette.h"
#include "core/codecs/png/png.h"

/* The bits of an index into so many colours: 1, 2, 4 or 8. */
static inline uint32_t kiln_png_index_depth(uint32_t colors)
{
    return colors <= 2 ? 1 : colors <= 4 ? 2 : colors <= 16 ? 4 : 8;
}

/* All that comes before the pixels. The table is empty unless they are indices. */
void kiln_png_append_start(struct kiln_bytes *out, struct kiln_shape shape,
                           const struct kiln_color_table *table,
                           const struct kiln_encode_options *options);

/* Filters and deflates pixels, or rows of packed indices. It ends early if it is to stop. */
void kiln_png_pack(const struct kiln_bitmap *pixels, const struct kiln_encode_options *options,
                   bool are_indices, struct kiln_bytes *packed);
struct kiln_encode_cost kiln_png_pack_cost(struct kiln_shape shape,
                                           const struct kiln_encode_options *options,
                                           bool are_indices);

#endif
