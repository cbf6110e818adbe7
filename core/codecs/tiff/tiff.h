/* The parts of the TIFF codec, which works through libtiff. */
#ifndef KILN_CORE_CODECS_TIFF_TIFF_H
#define KILN_CORE_CODECS_TIFF_TIFF_H

#include <tiffio.h>

#include "core/codecs/common.h"
#include "core/codecs/frames.h"

/* A TIFF in memory. It must not move while it is open. */
struct kiln_tiff {
    TIFF *handle;
    struct kiln_span in;
    struct kiln_bytes *out; /* NULL when reading */
    size_t start;           /* of the file within `out` */
    uint64_t position;
    bool writes_big_endian;
    char problem[160]; /* libtiff's first report of damage, or empty */
};

/* Opens `out` if it is set, and else `in`. Close it whatever the outcome. */
KILN_MUST_CHECK enum kiln_status kiln_tiff_open(struct kiln_tiff *tiff, struct kiln_error *err);
void kiln_tiff_close(struct kiln_tiff *tiff);

/* Turns the problem that libtiff reported into an error. */
enum kiln_status kiln_tiff_fail(const struct kiln_tiff *tiff, struct kiln_error *err);

/* Previews and masks, which some files keep among their pages, are not counted. The missing end of
 * a truncated file counts as one page unless `is_lenient`, so that a job which reaches it fails. */
uint32_t kiln_tiff_count_pages(struct kiln_span file, bool is_lenient);

/* Gives the offset of a page's directory. Refuses camera raw files, and more metadata than libtiff
 * should copy. */
KILN_MUST_CHECK enum kiln_status kiln_tiff_find_page(struct kiln_span file, uint32_t page,
                                                     uint64_t *directory, struct kiln_error *err);

/* How a page is stored. */
struct kiln_tiff_layout {
    struct kiln_shape shape; /* of the decoded pixels */
    uint16_t photometric;
    uint16_t compression;
    uint16_t bits;
    uint16_t sample_format;
    uint16_t samples;      /* of a stored pixel */
    uint16_t colors;       /* colour samples, which come first */
    uint16_t alpha_sample; /* its index, or 0 without one */
    uint16_t used_samples; /* the colours and any alpha */
    bool planar;
    bool premultiplied;
    bool needs_rgba_reader; /* a colour space that only libtiff's 8-bit converter knows */
    struct kiln_span icc;   /* owned by the handle */
};

static inline bool kiln_tiff_is_lab(const struct kiln_tiff_layout *layout)
{
    return layout->photometric == PHOTOMETRIC_CIELAB || layout->photometric == PHOTOMETRIC_ICCLAB;
}

/* The stored bytes of a strip or tile, as far as the file has them. */
struct kiln_span kiln_tiff_block_data(const struct kiln_tiff *tiff, uint32_t block);

void kiln_tiff_read_metadata(TIFF *handle, struct kiln_header *header);

/* Before any pixels are written. The file must have the byte order of the EXIF. */
KILN_MUST_CHECK bool kiln_tiff_write_metadata(struct kiln_tiff *tiff,
                                              const struct kiln_encode_options *options);

/* From X, Y and Z, as fractions of the file's white, to linear red, green and blue. */
struct kiln_tiff_lab {
    double weights[3][3];
};

/* White is D50, as in Photoshop, unless the file names a plausible one. */
void kiln_tiff_lab_prepare(TIFF *handle, struct kiln_tiff_lab *lab);

/* From pixels of the used samples to those of the layout's shape, at the same depth. */
void kiln_tiff_lab_to_rgb(const struct kiln_tiff_lab *lab, const struct kiln_tiff_layout *layout,
                          const uint8_t *from, uint32_t count, uint8_t *to);

KILN_MUST_CHECK enum kiln_status kiln_tiff_decode(struct kiln_tiff *tiff,
                                                  const struct kiln_tiff_layout *layout,
                                                  bool lenient, const struct kiln_bitmap *pixels,
                                                  struct kiln_error *err);

extern const struct kiln_frame_writer kiln_tiff_writer;

struct kiln_encode_cost kiln_tiff_encode_cost(struct kiln_shape shape,
                                              const struct kiln_encode_options *options);
enum kiln_status kiln_tiff_encode(const struct kiln_bitmap *pixels,
                                  const struct kiln_encode_options *options, struct kiln_bytes *out,
                                  struct kiln_error *err);

#endif
