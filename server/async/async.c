#include "server/async/async.h"

#include "api/text.h"
#include "server/async/ledger.h"
#include "server/async/rates.h"
#include "server/async/runner.h"
#include "server/async/store_pool.h"
#include "server/async/ticker.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAME_LETTERS KILN_ALPHANUMERICS "_.-:"

enum {
    LOG_EVERY_MS = 10000,
    TAKEOVER_MS = 60000, /* beyond a drain, for the server that this one replaces to exit */
    STOP_TIMEOUT_MS =
        1000, /* to give jobs back; any that are left wait for their leases to run out */
};

enum kiln_status kiln_replica_name(const char *given, const char *address,
                                   char out[KILN_REPLICA_BYTES], struct kiln_error *err)
{
    size_t length = strlen(given);
    if (length >= KILN_REPLICA_BYTES || given[strspn(given, NAME_LETTERS)])
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "--replica must be up to %d letters, digits, '_', '.', '-' or ':'.",
                         KILN_REPLICA_BYTES - 1);
    memcpy(out, given, length + 1);
    if (length > 0)
        return KILN_OK;
    char host[72] = "";
    (void)gethostname(host, sizeof host - 1);
    host[strspn(host, NAME_LETTERS)] = '\0';
    const char *port = strrchr(address, ':');
    (void)snprintf(out, KILN_REPLICA_BYTES, "%s%.8s", host, port ? port : "");
    return KILN_OK;
}

/* A folder that nobody named is made only once there is something to keep. */
static enum kiln_status check_store(struct kiln_async *async, struct kiln_error *err)
{
    struct kiln_store_options options = async->store_options;
    struct kiln_store *store = NULL;
    options.never_creates = !async->settings->data_dir[0];
    if (kiln_store_create(&options, &store, err) != KILN_OK)
        return err->status;
    async->is_store_shared = store->ops->share_rates != NULL;
    enum kiln_status status = store->ops->check(store, err);
    kiln_store_destroy(&store);
    if (status == KILN_INVALID_REQUEST)
        return status;
    kiln_async_report(async, err);
    return err->status = KILN_OK;
}

enum kiln_status kiln_async_create(const struct kiln_async_options *options,
                                   struct kiln_async **out, struct kiln_error *err)
{
    struct kiln_async *async = *out = malloc(sizeof *async);
    if (!async)
        return kiln_fail_memory(err);
    *async = (struct kiln_async){.settings = options->settings,
                                 .log = options->log,
                                 .tenants = options->tenants,
                                 .metrics = options->metrics,
                                 .pool = options->pool,
                                 .in_flight = options->in_flight};
    uint64_t takeover_ms =
        async->settings->drain_delay_ms + async->settings->grace_ms + TAKEOVER_MS;
    if (kiln_data_dir_create(async->settings->data_dir, takeover_ms, &async->data_dir, err) !=
        KILN_OK)
        return err->status;
    async->store_options = (struct kiln_store_options){.url = options->settings->store,
                                                       .data_dir = async->data_dir,
                                                       .replica = options->replica,
                                                       .lease_ms = KILN_LEASE_MS,
                                                       .give_up_ns = &async->give_up_ns};
    return check_store(async, err) == KILN_OK ? kiln_ledger_create(async, err) : err->status;
}

enum kiln_status kiln_async_start(struct kiln_async *async, struct kiln_error *err)
{
    if (kiln_store_pool_start(async, err) != KILN_OK || kiln_runner_start(async, err) != KILN_OK)
        return err->status;
    return async->is_store_shared ? kiln_rates_start(async, err) : KILN_OK;
}

void kiln_async_drain(struct kiln_async *async)
{
    async->is_leaving = true;
}

void kiln_async_stop(struct kiln_async *async)
{
    async->give_up_ns = kiln_now_ns() + STOP_TIMEOUT_MS * KILN_NS_PER_MS;
    kiln_runner_stop(async->runner);
    kiln_store_pool_stop(async->store_pool);
}

void kiln_async_destroy(struct kiln_async **async)
{
    if (!*async)
        return;
    kiln_rates_destroy(&(*async)->rates);
    kiln_ledger_destroy(&(*async)->ledger);
    kiln_runner_destroy(&(*async)->runner);
    kiln_store_pool_destroy(&(*async)->store_pool);
    kiln_data_dir_destroy(&(*async)->data_dir);
    free(*async);
    *async = NULL;
}

enum kiln_status kiln_async_fail_unavailable(const struct kiln_async *async, struct kiln_error *err)
{
    if (kiln_data_dir_is_taken(async->data_dir))
        return kiln_fail(err, KILN_STORE_UNAVAILABLE,
                         "Another server has the default data folder, so this one cannot store "
                         "jobs, tenants or usage. Unless that one is stopping, give each its own "
                         "--data-dir, or the same one to share jobs. Jobs without Prefer: "
                         "respond-async still work.");
    return kiln_fail(err, KILN_STORE_UNAVAILABLE,
                     "The store is full or out of reach; the server's log says which. Try "
                     "again shortly. Jobs without Prefer: respond-async still work.");
}

enum kiln_status kiln_async_report(struct kiln_async *async, struct kiln_error *err)
{
    if (err->status != KILN_STORE_UNAVAILABLE && err->status != KILN_INVALID_REQUEST)
        return err->status;
    async->store_errors++;
    uint64_t now_ns = kiln_now_ns();
    if (now_ns >= async->quiet_until_ns) {
        async->quiet_until_ns = now_ns + LOG_EVERY_MS * KILN_NS_PER_MS;
        kiln_log(async->log, KILN_LOG_ERROR, "store_unavailable", "%s", err->detail);
    }
    return kiln_async_fail_unavailable(async, err);
}
