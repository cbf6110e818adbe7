/* Removes what deleted tenants leave in the store: their contexts, and jobs that a replica took
 * before it heard of the deletion. Every replica does so, as the one that deleted may have died. */
#ifndef KILN_SERVER_ASYNC_CLEANUP_H
#define KILN_SERVER_ASYNC_CLEANUP_H

#include "server/async/async.h"
#include "server/tenants/account.h"

struct kiln_cleanup;

/* NULL without memory. */
struct kiln_cleanup *kiln_cleanup_create(struct kiln_async *async);
void kiln_cleanup_destroy(struct kiln_cleanup **cleanup);

/* Any thread may call this. Without memory the jobs are left to expire. */
void kiln_cleanup_add(struct kiln_cleanup *self, const struct kiln_account_name *account);

/* For one thread. Does a small part of the work, and returns whether to call again at once. */
bool kiln_cleanup_step(struct kiln_cleanup *self, struct kiln_store *store);

#endif
