/* Finds the devices through child processes, so that the caller loads no driver. */
#ifndef KILN_WORKERS_DISCOVERY_H
#define KILN_WORKERS_DISCOVERY_H

#include "workers/inventory.h"

/* A driver that crashes or hangs makes only its own back end unavailable. */
void kiln_discover(struct kiln_inventory *inventory);

#endif
