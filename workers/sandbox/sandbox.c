#include "workers/sandbox/sandbox.h"

#include "workers/sandbox/driver_needs.h"
#include "workers/sandbox/syscalls.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Lets a test stand in for a kernel that lacks a mechanism. */
static bool is_withheld(const char *mechanism)
{
#ifdef KILN_FAULT_INJECTION
    const char *names = getenv("KILN_FAULT_WITHOUT");
    return names && strstr(names, mechanism);
#else
    (void)mechanism;
    return false;
#endif
}

struct kiln_sandbox_support kiln_sandbox_support(void)
{
    /* A kernel that takes filters gets as far as reading this one. */
    bool has_seccomp = prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) != 0 && errno == EFAULT;
    return (struct kiln_sandbox_support){
        .seccomp = has_seccomp && !is_withheld("seccomp"),
        .landlock_abi = is_withheld("landlock") ? 0 : kiln_landlock_abi(),
    };
}

static void require(bool succeeded, const char *action)
{
    if (succeeded)
        return;
    fprintf(stderr, "kiln: a child process could not %s: %s\n", action, strerror(errno));
    _exit(EXIT_FAILURE);
}

static void drop_privileges(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "forgo new privileges");
    require(syscall(SYS_capset, &header, none) == 0, "drop its capabilities");
}

/* `rules` has no descriptor without Landlock. `calls` is a set of enum kiln_syscall_group. */
static void enter(struct kiln_sandbox_support support, struct kiln_landlock *rules, uint32_t calls)
{
    drop_privileges();
    if (support.landlock_abi)
        require(kiln_landlock_enforce(rules), "limit its files with Landlock");
    if (support.seccomp)
        require(kiln_syscalls_limit(calls), "limit its system calls with seccomp");
}

void kiln_sandbox_enter_driver(enum kiln_backend_id backend,
                               const struct kiln_sandbox_options *options)
{
    if (options->unconfined)
        return;
    struct kiln_sandbox_support support = kiln_sandbox_support();
    struct kiln_landlock rules;
    kiln_landlock_begin(&rules, support.landlock_abi, kiln_driver_is_under_tool(), options);
    uint32_t calls = kiln_driver_needs(backend, &rules);
#ifdef __SANITIZE_ADDRESS__
    /* The leak checker traces this process's threads. Landlock keeps it from any others. */
    calls |= KILN_SYSCALLS_PROGRAMS | KILN_SYSCALLS_TRACING;
#endif
    enter(support, &rules, calls);
}

static void enter_without_files(uint32_t calls)
{
    struct kiln_sandbox_support support = kiln_sandbox_support();
    struct kiln_landlock rules;
    kiln_landlock_begin(&rules, support.landlock_abi, false, NULL);
    enter(support, &rules, calls);
}

void kiln_sandbox_enter_template(void)
{
    enter_without_files(KILN_SYSCALLS_TEMPLATE);
}

/* A Landlock domain of its own also separates it from the template's other children. */
void kiln_sandbox_enter_codec(void)
{
    enter_without_files(0);
}
