/* A request that needs the store. Its exchange is suspended while a thread fills in the reply. */
#ifndef KILN_SERVER_ROUTES_STORE_REQUEST_H
#define KILN_SERVER_ROUTES_STORE_REQUEST_H

#include "server/async/serialize.h"
#include "server/async/store/pieces.h"
#include "server/async/store_pool.h"
#include "server/routes/request.h"
#include "server/tenants/tenant_record.h"

/* It is its exchange's state. */
struct kiln_store_request {
    struct kiln_store_operation operation; /* first, so that an operation is its store request */
    struct kiln_exchange *exchange;
    struct kiln_async *async;
    const char *tenant; /* the name of the caller's account */

    /* A job to add: its request lies in `text` and `body`. A result to deliver: `text` has a piece,
     * and `body` only holds that piece's place among the bytes in flight. */
    struct kiln_body *body;
    struct kiln_bytes text;
    struct kiln_piece_progress progress;

    struct {
        struct kiln_saved_request request;
        const char *idempotency_key;
        char fingerprint[KILN_FINGERPRINT_BYTES];
    } adding;

    struct {
        uint64_t until_ns;
    } waiting;

    struct {
        json_t *description; /* of the job; the reply's media type borrows from it */
        struct kiln_content content;
        uint64_t room_by_ns;
    } download;

    struct {
        int64_t before;
        size_t limit;
        enum kiln_stored_state state; /* KILN_STORED_STATE_COUNT for any */
    } listing;

    struct {
        struct kiln_tenant_edit edit; /* it owns the body */
        struct kiln_key_text key;
    } editing;

    struct {
        const char *id;
        int64_t first_day, last_day;
        bool names_account;
    } billing;

    uint32_t account; /* that is purged or billed */
    struct kiln_purge purge;
};

/* Replaces the exchange's state. NULL after a failure, which is the exchange's error. */
struct kiln_store_request *kiln_store_request_create(struct kiln_exchange *exchange);

/* Suspends the exchange until `run`, as in struct kiln_store_operation, is done. */
enum kiln_status kiln_store_request_submit(
    struct kiln_store_request *request,
    enum kiln_store_next (*run)(struct kiln_store_operation *, struct kiln_store *));

/* Straight after a call of the store with the exchange's error: whether it succeeded. */
bool kiln_store_request_ok(struct kiln_store_request *request);

/* Whether it is worth waiting on: the instant is yet to come, and client and server are staying. */
bool kiln_store_request_may_wait(const struct kiln_store_request *request, uint64_t until_ns);

#endif
