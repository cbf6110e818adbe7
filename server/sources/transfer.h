/* One reading of a source, which every request that wants it at the time waits for. */
#ifndef KILN_SERVER_SOURCES_TRANSFER_H
#define KILN_SERVER_SOURCES_TRANSFER_H

#include "server/config/delivery.h"
#include "server/sources/source.h"

#include <sys/queue.h>

/* The statuses that files and origins share. */
enum {
    KILN_ORIGIN_OK = 200,
    KILN_ORIGIN_NOT_MODIFIED = 304,
    KILN_ORIGIN_FORBIDDEN = 403,
    KILN_ORIGIN_NOT_FOUND = 404,
};

struct kiln_source_transfer {
    /* Fixed before it starts. */
    struct kiln_delivery *delivery;
    struct kiln_source_url url;
    char *if_none_match; /* each header is printable ASCII, or NULL */
    char *if_modified_since;
    struct kiln_trace trace; /* zeroed if there is none */
    char tracestate[KILN_TRACESTATE_BYTES];
    struct kiln_pool *pool;
    struct kiln_tenant_limits limits;
    uint64_t max_bytes;

    atomic_bool is_abandoned; /* nobody waits for it any more */

    /* Its lane's, until that has finished it. */
    struct kiln_source result;
    TAILQ_ENTRY(kiln_source_transfer) in_lane;
};

/* Each of these fails with the result's error. */

/* KILN_TOO_LARGE if a source of so many bytes is beyond the limit. */
KILN_MUST_CHECK enum kiln_status kiln_transfer_check_size(struct kiln_source_transfer *transfer,
                                                          uint64_t bytes);

/* Creates the result's body. `expected_bytes` is 0 if the size is unknown. */
KILN_MUST_CHECK enum kiln_status kiln_transfer_begin_body(struct kiln_source_transfer *transfer,
                                                          uint64_t expected_bytes);

enum kiln_status kiln_transfer_fail_empty(struct kiln_source_transfer *transfer);

/* Whether a header's value is safe to send on, to an origin or to a client. */
bool kiln_header_is_printable(const char *value);

#endif
