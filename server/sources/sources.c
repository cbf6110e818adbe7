#include "server/sources/sources.h"

#include "api/problem.h"
#include "core/base/machine.h"
#include "server/async/ticker.h"
#include "server/sources/accounts.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_SLEEP_NS (3600 * KILN_NS_PER_SECOND)

enum {
    SHORTEST_SLEEP_MS = 5 /* each look at the deadlines goes over every fetch */
};

TAILQ_HEAD(fetch_list, kiln_fetch);

struct kiln_shared_transfer {
    struct kiln_source_transfer transfer; /* first, so that a lane's transfer can be cast to this */
    struct kiln_bytes key;                /* all that two fetches must have in common to share it */
    struct kiln_sources *sources;
    struct kiln_source_account *account;
    struct kiln_lane *lane;
    struct fetch_list fetches;
};

struct kiln_sources {
    struct kiln_pool *pool;
    uint64_t max_transfers;
    struct kiln_ticker clock;

    pthread_mutex_t
        lock; /* guards the rest; it comes before a lane's, and no `done` runs under it */
    struct kiln_source_accounts accounts;
    void *joinable; /* a tree of the transfers that have fetches */
    uint64_t transfers;
    struct fetch_list fetches;
    uint64_t next_look_ns;
    bool is_stopped;
};

static int compare_keys(const void *a, const void *b)
{
    const struct kiln_shared_transfer *first = a;
    const struct kiln_shared_transfer *second = b;
    return strcmp((const char *)first->key.data, (const char *)second->key.data);
}

static void destroy_transfer(struct kiln_shared_transfer *shared)
{
    if (!shared)
        return;
    struct kiln_source_transfer *transfer = &shared->transfer;
    kiln_body_release(&transfer->result.body);
    kiln_delivery_release(&transfer->delivery);
    kiln_source_url_destroy(&transfer->url);
    free(transfer->if_none_match);
    free(transfer->if_modified_since);
    kiln_bytes_free(&shared->key);
    free(shared);
}

/* A header that cannot be sent is left out, which is always allowed. So is one without memory. */
static char *copy_header(const char *value)
{
    return value && *value && kiln_header_is_printable(value) ? strdup(value) : NULL;
}

static enum kiln_status read_url(struct kiln_source_transfer *transfer, const char *text,
                                 struct kiln_error *err)
{
    const struct kiln_delivery *delivery = transfer->delivery;
    if (!delivery || delivery->source_count == 0)
        return kiln_fail(err, KILN_SOURCE_NOT_ALLOWED,
                         "You have no sources. Upload the image, or ask the operator to list its "
                         "origin in your \"delivery\".");
    if (kiln_source_url_parse(text, &transfer->url, err) != KILN_OK)
        return err->status;
    if (kiln_source_rules_reach(delivery->sources, delivery->source_count, &transfer->url) ==
        KILN_REACH_NONE)
        return kiln_fail(err, KILN_SOURCE_NOT_ALLOWED,
                         "The URL is not under any prefix in your \"sources\".");
    return KILN_OK;
}

/* Destroy *out whatever the outcome. */
static enum kiln_status create_transfer(const struct kiln_fetch_order *order,
                                        struct kiln_shared_transfer **out, struct kiln_error *err)
{
    struct kiln_shared_transfer *shared = *out = calloc(1, sizeof *shared);
    if (!shared)
        return kiln_fail_memory(err);
    shared->sources = order->sources;
    TAILQ_INIT(&shared->fetches);
    struct kiln_source_transfer *transfer = &shared->transfer;
    transfer->delivery = kiln_delivery_hold(order->delivery);
    transfer->if_none_match = copy_header(order->wanted.if_none_match);
    transfer->if_modified_since = copy_header(order->wanted.if_modified_since);
    if (kiln_traceparent_read(order->wanted.traceparent, &transfer->trace))
        kiln_tracestate_read(order->wanted.tracestate, transfer->tracestate);
    transfer->pool = order->sources->pool;
    transfer->limits = kiln_caller_tenant_limits(order->caller);
    transfer->max_bytes = order->caller->quota.max_body_bytes;
    enum kiln_status status = read_url(transfer, order->wanted.url, err);
    if (status != KILN_OK)
        return status;

    /* With the delivery's address in it, no fetch joins a transfer from before a reload. */
    kiln_bytes_printf(&shared->key, "%s\n%p\n%s\n%s\n", transfer->limits.tenant,
                      (void *)transfer->delivery,
                      transfer->if_none_match ? transfer->if_none_match : "",
                      transfer->if_modified_since ? transfer->if_modified_since : "");
    kiln_source_url_write(&shared->key, &transfer->url);
    return shared->key.failed ? kiln_fail_memory(err) : KILN_OK;
}

/* With the lock. Moves the fetch to `ended`. */
static void end_fetch(struct kiln_sources *sources, struct kiln_fetch *fetch, int end,
                      struct fetch_list *ended)
{
    struct kiln_shared_transfer *shared = fetch->transfer;
    kiln_source_account_count_end(shared->account, end);
    shared->account->counts.waited_ns += kiln_now_ns() - fetch->started_ns;
    memcpy(fetch->source.trace_id, shared->transfer.trace.trace_id, KILN_TRACE_ID_BYTES);
    fetch->transfer = NULL;
    TAILQ_REMOVE(&shared->fetches, fetch, in_transfer);
    TAILQ_REMOVE(&sources->fetches, fetch, in_sources);
    TAILQ_INSERT_TAIL(ended, fetch, in_sources);
    if (TAILQ_EMPTY(&shared->fetches))
        tdelete(shared, &sources->joinable, compare_keys);
}

static void announce(struct fetch_list *ended)
{
    KILN_FOREACH_SAFE (struct kiln_fetch, fetch, ended, in_sources)
        fetch->done(fetch);
}

static void on_finished(struct kiln_source_transfer *transfer)
{
    struct kiln_shared_transfer *shared = (struct kiln_shared_transfer *)transfer;
    struct kiln_sources *sources = shared->sources;
    struct kiln_source *result = &transfer->result;
    uint64_t bytes = result->body ? kiln_body_span(result->body).size : 0;
    if (result->error.status != KILN_OK)
        kiln_body_release(&result->body);

    struct fetch_list ended = TAILQ_HEAD_INITIALIZER(ended);
    pthread_mutex_lock(&sources->lock);
    sources->transfers--;
    shared->account->transfers--;
    shared->account->counts.bytes += bytes;
    KILN_FOREACH_SAFE (struct kiln_fetch, fetch, &shared->fetches, in_transfer) {
        fetch->source = *result;
        if (result->body)
            kiln_body_hold(result->body);
        end_fetch(sources, fetch, (int)result->error.status, &ended);
    }
    pthread_mutex_unlock(&sources->lock);
    destroy_transfer(shared);
    announce(&ended);
}

/* With the lock. */
static void give_up(struct kiln_sources *sources, struct kiln_fetch *fetch, uint64_t now_ns,
                    struct fetch_list *ended)
{
    struct kiln_shared_transfer *shared = fetch->transfer;
    struct kiln_error *err = &fetch->source.error;
    if (sources->is_stopped)
        kiln_fail_draining(err);
    else
        kiln_fail(err, KILN_DEADLINE_EXCEEDED,
                  "The source had not arrived after %" PRIu64 " ms. Both timeout_ms and your "
                  "\"fetch_timeout_ms\" bound that.",
                  (now_ns - fetch->started_ns) / KILN_NS_PER_MS);
    end_fetch(sources, fetch, fetch->deadline_ns ? (int)err->status : KILN_END_CLIENT_CLOSED,
              ended);
    if (TAILQ_EMPTY(&shared->fetches))
        kiln_lane_abandon(shared->lane, &shared->transfer);
}

/* Deadlines are kept here and not in the lanes, which a read or a lookup can hold up. */
static uint32_t end_overdue(void *user)
{
    struct kiln_sources *sources = user;
    struct fetch_list ended = TAILQ_HEAD_INITIALIZER(ended);
    pthread_mutex_lock(&sources->lock);
    uint64_t now_ns = kiln_now_ns();
    uint64_t next_ns = now_ns + LONGEST_SLEEP_NS;
    KILN_FOREACH_SAFE (struct kiln_fetch, fetch, &sources->fetches, in_sources) {
        if (fetch->deadline_ns <= now_ns || sources->is_stopped)
            give_up(sources, fetch, now_ns, &ended);
        else
            next_ns = KILN_MIN(next_ns, fetch->deadline_ns);
    }
    sources->next_look_ns = next_ns;
    pthread_mutex_unlock(&sources->lock);
    announce(&ended);
    return (uint32_t)KILN_MAX(kiln_div_up(next_ns - now_ns, KILN_NS_PER_MS), SHORTEST_SLEEP_MS);
}

/* With the lock. */
static void set_deadline(struct kiln_sources *sources, struct kiln_fetch *fetch, uint64_t at_ns)
{
    fetch->deadline_ns = at_ns;
    if (at_ns < sources->next_look_ns) {
        sources->next_look_ns = at_ns;
        kiln_ticker_wake(&sources->clock);
    }
}

/* With the lock. A tenant may have no more transfers than there are places left, as with
 * connections, so that busy tenants together still leave room for another. */
static enum kiln_status launch(struct kiln_sources *sources, struct kiln_shared_transfer *shared,
                               struct kiln_error *err)
{
    struct kiln_source_account *account = shared->account;
    if (account->transfers >= sources->max_transfers - sources->transfers)
        return kiln_fail(err, account->transfers > 0 ? KILN_QUEUE_FULL : KILN_OVERLOADED,
                         "You have %" PRIu64 " sources on their way, which is your share just now. "
                         "Wait for one to arrive.",
                         account->transfers);
    shared->lane = kiln_source_accounts_pick_lane(&sources->accounts, account,
                                                  shared->transfer.url.scheme == KILN_SCHEME_LOCAL);
    enum kiln_status status = kiln_lane_submit(shared->lane, &shared->transfer, err);
    if (status == KILN_OK) {
        account->transfers++;
        sources->transfers++;
    }
    return status;
}

/* With the lock. Makes the fetch wait for a transfer like *fresh, or else for that one, which it
 * then takes over. */
static enum kiln_status join(struct kiln_sources *sources, struct kiln_fetch *fetch,
                             struct kiln_shared_transfer **fresh)
{
    struct kiln_error *err = &fetch->source.error;
    struct kiln_shared_transfer **found = tsearch(*fresh, &sources->joinable, compare_keys);
    if (!found)
        return kiln_fail_memory(err);
    struct kiln_shared_transfer *shared = *found;
    if (shared != *fresh) {
        shared->account->counts.shared++;
    } else if (launch(sources, shared, err) == KILN_OK) {
        *fresh = NULL;
    } else {
        tdelete(shared, &sources->joinable, compare_keys);
        return err->status;
    }
    fetch->transfer = shared;
    TAILQ_INSERT_TAIL(&shared->fetches, fetch, in_transfer);
    TAILQ_INSERT_TAIL(&sources->fetches, fetch, in_sources);
    return KILN_OK;
}

bool kiln_fetch_start(struct kiln_fetch *fetch, const struct kiln_fetch_order *order)
{
    struct kiln_sources *sources = order->sources;
    struct kiln_error *err = &fetch->source.error;
    struct kiln_shared_transfer *fresh = NULL;
    fetch->started_ns = kiln_now_ns();
    enum kiln_status status = create_transfer(order, &fresh, err);

    pthread_mutex_lock(&sources->lock);
    struct kiln_source_account *account =
        sources->is_stopped ? NULL
                            : kiln_source_accounts_get(&sources->accounts, order->caller->tenant);
    if (!account) {
        status = sources->is_stopped ? kiln_fail_draining(err) : kiln_fail_memory(err);
    } else if (status == KILN_OK) {
        fresh->account = account;
        status = join(sources, fetch, &fresh);
    }
    if (status == KILN_OK) {
        uint64_t limit_ns = fetch->started_ns + order->delivery->fetch_timeout_ms * KILN_NS_PER_MS;
        set_deadline(sources, fetch, KILN_MIN(order->wanted.deadline_ns, limit_ns));
    } else if (account) {
        kiln_source_account_count_end(account, (int)status);
    }
    pthread_mutex_unlock(&sources->lock);
    destroy_transfer(fresh);
    return status == KILN_OK;
}

void kiln_fetch_cancel(struct kiln_sources *sources, struct kiln_fetch *fetch)
{
    pthread_mutex_lock(&sources->lock);
    if (fetch->transfer)
        set_deadline(sources, fetch, 0);
    pthread_mutex_unlock(&sources->lock);
}

enum kiln_status kiln_sources_create(struct kiln_pool *pool, uint64_t max_transfers,
                                     struct kiln_sources **out, struct kiln_error *err)
{
    struct kiln_sources *sources = *out = malloc(sizeof *sources);
    if (!sources)
        return kiln_fail_memory(err);
    *sources = (struct kiln_sources){
        .pool = pool,
        .max_transfers = max_transfers,
        .clock = {.name = "kiln-fetch-time", .tick = end_overdue, .user = sources},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .accounts = {.download_lanes =
                         KILN_MIN(kiln_div_up(kiln_usable_cores(), 2), KILN_MAX_LANES),
                     .finished = on_finished},
    };
    TAILQ_INIT(&sources->fetches);
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return kiln_fail(err, KILN_INTERNAL, "Could not start libcurl.");
    return kiln_ticker_start(&sources->clock, err);
}

void kiln_sources_stop(struct kiln_sources *sources)
{
    pthread_mutex_lock(&sources->lock);
    sources->is_stopped = true;
    pthread_mutex_unlock(&sources->lock);
    kiln_ticker_stop(&sources->clock);
    end_overdue(sources);
    kiln_source_accounts_stop(&sources->accounts);
}

/* libcurl is not cleaned up, as the thread of a stalled lookup may still be in it. */
void kiln_sources_destroy(struct kiln_sources **sources)
{
    if (!*sources)
        return;
    kiln_sources_stop(*sources);
    kiln_source_accounts_destroy(&(*sources)->accounts);
    free(*sources);
    *sources = NULL;
}

void kiln_sources_write_metrics(struct kiln_sources *sources, struct kiln_bytes *out)
{
    pthread_mutex_lock(&sources->lock);
    kiln_source_accounts_write_metrics(&sources->accounts, out);
    pthread_mutex_unlock(&sources->lock);
}

void kiln_sources_forget_tenant(struct kiln_sources *sources, const struct kiln_tenant *tenant)
{
    pthread_mutex_lock(&sources->lock);
    for (struct kiln_source_account *at = sources->accounts.first; at; at = at->next)
        if (at->tenant == tenant)
            at->counts = (struct kiln_fetch_counts){0};
    pthread_mutex_unlock(&sources->lock);
}
