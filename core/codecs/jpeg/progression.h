/* The scans of a progressive JPEG that is plainly valid, and gives every bit of every coefficient.
 */
#ifndef KILN_CORE_CODECS_JPEG_PROGRESSION_H
#define KILN_CORE_CODECS_JPEG_PROGRESSION_H

#include "core/codecs/jpeg/segments.h"
#include "kernels/common/stop.h"

/* Encoders write from 4 to about 20. */
#define KILN_JPEG_MAX_PROGRESSION_SCANS 32

struct kiln_jpeg_progression_scan {
    uint32_t component_count; /* 1, in an AC scan */
    uint32_t components[3];   /* ascending indices into the picture's */
    uint32_t first;           /* coefficient, in zigzag order. A DC scan has only the 0th */
    uint32_t last;
    uint32_t shift; /* of its values */
    bool refines;
    struct kiln_span tables[3]; /* of each component; a refinement of DC has none */
    uint32_t restart_mcus;      /* or 0 */
    struct kiln_span data;      /* each 0xff in it is followed by a zero or a restart marker */
};

struct kiln_jpeg_progression {
    struct kiln_jpeg_picture picture;
    uint32_t scan_count;
    struct kiln_jpeg_progression_scan scans[KILN_JPEG_MAX_PROGRESSION_SCANS];
};

/* Goes through the whole file. False for any other file, or if it is stopped. */
bool kiln_jpeg_progression_parse(struct kiln_span file, const struct kiln_stop *stop,
                                 struct kiln_jpeg_progression *out);

#endif
