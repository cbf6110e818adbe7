/* What this process may really use, which in a container is less than the machine has. */
#ifndef KILN_WORKERS_FRONT_MACHINE_H
#define KILN_WORKERS_FRONT_MACHINE_H

#include <stdint.h>

uint32_t kiln_usable_cores(void);
uint64_t kiln_usable_memory_bytes(void);

#endif
