/* GET /metrics: the counts of requests, and what the pool and the connections hold just now. */
#include "server/routes/routes.h"

#include "server/async/async.h"
#include "server/sources/sources.h"
#include "workers/control.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A name that ends in _total is a counter, as Prometheus has it. */
struct reading {
    const char *name;
    const char *help;
    double value;
};

static void write_reading(struct kiln_bytes *out, struct reading reading, bool is_first,
                          const char *label, const char *id)
{
    if (is_first)
        kiln_metric_declare(out, reading.name, strstr(reading.name, "_total") ? "counter" : "gauge",
                            reading.help);
    if (label)
        kiln_bytes_printf(out, "%s{%s=\"%s\"} %.15g\n", reading.name, label, id, reading.value);
    else
        kiln_bytes_printf(out, "%s %.15g\n", reading.name, reading.value);
}

/* Each of these gives the reading at an index, and one without a name past the last. */
static struct reading read_device(const struct kiln_device_view *view, size_t index)
{
    const struct kiln_device_counters *counters = &view->counters;
    const struct reading readings[] = {
        {"kiln_device_ready", "Whether the device takes jobs.", view->state == KILN_STATE_READY},
        {"kiln_device_memory_bytes", "The device's memory.", (double)view->device.memory_bytes},
        {"kiln_device_pooled_bytes", "Device memory that workers hold.",
         (double)view->pooled_bytes},
        {"kiln_device_jobs_total", "Jobs done.", (double)counters->jobs_done},
        {"kiln_device_faults_total", "Hosts that crashed, hung or lost a context.",
         (double)counters->faults},
        {"kiln_device_hangs_total", "Hosts that hung.", (double)counters->hangs},
        {"kiln_device_retries_total", "Jobs tried again after a fault.", (double)counters->retries},
        {"kiln_device_recycles_total", "Contexts rebuilt without a fault.",
         (double)counters->recycles},
        {"kiln_device_start_failures_total", "Contexts that could not be built.",
         (double)counters->start_failures},
        {"kiln_device_memory_retries_total", "Jobs tried again after trimming the pools.",
         (double)counters->memory_retries},
        {"kiln_device_evictions_total", "Jobs stopped because another tenant needed their memory.",
         (double)counters->evictions},
        {0},
    };
    return readings[index];
}

static struct reading read_tenant(const struct kiln_tenant_view *view, size_t index)
{
    const struct reading readings[] = {
        {"kiln_tenant_queued_jobs", "Jobs that wait.", view->queued},
        {"kiln_tenant_running_jobs", "Jobs that workers have.", view->running},
        {"kiln_tenant_in_flight_bytes", "Bodies and replies held.", (double)view->bytes},
        {"kiln_tenant_slowed", "Whether its faults have slowed it.", view->slowed},
        {"kiln_tenant_worker_seconds_total", "Workers' time, which weights share out.",
         (double)view->cost_ns / 1e9},
        {"kiln_tenant_faults_total", "Its jobs that ended a host.", (double)view->faults},
        {0},
    };
    return readings[index];
}

static double resident_bytes(void)
{
    char text[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file)
        return 0;
    const char *resident = fgets(text, sizeof text, file) ? strchr(text, ' ') : NULL;
    (void)fclose(file);
    return resident ? strtod(resident, NULL) * (double)sysconf(_SC_PAGESIZE) : 0;
}

static void write_server(struct kiln_bytes *out, struct kiln_server *server,
                         const struct kiln_snapshot *snapshot)
{
    struct kiln_connection_stats connections = kiln_connections_stats(server->connections);
    const struct reading readings[] = {
        {"kiln_ready", "Whether /readyz passes.",
         kiln_check_readiness(server, &(struct kiln_error){0}) == KILN_OK},
        {"kiln_in_flight_requests", "Jobs and changes, from headers to last byte.",
         server->accepted_requests},
        {"kiln_queued_jobs", "Jobs that wait.", snapshot->queued},
        {"kiln_running_jobs", "Jobs that workers have.", snapshot->running},
        {"kiln_queued_bytes", "Bodies and replies held.", (double)snapshot->queued_bytes},
        {"kiln_decoded_bytes", "Set aside for the pixels of running jobs.",
         (double)snapshot->decoded_bytes},
        {"kiln_hosts", "Device host processes.", snapshot->hosts},
        {"kiln_contexts", "Contexts, in any state.", snapshot->context_count},
        {"kiln_connections", "Open connections.", (double)connections.open},
        {"kiln_connections_timed_out_total", "Connections ended for a slow request.",
         (double)connections.timed_out},
        {"kiln_connections_evicted_total", "Idle or keyless connections ended to make room.",
         (double)connections.evicted},
        {"kiln_stored_backlog_jobs", "Stored jobs that have not ended, in the whole store.",
         (double)server->async->backlog_jobs},
        {"kiln_stored_orphaned_jobs", "Stored jobs that wait for a tenant that is not configured.",
         (double)server->async->orphaned_jobs},
        {"kiln_stored_jobs_succeeded_total", "Stored jobs that succeeded on this replica.",
         (double)server->async->jobs_succeeded},
        {"kiln_stored_jobs_failed_total", "Stored jobs that failed on this replica.",
         (double)server->async->jobs_failed},
        {"kiln_dedications_unknown", "1 until the store has said which tenants are dedicated.",
         server->async->are_dedications_unknown},
        {"kiln_tenants_unknown", "1 until the store has said which tenants it has.",
         server->async->are_tenants_unknown},
        {"kiln_usage_unsaved", "1 while usage waits in memory, as the store cannot be written.",
         server->async->is_usage_unsaved},
        {"kiln_store_errors_total", "Calls that found the store full or out of reach.",
         (double)server->async->store_errors},
        {"kiln_reloads_total", "Reloads of the tenants.", (double)server->reloads},
        {"kiln_reload_failures_total", "Reloads that kept the old tenants.",
         (double)server->failed_reloads},
        {"kiln_log_dropped_lines_total", "Lines lost to a slow reader of the log.",
         (double)kiln_log_dropped_lines(server->log)},
        {"process_resident_memory_bytes", "Resident memory of the front process.",
         resident_bytes()},
    };
    for (size_t i = 0; i < KILN_COUNT(readings); i++)
        write_reading(out, readings[i], true, NULL, NULL);
}

enum kiln_status kiln_route_metrics(struct kiln_exchange *exchange)
{
    struct kiln_bytes *out = &exchange->reply.text;
    struct kiln_snapshot *snapshot = kiln_pool_snapshot(kiln_server_of(exchange)->pool);
    if (!snapshot)
        return kiln_fail_memory(&exchange->error);
    exchange->reply.media_type = "text/plain; version=0.0.4; charset=utf-8";
    kiln_metric_declare(out, "kiln_build_info", "gauge", "The version, as a label.");
    kiln_bytes_printf(out, "kiln_build_info{version=\"" KILN_VERSION "\"} 1\n");
    write_server(out, kiln_server_of(exchange), snapshot);

    const struct kiln_device_view *devices = snapshot->devices;
    for (size_t k = 0; snapshot->device_count > 0 && read_device(devices, k).name; k++)
        for (uint32_t i = 0; i < snapshot->device_count; i++)
            write_reading(out, read_device(&devices[i], k), i == 0, "device", devices[i].device.id);
    const struct kiln_tenant_view *tenants = snapshot->tenants;
    for (size_t k = 0; snapshot->tenant_count > 0 && read_tenant(tenants, k).name; k++)
        for (uint32_t i = 0; i < snapshot->tenant_count; i++)
            write_reading(out, read_tenant(&tenants[i], k), i == 0, "tenant", tenants[i].id);
    free(snapshot);

    kiln_sources_write_metrics(kiln_server_of(exchange)->sources, out);
    kiln_metrics_write(kiln_server_of(exchange)->metrics, out);
    return out->failed ? kiln_fail_memory(&exchange->error) : KILN_OK;
}
