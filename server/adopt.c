#include "server/adopt.h"

#include "core/base/machine.h"
#include "server/async/isolation.h"
#include "server/async/ledger.h"
#include "server/sources/sources.h"

static void on_removed(void *user, struct kiln_tenant *tenant)
{
    struct kiln_server *server = user;
    const char *id = kiln_tenant_id(tenant);
    kiln_pool_remove_tenant(server->pool, id);
    kiln_sources_forget_tenant(server->sources, tenant);
    kiln_metrics_forget_tenant(server->metrics, id);
    if (kiln_tenant_account(tenant) == 0)
        kiln_log(
            server->log, KILN_LOG_INFO, "tenant_removed",
            "The tenant '%s' was removed. The store keeps its jobs and dedications, in case it "
            "comes back. Before its id goes to someone else, call DELETE /v1/tenants/%s/jobs.",
            id, id);
}

static void on_added(void *user, struct kiln_tenant *tenant, bool is_back)
{
    struct kiln_server *server = user;
    const char *id = kiln_tenant_id(tenant);
    kiln_pool_revive_tenant(server->pool, id);
    if (is_back && kiln_tenant_account(tenant) == 0)
        kiln_log(
            server->log, KILN_LOG_WARNING, "tenant_returned",
            "The tenant '%s' is back, with any stored jobs that it left. If the id is now someone "
            "else's, call DELETE /v1/tenants/%s/jobs before you hand out its key.",
            id, id);
}

static enum kiln_status isolate(void *user, const struct kiln_tenant_config *tenant_config,
                                struct kiln_error *err)
{
    struct kiln_server *server = user;
    return kiln_isolation_set_tenants(server->isolation, tenant_config, err);
}

enum kiln_status kiln_adopt_tenants(void *user, struct kiln_tenant_config *tenant_config,
                                    struct kiln_error *err)
{
    struct kiln_server *server = user;
    kiln_ledger_collect(server->async->ledger);
    kiln_tenant_config_complete(tenant_config, &server->settings, kiln_usable_memory_bytes());
    const struct kiln_tenant_hooks hooks = {
        .removed = on_removed, .added = on_added, .prepare = isolate, .user = server};
    return kiln_tenants_replace(server->tenants, tenant_config, &hooks, err);
}
