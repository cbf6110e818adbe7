#include "server/routes/image_access.h"

#include "api/text.h"

#define ROOT "/img"

static struct kiln_caller caller_by_host(const struct kiln_exchange *exchange)
{
    return kiln_tenants_find_by_host(kiln_server_of(exchange)->tenants,
                                     exchange->headers[KILN_HEADER_HOST]);
}

bool kiln_image_host_is_known(const struct kiln_exchange *exchange)
{
    return caller_by_host(exchange).tenant != NULL;
}

/* What follows the prefix, from its slash on; NULL unless the path has it, as whole segments. */
static const char *after(const char *path, const char *prefix)
{
    size_t length = strlen(prefix);
    return path && strncmp(path, prefix, length) == 0 && path[length] == '/' ? path + length : NULL;
}

/* The target from the slash before its signature on, or NULL. */
static const char *find_signature(const struct kiln_exchange *exchange,
                                  const struct kiln_delivery *delivery, bool is_by_host)
{
    const char *tenant = after(exchange->target, ROOT);
    const char *rest =
        tenant ? after(tenant + 1, kiln_tenant_id(kiln_caller_of(exchange)->tenant)) : NULL;
    if (rest || !is_by_host)
        return rest;
    return after(exchange->target, delivery->path_prefix ? delivery->path_prefix : "");
}

static bool is_signed(const struct kiln_delivery *delivery, struct kiln_span signature,
                      struct kiln_span path)
{
    bool matches = delivery->allows_unsigned;
    for (size_t i = 0; i < delivery->signing_count; i++) {
        struct kiln_signature expected =
            kiln_imgproxy_sign(&delivery->signing[i], delivery->signature_bytes, path);
        matches |= kiln_signature_matches(signature, expected.text);
    }
    for (size_t i = 0; i < json_array_size(delivery->trusted_signatures); i++)
        matches |= kiln_signature_matches(
            signature, json_string_value(json_array_get(delivery->trusted_signatures, i)));
    return matches && signature.size > 0;
}

static enum kiln_status fail_unsigned(struct kiln_error *err)
{
    return kiln_fail(err, KILN_FORBIDDEN,
                     "The signature is not valid for this URL, or no tenant serves images here. "
                     "'kiln sign' prints a valid URL, and 'kiln serve --images DIR' needs none.");
}

static enum kiln_status check_signature(struct kiln_exchange *exchange, bool is_by_host)
{
    struct kiln_request *request = kiln_request_of(exchange);
    struct kiln_error *err = &exchange->error;
    const struct kiln_delivery *delivery =
        request->caller.tenant ? kiln_route_delivery(exchange) : NULL;
    const char *slash = delivery ? find_signature(exchange, delivery, is_by_host) : NULL;
    if (!slash)
        return fail_unsigned(err);
    struct kiln_span signature = {(const uint8_t *)slash + 1, strcspn(slash + 1, "/?")};
    kiln_imgproxy_repair(&request->signed_path, slash + 1 + signature.size);
    if (request->signed_path.failed)
        return kiln_fail_memory(err);
    if (!is_signed(delivery, signature, kiln_bytes_span(&request->signed_path)))
        return fail_unsigned(err);
    bool is_option = kiln_span_has(signature, ':') ||
                     memmem(signature.data, signature.size, "%3A", strlen("%3A"));
    if (is_option)
        return kiln_fail(err, KILN_NOT_FOUND,
                         "The URL has an option in place of its signature. Put /_ before it.");
    return KILN_OK;
}

/* A tenant's host serves no other tenant's images. */
enum kiln_status kiln_image_access_check(struct kiln_exchange *exchange)
{
    struct kiln_request *request = kiln_request_of(exchange);
    request->caller = caller_by_host(exchange);
    bool is_by_host = request->caller.tenant != NULL;
    if (!is_by_host)
        request->caller =
            kiln_tenants_find(kiln_server_of(exchange)->tenants, kiln_path_argument(exchange, 0));
    if (!request->caller.tenant && kiln_route_check_tenants_known(exchange) != KILN_OK)
        return exchange->error.status;
    enum kiln_status status = check_signature(exchange, is_by_host);
    if (status != KILN_OK)
        request->caller = (struct kiln_caller){0};
    return status;
}
