/* A tenant as the store keeps it: one JSON object, whose members docs/contributing/store-formats.md
 * lists. A deleted tenant keeps a record without `settings`, which remembers its account. */
#ifndef KILN_SERVER_TENANTS_TENANT_RECORD_H
#define KILN_SERVER_TENANTS_TENANT_RECORD_H

#include "server/config/tenant_config.h"

enum kiln_edit_kind {
    KILN_CREATE_TENANT,
    KILN_CHANGE_TENANT,
    KILN_DELETE_TENANT,
    KILN_CREATE_KEY,
    KILN_DELETE_KEY,
};

struct kiln_tenant_edit {
    enum kiln_edit_kind kind;
    const char *id;
    json_t *body;              /* the request's object, or NULL */
    struct kiln_digest digest; /* of the key to create */
    const char *key_id;        /* of the key to delete */
};

/* Makes the edit in `record`, which is an empty object for an id that was never used. It leaves the
 * settings unchecked. After a failure the record may be half changed. */
KILN_MUST_CHECK enum kiln_status kiln_tenant_record_edit(json_t *record,
                                                         const struct kiln_tenant_edit *edit,
                                                         int64_t now_ms, struct kiln_error *err);

/* Each of these takes any JSON, or NULL. */

/* NULL if the tenant was deleted. */
json_t *kiln_tenant_record_settings(const json_t *record);
uint32_t kiln_tenant_record_account(const json_t *record);

/* It rises with each edit, so of two records with one id it tells the later. */
int64_t kiln_tenant_record_updated_ms(const json_t *record);

/* Appends a struct kiln_tenant_config_key, without its tenant, for each key. */
void kiln_tenant_record_read_keys(const json_t *record, struct kiln_bytes *out);

/* As the routes show them, oldest first; and as kiln_profile_create. NULL without memory. */
json_t *kiln_tenant_record_describe_keys(const json_t *record);
json_t *kiln_tenant_record_profile(const json_t *record, const char *problem);

/* `stored` is the key's object in a record, or NULL for a key of the config file. */
json_t *kiln_key_describe(const struct kiln_digest *digest, const json_t *stored);

enum kiln_status kiln_fail_no_tenant(struct kiln_error *err, const char *id);

#endif
