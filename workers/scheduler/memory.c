#include "workers/scheduler/memory.h"

#include <inttypes.h>

#define MAX_RESERVE_BYTES (256 * KILN_MIB)

void kiln_memory_init(struct kiln_memory_grants *grants, uint64_t bound_bytes)
{
    uint64_t reserve_bytes = KILN_MIN(bound_bytes / 16, MAX_RESERVE_BYTES);
    *grants = (struct kiln_memory_grants){bound_bytes - reserve_bytes, reserve_bytes};
}

uint64_t kiln_memory_granted_bytes(const struct kiln_memory_grants *grants)
{
    const uint64_t *granted = grants->granted_bytes;
    return granted[KILN_GRANT_IN_TURN] + granted[KILN_GRANT_PASSING] + granted[KILN_GRANT_RESERVE];
}

/* The claim, if it binds the task; or 0. */
static uint64_t binding_claim_bytes(const struct kiln_memory_grants *grants,
                                    const struct kiln_sched_task *task)
{
    bool is_stalled = grants->claimed_bytes > grants->main_bytes - grants->long_bytes;
    bool is_exempt = task == grants->promised || (is_stalled && task->tenant->long_grants == 0);
    return is_exempt ? 0 : grants->claimed_bytes;
}

/* What a task can have now outside the reserve. Passing tasks together leave room for the claim, so
 * it waits only for those that were there before it. */
static uint64_t room_bytes(const struct kiln_memory_grants *grants,
                           const struct kiln_sched_task *task)
{
    const uint64_t *granted = grants->granted_bytes;
    uint64_t in_turn_bytes = granted[KILN_GRANT_IN_TURN];
    if (grants->promised && task != grants->promised)
        in_turn_bytes += grants->promised->needed_bytes;
    uint64_t taken_bytes =
        granted[KILN_GRANT_PASSING] + KILN_MAX(in_turn_bytes, binding_claim_bytes(grants, task));
    return grants->main_bytes - KILN_MIN(taken_bytes, grants->main_bytes);
}

/* One job at a time, of a tenant that holds little even with it, so that no tenant fills it. */
static bool fits_reserve(const struct kiln_memory_grants *grants,
                         const struct kiln_sched_task *task)
{
    const struct kiln_tenant_queue *tenant = task->tenant;
    return !tenant->uses_reserve &&
           tenant->granted_bytes + task->needed_bytes <= grants->reserve_bytes / 4 * 3 &&
           task->needed_bytes <= grants->reserve_bytes - grants->granted_bytes[KILN_GRANT_RESERVE];
}

enum kiln_status kiln_memory_request(struct kiln_memory_grants *grants,
                                     struct kiln_sched_task *task, uint64_t bytes,
                                     struct kiln_error *err)
{
    if (bytes > grants->main_bytes)
        return kiln_fail_too_large(err, grants->main_bytes, bytes,
                                   "The job needs %" PRIu64 " bytes for its pixels, and the server "
                                   "allows %" PRIu64 ". Use a smaller image.",
                                   bytes, grants->main_bytes);
    kiln_memory_release(grants, task);
    task->needed_bytes = bytes;
    return KILN_OK;
}

bool kiln_memory_fits(const struct kiln_memory_grants *grants, const struct kiln_sched_task *task)
{
    return task->needed_bytes <= room_bytes(grants, task) || fits_reserve(grants, task);
}

/* Half of the bound is split among the slots as allowances, so that ordinary jobs need not ask. */
void kiln_memory_grant(struct kiln_memory_grants *grants, struct kiln_sched_task *task,
                       uint32_t slots)
{
    struct kiln_attempt *attempt = &task->attempt;
    uint64_t room = room_bytes(grants, task);
    uint64_t allowance_bytes = (grants->main_bytes + grants->reserve_bytes) / 2 / slots;
    attempt->granted_bytes =
        task->needed_bytes ? task->needed_bytes : KILN_MIN(allowance_bytes, room);
    attempt->grant_source =
        binding_claim_bytes(grants, task) ? KILN_GRANT_PASSING : KILN_GRANT_IN_TURN;
    if (attempt->granted_bytes > room) {
        attempt->grant_source = KILN_GRANT_RESERVE;
        task->tenant->uses_reserve = true;
    }
    grants->granted_bytes[attempt->grant_source] += attempt->granted_bytes;
    task->tenant->granted_bytes += attempt->granted_bytes;
    task->waits_since_ns = 0;
    if (task == grants->promised)
        grants->promised = NULL;
}

void kiln_memory_release(struct kiln_memory_grants *grants, struct kiln_sched_task *task)
{
    struct kiln_attempt *attempt = &task->attempt;
    grants->granted_bytes[attempt->grant_source] -= attempt->granted_bytes;
    task->tenant->granted_bytes -= attempt->granted_bytes;
    if (attempt->is_long) {
        grants->long_bytes -= kiln_memory_main_grant_bytes(task);
        task->tenant->long_grants--;
        attempt->is_long = false;
    }
    if (attempt->grant_source == KILN_GRANT_RESERVE)
        task->tenant->uses_reserve = false;
    attempt->granted_bytes = 0;
    attempt->grant_source = KILN_GRANT_IN_TURN;
}

void kiln_memory_mark_long(struct kiln_memory_grants *grants, struct kiln_sched_task *task)
{
    if (task->attempt.is_long)
        return;
    task->attempt.is_long = true;
    task->tenant->long_grants++;
    grants->long_bytes += kiln_memory_main_grant_bytes(task);
}

void kiln_memory_promise(struct kiln_memory_grants *grants, const struct kiln_sched_task *task)
{
    grants->promised = task;
}

void kiln_memory_drop_claim(struct kiln_memory_grants *grants)
{
    grants->claimed_bytes = 0;
}

void kiln_memory_offer_claim(struct kiln_memory_grants *grants, const struct kiln_sched_task *task)
{
    if (grants->claimed_bytes == 0)
        grants->claimed_bytes = task->needed_bytes;
}
