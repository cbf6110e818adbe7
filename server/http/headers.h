/* The request headers that the server reads. To read another, add it here and in headers.c. */
#ifndef KILN_SERVER_HTTP_HEADERS_H
#define KILN_SERVER_HTTP_HEADERS_H

#include "core/base/bytes.h"
#include "core/base/error.h"

enum kiln_request_header {
    KILN_HEADER_ACCEPT,
    KILN_HEADER_AUTHORIZATION,
    KILN_HEADER_CONTENT_ENCODING,
    KILN_HEADER_CONTENT_LENGTH,
    KILN_HEADER_CONTENT_TYPE,
    KILN_HEADER_DPR,
    KILN_HEADER_EXPECT,
    KILN_HEADER_HOST,
    KILN_HEADER_IDEMPOTENCY_KEY,
    KILN_HEADER_IF_NONE_MATCH,
    KILN_HEADER_IF_RANGE,
    KILN_HEADER_ORIGIN,
    KILN_HEADER_PREFER,
    KILN_HEADER_RANGE,
    KILN_HEADER_REQUEST_ID,
    KILN_HEADER_SEC_CH_DPR,
    KILN_HEADER_SEC_CH_WIDTH,
    KILN_HEADER_TRACEPARENT,
    KILN_HEADER_TRACESTATE,
    KILN_HEADER_TRANSFER_ENCODING,
    KILN_HEADER_WIDTH,
    KILN_HEADER_COUNT,
};

/* The rest is for the HTTP layer. */

struct MHD_Connection;

/* The library's own strings, as it passes them to its callback. */
struct kiln_request_line {
    const char *method;
    const char *path;
    const char *version;
};

/* Gives each header one value, without blanks around it: the lines of a list are joined, and those
 * of any other header must agree. It refuses a head that a proxy might frame otherwise, and so take
 * for one request what is two here. The values lie in the library's buffer or in *copies, which
 * starts as NULL, and which the caller frees whatever the outcome. */
KILN_MUST_CHECK enum kiln_status kiln_headers_read(struct MHD_Connection *http,
                                                   const struct kiln_request_line *line,
                                                   const char *values[KILN_HEADER_COUNT],
                                                   struct kiln_bytes **copies,
                                                   struct kiln_error *err);

void kiln_header_copies_free(struct kiln_bytes **copies);

#endif
