/* Keeps dedicated tenants apart in a running server. It gives the pool the contexts that
 * tenants/dedications.h plans, and has a thread that reads and writes their records in the store.
 */
#ifndef KILN_SERVER_ASYNC_ISOLATION_H
#define KILN_SERVER_ASYNC_ISOLATION_H

#include "server/async/async.h"
#include "workers/control.h"

struct kiln_isolation;

/* Tries to read the store before it returns. Call it before any tenant can send a job, and before
 * any change of the pool. Destroy *out whatever the outcome, and before `async`. */
KILN_MUST_CHECK enum kiln_status kiln_isolation_create(struct kiln_async *async,
                                                       struct kiln_isolation **out,
                                                       struct kiln_error *err);

/* Call after kiln_async_stop. It answers the changes that wait, and refuses later ones. */
void kiln_isolation_stop(struct kiln_isolation *self);
void kiln_isolation_destroy(struct kiln_isolation **isolation);

/* Call before the config's keys take effect, so that no new tenant's first job is shared. */
KILN_MUST_CHECK enum kiln_status
kiln_isolation_set_tenants(struct kiln_isolation *self,
                           const struct kiln_tenant_config *tenant_config, struct kiln_error *err);

/* Whether the store's contexts have ever been read. */
bool kiln_isolation_has_read_store(struct kiln_isolation *self);

/* As kiln_pool_change, but creating or deleting a dedicated context is done only once the store has
 * it. `done` may then run on another thread, and may report KILN_STORE_UNAVAILABLE. */
KILN_MUST_CHECK enum kiln_status kiln_isolation_change(struct kiln_isolation *self,
                                                       const struct kiln_change *change,
                                                       struct kiln_error *err);

#endif
