/* Percent-encoding, as in URLs. A plus sign is itself. */
#ifndef KILN_API_PERCENT_H
#define KILN_API_PERCENT_H

#include "core/base/bytes.h"

/* Appends the bytes, escaping all but letters, digits and "-._~,:". A NUL follows them. */
void kiln_percent_encode(struct kiln_bytes *out, struct kiln_span plain);

/* Likewise, but it keeps the ASCII marks in `kept` instead. */
void kiln_percent_encode_keeping(struct kiln_bytes *out, struct kiln_span plain, const char *kept);

/* Decodes in place, and returns the new length, which counts any NULs that were escaped. */
size_t kiln_percent_decode(char *text);

#endif
