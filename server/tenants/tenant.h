/* One tenant's quota, its rate's bucket and what it has used. Any thread may call these. */
#ifndef KILN_SERVER_TENANTS_TENANT_H
#define KILN_SERVER_TENANTS_TENANT_H

#include "server/config/tenant_config.h"
#include "server/tenants/account.h"
#include "server/tenants/failures.h"

struct kiln_tenant;

/* Of the job routes, since the server began. */
struct kiln_usage {
    uint64_t in_flight; /* with the requests about stored jobs */
    uint64_t requests;
    uint64_t succeeded;
    uint64_t failed;
    uint64_t refused; /* with 429 or 503 */
    uint64_t bytes_in;
    uint64_t bytes_out;
};

/* The tenants that have something to collect, so that idle ones cost nothing. Starts zeroed. */
struct kiln_active_tenants {
    struct kiln_tenant *_Atomic first;         /* have taken rate tokens */
    struct kiln_tenant *_Atomic first_unsaved; /* have usage that the store lacks */
};

/* NULL without memory. It counts as removed until it is added. It lists itself in `active` whenever
 * it has something to collect. */
struct kiln_tenant *kiln_tenant_create(const char *id, uint32_t account,
                                       struct kiln_active_tenants *active);
void kiln_tenant_destroy(struct kiln_tenant **tenant);

/* Copies the quota, and takes its own references to the delivery and the profile. */
void kiln_tenant_configure(struct kiln_tenant *tenant,
                           const struct kiln_tenant_config_tenant *config);

/* The caller releases it, and must not change it. NULL if the tenant has none. */
struct kiln_delivery *kiln_tenant_delivery(struct kiln_tenant *tenant);

/* False if the tenant was removed. The caller releases *out, which is NULL without memory. */
bool kiln_tenant_copy_profile(struct kiln_tenant *tenant, json_t **out);

/* A removed tenant stays, for the requests that it has in flight. It can be added again, without
 * its usage, and kiln_tenant_add then returns true. */
void kiln_tenant_remove(struct kiln_tenant *tenant);
bool kiln_tenant_add(struct kiln_tenant *tenant);
bool kiln_tenant_is_removed(const struct kiln_tenant *tenant);

/* Its id, or NULL once it is removed, so that a late request does not bring its metrics back. */
const char *kiln_tenant_metric_label(const struct kiln_tenant *tenant);

const char *kiln_tenant_id(const struct kiln_tenant *tenant);
uint32_t kiln_tenant_account(const struct kiln_tenant *tenant);
const char *kiln_tenant_account_name(const struct kiln_tenant *tenant);
struct kiln_quota kiln_tenant_quota(struct kiln_tenant *tenant);
struct kiln_usage kiln_tenant_usage(struct kiln_tenant *tenant);

/* Starts a request: KILN_QUEUE_FULL with too many in flight, or KILN_RATE_LIMITED with the wait in
 * *retry_after_s. Whatever the outcome, call kiln_tenant_leave once. */
KILN_MUST_CHECK enum kiln_status kiln_tenant_enter(struct kiln_tenant *tenant, uint64_t now_ns,
                                                   uint32_t *retry_after_s, struct kiln_error *err);

/* After that, for a batch: takes a token for each image but the first. One that is larger than the
 * burst needs a full bucket, and leaves a debt. A refusal gives the first token back. */
KILN_MUST_CHECK enum kiln_status kiln_tenant_enter_batch(struct kiln_tenant *tenant,
                                                         uint32_t images, uint64_t now_ns,
                                                         uint32_t *retry_after_s,
                                                         struct kiln_error *err);

/* Starts a request that is no job, such as a poll: it counts only as in flight. */
KILN_MUST_CHECK enum kiln_status kiln_tenant_enter_unmetered(struct kiln_tenant *tenant,
                                                             struct kiln_error *err);

/* For buckets that replicas share. Empties the list, and calls `visit` with each of its tenants and
 * the tokens that it took. */
void kiln_active_tenants_collect(struct kiln_active_tenants *active,
                                 void (*visit)(void *user, struct kiln_tenant *, uint64_t tokens),
                                 void *user);

/* Takes on the shared bucket's level, which counts all the tokens collected so far. */
void kiln_tenant_adopt_bucket(struct kiln_tenant *tenant, double tokens_spent, uint64_t now_ns);

void kiln_tenant_leave(struct kiln_tenant *tenant);

/* Adds all but `in_flight` and `requests`, which kiln_tenant_enter counts. `day` is kiln_today's.
 */
void kiln_tenant_add_usage(struct kiln_tenant *tenant, struct kiln_usage more, int64_t day);
void kiln_tenant_add_worker_time(struct kiln_tenant *tenant, uint64_t ns, int64_t day);

/* Appends what those two have added since the last call, as a struct kiln_usage_day for each tenant
 * and day. */
void kiln_active_tenants_collect_usage(struct kiln_active_tenants *active, struct kiln_bytes *out);

void kiln_tenant_add_failure(struct kiln_tenant *tenant, const struct kiln_failure *failure);

/* Copies its latest failures, oldest first, and returns how many there are. */
size_t kiln_tenant_failures(struct kiln_tenant *tenant, struct kiln_failure out[KILN_MAX_FAILURES]);

#endif
