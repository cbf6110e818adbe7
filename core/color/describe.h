/* Turns what a file says of its colour into tables, with lcms2. A server does this only in codec
 * processes. Any thread may call. */
#ifndef KILN_CORE_COLOR_DESCRIBE_H
#define KILN_CORE_COLOR_DESCRIBE_H

#include "core/color/space.h"

/* Fills the empty `out` with a sound description, or sets `out->failed`. Its model is sRGB for any
 * of sRGB's many spellings, and for a profile that lcms2 cannot use, which browsers ignore too. */
void kiln_color_describe(const struct kiln_color_statement *statement, struct kiln_bytes *out);

/* About the most memory that it takes for a profile of that size. */
uint64_t kiln_color_describe_bytes(uint64_t icc_bytes);

/* Appends the ICC profile that says what a normalised label of SDR does; nothing if its
 * chromaticities make no space. */
void kiln_label_make_profile(const struct kiln_color_label *label, bool is_gray,
                             struct kiln_bytes *icc);

#endif
