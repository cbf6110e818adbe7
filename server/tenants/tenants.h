/* The tenants of a running server, found by key or id. A tenant lives as long as this registry,
 * even if it is removed, so a request needs no reference. Any thread may call these. */
#ifndef KILN_SERVER_TENANTS_TENANTS_H
#define KILN_SERVER_TENANTS_TENANTS_H

#include "api/request.h"
#include "server/tenants/tenant.h"

struct kiln_tenants;

struct kiln_caller {
    struct kiln_tenant *tenant; /* NULL for a missing or unknown key */
    struct kiln_quota quota;    /* as it was when the request began */
    struct kiln_key_id key_id;  /* empty unless it sent a known key, even an expired one */
    bool has_expired_key;
    bool is_admin;
    bool is_anonymous; /* the server is open */
};

/* NULL without memory. It has no tenant until the first kiln_tenants_replace. */
struct kiln_tenants *kiln_tenants_create(void);
void kiln_tenants_destroy(struct kiln_tenants **tenants);

/* Called while tenants are replaced, before the new keys work; `prepare` comes last. */
struct kiln_tenant_hooks {
    void (*removed)(void *user, struct kiln_tenant *tenant);

    /* After all removals. `is_back` says that this very account was removed before. */
    void (*added)(void *user, struct kiln_tenant *tenant, bool is_back);

    /* A failure keeps the old keys of the tenants that stay. */
    enum kiln_status (*prepare)(void *user, const struct kiln_tenant_config *tenant_config,
                                struct kiln_error *err);
    void *user;
};

/* A tenant that stays keeps its usage. A host or key that two tenants have is the first one's. It
 * fails only for lack of memory, and no new key then works. `hooks` may be NULL. One thread at a
 * time may call this. */
KILN_MUST_CHECK enum kiln_status
kiln_tenants_replace(struct kiln_tenants *tenants, const struct kiln_tenant_config *tenant_config,
                     const struct kiln_tenant_hooks *hooks, struct kiln_error *err);

/* Notes the key's use. Only hashes are compared, so the time taken does not tell how nearly a key
 * matches. `key` may be NULL. */
struct kiln_caller kiln_tenants_identify(struct kiln_tenants *tenants, const char *key,
                                         size_t length);

/* Its tenant is NULL unless the id is configured. */
struct kiln_caller kiln_tenants_find(struct kiln_tenants *tenants, const char *id);

/* Likewise for the name of an account, as the store has it. */
struct kiln_caller kiln_tenants_find_account(struct kiln_tenants *tenants, const char *name);

/* Likewise for the tenant whose `hosts` has this Host header, which may be NULL. */
struct kiln_caller kiln_tenants_find_by_host(struct kiln_tenants *tenants, const char *host);

struct kiln_active_tenants *kiln_tenants_active(struct kiln_tenants *tenants);

/* Appends a struct kiln_key_use for each key that was used since the last call. */
void kiln_tenants_collect_key_uses(struct kiln_tenants *tenants, struct kiln_bytes *out);

/* A server without keys may share a store with servers that have tenants. Everyone is its admin, so
 * what the store has under any id but the caller's own is out of bounds. */
bool kiln_caller_is_barred_from(const struct kiln_caller *caller, const char *id);

/* The caller's limits: as the pool takes them, and as a call with nothing else filled in. */
struct kiln_tenant_limits kiln_caller_tenant_limits(const struct kiln_caller *caller);
struct kiln_job_call kiln_caller_terms(const struct kiln_caller *caller,
                                       const struct kiln_settings *settings);

/* Appends a pointer to each tenant that is in force. */
void kiln_tenants_list(struct kiln_tenants *tenants, struct kiln_bytes *out);

#endif
