/* One claim of a stored job, for the runner's thread. It loads the body, is a task of the pool, and
 * then has an outcome to settle. */
#ifndef KILN_SERVER_ASYNC_RUN_H
#define KILN_SERVER_ASYNC_RUN_H

#include "server/async/async.h"
#include "server/async/store/pieces.h"
#include "server/async/ticker.h"
#include "server/execution.h"

#include <sys/queue.h>

struct kiln_run {
    struct kiln_async *async;
    struct kiln_ticker *ticker; /* woken when the pool answers */
    struct kiln_caller caller;
    struct kiln_claim claim;
    char key_id[KILN_STORED_KEY_ID_BYTES]; /* of the key that sent it, for the log */
    struct kiln_saved_request request;     /* lies in `text` */
    struct kiln_bytes text;
    struct kiln_content content;
    int64_t interruptions;
    uint64_t claimed_ns;

    struct kiln_body *body; /* only while it loads */
    struct kiln_piece_progress loading;
    struct kiln_execution execution;
    const struct kiln_outcome *_Atomic outcome; /* the pool's, or `refusal` */
    struct kiln_outcome refusal;
    struct kiln_piece_progress saving;

    /* An ending whose write failed, though the store may have taken it and only its reply be lost.
     */
    struct {
        bool is_set;
        struct kiln_error error;
    } unconfirmed;

    /* Private to the runner. */
    enum kiln_hold hold;
    uint64_t renew_ns;
    uint64_t retry_ns;   /* for storing its outcome */
    bool has_lost_claim; /* cancelled, or claimed by another */
    TAILQ_ENTRY(kiln_run) link;
};

/* Claims the caller's next job, and sets room aside for its body; or fails as the store's `claim`
 * does. The run counts among the server's accepted requests until it is destroyed. */
KILN_MUST_CHECK enum kiln_status kiln_run_claim(struct kiln_async *async,
                                                struct kiln_ticker *ticker,
                                                const struct kiln_caller *caller,
                                                struct kiln_store *store, struct kiln_run **out,
                                                struct kiln_error *err);

/* Not while the pool has yet to answer. */
void kiln_run_destroy(struct kiln_run **run);

/* While it has a body: reads a piece by way of the buffer, and after the last hands the job to the
 * pool. A failure is the store's, so call it again later. */
enum kiln_status kiln_run_load(struct kiln_run *run, struct kiln_store *store,
                               struct kiln_bytes *buffer, struct kiln_error *err);

/* Stops its work, so that it has an outcome soon. If the claim stands, the job will run again. */
void kiln_run_cancel(struct kiln_run *run);

/* Once it has an outcome: stores a piece of that, or gives the job back if another try may go
 * better. Call it until `saving` is complete or the failure is KILN_NOT_FOUND. */
enum kiln_status kiln_run_save(struct kiln_run *run, struct kiln_store *store,
                               struct kiln_error *err);

/* Once it has an outcome: gives the job back, to be run again after a pause. */
enum kiln_status kiln_run_requeue(const struct kiln_run *run, struct kiln_store *store,
                                  struct kiln_error *err);

#endif
