/* Usage by day, over all replicas, from the store. */
#include "server/routes/routes.h"

#include "api/accept.h"
#include "server/async/ledger.h"
#include "server/async/tenant_sync.h"
#include "server/config/calendar.h"
#include "server/routes/input.h"
#include "server/routes/store_request.h"

enum {
    DEFAULT_DAYS = 31,
    MAX_DAYS = 1000,
};

/* Every cell is a date or a number without a sign, so a spreadsheet finds no formula in it. */
static void reply_csv(struct kiln_store_request *request, const struct kiln_usage_day *days,
                      size_t count)
{
    struct kiln_reply *reply = &request->exchange->reply;
    struct kiln_bytes *out = &reply->text;
    reply->media_type = "text/csv; charset=utf-8";
    kiln_bytes_printf(out, "date");
    for (enum kiln_used used = 0; used < KILN_USED_COUNT; used++)
        kiln_bytes_printf(out, ",%s", kiln_used_name(used));
    for (size_t i = 0; i < count; i++) {
        kiln_bytes_printf(out, "\r\n%s", kiln_date_format(days[i].day).text);
        for (enum kiln_used used = 0; used < KILN_USED_COUNT; used++) {
            kiln_bytes_printf(out, ",");
            kiln_used_write(out, &days[i], used);
        }
    }
    kiln_bytes_printf(out, "\r\n");
}

/* The numbers are written as in the CSV, so the two forms agree to the last digit. */
static void reply_json(struct kiln_store_request *request, const struct kiln_usage_day *days,
                       size_t count)
{
    struct kiln_reply *reply = &request->exchange->reply;
    struct kiln_bytes *out = &reply->text;
    reply->media_type = "application/json";
    kiln_bytes_printf(out, "{\"id\":");
    kiln_json_quote(out, request->billing.id);
    kiln_bytes_printf(out, ",\"account\":%u,\"from\":\"%s\",\"to\":\"%s\",\"days\":[",
                      request->account, kiln_date_format(request->billing.first_day).text,
                      kiln_date_format(request->billing.last_day).text);
    for (size_t i = 0; i < count; i++) {
        kiln_bytes_printf(out, "%s{\"date\":\"%s\"", i > 0 ? "," : "",
                          kiln_date_format(days[i].day).text);
        for (enum kiln_used used = 0; used < KILN_USED_COUNT; used++) {
            kiln_bytes_printf(out, ",\"%s\":", kiln_used_name(used));
            kiln_used_write(out, &days[i], used);
        }
        kiln_bytes_printf(out, "}");
    }
    kiln_bytes_printf(out, "]}\n");
}

/* Unless the id `is_known` as a tenant's, a period without usage gives 404. */
static void reply_with_days(struct kiln_store_request *request, struct kiln_store *store,
                            bool is_known)
{
    struct kiln_exchange *exchange = request->exchange;
    struct kiln_account_name account = kiln_account_name(request->billing.id, request->account);
    if (!kiln_ledger_save(request->async->ledger, store)) { /* the totals would be too low */
        kiln_async_fail_unavailable(request->async, &exchange->error);
        return;
    }
    store->ops->read_usage(store, account.text, request->billing.first_day,
                           request->billing.last_day, &request->text, &exchange->error);
    if (!kiln_store_request_ok(request))
        return;
    const struct kiln_usage_day *days = (const void *)request->text.data;
    size_t count = request->text.size / sizeof *days;
    if (count == 0 && !is_known)
        kiln_fail(&exchange->error, KILN_NOT_FOUND,
                  "There is no tenant '%s', and no usage under that id on these days.",
                  request->billing.id);
    else if (kiln_accept_prefers(exchange->headers[KILN_HEADER_ACCEPT], "text/csv",
                                 "application/json"))
        reply_csv(request, days, count);
    else
        reply_json(request, days, count);
    kiln_reply_add_header(&exchange->reply, "Vary", "Accept");
    if (exchange->reply.text.failed)
        kiln_fail_memory(&exchange->error);
}

static enum kiln_store_next show_own(struct kiln_store_operation *operation,
                                     struct kiln_store *store)
{
    reply_with_days((struct kiln_store_request *)operation, store, true);
    return KILN_STORE_DONE;
}

/* The account is by default that of the id's tenant, or else of the last that it had. */
static enum kiln_store_next show_any(struct kiln_store_operation *operation,
                                     struct kiln_store *store)
{
    struct kiln_store_request *request = (struct kiln_store_request *)operation;
    struct kiln_server *server = kiln_server_of(request->exchange);
    struct kiln_error *err = &request->exchange->error;
    const char *id = request->billing.id;
    if (kiln_tenant_sync_refresh(server->tenant_sync, store, err) != KILN_OK)
        return KILN_STORE_DONE;
    const struct kiln_tenant *tenant = kiln_tenants_find(server->tenants, id).tenant;
    uint32_t last = kiln_tenant_sync_last_account(server->tenant_sync, id);
    if (!request->billing.names_account)
        request->account = tenant ? kiln_tenant_account(tenant) : last;
    if (request->account > last)
        kiln_fail(err, KILN_NOT_FOUND, "The id '%s' has no account %u. Its last is %u.", id,
                  request->account, last);
    else
        reply_with_days(request, store, tenant || last > 0);
    return KILN_STORE_DONE;
}

static enum kiln_status read_date(const char *name, const char *text, int64_t *day,
                                  struct kiln_error *err)
{
    if (!text || kiln_date_read(text, day))
        return KILN_OK;
    return kiln_fail_param(err, name, "'%s' must be a date in UTC, as in 2030-01-31, not '%.60s'.",
                           name, text);
}

static enum kiln_status read_period(struct kiln_store_request *request, const char *from,
                                    const char *to)
{
    struct kiln_error *err = &request->exchange->error;
    int64_t last = kiln_today();
    if (read_date("to", to, &last, err) != KILN_OK)
        return err->status;
    int64_t first = KILN_MAX(last - DEFAULT_DAYS + 1, 0);
    if (read_date("from", from, &first, err) != KILN_OK)
        return err->status;
    if (first > last)
        return kiln_fail_param(err, "from", "'from' is after 'to', which is %s.",
                               kiln_date_format(last).text);
    if (last - first >= MAX_DAYS)
        return kiln_fail_param(err, "from", "Ask for at most %d days at a time.", MAX_DAYS);
    request->billing.first_day = first;
    request->billing.last_day = last;
    return KILN_OK;
}

enum kiln_status kiln_route_own_usage_days(struct kiln_exchange *exchange)
{
    const struct kiln_tenant *tenant = kiln_caller_of(exchange)->tenant;
    const char *values[2] = {NULL};
    struct kiln_store_request *request = kiln_store_request_create(exchange);
    if (!request ||
        kiln_route_read_query(exchange, (const char *const[]){"from", "to", NULL}, values) !=
            KILN_OK ||
        read_period(request, values[0], values[1]) != KILN_OK)
        return exchange->error.status;
    request->billing.id = kiln_tenant_id(tenant);
    request->account = kiln_tenant_account(tenant);
    return kiln_store_request_submit(request, show_own);
}

enum kiln_status kiln_route_usage_days(struct kiln_exchange *exchange)
{
    static const char *const names[] = {"from", "to", "account", NULL};
    struct kiln_error *err = &exchange->error;
    const char *id = kiln_path_argument(exchange, 0);
    if (!kiln_tenant_id_is_valid(id) || kiln_caller_is_barred_from(kiln_caller_of(exchange), id))
        return kiln_fail_no_tenant(err, id);
    const char *values[KILN_COUNT(names)] = {NULL};
    uint64_t account = 0;
    struct kiln_store_request *request = kiln_store_request_create(exchange);
    if (!request || kiln_route_read_query(exchange, names, values) != KILN_OK ||
        read_period(request, values[0], values[1]) != KILN_OK)
        return err->status;
    if (values[2] &&
        kiln_count_read(values[2], false, 0, UINT32_MAX, "account", &account, err) != KILN_OK)
        return kiln_error_blame(err, "account");
    request->billing.id = id;
    request->billing.names_account = values[2] != NULL;
    request->account = (uint32_t)account;
    return kiln_store_request_submit(request, show_any);
}
