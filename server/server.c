#include "server/server.h"

#include "api/openapi/document.h"
#include "core/base/system.h"
#include "server/adopt.h"
#include "server/async/tenant_sync.h"
#include "server/config/config.h"
#include "server/http/front.h"
#include "server/preflight.h"
#include "server/process/fallback.h"
#include "server/process/notify.h"
#include "server/routes/router.h"
#include "server/sandbox.h"
#include "server/sources/sources.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    TICK_MS = 5,
    FLUSH_MS = 500,          /* for the refusals that follow the grace period to go out */
    OTHER_DESCRIPTORS = 256, /* hosts, shared memory, threads' wake-ups */
    MAX_PREPARED_DESCRIPTORS = 65536,
    DESCRIPTORS_PER_TRANSFER = 3, /* IPv4 and IPv6 may be tried at once, and others lie idle */
    MIN_TRANSFERS = 32,
};

/* What only the main thread sees. */
struct process {
    struct kiln_server server;
    const struct kiln_invocation *invocation;
    struct kiln_settings as_loaded;
    struct kiln_listener listener;
    struct kiln_front *front;
    struct kiln_fallback fallback;
    sigset_t signals;
    bool has_keys;
};

static void log_for_pool(void *log, enum kiln_log_level level, const char *event,
                         const char *message)
{
    kiln_log(log, level, event, "%s", message);
}

static const char *devices_setting(const struct kiln_server *server)
{
    return server->settings.devices[0] ? server->settings.devices : "auto";
}

static enum kiln_status create_pool(struct kiln_server *server, struct kiln_error *err)
{
    const struct kiln_settings *settings = &server->settings;
    kiln_sandbox_options_fill(settings, &server->sandbox);
    kiln_sandbox_log_gaps(settings, server->log);
    struct kiln_pool_options options = {
        .devices = devices_setting(server),
        .workers = (uint32_t)settings->workers,
        .streams = (uint32_t)settings->streams,
        .no_spare_slots = !settings->spare_slots,
        .max_queued = (uint32_t)settings->max_queued,
        .max_queued_bytes = settings->max_queued_bytes,
        .max_decoded_bytes = settings->max_decoded_bytes,
        .hang_timeout_ms = (uint32_t)settings->hang_timeout_ms,
        .recycle_after_jobs = settings->recycle_after_jobs,
        .recycle_after_seconds = (uint32_t)settings->recycle_after_seconds,
        .sandbox = &server->sandbox,
        .log = log_for_pool,
        .log_user = server->log,
    };
    return kiln_pool_create(&options, &server->pool, err);
}

static enum kiln_status open_store(struct kiln_server *server, const char *address,
                                   struct kiln_error *err)
{
    if (kiln_replica_name(server->settings.replica, address, server->replica, err) != KILN_OK)
        return err->status;
    struct kiln_async_options options = {.settings = &server->settings,
                                         .log = server->log,
                                         .tenants = server->tenants,
                                         .metrics = server->metrics,
                                         .pool = server->pool,
                                         .replica = server->replica,
                                         .in_flight = &server->accepted_requests};
    if (kiln_async_create(&options, &server->async, err) != KILN_OK)
        return err->status;
    if (kiln_isolation_create(server->async, &server->isolation, err) != KILN_OK)
        return err->status;
    return kiln_tenant_sync_create(server->async, server->isolation, kiln_adopt_tenants, server,
                                   &server->tenant_sync, err);
}

/* Connections must never use up the descriptors that replacing a host needs. */
static void fit_descriptor_limit(struct kiln_server *server)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    struct rlimit raised = {.rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max};
    uint64_t descriptors = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? limit.rlim_max : limit.rlim_cur;
    uint64_t reserved = OTHER_DESCRIPTORS + KILN_SPARE_CONNECTIONS;
    uint64_t room = descriptors > reserved ? descriptors - reserved : 1;
    if (server->settings.max_connections > room) {
        server->settings.max_connections = room;
        kiln_log(server->log, KILN_LOG_WARNING, "limit_lowered",
                 "max_connections is %" PRIu64 ", as the process may open only %" PRIu64 " files.",
                 room, descriptors);
    }
}

/* As many as there may be connections, if the descriptors that those leave allow it. */
static uint64_t max_transfers(const struct kiln_settings *settings)
{
    struct rlimit limit = {0};
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    uint64_t taken = settings->max_connections + OTHER_DESCRIPTORS + KILN_SPARE_CONNECTIONS;
    uint64_t room = (KILN_MAX(limit.rlim_cur, taken) - taken) / DESCRIPTORS_PER_TRANSFER;
    return KILN_MAX(KILN_MIN(room, settings->max_connections), MIN_TRANSFERS);
}

/* Linux doubles a process's table of descriptors on demand, and each time stalls every thread that
 * opens one for 10 ms or more. Better now than in the first rush of connections. */
static void grow_descriptor_table(uint64_t connections)
{
    int highest = (int)KILN_MIN(connections, MAX_PREPARED_DESCRIPTORS);
    int copy = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, highest + OTHER_DESCRIPTORS);
    kiln_fd_close(&copy);
}

/* It may leave the previous config in *tenant_config, for the caller to destroy. */
static enum kiln_status adopt(struct process *process, struct kiln_tenant_config *tenant_config,
                              struct kiln_error *err)
{
    if (tenant_config->is_open && process->has_keys)
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "The file has no keys, and only a restart can open the server.");
    bool has_keys = !tenant_config->is_open;
    enum kiln_status status =
        kiln_tenant_sync_set_file(process->server.tenant_sync, tenant_config, err);
    if (status == KILN_OK)
        process->has_keys = has_keys;
    return status;
}

static enum kiln_status configure(struct process *process, struct kiln_tenant_config *tenant_config,
                                  struct kiln_error *err)
{
    struct kiln_server *server = &process->server;
    if (kiln_config_load(process->invocation, &process->as_loaded, tenant_config, err) != KILN_OK ||
        kiln_preflight(&process->as_loaded, tenant_config, &process->listener, err) != KILN_OK)
        return err->status;
    server->settings = process->as_loaded;
    fit_descriptor_limit(server);
    grow_descriptor_table(server->settings.max_connections);
    return KILN_OK;
}

static enum kiln_status start_front(struct process *process, struct kiln_error *err)
{
    struct kiln_server *server = &process->server;
    if (kiln_connections_create(&server->settings, &server->connections, err) != KILN_OK)
        return err->status;
    struct kiln_front_options options = {
        .settings = &server->settings,
        .connections = server->connections,
        .listen_fd = process->listener.fd,
        .handler = &kiln_router,
        .application = server,
    };
    return kiln_front_start(&options, &process->front, err);
}

/* No job, direct or stored, can start before the tenants' dedicated contexts are planned. */
static enum kiln_status start(struct process *process, struct kiln_tenant_config *tenant_config,
                              struct kiln_error *err)
{
    struct kiln_server *server = &process->server;
    const struct kiln_settings *settings = &server->settings;
    server->log = kiln_log_create(STDERR_FILENO);
    server->tenants = kiln_tenants_create();
    server->metrics = kiln_metrics_create();
    if (!server->log || !server->tenants || !server->metrics)
        return kiln_fail_memory(err);
    if (configure(process, tenant_config, err) != KILN_OK)
        return err->status;
    kiln_json_dump(&server->openapi, kiln_openapi_document((uint32_t)settings->timeout_ms));
    if (server->openapi.failed)
        return kiln_fail_memory(err);

    if (kiln_listener_open(&process->listener, err) != KILN_OK ||
        create_pool(server, err) != KILN_OK ||
        kiln_sources_create(server->pool, max_transfers(settings), &server->sources, err) !=
            KILN_OK ||
        open_store(server, process->listener.name, err) != KILN_OK ||
        adopt(process, tenant_config, err) != KILN_OK ||
        kiln_tenant_sync_start(server->tenant_sync, err) != KILN_OK ||
        kiln_async_start(server->async, err) != KILN_OK || start_front(process, err) != KILN_OK)
        return err->status;
    kiln_log(server->log, KILN_LOG_INFO, "listening", "Kiln %s is listening on %s://%s %s",
             KILN_VERSION, settings->tls_cert[0] ? "https" : "http", process->listener.name,
             process->has_keys ? "with keys" : "without keys");
    return KILN_OK;
}

static void reload(struct process *process)
{
    struct kiln_server *server = &process->server;
    struct kiln_settings settings;
    struct kiln_tenant_config tenant_config;
    struct kiln_error err;
    enum kiln_status status =
        kiln_config_load(process->invocation, &settings, &tenant_config, &err);
    size_t tenant_count = tenant_config.tenant_count;
    size_t key_count = tenant_config.key_count;
    if (status == KILN_OK && adopt(process, &tenant_config, &err) == KILN_OK) {
        server->reloads++;
        /* Both were cleared before they were filled, padding included. */
        // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison)
        bool differs = memcmp(&settings, &process->as_loaded, sizeof settings) != 0;
        kiln_log(server->log, KILN_LOG_INFO, "reloaded", "Loaded %zu tenants with %zu keys.%s",
                 tenant_count, key_count,
                 differs ? " Other settings have changed too, and need a restart." : "");
    } else {
        server->failed_reloads++;
        kiln_log(server->log, KILN_LOG_ERROR, "reload_failed", "%s The old tenants stay.",
                 err.detail);
    }
    kiln_tenant_config_destroy(&tenant_config);
}

/* Waits for a signal, for a tick or for ever, and returns whether it says to stop. */
static bool told_to_stop(struct process *process, bool for_ever)
{
    const struct timespec tick = kiln_timespec(TICK_MS * KILN_NS_PER_MS);
    int number = for_ever ? sigwaitinfo(&process->signals, NULL)
                          : sigtimedwait(&process->signals, NULL, &tick);
    if (number == SIGHUP)
        reload(process);
    return number == SIGTERM || number == SIGINT;
}

static void run(struct process *process)
{
    struct kiln_server *server = &process->server;
    kiln_fallback_start(&process->fallback, server->pool, server->log, devices_setting(server));
    while (!kiln_pool_ready(server->pool)) {
        kiln_fallback_review(&process->fallback);
        if (told_to_stop(process, false))
            return;
    }
    kiln_log(server->log, KILN_LOG_INFO, "ready", "Ready for jobs.");
    kiln_notify_manager(server->log, "READY=1");
    while (!told_to_stop(process, !kiln_fallback_review(&process->fallback)))
        continue;
}

/* Returns false if a second signal cut the wait short. */
static bool wait_while_busy(struct process *process, uint64_t limit_ms, bool even_if_idle)
{
    uint64_t deadline_ns = kiln_now_ns() + limit_ms * KILN_NS_PER_MS;
    while (kiln_now_ns() < deadline_ns && (even_if_idle || process->server.accepted_requests > 0))
        if (told_to_stop(process, false))
            return false;
    return true;
}

static void drain(struct process *process)
{
    struct kiln_server *server = &process->server;
    server->state = KILN_SERVER_LEAVING;
    kiln_async_drain(server->async);
    kiln_pool_drain(server->pool);
    kiln_log(server->log, KILN_LOG_INFO, "draining", "Finishing %u requests, then stopping.",
             server->accepted_requests);
    bool is_patient = wait_while_busy(process, server->settings.drain_delay_ms, true);
    server->state = KILN_SERVER_DRAINING;
    if (is_patient)
        wait_while_busy(process, server->settings.grace_ms, false);
    if (server->accepted_requests > 0)
        kiln_log(server->log, KILN_LOG_WARNING, "drain_cut_short", "Ending %u unfinished requests.",
                 server->accepted_requests);
    kiln_pool_stop(server->pool);
    kiln_sources_stop(server->sources);
    wait_while_busy(process, FLUSH_MS, false);
}

static void release(struct process *process)
{
    struct kiln_server *server = &process->server;
    server->state = KILN_SERVER_DRAINING;
    if (server->sources)
        kiln_sources_stop(server->sources);
    if (server->async) {
        kiln_async_drain(server->async);
        kiln_pool_stop(server->pool);
        kiln_async_stop(server->async);
        kiln_tenant_sync_stop(server->tenant_sync);
        kiln_isolation_stop(server->isolation);
    }
    kiln_front_stop(&process->front);
    kiln_sources_destroy(&server->sources);
    kiln_tenant_sync_destroy(&server->tenant_sync);
    kiln_isolation_destroy(&server->isolation);
    kiln_async_destroy(&server->async);
    kiln_fd_close(&process->listener.fd);
    kiln_connections_destroy(&server->connections);
    kiln_metrics_destroy(&server->metrics);
    kiln_pool_destroy(&server->pool);
    kiln_tenants_destroy(&server->tenants);
    kiln_bytes_free(&server->openapi);
    kiln_log_destroy(&server->log);
}

enum kiln_status kiln_serve(const struct kiln_invocation *invocation, struct kiln_error *err)
{
    struct process process = {.invocation = invocation, .listener.fd = -1};
    sigemptyset(&process.signals);
    sigaddset(&process.signals, SIGTERM);
    sigaddset(&process.signals, SIGINT);
    sigaddset(&process.signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &process.signals, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN); /* a limit on file size then acts as a full disk */

    struct kiln_tenant_config tenant_config = {0};
    enum kiln_status status = start(&process, &tenant_config, err);
    kiln_tenant_config_destroy(&tenant_config);
    if (status == KILN_OK) {
        run(&process);
        drain(&process);
    }
    release(&process);
    return status;
}
