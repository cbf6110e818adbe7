/* Adds this server's usage, and its keys' last uses, to the store every two seconds.
 *
 * A batch is sent unchanged until the store confirms it, and the store ignores one that it has had,
 * so a lost reply counts nothing twice. While the store is down, the usage waits in memory. */
#ifndef KILN_SERVER_ASYNC_LEDGER_H
#define KILN_SERVER_ASYNC_LEDGER_H

#include "server/async/async.h"

/* Sets `async->ledger`, and starts its thread. Destroy it whatever the outcome, once nothing can
 * add usage: it then saves the rest, or logs what it could not. */
KILN_MUST_CHECK enum kiln_status kiln_ledger_create(struct kiln_async *async,
                                                    struct kiln_error *err);
void kiln_ledger_destroy(struct kiln_ledger **ledger);

/* Any thread may call these. */

/* Gathers what the tenants have used, without waiting for the store. Call it before tenants are
 * replaced, which drops the keys' last uses and the worker time of removed tenants. */
void kiln_ledger_collect(struct kiln_ledger *self);

/* Collects, and saves it all through the caller's connection. False if some is left unsaved. */
bool kiln_ledger_save(struct kiln_ledger *self, struct kiln_store *store);

#endif
