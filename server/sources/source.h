/* A source as it is asked for, and as it arrives. */
#ifndef KILN_SERVER_SOURCES_SOURCE_H
#define KILN_SERVER_SOURCES_SOURCE_H

#include "api/trace.h"
#include "workers/body.h"

/* All is copied. A header may be NULL. */
struct kiln_source_request {
    const char *url;
    uint64_t deadline_ns; /* the tenant's fetch_timeout_ms applies too */
    const char *if_none_match;
    const char *if_modified_since;

    /* As the client sent them. A shared fetch carries those of its first request. */
    const char *traceparent;
    const char *tracestate;
};

/* The origin's own values, in printable ASCII. One that it left out, or is longer, is empty,
 * but a Cache-Control that is longer is "no-store". */
struct kiln_source_headers {
    char etag[256];
    char last_modified[48];
    char cache_control[256];
    char expires[48];
};

struct kiln_source {
    /* KILN_OK, or:
     *   KILN_INVALID_REQUEST     the URL is malformed
     *   KILN_SOURCE_NOT_ALLOWED  it, a redirect or its address is barred
     *   KILN_SOURCE_NOT_FOUND    no such file, or the origin said 404 or 410
     *   KILN_SOURCE_FAILED       any other status, or no connection, or a broken reply
     *   KILN_INVALID_IMAGE       it is empty
     *   KILN_TOO_LARGE           it is beyond max_body_bytes
     *   KILN_DEADLINE_EXCEEDED, KILN_QUEUE_FULL, KILN_OVERLOADED, KILN_DRAINING and the like */
    struct kiln_error error;
    unsigned origin_status; /* the last one; 0 if no origin answered. A file has 200, 304 or 404 */
    bool is_unmodified;     /* the request's validators hold, so there is no body */

    /* Other requests may share it, so never append to it. Release it once the job is submitted. */
    struct kiln_body *body;
    struct kiln_source_headers headers;
    char trace_id[KILN_TRACE_ID_BYTES]; /* of the request that began the fetch, or empty */
};

#endif
