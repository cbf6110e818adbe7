#include "server/stored/runner.h"

#include "server/stored/clerks.h"
#include "server/stored/run.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_BYTES_IN_FLIGHT (512 * KILN_MIB)

enum {
    POLL_MS = 100,
    RETRY_MS = 500,
    RENEW_MS = KILN_LEASE_MS / 20, /* which also brings news of a cancellation */
    BRIEF_MS = 50,                 /* a job that ends sooner never shows as running */
    SWEEP_MS = 1000,
    MAX_STRETCH_MS = 1000, /* of claiming or of settling, before the leases get their turn */
};

struct kiln_runner {
    struct kiln_stored *stored;
    struct kiln_store *store;
    struct kiln_ticker ticker;
    atomic_bool must_check_claims;

    TAILQ_HEAD(, kiln_run) runs;
    uint64_t sweep_ns;
    bool is_store_down; /* for the rest of this round */
};

static uint64_t after_ms(uint64_t ms)
{
    return kiln_now_ns() + ms * KILN_NS_PER_MS;
}

static bool is_leaving(const struct kiln_runner *runner)
{
    return runner->stored->server->state != KILN_SERVER_SERVING;
}

static void review(struct kiln_runner *runner, struct kiln_error *err)
{
    runner->is_store_down |= kiln_stored_review(runner->stored, err) == KILN_STORE_UNAVAILABLE;
}

static void renew_claims(struct kiln_runner *runner)
{
    bool renews_all = atomic_exchange(&runner->must_check_claims, false);
    struct kiln_run *run = NULL;
    TAILQ_FOREACH (run, &runner->runs, link) {
        uint64_t now_ns = kiln_now_ns();
        bool has_started = !run->outcome && run->told_state == KILN_STORED_QUEUED &&
                           now_ns > run->claimed_ns + BRIEF_MS * KILN_NS_PER_MS &&
                           kiln_task_running(run->task);
        if (runner->is_store_down || run->is_void ||
            !(renews_all || has_started || now_ns >= run->renew_ns))
            continue;
        struct kiln_error err;
        run->told_state = has_started ? KILN_STORED_RUNNING : run->told_state;
        run->is_void = runner->store->ops->hold(runner->store, &run->claim, run->told_state,
                                                KILN_LEASE_MS, &err) == KILN_NOT_FOUND;
        if (err.status == KILN_OK)
            run->renew_ns = after_ms(RENEW_MS);
        if (run->is_void && run->task)
            kiln_task_cancel(run->task);
        review(runner, &err);
    }
}

/* Stored jobs leave most of a tenant's bytes in flight to its own requests. */
static uint64_t allowance_bytes(const struct kiln_runner *runner, const struct kiln_caller *caller)
{
    uint64_t tenant_bytes = kiln_caller_share(caller).max_bytes;
    uint64_t pool_bytes = runner->stored->server->settings.max_queued_bytes;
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
static bool settle(struct kiln_runner *runner, struct kiln_run *run)
{
    if (run->is_void)
        return true;
    if (runner->is_store_down)
        return is_leaving(runner) || !can_keep_result(runner, run);
    if (!is_leaving(runner) && kiln_now_ns() < run->retry_ns)
        return false;
    struct kiln_error err;
    enum kiln_status status = kiln_run_settle(run, runner->store, &err);
    if (status == KILN_OK || status == KILN_NOT_FOUND)
        return true;
    kiln_stored_review(runner->stored, &err);
    run->retry_ns = after_ms(2 * (uint64_t)RETRY_MS);

    /* A store without room for this result may still serve other jobs, so the next call decides
     * whether it is down. */
    bool is_over = is_leaving(runner) || !can_keep_result(runner, run);
    if (is_over)
        kiln_run_postpone(run, runner->store, &err);
    else
        runner->store->ops->check(runner->store, &err);
    review(runner, &err);
    return is_over;
}

static void settle_runs(struct kiln_runner *runner, uint64_t until_ns)
{
    for (struct kiln_run *run = TAILQ_FIRST(&runner->runs), *next = NULL; run; run = next) {
        next = TAILQ_NEXT(run, link);
        if (!run->outcome || kiln_now_ns() > until_ns || !settle(runner, run))
            continue;
        TAILQ_REMOVE(&runner->runs, run, link);
        kiln_task_release(&run->task);
        /* Only now, as a poll that fetches the result needs the bytes that the task held. */
        kiln_clerks_notify(runner->stored->clerks, run->claim.id);
        free(run);
        runner->stored->server->accepted_requests--;
    }
}

static bool wants_job(const struct kiln_runner *runner, const struct kiln_caller *caller)
{
    uint64_t bytes = 0;
    const struct kiln_run *run = NULL;
    TAILQ_FOREACH (run, &runner->runs, link) {
        if (run->caller.tenant != caller->tenant)
            continue;
        if (run->outcome ? run->retry_ns > 0 : !kiln_task_running(run->task))
            return false;
        bytes += run->body_bytes;
    }
    struct kiln_share share = kiln_caller_share(caller);
    struct kiln_error err;
    return bytes <= allowance_bytes(runner, caller) &&
           kiln_pool_admits(runner->stored->server->pool, &share, NULL, &err) == KILN_OK;
}

static bool claim_for(struct kiln_runner *runner, const char *tenant)
{
    struct kiln_server *server = runner->stored->server;
    struct kiln_caller caller = kiln_tenants_find(server->tenants, tenant);
    struct kiln_run *run = caller.tenant && wants_job(runner, &caller) ? malloc(sizeof *run) : NULL;
    if (!run)
        return false;
    *run = (struct kiln_run){.stored = runner->stored, .ticker = &runner->ticker, .caller = caller};
    struct kiln_stored_request request;
    struct kiln_bytes buffer = {0};
    struct kiln_error err;
    if (runner->store->ops->claim(runner->store, tenant, &run->claim, &request, &buffer, &err) ==
        KILN_OK) {
        server->accepted_requests++;
        run->claimed_ns = kiln_now_ns();
        run->renew_ns = after_ms(RENEW_MS);
        TAILQ_INSERT_TAIL(&runner->runs, run, link);
        kiln_run_launch(run, &request);
    } else {
        free(run);
        review(runner, &err);
    }
    kiln_bytes_free(&buffer);
    return err.status == KILN_OK;
}

/* One job for each tenant that can use one. Returns whether there was any. */
static bool claim_jobs(struct kiln_runner *runner)
{
    struct kiln_bytes ids = {0};
    struct kiln_error err;
    bool has_claimed = false;
    uint64_t until_ns = after_ms(MAX_STRETCH_MS);
    runner->store->ops->busy_tenants(runner->store, &ids, &err);
    review(runner, &err);
    for (size_t at = 0; at < ids.size && !runner->is_store_down;) {
        const char *tenant = (const char *)ids.data + at;
        at += strlen(tenant) + 1;
        has_claimed |= claim_for(runner, tenant);
        if (kiln_now_ns() > until_ns) {
            renew_claims(runner);
            until_ns = after_ms(MAX_STRETCH_MS);
        }
    }
    kiln_bytes_free(&ids);
    return has_claimed;
}

static void sweep(struct kiln_runner *runner)
{
    struct kiln_error err;
    bool has_more = false;
    runner->store->ops->sweep(runner->store, &has_more, &err);
    review(runner, &err);
    runner->sweep_ns = after_ms(has_more ? 0 : SWEEP_MS);
}

static uint32_t do_round(void *user)
{
    struct kiln_runner *runner = user;
    runner->is_store_down = false;
    renew_claims(runner);
    if (!runner->is_store_down && !is_leaving(runner) && kiln_now_ns() >= runner->sweep_ns)
        sweep(runner);
    settle_runs(runner, after_ms(MAX_STRETCH_MS));
    if (runner->is_store_down)
        return RETRY_MS;
    bool has_claimed =
        !is_leaving(runner) && kiln_pool_ready(runner->stored->server->pool) && claim_jobs(runner);
    return has_claimed ? 0 : POLL_MS;
}

enum kiln_status kiln_runner_start(struct kiln_stored *stored, struct kiln_error *err)
{
    struct kiln_runner *runner = stored->runner = malloc(sizeof *runner);
    if (!runner)
        return kiln_fail_memory(err);
    *runner = (struct kiln_runner){.stored = stored, .ticker = {"kiln-runner", do_round, runner}};
    TAILQ_INIT(&runner->runs);
    struct kiln_store_options options = stored->options;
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
    if (!runner)
        return;
    kiln_ticker_stop(&runner->ticker);
    settle_runs(runner, UINT64_MAX);
}

void kiln_runner_destroy(struct kiln_runner **runner)
{
    if (*runner)
        kiln_store_destroy(&(*runner)->store);
    free(*runner);
    *runner = NULL;
}
