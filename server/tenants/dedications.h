/* Which tenants run apart from the others, and on which contexts. That follows from their
 * settings, and from the store's records of the contexts that were dedicated through the API.
 *
 * This is only the reasoning: it calls neither store nor pool, and its caller locks. */
#ifndef KILN_SERVER_TENANTS_DEDICATIONS_H
#define KILN_SERVER_TENANTS_DEDICATIONS_H

#include "server/async/store/store.h"
#include "server/config/tenant_config.h"
#include "workers/control.h"

/* While the store is unread, up to this many tenants each get contexts of their own. More hosts
 * than that could use up a GPU's memory, so more tenants share, as they would without the store. */
#define KILN_MAX_TENANTS_KEPT_APART 8

/* A deleted context leaves a tombstone, a record without devices, for this long. So a replica can
 * tell a deletion from a store that has lost its data. */
#define KILN_TOMBSTONE_NS (3600 * KILN_NS_PER_SECOND)

enum kiln_dedication_source {
    KILN_DEDICATED_NOWHERE,
    KILN_DEDICATED_IN_CONFIG,
    KILN_DEDICATED_IN_STORE,
    KILN_DEDICATED_AS_PRECAUTION, /* the store has not been read yet */
};

/* What the store must be told: arrays of struct kiln_stored_context. Starts zeroed. */
struct kiln_dedication_writes {
    struct kiln_bytes to_put;
    struct kiln_bytes to_remove;
};

struct kiln_dedications;

/* `shared` has the devices of each shared context, and is not empty. The inventory must outlive the
 * result, which is NULL without memory. */
struct kiln_dedications *kiln_dedications_create(const struct kiln_inventory *inventory,
                                                 const uint64_t *shared, size_t shared_count);
void kiln_dedications_destroy(struct kiln_dedications **dedications);

/* A tenant whose devices were not found gets the first shared ones. Without memory it returns
 * false, and changes nothing. */
KILN_MUST_CHECK bool kiln_dedications_set_tenants(struct kiln_dedications *self,
                                                  const struct kiln_tenant_config *tenant_config);

/* Takes all the store's records. A record that the store has lost stays in force, and is among the
 * writes. Fails like kiln_dedications_set_tenants. */
KILN_MUST_CHECK bool kiln_dedications_merge(struct kiln_dedications *self, struct kiln_span listed,
                                            uint64_t now_ns, struct kiln_dedication_writes *writes);

/* Takes one record or tombstone that was just written to the store. Fails likewise. */
KILN_MUST_CHECK bool kiln_dedications_put(struct kiln_dedications *self,
                                          const struct kiln_stored_context *context,
                                          uint64_t now_ns);

/* Drops the records that were read so far, as they have turned out to be another server's. */
void kiln_dedications_forget(struct kiln_dedications *self);

bool kiln_dedications_have_read_store(const struct kiln_dedications *self);

/* Whether it is still unknown who is dedicated, and there are tenants to keep apart. */
bool kiln_dedications_are_unknown(const struct kiln_dedications *self);

/* Whether it is, and they are few enough that the plan gives each contexts of its own. */
bool kiln_dedications_keep_all_apart(const struct kiln_dedications *self);

/* Appends each struct kiln_dedicated_context that the pool should have. Returns whether some tenant
 * other than the admin needs the shared contexts. */
bool kiln_dedications_plan(const struct kiln_dedications *self, struct kiln_bytes *out);

/* For KILN_DEDICATED_IN_STORE, it also fills in the record. */
enum kiln_dedication_source kiln_dedications_find(const struct kiln_dedications *self,
                                                  const char *id,
                                                  struct kiln_stored_context *record);

/* A dedicated context's id is the same on every replica, so it cannot come from a counter. */
void kiln_dedicated_id_generate(char id[KILN_CONTEXT_ID_BYTES]);
bool kiln_context_id_is_dedicated(const char *id);

#endif
