/* What this process may really use, which in a container is less than the machine has. */
#ifndef KILN_CORE_BASE_MACHINE_H
#define KILN_CORE_BASE_MACHINE_H

#include <stdint.h>

/* Any thread. Each call reads the limits afresh; neither result is ever 0. */
uint32_t kiln_usable_cores(void);
uint64_t kiln_usable_memory_bytes(void);

/* UINT64_MAX stands for no limit. */
struct kiln_cgroup_limits {
    uint64_t cores; /* the CPU quota, rounded up */
    uint64_t memory_bytes;
};

/* The tightest limits of the cgroups in `membership`, a file like /proc/self/cgroup, and of their
 * ancestors, in the hierarchies of either version that are mounted at `mount`. */
struct kiln_cgroup_limits kiln_cgroup_limits_read(const char *membership, const char *mount);

#endif
