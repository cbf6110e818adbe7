#include "server/tenants/catalog.h"

#include "server/config/calendar.h"
#include "server/tenants/stored_tenant.h"

#include <stdlib.h>
#include <string.h>

/* A deletion that is this recent may have been cut short, so a server that starts completes it. */
#define RECENT_MS (7 * KILN_MS_PER_DAY)

struct catalog_entry {
    struct kiln_stored_tenant stored;
    char *text; /* of its record */
    bool is_saved;
};

struct kiln_catalog {
    struct kiln_tenant_site site;
    struct kiln_log *log;
    struct kiln_tenant_config file;
    struct catalog_entry **entries; /* sorted by id */
    size_t count;
    size_t saved_count;
    bool is_published;
};

struct kiln_catalog *kiln_catalog_create(const struct kiln_settings *settings,
                                         const struct kiln_inventory *inventory,
                                         struct kiln_log *log)
{
    struct kiln_catalog *self = malloc(sizeof *self);
    if (self)
        *self = (struct kiln_catalog){.site = {settings->tenant_files, inventory}, .log = log};
    return self;
}

void kiln_catalog_destroy(struct kiln_catalog **catalog)
{
    struct kiln_catalog *self = *catalog;
    if (!self)
        return;
    for (size_t i = 0; i < self->count; i++) {
        kiln_stored_tenant_destroy(&self->entries[i]->stored);
        free(self->entries[i]->text);
        free(self->entries[i]);
    }
    kiln_tenant_config_destroy(&self->file);
    free(self->entries);
    free(self);
    *catalog = NULL;
}

/* Where the id's entry is, or would be. */
static size_t place_of(const struct kiln_catalog *self, const char *id)
{
    size_t low = 0;
    for (size_t high = self->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(self->entries[middle]->stored.tenant.id, id) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct catalog_entry *find_entry(const struct kiln_catalog *self, const char *id)
{
    size_t place = place_of(self, id);
    bool is_found = place < self->count && strcmp(self->entries[place]->stored.tenant.id, id) == 0;
    return is_found ? self->entries[place] : NULL;
}

/* NULL without memory. */
static struct catalog_entry *add_entry(struct kiln_catalog *self, const char *id)
{
    struct catalog_entry **entries =
        reallocarray(self->entries, self->count + 1, sizeof(struct catalog_entry *));
    if (!entries)
        return NULL;
    self->entries = entries;
    struct catalog_entry *entry = calloc(1, sizeof *entry);
    if (!entry)
        return NULL;
    size_t place = place_of(self, id);
    memmove(entries + place + 1, entries + place,
            (self->count++ - place) * sizeof(struct catalog_entry *));
    (void)snprintf(entry->stored.tenant.id, sizeof entry->stored.tenant.id, "%s", id);
    return entries[place] = entry;
}

static const struct kiln_tenant_config_tenant *find_in_file(const struct kiln_catalog *self,
                                                            const char *id)
{
    for (size_t i = 0; i < self->file.tenant_count; i++)
        if (strcmp(self->file.tenants[i].id, id) == 0)
            return &self->file.tenants[i];
    return NULL;
}

/* An empty object for an id without a record, or with a damaged one. NULL without memory. */
static json_t *parse(const char *text)
{
    json_error_t fault;
    json_t *record = json_loads(text ? text : "{}", 0, &fault);
    if (json_is_object(record) || (!record && json_error_code(&fault) == json_error_out_of_memory))
        return record;
    json_decref(record);
    return json_object();
}

static json_t *record_of(const struct kiln_catalog *self, const char *id)
{
    const struct catalog_entry *entry = find_entry(self, id);
    return parse(entry ? entry->text : NULL);
}

static bool has_host_of(const struct kiln_tenant_config_tenant *other,
                        const struct kiln_tenant_config_tenant *tenant, struct kiln_error *err)
{
    const json_t *hosts = tenant->delivery ? tenant->delivery->hosts : NULL;
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const char *host = json_string_value(json_array_get(hosts, i));
        if (kiln_delivery_has_host(other->delivery, host) && strcmp(other->id, tenant->id) != 0) {
            kiln_fail(err, KILN_CONFLICT, "The host '%.100s' belongs to '%s'.", host, other->id);
            return true;
        }
    }
    return false;
}

static bool file_has_host_of(const struct kiln_catalog *self,
                             const struct kiln_tenant_config_tenant *tenant, struct kiln_error *err)
{
    for (size_t i = 0; tenant->delivery && i < self->file.tenant_count; i++)
        if (has_host_of(&self->file.tenants[i], tenant, err))
            return true;
    return false;
}

/* False without memory, and the entry is then as it was. */
static bool load(struct kiln_catalog *self, struct catalog_entry *entry, const json_t *record)
{
    struct kiln_stored_tenant stored;
    struct kiln_error problem = {0};
    const char *id = stored.tenant.id;
    if (!kiln_stored_tenant_load(&stored, entry->stored.tenant.id, record, &self->site, &problem)) {
        kiln_stored_tenant_destroy(&stored);
        return false;
    }
    if (stored.is_served && find_in_file(self, id)) {
        stored.is_served = false;
        kiln_fail(&problem, KILN_CONFLICT,
                  "The config file has this id too, so the stored tenant and its keys are unused.");
    }
    if (problem.status != KILN_OK ||
        (stored.is_served && file_has_host_of(self, &stored.tenant, &problem)))
        kiln_log(self->log, KILN_LOG_ERROR, "tenant_problem", "The stored tenant '%s': %s", id,
                 problem.detail);
    if (stored.is_served &&
        !(stored.tenant.profile = kiln_tenant_record_profile(record, problem.detail))) {
        kiln_stored_tenant_destroy(&stored);
        return false;
    }
    kiln_stored_tenant_destroy(&entry->stored);
    entry->stored = stored;
    self->is_published = false;
    return true;
}

enum kiln_status kiln_catalog_set_file(struct kiln_catalog *self, struct kiln_tenant_config *file,
                                       struct kiln_error *err)
{
    if (kiln_tenant_config_find_devices(file, self->site.inventory, err) != KILN_OK)
        return err->status;
    struct kiln_tenant_config old = self->file;
    self->file = *file;
    *file = old;
    self->is_published = false;
    for (size_t i = 0; i < self->count; i++) {
        struct catalog_entry *entry = self->entries[i];
        json_t *record = parse(entry->text);
        if (!record || !load(self, entry, record))
            entry->stored.is_served &= !find_in_file(self, entry->stored.tenant.id);
        json_decref(record);
    }
    return KILN_OK;
}

static void set_saved(struct kiln_catalog *self, struct catalog_entry *entry, bool is_saved)
{
    self->saved_count = self->saved_count - entry->is_saved + is_saved;
    entry->is_saved = is_saved;
}

static bool replace(struct kiln_catalog *self, struct catalog_entry *entry, const char *text,
                    const json_t *record, struct kiln_account_name *ended)
{
    const char *id = entry->stored.tenant.id;
    uint32_t before = entry->stored.tenant.account;
    uint32_t account = kiln_tenant_record_account(record);
    char *copy = strdup(text);
    if (!copy || !load(self, entry, record)) {
        free(copy);
        return false;
    }
    free(entry->text);
    entry->text = copy;
    if (before > 0 && before < account)
        *ended = kiln_account_name(id, before);
    else if (account > 0 && !kiln_tenant_record_settings(record) &&
             entry->stored.updated_ms > kiln_wall_ms() - RECENT_MS)
        *ended = kiln_account_name(id, account);
    return true;
}

bool kiln_catalog_take(struct kiln_catalog *self, const char *id, const char *text,
                       struct kiln_account_name *ended)
{
    struct catalog_entry *entry = find_entry(self, id);
    if (!entry && !(entry = add_entry(self, id)))
        return false;
    if (entry->text && strcmp(entry->text, text) == 0) {
        set_saved(self, entry, true);
        return true;
    }
    json_t *record = parse(text);
    bool is_stale = kiln_tenant_record_updated_ms(record) < entry->stored.updated_ms;
    bool ok = record && (is_stale || replace(self, entry, text, record, ended));
    if (ok)
        set_saved(self, entry, !is_stale);
    json_decref(record);
    return ok;
}

void kiln_catalog_doubt_store(struct kiln_catalog *self)
{
    for (size_t i = 0; i < self->count; i++)
        set_saved(self, self->entries[i], false);
}

size_t kiln_catalog_saved_count(const struct kiln_catalog *self)
{
    return self->saved_count;
}

bool kiln_catalog_next_unsaved(const struct kiln_catalog *self, size_t *place, const char **id,
                               const char **text)
{
    while (self->saved_count < self->count && *place < self->count) {
        const struct catalog_entry *entry = self->entries[(*place)++];
        if (entry->is_saved || !entry->text)
            continue;
        *id = entry->stored.tenant.id;
        *text = entry->text;
        return true;
    }
    return false;
}

static void append_stored(const struct kiln_stored_tenant *stored, struct kiln_bytes *tenants,
                          struct kiln_bytes *keys)
{
    const struct kiln_tenant_config_key *own = (const void *)stored->keys.data;
    for (size_t i = 0; i < stored->keys.size / sizeof *own; i++) {
        struct kiln_tenant_config_key key = own[i];
        key.tenant = tenants->size / sizeof stored->tenant;
        kiln_bytes_append(keys, &key, sizeof key);
    }
    kiln_bytes_append(tenants, &stored->tenant, sizeof stored->tenant);
}

/* The config only borrows each tenant's delivery and profile. */
enum kiln_status kiln_catalog_publish(struct kiln_catalog *self, kiln_adopter *adopt, void *user,
                                      struct kiln_error *err)
{
    if (self->is_published)
        return KILN_OK;
    struct kiln_tenant_config all = self->file;
    struct kiln_bytes tenants = {0};
    struct kiln_bytes keys = {0};
    kiln_bytes_append(&tenants, all.tenants, all.tenant_count * sizeof *all.tenants);
    kiln_bytes_append(&keys, all.keys, all.key_count * sizeof *all.keys);
    for (size_t i = 0; i < self->count && !all.is_open; i++)
        if (self->entries[i]->stored.is_served)
            append_stored(&self->entries[i]->stored, &tenants, &keys);
    all.tenants = (void *)tenants.data;
    all.tenant_count = tenants.size / sizeof *all.tenants;
    all.keys = (void *)keys.data;
    all.key_count = keys.size / sizeof *all.keys;
    enum kiln_status status =
        tenants.failed || keys.failed ? kiln_fail_memory(err) : adopt(user, &all, err);
    self->is_published = status == KILN_OK;
    kiln_bytes_free(&tenants);
    kiln_bytes_free(&keys);
    return status;
}

static enum kiln_status check_settings(const struct kiln_catalog *self, const char *id,
                                       json_t *settings, struct kiln_error *err)
{
    struct kiln_tenant_config_tenant tenant = {0};
    (void)snprintf(tenant.id, sizeof tenant.id, "%s", id);
    bool is_refused = kiln_stored_tenant_check(&tenant, settings, &self->site, err) != KILN_OK ||
                      file_has_host_of(self, &tenant, err);
    for (size_t i = 0; i < self->count && !is_refused; i++)
        is_refused = has_host_of(&self->entries[i]->stored.tenant, &tenant, err);
    kiln_delivery_release(&tenant.delivery);
    return is_refused ? err->status : KILN_OK;
}

enum kiln_status kiln_catalog_edit(const struct kiln_catalog *self,
                                   const struct kiln_tenant_edit *edit, json_t **record,
                                   struct kiln_error *err)
{
    if (!(*record = record_of(self, edit->id)))
        return kiln_fail_memory(err);
    if (find_in_file(self, edit->id))
        return kiln_fail(err, KILN_CONFLICT,
                         "The tenant '%s' comes from the config file. Change it there, and reload.",
                         edit->id);
    if (kiln_tenant_record_edit(*record, edit, kiln_wall_ms(), err) != KILN_OK)
        return err->status;
    /* A key must be revocable even where the settings do not work. */
    if (edit->kind != KILN_CREATE_TENANT && edit->kind != KILN_CHANGE_TENANT)
        return KILN_OK;
    return check_settings(self, edit->id, kiln_tenant_record_settings(*record), err);
}

static json_t *describe_file_keys(const struct kiln_tenant_config *file, size_t tenant)
{
    json_t *list = json_array();
    for (size_t i = 0; i < file->key_count; i++)
        if (file->keys[i].tenant == tenant)
            list = kiln_json_push(list, kiln_key_describe(&file->keys[i].digest, NULL));
    return list;
}

enum kiln_status kiln_catalog_describe_keys(const struct kiln_catalog *self, const char *id,
                                            json_t **out, struct kiln_error *err)
{
    const struct kiln_tenant_config_tenant *in_file = find_in_file(self, id);
    json_t *record = record_of(self, id);
    bool is_missing = !in_file && record && !kiln_tenant_record_settings(record);
    *out = NULL;
    if (in_file)
        *out = describe_file_keys(&self->file, (size_t)(in_file - self->file.tenants));
    else if (record && !is_missing)
        *out = kiln_tenant_record_describe_keys(record);
    json_decref(record);
    if (is_missing)
        return kiln_fail_no_tenant(err, id);
    return *out ? KILN_OK : kiln_fail_memory(err);
}

uint32_t kiln_catalog_last_account(const struct kiln_catalog *self, const char *id)
{
    const struct catalog_entry *entry = find_entry(self, id);
    return entry ? entry->stored.tenant.account : 0;
}

bool kiln_catalog_is_open(const struct kiln_catalog *self)
{
    return self->file.is_open;
}

bool kiln_catalog_file_has_only_admin(const struct kiln_catalog *self)
{
    return self->file.tenant_count == 1 && find_in_file(self, KILN_ADMIN_TENANT);
}
