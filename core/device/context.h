/* One worker's hold on one device. Its programs, streams, textures and pooled memory die with it.
 * Only the thread that created a context may use it, or anything that belongs to it. */
#ifndef KILN_CORE_DEVICE_CONTEXT_H
#define KILN_CORE_DEVICE_CONTEXT_H

#include "core/device/driver.h"

struct kiln_device_context;

/* How bytes move between the host and a buffer. */
enum kiln_transfer {
    KILN_TRANSFER_AUTO, /* mapped where the device reports unified memory, else copied */
    KILN_TRANSFER_COPIED,
    KILN_TRANSFER_MAPPED, /* refused without unified memory, where mapping can hang */
};

struct kiln_device_context_options {
    uint32_t device; /* its `index` */

    uint32_t span_mask; /* for an OpenCL context over several devices: a bit for each */

    size_t max_idle_bytes; /* what the pool keeps between jobs; 0 for the default */
    bool has_few_streams;  /* so there may be twice the GPU workers to share host memory */

    /* For tests. */
    enum kiln_transfer transfer;
    bool no_textures;  /* as if every image were beyond the texture limit */
    bool portable_cpu; /* as if the CPU had no AVX2 */
    uint8_t poison;    /* if not 0, buffers have no slack, and are handed out filled with this */
};

struct kiln_device_context_stats {
    uint32_t streams;
    uint32_t textures;
    uint32_t programs;
    uint32_t failed_clock_checks; /* see clock.h */
    uint64_t device_bytes;        /* in use or pooled */
    uint64_t staging_bytes;       /* host memory for transfers, likewise */
    uint64_t launches;
};

KILN_MUST_CHECK enum kiln_status
kiln_device_context_create(struct kiln_driver *driver,
                           const struct kiln_device_context_options *options,
                           struct kiln_device_context **out, struct kiln_error *err);

/* Waits for and destroys any streams that are left, too. */
void kiln_device_context_destroy(struct kiln_device_context **context);

struct kiln_device_context_stats
kiln_device_context_stats(const struct kiln_device_context *context);

/* Delivers the streams' notifications that the driver leaves to the context's thread. Returns how
 * long that thread may sleep before the next call, or 0 if nothing needs one. */
uint64_t kiln_device_context_poll(struct kiln_device_context *context);

/* Gives idle pooled memory back to the driver. */
void kiln_device_context_trim(struct kiln_device_context *context);

#endif
