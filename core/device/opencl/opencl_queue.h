/* A command queue whose commands are recorded first, so that another thread can issue them. One
 * thread uses a queue at a time. */
#ifndef KILN_CORE_DEVICE_OPENCL_QUEUE_H
#define KILN_CORE_DEVICE_OPENCL_QUEUE_H

#include <sys/queue.h>

#include "core/device/opencl/opencl_driver.h"

enum kiln_opencl_transfer_kind {
    KILN_OPENCL_UPLOAD,
    KILN_OPENCL_DOWNLOAD,
    KILN_OPENCL_FILL,
};

struct kiln_opencl_transfer {
    enum kiln_opencl_transfer_kind kind;
    struct kiln_range range;
    union {
        const void *source;
        void *target;
        uint32_t pattern;
    };
};

struct kiln_opencl_queue {
    struct kiln_queue *owner;
    struct kiln_opencl *cl;
    const struct kiln_opencl_device *device;
    const struct kiln_buffer *placeholder; /* its textures stand in where a buffer has none */
    cl_command_queue handle;
    STAILQ_HEAD(, kiln_opencl_command) commands;

    /* The feeder's. */
    cl_event end;
    struct kiln_error failure; /* kept for the next wait */
    TAILQ_ENTRY(kiln_opencl_queue) link;
};

/* The buffers and host memory must outlive the command. A launch's parameters are copied. */
KILN_MUST_CHECK enum kiln_status kiln_opencl_record_transfer(struct kiln_opencl_queue *queue,
                                                             struct kiln_opencl_transfer transfer,
                                                             struct kiln_error *err);
KILN_MUST_CHECK enum kiln_status kiln_opencl_record_launch(struct kiln_opencl_queue *queue,
                                                           const struct kiln_dispatch *dispatch,
                                                           struct kiln_error *err);

/* Hands the recorded commands to the driver, in order. Those after a failure are dropped. If `end`
 * is given, it must point to NULL, and gets an event for the end of all the queue's work. */
KILN_MUST_CHECK enum kiln_status kiln_opencl_issue(struct kiln_opencl_queue *queue, cl_event *end,
                                                   struct kiln_error *err);

#endif
