/* The CUDA back end, on the driver API. Destructors ignore results: after a fault every call fails,
 * and the host process is replaced anyway. */
#include <stdatomic.h>
#include <stdlib.h>

#include "core/device/cuda/cuda_launches.h"

/* The driver's callbacks all pass through one thread, which limits a process to about 14,000 jobs a
 * second. So a stream ends a job by writing its ticket to host memory, where the worker looks. */
struct cuda_queue {
    CUstream stream;
    struct kiln_cuda_launches *launches;
    void *served; /* the last ticket that the stream has written */
    uint32_t ticket;
    bool writes_tickets; /* not every system allows it */
};

static CUstream stream_of(const struct kiln_queue *queue)
{
    return ((const struct cuda_queue *)queue->native)->stream;
}

/* A thread may own several contexts, so each call makes its own current. This only writes a
 * thread-local; were it to fail, so would the call that follows. */
static const struct kiln_cuda *enter(const struct kiln_device_context *context)
{
    const struct kiln_cuda *cuda = context->driver->native;
    const struct kiln_cuda_context *native = context->native;
    (void)cuda->cuCtxSetCurrent(native->handle);
    return cuda;
}

static enum kiln_status context_create(struct kiln_device_context *context, struct kiln_error *err)
{
    struct kiln_cuda_context *native = NULL;
    enum kiln_status status = kiln_cuda_context_take(context->driver->native,
                                                     context->device->native_index, &native, err);
    context->native = native;
    return status;
}

static void context_destroy(struct kiln_device_context *context)
{
    if (context->native)
        kiln_cuda_context_give(context->driver->native, context->device->native_index,
                               context->native);
}

static enum kiln_status queue_create(struct kiln_queue *queue, struct kiln_error *err)
{
    struct cuda_queue *native = queue->native = calloc(1, sizeof *native);
    if (!native)
        return kiln_fail_memory(err);
    const struct kiln_cuda *cuda = enter(queue->context);
    enum kiln_status status =
        KILN_CUDA_CALL(cuda, err, cuMemHostAlloc, &native->served, sizeof native->ticket, 0);
    if (status != KILN_OK)
        return status;
    atomic_init((_Atomic uint32_t *)native->served, 0);
    /* Lower is more urgent, and the driver clamps it to the range of the device. */
    status = KILN_CUDA_CALL(cuda, err, cuStreamCreateWithPriority, &native->stream,
                            CU_STREAM_NON_BLOCKING, queue->urgent ? -1 : 0);
    if (status != KILN_OK)
        return status;
    native->launches = kiln_cuda_launches_create(cuda, native->stream);
    return native->launches ? KILN_OK : kiln_fail_memory(err);
}

static void queue_destroy(struct kiln_queue *queue)
{
    struct cuda_queue *native = queue->native;
    if (!native)
        return;
    const struct kiln_cuda *cuda = enter(queue->context);
    kiln_cuda_launches_destroy(&native->launches);
    if (native->stream)
        (void)cuda->cuStreamDestroy(native->stream);
    if (native->served)
        (void)cuda->cuMemFreeHost(native->served);
    free(native);
}

static enum kiln_status memory_create(struct kiln_buffer *buffer, struct kiln_error *err)
{
    const struct kiln_cuda *cuda = enter(buffer->context);
    if (buffer->kind == KILN_MEMORY_STAGING)
        return KILN_CUDA_CALL(cuda, err, cuMemHostAlloc, &buffer->host, buffer->capacity_bytes, 0);
    return KILN_CUDA_CALL(cuda, err, cuMemAlloc, &buffer->memory.number, buffer->capacity_bytes);
}

static void memory_destroy(struct kiln_buffer *buffer)
{
    const struct kiln_cuda *cuda = enter(buffer->context);
    if (buffer->has_texture) {
        (void)cuda->cuTexObjectDestroy(buffer->texture.number);
        (void)cuda->cuTexObjectDestroy(buffer->quad_texture.number);
    }
    if (buffer->memory.number)
        (void)cuda->cuMemFree(buffer->memory.number);
    if (buffer->host)
        (void)cuda->cuMemFreeHost(buffer->host);
}

static enum kiln_status texture_create(struct kiln_buffer *buffer, struct kiln_error *err)
{
    const struct kiln_cuda *cuda = enter(buffer->context);
    CUDA_RESOURCE_DESC resource = {.resType = CU_RESOURCE_TYPE_LINEAR, .res.reserved = {{0}}};
    resource.res.linear.devPtr = buffer->memory.number;
    resource.res.linear.format = CU_AD_FORMAT_UNSIGNED_INT32;
    resource.res.linear.numChannels = 1;
    resource.res.linear.sizeInBytes = buffer->capacity_bytes;
    CUDA_TEXTURE_DESC sampling = {.filterMode = CU_TR_FILTER_MODE_POINT,
                                  .flags = CU_TRSF_READ_AS_INTEGER};
    enum kiln_status status = KILN_CUDA_CALL(cuda, err, cuTexObjectCreate, &buffer->texture.number,
                                             &resource, &sampling, NULL);
    if (status != KILN_OK)
        return status;
    resource.res.linear.numChannels = KILN_QUAD_BYTES / sizeof(uint32_t);
    status = KILN_CUDA_CALL(cuda, err, cuTexObjectCreate, &buffer->quad_texture.number, &resource,
                            &sampling, NULL);
    if (status != KILN_OK)
        (void)cuda->cuTexObjectDestroy(buffer->texture.number);
    return status;
}

static enum kiln_status program_create(struct kiln_device_context *context,
                                       const struct kiln_program *program, void **out,
                                       struct kiln_error *err)
{
    const struct kiln_cuda *cuda = enter(context);
    CUmodule module = NULL;
    enum kiln_status status =
        KILN_CUDA_CALL(cuda, err, cuModuleLoadData, &module, program->cuda_fatbin);
    *out = status == KILN_OK ? module : NULL;
    return status;
}

static void program_destroy(struct kiln_device_context *context, void *program)
{
    (void)enter(context)->cuModuleUnload(program);
}

static enum kiln_status kernel_create(struct kiln_device_context *context, void *program,
                                      const char *name, void **out, struct kiln_error *err)
{
    const struct kiln_cuda *cuda = enter(context);
    CUfunction function = NULL;
    enum kiln_status status =
        KILN_CUDA_CALL(cuda, err, cuModuleGetFunction, &function, program, name);
    *out = status == KILN_OK ? function : NULL;
    return status;
}

static enum kiln_status count_resident_groups(struct kiln_device_context *context, void *kernel,
                                              uint32_t group_threads, uint32_t *out,
                                              struct kiln_error *err)
{
    const struct kiln_cuda *cuda = enter(context);
    int groups = 0;
    enum kiln_status status = KILN_CUDA_CALL(cuda, err, cuOccupancyMaxActiveBlocksPerMultiprocessor,
                                             &groups, kernel, (int)group_threads, 0);
    *out = (uint32_t)groups;
    return status;
}

static enum kiln_status flush(struct kiln_queue *queue, struct kiln_error *err)
{
    return kiln_cuda_launches_flush(((struct cuda_queue *)queue->native)->launches, err);
}

static CUdeviceptr address(struct kiln_range range)
{
    return range.buffer->memory.number + range.offset_bytes;
}

static enum kiln_status upload(struct kiln_queue *queue, struct kiln_range range, const void *host,
                               struct kiln_error *err)
{
    const struct kiln_cuda *cuda = enter(queue->context);
    if (flush(queue, err) != KILN_OK)
        return err->status;
    return KILN_CUDA_CALL(cuda, err, cuMemcpyHtoDAsync, address(range), host, range.bytes,
                          stream_of(queue));
}

static enum kiln_status download(struct kiln_queue *queue, struct kiln_range range, void *host,
                                 struct kiln_error *err)
{
    const struct kiln_cuda *cuda = enter(queue->context);
    if (flush(queue, err) != KILN_OK)
        return err->status;
    return KILN_CUDA_CALL(cuda, err, cuMemcpyDtoHAsync, host, address(range), range.bytes,
                          stream_of(queue));
}

static enum kiln_status fill(struct kiln_queue *queue, struct kiln_range range, uint8_t value,
                             struct kiln_error *err)
{
    const struct kiln_cuda *cuda = enter(queue->context);
    if (flush(queue, err) != KILN_OK)
        return err->status;
    return KILN_CUDA_CALL(cuda, err, cuMemsetD8Async, address(range), value, range.bytes,
                          stream_of(queue));
}

static enum kiln_status launch(struct kiln_queue *queue, const struct kiln_dispatch *dispatch,
                               struct kiln_error *err)
{
    enter(queue->context);
    return kiln_cuda_launches_add(((struct cuda_queue *)queue->native)->launches, dispatch, err);
}

static enum kiln_status notify(struct kiln_queue *queue, struct kiln_error *err)
{
    struct cuda_queue *native = queue->native;
    const struct kiln_cuda *cuda = enter(queue->context);
    if (flush(queue, err) != KILN_OK)
        return err->status;
    CUresult result = cuda->cuStreamWriteValue32(native->stream, (CUdeviceptr)native->served,
                                                 ++native->ticket, CU_STREAM_WRITE_VALUE_DEFAULT);
    native->writes_tickets = result != CUDA_ERROR_NOT_SUPPORTED;
    return native->writes_tickets ? kiln_cuda_check(cuda, result, "cuStreamWriteValue32", err)
                                  : KILN_OK;
}

static enum kiln_progress progress(struct kiln_queue *queue, bool thorough)
{
    struct cuda_queue *native = queue->native;
    if (native->writes_tickets && atomic_load((_Atomic uint32_t *)native->served) == native->ticket)
        return KILN_PROGRESS_ENDED;
    if (native->writes_tickets && !thorough)
        return KILN_PROGRESS_RUNNING;
    CUresult result = enter(queue->context)->cuStreamQuery(native->stream);
    if (result == CUDA_ERROR_NOT_READY)
        return KILN_PROGRESS_RUNNING;
    return result == CUDA_SUCCESS ? KILN_PROGRESS_ENDED : KILN_PROGRESS_FAILED;
}

static enum kiln_status wait(struct kiln_queue *queue, struct kiln_error *err)
{
    const struct kiln_cuda *cuda = enter(queue->context);
    enum kiln_status flushed = flush(queue, err); /* if it fails, earlier work must still end */
    enum kiln_status waited = KILN_CUDA_CALL(cuda, err, cuStreamSynchronize, stream_of(queue));
    return waited != KILN_OK ? waited : flushed;
}

const struct kiln_backend kiln_backend_cuda = {
    .kernels_reach_staging = true,
    .driver_create = kiln_cuda_open,
    .driver_destroy = kiln_cuda_close,
    .context_create = context_create,
    .context_destroy = context_destroy,
    .queue_create = queue_create,
    .queue_destroy = queue_destroy,
    .memory_create = memory_create,
    .memory_destroy = memory_destroy,
    .texture_create = texture_create,
    .program_create = program_create,
    .program_destroy = program_destroy,
    .kernel_create = kernel_create,
    .count_resident_groups = count_resident_groups,
    .upload = upload,
    .download = download,
    .fill = fill,
    .launch = launch,
    .notify = notify,
    .progress = progress,
    .wait = wait,
};
