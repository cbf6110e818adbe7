#include "server/routes/routes.h"

#include "core/base/suggest.h"
#include "server/routes/image_access.h"

#include <string.h>

static enum kiln_status no_content(struct kiln_exchange *exchange)
{
    exchange->reply.status = KILN_HTTP_NO_CONTENT;
    return KILN_OK;
}

static const struct kiln_route routes[] = {
    {"POST", "/v1/ops/{op}", KILN_ACCESS_TENANT, kiln_route_submit_job,
     .admit = kiln_route_admit_job},
    {"POST", "/v1/pipeline", KILN_ACCESS_TENANT, kiln_route_submit_job,
     .admit = kiln_route_admit_job},
    {"POST", "/v1/batch", KILN_ACCESS_TENANT, kiln_route_submit_job, .admit = kiln_route_admit_job},
    {"GET", "/v1/ops", KILN_ACCESS_TENANT, kiln_route_list_ops},
    {"GET", "/v1/usage", KILN_ACCESS_TENANT, kiln_route_usage},
    {"GET", "/v1/usage/days", KILN_ACCESS_TENANT, kiln_route_own_usage_days,
     .admit = kiln_route_admit_stored},
    {"GET", "/v1/failures", KILN_ACCESS_TENANT, kiln_route_list_failures},
    {"GET", "/v1/jobs", KILN_ACCESS_TENANT, kiln_route_list_stored,
     .admit = kiln_route_admit_stored},
    {"GET", "/v1/jobs/{id}", KILN_ACCESS_TENANT, kiln_route_show_stored,
     .admit = kiln_route_admit_stored},
    {"DELETE", "/v1/jobs/{id}", KILN_ACCESS_TENANT, kiln_route_discard_stored,
     .admit = kiln_route_admit_stored},
    {"GET", "/v1/jobs/{id}/result", KILN_ACCESS_TENANT, kiln_route_fetch_result,
     .admit = kiln_route_admit_stored},

    {"GET", "/img/{tenant}/{path}", KILN_ACCESS_SIGNED, kiln_route_serve_image,
     .admit = kiln_route_admit_image},

    {"GET", "/healthz", KILN_ACCESS_PUBLIC, kiln_route_healthz},
    {"GET", "/readyz", KILN_ACCESS_PUBLIC, kiln_route_readyz},
    {"GET", "/openapi.json", KILN_ACCESS_PUBLIC, kiln_route_openapi},
    {"GET", "/", KILN_ACCESS_PUBLIC, kiln_route_console},
    {"GET", "/console/{file}", KILN_ACCESS_PUBLIC, kiln_route_console},

    {"GET", "/metrics", KILN_ACCESS_ADMIN, kiln_route_metrics},
    {"GET", "/v1/tenants", KILN_ACCESS_ADMIN, kiln_route_list_tenants},
    {"POST", "/v1/tenants", KILN_ACCESS_ADMIN, kiln_route_create_tenant, .action = "create_tenant"},
    {"GET", "/v1/tenants/{id}", KILN_ACCESS_ADMIN, kiln_route_show_tenant},
    {"PATCH", "/v1/tenants/{id}", KILN_ACCESS_ADMIN, kiln_route_change_tenant,
     .action = "change_tenant"},
    {"DELETE", "/v1/tenants/{id}", KILN_ACCESS_ADMIN, kiln_route_delete_tenant,
     .action = "delete_tenant"},
    {"GET", "/v1/tenants/{id}/keys", KILN_ACCESS_ADMIN, kiln_route_list_keys},
    {"POST", "/v1/tenants/{id}/keys", KILN_ACCESS_ADMIN, kiln_route_create_key,
     .action = "create_key"},
    {"DELETE", "/v1/tenants/{id}/keys/{key_id}", KILN_ACCESS_ADMIN, kiln_route_delete_key,
     .action = "delete_key"},
    {"GET", "/v1/tenants/{id}/usage", KILN_ACCESS_ADMIN, kiln_route_usage_days},
    {"DELETE", "/v1/tenants/{id}/jobs", KILN_ACCESS_ADMIN, kiln_route_purge_stored,
     .action = "purge_jobs"},
    {"GET", "/v1/tenants/{id}/failures", KILN_ACCESS_ADMIN, kiln_route_list_tenant_failures},
    {"GET", "/v1/devices", KILN_ACCESS_ADMIN, kiln_route_list_devices},
    {"GET", "/v1/devices/{id}", KILN_ACCESS_ADMIN, kiln_route_show_device},
    {"POST", "/v1/devices/{id}/attach", KILN_ACCESS_ADMIN, kiln_route_attach_device,
     .action = "attach_device"},
    {"POST", "/v1/devices/{id}/detach", KILN_ACCESS_ADMIN, kiln_route_detach_device,
     .action = "detach_device"},
    {"POST", "/v1/devices/{id}/recycle", KILN_ACCESS_ADMIN, kiln_route_recycle_device,
     .action = "recycle_device"},
    {"GET", "/v1/contexts", KILN_ACCESS_ADMIN, kiln_route_list_contexts},
    {"POST", "/v1/contexts", KILN_ACCESS_ADMIN, kiln_route_create_context,
     .action = "create_context"},
    {"GET", "/v1/contexts/{id}", KILN_ACCESS_ADMIN, kiln_route_show_context},
    {"DELETE", "/v1/contexts/{id}", KILN_ACCESS_ADMIN, kiln_route_delete_context,
     .action = "delete_context"},
    {"POST", "/v1/contexts/{id}/recycle", KILN_ACCESS_ADMIN, kiln_route_recycle_context,
     .action = "recycle_context"},
};

/* A browser asks before a cross-origin call, and sends no key when it does. */
static const struct kiln_route preflight = {"OPTIONS", "*", KILN_ACCESS_PUBLIC, no_content};

/* Fills in the arguments if the path fits the pattern. A last slash makes no difference. */
static bool matches(const char *pattern, const char *path, struct kiln_request *request)
{
    struct kiln_span segments[KILN_MAX_PATH_ARGUMENTS];
    size_t count = 0;
    while (*pattern) {
        if (*pattern == '{') {
            size_t length = strcspn(path, strcmp(pattern, "{path}") == 0 ? "" : "/");
            if (length == 0 || count == KILN_MAX_PATH_ARGUMENTS)
                return false;
            segments[count++] = (struct kiln_span){(const uint8_t *)path, length};
            path += length;
            pattern += strcspn(pattern, "/");
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    if (path[*path == '/'])
        return false;
    memset(request->arguments, 0, sizeof request->arguments);
    for (size_t i = 0; i < count; i++)
        memcpy(request->arguments[i], segments[i].data,
               KILN_MIN(segments[i].size, sizeof request->arguments[i] - 1));
    return true;
}

static enum kiln_status fail_not_found(struct kiln_exchange *exchange)
{
    struct kiln_suggestion suggestion = {.typed = exchange->path};
    for (size_t i = 0; i < KILN_COUNT(routes); i++)
        kiln_suggestion_offer(&suggestion, routes[i].path);
    bool is_near = suggestion.nearest && strlen(exchange->path) > strlen("/v1/");
    return kiln_fail(&exchange->error, KILN_NOT_FOUND, "There is nothing at '%.100s'. %s",
                     exchange->path,
                     is_near ? kiln_suggestion_advice(&suggestion)
                             : "Send jobs to POST /v1/ops/{op}; GET /v1/ops lists them.");
}

static bool has_route(const char *path, struct kiln_request *request)
{
    for (size_t i = 0; i < KILN_COUNT(routes); i++)
        if (matches(routes[i].path, path, request))
            return true;
    return false;
}

enum kiln_status kiln_route_find(struct kiln_exchange *exchange)
{
    struct kiln_request *request = kiln_request_of(exchange);
    const char *method = strcmp(exchange->method, "HEAD") == 0 ? "GET" : exchange->method;
    char allow[sizeof exchange->reply.allow] = "";
    if (exchange->path_has_nul)
        return kiln_fail(&exchange->error, KILN_NOT_FOUND,
                         "No path has a NUL byte in it. Remove the %%00.");
    /* Under a tenant's host, whatever is no other route is one of its images. */
    bool is_image = kiln_image_host_is_known(exchange) && !has_route(exchange->path, request);
    for (const struct kiln_route *route = routes; route < routes + KILN_COUNT(routes); route++) {
        if (is_image ? !kiln_route_is_signed(route)
                     : !matches(route->path, exchange->path, request))
            continue;
        if (strcmp(route->method, method) == 0) {
            request->route = route;
            return KILN_OK;
        }
        size_t used = strlen(allow);
        (void)snprintf(allow + used, sizeof allow - used, "%s%s", used ? ", " : "",
                       strcmp(route->method, "GET") == 0 ? "GET, HEAD" : route->method);
    }
    if (!allow[0])
        return fail_not_found(exchange);
    memcpy(exchange->reply.allow, allow, sizeof allow);
    if (strcmp(method, preflight.method) == 0) {
        request->route = &preflight;
        return KILN_OK;
    }
    return kiln_fail(&exchange->error, KILN_METHOD_NOT_ALLOWED, "'%.100s' takes %s, not %s.",
                     exchange->path, allow, exchange->method);
}
