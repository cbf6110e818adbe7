#include "workers/host/worker_group.h"

#include "core/base/memory_budget.h"
#include "workers/host/worker.h"
#include "workers/pool.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* What a spare worker's pool keeps between jobs: enough for a thumbnail's buffers. */
#define SPARE_IDLE_BYTES (8 * KILN_MIB)

struct member {
    struct kiln_worker_setup setup;
    pthread_t thread;
};

struct kiln_worker_group {
    struct kiln_fds sockets;
    int ended_fd;
    struct member members[KILN_MAX_BACKEND_DEVICES];
};

static void report_no_thread(int socket)
{
    struct kiln_worker_event event = {.kind = KILN_WORKER_EVENT_NOT_STARTED};
    kiln_fail(&event.result.error, KILN_INTERNAL,
              "The host could not start a worker. Check its limits on threads, open files and "
              "memory.");
    if (!kiln_wire_send(socket, &(struct kiln_packet){&event, sizeof event}))
        _exit(EXIT_FAILURE);
}

static void *work(void *argument)
{
    const struct kiln_worker_setup *setup = argument;
    pthread_setname_np(pthread_self(), "kiln-worker");
    kiln_host_worker_run(setup);
    return NULL;
}

/* The first worker's thread starts and joins the others, so that the host's own never waits. */
static void *run_group(void *argument)
{
    struct kiln_worker_group *group = argument;
    uint32_t running = 1;
    for (; running < group->sockets.count; running++) {
        struct member *member = &group->members[running];
        if (pthread_create(&member->thread, NULL, work, &member->setup) != 0) {
            report_no_thread(member->setup.socket);
            break;
        }
    }
    work(&group->members[0].setup);
    for (uint32_t i = 1; i < running; i++)
        pthread_join(group->members[i].thread, NULL);
    if (write(group->ended_fd, (const void *)&argument, sizeof argument) != sizeof argument)
        _exit(EXIT_FAILURE);
    return NULL;
}

static void assign_devices(struct kiln_worker_group *group, const struct kiln_host_shared *shared,
                           const struct kiln_host_request *request)
{
    uint32_t left = request->device_mask;
    for (uint32_t i = 0; left; i++, left &= left - 1) {
        group->members[i] = (struct member){
            .setup = {.shared = shared,
                      .socket = group->sockets.items[i],
                      .streams = request->streams,
                      .has_spare = request->spare_streams,
                      .context = {.device = (uint32_t)__builtin_ctz(left),
                                  .span_mask = request->device_mask,
                                  .has_few_streams = request->streams < KILN_MAX_WORKER_STREAMS}},
        };
    }
    if (request->spare_worker) {
        struct kiln_worker_setup *spare = &group->members[1].setup;
        *spare = group->members[0].setup;
        spare->socket = group->sockets.items[1];
        spare->has_spare = true;
        spare->context.max_idle_bytes =
            KILN_MIN(SPARE_IDLE_BYTES, kiln_memory_budget_read().cpu_pool_bytes);
    }
}

bool kiln_worker_group_start(const struct kiln_host_shared *shared,
                             const struct kiln_host_request *request, struct kiln_fds *sockets,
                             int ended_fd)
{
    bool all_arrived = sockets->count ==
                       (uint32_t)__builtin_popcount(request->device_mask) + request->spare_worker;
    struct kiln_worker_group *group = all_arrived ? malloc(sizeof *group) : NULL;
    if (group) {
        *group = (struct kiln_worker_group){.sockets = *sockets, .ended_fd = ended_fd};
        assign_devices(group, shared, request);
        if (pthread_create(&group->members[0].thread, NULL, run_group, group) == 0)
            return true;
        free(group);
    }
    for (uint32_t i = 0; i < sockets->count; i++)
        report_no_thread(sockets->items[i]);
    kiln_fds_close(sockets);
    return false;
}

void kiln_worker_group_join(struct kiln_worker_group *group)
{
    pthread_join(group->members[0].thread, NULL);
    kiln_fds_close(&group->sockets);
    free(group);
}
