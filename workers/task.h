/* A job's passage through the pool: queued, run, perhaps tried again, and answered once. */
#ifndef KILN_WORKERS_TASK_H
#define KILN_WORKERS_TASK_H

#include "core/job/job.h"
#include "workers/body.h"

struct kiln_outcome {
    struct kiln_job_result result; /* `result.error.status` says how it went */
    struct kiln_span reply;        /* empty after a failure */
    char device[16];               /* empty if no worker took it */
    char context[KILN_CONTEXT_ID_BYTES];
    uint32_t attempts;
    uint64_t queue_ns; /* from the submit until its last start */
    uint64_t run_ns;   /* from then until the answer */
};

struct kiln_submission {
    struct kiln_tenant_limits limits;
    const struct kiln_job_spec *spec; /* copied */
    struct kiln_body *body;
    const char *device;   /* an id or a back end's name; NULL or "" for any */
    uint64_t deadline_ns; /* on kiln_now_ns's clock; it covers the wait in the queue */

    /* Unless 0, the job waits behind its tenant's others, takes none of their places, and gets a
     * new deadline, this far off, when it first starts. */
    uint32_t background_timeout_ms;

    /* Called exactly once if the submit succeeds, perhaps before that returns. The outcome and its
     * reply stay valid until the task is released, which the callback itself may do. */
    void (*done)(void *user, const struct kiln_outcome *outcome);
    void *user;
};

struct kiln_task;

/* Whether a job is likely to find a place, so that it can be refused before its body is read:
 * KILN_QUEUE_FULL, KILN_OVERLOADED, KILN_NO_DEVICE, KILN_DRAINING, or KILN_INVALID_REQUEST for a
 * malformed `device`. */
KILN_MUST_CHECK enum kiln_status kiln_pool_admits(struct kiln_pool *pool,
                                                  const struct kiln_tenant_limits *limits,
                                                  const char *device, struct kiln_error *err);

/* Fails as kiln_pool_admits does. *out is set before `done` can run; the caller releases it. */
KILN_MUST_CHECK enum kiln_status kiln_pool_submit(struct kiln_pool *pool,
                                                  const struct kiln_submission *submission,
                                                  struct kiln_task **out, struct kiln_error *err);

/* Makes `done` run soon with KILN_DEADLINE_EXCEEDED, if the task has no answer yet. Harmless at any
 * time before the release. */
void kiln_task_cancel(struct kiln_task *task);

/* Whether a worker has the job now. */
bool kiln_task_running(const struct kiln_task *task);

/* Once `done` has been called. Frees the reply. */
void kiln_task_release(struct kiln_task **task);

#endif
