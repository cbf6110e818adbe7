/* The parts of the PNG codec. */
#ifndef KILN_CORE_CODECS_PNG_PNG_H
#define KILN_CORE_CODECS_PNG_PNG_H

#include "core/codecs/common.h"

enum {
    KILN_PNG_SIGNATURE_BYTES = 8,
    KILN_PNG_IHDR_BYTES = 13,
    KILN_PNG_PHYS_BYTES = 9,
    KILN_PNG_SEQUENCE_BYTES = 4, /* that start an animation's fcTL and fdAT chunks */
    KILN_PNG_IHDR_OFFSET = KILN_PNG_SIGNATURE_BYTES + 8,
    KILN_PNG_MAX_CHUNKS = 1 << 17, /* that Kiln walks: a gigabyte in the usual chunks of 8 KiB */
    KILN_PNG_LINE_MARGIN_BYTES = 16,
};

/* Of IHDR's colour type, whose first two are bits. */
enum {
    KILN_PNG_HAS_COLOR = 2,
    KILN_PNG_HAS_ALPHA = 4,
    KILN_PNG_PALETTE_TYPE = 3,
};

/* The first byte of a line. */
enum {
    KILN_PNG_FILTER_NONE,
    KILN_PNG_FILTER_SUB,
    KILN_PNG_FILTER_UP,
    KILN_PNG_FILTER_AVG,
    KILN_PNG_FILTER_PAETH,
};

/* The content follows the four letters of the name, and a checksum of both follows that. */
struct kiln_png_chunk {
    const uint8_t *name;
    struct kiln_span content;
};

/* False unless a whole chunk starts *rest. */
static inline bool kiln_png_take_chunk(struct kiln_span *rest, struct kiln_png_chunk *chunk)
{
    const size_t frame_bytes = 12; /* length, name and checksum */
    if (rest->size < frame_bytes || kiln_load_be32(rest->data) > rest->size - frame_bytes)
        return false;
    *chunk = (struct kiln_png_chunk){rest->data + 4, {rest->data + 8, kiln_load_be32(rest->data)}};
    *rest = kiln_span_after(*rest, frame_bytes + chunk->content.size);
    return true;
}

static inline bool kiln_png_chunk_is(struct kiln_png_chunk chunk, const char name[4])
{
    return memcmp(chunk.name, name, 4) == 0;
}

bool kiln_png_chunk_is_intact(struct kiln_png_chunk chunk);

/* Whether its name is four letters, the first in lower case, so that a decoder may skip it. */
bool kiln_png_chunk_is_ancillary(struct kiln_png_chunk chunk);

#define KILN_PNG_XMP_KEYWORD "XML:com.adobe.xmp\0"

void kiln_png_append_chunk(struct kiln_bytes *out, const char name[4], const void *data,
                           size_t size);

/* The content of each chunk that states colour with numbers, or NULL. Starts zeroed. */
struct kiln_png_color_chunks {
    const uint8_t *cicp, *clli, *mdcv, *srgb, *gama, *chrm;
};

void kiln_png_note_color(struct kiln_png_chunk chunk, struct kiln_png_color_chunks *found);

/* cICP outranks an ICC profile; the first function is false without a usable one. gAMA and cHRM
 * count only if there is no profile. */
bool kiln_png_read_cicp(const struct kiln_png_color_chunks *found, struct kiln_color_label *label);
struct kiln_color_label kiln_png_read_gamma(const struct kiln_png_color_chunks *found);

/* Appends the chunks for a normalised label. False if a profile should follow them, as many readers
 * know neither cICP nor cHRM. */
bool kiln_png_append_label(struct kiln_bytes *out, const struct kiln_color_label *label);

/* The IHDR field for pixels that are stored as they are. */
static inline uint8_t kiln_png_color_type(struct kiln_shape shape)
{
    return (shape.channels > 2 ? KILN_PNG_HAS_COLOR : 0) |
           (kiln_has_alpha(shape) ? KILN_PNG_HAS_ALPHA : 0);
}

/* libdeflate takes a whole image in one call, which cannot be stopped. An image with more bytes of
 * samples than this goes through zlib a row at a time. 24 megapixels of RGBA still fit. */
#define KILN_PNG_MAX_WHOLE_BYTES (96 * KILN_MIB)

/* A plain file stores the very samples that it decodes to, row by row: it has no palette,
 * transparent colour, packed samples or interlacing. For one, this sets the header's working bytes
 * and spare rows. */
void kiln_png_plan_plain(struct kiln_span file, struct kiln_header *header);

/* False for any other file, for any flaw, and if memory runs out. `pixels` then holds rubbish. */
bool kiln_png_decode_plain(struct kiln_span file, const struct kiln_bitmap *pixels);

enum kiln_status kiln_png_decode_general(struct kiln_span file,
                                         const struct kiln_decode_options *options,
                                         const struct kiln_bitmap *pixels, struct kiln_error *err);

/* Likewise for a patch of an animation, whose data starts `chunks`. It may be given alpha. */
enum kiln_status kiln_png_decode_patch(struct kiln_span file, struct kiln_span chunks,
                                       const struct kiln_decode_options *options,
                                       const struct kiln_bitmap *pixels, struct kiln_error *err);

/* Restores a row from `line`, which starts with its filter; false if there is no such filter. Each
 * pointer needs a margin after the row's end. `above` is all zeros for the first row. */
bool kiln_png_unfilter(struct kiln_shape shape, const uint8_t *restrict line,
                       const uint8_t *restrict above, uint8_t *restrict row);

/* Swaps 16-bit samples between PNG's byte order and Kiln's. */
static inline void kiln_png_swap_samples(uint8_t *row, size_t row_bytes)
{
    for (size_t i = 0; i < row_bytes; i += 2) {
        uint8_t first = row[i];
        row[i] = row[i + 1];
        row[i + 1] = first;
    }
}

struct kiln_encode_cost kiln_png_encode_cost(struct kiln_shape shape,
                                             const struct kiln_encode_options *options);
enum kiln_status kiln_png_encode(const struct kiln_bitmap *pixels,
                                 const struct kiln_encode_options *options, struct kiln_bytes *out,
                                 struct kiln_error *err);

#endif
