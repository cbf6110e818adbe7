#include "server/tenants/tenants.h"

#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    HOST_BYTES = 256
};

struct directory {
    struct kiln_tenant **members; /* in the tenant config's order */
    struct kiln_tenant **by_id;   /* the same, sorted */
    size_t member_count;
    struct kiln_tenant_config_key *keys;
    size_t key_count;
    json_t *hosts; /* from a name in lower case to its tenant's index */
    bool is_open;
};

struct kiln_tenants {
    struct kiln_tenant **all; /* every tenant that ever was; only a reload uses it */
    size_t count;
    struct kiln_active_tenants active;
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
    free(directory->by_id);
    free(directory->keys);
    json_decref(directory->hosts);
}

void kiln_tenants_destroy(struct kiln_tenants **tenants)
{
    if (!*tenants)
        return;
    for (size_t i = 0; i < (*tenants)->count; i++)
        kiln_tenant_destroy(&(*tenants)->all[i]);
    free((*tenants)->all);
    directory_free(&(*tenants)->directory);
    free(*tenants);
    *tenants = NULL;
}

/* NULL without memory. */
static struct kiln_tenant *find_or_add(struct kiln_tenants *tenants, const char *id)
{
    for (size_t i = 0; i < tenants->count; i++)
        if (strcmp(kiln_tenant_id(tenants->all[i]), id) == 0)
            return tenants->all[i];
    struct kiln_tenant **all =
        reallocarray(tenants->all, tenants->count + 1, sizeof(struct kiln_tenant *));
    if (!all)
        return NULL;
    tenants->all = all;
    struct kiln_tenant *tenant = kiln_tenant_create(id, &tenants->active);
    if (tenant)
        all[tenants->count++] = tenant;
    return tenant;
}

static int compare_id(const void *id, const void *member)
{
    return strcmp(id, kiln_tenant_id(*(struct kiln_tenant *const *)member));
}

static int compare_members(const void *a, const void *b)
{
    return compare_id(kiln_tenant_id(*(struct kiln_tenant *const *)a), b);
}

/* NULL if it is no member. */
static struct kiln_tenant *directory_find(const struct directory *directory, const char *id)
{
    if (directory->member_count == 0)
        return NULL;
    struct kiln_tenant **found = bsearch(id, directory->by_id, directory->member_count,
                                         sizeof(struct kiln_tenant *), compare_id);
    return found ? *found : NULL;
}

/* Without its port, and in lower case. */
static const char *fold_host(const char *host, char out[HOST_BYTES])
{
    size_t length = KILN_MIN(strcspn(host, ":"), (size_t)HOST_BYTES - 1);
    for (size_t i = 0; i < length; i++)
        out[i] = (char)tolower((unsigned char)host[i]);
    out[length] = '\0';
    return out;
}

/* False without memory. */
static bool add_hosts(struct directory *directory, const struct kiln_delivery *delivery,
                      size_t member)
{
    char name[HOST_BYTES];
    for (size_t i = 0; delivery && i < json_array_size(delivery->hosts); i++)
        if (json_object_set_new(
                directory->hosts,
                fold_host(json_string_value(json_array_get(delivery->hosts, i)), name),
                json_integer((json_int_t)member)) != 0)
            return false;
    return true;
}

/* False without memory. Free the directory whatever the outcome. */
static bool directory_build(struct kiln_tenants *tenants,
                            const struct kiln_tenant_config *tenant_config, struct directory *out)
{
    size_t count = tenant_config->tenant_count;
    *out = (struct directory){
        .members = calloc(count, sizeof(struct kiln_tenant *)),
        .by_id = calloc(count, sizeof(struct kiln_tenant *)),
        .member_count = count,
        .keys = calloc(tenant_config->key_count + 1, sizeof *out->keys),
        .key_count = tenant_config->key_count,
        .hosts = json_object(),
        .is_open = tenant_config->is_open,
    };
    if (!out->members || !out->by_id || !out->keys || !out->hosts)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!(out->members[i] = find_or_add(tenants, tenant_config->tenants[i].id)) ||
            !add_hosts(out, tenant_config->tenants[i].delivery, i))
            return false;
    memcpy(out->by_id, out->members, count * sizeof(struct kiln_tenant *));
    qsort(out->by_id, count, sizeof(struct kiln_tenant *), compare_members);
    for (size_t i = 0; i < out->key_count; i++)
        out->keys[i] = tenant_config->keys[i];
    return true;
}

static void remove_and_revive(struct kiln_tenants *tenants, const struct directory *fresh,
                              const struct kiln_tenant_hooks *hooks)
{
    for (size_t i = 0; i < tenants->count; i++) {
        struct kiln_tenant *tenant = tenants->all[i];
        bool is_member = directory_find(fresh, kiln_tenant_id(tenant)) != NULL;
        if (is_member != kiln_tenant_is_removed(tenant))
            continue;
        if (is_member)
            kiln_tenant_revive(tenant);
        else
            kiln_tenant_remove(tenant);
        if (hooks)
            (is_member ? hooks->revived : hooks->removed)(hooks->user, tenant);
    }
}

enum kiln_status kiln_tenants_replace(struct kiln_tenants *tenants,
                                      const struct kiln_tenant_config *tenant_config,
                                      const struct kiln_tenant_hooks *hooks, struct kiln_error *err)
{
    struct directory fresh;
    if (!directory_build(tenants, tenant_config, &fresh)) {
        directory_free(&fresh);
        return kiln_fail_memory(err);
    }
    remove_and_revive(tenants, &fresh, hooks);
    if (hooks && hooks->prepare(hooks->user, tenant_config, err) != KILN_OK) {
        directory_free(&fresh);
        return err->status;
    }
    for (size_t i = 0; i < fresh.member_count; i++) {
        kiln_tenant_set_quota(fresh.members[i], &tenant_config->tenants[i].quota);
        kiln_tenant_set_delivery(fresh.members[i], tenant_config->tenants[i].delivery);
    }

    pthread_rwlock_wrlock(&tenants->lock);
    struct directory old = tenants->directory;
    tenants->directory = fresh;
    pthread_rwlock_unlock(&tenants->lock);
    directory_free(&old);
    return KILN_OK;
}

/* A removed tenant is in the directory until the reload ends, but must start nothing new. */
static struct kiln_tenant *unless_removed(struct kiln_tenant *tenant)
{
    return tenant && !kiln_tenant_is_removed(tenant) ? tenant : NULL;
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
        caller.tenant = unless_removed(directory->members[directory->keys[match - 1].tenant]);
        caller.is_admin = caller.tenant && directory->keys[match - 1].is_admin;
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
    caller.tenant = unless_removed(directory_find(&tenants->directory, id));
    pthread_rwlock_unlock(&tenants->lock);
    if (caller.tenant)
        caller.quota = kiln_tenant_quota(caller.tenant);
    return caller;
}

struct kiln_caller kiln_tenants_find_by_host(struct kiln_tenants *tenants, const char *host)
{
    struct kiln_caller caller = {0};
    char name[HOST_BYTES];
    pthread_rwlock_rdlock(&tenants->lock);
    const struct directory *directory = &tenants->directory;
    const json_t *member = json_object_get(directory->hosts, fold_host(host ? host : "", name));
    if (member)
        caller.tenant = unless_removed(directory->members[json_integer_value(member)]);
    pthread_rwlock_unlock(&tenants->lock);
    if (caller.tenant)
        caller.quota = kiln_tenant_quota(caller.tenant);
    return caller;
}

struct kiln_active_tenants *kiln_tenants_active(struct kiln_tenants *tenants)
{
    return &tenants->active;
}

struct kiln_tenant_limits kiln_caller_tenant_limits(const struct kiln_caller *caller)
{
    return (struct kiln_tenant_limits){.tenant = kiln_tenant_id(caller->tenant),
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
        .max_timeout_ms = (uint32_t)caller->quota.max_timeout_ms,
    };
}

void kiln_tenants_each(struct kiln_tenants *tenants, void (*visit)(void *, struct kiln_tenant *),
                       void *user)
{
    pthread_rwlock_rdlock(&tenants->lock);
    for (size_t i = 0; i < tenants->directory.member_count; i++)
        visit(user, tenants->directory.members[i]);
    pthread_rwlock_unlock(&tenants->lock);
}
