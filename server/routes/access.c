#include "server/routes/access.h"

#include "server/http/origin.h"
#include "server/routes/image_access.h"
#include "server/routes/route.h"

#include <string.h>
#include <strings.h>

/* The key in "Bearer KEY", or NULL. */
static const char *find_key(const char *authorization, size_t *length)
{
    size_t scheme = strlen("Bearer");
    if (!authorization || strncasecmp(authorization, "Bearer", scheme) != 0)
        return NULL;
    size_t gap = strspn(authorization + scheme, " \t");
    const char *key = authorization + scheme + gap;
    *length = strlen(key);
    return gap > 0 && *length > 0 ? key : NULL;
}

/* A page cannot send a key that it lacks, so only an open server needs this. */
static enum kiln_status check_browser(struct kiln_exchange *exchange)
{
    const char *host = exchange->headers[KILN_HEADER_HOST];
    const char *origin = exchange->headers[KILN_HEADER_ORIGIN];
    if (host && !kiln_server_of(exchange)->settings.open && !kiln_host_is_loopback(host))
        return kiln_fail(&exchange->error, KILN_FORBIDDEN,
                         "Without keys, the server answers only to localhost, not to the Host "
                         "'%.100s'. Configure keys, or start it with --open.",
                         host);
    if (origin && !exchange->cors_origin && !kiln_origin_is_same(origin, host))
        return kiln_fail(&exchange->error, KILN_FORBIDDEN,
                         "Pages from '%.100s' may not call this server. Allow them with "
                         "--cors-origins.",
                         origin);
    return KILN_OK;
}

/* On an open server, other sites' pages may no more read images than send jobs. */
static enum kiln_status check_signed(struct kiln_exchange *exchange)
{
    if (kiln_tenants_identify(kiln_server_of(exchange)->tenants, NULL, 0).is_anonymous &&
        check_browser(exchange) != KILN_OK)
        return exchange->error.status;
    return kiln_image_access_check(exchange);
}

enum kiln_status kiln_access_check(struct kiln_exchange *exchange)
{
    struct kiln_request *request = kiln_request_of(exchange);
    if (kiln_route_is_signed(request->route))
        return check_signed(exchange);
    size_t length = 0;
    const char *key = find_key(exchange->headers[KILN_HEADER_AUTHORIZATION], &length);
    request->caller = kiln_tenants_identify(kiln_server_of(exchange)->tenants, key, length);
    if (request->caller.is_anonymous)
        return check_browser(exchange);
    if (!key)
        return kiln_fail(&exchange->error, KILN_UNAUTHORIZED,
                         "This route needs a key. Send the header Authorization: Bearer KEY.");
    if (request->caller.has_expired_key)
        return kiln_fail(&exchange->error, KILN_UNAUTHORIZED,
                         "The key has expired. Ask the operator for a new one.");
    if (!request->caller.tenant && kiln_key_looks_generated(key) &&
        kiln_route_check_tenants_known(exchange) != KILN_OK)
        return exchange->error.status;
    if (!request->caller.tenant)
        return kiln_fail(&exchange->error, KILN_UNAUTHORIZED,
                         "The key is not known. Send the key itself, not its hash, or ask the "
                         "operator for a new one.");
    if (request->route->access == KILN_ACCESS_ADMIN && !request->caller.is_admin)
        return kiln_fail(&exchange->error, KILN_FORBIDDEN,
                         "This route needs an admin key, and yours is a tenant's.");
    return KILN_OK;
}
