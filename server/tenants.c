#include "server/tenants.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct kiln_tenant {
    char id[KILN_TENANT_ID_BYTES];
    struct kiln_tenant *next;

    pthread_mutex_t lock; /* guards the rest */
    struct kiln_quota quota;
    struct kiln_usage usage;
    double tokens_spent; /* of the rate's bucket, which holds `burst` */
    uint64_t refilled_ns;
    uint64_t tokens_unshared;
};

struct directory {
    struct kiln_tenant **members; /* in the roster's order */
    size_t member_count;
    struct kiln_roster_key *keys;
    size_t key_count;
    bool is_open;
};

struct kiln_tenants {
    struct kiln_tenant *all; /* every tenant that ever was; only a reload walks it */
    pthread_rwlock_t lock;
    struct directory directory;
};

struct kiln_tenants *kiln_tenants_create(void)
{
    struct kiln_tenants *tenants = calloc(1, sizeof *tenants);
    if (tenants) /* a stream of requests must not hold off a reload */
        tenants->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    return tenants;
}

static void directory_free(struct directory *directory)
{
    free(directory->members);
    free(directory->keys);
}

void kiln_tenants_destroy(struct kiln_tenants **tenants)
{
    if (!*tenants)
        return;
    for (struct kiln_tenant *tenant = (*tenants)->all, *next = NULL; tenant; tenant = next) {
        next = tenant->next;
        free(tenant);
    }
    directory_free(&(*tenants)->directory);
    free(*tenants);
    *tenants = NULL;
}

static struct kiln_tenant *find_or_add(struct kiln_tenants *tenants,
                                       const struct kiln_roster_tenant *wanted)
{
    for (struct kiln_tenant *tenant = tenants->all; tenant; tenant = tenant->next)
        if (strcmp(tenant->id, wanted->id) == 0)
            return tenant;
    struct kiln_tenant *tenant = malloc(sizeof *tenant);
    if (tenant) {
        *tenant = (struct kiln_tenant){.next = tenants->all, .lock = PTHREAD_MUTEX_INITIALIZER};
        memcpy(tenant->id, wanted->id, sizeof tenant->id);
        tenants->all = tenant;
    }
    return tenant;
}

enum kiln_status kiln_tenants_replace(struct kiln_tenants *tenants,
                                      const struct kiln_roster *roster, struct kiln_error *err)
{
    struct directory fresh = {
        .members = calloc(roster->tenant_count, sizeof(struct kiln_tenant *)),
        .member_count = roster->tenant_count,
        .keys = calloc(roster->key_count + 1, sizeof *fresh.keys),
        .key_count = roster->key_count,
        .is_open = roster->is_open,
    };
    bool complete = fresh.members && fresh.keys;
    for (size_t i = 0; complete && i < fresh.member_count; i++)
        complete = (fresh.members[i] = find_or_add(tenants, &roster->tenants[i])) != NULL;
    if (!complete) {
        directory_free(&fresh);
        return kiln_fail_memory(err);
    }
    for (size_t i = 0; i < fresh.key_count; i++)
        fresh.keys[i] = roster->keys[i];
    for (size_t i = 0; i < fresh.member_count; i++) {
        pthread_mutex_lock(&fresh.members[i]->lock);
        fresh.members[i]->quota = roster->tenants[i].quota;
        fresh.members[i]->tokens_spent =
            fmin(fresh.members[i]->tokens_spent, (double)roster->tenants[i].quota.burst);
        pthread_mutex_unlock(&fresh.members[i]->lock);
    }

    pthread_rwlock_wrlock(&tenants->lock);
    struct directory old = tenants->directory;
    tenants->directory = fresh;
    pthread_rwlock_unlock(&tenants->lock);
    directory_free(&old);
    return KILN_OK;
}

/* One more than the index of the matching key, or 0. It reads every key, without a branch. */
static size_t match_key(const struct directory *directory, const struct kiln_digest *digest)
{
    size_t match = 0;
    for (size_t i = 0; i < directory->key_count; i++) {
        size_t mask = (size_t)0 - kiln_digest_equal(&directory->keys[i].digest, digest);
        match = (match & ~mask) | ((i + 1) & mask);
    }
    return match;
}

struct kiln_caller kiln_tenants_identify(struct kiln_tenants *tenants, const char *key,
                                         size_t length)
{
    struct kiln_digest digest = {0};
    if (key)
        digest = kiln_key_digest(key, length);

    struct kiln_caller caller = {0};
    pthread_rwlock_rdlock(&tenants->lock);
    const struct directory *directory = &tenants->directory;
    size_t match = key ? match_key(directory, &digest) : 0;
    if (directory->is_open) {
        caller = (struct kiln_caller){
            .tenant = directory->members[0], .is_admin = true, .is_anonymous = true};
    } else if (match > 0) {
        caller.tenant = directory->members[directory->keys[match - 1].tenant];
        caller.is_admin = directory->keys[match - 1].is_admin;
    }
    pthread_rwlock_unlock(&tenants->lock);
    if (caller.tenant)
        caller.quota = kiln_tenant_quota(caller.tenant);
    return caller;
}

struct kiln_caller kiln_tenants_find(struct kiln_tenants *tenants, const char *id)
{
    struct kiln_caller caller = {0};
    pthread_rwlock_rdlock(&tenants->lock);
    for (size_t i = 0; i < tenants->directory.member_count && !caller.tenant; i++)
        if (strcmp(tenants->directory.members[i]->id, id) == 0)
            caller.tenant = tenants->directory.members[i];
    pthread_rwlock_unlock(&tenants->lock);
    if (caller.tenant)
        caller.quota = kiln_tenant_quota(caller.tenant);
    return caller;
}

struct kiln_share kiln_caller_share(const struct kiln_caller *caller)
{
    return (struct kiln_share){.tenant = kiln_tenant_id(caller->tenant),
                               .weight = caller->quota.weight,
                               .max_queued = (uint32_t)caller->quota.max_queued,
                               .max_bytes = caller->quota.max_bytes_in_flight};
}

struct kiln_job_call kiln_caller_terms(const struct kiln_caller *caller,
                                       const struct kiln_settings *settings)
{
    return (struct kiln_job_call){
        .limits = {.max_pixels = caller->quota.max_pixels,
                   .max_side = (uint32_t)settings->max_side,
                   .max_points = (uint32_t)settings->max_points,
                   .max_work_seconds = (uint32_t)settings->max_work_seconds},
        .max_steps = (uint32_t)settings->max_steps,
        .default_timeout_ms = (uint32_t)settings->timeout_ms,
    };
}

bool kiln_tenants_contain(struct kiln_tenants *tenants, const char *id)
{
    return kiln_tenants_find(tenants, id).tenant != NULL;
}

void kiln_tenants_each(struct kiln_tenants *tenants, void (*visit)(void *, struct kiln_tenant *),
                       void *user)
{
    pthread_rwlock_rdlock(&tenants->lock);
    for (size_t i = 0; i < tenants->directory.member_count; i++)
        visit(user, tenants->directory.members[i]);
    pthread_rwlock_unlock(&tenants->lock);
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

/* Takes a token and returns 0, or returns the seconds until there is one. */
static double take_token(struct kiln_tenant *tenant, uint64_t now_ns)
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
    double lacking = tenant->tokens_spent + 1 - burst;
    if (lacking > 0)
        return lacking / rate;
    tenant->tokens_spent++;
    tenant->tokens_unshared++;
    return 0;
}

uint64_t kiln_tenant_hand_in_tokens(struct kiln_tenant *tenant)
{
    pthread_mutex_lock(&tenant->lock);
    uint64_t tokens = tenant->tokens_unshared;
    tenant->tokens_unshared = 0;
    pthread_mutex_unlock(&tenant->lock);
    return tokens;
}

void kiln_tenant_adopt_bucket(struct kiln_tenant *tenant, double tokens_spent, uint64_t now_ns)
{
    pthread_mutex_lock(&tenant->lock);
    tenant->tokens_spent = tokens_spent + (double)tenant->tokens_unshared;
    tenant->refilled_ns = now_ns;
    pthread_mutex_unlock(&tenant->lock);
}

enum kiln_status kiln_tenant_enter(struct kiln_tenant *tenant, uint64_t now_ns,
                                   uint32_t *retry_after_s, struct kiln_error *err)
{
    pthread_mutex_lock(&tenant->lock);
    struct kiln_quota quota = tenant->quota;
    tenant->usage.requests++;
    tenant->usage.in_flight++;
    bool is_full = quota.max_requests > 0 && tenant->usage.in_flight > quota.max_requests;
    double wait_s = is_full ? 0 : take_token(tenant, now_ns);
    pthread_mutex_unlock(&tenant->lock);

    if (is_full)
        return kiln_fail(err, KILN_QUEUE_FULL,
                         "You have %" PRIu64 " requests in flight, which is your limit. Wait for "
                         "one to finish.",
                         quota.max_requests);
    if (wait_s == 0)
        return KILN_OK;
    *retry_after_s = (uint32_t)ceil(wait_s);
    return kiln_fail(err, KILN_RATE_LIMITED,
                     "You are over your limit of %g requests a second. Try again in %u s.",
                     quota.rate_per_second, *retry_after_s);
}

void kiln_tenant_leave(struct kiln_tenant *tenant, struct kiln_usage request)
{
    pthread_mutex_lock(&tenant->lock);
    tenant->usage.in_flight--;
    tenant->usage.succeeded += request.succeeded;
    tenant->usage.refused += request.refused;
    tenant->usage.bytes_in += request.bytes_in;
    tenant->usage.bytes_out += request.bytes_out;
    pthread_mutex_unlock(&tenant->lock);
}
