/* All the tenants that a server knows: those of its config file, and the store's records. Where
 * both have an id, a host or a key, the file wins. A server without keys has no stored tenants.
 *
 * It calls neither the store nor the pool. It has no lock, so its caller must hold one. */
#ifndef KILN_SERVER_TENANTS_CATALOG_H
#define KILN_SERVER_TENANTS_CATALOG_H

#include "server/telemetry/log.h"
#include "server/tenants/account.h"
#include "server/tenants/tenant_record.h"

struct kiln_catalog;

/* The arguments must outlive the result, which is NULL without memory. */
struct kiln_catalog *kiln_catalog_create(const struct kiln_settings *settings,
                                         const struct kiln_inventory *inventory,
                                         struct kiln_log *log);
void kiln_catalog_destroy(struct kiln_catalog **catalog);

/* Comes before the calls below. It exchanges *file for the config that it had, and reads the files
 * that stored tenants name again. A fault in *file changes nothing. */
KILN_MUST_CHECK enum kiln_status kiln_catalog_set_file(struct kiln_catalog *self,
                                                       struct kiln_tenant_config *file,
                                                       struct kiln_error *err);

/* Takes a record that was read from the store. If the catalog has a later one, it keeps that, and
 * marks it as unsaved. If the record shows that a tenant was recently deleted, *ended names its
 * account. False without memory. */
KILN_MUST_CHECK bool kiln_catalog_take(struct kiln_catalog *self, const char *id, const char *text,
                                       struct kiln_account_name *ended);

/* For a store that has lost data: counts every record as unsaved, until it is taken again. */
void kiln_catalog_doubt_store(struct kiln_catalog *self);
size_t kiln_catalog_saved_count(const struct kiln_catalog *self);

/* Finds the next unsaved record from *place, which starts as 0. Both texts last until the next
 * kiln_catalog_take. */
bool kiln_catalog_next_unsaved(const struct kiln_catalog *self, size_t *place, const char **id,
                               const char **text);

/* Calls `adopt` with the tenants to put in force, unless they are as at its last success. */
typedef enum kiln_status kiln_adopter(void *user, struct kiln_tenant_config *tenant_config,
                                      struct kiln_error *err);
KILN_MUST_CHECK enum kiln_status kiln_catalog_publish(struct kiln_catalog *self,
                                                      kiln_adopter *adopt, void *user,
                                                      struct kiln_error *err);

/* Checks the edit, and gives the record that results, which the caller releases whatever the
 * outcome. The catalog itself changes only once that comes back from the store. */
KILN_MUST_CHECK enum kiln_status kiln_catalog_edit(const struct kiln_catalog *self,
                                                   const struct kiln_tenant_edit *edit,
                                                   json_t **record, struct kiln_error *err);

/* The caller releases the list. KILN_NOT_FOUND if there is no such tenant. */
KILN_MUST_CHECK enum kiln_status kiln_catalog_describe_keys(const struct kiln_catalog *self,
                                                            const char *id, json_t **out,
                                                            struct kiln_error *err);

/* The highest account that the id has had, or 0. */
uint32_t kiln_catalog_last_account(const struct kiln_catalog *self, const char *id);

bool kiln_catalog_is_open(const struct kiln_catalog *self);
bool kiln_catalog_file_has_only_admin(const struct kiln_catalog *self);

#endif
