#include "workers/scheduler/tenant.h"

#include <stdlib.h>
#include <string.h>

void kiln_tenant_table_init(struct kiln_tenant_table *table)
{
    *table = (struct kiln_tenant_table){0};
    TAILQ_INIT(&table->all);
}

void kiln_tenant_table_free(struct kiln_tenant_table *table)
{
    KILN_FOREACH_SAFE (struct kiln_tenant_queue, tenant, &table->all, link)
        free(tenant);
}

/* FNV-1a. The operator chooses the ids, so nobody is making them collide. */
static uint32_t hash(const char *text)
{
    uint32_t value = 2166136261U;
    for (; *text; text++)
        value = (value ^ (uint8_t)*text) * 16777619U;
    return value;
}

struct kiln_tenant_queue *kiln_tenant_table_find(const struct kiln_tenant_table *table,
                                                 const char *id)
{
    struct kiln_tenant_queue *tenant = table->buckets[hash(id) % KILN_COUNT(table->buckets)];
    while (tenant && strcmp(tenant->id, id) != 0)
        tenant = tenant->next_in_bucket;
    return tenant;
}

enum kiln_status kiln_tenant_table_get(struct kiln_tenant_table *table, const char *id,
                                       struct kiln_tenant_queue **out, struct kiln_error *err)
{
    id = id ? id : "";
    if ((*out = kiln_tenant_table_find(table, id)))
        return KILN_OK;

    size_t length = strlen(id);
    if (length >= KILN_TENANT_ID_BYTES)
        return kiln_fail_param(err, "tenant", "A tenant's id has at most %d bytes.",
                               KILN_TENANT_ID_BYTES - 1);
    struct kiln_tenant_queue *tenant = *out = calloc(1, sizeof *tenant);
    if (!tenant)
        return kiln_fail_memory(err);
    memcpy(tenant->id, id, length + 1);
    tenant->serial = ++table->last_serial;
    tenant->flow.weight = 1;
    TAILQ_INIT(&tenant->tasks);
    struct kiln_tenant_queue **bucket = &table->buckets[hash(id) % KILN_COUNT(table->buckets)];
    tenant->next_in_bucket = *bucket;
    *bucket = tenant;
    TAILQ_INSERT_TAIL(&table->all, tenant, link);
    table->count++;
    return KILN_OK;
}

void kiln_tenant_table_mark_charged(struct kiln_tenant_table *table,
                                    struct kiln_tenant_queue *tenant)
{
    if (tenant->is_charged)
        return;
    tenant->is_charged = true;
    tenant->next_charged = table->first_charged;
    table->first_charged = tenant;
}

struct kiln_tenant_queue *kiln_tenant_table_take_charged(struct kiln_tenant_table *table)
{
    struct kiln_tenant_queue *tenant = table->first_charged;
    if (tenant) {
        table->first_charged = tenant->next_charged;
        tenant->is_charged = false;
    }
    return tenant;
}
