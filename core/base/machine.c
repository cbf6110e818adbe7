#include "core/base/machine.h"

#include "core/base/util.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A file's first number, over its second if it has one; UINT64_MAX for "max", -1 or no file. */
static uint64_t read_limit(const char *folder, const char *name)
{
    char path[PATH_MAX + 64];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return UINT64_MAX;
    char text[64];
    bool read = fgets(text, sizeof text, file) != NULL;
    (void)fclose(file);

    char *rest = NULL;
    long long limit = read ? strtoll(text, &rest, 10) : 0;
    if (limit <= 0)
        return UINT64_MAX;
    long long period = strtoll(rest, NULL, 10);
    return period > 0 ? kiln_div_up((uint64_t)limit, (uint64_t)period) : (uint64_t)limit;
}

static void tighten(uint64_t *limit, uint64_t other)
{
    *limit = KILN_MIN(*limit, other);
}

/* A folder has only the files of its own version and controllers. */
static void read_cgroup(const char *folder, struct kiln_cgroup_limits *limits)
{
    tighten(&limits->cores, read_limit(folder, "cpu.max"));
    tighten(&limits->memory_bytes, read_limit(folder, "memory.max"));
    tighten(&limits->memory_bytes, read_limit(folder, "memory.high"));

    tighten(&limits->memory_bytes, read_limit(folder, "memory.limit_in_bytes"));
    uint64_t quota_us = read_limit(folder, "cpu.cfs_quota_us");
    uint64_t period_us = read_limit(folder, "cpu.cfs_period_us");
    if (quota_us != UINT64_MAX && period_us != UINT64_MAX)
        tighten(&limits->cores, kiln_div_up(quota_us, period_us));
}

/* A container may be told its path on the host, yet have its own cgroup mounted as the root, so
 * the walk goes on past folders that are missing. */
static void read_lineage(const char *mount, const char *controllers, const char *path,
                         struct kiln_cgroup_limits *limits)
{
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%s/%s%s", mount, controllers, path);
    for (char *slash; strlen(folder) > strlen(mount) && (slash = strrchr(folder, '/'));) {
        read_cgroup(folder, limits);
        *slash = '\0';
    }
}

struct kiln_cgroup_limits kiln_cgroup_limits_read(const char *membership, const char *mount)
{
    struct kiln_cgroup_limits limits = {.cores = UINT64_MAX, .memory_bytes = UINT64_MAX};
    FILE *file = fopen(membership, "re");
    if (!file)
        return limits;
    /* A line is ID:CONTROLLERS:PATH. Version 2 names no controllers. */
    for (char line[PATH_MAX / 2]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        char *path = line;
        strsep(&path, ":");
        const char *controllers = strsep(&path, ":");
        if (path && (!*controllers || strstr(controllers, "cpu") || strstr(controllers, "memory")))
            read_lineage(mount, controllers, path, &limits);
    }
    (void)fclose(file);
    return limits;
}

static struct kiln_cgroup_limits own_limits(void)
{
    return kiln_cgroup_limits_read("/proc/self/cgroup", "/sys/fs/cgroup");
}

uint32_t kiln_usable_cores(void)
{
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t quota = own_limits().cores;
    return (uint32_t)KILN_MIN((uint64_t)KILN_MAX(cores, 1), quota);
}

uint64_t kiln_usable_memory_bytes(void)
{
    uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t limit = own_limits().memory_bytes;
    return KILN_MIN(installed, limit);
}
