/* The machine's devices, found by child processes so that the caller loads no driver. */
#ifndef KILN_WORKERS_DISCOVERY_H
#define KILN_WORKERS_DISCOVERY_H

#include "core/device/driver.h"

#define KILN_MAX_DEVICES (KILN_BACKEND_COUNT * KILN_MAX_BACKEND_DEVICES)

struct kiln_inventory {
    uint32_t device_count;
    struct kiln_device devices[KILN_MAX_DEVICES];   /* by back end, then by index */
    struct kiln_error backends[KILN_BACKEND_COUNT]; /* KILN_OK, or why it is unavailable */
};

/* A driver that crashes or hangs makes only its own back end unavailable. */
void kiln_discover(struct kiln_inventory *inventory);

/* Turns "auto", or ids and back ends' names joined by commas, into one bit for each place in
 * `devices`. KILN_INVALID_REQUEST if an entry is malformed; KILN_NO_DEVICE if it is absent. */
KILN_MUST_CHECK enum kiln_status kiln_inventory_select(const struct kiln_inventory *inventory,
                                                       const char *list, uint64_t *mask,
                                                       struct kiln_error *err);

#endif
