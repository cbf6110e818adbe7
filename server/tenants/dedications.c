#include "server/tenants/dedications.h"

#include "server/tenants/account.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#define ID_PREFIX "ctx-"

enum {
    ID_RANDOM_BYTES = 5
};

struct planned_tenant {
    char id[KILN_TENANT_ID_BYTES]; /* first, so that members sort as strings */
    uint32_t account;
    uint64_t devices; /* that its settings dedicate to it */
    uint64_t workers;
};

struct record {
    struct kiln_stored_context stored;
    uint64_t first_seen_ns; /* of a tombstone */
};

struct kiln_dedications {
    const struct kiln_inventory *inventory;
    struct planned_tenant *members; /* sorted */
    size_t member_count;
    struct record *records;
    size_t record_count;
    bool has_read_store;
    size_t shared_count;
    uint64_t shared[];
};

struct kiln_dedications *kiln_dedications_create(const struct kiln_inventory *inventory,
                                                 const uint64_t *shared, size_t shared_count)
{
    struct kiln_dedications *self = calloc(1, sizeof *self + shared_count * sizeof *shared);
    if (self) {
        self->inventory = inventory;
        self->shared_count = shared_count;
        memcpy(self->shared, shared, shared_count * sizeof *shared);
    }
    return self;
}

void kiln_dedications_destroy(struct kiln_dedications **dedications)
{
    if (!*dedications)
        return;
    free((*dedications)->members);
    free((*dedications)->records);
    free(*dedications);
    *dedications = NULL;
}

static void format_id(char id[KILN_CONTEXT_ID_BYTES], const uint8_t bytes[ID_RANDOM_BYTES])
{
    char hex[2 * ID_RANDOM_BYTES + 1];
    (void)snprintf(id, KILN_CONTEXT_ID_BYTES, ID_PREFIX "%s",
                   sodium_bin2hex(hex, sizeof hex, bytes, ID_RANDOM_BYTES));
}

void kiln_dedicated_id_generate(char id[KILN_CONTEXT_ID_BYTES])
{
    uint8_t bytes[ID_RANDOM_BYTES];
    randombytes_buf(bytes, sizeof bytes);
    format_id(id, bytes);
}

bool kiln_context_id_is_dedicated(const char *id)
{
    return strlen(id) == strlen(ID_PREFIX) + (size_t)2 * ID_RANDOM_BYTES;
}

static int compare_ids(const void *a, const void *b)
{
    return strcmp(a, b);
}

static const struct planned_tenant *find_member(const struct kiln_dedications *self, const char *id)
{
    if (self->member_count == 0)
        return NULL;
    return bsearch(id, self->members, self->member_count, sizeof *self->members, compare_ids);
}

static struct record *find_record(struct record *records, size_t count, const char *id)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(records[i].stored.id, id) == 0)
            return &records[i];
    return NULL;
}

static bool is_tombstone(const struct record *record)
{
    return !record->stored.devices[0];
}

/* The member whose account the record names, or NULL. */
static const struct planned_tenant *find_owner(const struct kiln_dedications *self,
                                               const struct record *record)
{
    char id[KILN_TENANT_ID_BYTES];
    kiln_account_id(record->stored.tenant, id);
    const struct planned_tenant *member = find_member(self, id);
    bool is_same =
        member && strcmp(kiln_account_name(id, member->account).text, record->stored.tenant) == 0;
    return is_same ? member : NULL;
}

static bool is_in_force(const struct kiln_dedications *self, const struct record *record)
{
    return !is_tombstone(record) && find_owner(self, record);
}

bool kiln_dedications_set_tenants(struct kiln_dedications *self,
                                  const struct kiln_tenant_config *tenant_config)
{
    size_t count = tenant_config->tenant_count;
    struct planned_tenant *members = calloc(count, sizeof *members);
    if (!members)
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct kiln_tenant_config_tenant *tenant = &tenant_config->tenants[i];
        memcpy(members[i].id, tenant->id, sizeof members[i].id);
        members[i].account = tenant->account;
        members[i].devices = tenant->dedicated.mask;
        if (!members[i].devices && tenant->dedicated.devices[0]) /* this machine lacks them */
            members[i].devices = self->shared[0];
        members[i].workers = tenant->dedicated.workers;
    }
    qsort(members, count, sizeof *members, compare_ids);
    free(self->members);
    self->members = members;
    self->member_count = count;
    return true;
}

static struct record update(const struct record *old, const struct kiln_stored_context *stored,
                            uint64_t now_ns)
{
    return (struct record){*stored, old && is_tombstone(old) ? old->first_seen_ns : now_ns};
}

bool kiln_dedications_merge(struct kiln_dedications *self, struct kiln_span listed, uint64_t now_ns,
                            struct kiln_dedication_writes *writes)
{
    const struct kiln_stored_context *stored = (const void *)listed.data;
    size_t listed_count = listed.size / sizeof *stored;
    struct record *records = calloc(listed_count + self->record_count + 1, sizeof *records);
    if (!records)
        return false;
    size_t count = 0;
    for (; count < listed_count; count++) {
        const struct record *old = find_record(self->records, self->record_count, stored[count].id);
        records[count] = update(old, &stored[count], now_ns);
        if (is_tombstone(&records[count]) &&
            now_ns - records[count].first_seen_ns >= KILN_TOMBSTONE_NS)
            kiln_bytes_append(&writes->to_remove, &stored[count], sizeof *stored);
    }
    for (size_t i = 0; i < self->record_count; i++) {
        const struct record *old = &self->records[i];
        if (is_in_force(self, old) && !find_record(records, listed_count, old->stored.id)) {
            records[count++] = *old;
            kiln_bytes_append(&writes->to_put, &old->stored, sizeof old->stored);
        }
    }
    free(self->records);
    self->records = records;
    self->record_count = count;
    self->has_read_store = true;
    return true;
}

bool kiln_dedications_put(struct kiln_dedications *self, const struct kiln_stored_context *context,
                          uint64_t now_ns)
{
    struct record *old = find_record(self->records, self->record_count, context->id);
    if (old) {
        *old = update(old, context, now_ns);
        return true;
    }
    struct record *records = reallocarray(self->records, self->record_count + 1, sizeof *records);
    if (!records)
        return false;
    self->records = records;
    records[self->record_count++] = update(NULL, context, now_ns);
    return true;
}

void kiln_dedications_forget(struct kiln_dedications *self)
{
    self->record_count = 0;
}

static bool is_admin(const struct planned_tenant *member)
{
    return strcmp(member->id, KILN_ADMIN_TENANT) == 0;
}

static size_t count_customers(const struct kiln_dedications *self)
{
    return self->member_count - (find_member(self, KILN_ADMIN_TENANT) != NULL);
}

bool kiln_dedications_have_read_store(const struct kiln_dedications *self)
{
    return self->has_read_store;
}

bool kiln_dedications_are_unknown(const struct kiln_dedications *self)
{
    return !self->has_read_store && count_customers(self) > 1;
}

/* The id is a hash of what the context is, so a reload keeps the contexts that it does not change.
 */
static void append_context(struct kiln_bytes *out, enum kiln_dedication_source source,
                           const struct planned_tenant *member, uint64_t devices, size_t number)
{
    struct kiln_dedicated_context context = {.devices = devices};
    char name[KILN_ACCOUNT_BYTES + 64];
    int length = snprintf(name, sizeof name, "%d %s %llx %zu", (int)source,
                          kiln_account_name(member->id, member->account).text,
                          (unsigned long long)devices, number);
    format_id(context.id, kiln_key_digest(name, (size_t)length).bytes);
    (void)snprintf(context.tenant, sizeof context.tenant, "%s", member->id);
    kiln_bytes_append(out, &context, sizeof context);
}

static void plan_config(const struct kiln_dedications *self, struct kiln_bytes *out)
{
    for (size_t i = 0; i < self->member_count; i++) {
        const struct planned_tenant *member = &self->members[i];
        if (!member->devices)
            continue;
        KILN_FOREACH_DEVICE (device, member->devices)
            for (size_t number = 0; number < member->workers; number++)
                append_context(out, KILN_DEDICATED_IN_CONFIG, member, kiln_device_bit(device),
                               number);
    }
}

/* A replica that lacks the record's devices still keeps the tenant apart, on one that it has. */
static void plan_store(const struct kiln_dedications *self, struct kiln_bytes *out)
{
    for (size_t i = 0; i < self->record_count; i++) {
        const struct kiln_stored_context *stored = &self->records[i].stored;
        if (!is_in_force(self, &self->records[i]))
            continue;
        struct kiln_dedicated_context context = {0};
        struct kiln_error err;
        memcpy(context.id, stored->id, sizeof context.id);
        kiln_account_id(stored->tenant, context.tenant);
        if (kiln_inventory_select(self->inventory, stored->devices, &context.devices, &err) !=
            KILN_OK)
            context.devices = self->shared[0];
        kiln_bytes_append(out, &context, sizeof context);
    }
}

static bool needs_precaution(const struct planned_tenant *member)
{
    return !member->devices && !is_admin(member);
}

static size_t count_precautions(const struct kiln_dedications *self)
{
    size_t count = 0;
    for (size_t i = 0; i < self->member_count; i++)
        count += needs_precaution(&self->members[i]);
    return count;
}

bool kiln_dedications_keep_all_apart(const struct kiln_dedications *self)
{
    return kiln_dedications_are_unknown(self) &&
           count_precautions(self) <= KILN_MAX_TENANTS_KEPT_APART;
}

/* The tenants divide as many contexts among them as there are shared ones, which keeps the server's
 * capacity. */
static void plan_precautions(const struct kiln_dedications *self, struct kiln_bytes *out)
{
    size_t count = count_precautions(self);
    for (size_t i = 0, place = 0; i < self->member_count; i++) {
        if (!needs_precaution(&self->members[i]))
            continue;
        for (size_t k = place++; k < KILN_MAX(count, self->shared_count); k += count)
            append_context(out, KILN_DEDICATED_AS_PRECAUTION, &self->members[i],
                           self->shared[k % self->shared_count], k);
    }
}

static bool is_dedicated(const struct kiln_dedications *self, const struct planned_tenant *member)
{
    for (size_t i = 0; i < self->record_count && !member->devices; i++)
        if (!is_tombstone(&self->records[i]) && find_owner(self, &self->records[i]) == member)
            return true;
    return member->devices != 0;
}

bool kiln_dedications_plan(const struct kiln_dedications *self, struct kiln_bytes *out)
{
    plan_config(self, out);
    plan_store(self, out);
    if (kiln_dedications_keep_all_apart(self)) {
        plan_precautions(self, out);
        return false;
    }
    for (size_t i = 0; i < self->member_count; i++)
        if ((self->member_count == 1 || !is_admin(&self->members[i])) &&
            !is_dedicated(self, &self->members[i]))
            return true;
    return false;
}

static bool is_planned_by(const struct kiln_dedications *self, const char *id,
                          void (*plan)(const struct kiln_dedications *, struct kiln_bytes *))
{
    struct kiln_bytes list = {0};
    plan(self, &list);
    const struct kiln_dedicated_context *contexts = (const void *)list.data;
    bool is_found = false;
    for (size_t i = 0; i < list.size / sizeof *contexts && !is_found; i++)
        is_found = strcmp(contexts[i].id, id) == 0;
    kiln_bytes_free(&list);
    return is_found;
}

enum kiln_dedication_source kiln_dedications_find(const struct kiln_dedications *self,
                                                  const char *id,
                                                  struct kiln_stored_context *record)
{
    const struct record *found = find_record(self->records, self->record_count, id);
    if (found && !is_tombstone(found)) {
        *record = found->stored;
        return KILN_DEDICATED_IN_STORE;
    }
    if (is_planned_by(self, id, plan_config))
        return KILN_DEDICATED_IN_CONFIG;
    return kiln_dedications_keep_all_apart(self) && is_planned_by(self, id, plan_precautions)
               ? KILN_DEDICATED_AS_PRECAUTION
               : KILN_DEDICATED_NOWHERE;
}
