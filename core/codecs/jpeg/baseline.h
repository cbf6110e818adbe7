/* The headers of a plainly valid baseline JPEG, which has one scan. */
#ifndef KILN_CORE_CODECS_JPEG_BASELINE_H
#define KILN_CORE_CODECS_JPEG_BASELINE_H

#include "core/codecs/jpeg/segments.h"

struct kiln_jpeg_baseline {
    struct kiln_jpeg_picture picture;
    struct kiln_span dc_tables[3]; /* of each component */
    struct kiln_span ac_tables[3];
    uint32_t interval_mcus; /* the whole scan, if there are no restart markers */
    struct kiln_span scan;  /* to the end of the file */
};

/* False for any other file, and for anything that libjpeg might refuse, warn of or guess at. */
bool kiln_jpeg_baseline_parse(struct kiln_span file, struct kiln_jpeg_baseline *out);

#endif
