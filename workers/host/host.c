#include "workers/host/host.h"

#include "core/base/machine.h"
#include "core/base/memory_budget.h"
#include "workers/codec/processes.h"
#include "workers/codec/profiles.h"
#include "workers/device_files.h"
#include "workers/discovery.h"
#include "workers/host/codec_pool.h"
#include "workers/host/worker_group.h"
#include "workers/ipc/wire.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define IDLE_CODEC_PROCESS_NS (5 * KILN_NS_PER_SECOND)

/* What a codec may map beyond any plan: its libraries' data, and a stack for each of its threads.
 */
#define CODEC_SLACK_BYTES (256 * KILN_MIB)
#define STACK_BYTES (8 * KILN_MIB)

struct host {
    int socket;
    const struct kiln_sandbox_options *sandbox;
    struct kiln_host_shared shared;
    struct kiln_host_request set_up;
    int ended[2]; /* a pipe, on which each group gives its address when it can be joined */
    uint32_t groups;
};

static void *map_whole(int fd, int access, size_t *bytes)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return NULL;
    *bytes = (size_t)file.st_size;
    void *base = mmap(NULL, *bytes, access, MAP_SHARED | MAP_NORESERVE, fd, 0);
    if (base == MAP_FAILED)
        return NULL;
    madvise(base, *bytes, MADV_DONTDUMP);
    return base;
}

/* A mapping made through a descriptor that cannot write can never be made writable. The mode keeps
 * the file from being opened for writing through /proc, on a kernel without Landlock. */
static bool give_up_writing(int *fd)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", *fd);
    int read_only = fchmod(*fd, S_IRUSR) == 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    kiln_fd_close(fd);
    *fd = read_only;
    return read_only >= 0;
}

static bool set_up(struct host *host)
{
    struct kiln_host_shared *shared = &host->shared;
    struct kiln_fds fds;
    if (kiln_wire_receive(host->socket, &host->set_up, sizeof host->set_up, &fds) <= 0 ||
        fds.count != 2)
        return false;
    if (host->sandbox->unconfined || give_up_writing(&fds.items[0]))
        shared->bodies.data = map_whole(fds.items[0], PROT_READ, &shared->bodies.size);
    shared->replies = map_whole(fds.items[1], PROT_READ | PROT_WRITE, &shared->replies_bytes);
    kiln_fds_close(&fds);
    if (!shared->bodies.data || !shared->replies || pipe2(host->ended, O_CLOEXEC) != 0) {
        perror("kiln: a host could not map its shared memory");
        return false;
    }
    return true;
}

/* 32 and 64 MiB are the ceilings of glibc's own sliding thresholds. Below them it gives back a
 * decoder's blocks after each job, and the next takes thousands of page faults. Each thread may
 * keep as much, so little memory lowers them. */
static uint64_t kept_heap_bytes(void)
{
    return KILN_MIN(64 * KILN_MIB, kiln_memory_budget_read().heap_bytes);
}

static bool start_codec_processes(struct host *host)
{
    uint32_t cores = kiln_usable_cores();
    uint64_t max_kept_bytes = kiln_memory_budget_read().codec_bytes;
    struct kiln_codec_processes_options options = {
        .each = {.max_data_bytes =
                     host->set_up.max_decoded_bytes + CODEC_SLACK_BYTES + cores * STACK_BYTES,
                 .kept_heap_bytes = KILN_MIN(kept_heap_bytes(), max_kept_bytes / 4)},
        .max_kept_bytes = max_kept_bytes,
    };
    struct kiln_error err;
    host->shared.profiles = kiln_profile_cache_create();
    enum kiln_status status =
        host->shared.profiles
            ? kiln_codec_processes_create(&options, &host->shared.codec_processes, &err)
            : kiln_fail_memory(&err);
    if (status != KILN_OK)
        fprintf(stderr, "kiln: a host has no codec processes. %s\n", err.detail);
    return status == KILN_OK;
}

/* Each of CUDA's hardware queues adds about 35 ms to a host's start. */
static void ask_for_few_queues(uint32_t streams)
{
    char count[16];
    snprintf(count, sizeof count, "%u", streams);
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", count, true);
}

/* The driver may set environment variables, so it opens before any other thread exists. If it does
 * not open, each worker reports why. */
static bool open_driver(struct host *host)
{
    struct kiln_host_shared *shared = &host->shared;
    if (host->set_up.backend == KILN_BACKEND_CUDA && host->set_up.streams > 0)
        ask_for_few_queues(host->set_up.streams);
    enum kiln_status status =
        kiln_driver_open(host->set_up.backend, &shared->driver, &shared->driver_error);
    if (!kiln_discovery_receive(host->socket, shared->driver))
        return false;
    if (status != KILN_OK || host->set_up.codec_threads == 0)
        return true;
    shared->codecs = kiln_codec_pool_create(host->set_up.codec_threads);
    if (!shared->codecs)
        fprintf(stderr, "kiln: a host could not start its codec threads\n");
    return shared->codecs != NULL;
}

/* False once the front has closed the socket. */
static bool handle_request(struct host *host)
{
    struct kiln_host_request request;
    struct kiln_fds sockets;
    if (kiln_wire_receive(host->socket, &request, sizeof request, &sockets) <= 0)
        return false;
    if (request.kind == KILN_HOST_REQUEST_PING) {
        kiln_codec_processes_trim(host->shared.codec_processes, IDLE_CODEC_PROCESS_NS);
        return kiln_wire_send(host->socket, &(struct kiln_packet){"", 1});
    }
    host->groups += kiln_worker_group_start(&host->shared, &request, &sockets, host->ended[1]);
    return true;
}

static void join_group(struct host *host)
{
    void *group;
    if (read(host->ended[0], (void *)&group, sizeof group) != sizeof group)
        return;
    kiln_worker_group_join(group);
    host->groups--;
    malloc_trim(0);
}

/* The template sees no job, so none is to blame. The front takes SIGKILL for an outside cause. */
static void follow_template(void)
{
    fprintf(stderr, "kiln: a host lost the template of its codec processes\n");
    raise(SIGKILL);
}

/* Before any other thread exists. */
static void prepare_heap(void)
{
    uint64_t kept_bytes = kept_heap_bytes(); /* another allocator may refuse these */
    (void)mallopt(M_MMAP_THRESHOLD, (int)(kept_bytes / 2));
    (void)mallopt(M_TRIM_THRESHOLD, (int)kept_bytes);

    /* Where another allocator stands in, as under a sanitizer or with jemalloc, the first trim sets
     * glibc's own up, and that crashes if two threads do it at once. */
    malloc_trim(0);
}

int kiln_host_main(int socket, const struct kiln_sandbox_options *sandbox)
{
    prepare_heap();
    struct host host = {.socket = socket, .sandbox = sandbox};
    if (!set_up(&host) || !start_codec_processes(&host))
        return EXIT_FAILURE;
    kiln_device_files_create(host.set_up.backend);
    kiln_sandbox_enter_driver(host.set_up.backend, sandbox);
    if (!open_driver(&host))
        return EXIT_FAILURE;

    for (bool open = true; open;) {
        struct pollfd sources[] = {{host.ended[0], POLLIN},
                                   {socket, POLLIN},
                                   {kiln_codec_processes_fd(host.shared.codec_processes), POLLIN}};
        if (poll(sources, KILN_COUNT(sources), -1) <= 0)
            continue;
        if (sources[2].revents)
            follow_template();
        if (sources[0].revents)
            join_group(&host);
        else
            open = handle_request(&host);
    }
    if (host.groups > 0)
        _exit(EXIT_FAILURE); /* the front died, so nobody wants their work */
    kiln_codec_pool_destroy(&host.shared.codecs);
    kiln_codec_processes_destroy(&host.shared.codec_processes);
    kiln_profile_cache_destroy(&host.shared.profiles);
    kiln_driver_close(&host.shared.driver);
    return EXIT_SUCCESS;
}
