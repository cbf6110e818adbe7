/* Holds a stream's launches back, so that those in a row reach the driver as one CUDA graph.
 *
 * A small job is bound by its calls to the driver, whose lock all workers share. Jobs of one kind
 * launch the same kernels in the same order, so a stream keeps a graph for each such sequence, and
 * only changes its arguments. A graph is never shared between streams, nor a launch between jobs.
 *
 * The stream's context must be current for every call. */
#ifndef KILN_CORE_DEVICE_CUDA_LAUNCHES_H
#define KILN_CORE_DEVICE_CUDA_LAUNCHES_H

#include "core/device/cuda/cuda_driver.h"

struct kiln_cuda_launches;

/* NULL without memory. */
struct kiln_cuda_launches *kiln_cuda_launches_create(const struct kiln_cuda *cuda, CUstream stream);
void kiln_cuda_launches_destroy(struct kiln_cuda_launches **launches);

/* Copies the arguments. A failure may be that of an earlier launch. */
KILN_MUST_CHECK enum kiln_status kiln_cuda_launches_add(struct kiln_cuda_launches *launches,
                                                        const struct kiln_dispatch *dispatch,
                                                        struct kiln_error *err);

/* Call it before anything else is put on the stream. Afterwards none is held, even on failure. */
KILN_MUST_CHECK enum kiln_status kiln_cuda_launches_flush(struct kiln_cuda_launches *launches,
                                                          struct kiln_error *err);

#endif
