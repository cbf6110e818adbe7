/* Text that is safe to show on a terminal. */
#ifndef KILN_SERVER_CLI_PRINTABLE_H
#define KILN_SERVER_CLI_PRINTABLE_H

#include "core/base/bytes.h"

/* Appends the text, with \xNN for each byte of a control character, a line break or a mark that
 * reorders text, and for each that is not UTF-8. A NUL follows it. */
void kiln_printable_append(struct kiln_bytes *out, const char *text);

#endif
