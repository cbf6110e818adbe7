#include "workers/codec/template.h"

#include "workers/codec/serve.h"
#include "workers/ipc/process.h"
#include "workers/ipc/wire.h"
#include "workers/sandbox/sandbox.h"

#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_CHILDREN = 4096, /* above the jobs that a host can have in flight, and its idle processes */
};

enum source {
    SOURCE_HOST,
    SOURCE_ENDINGS,
    SOURCE_FIRST_LEASH,
};

struct child {
    pid_t pid;
    int leash;
};

struct nursery {
    uint32_t count;
    struct child children[MAX_CHILDREN];
    struct pollfd sources[SOURCE_FIRST_LEASH + MAX_CHILDREN];
};

static void limit_resources(const struct kiln_template_setup *setup)
{
    (void)mallopt(M_MMAP_THRESHOLD, (int)(setup->kept_heap_bytes / 2));
    (void)mallopt(M_TRIM_THRESHOLD, (int)setup->kept_heap_bytes);
    /* Crashes must not fill the disk. 1, unlike 0, also stops a dump that is piped to a program. */
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1});
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) /* they map terabytes */
    (void)setrlimit(RLIMIT_DATA, &(struct rlimit){setup->max_data_bytes, setup->max_data_bytes});
#endif
}

/* The standard outputs are the server's log, in which a codec could forge lines. */
static void mute(void)
{
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    dup2(STDIN_FILENO, STDOUT_FILENO);
    dup2(STDIN_FILENO, STDERR_FILENO);
#endif
}

/* Libraries complain in plain text of what the machine lacks. A job that needs it says so itself.
 */
static void preload_codecs(void)
{
    int log = dup(STDERR_FILENO);
    dup2(STDIN_FILENO, STDERR_FILENO);
    for (enum kiln_format format = 0; format < KILN_FORMAT_COUNT; format++) {
        const struct kiln_codec *codec = kiln_codec_get(format);
        if (codec && codec->preload)
            codec->preload();
    }
    kiln_lettering_preload();
    dup2(log, STDERR_FILENO);
    close(log);
}

static _Noreturn void become_codec_process(struct nursery *nursery, const struct kiln_fds *sockets,
                                           pid_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent ||
        dup2(sockets->items[0], KILN_CHILD_SOCKET) < 0)
        _exit(EXIT_FAILURE);
    close(sockets->items[0]);
    close(sockets->items[1]);
    close(nursery->sources[SOURCE_ENDINGS].fd);
    for (uint32_t i = 0; i < nursery->count; i++)
        close(nursery->children[i].leash);
    prctl(PR_SET_NAME, "kiln-codec");
    kiln_lower_priority();
    mute();
    kiln_sandbox_enter_codec();
    _exit(kiln_codec_serve(KILN_CHILD_SOCKET));
}

/* False once the host has closed the socket. */
static bool start_child(struct nursery *nursery)
{
    char nothing;
    struct kiln_fds sockets;
    if (kiln_wire_receive(nursery->sources[SOURCE_HOST].fd, &nothing, 1, &sockets) <= 0)
        return false;
    pid_t self = getpid();
    pid_t pid = sockets.count == 2 && nursery->count < MAX_CHILDREN ? fork() : -1;
    if (pid == 0)
        become_codec_process(nursery, &sockets, self);
    if (pid > 0) {
        int leash = sockets.items[--sockets.count];
        nursery->sources[SOURCE_FIRST_LEASH + nursery->count] = (struct pollfd){leash, POLLIN};
        nursery->children[nursery->count++] = (struct child){pid, leash};
    }
    kiln_fds_close(&sockets);
    return true;
}

static void kill_unwanted(struct nursery *nursery)
{
    for (uint32_t i = 0; i < nursery->count; i++) {
        struct pollfd *leash = &nursery->sources[SOURCE_FIRST_LEASH + i];
        if (leash->revents) {
            kill(nursery->children[i].pid, SIGKILL);
            *leash = (struct pollfd){.fd = -1};
        }
    }
}

static void report_end(struct nursery *nursery, pid_t pid, int wait_status)
{
    for (uint32_t i = 0; i < nursery->count; i++) {
        struct child *child = &nursery->children[i];
        if (child->pid != pid)
            continue;
        bool heard =
            kiln_wire_send(child->leash, &(struct kiln_packet){&wait_status, sizeof wait_status});
        (void)heard; /* the host does not wait for an idle one */
        close(child->leash);
        *child = nursery->children[--nursery->count];
        nursery->sources[SOURCE_FIRST_LEASH + i] =
            nursery->sources[SOURCE_FIRST_LEASH + nursery->count];
        return;
    }
}

static void reap(struct nursery *nursery)
{
    struct signalfd_siginfo notice;
    if (read(nursery->sources[SOURCE_ENDINGS].fd, &notice, sizeof notice) < 0)
        return;
    int wait_status;
    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG)) > 0;)
        report_end(nursery, pid, wait_status);
}

static int watch_endings(void)
{
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGCHLD);
    signal(SIGCHLD, SIG_DFL); /* were it ignored, a child's id could be reused before its kill */
    sigprocmask(SIG_BLOCK, &endings, NULL);
    return signalfd(-1, &endings, SFD_NONBLOCK);
}

static void serve(struct nursery *nursery)
{
    for (bool open = true; open;) {
        if (poll(nursery->sources, SOURCE_FIRST_LEASH + nursery->count, -1) <= 0)
            continue;
        kill_unwanted(nursery);
        if (nursery->sources[SOURCE_ENDINGS].revents)
            reap(nursery);
        if (nursery->sources[SOURCE_HOST].revents)
            open = start_child(nursery);
    }
    for (uint32_t i = 0; i < nursery->count; i++)
        kill(nursery->children[i].pid, SIGKILL);
    while (wait(NULL) > 0)
        continue;
}

int kiln_template_main(int socket)
{
    struct kiln_template_setup setup;
    struct nursery nursery;
    nursery.count = 0;
    nursery.sources[SOURCE_HOST] = (struct pollfd){socket, POLLIN};
    nursery.sources[SOURCE_ENDINGS] = (struct pollfd){watch_endings(), POLLIN};
    if (nursery.sources[SOURCE_ENDINGS].fd < 0 ||
        kiln_wire_receive(socket, &setup, sizeof setup, NULL) != sizeof setup)
        return EXIT_FAILURE;
    preload_codecs();
    limit_resources(&setup);
    kiln_sandbox_enter_template();
    serve(&nursery);
    return EXIT_SUCCESS;
}
