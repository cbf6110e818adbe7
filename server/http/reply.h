/* A reply, as a route fills it in. What it borrows must last until the exchange ends. */
#ifndef KILN_SERVER_HTTP_REPLY_H
#define KILN_SERVER_HTTP_REPLY_H

#include "core/base/bytes.h"

struct kiln_exchange;

/* Those of errors come from api/problem.h. */
enum kiln_http_status {
    KILN_HTTP_OK = 200,
    KILN_HTTP_CREATED = 201,
    KILN_HTTP_ACCEPTED = 202,
    KILN_HTTP_NO_CONTENT = 204,
    KILN_HTTP_PARTIAL_CONTENT = 206,
    KILN_HTTP_NOT_MODIFIED = 304,
};

/* A body that is read as it is sent. */
struct kiln_reply_stream {
    /* On the connection's thread. Returns how many bytes it gave, or 0 after it has called
     * kiln_exchange_pause_stream or set the exchange's error, which cuts the reply off. */
    size_t (*read)(struct kiln_exchange *exchange, uint64_t position, uint8_t *out,
                   size_t capacity);
    uint64_t bytes;
};

struct kiln_reply {
    unsigned status; /* 0 for 200 */
    const char *media_type;
    struct kiln_bytes headers; /* see kiln_reply_add_header */
    bool is_cacheable;         /* otherwise it says Cache-Control: no-store */

    /* The body is the first of these that is set. Only `text` is owned. */
    struct kiln_reply_stream stream;
    const struct kiln_span *spans; /* sent one after another; up to 1,024 without a copy */
    size_t span_count;
    struct kiln_span content;
    struct kiln_bytes text;

    /* An error replaces all of the above, and keeps these. */
    unsigned relayed_status; /* an origin's, to send in place of the error's own; or 0 */
    char allow[48];
    uint32_t retry_after_s;
    bool closes_connection;
};

/* Copies both strings. A value that is NULL or empty adds nothing, and one with a line break in it
 * drops the connection. */
void kiln_reply_add_header(struct kiln_reply *reply, const char *name, const char *value);

/* The body's length. */
uint64_t kiln_reply_bytes(const struct kiln_reply *reply);

#endif
