/* The one thread that issues the commands of all workers that share a cl_context, and tells their
 * streams when the work has ended.
 *
 * NVIDIA's driver runs one call at a time, and calls take twice as long when threads take turns. It
 * also spoils both of OpenCL's ways to await an event: a callback comes up to 20 ms late, and a
 * blocking wait spins. So the thread polls pending events between short sleeps, and sleeps
 * outright while there are none. */
#ifndef KILN_CORE_DEVICE_OPENCL_FEEDER_H
#define KILN_CORE_DEVICE_OPENCL_FEEDER_H

#include "core/device/opencl/opencl_queue.h"

KILN_MUST_CHECK enum kiln_status kiln_opencl_feeder_create(struct kiln_opencl_feeder **out,
                                                           struct kiln_error *err);

/* Waits for the queues that are left. */
void kiln_opencl_feeder_destroy(struct kiln_opencl_feeder **feeder);

/* The queue is the feeder's until it calls the owner's `finished`. */
void kiln_opencl_feed(struct kiln_opencl_feeder *feeder, struct kiln_opencl_queue *queue);

#endif
