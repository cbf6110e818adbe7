/* Who may call the server: tenants and their keys, and how the config file states them. */
#ifndef KILN_SERVER_CONFIG_TENANT_CONFIG_H
#define KILN_SERVER_CONFIG_TENANT_CONFIG_H

#include "server/config/delivery.h"
#include "server/config/key.h"
#include "server/config/settings.h"
#include "workers/pool.h"

#define KILN_ADMIN_TENANT "admin"

/* A limit of 0 is no limit, beyond the server's own. */
struct kiln_quota {
    double weight;
    double rate_per_second;
    uint64_t burst;
    uint64_t max_queued;
    uint64_t max_requests; /* in flight, from the headers to the reply's last byte */
    uint64_t max_bytes_in_flight;
    uint64_t max_body_bytes;
    uint64_t max_pixels;
    uint64_t max_stored_bytes;
    uint64_t max_timeout_ms;
    bool leaves_room; /* max_requests is the default, which shrinks as the connections fill */
};

/* All zero for a tenant that shares. */
struct kiln_dedicated_config {
    char devices[256]; /* as for kiln_inventory_select */
    uint64_t mask;     /* of those, once they have been found */
    uint64_t workers;  /* contexts on each device */
};

struct kiln_tenant_config_tenant {
    char id[KILN_TENANT_ID_BYTES];
    uint32_t account; /* 0 in the config file; see tenants/account.h */
    struct kiln_quota quota;
    struct kiln_dedicated_config dedicated;
    struct kiln_delivery *delivery; /* or NULL */
    json_t *profile;                /* see profile.h; it never changes */
};

struct kiln_tenant_config_key {
    struct kiln_digest digest;
    size_t tenant;      /* an index into the tenant config's tenants */
    int64_t expires_ms; /* since 1970; 0 for never */
    bool is_admin;
};

/* It always has a tenant. "admin" runs the jobs of admin keys, and an open tenant config has only
 * "anonymous". */
struct kiln_tenant_config {
    struct kiln_tenant_config_tenant *tenants;
    size_t tenant_count;
    struct kiln_tenant_config_key *keys;
    size_t key_count;
    bool is_open; /* the file names no tenant and no admin key */
};

bool kiln_tenant_id_is_valid(const char *id);

/* The steps of reading one tenant's object, apart from its keys. Errors name the member at fault.
 */

/* Also refuses NULL, and the reserved ids. */
KILN_MUST_CHECK enum kiln_status kiln_tenant_check_id(const char *id, struct kiln_error *err);
KILN_MUST_CHECK enum kiln_status kiln_tenant_check_names(json_t *object, struct kiln_error *err);

/* With "dedicated". */
KILN_MUST_CHECK enum kiln_status kiln_tenant_read_limits(const json_t *object,
                                                         struct kiln_tenant_config_tenant *tenant,
                                                         struct kiln_error *err);
KILN_MUST_CHECK enum kiln_status kiln_tenant_read_delivery(const json_t *object,
                                                           struct kiln_tenant_config_tenant *tenant,
                                                           struct kiln_error *err);
KILN_MUST_CHECK enum kiln_status kiln_tenant_find_devices(struct kiln_tenant_config_tenant *tenant,
                                                          const struct kiln_inventory *inventory,
                                                          struct kiln_error *err);

/* `file` may be NULL. Errors name the key at fault. Destroy the tenant config whatever the outcome.
 */
KILN_MUST_CHECK enum kiln_status kiln_tenant_config_read(json_t *file,
                                                         struct kiln_tenant_config *tenant_config,
                                                         struct kiln_error *err);
void kiln_tenant_config_destroy(struct kiln_tenant_config *tenant_config);

/* For --images: the tenant of an open server gets that folder, without signatures. */
KILN_MUST_CHECK enum kiln_status
kiln_tenant_config_serve_folder(struct kiln_tenant_config *tenant_config, const char *folder,
                                struct kiln_error *err);

/* Fills in the mask of each dedicated tenant, or names the device that this machine lacks. */
KILN_MUST_CHECK enum kiln_status
kiln_tenant_config_find_devices(struct kiln_tenant_config *tenant_config,
                                const struct kiln_inventory *inventory, struct kiln_error *err);

/* Gives each limit that the file left out its default, from the settings that are in force. */
void kiln_tenant_config_complete(struct kiln_tenant_config *tenant_config,
                                 const struct kiln_settings *settings, uint64_t memory_bytes);

#endif
