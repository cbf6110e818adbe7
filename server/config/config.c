#include "server/config/config.h"

#include <errno.h>
#include <string.h>

#define MAX_FILE_BYTES (8 * KILN_MIB)

enum kiln_status kiln_secret_load(const char *path, struct kiln_bytes *out, struct kiln_error *err)
{
    /* One allocation, so that growing leaves no copy behind; untouched pages cost nothing. */
    uint8_t *room = kiln_bytes_reserve(out, MAX_FILE_BYTES + 1);
    if (!room)
        return kiln_fail_memory(err);
    FILE *file = fopen(path, "rbe");
    int cause = errno;
    bool failed = !file;
    if (file) {
        out->size = fread(room, 1, MAX_FILE_BYTES, file);
        room[out->size] = '\0';
        cause = out->size == MAX_FILE_BYTES ? EFBIG : errno;
        failed = ferror(file) || out->size == MAX_FILE_BYTES;
        (void)fclose(file);
    }
    if (failed)
        return kiln_fail(err, KILN_INVALID_REQUEST, "Cannot read %.200s: %s.", path,
                         strerror(cause));
    return KILN_OK;
}

void kiln_secret_free(struct kiln_bytes *secret)
{
    if (secret->data)
        explicit_bzero(secret->data, secret->size);
    kiln_bytes_free(secret);
}

static enum kiln_status load_file(const char *path, json_t **file, struct kiln_error *err)
{
    struct kiln_bytes text = {0};
    enum kiln_status status = kiln_secret_load(path, &text, err);
    if (status == KILN_OK)
        status = kiln_json_parse(kiln_bytes_span(&text), path, file, err);
    kiln_secret_free(&text);
    if (status == KILN_OK && !json_is_object(*file))
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "%.200s must hold a JSON object, such as {\"tenants\": []}.", path);
    return status;
}

static enum kiln_status load(const struct kiln_invocation *invocation,
                             struct kiln_settings *settings,
                             struct kiln_tenant_config *tenant_config, struct kiln_error *err)
{
    static const char *const tenant_keys[] = {"tenants", "admin_keys", NULL};
    if (tenant_config)
        *tenant_config = (struct kiln_tenant_config){0};

    /* A first pass without the file tells where the file is. */
    if (kiln_settings_read(invocation, NULL, tenant_keys, settings, err) != KILN_OK)
        return err->status;
    if (!settings->config[0])
        return tenant_config ? kiln_tenant_config_read(NULL, tenant_config, err) : KILN_OK;

    char path[sizeof settings->config];
    memcpy(path, settings->config, sizeof path);
    json_t *file = NULL;
    enum kiln_status status = load_file(path, &file, err);
    if (status == KILN_OK &&
        (kiln_settings_read(invocation, file, tenant_keys, settings, err) != KILN_OK ||
         (tenant_config && kiln_tenant_config_read(file, tenant_config, err) != KILN_OK)))
        status = kiln_fail(err, err->status, "%.120s: %s", path, err->detail);
    json_decref(file);
    return status;
}

enum kiln_status kiln_config_load(const struct kiln_invocation *invocation,
                                  struct kiln_settings *settings,
                                  struct kiln_tenant_config *tenant_config, struct kiln_error *err)
{
    enum kiln_status status = load(invocation, settings, tenant_config, err);
    if (status == KILN_OK && tenant_config && settings->images[0])
        return kiln_tenant_config_serve_folder(tenant_config, settings->images, err);
    return status;
}
