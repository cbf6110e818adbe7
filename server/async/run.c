#include "server/async/run.h"

#include "api/problem.h"
#include "server/async/accounting.h"
#include "server/async/serialize.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    BACK_OFF_MS = 500, /* for each attempt so far */
    MAX_RETRIES = 10,
};

static void on_done(void *user, const struct kiln_outcome *outcome)
{
    struct kiln_run *run = user;
    struct kiln_ticker *ticker = run->ticker;
    run->outcome = outcome; /* the runner may free the run from here on */
    kiln_ticker_wake(ticker);
}

/* Ends the run with the error that is already in run->refusal. */
static void refuse(struct kiln_run *run)
{
    kiln_body_release(&run->body);
    run->outcome = &run->refusal;
}

static bool has_too_many_interruptions(const struct kiln_run *run)
{
    return run->interruptions >= (int64_t)run->async->settings->max_job_interruptions;
}

static enum kiln_status prepare(struct kiln_run *run, struct kiln_error *err)
{
    if (has_too_many_interruptions(run))
        return kiln_fail(err, KILN_INTERNAL,
                         "The job was given up, as its server was lost %" PRId64 " times while it "
                         "had the job. The job may be the cause: try a smaller one, or tell the "
                         "operator.",
                         run->interruptions);
    struct kiln_tenant_limits limits = kiln_caller_tenant_limits(&run->caller);
    return kiln_body_create(run->async->pool, &limits, (uint64_t)run->content.bytes, &run->body,
                            err);
}

enum kiln_status kiln_run_claim(struct kiln_async *async, struct kiln_ticker *ticker,
                                const struct kiln_caller *caller, struct kiln_store *store,
                                struct kiln_run **out, struct kiln_error *err)
{
    struct kiln_run *run = *out = malloc(sizeof *run);
    if (!run)
        return kiln_fail_memory(err);
    *run = (struct kiln_run){.async = async, .ticker = ticker, .caller = *caller};
    const char *tenant = kiln_tenant_account_name(caller->tenant);
    struct kiln_stored_job job;
    if (store->ops->claim(store, tenant, &job, &run->request, &run->text, err) != KILN_OK) {
        kiln_run_destroy(out);
        return err->status;
    }
    (*async->in_flight)++;
    run->claim = kiln_claim_make(tenant, &job);
    memcpy(run->key_id, job.key_id, sizeof run->key_id);
    run->content = job.content;
    run->interruptions = job.interruptions;
    run->claimed_ns = kiln_now_ns();
    if (prepare(run, &run->refusal.result.error) != KILN_OK)
        refuse(run);
    return KILN_OK;
}

void kiln_run_destroy(struct kiln_run **run)
{
    if (!*run)
        return;
    kiln_body_release(&(*run)->body);
    kiln_execution_destroy(&(*run)->execution);
    kiln_bytes_free(&(*run)->text);
    if ((*run)->claim.id[0])
        (*(*run)->async->in_flight)--;
    free(*run);
    *run = NULL;
}

static enum kiln_status launch(struct kiln_run *run, struct kiln_error *err)
{
    struct kiln_async *async = run->async;
    struct kiln_saved_request request = run->request;
    struct kiln_job_request *job = &run->execution.request;
    request.body = kiln_body_span(run->body);
    if (kiln_request_from_store(&request, kiln_caller_terms(&run->caller, async->settings), job,
                                err) != KILN_OK)
        return err->status;
    struct kiln_submission submission = {.limits = kiln_caller_tenant_limits(&run->caller),
                                         .body = run->body,
                                         .deadline_ns = UINT64_MAX,
                                         .background_timeout_ms = job->timeout_ms,
                                         .done = on_done,
                                         .user = run};
    submission.limits.max_queued = 0; /* that bounds the tenant's own requests */
    run->execution.can_retry = run->claim.attempt < MAX_RETRIES;
    enum kiln_status status = kiln_execution_start(&run->execution, async->pool, submission, err);
    kiln_body_release(&run->body);
    return status;
}

enum kiln_status kiln_run_load(struct kiln_run *run, struct kiln_store *store,
                               struct kiln_bytes *buffer, struct kiln_error *err)
{
    struct kiln_error *refusal = &run->refusal.result.error;
    enum kiln_status status = kiln_pieces_read(&run->loading, store, &run->content, buffer, err);
    if (status == KILN_NOT_FOUND) /* if the job was cancelled, this error is dropped */
        status = kiln_fail(refusal, KILN_INTERNAL, "The store lost the job's body. Send it again.");
    else if (status == KILN_OK)
        status = kiln_body_append(run->body, buffer->data, buffer->size, refusal);
    else
        return status;
    if (status == KILN_OK && run->loading.is_complete)
        status = launch(run, refusal);
    if (status != KILN_OK)
        refuse(run);
    return err->status = KILN_OK;
}

void kiln_run_cancel(struct kiln_run *run)
{
    if (kiln_execution_is_submitted(&run->execution)) {
        kiln_execution_cancel(&run->execution);
    } else if (run->body) {
        kiln_fail(&run->refusal.result.error, KILN_DRAINING, "The job was cancelled.");
        refuse(run);
    }
}

/* A job was valid when it was accepted. If this replica refuses it, it is probably the older
 * release in a rolling deploy, so the others get their chance. */
static bool should_retry(const struct kiln_run *run)
{
    enum kiln_status status = run->outcome->result.error.status;
    if (has_too_many_interruptions(run))
        return false;
    if (status == KILN_UNAUTHORIZED) /* its tenant was removed here, but perhaps not everywhere */
        return true;
    if (status != KILN_OUT_OF_MEMORY && kiln_problem_kind(status)->is_transient)
        return true;
    return (status == KILN_OUT_OF_MEMORY || !kiln_execution_is_submitted(&run->execution)) &&
           run->claim.attempt < MAX_RETRIES;
}

static enum kiln_status finish(struct kiln_run *run, const struct kiln_error *failure,
                               struct kiln_store *store, struct kiln_error *err)
{
    struct kiln_bytes text = {0};
    struct kiln_ending ending = {.state = KILN_STORED_FAILED,
                                 .quota_bytes = (int64_t)run->caller.quota.max_stored_bytes,
                                 .keep_ms = kiln_async_keep_ms(run->async)};
    if (failure->status == KILN_OK) {
        ending.state = KILN_STORED_SUCCEEDED;
        const struct kiln_package *package = &run->execution.package;
        ending.result = package->spans;
        ending.result_count = package->span_count;
        kiln_outcome_write_result(&text, run->outcome, package);
    } else {
        kiln_outcome_write_error(&text, failure);
    }
    ending.outcome = (const char *)text.data;
    enum kiln_status status =
        text.failed ? kiln_fail_memory(err)
                    : kiln_pieces_finish(&run->saving, store, &run->claim, &ending, err);
    kiln_bytes_free(&text);
    if (run->saving.is_complete)
        kiln_run_account(run, failure);
    run->unconfirmed.is_set = status == KILN_STORE_UNAVAILABLE;
    run->unconfirmed.error = *failure;
    return status;
}

/* Completes the run if the store did take its ending, so that the job is counted once. */
static enum kiln_status confirm(struct kiln_run *run, struct kiln_store *store,
                                struct kiln_error *err)
{
    struct kiln_stored_job job;
    if (store->ops->get(store, run->claim.tenant, run->claim.id, &job, err) != KILN_OK)
        return err->status;
    run->unconfirmed.is_set = false;
    run->saving.is_complete =
        (job.state == KILN_STORED_SUCCEEDED || job.state == KILN_STORED_FAILED) &&
        job.attempts == run->claim.attempt && strcmp(job.replica, run->claim.replica) == 0;
    if (run->saving.is_complete)
        kiln_run_account(run, &run->unconfirmed.error);
    return KILN_OK;
}

enum kiln_status kiln_run_requeue(const struct kiln_run *run, struct kiln_store *store,
                                  struct kiln_error *err)
{
    int64_t delay_ms =
        !run->async->is_leaving ? KILN_MIN(run->claim.attempt * BACK_OFF_MS, KILN_LEASE_MS) : 0;
    return store->ops->hold(store, &run->claim, KILN_HOLD_GIVEN_BACK, delay_ms, err);
}

enum kiln_status kiln_run_save(struct kiln_run *run, struct kiln_store *store,
                               struct kiln_error *err)
{
    struct kiln_error failure = {0};
    if (run->unconfirmed.is_set)
        return confirm(run, store, err);
    if (should_retry(run)) {
        run->saving.is_complete = kiln_run_requeue(run, store, err) == KILN_OK;
        return err->status;
    }
    failure.status = kiln_execution_package(&run->execution, run->outcome, NULL, &failure);
    if (finish(run, &failure, store, err) != KILN_QUOTA_EXCEEDED)
        return err->status;
    uint64_t bytes = run->execution.package.bytes;
    kiln_fail_too_large(&failure, run->caller.quota.max_stored_bytes, bytes,
                        "The result of %" PRIu64 " bytes was not kept. %s", bytes, err->detail);
    return finish(run, &failure, store, err);
}
