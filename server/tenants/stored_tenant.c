#include "server/tenants/stored_tenant.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SETTINGS_BYTES (KILN_MIB / 4)

static bool lies_within(const char *path, const char *folder)
{
    char real_path[PATH_MAX];
    char real_folder[PATH_MAX];
    if (path[0] != '/' || !realpath(folder, real_folder) || !realpath(path, real_path))
        return false;
    size_t length = strlen(real_folder);
    return strncmp(real_path, real_folder, length) == 0 &&
           (length == 1 || real_path[length] == '/' || !real_path[length]);
}

/* An admin key must not become a way to read the server's disk. One message serves for a path that
 * is missing and one that is outside, so it does not tell which files exist either. */
static enum kiln_status check_path(const json_t *object, const char *name, const char *folder,
                                   struct kiln_error *err)
{
    const char *path = json_string_value(json_object_get(object, name));
    if (!path || (folder[0] && lies_within(path, folder)))
        return KILN_OK;
    if (!folder[0])
        return kiln_fail_param(
            err, "delivery",
            "\"delivery\": \"%s\" names a path on the server. To allow that over "
            "HTTP, start it with --tenant-files DIR, and put the files there.",
            name);
    return kiln_fail_param(err, "delivery",
                           "\"delivery\": \"%s\" must be an absolute path that exists within "
                           "--tenant-files, which is %.200s.",
                           name, folder);
}

static enum kiln_status read_delivery(struct kiln_tenant_config_tenant *tenant,
                                      const json_t *settings, const char *folder,
                                      struct kiln_error *err)
{
    const json_t *delivery = json_object_get(settings, "delivery");
    if (check_path(delivery, "local_root", folder, err) != KILN_OK ||
        check_path(delivery, "ca_file", folder, err) != KILN_OK ||
        check_path(delivery, "watermark", folder, err) != KILN_OK ||
        check_path(json_object_get(delivery, "s3"), "secret_key_file", folder, err) != KILN_OK)
        return err->status;
    return kiln_tenant_read_delivery(settings, tenant, err);
}

enum kiln_status kiln_stored_tenant_check(struct kiln_tenant_config_tenant *tenant,
                                          json_t *settings, const struct kiln_tenant_site *site,
                                          struct kiln_error *err)
{
    size_t bytes = json_dumpb(settings, NULL, 0, JSON_COMPACT);
    if (bytes > MAX_SETTINGS_BYTES)
        return kiln_fail_too_large(err, MAX_SETTINGS_BYTES, bytes,
                                   "The tenant's settings would be too large. Remove some.");
    if (kiln_tenant_check_names(settings, err) != KILN_OK ||
        kiln_tenant_read_limits(settings, tenant, err) != KILN_OK ||
        kiln_tenant_find_devices(tenant, site->inventory, err) != KILN_OK ||
        read_delivery(tenant, settings, site->files, err) != KILN_OK)
        return err->status == KILN_OUT_OF_MEMORY ? err->status
                                                 : (err->status = KILN_INVALID_REQUEST);
    return KILN_OK;
}

bool kiln_stored_tenant_load(struct kiln_stored_tenant *out, const char *id, const json_t *record,
                             const struct kiln_tenant_site *site, struct kiln_error *problem)
{
    *out = (struct kiln_stored_tenant){.tenant.account = kiln_tenant_record_account(record),
                                       .updated_ms = kiln_tenant_record_updated_ms(record)};
    struct kiln_tenant_config_tenant *tenant = &out->tenant;
    (void)snprintf(tenant->id, sizeof tenant->id, "%s", id);
    json_t *settings = kiln_tenant_record_settings(record);
    if (tenant->account == 0) {
        kiln_fail(problem, KILN_INTERNAL, "Its record is damaged, so it is not served.");
        return true;
    }
    if (!settings)
        return true;
    if (kiln_tenant_check_id(id, problem) != KILN_OK ||
        kiln_tenant_read_limits(settings, tenant, problem) != KILN_OK)
        return kiln_error_prefix(problem, "It is not served. ") != KILN_OUT_OF_MEMORY;

    if (kiln_tenant_check_names(settings, problem) != KILN_OK)
        kiln_error_prefix(problem, "This release ignores one of its settings. ");
    if (kiln_tenant_find_devices(tenant, site->inventory, problem) != KILN_OK) {
        tenant->dedicated.mask = 0;
        kiln_error_prefix(problem, "Its contexts are on this server's first device. ");
    }
    if (read_delivery(tenant, settings, site->files, problem) != KILN_OK)
        kiln_error_prefix(problem, "It has no sources or URLs on this server. ");
    kiln_tenant_record_read_keys(record, &out->keys);
    out->is_served = true;
    return !out->keys.failed && problem->status != KILN_OUT_OF_MEMORY;
}

void kiln_stored_tenant_destroy(struct kiln_stored_tenant *stored)
{
    kiln_delivery_release(&stored->tenant.delivery);
    json_decref(stored->tenant.profile);
    kiln_bytes_free(&stored->keys);
}
