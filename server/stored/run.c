#include "server/stored/run.h"

#include "api/problem.h"
#include "api/timing.h"
#include "server/stored/public_form.h"

#include <inttypes.h>
#include <string.h>

enum {
    BACK_OFF_MS = 500, /* for each attempt so far */
    PATIENT_ATTEMPTS = 10,
};

static void on_done(void *user, const struct kiln_outcome *outcome)
{
    struct kiln_run *run = user;
    struct kiln_ticker *ticker = run->ticker;
    run->outcome = outcome; /* the runner may free the run from here on */
    kiln_ticker_wake(ticker);
}

void kiln_run_launch(struct kiln_run *run, const struct kiln_stored_request *request)
{
    struct kiln_server *server = run->stored->server;
    struct kiln_error *err = &run->refusal.result.error;
    struct kiln_job_request job;
    struct kiln_submission submission = {.share = kiln_caller_share(&run->caller),
                                         .spec = &job.spec,
                                         .device = job.device,
                                         .deadline_ns = UINT64_MAX,
                                         .done = on_done,
                                         .user = run};
    submission.share.max_queued = 0; /* that bounds the tenant's own requests */
    (void)snprintf(run->route, sizeof run->route, "%s", request->route);
    run->body_bytes = request->body.size;

    enum kiln_status status = kiln_request_from_store(
        request, kiln_caller_terms(&run->caller, &server->settings), &job, err);
    if (status == KILN_OK)
        status = kiln_body_create(server->pool, &submission.share, request->body.size,
                                  &submission.body, err);
    if (status == KILN_OK)
        status = kiln_body_append(submission.body, request->body.data, request->body.size, err);
    if (status == KILN_OK) {
        submission.background_timeout_ms = job.timeout_ms;
        status = kiln_pool_submit(server->pool, &submission, &run->task, err);
    }
    kiln_body_release(&submission.body);
    if (status != KILN_OK)
        run->outcome = &run->refusal;
}

/* A job was valid when it was accepted. If this replica refuses it, it is probably the older
 * release in a rolling deploy, so the others get their chance. */
static bool deserves_another_try(const struct kiln_run *run)
{
    enum kiln_status status = run->outcome->result.error.status;
    if (status != KILN_OUT_OF_MEMORY && kiln_problem_kind(status)->is_transient)
        return true;
    return (status == KILN_OUT_OF_MEMORY || !run->task) && run->claim.attempt < PATIENT_ATTEMPTS;
}

static void record(const struct kiln_run *run, enum kiln_status status)
{
    struct kiln_stored *stored = run->stored;
    if (status == KILN_OK)
        stored->jobs_succeeded++;
    else
        stored->jobs_failed++;
    if (!stored->server->settings.log_requests)
        return;
    struct kiln_bytes line = kiln_log_begin(KILN_LOG_INFO, "stored_job");
    kiln_log_member(&line, "job_id", run->claim.id);
    kiln_log_member(&line, "path", run->route);
    kiln_log_member(&line, "tenant", run->claim.tenant);
    kiln_log_member(&line, "code", kiln_problem_kind(status)->code);
    kiln_log_member(&line, "device", run->outcome->device);
    kiln_bytes_printf(&line, ",\"attempts\":%" PRId64 ",\"run_ms\":" KILN_MS_FORMAT,
                      run->claim.attempt, KILN_MS_ARGUMENTS(run->outcome->run_ns));
    kiln_log_end(stored->server->log, &line);
}

static enum kiln_status finish(const struct kiln_run *run, const struct kiln_error *failure,
                               struct kiln_store *store, struct kiln_error *err)
{
    struct kiln_bytes text = {0};
    struct kiln_ending ending = {.state = KILN_STORED_FAILED,
                                 .quota_bytes = (int64_t)run->caller.quota.max_stored_bytes,
                                 .keep_ms = kiln_stored_keep_ms(run->stored)};
    if (failure->status == KILN_OK) {
        ending.state = KILN_STORED_SUCCEEDED;
        ending.result = run->outcome->reply;
        kiln_outcome_write_result(&text, run->outcome);
    } else {
        kiln_outcome_write_error(&text, failure);
    }
    ending.outcome = (const char *)text.data;
    enum kiln_status status =
        text.failed ? kiln_fail_memory(err) : store->ops->finish(store, &run->claim, &ending, err);
    kiln_bytes_free(&text);
    if (status == KILN_OK)
        record(run, failure->status);
    return status;
}

enum kiln_status kiln_run_postpone(const struct kiln_run *run, struct kiln_store *store,
                                   struct kiln_error *err)
{
    int64_t delay_ms = run->outcome->result.error.status == KILN_DRAINING
                           ? 0
                           : KILN_MIN(run->claim.attempt * BACK_OFF_MS, KILN_LEASE_MS);
    return store->ops->hold(store, &run->claim, KILN_STORED_QUEUED, delay_ms, err);
}

enum kiln_status kiln_run_settle(struct kiln_run *run, struct kiln_store *store,
                                 struct kiln_error *err)
{
    struct kiln_error failure = run->outcome->result.error;
    if (deserves_another_try(run))
        return kiln_run_postpone(run, store, err);
    uint64_t bytes = run->outcome->reply.size;
    if (bytes > KILN_STORE_MAX_CONTENT_BYTES)
        kiln_fail_too_large(&failure, KILN_STORE_MAX_CONTENT_BYTES, bytes,
                            "The result has %" PRIu64 " bytes, which is too many to store. Ask "
                            "for a smaller one, or send the job without Prefer: respond-async.",
                            bytes);
    if (finish(run, &failure, store, err) != KILN_QUOTA_EXCEEDED)
        return err->status;
    kiln_fail_too_large(&failure, run->caller.quota.max_stored_bytes, bytes,
                        "The result of %" PRIu64 " bytes was not kept. %s", bytes, err->detail);
    return finish(run, &failure, store, err);
}
