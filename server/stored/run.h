/* One claim of a stored job, from the store to the pool and back. For the runner's thread. */
#ifndef KILN_SERVER_STORED_RUN_H
#define KILN_SERVER_STORED_RUN_H

#include "server/stored/stored.h"
#include "server/stored/ticker.h"

#include <sys/queue.h>

struct kiln_run {
    struct kiln_stored *stored;
    struct kiln_ticker *ticker; /* woken when the pool answers */
    struct kiln_caller caller;
    struct kiln_claim claim;
    char route[80];
    uint64_t body_bytes;
    uint64_t claimed_ns;

    struct kiln_task *task;
    const struct kiln_outcome *_Atomic outcome; /* the pool's, or `refusal` */
    struct kiln_outcome refusal;

    enum kiln_stored_state told_state;
    uint64_t renew_ns;
    uint64_t retry_ns; /* for storing its outcome */
    bool is_void;      /* cancelled, or claimed by another */
    TAILQ_ENTRY(kiln_run) link;
};

/* Hands the job to the pool, or gives the run an outcome at once. */
void kiln_run_launch(struct kiln_run *run, const struct kiln_stored_request *request);

/* Once it has an outcome: stores that, or gives the job back if another try may go better. After
 * any failure but KILN_NOT_FOUND, call it again later. */
enum kiln_status kiln_run_settle(struct kiln_run *run, struct kiln_store *store,
                                 struct kiln_error *err);

/* Once it has an outcome: gives the job back, to be run again after a pause. */
enum kiln_status kiln_run_postpone(const struct kiln_run *run, struct kiln_store *store,
                                   struct kiln_error *err);

#endif
