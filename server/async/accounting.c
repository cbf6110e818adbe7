#include "server/async/accounting.h"

#include "api/problem.h"
#include "api/timing.h"
#include "core/ops/op.h"
#include "server/config/calendar.h"

#include <inttypes.h>
#include <string.h>

/* A label must outlive the metrics, so it cannot point into the route. */
static const char *op_label(const char *route)
{
    const char *slash = strrchr(route, '/');
    const char *name = slash ? slash + 1 : route;
    uint32_t index = 0;
    if (kiln_op_find(name, &index))
        return kiln_op_at(index)->name;
    if (strcmp(route, KILN_BATCH_ROUTE) == 0)
        return "batch";
    return strcmp(name, "pipeline") == 0 ? "pipeline" : NULL;
}

static void add_to_metrics(const struct kiln_run *run, enum kiln_status status)
{
    struct kiln_async *async = run->async;
    const struct kiln_device *device =
        kiln_inventory_find(kiln_pool_inventory(async->pool), run->outcome->device);
    struct kiln_sample sample = {
        .route = "stored",
        .tenant = kiln_tenant_metric_label(run->caller.tenant),
        .op = op_label(run->request.route),
        .device = device ? device->id : NULL,
        .end = (int)status,
        .outcome = kiln_execution_is_submitted(&run->execution) ? run->outcome : NULL,
        .is_stored_job = true,
    };
    kiln_metrics_record(async->metrics, &sample);
    if (status == KILN_OK)
        async->jobs_succeeded++;
    else
        async->jobs_failed++;
}

static void log_job(const struct kiln_run *run, enum kiln_status status)
{
    struct kiln_bytes line = kiln_log_begin(KILN_LOG_INFO, "stored_job");
    kiln_log_member(&line, "job_id", run->claim.id);
    kiln_log_member(&line, "path", run->request.route);
    kiln_log_member(&line, "tenant", kiln_tenant_id(run->caller.tenant));
    kiln_log_member(&line, "key_id", run->key_id);
    kiln_log_member(&line, "code", kiln_problem_kind(status)->code);
    kiln_log_member(&line, "device", run->outcome->device);
    kiln_bytes_printf(&line, ",\"attempts\":%" PRId64 ",\"run_ms\":" KILN_MS_FORMAT,
                      run->claim.attempt, KILN_MS_ARGUMENTS(run->outcome->run_ns));
    kiln_log_end(run->async->log, &line);
}

static void list_failure(const struct kiln_run *run, const struct kiln_error *error)
{
    struct kiln_failure failure = {.error = *error,
                                   .http_status = kiln_problem_kind(error->status)->http_status,
                                   .op = op_label(run->request.route),
                                   .is_stored_job = true};
    (void)snprintf(failure.id, sizeof failure.id, "%s", run->claim.id);
    kiln_tenant_add_failure(run->caller.tenant, &failure);
}

void kiln_run_account(const struct kiln_run *run, const struct kiln_error *error)
{
    enum kiln_status status = error->status;
    if (status != KILN_OK)
        list_failure(run, error);
    kiln_tenant_add_usage(
        run->caller.tenant,
        (struct kiln_usage){.succeeded = status == KILN_OK, .failed = status != KILN_OK},
        kiln_today());
    add_to_metrics(run, status);
    if (run->async->settings->log_requests)
        log_job(run, status);
}
