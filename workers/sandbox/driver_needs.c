#include "workers/sandbox/driver_needs.h"

#include "workers/sandbox/syscalls.h"

#include <dlfcn.h>
#include <glob.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CUDA = 1 << KILN_BACKEND_CUDA,
    OPENCL = 1 << KILN_BACKEND_OPENCL,
    DRIVERS = CUDA | OPENCL,
    ALL = DRIVERS | 1 << KILN_BACKEND_CPU,
};

struct need {
    uint32_t backends;
    enum kiln_path_use use;
    const char *name;
};

/* Patterns. Of /proc, other processes' folders are left out: a command line may hold a password. */
static const struct need paths[] = {
    {ALL, KILN_PATH_READ, "/proc/{self,cpuinfo,meminfo,stat,sys/vm}"},
    {ALL, KILN_PATH_READ, "/sys/{fs/cgroup,devices/system,kernel/mm}"},
    {DRIVERS, KILN_PATH_READ,
     "/proc/{driver,devices,modules,filesystems,version,cmdline,sys/kernel}"},
    {DRIVERS, KILN_PATH_READ, "/sys/{bus,class,dev,devices,module}"},
    {DRIVERS, KILN_PATH_READ, "/etc/{ld.so.cache,ld.so.preload,localtime,nvidia}"},
    {DRIVERS, KILN_PATH_RUN, "{,/usr,/usr/local}/lib{,64}"},
    {DRIVERS, KILN_PATH_RUN, "/usr/local/{cuda*,nvidia}"},
    {DRIVERS, KILN_PATH_READ, "/usr/share/nvidia"},
    {DRIVERS, KILN_PATH_DEVICE, "/dev/{null,zero,random,urandom,nvidia*,dxg,nvgpu,nvhost*,nvmap}"},
    {DRIVERS, KILN_PATH_DEVICE, "/proc/self/task"}, /* CUDA names its threads there, or fails */
    {OPENCL, KILN_PATH_RUN, "{,/usr,/usr/local}/{bin,libexec}"},
    {OPENCL, KILN_PATH_RUN, "/opt/{rocm*,amdgpu*,intel}"},
    {OPENCL, KILN_PATH_READ, "/usr{,/local}/{include,share/{pocl,clc,libdrm,drirc.d}}"},
    {OPENCL, KILN_PATH_READ, "/etc/{OpenCL,drirc,*-release,debian_version}"},
    {OPENCL, KILN_PATH_DEVICE, "/dev/{dri,kfd,accel,mali*}"},
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    {ALL, KILN_PATH_READ, "{/proc/self/exe,/usr/lib}"}, /* for the names in a report */
#endif
};

/* Variables that hold paths, joined by colons. */
static const struct need variables[] = {
    {DRIVERS, KILN_PATH_RUN, "LD_PRELOAD"},         {OPENCL, KILN_PATH_READ, "OCL_ICD_VENDORS"},
    {OPENCL, KILN_PATH_READ, "OPENCL_VENDOR_PATH"}, {OPENCL, KILN_PATH_READ, "OCLGRIND_PCH_DIR"},
    {OPENCL, KILN_PATH_DEVICE, "OCLGRIND_LOG"},     {ALL, KILN_PATH_OWN, "GCOV_PREFIX"},
#ifdef KILN_FAULT_INJECTION
    {ALL, KILN_PATH_DEVICE, "KILN_FAULT_ROOT"},
#endif
};

typedef void visitor(struct kiln_landlock *rules, const char *path, enum kiln_path_use use);

static void visit_matches(struct kiln_landlock *rules, const char *pattern, enum kiln_path_use use,
                          visitor *visit)
{
    glob_t found;
    if (glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        visit(rules, found.gl_pathv[i], use);
    globfree(&found);
}

static void visit_variable(struct kiln_landlock *rules, const char *name, enum kiln_path_use use,
                           visitor *visit)
{
    const char *value = getenv(name);
    char *list = value ? strdup(value) : NULL;
    for (char *rest = list; rest;)
        visit(rules, strsep(&rest, ":"), use);
    free(list);
}

#ifdef KILN_FAULT_INJECTION
static void allow_folder_of(struct kiln_landlock *rules, const char *file, enum kiln_path_use use)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", file);
    kiln_landlock_allow(rules, dirname(path), use);
}
#endif

/* Only the libraries, as such a folder may be anyone's: LD_LIBRARY_PATH often holds ".". */
static void allow_libraries_in(struct kiln_landlock *rules, const char *folder,
                               enum kiln_path_use use)
{
    char pattern[PATH_MAX + 64];
    snprintf(pattern, sizeof pattern, "%s/{*.so,*.so.*,pocl,../share/pocl}", folder);
    bool is_allowed_whole = strncmp(folder, "/usr/lib", strlen("/usr/lib")) == 0 ||
                            strncmp(folder, "/lib/", strlen("/lib/")) == 0;
    if (!is_allowed_whole)
        visit_matches(rules, pattern, use, kiln_landlock_allow);
}

/* `entry` is a folder or a library. A bare name is found on the loader's own paths. */
static void allow_library_entry(struct kiln_landlock *rules, const char *entry,
                                enum kiln_path_use use)
{
    char path[PATH_MAX];
    struct stat file;
    if (entry[0] == '/' && realpath(entry, path) && stat(path, &file) == 0)
        allow_libraries_in(rules, S_ISDIR(file.st_mode) ? path : dirname(path), use);
}

static void allow_listed_libraries(struct kiln_landlock *rules, const char *list,
                                   enum kiln_path_use use)
{
    FILE *file = fopen(list, "re");
    if (!file)
        return;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\r\n")] = '\0';
        allow_library_entry(rules, line, use);
    }
    fclose(file);
}

/* `vendors` is a folder of .icd files, one such file, or a library. */
static void allow_vendors(struct kiln_landlock *rules, const char *vendors, enum kiln_path_use use)
{
    char pattern[PATH_MAX + 8];
    snprintf(pattern, sizeof pattern, strstr(vendors, ".icd") ? "%s" : "%s/*.icd", vendors);
    visit_matches(rules, pattern, use, kiln_landlock_allow);
    visit_matches(rules, pattern, use, allow_listed_libraries);
    allow_library_entry(rules, vendors, use);
}

/* The program's own run path, LD_LIBRARY_PATH, and the folders behind the loader's cache. */
static void allow_loader_paths(struct kiln_landlock *rules)
{
    visit_matches(rules, "/etc/ld.so.conf{,.d/*.conf}", KILN_PATH_RUN, allow_listed_libraries);
    void *program = dlopen(NULL, RTLD_NOW);
    Dl_serinfo size;
    Dl_serinfo *search =
        dlinfo(program, RTLD_DI_SERINFOSIZE, &size) == 0 ? malloc(size.dls_size) : NULL;
    if (search) {
        *search = size;
        unsigned count = dlinfo(program, RTLD_DI_SERINFO, search) == 0 ? search->dls_cnt : 0;
        for (const Dl_serpath *path = search->dls_serpath; count-- > 0; path++)
            allow_libraries_in(rules, path->dls_name, KILN_PATH_RUN);
    }
    free(search);
    dlclose(program);
}

static const char *variable_or(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

/* The driver could not create its cache, as it may not write to the folder above. */
static void allow_cache(struct kiln_landlock *rules, const char *folder)
{
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s/", folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        (void)mkdir(path, S_IRWXU);
    }
    kiln_landlock_allow(rules, folder, KILN_PATH_OWN);
}

/* PoCL's cache stays where it is. Other drivers' caches and temporary files get one folder, since
 * the user's own and /tmp hold much else. */
static void allow_opencl_caches(struct kiln_landlock *rules)
{
    char home_cache[PATH_MAX];
    char path[PATH_MAX + 16];
    const char *home = variable_or("HOME", NULL);
    snprintf(home_cache, sizeof home_cache, home ? "%s/.cache" : "%s", home ? home : "/tmp");
    const char *caches = variable_or("XDG_CACHE_HOME", home_cache);

    snprintf(path, sizeof path, "%s/pocl/kcache", caches);
    setenv("POCL_CACHE_DIR", path, false);
    allow_cache(rules, variable_or("POCL_CACHE_DIR", path));

    snprintf(path, sizeof path, "%s/kiln-drivers", caches);
    allow_cache(rules, path);
    setenv("XDG_CACHE_HOME", path, true);
    setenv("TMPDIR", path, true);
}

bool kiln_sandbox_exposes(const char *path)
{
    char inner[PATH_MAX];
    char outer[PATH_MAX];
    bool is_inside = false;
    if (!realpath(path, inner))
        return false;
    for (size_t i = 0; i < KILN_COUNT(paths); i++) {
        glob_t found;
        if (glob(paths[i].name, GLOB_BRACE | GLOB_NOSORT, NULL, &found) != 0)
            continue;
        for (size_t k = 0; k < found.gl_pathc; k++)
            is_inside |= realpath(found.gl_pathv[k], outer) &&
                         strncmp(inner, outer, strlen(outer)) == 0 &&
                         strchr("/", inner[strlen(outer)]);
        globfree(&found);
    }
    return is_inside;
}

bool kiln_driver_is_under_tool(void)
{
    return getenv("NVIDIA-PROCESS-TRACKING-CONFIGURATION") != NULL;
}

/* Returns the system calls that NVIDIA's driver needs, for CUDA and OpenCL alike. */
static uint32_t allow_nvidia(struct kiln_landlock *rules)
{
    char cache[PATH_MAX];
    snprintf(cache, sizeof cache, "%s/.nv/ComputeCache", variable_or("HOME", ""));
    if (getenv("CUDA_CACHE_PATH") || access("/dev/nvidiactl", F_OK) == 0)
        allow_cache(rules, variable_or("CUDA_CACHE_PATH", cache));
    uint32_t calls = KILN_SYSCALLS_LISTEN; /* cuInit opens a socket for sharing memory, or fails */

    const char *mps = variable_or("CUDA_MPS_PIPE_DIRECTORY", "/tmp/nvidia-mps");
    if (access(mps, F_OK) == 0) {
        kiln_landlock_allow(rules, mps, KILN_PATH_OWN);
        kiln_landlock_allow(rules, "/dev/shm", KILN_PATH_OWN);
        calls |= KILN_SYSCALLS_CONNECT;
    }
    if (kiln_driver_is_under_tool()) {
        visit_variable(rules, "CUDA_INJECTION64_PATH", KILN_PATH_RUN, allow_library_entry);
        kiln_landlock_allow(rules, "/tmp", KILN_PATH_OWN);
        kiln_landlock_allow(rules, "/dev/shm", KILN_PATH_OWN);
        kiln_landlock_allow(rules, "/proc/self/exe", KILN_PATH_READ);
        calls |= KILN_SYSCALLS_CONNECT | KILN_SYSCALLS_STREAMS | KILN_SYSCALLS_PROGRAMS;
    }
    return calls;
}

uint32_t kiln_driver_needs(enum kiln_backend_id backend, struct kiln_landlock *rules)
{
    uint32_t mine = 1U << backend;
    for (size_t i = 0; i < KILN_COUNT(paths); i++)
        if (paths[i].backends & mine)
            visit_matches(rules, paths[i].name, paths[i].use, kiln_landlock_allow);
    for (size_t i = 0; i < KILN_COUNT(variables); i++)
        if (variables[i].backends & mine)
            visit_variable(rules, variables[i].name, variables[i].use, kiln_landlock_allow);
#ifdef KILN_FAULT_INJECTION
    visit_variable(rules, "KILN_FAULT_FILE", KILN_PATH_DEVICE, allow_folder_of);
#endif
    if (!(mine & DRIVERS))
        return KILN_SYSCALLS_HOST;

    allow_loader_paths(rules);
    uint32_t calls = KILN_SYSCALLS_HOST | allow_nvidia(rules);
    if (mine != OPENCL)
        return calls;
    allow_vendors(rules, "/etc/OpenCL/vendors", KILN_PATH_RUN);
    visit_variable(rules, "OCL_ICD_VENDORS", KILN_PATH_RUN, allow_vendors);
    visit_variable(rules, "OPENCL_VENDOR_PATH", KILN_PATH_RUN, allow_vendors);
    visit_variable(rules, "OCL_ICD_FILENAMES", KILN_PATH_RUN, allow_library_entry);
    allow_opencl_caches(rules);
    return calls | KILN_SYSCALLS_PROGRAMS | KILN_SYSCALLS_PINNING;
}
