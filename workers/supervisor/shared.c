#include "workers/supervisor/shared.h"

#include "core/base/memory_budget.h"

enum {
    GPU_WORKERS = 4,
    GPU_STREAMS = 8,
    /* Small jobs are bound by the driver calls of a GPU's workers, so a machine with cores to spare
     * has twice as many. A job keeps its stream while a core works for it, so that machine needs a
     * few more streams in all. */
    MANY_CORES = 12,
    MANY_CORE_GPU_WORKERS = 8,
    MANY_CORE_GPU_STREAMS = 5,
    /* An OpenCL device that is really the CPU spreads each kernel over the cores by itself. */
    EMULATED_WORKERS = 2,
    EMULATED_STREAMS = 2,
};

#define IDLE_BODY_BYTES (64 * KILN_MIB)
#define MAX_SPAN_BYTES (UINT64_C(1) << 40)

static bool suits_many_cores(const struct kiln_supervisor_shared *shared)
{
    bool is_chosen = shared->options->workers || shared->options->streams;
    return !is_chosen && shared->cores >= MANY_CORES;
}

uint32_t kiln_default_workers(const struct kiln_supervisor_shared *shared, uint32_t device)
{
    const struct kiln_device *found = &shared->inventory->devices[device];
    if (shared->options->workers)
        return shared->options->workers;
    if (!found->runs_gpu_kernels)
        return KILN_MIN(shared->cores, KILN_MAX_DEVICE_WORKERS);
    if (!found->is_gpu)
        return EMULATED_WORKERS;
    return suits_many_cores(shared) ? MANY_CORE_GPU_WORKERS : GPU_WORKERS;
}

uint32_t kiln_default_streams(const struct kiln_supervisor_shared *shared, uint32_t device)
{
    const struct kiln_device *found = &shared->inventory->devices[device];
    if (!found->runs_gpu_kernels)
        return 1;
    if (shared->options->streams)
        return shared->options->streams;
    if (!found->is_gpu)
        return EMULATED_STREAMS;
    return suits_many_cores(shared) ? MANY_CORE_GPU_STREAMS : GPU_STREAMS;
}

enum kiln_status kiln_body_arena_create(const struct kiln_pool_options *options,
                                        struct kiln_arena **out, struct kiln_error *err)
{
    /* Blocks are never merged, so there is room for each size in turn to fill the bound. */
    uint64_t bound_bytes = options->max_queued_bytes;
    uint64_t span_bytes = KILN_MIN(bound_bytes, MAX_SPAN_BYTES / 32) * 32 + 4096 * KILN_MIB;
    uint64_t arena_bytes = kiln_memory_budget_read().arena_bytes;
    uint64_t idle_bytes = KILN_MIN(IDLE_BODY_BYTES, arena_bytes);
    struct kiln_arena_options arena = {
        .name = "kiln-bodies",
        .span_bytes = kiln_round_up(span_bytes, KILN_MIB),
        .max_idle_bytes = KILN_MIN(idle_bytes, bound_bytes / 4),
        .writable = true,
        .max_surplus_bytes = arena_bytes,
    };
    return kiln_arena_create(&arena, out, err);
}
