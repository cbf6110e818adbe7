#include "server/tenants/tenant.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

struct kiln_tenant {
    char id[KILN_TENANT_ID_BYTES];
    struct kiln_active_tenants *active;
    atomic_bool is_removed;

    pthread_mutex_t lock; /* guards the rest */
    struct kiln_quota quota;
    struct kiln_delivery *delivery;
    struct kiln_usage usage;
    struct kiln_failures failures;
    double tokens_spent; /* of the rate's bucket, which holds `burst` */
    uint64_t refilled_ns;
    bool has_returned_token;  /* of a refused batch; apart, as a shared bucket takes none back */
    uint64_t tokens_unshared; /* above 0 while it is in the active list */
    struct kiln_tenant *next_active;
};

struct kiln_tenant *kiln_tenant_create(const char *id, struct kiln_active_tenants *active)
{
    struct kiln_tenant *tenant = malloc(sizeof *tenant);
    if (tenant) {
        *tenant = (struct kiln_tenant){.active = active, .lock = PTHREAD_MUTEX_INITIALIZER};
        (void)snprintf(tenant->id, sizeof tenant->id, "%s", id);
    }
    return tenant;
}

void kiln_tenant_destroy(struct kiln_tenant **tenant)
{
    if (*tenant) {
        kiln_delivery_release(&(*tenant)->delivery);
        kiln_failures_clear(&(*tenant)->failures);
    }
    free(*tenant);
    *tenant = NULL;
}

void kiln_tenant_set_quota(struct kiln_tenant *tenant, const struct kiln_quota *quota)
{
    pthread_mutex_lock(&tenant->lock);
    tenant->quota = *quota;
    tenant->tokens_spent = fmin(tenant->tokens_spent, (double)quota->burst);
    pthread_mutex_unlock(&tenant->lock);
}

void kiln_tenant_set_delivery(struct kiln_tenant *tenant, struct kiln_delivery *delivery)
{
    pthread_mutex_lock(&tenant->lock);
    struct kiln_delivery *old = tenant->delivery;
    tenant->delivery = kiln_delivery_hold(delivery);
    pthread_mutex_unlock(&tenant->lock);
    kiln_delivery_release(&old);
}

struct kiln_delivery *kiln_tenant_delivery(struct kiln_tenant *tenant)
{
    pthread_mutex_lock(&tenant->lock);
    struct kiln_delivery *delivery = kiln_delivery_hold(tenant->delivery);
    pthread_mutex_unlock(&tenant->lock);
    return delivery;
}

void kiln_tenant_remove(struct kiln_tenant *tenant)
{
    tenant->is_removed = true;
    kiln_tenant_set_delivery(tenant, NULL);
}

void kiln_tenant_revive(struct kiln_tenant *tenant)
{
    pthread_mutex_lock(&tenant->lock);
    tenant->usage = (struct kiln_usage){.in_flight = tenant->usage.in_flight};
    tenant->tokens_spent = 0;
    kiln_failures_clear(&tenant->failures);
    pthread_mutex_unlock(&tenant->lock);
    tenant->is_removed = false;
}

bool kiln_tenant_is_removed(const struct kiln_tenant *tenant)
{
    return tenant->is_removed;
}

const char *kiln_tenant_metric_label(const struct kiln_tenant *tenant)
{
    return tenant->is_removed ? NULL : tenant->id;
}

const char *kiln_tenant_id(const struct kiln_tenant *tenant)
{
    return tenant->id;
}

struct kiln_quota kiln_tenant_quota(struct kiln_tenant *tenant)
{
    pthread_mutex_lock(&tenant->lock);
    struct kiln_quota quota = tenant->quota;
    pthread_mutex_unlock(&tenant->lock);
    return quota;
}

struct kiln_usage kiln_tenant_usage(struct kiln_tenant *tenant)
{
    pthread_mutex_lock(&tenant->lock);
    struct kiln_usage usage = tenant->usage;
    pthread_mutex_unlock(&tenant->lock);
    return usage;
}

static void join_active(struct kiln_tenant *tenant)
{
    tenant->next_active = tenant->active->first;
    while (!atomic_compare_exchange_weak(&tenant->active->first, &tenant->next_active, tenant))
        continue;
}

/* Takes `count` tokens and returns 0, or returns the seconds until the bucket holds `needed`. */
static double take_tokens(struct kiln_tenant *tenant, uint64_t count, uint64_t needed,
                          uint64_t now_ns)
{
    double rate = tenant->quota.rate_per_second;
    double burst = (double)tenant->quota.burst;
    if (rate == 0)
        return 0;
    if (now_ns > tenant->refilled_ns) {
        double earned = (double)(now_ns - tenant->refilled_ns) / 1e9 * rate;
        tenant->tokens_spent = fmax(tenant->tokens_spent - earned, 0);
        tenant->refilled_ns = now_ns;
    }
    double lacking = tenant->tokens_spent + (double)needed - burst;
    if (lacking > 0)
        return lacking / rate;
    tenant->tokens_spent += (double)count;
    if (tenant->tokens_unshared == 0)
        join_active(tenant);
    tenant->tokens_unshared += count;
    return 0;
}

static double take_first_token(struct kiln_tenant *tenant, uint64_t now_ns)
{
    if (!tenant->has_returned_token)
        return take_tokens(tenant, 1, 1, now_ns);
    tenant->has_returned_token = false;
    return 0;
}

void kiln_active_tenants_collect(struct kiln_active_tenants *active,
                                 void (*visit)(void *user, struct kiln_tenant *, uint64_t tokens),
                                 void *user)
{
    struct kiln_tenant *next = atomic_exchange(&active->first, NULL);
    while (next) {
        struct kiln_tenant *tenant = next;
        pthread_mutex_lock(&tenant->lock);
        uint64_t tokens = tenant->tokens_unshared;
        tenant->tokens_unshared = 0;
        next = tenant->next_active;
        pthread_mutex_unlock(&tenant->lock);
        visit(user, tenant, tokens);
    }
}

void kiln_tenant_adopt_bucket(struct kiln_tenant *tenant, double tokens_spent, uint64_t now_ns)
{
    pthread_mutex_lock(&tenant->lock);
    tenant->tokens_spent = tokens_spent + (double)tenant->tokens_unshared;
    tenant->refilled_ns = now_ns;
    pthread_mutex_unlock(&tenant->lock);
}

static enum kiln_status fail_full(uint64_t max_requests, struct kiln_error *err)
{
    return kiln_fail(err, KILN_QUEUE_FULL,
                     "You have %" PRIu64 " requests in flight, which is your limit. Wait for one "
                     "to finish.",
                     max_requests);
}

enum kiln_status kiln_tenant_enter_unmetered(struct kiln_tenant *tenant, struct kiln_error *err)
{
    pthread_mutex_lock(&tenant->lock);
    uint64_t max_requests = tenant->quota.max_requests;
    uint64_t in_flight = ++tenant->usage.in_flight;
    pthread_mutex_unlock(&tenant->lock);
    return max_requests > 0 && in_flight > max_requests ? fail_full(max_requests, err) : KILN_OK;
}

enum kiln_status kiln_tenant_enter(struct kiln_tenant *tenant, uint64_t now_ns,
                                   uint32_t *retry_after_s, struct kiln_error *err)
{
    pthread_mutex_lock(&tenant->lock);
    struct kiln_quota quota = tenant->quota;
    tenant->usage.requests++;
    tenant->usage.in_flight++;
    bool is_full = quota.max_requests > 0 && tenant->usage.in_flight > quota.max_requests;
    double wait_s = is_full ? 0 : take_first_token(tenant, now_ns);
    pthread_mutex_unlock(&tenant->lock);

    if (is_full)
        return fail_full(quota.max_requests, err);
    if (wait_s == 0)
        return KILN_OK;
    *retry_after_s = (uint32_t)ceil(wait_s);
    return kiln_fail(err, KILN_RATE_LIMITED,
                     "You are over your limit of %g requests a second. Try again in %u s.",
                     quota.rate_per_second, *retry_after_s);
}

enum kiln_status kiln_tenant_enter_batch(struct kiln_tenant *tenant, uint32_t images,
                                         uint64_t now_ns, uint32_t *retry_after_s,
                                         struct kiln_error *err)
{
    pthread_mutex_lock(&tenant->lock);
    struct kiln_quota quota = tenant->quota;
    double wait_s = take_tokens(tenant, images - 1, KILN_MIN(images, quota.burst) - 1, now_ns);
    tenant->has_returned_token |= wait_s > 0;
    pthread_mutex_unlock(&tenant->lock);
    if (wait_s == 0)
        return KILN_OK;
    *retry_after_s = (uint32_t)ceil(wait_s);
    return kiln_fail(err, KILN_RATE_LIMITED,
                     "Each of the batch's %u images counts against your limit of %g a second. Try "
                     "again in %u s.",
                     images, quota.rate_per_second, *retry_after_s);
}

void kiln_tenant_leave(struct kiln_tenant *tenant)
{
    pthread_mutex_lock(&tenant->lock);
    tenant->usage.in_flight--;
    pthread_mutex_unlock(&tenant->lock);
}

void kiln_tenant_add_usage(struct kiln_tenant *tenant, struct kiln_usage more)
{
    pthread_mutex_lock(&tenant->lock);
    tenant->usage.succeeded += more.succeeded;
    tenant->usage.failed += more.failed;
    tenant->usage.refused += more.refused;
    tenant->usage.bytes_in += more.bytes_in;
    tenant->usage.bytes_out += more.bytes_out;
    pthread_mutex_unlock(&tenant->lock);
}

void kiln_tenant_add_failure(struct kiln_tenant *tenant, const struct kiln_failure *failure)
{
    pthread_mutex_lock(&tenant->lock);
    kiln_failures_add(&tenant->failures, failure);
    pthread_mutex_unlock(&tenant->lock);
}

size_t kiln_tenant_failures(struct kiln_tenant *tenant, struct kiln_failure out[KILN_MAX_FAILURES])
{
    pthread_mutex_lock(&tenant->lock);
    size_t count = tenant->failures.count;
    for (size_t i = 0; i < count; i++)
        out[i] = tenant->failures.items[i];
    pthread_mutex_unlock(&tenant->lock);
    return count;
}
