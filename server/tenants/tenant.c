#include "server/tenants/tenant.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct unsaved_usage {
    int64_t day; /* 0 while it is empty */
    int64_t counts[KILN_USED_COUNT];
};

struct kiln_tenant {
    char id[KILN_TENANT_ID_BYTES];
    uint32_t account;
    struct kiln_account_name account_name;
    struct kiln_active_tenants *active;
    atomic_bool is_removed;

    pthread_mutex_t lock; /* guards the rest */
    struct kiln_quota quota;
    struct kiln_delivery *delivery;
    json_t *profile;
    bool was_added;
    struct kiln_usage usage;
    struct kiln_failures failures;
    double tokens_spent; /* of the rate's bucket, which holds `burst` */
    uint64_t refilled_ns;
    /* A refused batch's token. It is kept here, since a shared bucket cannot be refunded. */
    bool has_returned_token;
    uint64_t tokens_unshared; /* above 0 while it is in the active list */
    struct kiln_tenant *next_active;
    struct unsaved_usage unsaved[2]; /* of even and odd days, so that midnight divides it exactly */
    struct kiln_tenant *next_unsaved;
};

struct kiln_tenant *kiln_tenant_create(const char *id, uint32_t account,
                                       struct kiln_active_tenants *active)
{
    struct kiln_tenant *tenant = malloc(sizeof *tenant);
    if (tenant) {
        *tenant = (struct kiln_tenant){.account = account,
                                       .account_name = kiln_account_name(id, account),
                                       .active = active,
                                       .is_removed = true,
                                       .lock = PTHREAD_MUTEX_INITIALIZER};
        (void)snprintf(tenant->id, sizeof tenant->id, "%s", id);
    }
    return tenant;
}

void kiln_tenant_destroy(struct kiln_tenant **tenant)
{
    if (*tenant) {
        kiln_delivery_release(&(*tenant)->delivery);
        json_decref((*tenant)->profile);
        kiln_failures_clear(&(*tenant)->failures);
    }
    free(*tenant);
    *tenant = NULL;
}

void kiln_tenant_configure(struct kiln_tenant *tenant,
                           const struct kiln_tenant_config_tenant *config)
{
    pthread_mutex_lock(&tenant->lock);
    struct kiln_delivery *old_delivery = tenant->delivery;
    json_t *old_profile = tenant->profile;
    tenant->quota = config->quota;
    tenant->tokens_spent = fmin(tenant->tokens_spent, (double)config->quota.burst);
    tenant->delivery = kiln_delivery_hold(config->delivery);
    tenant->profile = json_incref(config->profile);
    pthread_mutex_unlock(&tenant->lock);
    kiln_delivery_release(&old_delivery);
    json_decref(old_profile);
}

struct kiln_delivery *kiln_tenant_delivery(struct kiln_tenant *tenant)
{
    pthread_mutex_lock(&tenant->lock);
    struct kiln_delivery *delivery = kiln_delivery_hold(tenant->delivery);
    pthread_mutex_unlock(&tenant->lock);
    return delivery;
}

/* A copy, as Jansson's reference counts do not order one thread's reads before another's free. */
bool kiln_tenant_copy_profile(struct kiln_tenant *tenant, json_t **out)
{
    pthread_mutex_lock(&tenant->lock);
    bool has_profile = tenant->profile != NULL;
    *out = json_deep_copy(tenant->profile);
    pthread_mutex_unlock(&tenant->lock);
    return has_profile;
}

void kiln_tenant_remove(struct kiln_tenant *tenant)
{
    tenant->is_removed = true;
    kiln_tenant_configure(tenant,
                          &(struct kiln_tenant_config_tenant){.quota = kiln_tenant_quota(tenant)});
    pthread_mutex_lock(&tenant->lock);
    kiln_failures_clear(&tenant->failures);
    pthread_mutex_unlock(&tenant->lock);
}

bool kiln_tenant_add(struct kiln_tenant *tenant)
{
    pthread_mutex_lock(&tenant->lock);
    bool is_back = tenant->was_added;
    tenant->was_added = true;
    tenant->usage = (struct kiln_usage){.in_flight = tenant->usage.in_flight};
    tenant->tokens_spent = 0;
    pthread_mutex_unlock(&tenant->lock);
    tenant->is_removed = false;
    return is_back;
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

uint32_t kiln_tenant_account(const struct kiln_tenant *tenant)
{
    return tenant->account;
}

const char *kiln_tenant_account_name(const struct kiln_tenant *tenant)
{
    return tenant->account_name.text;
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

static void join_list(struct kiln_tenant *_Atomic *first, struct kiln_tenant *tenant,
                      struct kiln_tenant **next)
{
    *next = *first;
    while (!atomic_compare_exchange_weak(first, next, tenant))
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
        join_list(&tenant->active->first, tenant, &tenant->next_active);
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

/* With the lock. Gives the day's counts to add to, and lists the tenant for the next collection. */
static int64_t *unsaved_counts(struct kiln_tenant *tenant, int64_t day)
{
    day = KILN_MAX(day, 1);
    if (tenant->unsaved[0].day == 0 && tenant->unsaved[1].day == 0)
        join_list(&tenant->active->first_unsaved, tenant, &tenant->next_unsaved);
    tenant->unsaved[day % 2].day = day;
    return tenant->unsaved[day % 2].counts;
}

void kiln_tenant_add_usage(struct kiln_tenant *tenant, struct kiln_usage more, int64_t day)
{
    pthread_mutex_lock(&tenant->lock);
    tenant->usage.succeeded += more.succeeded;
    tenant->usage.failed += more.failed;
    tenant->usage.refused += more.refused;
    tenant->usage.bytes_in += more.bytes_in;
    tenant->usage.bytes_out += more.bytes_out;
    if (more.succeeded + more.failed + more.refused + more.bytes_in + more.bytes_out > 0) {
        int64_t *counts = unsaved_counts(tenant, day);
        counts[KILN_USED_SUCCEEDED] += (int64_t)more.succeeded;
        counts[KILN_USED_FAILED] += (int64_t)more.failed;
        counts[KILN_USED_REFUSED] += (int64_t)more.refused;
        counts[KILN_USED_BYTES_IN] += (int64_t)more.bytes_in;
        counts[KILN_USED_BYTES_OUT] += (int64_t)more.bytes_out;
    }
    pthread_mutex_unlock(&tenant->lock);
}

void kiln_tenant_add_worker_time(struct kiln_tenant *tenant, uint64_t ns, int64_t day)
{
    pthread_mutex_lock(&tenant->lock);
    unsaved_counts(tenant, day)[KILN_USED_WORKER_NS] += (int64_t)ns;
    pthread_mutex_unlock(&tenant->lock);
}

void kiln_active_tenants_collect_usage(struct kiln_active_tenants *active, struct kiln_bytes *out)
{
    struct kiln_tenant *next = atomic_exchange(&active->first_unsaved, NULL);
    while (next) {
        struct kiln_tenant *tenant = next;
        pthread_mutex_lock(&tenant->lock);
        for (size_t i = 0; i < KILN_COUNT(tenant->unsaved); i++) {
            struct kiln_usage_day day = {.day = tenant->unsaved[i].day};
            memcpy(day.account, tenant->account_name.text, sizeof day.account);
            memcpy(day.counts, tenant->unsaved[i].counts, sizeof day.counts);
            if (day.day != 0)
                kiln_bytes_append(out, &day, sizeof day);
            tenant->unsaved[i] = (struct unsaved_usage){0};
        }
        next = tenant->next_unsaved;
        pthread_mutex_unlock(&tenant->lock);
    }
}

void kiln_tenant_add_failure(struct kiln_tenant *tenant, const struct kiln_failure *failure)
{
    pthread_mutex_lock(&tenant->lock);
    if (!tenant->is_removed)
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
