#include "server/http/access.h"

#include "server/http/origin.h"
#include "server/http/route.h"

#include <string.h>
#include <strings.h>

#define BLANKS " \t"

/* The key in "Bearer KEY", or NULL. */
static const char *find_key(const char *authorization, size_t *length)
{
    size_t scheme = strlen("Bearer");
    if (!authorization || strncasecmp(authorization, "Bearer", scheme) != 0)
        return NULL;
    size_t gap = strspn(authorization + scheme, BLANKS);
    const char *key = authorization + scheme + gap;
    for (*length = strlen(key); *length > 0 && strchr(BLANKS, key[*length - 1]);)
        (*length)--;
    return gap > 0 && *length > 0 ? key : NULL;
}

/* A page cannot send a key that it lacks, so only an open server needs this. */
static enum kiln_status check_browser(struct kiln_exchange *exchange)
{
    const char *host = kiln_exchange_header(exchange, "Host");
    const char *origin = kiln_exchange_header(exchange, "Origin");
    if (host && !exchange->server->settings.open && !kiln_host_is_loopback(host))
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

enum kiln_status kiln_access_check(struct kiln_exchange *exchange)
{
    if (exchange->route->access == KILN_ACCESS_PUBLIC)
        return KILN_OK;
    size_t length = 0;
    const char *key = find_key(kiln_exchange_header(exchange, "Authorization"), &length);
    exchange->caller = kiln_tenants_identify(exchange->server->tenants, key, length);
    if (exchange->caller.is_anonymous)
        return check_browser(exchange);
    if (!key)
        return kiln_fail(&exchange->error, KILN_UNAUTHORIZED,
                         "This route needs a key. Send the header Authorization: Bearer KEY.");
    if (!exchange->caller.tenant)
        return kiln_fail(&exchange->error, KILN_UNAUTHORIZED,
                         "The key is not known. Send the key itself, not its hash, or ask the "
                         "operator for a new one.");
    if (exchange->route->access == KILN_ACCESS_ADMIN && !exchange->caller.is_admin)
        return kiln_fail(&exchange->error, KILN_FORBIDDEN,
                         "This route needs an admin key, and yours is a tenant's.");
    return KILN_OK;
}

const char *kiln_access_cors_origin(const struct kiln_exchange *exchange)
{
    const char *allowed = exchange->server->settings.cors_origins;
    const char *origin = allowed[0] ? kiln_exchange_header(exchange, "Origin") : NULL;
    if (!origin || !*origin)
        return NULL;
    for (const char *at = origin; *at; at++) /* it goes back out in a header */
        if (*at <= ' ' || *at > '~')
            return NULL;
    return kiln_origins_contain(allowed, origin) ? origin : NULL;
}
