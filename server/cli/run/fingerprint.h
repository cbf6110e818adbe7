/* Short digests, by which the manifest knows inputs and jobs without holding their paths or text.
 */
#ifndef KILN_SERVER_CLI_RUN_FINGERPRINT_H
#define KILN_SERVER_CLI_RUN_FINGERPRINT_H

#include "core/base/bytes.h"

struct kiln_fingerprint {
    char text[33];
};

/* Of a text and some bytes. Chain them by passing one fingerprint's text to the next. */
struct kiln_fingerprint kiln_fingerprint_of(const char *text, const void *data, size_t size);

#endif
