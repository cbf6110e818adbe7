/* Tells a context's streams when their work has ended.
 *
 * OpenCL has two ways, and NVIDIA's driver spoils both: an event's callback comes up to 20 ms late,
 * and a blocking wait spins. So one thread asks after the pending events between short sleeps, and
 * sleeps outright while there are none. */
#ifndef KILN_CORE_DEVICE_OPENCL_WATCHER_H
#define KILN_CORE_DEVICE_OPENCL_WATCHER_H

#include "core/device/opencl/opencl_driver.h"

struct kiln_opencl_watcher;

KILN_MUST_CHECK enum kiln_status kiln_opencl_watcher_create(const struct kiln_opencl *cl,
                                                            struct kiln_opencl_watcher **out,
                                                            struct kiln_error *err);

/* Waits for the events that are left. */
void kiln_opencl_watcher_destroy(struct kiln_opencl_watcher **watcher);

/* On success the watcher owns the event, and calls the queue's `finished` once it has ended. */
KILN_MUST_CHECK enum kiln_status kiln_opencl_watch(struct kiln_opencl_watcher *watcher,
                                                   cl_event event, struct kiln_queue *queue,
                                                   struct kiln_error *err);

#endif
