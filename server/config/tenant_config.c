#include "server/config/tenant_config.h"

#include "api/json.h"
#include "api/options.h"
#include "api/text.h"
#include "core/base/memory_budget.h"
#include "core/ops/param.h"
#include "server/config/profile.h"
#include "workers/pool.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ANONYMOUS_ID "anonymous"
#define ID_LETTERS KILN_ALPHANUMERICS "_.-"

enum {
    SUBJECT_BYTES = 48,
    DEFAULT_MAX_TIMEOUT_MS = 120000, /* three times the most work that a job may plan by default */
};

struct limit {
    const char *name;
    size_t offset;
    enum {
        REAL,
        COUNT,
        BYTES
    } type;
    double min, max;
};

#define FIELD(name) #name, offsetof(struct kiln_quota, name)

static const struct limit limits[] = {
    {FIELD(weight), REAL, 0.001, 1e6},
    {FIELD(rate_per_second), REAL, 0.0001, 1e9},
    {FIELD(burst), COUNT, 1, 1e9},
    {FIELD(max_queued), COUNT, 1, 1e6},
    {FIELD(max_requests), COUNT, 1, 1e6},
    {FIELD(max_bytes_in_flight), BYTES, 1, 0x1p40},
    {FIELD(max_body_bytes), BYTES, 1, 0x1p40},
    {FIELD(max_pixels), COUNT, 1, 0x1p40},
    {FIELD(max_stored_bytes), BYTES, 1, 0x1p46},
    {FIELD(max_timeout_ms), COUNT, 1, KILN_MAX_TIMEOUT_MS},
};

static enum kiln_status read_limit(const struct limit *limit, const json_t *value, void *object,
                                   struct kiln_error *err)
{
    void *field = (char *)object + limit->offset;
    struct kiln_param real = {
        .name = limit->name, .type = KILN_PARAM_FLOAT, .min = limit->min, .max = limit->max};
    struct kiln_bytes text = {0};
    kiln_json_append_plain(&text, value);
    enum kiln_status status;
    if (text.failed)
        status = kiln_fail_memory(err);
    else if (limit->type == REAL)
        status = kiln_param_set(&real, field, (const char *)text.data, err);
    else
        status =
            kiln_count_read((const char *)text.data, limit->type == BYTES, (uint64_t)limit->min,
                            (uint64_t)limit->max, limit->name, field, err);
    kiln_bytes_free(&text);
    return status;
}

static void default_to(uint64_t *limit, uint64_t default_value)
{
    if (*limit == 0)
        *limit = default_value;
}

/* Where tenants share the server, none may by default fill a bound that the others need too. */
static void complete_quota(struct kiln_quota *quota, const struct kiln_settings *settings,
                           uint64_t memory_bytes, bool is_shared)
{
    if (quota->weight == 0)
        quota->weight = 1;
    default_to(&quota->burst, (uint64_t)ceil(quota->rate_per_second));
    default_to(&quota->max_body_bytes, settings->max_body_bytes);
    default_to(&quota->max_pixels, settings->max_pixels);
    default_to(&quota->max_stored_bytes, settings->max_stored_bytes);
    default_to(&quota->max_timeout_ms, settings->max_timeout_ms);
    default_to(&quota->max_timeout_ms, KILN_MAX(settings->timeout_ms, DEFAULT_MAX_TIMEOUT_MS));
    if (!is_shared)
        return;
    uint64_t queued_bytes = settings->max_queued_bytes
                                ? settings->max_queued_bytes
                                : kiln_memory_budget_split(memory_bytes, 1).queued_bytes;
    uint64_t one_body = KILN_MIN(quota->max_body_bytes, queued_bytes / 2);
    default_to(&quota->max_queued, kiln_div_up(settings->max_queued, 4));
    quota->leaves_room = quota->max_requests == 0;
    default_to(&quota->max_requests, kiln_div_up(settings->max_connections, 2));
    default_to(&quota->max_bytes_in_flight, KILN_MAX(queued_bytes / 4, one_body));
}

/* The keys belong to the tenant config's last tenant. */
static enum kiln_status read_keys(const json_t *list, bool is_admin,
                                  struct kiln_tenant_config *tenant_config, struct kiln_error *err)
{
    const char *name = is_admin ? "admin_keys" : "keys";
    if (!json_is_array(list))
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "\"%s\" must be a list of keys. Make one with kiln keygen.", name);
    size_t count = json_array_size(list);
    struct kiln_tenant_config_key *keys =
        reallocarray(tenant_config->keys, tenant_config->key_count + count + 1, sizeof *keys);
    if (!keys)
        return kiln_fail_memory(err);
    tenant_config->keys = keys;

    for (size_t i = 0; i < count; i++) {
        char subject[SUBJECT_BYTES];
        (void)snprintf(subject, sizeof subject, "%s[%zu]", name, i);
        const char *text = json_string_value(json_array_get(list, i));
        struct kiln_tenant_config_key key = {.tenant = tenant_config->tenant_count - 1,
                                             .is_admin = is_admin};
        if (!text)
            return kiln_fail(err, KILN_INVALID_REQUEST, "%s must be a string.", subject);
        if (kiln_key_read(text, subject, &key.digest, err) != KILN_OK)
            return err->status;
        for (size_t k = 0; k < tenant_config->key_count; k++)
            if (keys[k].tenant != key.tenant && kiln_digest_equal(&keys[k].digest, &key.digest))
                return kiln_fail(err, KILN_INVALID_REQUEST,
                                 "%s is also a key of '%s'. Give each a key of its own.", subject,
                                 tenant_config->tenants[keys[k].tenant].id);
        keys[tenant_config->key_count++] = key;
    }
    return KILN_OK;
}

bool kiln_tenant_id_is_valid(const char *id)
{
    return *id && strlen(id) < KILN_TENANT_ID_BYTES && !id[strspn(id, ID_LETTERS)];
}

enum kiln_status kiln_tenant_check_id(const char *id, struct kiln_error *err)
{
    if (!id || !kiln_tenant_id_is_valid(id))
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "\"id\" must be a string of 1 to %d letters, digits, '_', '.' or '-'.",
                         KILN_TENANT_ID_BYTES - 1);
    if (strcmp(id, KILN_ADMIN_TENANT) == 0 || strcmp(id, ANONYMOUS_ID) == 0)
        return kiln_fail(err, KILN_INVALID_REQUEST, "The id '%s' is reserved. Choose another.", id);
    return KILN_OK;
}

static enum kiln_status check_unique(const char *id, const struct kiln_tenant_config *tenant_config,
                                     struct kiln_error *err)
{
    for (size_t i = 0; i < tenant_config->tenant_count; i++)
        if (strcmp(tenant_config->tenants[i].id, id) == 0)
            return kiln_fail(err, KILN_INVALID_REQUEST, "tenants[%zu] has the id '%s' too.", i, id);
    return KILN_OK;
}

/* `object` may be NULL. So is the result, without memory. */
static struct kiln_tenant_config_tenant *add_tenant(struct kiln_tenant_config *tenant_config,
                                                    const char *id, const json_t *object)
{
    struct kiln_tenant_config_tenant *tenant =
        &tenant_config->tenants[tenant_config->tenant_count++];
    (void)snprintf(tenant->id, sizeof tenant->id, "%s", id);
    tenant->profile = kiln_profile_create(object);
    return tenant->profile ? tenant : NULL;
}

static enum kiln_status read_devices(const json_t *list, struct kiln_dedicated_config *dedicated,
                                     struct kiln_error *err)
{
    size_t count = json_array_size(list);
    bool is_valid = count > 0;
    for (size_t i = 0, used = 0; i < count && is_valid; i++) {
        const char *id = json_string_value(json_array_get(list, i));
        if (id)
            used += (size_t)snprintf(dedicated->devices + used, sizeof dedicated->devices - used,
                                     "%s%s", i > 0 ? "," : "", id);
        is_valid = id && *id && used < sizeof dedicated->devices;
    }
    if (!is_valid)
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "It needs a list of devices, as in {\"devices\": [\"cuda:0\"]}.");
    return KILN_OK;
}

static enum kiln_status read_dedicated(json_t *object, struct kiln_dedicated_config *dedicated,
                                       struct kiln_error *err)
{
    static const char *const known[] = {"devices", "workers", NULL};
    static const struct limit workers = {"workers", offsetof(struct kiln_dedicated_config, workers),
                                         COUNT, 1, KILN_MAX_DEVICE_WORKERS};
    if (!object)
        return KILN_OK;
    const json_t *count = kiln_json_member(object, "workers");
    dedicated->workers = 1;
    if (kiln_json_check_keys(object, known, err) != KILN_OK ||
        read_devices(json_object_get(object, "devices"), dedicated, err) != KILN_OK ||
        (count && read_limit(&workers, count, dedicated, err) != KILN_OK))
        return kiln_fail(err, err->status, "\"dedicated\": %s", err->detail);
    return KILN_OK;
}

enum kiln_status kiln_tenant_check_names(json_t *object, struct kiln_error *err)
{
    const char *known[KILN_COUNT(limits) + 5] = {"id", "keys", "dedicated", "delivery"};
    for (size_t i = 0; i < KILN_COUNT(limits); i++)
        known[4 + i] = limits[i].name;
    return kiln_json_check_keys(object, known, err);
}

enum kiln_status kiln_tenant_read_limits(const json_t *object,
                                         struct kiln_tenant_config_tenant *tenant,
                                         struct kiln_error *err)
{
    struct kiln_quota *quota = &tenant->quota;
    if (read_dedicated(kiln_json_member(object, "dedicated"), &tenant->dedicated, err) != KILN_OK)
        return kiln_error_blame(err, "dedicated");
    for (size_t i = 0; i < KILN_COUNT(limits); i++) {
        const json_t *value = kiln_json_member(object, limits[i].name);
        if (value && read_limit(&limits[i], value, quota, err) != KILN_OK)
            return kiln_error_blame(err, limits[i].name);
    }
    if (quota->burst > 0 && quota->rate_per_second == 0)
        return kiln_fail_param(err, "burst", "\"burst\" needs \"rate_per_second\".");
    return KILN_OK;
}

enum kiln_status kiln_tenant_read_delivery(const json_t *object,
                                           struct kiln_tenant_config_tenant *tenant,
                                           struct kiln_error *err)
{
    const json_t *delivery = kiln_json_member(object, "delivery");
    if (!delivery || kiln_delivery_read(delivery, &tenant->delivery, err) == KILN_OK)
        return KILN_OK;
    if (err->status != KILN_OUT_OF_MEMORY)
        err->status = KILN_INVALID_REQUEST;
    kiln_error_prefix(err, "\"delivery\": ");
    return kiln_error_blame(err, "delivery");
}

enum kiln_status kiln_tenant_find_devices(struct kiln_tenant_config_tenant *tenant,
                                          const struct kiln_inventory *inventory,
                                          struct kiln_error *err)
{
    struct kiln_dedicated_config *dedicated = &tenant->dedicated;
    if (!dedicated->devices[0] ||
        kiln_inventory_select(inventory, dedicated->devices, &dedicated->mask, err) == KILN_OK)
        return KILN_OK;
    kiln_error_prefix(err, "\"dedicated\" of the tenant '%s': ", tenant->id);
    return kiln_error_blame(err, "dedicated");
}

/* Against the tenants before it. */
static enum kiln_status check_hosts(const struct kiln_tenant_config *tenant_config,
                                    const struct kiln_tenant_config_tenant *tenant,
                                    struct kiln_error *err)
{
    for (size_t i = 0; tenant->delivery && i < json_array_size(tenant->delivery->hosts); i++) {
        const char *host = json_string_value(json_array_get(tenant->delivery->hosts, i));
        for (const struct kiln_tenant_config_tenant *other = tenant_config->tenants; other < tenant;
             other++)
            if (kiln_delivery_has_host(other->delivery, host))
                return kiln_fail(err, KILN_INVALID_REQUEST,
                                 "\"delivery\": The host '%.100s' belongs to '%s' too.", host,
                                 other->id);
    }
    return KILN_OK;
}

static enum kiln_status read_tenant(json_t *object, struct kiln_tenant_config *tenant_config,
                                    struct kiln_error *err)
{
    if (!json_is_object(object))
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "A tenant is an object with \"id\" and \"keys\".");
    const char *id = json_string_value(json_object_get(object, "id"));
    if (kiln_tenant_check_names(object, err) != KILN_OK ||
        kiln_tenant_check_id(id, err) != KILN_OK || check_unique(id, tenant_config, err) != KILN_OK)
        return err->status;
    struct kiln_tenant_config_tenant *tenant = add_tenant(tenant_config, id, object);
    if (!tenant)
        return kiln_fail_memory(err);
    if (read_keys(json_object_get(object, "keys"), false, tenant_config, err) != KILN_OK ||
        kiln_tenant_read_limits(object, tenant, err) != KILN_OK ||
        kiln_tenant_read_delivery(object, tenant, err) != KILN_OK)
        return err->status;
    return check_hosts(tenant_config, tenant, err);
}

enum kiln_status kiln_tenant_config_read(json_t *file, struct kiln_tenant_config *tenant_config,
                                         struct kiln_error *err)
{
    json_t *tenants = json_object_get(file, "tenants");
    json_t *admin_keys = json_object_get(file, "admin_keys");
    size_t count = json_array_size(tenants);
    *tenant_config =
        (struct kiln_tenant_config){.tenants = calloc(count + 1, sizeof *tenant_config->tenants)};
    if (!tenant_config->tenants)
        return kiln_fail_memory(err);
    if (tenants && !json_is_array(tenants))
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "\"tenants\" must be a list of objects, each with \"id\" and \"keys\".");

    for (size_t i = 0; i < count; i++)
        if (read_tenant(json_array_get(tenants, i), tenant_config, err) != KILN_OK)
            return kiln_fail(err, err->status, "tenants[%zu]: %s", i, err->detail);

    bool has_admin = admin_keys && (!json_is_array(admin_keys) || json_array_size(admin_keys) > 0);
    tenant_config->is_open = count == 0 && !has_admin;
    if ((has_admin || tenant_config->is_open) &&
        !add_tenant(tenant_config, has_admin ? KILN_ADMIN_TENANT : ANONYMOUS_ID, NULL))
        return kiln_fail_memory(err);
    return has_admin ? read_keys(admin_keys, true, tenant_config, err) : KILN_OK;
}

enum kiln_status kiln_tenant_config_serve_folder(struct kiln_tenant_config *tenant_config,
                                                 const char *folder, struct kiln_error *err)
{
    if (!tenant_config->is_open)
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "--images is for a server without keys. Give a tenant \"delivery\" with "
                         "\"local_root\" instead.");
    json_t *object = json_pack("{s[s] so sb}", "sources", "local:///", "local_root",
                               json_string_nocheck(folder), "allow_unsigned", true);
    enum kiln_status status =
        object ? kiln_delivery_read(object, &tenant_config->tenants[0].delivery, err)
               : kiln_fail_memory(err);
    json_decref(object);
    return status == KILN_OK ? KILN_OK : kiln_error_prefix(err, "--images: ");
}

enum kiln_status kiln_tenant_config_find_devices(struct kiln_tenant_config *tenant_config,
                                                 const struct kiln_inventory *inventory,
                                                 struct kiln_error *err)
{
    for (size_t i = 0; i < tenant_config->tenant_count; i++)
        if (kiln_tenant_find_devices(&tenant_config->tenants[i], inventory, err) != KILN_OK)
            return err->status;
    return KILN_OK;
}

void kiln_tenant_config_complete(struct kiln_tenant_config *tenant_config,
                                 const struct kiln_settings *settings, uint64_t memory_bytes)
{
    /* A lone tenant need leave no room for the operator's occasional job. */
    bool has_admin = false;
    for (size_t i = 0; i < tenant_config->tenant_count && !has_admin; i++)
        has_admin = strcmp(tenant_config->tenants[i].id, KILN_ADMIN_TENANT) == 0;
    for (size_t i = 0; i < tenant_config->tenant_count; i++)
        complete_quota(&tenant_config->tenants[i].quota, settings, memory_bytes,
                       tenant_config->tenant_count - has_admin > 1);
}

void kiln_tenant_config_destroy(struct kiln_tenant_config *tenant_config)
{
    for (size_t i = 0; i < tenant_config->tenant_count; i++) {
        kiln_delivery_release(&tenant_config->tenants[i].delivery);
        json_decref(tenant_config->tenants[i].profile);
    }
    free(tenant_config->tenants);
    free(tenant_config->keys);
    *tenant_config = (struct kiln_tenant_config){0};
}
