/* What a tenant's record means on this machine, which may lack its files or devices. */
#ifndef KILN_SERVER_TENANTS_STORED_TENANT_H
#define KILN_SERVER_TENANTS_STORED_TENANT_H

#include "server/tenants/tenant_record.h"

struct kiln_tenant_site {
    const char *files; /* --tenant-files: the only folder that settings may name paths in, or "" */
    const struct kiln_inventory *inventory;
};

struct kiln_stored_tenant {
    struct kiln_tenant_config_tenant tenant;
    struct kiln_bytes keys; /* each a struct kiln_tenant_config_key */
    int64_t updated_ms;
    bool is_served; /* false once it is deleted, or if its record cannot be understood */
};

/* For settings that an admin has just sent, all of which must work here. The caller releases the
 * tenant's delivery whatever the outcome. */
KILN_MUST_CHECK enum kiln_status kiln_stored_tenant_check(struct kiln_tenant_config_tenant *tenant,
                                                          json_t *settings,
                                                          const struct kiln_tenant_site *site,
                                                          struct kiln_error *err);

/* For a record from the store, which another machine or release may have accepted. It does without
 * what does not work here, and names that in *problem. False without memory. It leaves the profile
 * to the caller, who destroys *out whatever the outcome. */
KILN_MUST_CHECK bool kiln_stored_tenant_load(struct kiln_stored_tenant *out, const char *id,
                                             const json_t *record,
                                             const struct kiln_tenant_site *site,
                                             struct kiln_error *problem);
void kiln_stored_tenant_destroy(struct kiln_stored_tenant *stored);

#endif
