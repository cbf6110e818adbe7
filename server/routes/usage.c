/* Tenants as this replica has them: their settings, limits and usage since it began. */
#include "server/routes/routes.h"

#include "workers/control.h"

#include <stdlib.h>

enum {
    TENANTS_PER_TURN = 100
};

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
    json_t *profile = NULL;
    if (!kiln_tenant_copy_profile(tenant, &profile))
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

/* The state of an exchange that lists the tenants. */
struct tenant_listing {
    struct kiln_bytes tenants; /* pointers to those in force when it began */
    size_t done;
};

static void release_listing(void *state)
{
    struct tenant_listing *listing = state;
    kiln_bytes_free(&listing->tenants);
    free(listing);
}

/* Thousands of tenants take long to describe, so the thread's other requests get turns between. */
static enum kiln_status write_some(struct kiln_exchange *exchange)
{
    struct tenant_listing *listing = exchange->state;
    struct kiln_bytes *out = &exchange->reply.text;
    struct kiln_tenant *const *tenants = (const void *)listing->tenants.data;
    size_t count = listing->tenants.size / sizeof(struct kiln_tenant *);
    size_t end = KILN_MIN(count, listing->done + TENANTS_PER_TURN);
    for (; listing->done < end && !out->failed; listing->done++) {
        json_t *description = NULL;
        if (!describe_for_admin(kiln_server_of(exchange), tenants[listing->done], &description))
            continue;
        if (out->data[out->size - 1] != '[')
            kiln_bytes_printf(out, ",");
        kiln_json_dump(out, description);
    }
    if (end == count)
        kiln_bytes_printf(out, "]}\n");
    if (out->failed)
        return kiln_fail_memory(&exchange->error);
    if (end == count || kiln_route_accept(exchange) != KILN_OK)
        return exchange->error.status;
    kiln_exchange_suspend(exchange, write_some);
    kiln_exchange_resume(exchange);
    return KILN_OK;
}

enum kiln_status kiln_route_list_tenants(struct kiln_exchange *exchange)
{
    struct tenant_listing *listing = calloc(1, sizeof *listing);
    if (!listing)
        return kiln_fail_memory(&exchange->error);
    kiln_exchange_set_state(exchange, listing, release_listing);
    kiln_tenants_list(kiln_server_of(exchange)->tenants, &listing->tenants);
    if (listing->tenants.failed)
        return kiln_fail_memory(&exchange->error);
    exchange->reply.media_type = "application/json";
    kiln_bytes_printf(&exchange->reply.text, "{\"tenants\":[");
    return write_some(exchange);
}
