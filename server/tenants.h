/* The tenants of a running server: their keys, their quotas and what they have used. Any thread may
 * call these. */
#ifndef KILN_SERVER_TENANTS_H
#define KILN_SERVER_TENANTS_H

#include "api/request.h"
#include "server/config/roster.h"

struct kiln_tenants;

/* Lives as long as the registry, even if a reload drops it, so a request needs no reference. */
struct kiln_tenant;

struct kiln_caller {
    struct kiln_tenant *tenant; /* NULL for a missing or unknown key */
    struct kiln_quota quota;    /* as it was when the request began */
    bool is_admin;
    bool is_anonymous; /* the server is open */
};

/* Of the job routes, since the server began. */
struct kiln_usage {
    uint64_t in_flight;
    uint64_t requests;
    uint64_t succeeded;
    uint64_t refused; /* with 429 or 503 */
    uint64_t bytes_in;
    uint64_t bytes_out;
};

/* NULL without memory. It has no tenant until the first kiln_tenants_replace. */
struct kiln_tenants *kiln_tenants_create(void);
void kiln_tenants_destroy(struct kiln_tenants **tenants);

/* All or nothing. A tenant that stays keeps its usage. One thread at a time may call this. */
KILN_MUST_CHECK enum kiln_status kiln_tenants_replace(struct kiln_tenants *tenants,
                                                      const struct kiln_roster *roster,
                                                      struct kiln_error *err);

/* The time taken does not depend on which key matches, or how nearly. `key` may be NULL. */
struct kiln_caller kiln_tenants_identify(struct kiln_tenants *tenants, const char *key,
                                         size_t length);

/* Its tenant is NULL unless the id is configured. */
struct kiln_caller kiln_tenants_find(struct kiln_tenants *tenants, const char *id);

/* The caller's limits: as the pool takes them, and as a call with nothing else filled in. */
struct kiln_share kiln_caller_share(const struct kiln_caller *caller);
struct kiln_job_call kiln_caller_terms(const struct kiln_caller *caller,
                                       const struct kiln_settings *settings);

bool kiln_tenants_contain(struct kiln_tenants *tenants, const char *id);

/* Calls `visit` for each configured tenant. It may use the kiln_tenant functions only. */
void kiln_tenants_each(struct kiln_tenants *tenants, void (*visit)(void *, struct kiln_tenant *),
                       void *user);

const char *kiln_tenant_id(const struct kiln_tenant *tenant);
struct kiln_quota kiln_tenant_quota(struct kiln_tenant *tenant);
struct kiln_usage kiln_tenant_usage(struct kiln_tenant *tenant);

/* Starts a request: KILN_QUEUE_FULL with too many in flight, or KILN_RATE_LIMITED with the wait in
 * *retry_after_s. Whatever the outcome, call kiln_tenant_leave once. */
KILN_MUST_CHECK enum kiln_status kiln_tenant_enter(struct kiln_tenant *tenant, uint64_t now_ns,
                                                   uint32_t *retry_after_s, struct kiln_error *err);

/* For a bucket that replicas share: the tokens taken here since the last call, and then the shared
 * bucket's level, with those counted. */
uint64_t kiln_tenant_hand_in_tokens(struct kiln_tenant *tenant);
void kiln_tenant_adopt_bucket(struct kiln_tenant *tenant, double tokens_spent, uint64_t now_ns);

/* Ends a request, and adds it to the usage; only the last four of its fields are read. */
void kiln_tenant_leave(struct kiln_tenant *tenant, struct kiln_usage request);

#endif
