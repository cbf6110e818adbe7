#include "workers/sandbox/syscalls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#define EVERYONE 0U
#define WHOLE_INT UINT32_MAX /* the kernel ignores an int's upper half, so a filter must too */
#define OWN_PID UINT32_MAX   /* as a value */
#define SOCKET_TYPE_MASK 0xFU
#define NEW_NAMESPACES                                                                             \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID |  \
     CLONE_NEWNET)

/* It covers the named calls where each argument, under its mask, has the value. */
struct rule {
    uint32_t groups; /* any of which brings it */
    const char *names;
    struct {
        uint32_t index, mask, value;
    } arguments[2];
};

/* clone3 and openat2 are left out because a filter cannot read their flags; glibc does without
 * them. Landlock does not govern chmod, chown, utimes or setxattr, so those are left out too. */
static const struct rule allowed[] = {
    {EVERYONE, "brk munmap mremap madvise futex set_robust_list rseq membarrier sched_yield "
               "sched_getaffinity getcpu exit exit_group restart_syscall getpid gettid "
               "rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack clock_gettime clock_getres "
               "clock_nanosleep nanosleep gettimeofday time getrandom sysinfo uname "
               "read write writev recvmsg sendmsg close"},
    {EVERYONE, "mmap mprotect", {{2, PROT_EXEC, 0}}},
    {EVERYONE, "clone", {{0, CLONE_THREAD | NEW_NAMESPACES, CLONE_THREAD}}},
    {EVERYONE, "kill tgkill", {{0, WHOLE_INT, OWN_PID}}},
    {EVERYONE, "prctl", {{0, WHOLE_INT, PR_SET_NAME}}},
    {EVERYONE, "prlimit64", {{0, WHOLE_INT, 0}, {1, WHOLE_INT, RLIMIT_DATA}}},

    {KILN_SYSCALLS_TEMPLATE, "poll ppoll wait4 waitid kill tgkill getppid dup2 dup3 prctl "
                             "capset seccomp landlock_create_ruleset landlock_restrict_self"},
    {KILN_SYSCALLS_TEMPLATE | KILN_SYSCALLS_HOST,
     "getpriority setpriority",
     {{0, WHOLE_INT, PRIO_PROCESS}, {1, WHOLE_INT, 0}}},
    {KILN_SYSCALLS_TEMPLATE | KILN_SYSCALLS_PROGRAMS, "clone", {{0, NEW_NAMESPACES, 0}}},

    {KILN_SYSCALLS_HOST,
     "mmap mprotect msync mincore mlock mlock2 munlock mbind get_mempolicy set_mempolicy "
     "memfd_create creat stat lstat fstat newfstatat statx statfs fstatfs access faccessat "
     "faccessat2 readlink readlinkat getdents64 getcwd chdir fchdir mkdir mkdirat rmdir unlink "
     "unlinkat rename renameat renameat2 link linkat symlink symlinkat mknod mknodat umask lseek "
     "readv pread64 pwrite64 preadv pwritev sendfile copy_file_range ftruncate fallocate fsync "
     "fdatasync fadvise64 flock fcntl ioctl dup dup2 dup3 close_range pipe pipe2 poll ppoll select "
     "pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd eventfd2 "
     "timerfd_create timerfd_settime timerfd_gettime recvfrom sendto shutdown getsockopt "
     "setsockopt getsockname getpeername pause rt_sigsuspend rt_sigtimedwait wait4 waitid getppid "
     "getpgrp getuid geteuid getgid getegid getresuid getresgid getgroups capget getrlimit "
     "getrusage times sched_getparam sched_getscheduler sched_get_priority_min "
     "sched_get_priority_max prctl"},
    /* Landlock lets a file that may only be read be truncated, before its third version. */
    {KILN_SYSCALLS_HOST, "open", {{1, O_TRUNC, 0}}},
    {KILN_SYSCALLS_HOST, "open", {{1, O_ACCMODE, O_WRONLY}}},
    {KILN_SYSCALLS_HOST, "open", {{1, O_ACCMODE, O_RDWR}}},
    {KILN_SYSCALLS_HOST, "openat", {{2, O_TRUNC, 0}}},
    {KILN_SYSCALLS_HOST, "openat", {{2, O_ACCMODE, O_WRONLY}}},
    {KILN_SYSCALLS_HOST, "openat", {{2, O_ACCMODE, O_RDWR}}},
    {KILN_SYSCALLS_HOST, "prlimit64 sched_setaffinity", {{0, WHOLE_INT, 0}}},
    /* A datagram socket could send to any address, even as one of a pair. */
    {KILN_SYSCALLS_HOST,
     "socketpair",
     {{0, WHOLE_INT, AF_UNIX}, {1, SOCKET_TYPE_MASK, SOCK_SEQPACKET}}},
    {KILN_SYSCALLS_HOST,
     "socketpair",
     {{0, WHOLE_INT, AF_UNIX}, {1, SOCKET_TYPE_MASK, SOCK_STREAM}}},

    {KILN_SYSCALLS_PROGRAMS, "fork vfork execve arch_prctl set_tid_address"},
    {KILN_SYSCALLS_PINNING, "sched_setaffinity"},
    {KILN_SYSCALLS_LISTEN,
     "socket",
     {{0, WHOLE_INT, AF_UNIX}, {1, SOCKET_TYPE_MASK, SOCK_SEQPACKET}}},
    {KILN_SYSCALLS_LISTEN, "bind listen accept accept4"},
    {KILN_SYSCALLS_CONNECT, "connect"},
    {KILN_SYSCALLS_STREAMS,
     "socket",
     {{0, WHOLE_INT, AF_UNIX}, {1, SOCKET_TYPE_MASK, SOCK_STREAM}}},
    {KILN_SYSCALLS_TRACING, "getdents ptrace"},
};

/* Exceptions to the above: ways to have the kernel signal another process, to type into the
 * server's terminal, and to outlive the server. */
static const struct rule refused[] = {
    {KILN_SYSCALLS_HOST, "fcntl", {{1, WHOLE_INT, F_SETOWN}}},
    {KILN_SYSCALLS_HOST, "fcntl", {{1, WHOLE_INT, F_SETOWN_EX}}},
    {KILN_SYSCALLS_HOST, "fcntl", {{1, WHOLE_INT, F_SETFL}, {2, O_ASYNC, O_ASYNC}}},
    {KILN_SYSCALLS_HOST, "ioctl", {{1, WHOLE_INT, FIOASYNC}}},
    {KILN_SYSCALLS_HOST, "ioctl", {{1, WHOLE_INT, FIOSETOWN}}},
    {KILN_SYSCALLS_HOST, "ioctl", {{1, WHOLE_INT, SIOCSPGRP}}},
    {KILN_SYSCALLS_HOST, "ioctl", {{1, WHOLE_INT, TIOCSTI}}},
    {KILN_SYSCALLS_HOST, "ioctl", {{1, WHOLE_INT, TIOCLINUX}}},
    {KILN_SYSCALLS_HOST, "prctl", {{0, WHOLE_INT, PR_SET_PDEATHSIG}}},
};

/* These succeed without running, and so tell nothing. Cairo asks whether a font's file is readable
 * before it asks for the font, which it then gets from memory. */
static const struct rule feigned[] = {{EVERYONE, "access faccessat"}};

/* These return 0 or a negated errno value, as libseccomp does. */
static int add_rule(scmp_filter_ctx filter, uint32_t action, const struct rule *rule)
{
    struct scmp_arg_cmp tests[KILN_COUNT(rule->arguments)] = {0};
    unsigned count = 0;
    for (; count < KILN_COUNT(tests) && rule->arguments[count].mask; count++) {
        uint32_t value = rule->arguments[count].value;
        tests[count] = (struct scmp_arg_cmp){rule->arguments[count].index, SCMP_CMP_MASKED_EQ,
                                             rule->arguments[count].mask,
                                             value == OWN_PID ? (uint32_t)getpid() : value};
    }
    int failure = 0;
    for (const char *rest = rule->names; *rest && !failure; rest += strspn(rest, " ")) {
        char name[32];
        rest += snprintf(name, sizeof name, "%.*s", (int)strcspn(rest, " "), rest);
        failure = seccomp_rule_add_array(filter, action, seccomp_syscall_resolve_name(name), count,
                                         tests);
    }
    return failure;
}

static int load(const struct rule *rules, size_t count, uint32_t groups, uint32_t action,
                uint32_t otherwise)
{
    scmp_filter_ctx filter = seccomp_init(otherwise);
    if (!filter)
        return -ENOMEM;
    /* Some kernels slow down any process with a filter, to guard sandboxes within it. We have none.
     */
    (void)seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1);
    int failure = 0;
    for (size_t i = 0; i < count && !failure; i++)
        if (rules[i].groups == EVERYONE || (rules[i].groups & groups))
            failure = add_rule(filter, action, &rules[i]);
    for (size_t i = 0; i < KILN_COUNT(feigned) && !failure && !(groups & KILN_SYSCALLS_HOST); i++)
        failure = add_rule(filter, SCMP_ACT_ERRNO(0), &feigned[i]);
    if (!failure)
        failure = seccomp_load(filter);
    seccomp_release(filter);
    return failure;
}

bool kiln_syscalls_limit(uint32_t groups)
{
    int failure = 0;
    if (groups & KILN_SYSCALLS_HOST)
        failure = load(refused, KILN_COUNT(refused), groups, SCMP_ACT_ERRNO(EPERM), SCMP_ACT_ALLOW);
    if (!failure)
        failure =
            load(allowed, KILN_COUNT(allowed), groups, SCMP_ACT_ALLOW, SCMP_ACT_ERRNO(ENOSYS));
    errno = -failure;
    return !failure;
}
