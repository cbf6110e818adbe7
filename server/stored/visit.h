/* A request that needs the store. Its exchange is suspended while a clerk fills in the reply. */
#ifndef KILN_SERVER_STORED_VISIT_H
#define KILN_SERVER_STORED_VISIT_H

#include "server/http/exchange.h"
#include "server/stored/clerks.h"

/* It belongs to its exchange, which destroys it. */
struct kiln_visit {
    struct kiln_errand errand; /* first, so that an errand is its visit */
    struct kiln_exchange *exchange;
    struct kiln_stored *stored;
    const char *tenant;
    json_t *description; /* of the job; the reply's headers may borrow from it */

    /* A job to add lies in these. For a result, the body only holds its place among the bytes in
     * flight. */
    struct kiln_body *body;
    struct kiln_bytes text;
    struct kiln_stored_request request;
    const char *idempotency_key;

    uint64_t wait_until_ns;
    int socket;

    int64_t before;
    size_t limit;
    enum kiln_stored_state state; /* KILN_STORED_STATE_COUNT for any */
};

/* NULL after a failure, which is the exchange's error. */
struct kiln_visit *kiln_visit_create(struct kiln_exchange *exchange);
void kiln_visit_destroy(struct kiln_visit **visit);

/* Suspends the exchange until `run`, as in struct kiln_errand, is through. */
enum kiln_status kiln_visit_send(struct kiln_visit *visit,
                                 bool (*run)(struct kiln_errand *, struct kiln_store *));

/* Straight after a call of the store with the exchange's error: whether it succeeded. */
bool kiln_visit_ok(struct kiln_visit *visit);

#endif
