#include "server/async/rates.h"

#include "server/async/ticker.h"

#include <math.h>
#include <stdlib.h>

enum {
    SHARE_EVERY_MS = 50,
    RETRY_MS = 500,
};

struct kiln_rates {
    struct kiln_async *async;
    struct kiln_store *store;
    struct kiln_ticker ticker;
};

static void add_draw(void *draws, struct kiln_tenant *tenant, uint64_t tokens)
{
    struct kiln_quota quota = kiln_tenant_quota(tenant);
    struct kiln_rate_draw draw = {.tenant = kiln_tenant_account_name(tenant),
                                  .rate_per_second = quota.rate_per_second,
                                  .burst = quota.burst,
                                  .tokens = tokens};
    if (quota.rate_per_second > 0) /* a reload may just have lifted the limit */
        kiln_bytes_append(draws, &draw, sizeof draw);
}

static void adopt(struct kiln_tenants *tenants, const struct kiln_rate_bucket *bucket)
{
    struct kiln_caller caller = kiln_tenants_find_account(tenants, bucket->tenant);
    if (!caller.tenant || caller.quota.rate_per_second == 0)
        return;
    double spent = bucket->spent;
    if (bucket->burst != caller.quota.burst) /* what was spent under a larger burst is no debt */
        spent = fmin(spent, (double)caller.quota.burst);
    double refill = (double)bucket->age_ms / 1000 * caller.quota.rate_per_second;
    kiln_tenant_adopt_bucket(caller.tenant, fmax(spent - refill, 0), kiln_now_ns());
}

/* Without the store, each replica's copy carries on alone. */
static uint32_t share(void *user)
{
    struct kiln_rates *self = user;
    struct kiln_bytes draws = {0};
    struct kiln_bytes changed = {0};
    struct kiln_error err;
    kiln_active_tenants_collect(kiln_tenants_active(self->async->tenants), add_draw, &draws);
    self->store->ops->share_rates(self->store, (const void *)draws.data,
                                  draws.size / sizeof(struct kiln_rate_draw), &changed, &err);
    const struct kiln_rate_bucket *buckets = (const void *)changed.data;
    for (size_t i = 0; i < changed.size / sizeof *buckets; i++)
        adopt(self->async->tenants, &buckets[i]);
    kiln_bytes_free(&draws);
    kiln_bytes_free(&changed);
    return kiln_async_report(self->async, &err) == KILN_OK ? SHARE_EVERY_MS : RETRY_MS;
}

enum kiln_status kiln_rates_start(struct kiln_async *async, struct kiln_error *err)
{
    struct kiln_rates *rates = async->rates = malloc(sizeof *rates);
    if (!rates)
        return kiln_fail_memory(err);
    *rates = (struct kiln_rates){.async = async, .ticker = {"kiln-rates", share, rates}};
    enum kiln_status status = kiln_store_create(&async->store_options, &rates->store, err);
    return status == KILN_OK ? kiln_ticker_start(&rates->ticker, err) : status;
}

void kiln_rates_destroy(struct kiln_rates **rates)
{
    if (!*rates)
        return;
    kiln_ticker_stop(&(*rates)->ticker);
    kiln_store_destroy(&(*rates)->store);
    free(*rates);
    *rates = NULL;
}
