/* The latest failures on this replica: a tenant's own, or anyone's for an admin. */
#include "server/routes/routes.h"

#include "api/problem.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_LISTED = 200
};

struct failure_row {
    struct kiln_failure failure;
    char tenant[KILN_TENANT_ID_BYTES];
    size_t place; /* among its tenant's, to order those of one millisecond */
};

/* It has room for one more tenant's failures beside the newest so far. */
struct failure_table {
    struct failure_row rows[MAX_LISTED + KILN_MAX_FAILURES];
    size_t count;
    struct kiln_failure copies[KILN_MAX_FAILURES];
};

static int newest_first(const void *left, const void *right)
{
    const struct failure_row *a = left;
    const struct failure_row *b = right;
    if (a->failure.time_ms != b->failure.time_ms)
        return a->failure.time_ms > b->failure.time_ms ? -1 : 1;
    return (a->place < b->place) - (a->place > b->place);
}

static void add_tenant(struct failure_table *table, struct kiln_tenant *tenant)
{
    size_t count = kiln_tenant_failures(tenant, table->copies);
    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++) {
        struct failure_row *row = &table->rows[table->count++];
        *row = (struct failure_row){.failure = table->copies[i], .place = i};
        (void)snprintf(row->tenant, sizeof row->tenant, "%s", kiln_tenant_id(tenant));
    }
    qsort(table->rows, table->count, sizeof *table->rows, newest_first);
    table->count = KILN_MIN(table->count, (size_t)MAX_LISTED);
}

// clang-format off
static json_t *describe_row(const struct failure_row *row)
{
    const struct kiln_failure *failure = &row->failure;
    return json_pack("{so ss so si ss so so sI so so}",
                     "time", kiln_json_time(failure->time_ms),
                     "tenant", row->tenant,
                     "op", kiln_json_text(failure->op),
                     "status", (int)failure->http_status,
                     "code", kiln_problem_kind(failure->error.status)->code,
                     "detail", kiln_json_text(failure->error.detail),
                     "param", kiln_json_text(failure->error.param),
                     "count", (json_int_t)failure->count,
                     "request_id", kiln_json_text(failure->is_stored_job ? NULL : failure->id),
                     "job_id", kiln_json_text(failure->is_stored_job ? failure->id : NULL));
}
// clang-format on

/* A NULL tenant stands for all. */
static enum kiln_status reply_with_failures(struct kiln_exchange *exchange,
                                            struct kiln_tenant *tenant)
{
    struct failure_table *table = calloc(1, sizeof *table);
    if (!table)
        return kiln_fail_memory(&exchange->error);
    struct kiln_bytes all = {0};
    if (tenant)
        add_tenant(table, tenant);
    else
        kiln_tenants_list(kiln_server_of(exchange)->tenants, &all);
    for (size_t i = 0; i < all.size / sizeof(struct kiln_tenant *); i++)
        add_tenant(table, ((struct kiln_tenant **)all.data)[i]);
    json_t *list = all.failed ? NULL : json_array();
    kiln_bytes_free(&all);
    for (size_t i = 0; i < table->count; i++)
        list = kiln_json_push(list, describe_row(&table->rows[i]));
    free(table);
    return kiln_exchange_reply_json(exchange, json_pack("{so}", "failures", list));
}

enum kiln_status kiln_route_list_failures(struct kiln_exchange *exchange)
{
    const struct kiln_caller *caller = kiln_caller_of(exchange);
    return reply_with_failures(exchange, caller->is_admin ? NULL : caller->tenant);
}

enum kiln_status kiln_route_list_tenant_failures(struct kiln_exchange *exchange)
{
    const char *id = kiln_path_argument(exchange, 0);
    struct kiln_tenant *tenant = kiln_tenants_find(kiln_server_of(exchange)->tenants, id).tenant;
    if (!tenant)
        return kiln_route_fail_no_tenant(exchange, id);
    return reply_with_failures(exchange, tenant);
}
