/* Inflates the pixel data of a PNG piece by piece, wherever its chunks lie. */
#ifndef KILN_CORE_CODECS_PNG_DATA_H
#define KILN_CORE_CODECS_PNG_DATA_H

#include <zlib.h>

#include "core/codecs/png/png.h"

/* It must not move while it is open. */
struct kiln_png_data {
    z_stream zlib;
    int result;            /* of the last call to zlib */
    struct kiln_span rest; /* the chunks that follow the current one */
    bool is_patch; /* of an animation: it may lie in fdAT chunks, and ends at the next fcTL */
    const struct kiln_decode_options *options;
    struct kiln_span unfed; /* of the current chunk */
    bool has_wrong_crc;     /* in the header or the data so far */
    bool met_end_chunk;
    bool met_unknown_chunk; /* one that may not be skipped */
};

/* Close it whatever the outcome. */
KILN_MUST_CHECK enum kiln_status kiln_png_data_open(struct kiln_png_data *data,
                                                    struct kiln_span chunks, bool is_patch,
                                                    const struct kiln_decode_options *options,
                                                    struct kiln_error *err);
void kiln_png_data_close(struct kiln_png_data *data);

KILN_MUST_CHECK enum kiln_status kiln_png_data_read(struct kiln_png_data *data, uint8_t *to,
                                                    size_t count, struct kiln_error *err);

/* After the last line. The data has two checksums, its chunks' and its own. If one of them is wrong
 * or missing, its writer was careless. If neither holds, the pixels have changed. */
KILN_MUST_CHECK enum kiln_status kiln_png_data_verify(struct kiln_png_data *data,
                                                      struct kiln_error *err);

#endif
