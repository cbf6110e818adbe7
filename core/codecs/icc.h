/* What decoders need of ICC profiles; core/color has the rest. Any thread may call these at any
 * time. */
#ifndef KILN_CORE_CODECS_ICC_H
#define KILN_CORE_CODECS_ICC_H

#include "core/base/bytes.h"
#include "core/image/image.h"

/* Whether this is a profile for such pixels: grey for one or two channels, else RGB. */
bool kiln_icc_fits(struct kiln_span icc, struct kiln_shape shape);

/* Turns rows of 8-bit or 16-bit CMYK, in which 0 is no ink, into sRGB of the same depth. */
struct kiln_ink;

/* Without a usable CMYK profile, inks are taken to be ideal. NULL if memory runs out. */
struct kiln_ink *kiln_ink_create(struct kiln_span icc, enum kiln_depth depth);
void kiln_ink_to_rgb(const struct kiln_ink *ink, const void *cmyk, void *rgb, uint32_t count);
void kiln_ink_destroy(struct kiln_ink **ink);

#endif
