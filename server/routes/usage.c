/* Tenants as this replica has them: their settings, limits and usage since it began. */
#include "server/routes/routes.h"

#include "workers/control.h"

static json_t *limit_or_null(uint64_t limit)
{
    return limit > 0 ? json_integer((json_int_t)limit) : json_null();
}

// clang-format off
static json_t *describe_limits(struct kiln_quota quota, const struct kiln_settings *settings)
{
    double rate = quota.rate_per_second;
    return json_pack("{sf so so so so so so so so so so so so so}",
                     "weight", quota.weight,
                     "rate_per_second", rate > 0 ? json_real(rate) : json_null(),
                     "burst", limit_or_null(quota.burst),
                     "max_queued", limit_or_null(quota.max_queued),
                     "max_requests", limit_or_null(quota.max_requests),
                     "max_bytes_in_flight", limit_or_null(quota.max_bytes_in_flight),
                     "max_body_bytes", limit_or_null(quota.max_body_bytes),
                     "max_pixels", limit_or_null(quota.max_pixels),
                     "max_stored_bytes", limit_or_null(quota.max_stored_bytes),
                     "max_timeout_ms", limit_or_null(quota.max_timeout_ms),
                     "max_side", limit_or_null(settings->max_side),
                     "max_steps", limit_or_null(settings->max_steps),
                     "max_points", limit_or_null(settings->max_points),
                     "max_work_seconds", limit_or_null(settings->max_work_seconds));
}

static json_t *describe_usage(struct kiln_usage usage, struct kiln_tenant_view view)
{
    return json_pack("{sI sI sI sI sI sI sI sf sI sb sI sI sI sI}",
                     "requests", (json_int_t)usage.requests,
                     "succeeded", (json_int_t)usage.succeeded,
                     "failed", (json_int_t)usage.failed,
                     "refused", (json_int_t)usage.refused,
                     "jobs_done", (json_int_t)view.jobs_done,
                     "bytes_in", (json_int_t)usage.bytes_in,
                     "bytes_out", (json_int_t)usage.bytes_out,
                     "worker_seconds", (double)view.cost_ns / 1e9,
                     "faults", (json_int_t)view.faults,
                     "slowed", view.slowed,
                     "requests_in_flight", (json_int_t)usage.in_flight,
                     "bytes_in_flight", (json_int_t)view.bytes,
                     "queued", (json_int_t)view.queued,
                     "running", (json_int_t)view.running);
}
// clang-format on

static json_t *describe_tenant(struct kiln_server *server, struct kiln_tenant *tenant)
{
    const char *id = kiln_tenant_id(tenant);
    return json_pack(
        "{ss so so}", "id", id, "limits",
        describe_limits(kiln_tenant_quota(tenant), &server->settings), "usage",
        describe_usage(kiln_tenant_usage(tenant), kiln_pool_view_tenant(server->pool, id)));
}

/* *out is NULL without memory. False if the tenant has just been removed. */
static bool describe_for_admin(struct kiln_server *server, struct kiln_tenant *tenant, json_t **out)
{
    json_t *profile = kiln_tenant_profile(tenant);
    if (!profile)
        return false;
    *out = describe_tenant(server, tenant);
    if (json_object_update_new(*out, profile) != 0) {
        json_decref(*out);
        *out = NULL;
    }
    return true;
}

enum kiln_status kiln_route_usage(struct kiln_exchange *exchange)
{
    return kiln_exchange_reply_json(
        exchange, describe_tenant(kiln_server_of(exchange), kiln_caller_of(exchange)->tenant));
}

enum kiln_status kiln_route_reply_tenant(struct kiln_exchange *exchange, const char *id)
{
    struct kiln_server *server = kiln_server_of(exchange);
    struct kiln_tenant *tenant = kiln_tenants_find(server->tenants, id).tenant;
    json_t *description = NULL;
    if (!tenant || !describe_for_admin(server, tenant, &description))
        return kiln_route_fail_no_tenant(exchange, id);
    return kiln_exchange_reply_json(exchange, description);
}

enum kiln_status kiln_route_show_tenant(struct kiln_exchange *exchange)
{
    return kiln_route_reply_tenant(exchange, kiln_path_argument(exchange, 0));
}

/* Each is written as it comes, as the objects of thousands would take many times their text. */
static void write_tenant(void *user, struct kiln_tenant *tenant)
{
    struct kiln_exchange *exchange = user;
    struct kiln_bytes *out = &exchange->reply.text;
    json_t *description = NULL;
    if (out->failed || !describe_for_admin(kiln_server_of(exchange), tenant, &description))
        return;
    if (out->data[out->size - 1] != '[')
        kiln_bytes_printf(out, ",");
    kiln_json_dump(out, description);
}

enum kiln_status kiln_route_list_tenants(struct kiln_exchange *exchange)
{
    struct kiln_bytes *out = &exchange->reply.text;
    exchange->reply.media_type = "application/json";
    kiln_bytes_printf(out, "{\"tenants\":[");
    bool ok = kiln_tenants_each(kiln_server_of(exchange)->tenants, write_tenant, exchange);
    kiln_bytes_printf(out, "]}\n");
    return ok && !out->failed ? KILN_OK : kiln_fail_memory(&exchange->error);
}
