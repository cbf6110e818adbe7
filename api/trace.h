/* W3C Trace Context. Kiln records no spans, so it passes a request's context on as it came. */
#ifndef KILN_API_TRACE_H
#define KILN_API_TRACE_H

#include "core/base/util.h"

#define KILN_TRACE_ID_BYTES 33
#define KILN_TRACESTATE_BYTES 513 /* the standard asks for 512 characters to be passed on */

struct kiln_trace {
    char header[56]; /* as version 00 */
    char trace_id[KILN_TRACE_ID_BYTES];
    char parent_id[17];
};

/* False, with *out zeroed, if the header is NULL or invalid. */
bool kiln_traceparent_read(const char *header, struct kiln_trace *out);

/* Copies the list, less whole entries if it is too long. A list that is NULL or invalid gives "".
 * It means something only beside a valid traceparent. */
void kiln_tracestate_read(const char *header, char out[KILN_TRACESTATE_BYTES]);

#endif
