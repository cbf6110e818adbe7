#include "workers/scheduler/placement.h"

bool kiln_target_may_run(const struct kiln_target *target, const struct kiln_tenant_queue *tenant,
                         enum kiln_affinity affinity)
{
    if (target->state == KILN_TARGET_HIDDEN ||
        (target->state == KILN_TARGET_LEAVING) != (affinity == KILN_AFFINITY_LEAVING) ||
        target->trial != (affinity == KILN_AFFINITY_TRIAL))
        return false;
    return target->owner ? target->owner == tenant : !tenant->dedicated;
}

static bool may_run_on(const struct kiln_target *target, const struct kiln_tenant_queue *tenant,
                       enum kiln_affinity affinity, uint64_t devices)
{
    return (target->devices & devices) && kiln_target_may_run(target, tenant, affinity);
}

enum kiln_affinity kiln_placement_affinity(const struct kiln_sched_task *task)
{
    if (task->affinity == KILN_AFFINITY_ORDINARY && kiln_strikes_is_slowed(&task->tenant->strikes))
        return KILN_AFFINITY_TRIAL;
    return task->affinity;
}

void kiln_placement_init(struct kiln_placement *placement, const struct kiln_inventory *inventory)
{
    *placement = (struct kiln_placement){.inventory = inventory};
    TAILQ_INIT(&placement->targets);
    TAILQ_INIT(&placement->workers);
}

void kiln_placement_add_target(struct kiln_placement *placement, struct kiln_target *target)
{
    TAILQ_INSERT_TAIL(&placement->targets, target, link);
}

void kiln_placement_remove_target(struct kiln_placement *placement, struct kiln_target *target)
{
    TAILQ_REMOVE(&placement->targets, target, link);
}

static bool is_dedicated(const struct kiln_placement *placement,
                         const struct kiln_tenant_queue *tenant)
{
    const struct kiln_target *target;
    TAILQ_FOREACH (target, &placement->targets, link) {
        if (target->owner == tenant && kiln_target_may_run(target, tenant, KILN_AFFINITY_ORDINARY))
            return true;
    }
    return tenant->pins > 0;
}

void kiln_placement_pin(const struct kiln_placement *placement, struct kiln_tenant_queue *tenant,
                        int change)
{
    tenant->pins += (uint32_t)change;
    tenant->dedicated = is_dedicated(placement, tenant);
}

void kiln_placement_set_target_state(struct kiln_placement *placement, struct kiln_target *target,
                                     enum kiln_target_state state)
{
    target->state = state;
    if (target->owner)
        target->owner->dedicated = is_dedicated(placement, target->owner);
}

void kiln_placement_add_worker(struct kiln_placement *placement, struct kiln_worker *worker)
{
    TAILQ_INSERT_TAIL(&placement->workers, worker, link);
    placement->slots += worker->streams;
    placement->spares += worker->has_spare;
}

void kiln_placement_remove_worker(struct kiln_placement *placement, struct kiln_worker *worker)
{
    TAILQ_REMOVE(&placement->workers, worker, link);
    placement->slots -= worker->streams;
    placement->spares -= worker->has_spare;
}

enum kiln_status kiln_placement_check(const struct kiln_placement *placement,
                                      const struct kiln_tenant_queue *tenant, uint64_t devices,
                                      struct kiln_error *err)
{
    const struct kiln_target *failed = NULL;
    const struct kiln_target *target;
    TAILQ_FOREACH (target, &placement->targets, link) {
        if (!may_run_on(target, tenant, KILN_AFFINITY_ORDINARY, devices))
            continue;
        if (target->state == KILN_TARGET_SERVING)
            return KILN_OK;
        failed = target;
    }

    struct kiln_device_names names =
        kiln_inventory_name(placement->inventory, failed ? failed->devices : devices);
    if (failed)
        return kiln_fail(err, KILN_NO_DEVICE,
                         "The device %s has failed, and is being tried again. An operator can see "
                         "why at /v1/devices.",
                         names.text);
    if (devices == UINT64_MAX && tenant->dedicated)
        return kiln_fail(err, KILN_NO_DEVICE,
                         "Your jobs run only in a dedicated context, and this server has none for "
                         "you just now. An operator can see why in its log.");
    if (devices == UINT64_MAX)
        return kiln_fail(err, KILN_NO_DEVICE,
                         "No device is attached. An operator can attach one at /v1/devices.");
    return kiln_fail(err, KILN_NO_DEVICE,
                     "No context that may run your jobs is attached to %s. Leave `device` out, or "
                     "have an operator attach it.",
                     names.text);
}

/* A saturated device still takes one job of the tenant whose turn it is, however long the others'
 * jobs are. Dedicated and trial hosts are time-sliced with the shared one, and ignore its load. */
static bool has_room(const struct kiln_placement *placement, const struct kiln_worker *worker,
                     const struct kiln_tenant_queue *tenant, uint64_t turn_devices)
{
    bool spare_is_busy = worker->has_spare && worker->slots[worker->streams - 1];
    if (worker->running - spare_is_busy == kiln_worker_ordinary_slots(worker))
        return false;
    return !kiln_worker_is_shared(worker) ||
           !kiln_device_load_is_saturated(placement->loads[worker->device]) ||
           (tenant->running == 0 && (turn_devices & kiln_device_bit(worker->device)));
}

/* The least busy worker; among equals a GPU's, then the oldest, whose pools and caches are warm. */
struct kiln_choice kiln_placement_choose(const struct kiln_placement *placement,
                                         const struct kiln_sched_task *task, uint64_t turn_devices)
{
    enum kiln_affinity affinity = kiln_placement_affinity(task);
    struct kiln_choice choice = {0};
    uint32_t best_rank = UINT32_MAX;
    struct kiln_worker *worker;
    TAILQ_FOREACH (worker, &placement->workers, link) {
        if (worker->state != KILN_WORKER_OPEN ||
            !has_room(placement, worker, task->tenant, turn_devices) ||
            !kiln_target_may_run(worker->target, task->tenant, affinity))
            continue;
        uint64_t device = kiln_device_bit(worker->device);
        choice.open_devices |= device;
        uint32_t rank = worker->running * 2 + !placement->inventory->devices[worker->device].is_gpu;
        if ((task->devices & device) && rank < best_rank) {
            choice.worker = worker;
            best_rank = rank;
        }
    }
    return choice;
}

void kiln_placement_assign(struct kiln_placement *placement, struct kiln_sched_task *task,
                           struct kiln_choice choice, uint64_t now_ns)
{
    struct kiln_worker *worker = choice.worker;
    struct kiln_attempt *attempt = &task->attempt;
    attempt->worker = worker;
    attempt->device = worker->device;
    attempt->slot = choice.is_spare ? worker->streams - 1 : 0;
    while (worker->slots[attempt->slot])
        attempt->slot++;
    worker->slots[attempt->slot] = task;
    worker->running++;
    task->tenant->running++;
    placement->running++;
    if (!kiln_worker_is_shared(worker))
        return;
    placement->running_on[worker->device]++;
    if (!choice.is_spare)
        placement->last_start_ns[worker->device] = now_ns;
    if (placement->inventory->devices[worker->device].times_groups)
        attempt->load =
            kiln_device_load_add(&placement->loads[worker->device], task->tenant->usage.average);
}

void kiln_placement_unassign(struct kiln_placement *placement, struct kiln_sched_task *task)
{
    struct kiln_worker *worker = task->attempt.worker;
    kiln_placement_drop_load(placement, task);
    worker->slots[task->attempt.slot] = NULL;
    worker->running--;
    task->tenant->running--;
    placement->running--;
    placement->running_on[worker->device] -= kiln_worker_is_shared(worker);
    task->attempt.worker = NULL;
}

struct kiln_sched_task *kiln_running_next(struct kiln_running_walk *walk)
{
    for (; walk->worker; *walk = (struct kiln_running_walk){TAILQ_NEXT(walk->worker, link)}) {
        while (walk->slot < walk->worker->streams) {
            struct kiln_sched_task *task = walk->worker->slots[walk->slot++];
            if (task)
                return task;
        }
    }
    return NULL;
}

void kiln_placement_drop_load(struct kiln_placement *placement, struct kiln_sched_task *task)
{
    kiln_device_load_remove(&placement->loads[task->attempt.device], &task->attempt.load);
}

struct kiln_capacity kiln_placement_capacity(const struct kiln_placement *placement,
                                             const struct kiln_worker *worker,
                                             uint32_t codec_threads)
{
    struct kiln_capacity capacity = {.codec_threads = codec_threads};
    const struct kiln_worker *other;
    TAILQ_FOREACH (other, &placement->workers, link) {
        if (other->device == worker->device &&
            (other == worker || other->state == KILN_WORKER_OPEN)) {
            capacity.workers++;
            capacity.streams += kiln_worker_ordinary_slots(other);
        }
    }
    return capacity;
}

void kiln_placement_forget_needs(struct kiln_placement *placement)
{
    struct kiln_target *target;
    TAILQ_FOREACH (target, &placement->targets, link)
        target->is_needed = false;
}

bool kiln_placement_need_leaving(struct kiln_placement *placement,
                                 const struct kiln_sched_task *task)
{
    bool found = false;
    const struct kiln_worker *worker;
    TAILQ_FOREACH (worker, &placement->workers, link) {
        if (worker->state == KILN_WORKER_OPEN &&
            may_run_on(worker->target, task->tenant, KILN_AFFINITY_LEAVING, task->devices))
            found = worker->target->is_needed = true;
    }
    return found;
}

/* Prefers the device where the task last ran, so that it cannot crash another device's host. */
static struct kiln_trial_request plan_trial(const struct kiln_placement *placement,
                                            const struct kiln_sched_task *task)
{
    uint64_t last = task->attempts > 0 ? kiln_device_bit(task->attempt.device) : 0;
    struct kiln_trial_request request = {0};
    const struct kiln_target *target;
    TAILQ_FOREACH (target, &placement->targets, link) {
        if (target->state != KILN_TARGET_SERVING ||
            !may_run_on(target, task->tenant, KILN_AFFINITY_ORDINARY, task->devices))
            continue;
        if (target->devices & last)
            return (struct kiln_trial_request){target, task->attempt.device};
        if (!request.beside)
            request = (struct kiln_trial_request){
                target, kiln_first_device(target->devices & task->devices)};
    }
    return request;
}

bool kiln_placement_need_trial(struct kiln_placement *placement, const struct kiln_sched_task *task,
                               struct kiln_trial_request *request)
{
    struct kiln_target *target;
    TAILQ_FOREACH (target, &placement->targets, link) {
        if (may_run_on(target, task->tenant, KILN_AFFINITY_TRIAL, task->devices)) {
            target->is_needed = target->state == KILN_TARGET_SERVING;
            return target->is_needed;
        }
    }
    if (!request->beside)
        *request = plan_trial(placement, task);
    return true;
}
