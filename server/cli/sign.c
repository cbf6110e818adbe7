/* `kiln sign`: prints an image's URL, signed with its tenant's first key. */
#include "api/imgproxy/url.h"
#include "api/text.h"
#include "core/base/suggest.h"
#include "server/async/tenant_lookup.h"
#include "server/cli/commands.h"
#include "server/cli/probe.h"
#include "server/config/config.h"
#include "server/tenants/tenant_record.h"

#include <ctype.h>
#include <unistd.h>

#define EXAMPLE "kiln sign shop rs:fit:300:300/plain/local:///cat.jpg --config kiln.json"

static enum kiln_status read_stored(const struct kiln_settings *settings, const char *id,
                                    const char *advice, struct kiln_delivery **out,
                                    struct kiln_error *err)
{
    struct kiln_tenant_config_tenant tenant = {0};
    json_t *record = NULL;
    if (kiln_tenant_lookup(settings, id, &record, err) != KILN_OK)
        kiln_error_prefix(err, "The config file lacks this tenant, and the store cannot be read. ");
    else if (!kiln_tenant_record_settings(record))
        kiln_fail(err, KILN_INVALID_REQUEST, "There is no tenant '%.64s'. %s", id, advice);
    else
        err->status = kiln_tenant_read_delivery(kiln_tenant_record_settings(record), &tenant, err);
    json_decref(record);
    *out = tenant.delivery;
    return err->status;
}

/* The config file comes before the store, as in a server. The caller releases *out. */
static enum kiln_status find_delivery(const struct kiln_settings *settings,
                                      const struct kiln_tenant_config *config, const char *id,
                                      struct kiln_delivery **out, struct kiln_error *err)
{
    struct kiln_suggestion suggestion = {.typed = id};
    for (size_t i = 0; i < config->tenant_count; i++) {
        kiln_suggestion_offer(&suggestion, config->tenants[i].id);
        if (strcmp(config->tenants[i].id, id) == 0) {
            *out = kiln_delivery_hold(config->tenants[i].delivery);
            return KILN_OK;
        }
    }
    const char *advice = config->is_open || !suggestion.nearest
                             ? "Give the server's --config, and its --store or --data-dir."
                             : kiln_suggestion_advice(&suggestion);
    return read_stored(settings, id, advice, out, err);
}

void kiln_command_sign_print_help(void)
{
    puts("Usage: kiln sign TENANT PATH [FLAGS]\n\n"
         "Prints the signed URL of an image. PATH is the options and then the source:\n\n"
         "  " EXAMPLE "\n\n"
         "Spaces and accents are escaped for you. Write a source's own @ as %40.\n\n"
         "The URL starts with https:// and the first of the tenant's \"hosts\", if its\n"
         "\"delivery\" has any, and otherwise with the server's own address. The signature\n"
         "covers only what follows it, so you may put a CDN's address in front instead.\n\n"
         "Flags, as given to kiln serve:\n"
         "  --config FILE       The file that has the tenant\n"
         "  --store URL         The store that has the tenant, if it was made over HTTP\n"
         "  --data-dir DIR      The folder of that store, if it is SQLite\n"
         "  --listen HOST:PORT  The server's address");
}

static bool needs_escape(const uint8_t *at)
{
    if (*at == '%')
        return !isxdigit(at[1]) || !isxdigit(at[2]);
    return *at <= ' ' || *at > '~' || strchr("\"#<>?[\\]^`{|}", *at);
}

/* What a browser would escape or cut off must be escaped before the signature is made. */
static void write_path(struct kiln_bytes *out, const char *typed)
{
    struct kiln_bytes escaped = {0};
    kiln_bytes_printf(&escaped, "/");
    for (const uint8_t *at = (const uint8_t *)typed + (*typed == '/'); *at; at++)
        kiln_bytes_printf(&escaped, needs_escape(at) ? "%%%02X" : "%c", *at);
    out->failed |= escaped.failed;
    if (!escaped.failed)
        kiln_imgproxy_repair(out, (const char *)escaped.data);
    kiln_bytes_free(&escaped);
}

static enum kiln_status check_path(const struct kiln_delivery *delivery, struct kiln_span path,
                                   struct kiln_error *err)
{
    struct kiln_image_url url;
    enum kiln_status status =
        kiln_image_url_parse(&delivery->urls, path, &(struct kiln_url_headers){0}, &url, err);
    if (status == KILN_OK)
        status = kiln_url_options_check_ops(&url.options, KILN_MAX_STEPS, err);
    kiln_image_url_destroy(&url);
    return status == KILN_OK ? KILN_OK : (err->status = KILN_INVALID_REQUEST);
}

static enum kiln_status print_base(const struct kiln_settings *settings, const char *id,
                                   const struct kiln_delivery *delivery, struct kiln_error *err)
{
    const char *host = json_string_value(json_array_get(delivery->hosts, 0));
    char server[KILN_PROBE_URL_BYTES];
    if (host)
        printf("https://%s%s", host, delivery->path_prefix ? delivery->path_prefix : "");
    else if (kiln_probe_url(settings, "/img/", server, err) == KILN_OK)
        printf("%s%s", server, id);
    else
        return err->status;
    return KILN_OK;
}

static enum kiln_status print_url(const struct kiln_settings *settings, const char *id,
                                  const struct kiln_delivery *delivery, const char *typed,
                                  struct kiln_error *err)
{
    if (!delivery || (delivery->signing_count == 0 && !delivery->allows_unsigned))
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "The tenant '%s' has no key to sign with. Add \"signing\" to its "
                         "\"delivery\".",
                         id);
    struct kiln_bytes path = {0};
    write_path(&path, typed);
    enum kiln_status status =
        path.failed ? kiln_fail_memory(err) : check_path(delivery, kiln_bytes_span(&path), err);
    if (status == KILN_OK)
        status = print_base(settings, id, delivery, err);
    if (status == KILN_OK) {
        struct kiln_signature signature = {"_"};
        if (delivery->signing_count > 0)
            signature = kiln_imgproxy_sign(delivery->signing, delivery->signature_bytes,
                                           kiln_bytes_span(&path));
        printf("/%s%s\n", signature.text, (const char *)path.data);
    }
    kiln_bytes_free(&path);
    return status;
}

enum kiln_status kiln_command_sign(char *const *arguments, struct kiln_error *err)
{
    if (!arguments[0] || !arguments[1] || arguments[0][0] == '-' || arguments[1][0] == '-')
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "Give a tenant, a path and then any flags, as in: " EXAMPLE);
    const struct kiln_invocation invocation = {.flags = arguments + 2, .environment = environ};
    struct kiln_settings settings;
    struct kiln_tenant_config config;
    struct kiln_delivery *delivery = NULL;
    enum kiln_status status = kiln_config_load(&invocation, &settings, &config, err);
    if (status == KILN_OK)
        status = find_delivery(&settings, &config, arguments[0], &delivery, err);
    if (status == KILN_OK)
        status = print_url(&settings, arguments[0], delivery, arguments[1], err);
    kiln_delivery_release(&delivery);
    kiln_tenant_config_destroy(&config);
    return status;
}
