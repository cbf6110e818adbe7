#include "workers/front/machine.h"

#include "core/base/util.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

/* A file's first number, over its second if it has one; UINT64_MAX for "max", -1 or no file. */
static uint64_t read_limit(const char *folder, const char *name)
{
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return UINT64_MAX;
    char text[64];
    bool read = fgets(text, sizeof text, file) != NULL;
    fclose(file);

    char *rest = NULL;
    long long limit = read ? strtoll(text, &rest, 10) : 0;
    if (limit <= 0)
        return UINT64_MAX;
    long long period = strtoll(rest, NULL, 10);
    return period > 0 ? kiln_div_up((uint64_t)limit, (uint64_t)period) : (uint64_t)limit;
}

static void find_own_cgroup(char *folder, size_t folder_bytes)
{
    snprintf(folder, folder_bytes, CGROUP_ROOT);
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return;
    for (char line[PATH_MAX / 2]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        if (strncmp(line, "0::", strlen("0::")) == 0)
            snprintf(folder, folder_bytes, CGROUP_ROOT "%s", line + strlen("0::"));
    }
    fclose(file);
}

/* The tightest limit of this process's version 2 cgroup and its ancestors. */
static uint64_t cgroup_limit(const char *name)
{
    char folder[PATH_MAX];
    find_own_cgroup(folder, sizeof folder);
    uint64_t tightest = UINT64_MAX;
    while (strlen(folder) >= strlen(CGROUP_ROOT)) {
        uint64_t limit = read_limit(folder, name);
        tightest = KILN_MIN(tightest, limit);
        *strrchr(folder, '/') = '\0';
    }
    return tightest;
}

uint32_t kiln_usable_cores(void)
{
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t quota = cgroup_limit("cpu.max");
    uint64_t version1_quota_us = read_limit(CGROUP_ROOT "/cpu", "cpu.cfs_quota_us");
    if (version1_quota_us != UINT64_MAX)
        quota = kiln_div_up(version1_quota_us, read_limit(CGROUP_ROOT "/cpu", "cpu.cfs_period_us"));
    return (uint32_t)KILN_MIN((uint64_t)KILN_MAX(cores, 1), quota);
}

uint64_t kiln_usable_memory_bytes(void)
{
    uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t version1 = read_limit(CGROUP_ROOT "/memory", "memory.limit_in_bytes");
    uint64_t version2 = cgroup_limit("memory.max");
    return KILN_MIN(installed, KILN_MIN(version1, version2));
}
