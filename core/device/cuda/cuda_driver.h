/* libcuda, opened at run time, and its devices. */
#ifndef KILN_CORE_DEVICE_CUDA_DRIVER_H
#define KILN_CORE_DEVICE_CUDA_DRIVER_H

#include <cuda.h>

#include "core/device/backend.h"
#include "core/device/vendor.h"

// clang-format off
#define KILN_CUDA_FUNCTIONS(X)                                                                     \
    X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuDeviceGetCount) X(cuDeviceGet)           \
    X(cuDeviceGetName) X(cuDeviceGetUuid) X(cuDeviceGetPCIBusId) X(cuDeviceTotalMem)               \
    X(cuDeviceGetAttribute) X(cuDeviceGetTexture1DLinearMaxWidth) X(cuDevicePrimaryCtxSetFlags)    \
    X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) X(cuCtxSetCurrent)                    \
    X(cuStreamCreateWithPriority)                                                                  \
    X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamQuery) X(cuMemAlloc) X(cuMemFree)          \
    X(cuMemHostAlloc) X(cuMemFreeHost) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync)                   \
    X(cuMemsetD8Async) X(cuTexObjectCreate) X(cuTexObjectDestroy) X(cuModuleLoadData)              \
    X(cuModuleUnload) X(cuModuleGetFunction) X(cuLaunchKernel)                                     \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor) X(cuStreamWriteValue32) X(cuGraphCreate)        \
    X(cuGraphDestroy) X(cuGraphAddKernelNode) X(cuGraphInstantiateWithFlags) X(cuGraphLaunch)      \
    X(cuGraphExecKernelNodeSetParams) X(cuGraphExecDestroy)

/* All NULL in a driver older than 12.4. */
#define KILN_CUDA_GREEN_FUNCTIONS(X)                                                               \
    X(cuDeviceGetDevResource) X(cuDevResourceGenerateDesc) X(cuGreenCtxCreate)                     \
    X(cuGreenCtxDestroy) X(cuCtxFromGreenCtx)
// clang-format on

/* A green context over all multiprocessors. These run side by side, where full contexts are
 * time-sliced. */
struct kiln_cuda_context {
    CUgreenCtx green; /* NULL where the driver has none: the handle is then the primary context */
    CUcontext handle;
    struct kiln_cuda_context *next;
};

struct kiln_cuda {
    KILN_CUDA_FUNCTIONS(KILN_SYMBOL_POINTER)
    KILN_CUDA_GREEN_FUNCTIONS(KILN_SYMBOL_POINTER)

    /* The arrays go by a device's `native_index`, as does `device` below. */
    CUdevice devices[KILN_MAX_BACKEND_DEVICES];
    pthread_mutex_t contexts_lock;
    CUcontext primary[KILN_MAX_BACKEND_DEVICES]; /* retained at first use */
    struct kiln_cuda_context *spare[KILN_MAX_BACKEND_DEVICES];
};

enum kiln_status kiln_cuda_open(struct kiln_driver *driver, struct kiln_error *err);
void kiln_cuda_close(struct kiln_driver *driver);

/* Driver 580 loses 1.7 MB of host memory and 4 MB of device memory with each green context that it
 * destroys, even an unused one. So a worker gives its own back, emptied of streams, modules and
 * memory, and the next worker takes that one. */
KILN_MUST_CHECK enum kiln_status kiln_cuda_context_take(struct kiln_cuda *cuda, uint32_t device,
                                                        struct kiln_cuda_context **out,
                                                        struct kiln_error *err);
void kiln_cuda_context_give(struct kiln_cuda *cuda, uint32_t device,
                            struct kiln_cuda_context *context);

KILN_MUST_CHECK enum kiln_status kiln_cuda_check(const struct kiln_cuda *cuda, CUresult result,
                                                 const char *function, struct kiln_error *err);

/* Calls a driver function, and turns its result into a status that names it. */
#define KILN_CUDA_CALL(cuda, err, function, ...)                                                   \
    kiln_cuda_check(cuda, (cuda)->function(__VA_ARGS__), #function, err)

#endif
