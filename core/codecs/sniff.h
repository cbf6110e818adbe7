/* Tells what a body is from its first bytes. */
#ifndef KILN_CORE_CODECS_SNIFF_H
#define KILN_CORE_CODECS_SNIFF_H

#include "core/codecs/codec.h"

/* Knows every format, also those that this build lacks. For anything else, the error says what the
 * body seems to be, and what to send instead. */
KILN_MUST_CHECK enum kiln_status kiln_sniff(struct kiln_span file, enum kiln_format *format,
                                            struct kiln_error *err);

#endif
