#include "server/async/runner.h"

#include "server/async/run.h"
#include "server/async/store_pool.h"

#include <stdlib.h>

#define DEFAULT_BYTES_IN_FLIGHT (512 * KILN_MIB)

enum {
    POLL_MS = 100,
    RETRY_MS = 500,                /* with the store down */
    SAVE_AGAIN_MS = 1000,          /* with a result that could not be written */
    RENEW_MS = KILN_LEASE_MS / 20, /* which is also how a cancellation is noticed */
    BRIEF_MS = 50,                 /* a job that ends sooner never shows as running */
    SWEEP_MS = 1000,
    MAX_STRETCH_MS = 1000, /* of other work, before the leases get their turn */

    /* A job that was interrupted this often may be what crashes its servers. No other is claimed
     * beside it, so that none is blamed with it; but not for ever, as it may only be queued. */
    SUSPECT_INTERRUPTIONS = 2,
    SUSPECT_ALONE_MS = 60000,
};

struct kiln_runner {
    struct kiln_async *async;
    struct kiln_store *store;
    struct kiln_ticker ticker;
    atomic_bool must_check_claims;

    TAILQ_HEAD(, kiln_run) runs;
    struct kiln_bytes piece; /* on its way to a run's body */
    uint64_t sweep_ns;
    bool is_folder_taken;

    /* Of the current round. */
    bool is_store_down;
    bool has_more_to_do;
};

static uint64_t after_ms(uint64_t ms)
{
    return kiln_now_ns() + ms * KILN_NS_PER_MS;
}

static bool is_leaving(const struct kiln_runner *runner)
{
    return runner->async->is_leaving;
}

/* That another server has the default folder is logged once, and then for clients' requests only.
 */
static void report(struct kiln_runner *runner, struct kiln_error *err)
{
    bool was_taken = runner->is_folder_taken;
    runner->is_folder_taken = kiln_data_dir_is_taken(runner->async->data_dir);
    if (!was_taken || !runner->is_folder_taken)
        kiln_async_report(runner->async, err);
    runner->is_store_down |= err->status == KILN_STORE_UNAVAILABLE;
}

static void renew_claims(struct kiln_runner *runner)
{
    bool renews_all = atomic_exchange(&runner->must_check_claims, false);
    struct kiln_run *run = NULL;
    TAILQ_FOREACH (run, &runner->runs, link) {
        uint64_t now_ns = kiln_now_ns();
        bool has_started = !run->outcome && run->hold == KILN_HOLD_QUEUED &&
                           now_ns > run->claimed_ns + BRIEF_MS * KILN_NS_PER_MS &&
                           kiln_execution_is_running(&run->execution);
        if (runner->is_store_down || run->has_lost_claim ||
            !(renews_all || has_started || now_ns >= run->renew_ns))
            continue;
        struct kiln_error err;
        run->hold = has_started ? KILN_HOLD_RUNNING : run->hold;
        run->has_lost_claim = runner->store->ops->hold(runner->store, &run->claim, run->hold,
                                                       KILN_LEASE_MS, &err) == KILN_NOT_FOUND;
        if (err.status == KILN_OK)
            run->renew_ns = after_ms(RENEW_MS);
        if (run->has_lost_claim)
            kiln_run_cancel(run);
        report(runner, &err);
    }
}

/* Stored jobs leave most of a tenant's bytes in flight to its own requests. */
static uint64_t allowance_bytes(const struct kiln_runner *runner, const struct kiln_caller *caller)
{
    uint64_t tenant_bytes = kiln_caller_tenant_limits(caller).max_bytes;
    uint64_t pool_bytes = runner->async->settings->max_queued_bytes;
    uint64_t bytes = tenant_bytes ? tenant_bytes : DEFAULT_BYTES_IN_FLIGHT;
    return (pool_bytes ? KILN_MIN(bytes, pool_bytes) : bytes) / 8;
}

/* To the pool, a result that waits for the store is an unread reply, and too many of those hold up
 * the tenant's direct requests. */
static bool can_keep_result(const struct kiln_runner *runner, const struct kiln_run *run)
{
    uint64_t bytes = 0;
    const struct kiln_run *other = NULL;
    TAILQ_FOREACH (other, &runner->runs, link)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see TAILQ_REMOVE move the head
        if (other->caller.tenant == run->caller.tenant && other->outcome)
            bytes += other->outcome->reply.size;
    return bytes <= allowance_bytes(runner, &run->caller);
}

/* Returns whether the run is over. A server that is leaving tries only once, as the job is safe in
 * the store either way. */
static bool save(struct kiln_runner *runner, struct kiln_run *run)
{
    if (run->has_lost_claim && !run->unconfirmed.is_set &&
        run->saving.pieces_done == 0) /* else the next save drops the pieces */
        return true;
    if (runner->is_store_down)
        return is_leaving(runner) || !can_keep_result(runner, run);
    if (!is_leaving(runner) && kiln_now_ns() < run->retry_ns)
        return false;
    struct kiln_error err;
    enum kiln_status status = kiln_run_save(run, runner->store, &err);
    if (status == KILN_NOT_FOUND || run->saving.is_complete)
        return true;
    if (status == KILN_OK) {
        runner->has_more_to_do = true;
        return false;
    }
    kiln_async_report(runner->async, &err);
    run->retry_ns = after_ms(SAVE_AGAIN_MS);

    /* A store without room for this result may still serve other jobs, so the next call decides
     * whether it is down. */
    bool is_over = is_leaving(runner) || !can_keep_result(runner, run);
    if (is_over)
        kiln_run_requeue(run, runner->store, &err);
    else
        runner->store->ops->check(runner->store, &err);
    report(runner, &err);
    return is_over;
}

static void load(struct kiln_runner *runner, struct kiln_run *run)
{
    struct kiln_error err;
    if (is_leaving(runner)) {
        kiln_run_cancel(run);
    } else if (!runner->is_store_down) {
        runner->has_more_to_do |=
            kiln_run_load(run, runner->store, &runner->piece, &err) == KILN_OK && run->body;
        report(runner, &err);
    }
}

static void retire(struct kiln_runner *runner, struct kiln_run *run)
{
    struct kiln_claim claim = run->claim;
    TAILQ_REMOVE(&runner->runs, run, link);
    kiln_run_destroy(&run);
    /* Only now, as a poll that fetches the result may need the bytes that the task held. */
    kiln_store_pool_notify(runner->async->store_pool, claim.id);
}

/* Called within long loops, so that many jobs or tenants cannot make a lease run out. */
static void renew_if_due(struct kiln_runner *runner, uint64_t *due_ns)
{
    if (kiln_now_ns() < *due_ns)
        return;
    renew_claims(runner);
    *due_ns = after_ms(MAX_STRETCH_MS);
}

static void advance_runs(struct kiln_runner *runner)
{
    uint64_t leases_ns = after_ms(MAX_STRETCH_MS);
    for (struct kiln_run *run = TAILQ_FIRST(&runner->runs), *next = NULL; run; run = next) {
        next = TAILQ_NEXT(run, link);
        if (run->body)
            load(runner, run);
        if (run->outcome && save(runner, run))
            retire(runner, run);
        renew_if_due(runner, &leases_ns);
    }
}

static bool wants_job(const struct kiln_runner *runner, const struct kiln_caller *caller)
{
    uint64_t bytes = 0;
    const struct kiln_run *run = NULL;
    TAILQ_FOREACH (run, &runner->runs, link) {
        const struct kiln_outcome *outcome = run->outcome;
        if (run->interruptions >= SUSPECT_INTERRUPTIONS &&
            kiln_now_ns() < run->claimed_ns + SUSPECT_ALONE_MS * KILN_NS_PER_MS)
            return false;
        if (run->caller.tenant != caller->tenant)
            continue;
        if (outcome ? run->retry_ns > 0 : !kiln_execution_is_running(&run->execution))
            return false;
        bytes += outcome ? KILN_MAX(outcome->reply.size, run->execution.package.bytes)
                         : (uint64_t)run->content.bytes;
    }
    struct kiln_tenant_limits limits = kiln_caller_tenant_limits(caller);
    struct kiln_error err;
    return bytes <= allowance_bytes(runner, caller) &&
           kiln_pool_admits(runner->async->pool, &limits, NULL, &err) == KILN_OK;
}

static void claim_for(struct kiln_runner *runner, const struct kiln_caller *caller)
{
    if (runner->is_store_down || is_leaving(runner) || !kiln_pool_ready(runner->async->pool) ||
        runner->async->are_dedications_unknown || !wants_job(runner, caller))
        return;
    struct kiln_run *run = NULL;
    struct kiln_error err;
    if (kiln_run_claim(runner->async, &runner->ticker, caller, runner->store, &run, &err) !=
        KILN_OK) {
        report(runner, &err);
        return;
    }
    run->renew_ns = after_ms(RENEW_MS);
    TAILQ_INSERT_TAIL(&runner->runs, run, link);
    /* A job without room waits a round, or the whole backlog would be taken and given back. */
    runner->has_more_to_do |= run->body != NULL;
}

/* Claims a job for each tenant that can use one. The jobs of a tenant that this server does not
 * have stay as they are: another replica may have it, or the next reload may bring it back. */
static void work_on_backlog(struct kiln_runner *runner)
{
    struct kiln_bytes list = {0};
    struct kiln_error err;
    uint64_t jobs = 0;
    uint64_t orphans = 0;
    uint64_t leases_ns = after_ms(MAX_STRETCH_MS);
    runner->store->ops->backlogs(runner->store, &list, &err);
    report(runner, &err);
    const struct kiln_stored_backlog *backlogs = (const void *)list.data;
    for (size_t i = 0; i < list.size / sizeof *backlogs; i++) {
        struct kiln_caller caller =
            kiln_tenants_find_account(runner->async->tenants, backlogs[i].tenant);
        if (!caller.tenant) {
            orphans += (uint64_t)backlogs[i].jobs;
            continue;
        }
        jobs += (uint64_t)backlogs[i].jobs;
        claim_for(runner, &caller);
        renew_if_due(runner, &leases_ns);
    }
    if (err.status == KILN_OK) {
        runner->async->backlog_jobs = jobs;
        runner->async->orphaned_jobs = orphans;
    }
    kiln_bytes_free(&list);
}

static void sweep(struct kiln_runner *runner)
{
    struct kiln_error err;
    bool has_more = false;
    runner->store->ops->sweep(runner->store, &has_more, &err);
    report(runner, &err);
    runner->sweep_ns = after_ms(has_more ? 0 : SWEEP_MS);
    runner->has_more_to_do |= has_more;
}

static uint32_t do_round(void *user)
{
    struct kiln_runner *runner = user;
    runner->is_store_down = runner->has_more_to_do = false;
    renew_claims(runner);
    if (!runner->is_store_down && kiln_now_ns() >= runner->sweep_ns)
        sweep(runner);
    advance_runs(runner);
    if (!runner->is_store_down)
        work_on_backlog(runner);
    if (runner->is_store_down)
        return RETRY_MS;
    return runner->has_more_to_do ? 0 : POLL_MS;
}

enum kiln_status kiln_runner_start(struct kiln_async *async, struct kiln_error *err)
{
    struct kiln_runner *runner = async->runner = malloc(sizeof *runner);
    if (!runner)
        return kiln_fail_memory(err);
    *runner = (struct kiln_runner){.async = async, .ticker = {"kiln-runner", do_round, runner}};
    TAILQ_INIT(&runner->runs);
    struct kiln_store_options options = async->store_options;
    options.never_creates = true;
    enum kiln_status status = kiln_store_create(&options, &runner->store, err);
    return status == KILN_OK ? kiln_ticker_start(&runner->ticker, err) : status;
}

void kiln_runner_wake(struct kiln_runner *runner)
{
    kiln_ticker_wake(&runner->ticker);
}

void kiln_runner_check_claims(struct kiln_runner *runner)
{
    runner->must_check_claims = true;
    kiln_ticker_wake(&runner->ticker);
}

void kiln_runner_stop(struct kiln_runner *runner)
{
    if (!runner || !runner->store)
        return;
    kiln_ticker_stop(&runner->ticker);
    advance_runs(runner);

    /* What is left has a result too large to store in the time. */
    for (struct kiln_run *run = TAILQ_FIRST(&runner->runs), *next = NULL; run; run = next) {
        next = TAILQ_NEXT(run, link);
        struct kiln_error ignored;
        kiln_run_requeue(run, runner->store, &ignored);
        retire(runner, run);
    }

    /* What was deleted just now must not stay on disk until the next start. */
    do {
        runner->has_more_to_do = false;
        sweep(runner);
    } while (runner->has_more_to_do && kiln_now_ns() < runner->async->give_up_ns);
}

void kiln_runner_destroy(struct kiln_runner **runner)
{
    if (!*runner)
        return;
    kiln_store_destroy(&(*runner)->store);
    kiln_bytes_free(&(*runner)->piece);
    free(*runner);
    *runner = NULL;
}
