/* Creates a scheduler, and passes on what enters it: tasks, targets and workers. */
#include "workers/scheduler/internal.h"

#include <stdlib.h>
#include <string.h>

static void init_completions(struct kiln_completions *completions)
{
    TAILQ_INIT(&completions->answered);
    TAILQ_INIT(&completions->done);
}

struct kiln_scheduler *kiln_scheduler_create(const struct kiln_scheduler_setup *setup)
{
    struct kiln_scheduler *scheduler = calloc(1, sizeof *scheduler);
    if (!scheduler)
        return NULL;
    scheduler->setup = *setup;
    scheduler->admission.max_queued = setup->options->max_queued;
    kiln_tenant_table_init(&scheduler->tenants);
    kiln_queue_init(&scheduler->queue);
    kiln_placement_init(&scheduler->placement, setup->inventory);
    kiln_memory_init(&scheduler->memory, setup->options->max_decoded_bytes);
    init_completions(&scheduler->completions);
    return scheduler;
}

void kiln_scheduler_destroy(struct kiln_scheduler **scheduler)
{
    if (*scheduler)
        kiln_tenant_table_free(&(*scheduler)->tenants);
    free(*scheduler);
    *scheduler = NULL;
}

void kiln_scheduler_stop(struct kiln_scheduler *scheduler)
{
    scheduler->stopping = true;
    kiln_alarm_mark_dirty(scheduler->setup.alarm);
}

enum kiln_status kiln_scheduler_tenant(struct kiln_scheduler *scheduler, const char *id,
                                       struct kiln_tenant_queue **out, struct kiln_error *err)
{
    return kiln_tenant_table_get(&scheduler->tenants, id, out, err);
}

static enum kiln_status admit(struct kiln_scheduler *scheduler,
                              const struct kiln_tenant_limits *limits, uint64_t devices,
                              enum kiln_admission_stage stage, struct kiln_tenant_queue **tenant,
                              struct kiln_error *err)
{
    if (scheduler->stopping)
        return kiln_fail(err, KILN_DRAINING, "The server is shutting down. Try again.");
    enum kiln_status status =
        kiln_tenant_table_get(&scheduler->tenants, limits->tenant, tenant, err);
    if (status == KILN_OK)
        status = kiln_placement_check(&scheduler->placement, *tenant, devices, err);
    if (status == KILN_OK)
        status = kiln_admission_check(&scheduler->admission, &scheduler->queue, *tenant, limits,
                                      stage, err);
    return status;
}

enum kiln_status kiln_scheduler_admits(struct kiln_scheduler *scheduler,
                                       const struct kiln_tenant_limits *limits, uint64_t devices,
                                       struct kiln_error *err)
{
    struct kiln_tenant_queue *tenant;
    return admit(scheduler, limits, devices, KILN_ADMIT_UPLOAD, &tenant, err);
}

enum kiln_status kiln_scheduler_submit(struct kiln_scheduler *scheduler,
                                       const struct kiln_tenant_limits *limits,
                                       struct kiln_sched_task *task, struct kiln_error *err)
{
    enum kiln_status status =
        admit(scheduler, limits, task->devices, KILN_ADMIT_TASK, &task->tenant, err);
    if (status == KILN_OK)
        kiln_scheduler_enqueue(scheduler, task);
    return status;
}

void kiln_scheduler_submit_next(struct kiln_scheduler *scheduler,
                                const struct kiln_sched_task *previous,
                                struct kiln_sched_task *task)
{
    task->tenant = previous->tenant;
    bool missed_turns = task->tenant->flow.missed_turns;
    kiln_scheduler_enqueue(scheduler, task);
    task->tenant->flow.missed_turns = missed_turns; /* its queue was empty for no time at all */
}

bool kiln_scheduler_has_completions(const struct kiln_scheduler *scheduler)
{
    return !TAILQ_EMPTY(&scheduler->completions.answered) ||
           !TAILQ_EMPTY(&scheduler->completions.done);
}

void kiln_scheduler_take_completions(struct kiln_scheduler *scheduler, struct kiln_completions *out)
{
    init_completions(out);
    TAILQ_CONCAT(&out->answered, &scheduler->completions.answered, answer_link);
    TAILQ_CONCAT(&out->done, &scheduler->completions.done, link);
}

void kiln_scheduler_add_target(struct kiln_scheduler *scheduler, struct kiln_target *target)
{
    kiln_placement_add_target(&scheduler->placement, target);
}

void kiln_scheduler_set_target_state(struct kiln_scheduler *scheduler, struct kiln_target *target,
                                     enum kiln_target_state state)
{
    struct kiln_tenant_queue *owner = target->owner;
    bool was_dedicated = owner && owner->dedicated;
    kiln_placement_set_target_state(&scheduler->placement, target, state);
    if (was_dedicated && !owner->dedicated)
        kiln_queue_forgive(&scheduler->queue, owner);
    kiln_alarm_mark_dirty(scheduler->setup.alarm);
}

void kiln_scheduler_remove_target(struct kiln_scheduler *scheduler, struct kiln_target *target)
{
    kiln_scheduler_set_target_state(scheduler, target, KILN_TARGET_HIDDEN);
    kiln_placement_remove_target(&scheduler->placement, target);
}

void kiln_scheduler_add_worker(struct kiln_scheduler *scheduler, struct kiln_worker *worker)
{
    kiln_placement_add_worker(&scheduler->placement, worker);
}

void kiln_scheduler_remove_worker(struct kiln_scheduler *scheduler, struct kiln_worker *worker)
{
    kiln_scheduler_trimmed(scheduler, worker); /* its pool has gone with it */
    kiln_placement_remove_worker(&scheduler->placement, worker);
}

uint32_t kiln_scheduler_tenant_count(const struct kiln_scheduler *scheduler)
{
    return scheduler->tenants.count;
}

static void view_tenant(const struct kiln_tenant_queue *tenant, struct kiln_tenant_view *view)
{
    *view = (struct kiln_tenant_view){.queued = tenant->waiting,
                                      .running = tenant->running,
                                      .bytes = atomic_load(&tenant->bytes.held),
                                      .jobs_done = tenant->usage.jobs_done,
                                      .cost_ns = tenant->usage.cost_ns,
                                      .faults = tenant->strikes.total,
                                      .slowed = kiln_strikes_is_slowed(&tenant->strikes)};
    memcpy(view->id, tenant->id, sizeof view->id);
}

struct kiln_tenant_view kiln_scheduler_view_tenant(const struct kiln_scheduler *scheduler,
                                                   const char *id)
{
    const struct kiln_tenant_queue *tenant = kiln_tenant_table_find(&scheduler->tenants, id);
    struct kiln_tenant_view view = {0};
    if (tenant && !tenant->removed)
        view_tenant(tenant, &view);
    return view;
}

void kiln_scheduler_collect_costs(struct kiln_scheduler *scheduler, struct kiln_bytes *out)
{
    for (struct kiln_tenant_queue *tenant;
         (tenant = kiln_tenant_table_take_charged(&scheduler->tenants));) {
        struct kiln_tenant_cost cost = {.cost_ns =
                                            tenant->usage.cost_ns - tenant->usage.collected_ns};
        memcpy(cost.id, tenant->id, sizeof cost.id);
        if (cost.cost_ns > 0)
            kiln_bytes_append(out, &cost, sizeof cost);
        if (!out->failed)
            tenant->usage.collected_ns = tenant->usage.cost_ns;
    }
}

void kiln_scheduler_view(const struct kiln_scheduler *scheduler, struct kiln_snapshot *snapshot)
{
    snapshot->queued = scheduler->queue.waiting;
    snapshot->running = scheduler->placement.running;
    snapshot->queued_bytes = atomic_load(&scheduler->setup.bytes->all.held);
    snapshot->decoded_bytes = kiln_memory_granted_bytes(&scheduler->memory);
    for (uint32_t i = 0; i < scheduler->setup.inventory->device_count; i++) {
        struct kiln_device_counters *counters = &snapshot->devices[i].counters;
        counters->jobs_done = scheduler->counters[i].done;
        counters->retries = scheduler->counters[i].retries;
        counters->evictions = scheduler->counters[i].evictions;
        counters->memory_retries = scheduler->counters[i].memory_retries;
    }
    const struct kiln_tenant_queue *tenant;
    TAILQ_FOREACH (tenant, &scheduler->tenants.all, link)
        if (!tenant->removed)
            view_tenant(tenant, &snapshot->tenants[snapshot->tenant_count++]);
}
