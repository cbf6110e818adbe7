/* Keeps the tenants in force equal to the config file's and the store's. A thread reads the store's
 * changes twice a second, so no request has to. Any thread may call these. */
#ifndef KILN_SERVER_ASYNC_TENANT_SYNC_H
#define KILN_SERVER_ASYNC_TENANT_SYNC_H

#include "server/async/isolation.h"
#include "server/tenants/catalog.h"

struct kiln_tenant_sync;

/* `adopt` is called by one thread at a time. Destroy *out whatever the outcome, and before
 * `isolation`. */
KILN_MUST_CHECK enum kiln_status kiln_tenant_sync_create(struct kiln_async *async,
                                                         struct kiln_isolation *isolation,
                                                         kiln_adopter *adopt, void *user,
                                                         struct kiln_tenant_sync **out,
                                                         struct kiln_error *err);

/* As kiln_catalog_set_file, and puts the tenants in force. It does not wait for the store. */
KILN_MUST_CHECK enum kiln_status kiln_tenant_sync_set_file(struct kiln_tenant_sync *self,
                                                           struct kiln_tenant_config *file,
                                                           struct kiln_error *err);

/* After the first file: tries to read the store, and starts the thread. */
KILN_MUST_CHECK enum kiln_status kiln_tenant_sync_start(struct kiln_tenant_sync *self,
                                                        struct kiln_error *err);
void kiln_tenant_sync_stop(struct kiln_tenant_sync *self);
void kiln_tenant_sync_destroy(struct kiln_tenant_sync **sync);

/* These two wait for the caller's connection to the store. Their errors are fit for a client. */

/* Puts the store's latest changes in force. */
KILN_MUST_CHECK enum kiln_status kiln_tenant_sync_refresh(struct kiln_tenant_sync *self,
                                                          struct kiln_store *store,
                                                          struct kiln_error *err);

/* Makes the edit in the store, and puts it in force here. On success the caller releases the new
 * *record. That is NULL if another edit came first and nothing was done: call again. */
KILN_MUST_CHECK enum kiln_status kiln_tenant_sync_edit(struct kiln_tenant_sync *self,
                                                       struct kiln_store *store,
                                                       const struct kiln_tenant_edit *edit,
                                                       json_t **record, struct kiln_error *err);

/* As the catalog's. They wait while tenants are put in force, so they are not for HTTP threads. */
KILN_MUST_CHECK enum kiln_status kiln_tenant_sync_describe_keys(struct kiln_tenant_sync *self,
                                                                const char *id, json_t **out,
                                                                struct kiln_error *err);
uint32_t kiln_tenant_sync_last_account(struct kiln_tenant_sync *self, const char *id);

#endif
