#include "core/device/context.h"

#include <assert.h>
#include <stdlib.h>

#include "core/base/memory_budget.h"
#include "core/device/programs.h"

/* Enough for a worker's streams to turn 24-megapixel photos around without allocating. */
#define GPU_IDLE_BYTES (768 * KILN_MIB)
#define HOST_IDLE_BYTES (128 * KILN_MIB)
/* Enough for the files of a long 1080p clip on each stream. */
#define STAGING_IDLE_BYTES (160 * KILN_MIB)

static enum kiln_status check_usable(const struct kiln_driver *driver, uint32_t device_mask,
                                     struct kiln_error *err)
{
    for (uint32_t index = 0; index < driver->device_count; index++) {
        const struct kiln_device *device = &driver->devices[index];
        if ((device_mask >> index & 1) && device->fitness == KILN_DEVICE_UNUSABLE)
            return kiln_fail(err, KILN_NO_DEVICE, "%s is unusable. %s", device->id, device->flaw);
    }
    return KILN_OK;
}

static enum kiln_status check_options(const struct kiln_driver *driver,
                                      const struct kiln_device_context_options *options,
                                      struct kiln_error *err)
{
    const struct kiln_device *device = kiln_driver_device(driver, options->device);
    if (!device || options->span_mask >> driver->device_count)
        return kiln_fail(err, KILN_NO_DEVICE, "The driver has only %u devices.",
                         driver->device_count);
    if (check_usable(driver, options->span_mask | 1U << options->device, err) != KILN_OK)
        return err->status;
    for (uint32_t index = 0; index < driver->device_count; index++) {
        const struct kiln_device *other = &driver->devices[index];
        if (other != device && (options->span_mask >> index & 1) &&
            (device->backend != KILN_BACKEND_OPENCL || other->platform != device->platform))
            return kiln_fail(err, KILN_INVALID_REQUEST,
                             "%s and %s cannot share a context: only devices of one OpenCL "
                             "platform can.",
                             device->id, other->id);
    }
    if (options->transfer == KILN_TRANSFER_MAPPED &&
        !(device->unified_memory && driver->backend->map))
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "%s does not share the host's memory, so its transfers must be copied.",
                         device->id);
    return KILN_OK;
}

static void bound_pools(struct kiln_device_context *context)
{
    const struct kiln_device *device = context->device;
    struct kiln_memory_budget budget = kiln_memory_budget_read();
    uint64_t host_bytes = device->is_gpu ? budget.gpu_pool_bytes : budget.cpu_pool_bytes;
    uint64_t idle_bytes =
        KILN_MIN(device->is_gpu ? GPU_IDLE_BYTES : HOST_IDLE_BYTES, device->memory_bytes / 32);
    if (device->is_gpu && context->options.has_few_streams)
        host_bytes /= 2;
    if (!device->is_gpu || device->unified_memory)
        idle_bytes = KILN_MIN(idle_bytes, host_bytes);
    if (context->options.max_idle_bytes)
        idle_bytes = context->options.max_idle_bytes;
    context->device_pool.max_idle_bytes = idle_bytes;
    context->staging_pool.max_idle_bytes =
        KILN_MIN(idle_bytes, KILN_MIN(host_bytes, STAGING_IDLE_BYTES));
}

enum kiln_status kiln_device_context_create(struct kiln_driver *driver,
                                            const struct kiln_device_context_options *options,
                                            struct kiln_device_context **out,
                                            struct kiln_error *err)
{
    *out = NULL;
    enum kiln_status status = check_options(driver, options, err);
    if (status != KILN_OK)
        return status;
    struct kiln_device_context *context = malloc(sizeof *context);
    if (!context)
        return kiln_fail_memory(err);

    const struct kiln_device *device = &driver->devices[options->device];
    *context = (struct kiln_device_context){
        .backend = driver->backend,
        .driver = driver,
        .device = device,
        .options = *options,
        .thread = pthread_self(),
        .maps = device->unified_memory && driver->backend->map &&
                options->transfer != KILN_TRANSFER_COPIED,
    };
    bound_pools(context);

    status = context->backend->context_create(context, err);
    if (status != KILN_OK)
        kiln_device_context_destroy(&context);
    *out = context;
    return status;
}

void kiln_device_context_destroy(struct kiln_device_context **context_pointer)
{
    struct kiln_device_context *context = *context_pointer;
    if (!context)
        return;
    while (context->streams) {
        struct kiln_stream *stream = context->streams;
        kiln_stream_destroy(&stream);
    }
    kiln_device_context_trim(context);
    kiln_programs_unload(context);
    assert(context->stats.device_bytes == 0 && context->stats.staging_bytes == 0 &&
           context->stats.textures == 0);
    context->backend->context_destroy(context);
    free(context);
    *context_pointer = NULL;
}

struct kiln_device_context_stats
kiln_device_context_stats(const struct kiln_device_context *context)
{
    return context->stats;
}
