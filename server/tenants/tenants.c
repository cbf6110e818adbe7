#include "server/tenants/tenants.h"

#include "server/config/calendar.h"

#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    HOST_BYTES = 256
};

struct directory_key {
    struct kiln_tenant_config_key config;
    _Atomic int64_t used_s; /* since 1970; 0 once that has been collected */
};

struct directory {
    struct kiln_tenant **members; /* in the tenant config's order */
    struct kiln_tenant **by_id;   /* the same, sorted */
    size_t member_count;
    struct directory_key *keys; /* sorted by digest */
    size_t key_count;
    json_t *hosts; /* from a name in lower case to its tenant's index */
    bool is_open;
};

struct kiln_tenants {
    struct kiln_tenant **all; /* every tenant that ever was; only kiln_tenants_replace uses it */
    size_t count;
    json_t *places; /* from an account's name to its tenant's index in `all` */
    struct kiln_active_tenants active;
    pthread_rwlock_t lock;
    struct directory directory;
};

struct kiln_tenants *kiln_tenants_create(void)
{
    struct kiln_tenants *tenants = calloc(1, sizeof *tenants);
    if (!tenants || !(tenants->places = json_object())) {
        free(tenants);
        return NULL;
    }
    /* A stream of requests must not hold off a change. */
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
    json_decref((*tenants)->places);
    directory_free(&(*tenants)->directory);
    free(*tenants);
    *tenants = NULL;
}

/* NULL without memory. */
static struct kiln_tenant *find_or_add(struct kiln_tenants *tenants,
                                       const struct kiln_tenant_config_tenant *config)
{
    struct kiln_account_name name = kiln_account_name(config->id, config->account);
    const json_t *place = json_object_get(tenants->places, name.text);
    if (place)
        return tenants->all[json_integer_value(place)];
    struct kiln_tenant **all =
        reallocarray(tenants->all, tenants->count + 1, sizeof(struct kiln_tenant *));
    if (!all)
        return NULL;
    tenants->all = all;
    struct kiln_tenant *tenant = kiln_tenant_create(config->id, config->account, &tenants->active);
    if (tenant && json_object_set_new(tenants->places, name.text,
                                      json_integer((json_int_t)tenants->count)) == 0)
        return all[tenants->count++] = tenant;
    kiln_tenant_destroy(&tenant);
    return NULL;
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
    for (size_t i = 0; delivery && i < json_array_size(delivery->hosts); i++) {
        fold_host(json_string_value(json_array_get(delivery->hosts, i)), name);
        if (!json_object_get(directory->hosts, name) &&
            json_object_set_new(directory->hosts, name, json_integer((json_int_t)member)) != 0)
            return false;
    }
    return true;
}

static int compare_digest(const void *digest, const void *key)
{
    return memcmp(digest, &((const struct directory_key *)key)->config.digest,
                  sizeof(struct kiln_digest));
}

static int compare_keys(const void *first, const void *second)
{
    const struct kiln_tenant_config_key *a = &((const struct directory_key *)first)->config;
    const struct kiln_tenant_config_key *b = &((const struct directory_key *)second)->config;
    int order = compare_digest(&a->digest, second);
    return order ? order : (a->tenant > b->tenant) - (a->tenant < b->tenant);
}

static void add_keys(struct directory *directory, const struct kiln_tenant_config *tenant_config)
{
    struct directory_key *keys = directory->keys;
    for (size_t i = 0; i < tenant_config->key_count; i++)
        keys[i].config = tenant_config->keys[i];
    qsort(keys, tenant_config->key_count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < tenant_config->key_count; i++)
        if (i == 0 || compare_digest(&keys[i].config.digest, &keys[directory->key_count - 1]) != 0)
            keys[directory->key_count++].config = keys[i].config;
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
        .hosts = json_object(),
        .is_open = tenant_config->is_open,
    };
    if (!out->members || !out->by_id || !out->keys || !out->hosts)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!(out->members[i] = find_or_add(tenants, &tenant_config->tenants[i])) ||
            !add_hosts(out, tenant_config->tenants[i].delivery, i))
            return false;
    memcpy(out->by_id, out->members, count * sizeof(struct kiln_tenant *));
    qsort(out->by_id, count, sizeof(struct kiln_tenant *), compare_members);
    add_keys(out, tenant_config);
    return true;
}

static void remove_and_add(struct kiln_tenants *tenants, const struct directory *fresh,
                           const struct kiln_tenant_hooks *hooks)
{
    for (size_t i = 0; i < tenants->count; i++) {
        struct kiln_tenant *tenant = tenants->all[i];
        if (kiln_tenant_is_removed(tenant) ||
            directory_find(fresh, kiln_tenant_id(tenant)) == tenant)
            continue;
        kiln_tenant_remove(tenant);
        if (hooks)
            hooks->removed(hooks->user, tenant);
    }
    for (size_t i = 0; i < fresh->member_count; i++) {
        if (!kiln_tenant_is_removed(fresh->members[i]))
            continue;
        bool is_back = kiln_tenant_add(fresh->members[i]);
        if (hooks)
            hooks->added(hooks->user, fresh->members[i], is_back);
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
    remove_and_add(tenants, &fresh, hooks);
    if (hooks && hooks->prepare(hooks->user, tenant_config, err) != KILN_OK) {
        directory_free(&fresh);
        return err->status;
    }
    for (size_t i = 0; i < fresh.member_count; i++)
        kiln_tenant_configure(fresh.members[i], &tenant_config->tenants[i]);

    pthread_rwlock_wrlock(&tenants->lock);
    struct directory old = tenants->directory;
    tenants->directory = fresh;
    pthread_rwlock_unlock(&tenants->lock);
    directory_free(&old);
    return KILN_OK;
}

/* A removed tenant is in the directory until the change ends, but must start nothing new. */
static struct kiln_tenant *unless_removed(struct kiln_tenant *tenant)
{
    return tenant && !kiln_tenant_is_removed(tenant) ? tenant : NULL;
}

static struct kiln_caller with_quota(struct kiln_caller caller)
{
    if (caller.tenant)
        caller.quota = kiln_tenant_quota(caller.tenant);
    return caller;
}

static struct kiln_caller use_key(const struct directory *directory, struct directory_key *key)
{
    int64_t now_ms = kiln_wall_ms();
    struct kiln_caller caller = {.key_id = kiln_key_id_of(&key->config.digest)};
    caller.has_expired_key = key->config.expires_ms > 0 && key->config.expires_ms <= now_ms;
    if (caller.has_expired_key)
        return caller;
    if (key->used_s != now_ms / 1000) /* so that threads seldom write to a busy key's cache line */
        key->used_s = now_ms / 1000;
    caller.tenant = unless_removed(directory->members[key->config.tenant]);
    caller.is_admin = caller.tenant && key->config.is_admin;
    return caller;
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
    struct directory_key *match = NULL;
    if (key && directory->key_count > 0)
        match =
            bsearch(&digest, directory->keys, directory->key_count, sizeof *match, compare_digest);
    if (directory->is_open)
        caller = (struct kiln_caller){
            .tenant = directory->members[0], .is_admin = true, .is_anonymous = true};
    else if (match)
        caller = use_key(directory, match);
    pthread_rwlock_unlock(&tenants->lock);
    return with_quota(caller);
}

void kiln_tenants_collect_key_uses(struct kiln_tenants *tenants, struct kiln_bytes *out)
{
    pthread_rwlock_rdlock(&tenants->lock);
    const struct directory *directory = &tenants->directory;
    for (size_t i = 0; i < directory->key_count; i++) {
        struct directory_key *key = &directory->keys[i];
        if (key->used_s == 0)
            continue;
        struct kiln_key_use use = {.used_ms = atomic_exchange(&key->used_s, 0) * 1000};
        (void)snprintf(use.tenant, sizeof use.tenant, "%s",
                       kiln_tenant_id(directory->members[key->config.tenant]));
        (void)snprintf(use.key_id, sizeof use.key_id, "%s",
                       kiln_key_id_of(&key->config.digest).text);
        kiln_bytes_append(out, &use, sizeof use);
    }
    pthread_rwlock_unlock(&tenants->lock);
}

struct kiln_caller kiln_tenants_find(struct kiln_tenants *tenants, const char *id)
{
    struct kiln_caller caller = {0};
    pthread_rwlock_rdlock(&tenants->lock);
    caller.tenant = unless_removed(directory_find(&tenants->directory, id));
    pthread_rwlock_unlock(&tenants->lock);
    return with_quota(caller);
}

struct kiln_caller kiln_tenants_find_account(struct kiln_tenants *tenants, const char *name)
{
    char id[KILN_TENANT_ID_BYTES];
    kiln_account_id(name, id);
    struct kiln_caller caller = kiln_tenants_find(tenants, id);
    bool is_same = caller.tenant && strcmp(kiln_tenant_account_name(caller.tenant), name) == 0;
    return is_same ? caller : (struct kiln_caller){0};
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
    return with_quota(caller);
}

struct kiln_active_tenants *kiln_tenants_active(struct kiln_tenants *tenants)
{
    return &tenants->active;
}

bool kiln_caller_is_barred_from(const struct kiln_caller *caller, const char *id)
{
    return caller->is_anonymous && strcmp(id, kiln_tenant_id(caller->tenant)) != 0;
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

void kiln_tenants_list(struct kiln_tenants *tenants, struct kiln_bytes *out)
{
    pthread_rwlock_rdlock(&tenants->lock);
    const struct directory *directory = &tenants->directory;
    kiln_bytes_append(out, directory->members,
                      directory->member_count * sizeof(struct kiln_tenant *));
    pthread_rwlock_unlock(&tenants->lock);
}
