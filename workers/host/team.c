#include "workers/host/team.h"

#include "workers/host/worker.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct member {
    struct kiln_worker_setup setup;
    pthread_t thread;
};

struct kiln_team {
    struct kiln_fds sockets;
    int ended_fd;
    struct member members[KILN_MAX_BACKEND_DEVICES];
};

static void report_no_thread(int socket)
{
    struct kiln_report report = {.kind = KILN_REPORT_NOT_STARTED};
    kiln_fail(&report.result.error, KILN_INTERNAL,
              "The host could not start a worker. Check its limits on threads, open files and "
              "memory.");
    if (!kiln_wire_send(socket, &(struct kiln_packet){&report, sizeof report}))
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
static void *lead(void *argument)
{
    struct kiln_team *team = argument;
    uint32_t running = 1;
    for (; running < team->sockets.count; running++) {
        struct member *member = &team->members[running];
        if (pthread_create(&member->thread, NULL, work, &member->setup) != 0) {
            report_no_thread(member->setup.socket);
            break;
        }
    }
    work(&team->members[0].setup);
    for (uint32_t i = 1; i < running; i++)
        pthread_join(team->members[i].thread, NULL);
    if (write(team->ended_fd, (const void *)&argument, sizeof argument) != sizeof argument)
        _exit(EXIT_FAILURE);
    return NULL;
}

static void assign_devices(struct kiln_team *team, const struct kiln_host_shared *shared,
                           const struct kiln_command *command)
{
    uint32_t left = command->device_mask;
    for (uint32_t i = 0; left; i++, left &= left - 1) {
        team->members[i] = (struct member){
            .setup = {.shared = shared,
                      .socket = team->sockets.items[i],
                      .streams = command->streams,
                      .context = {.device = (uint32_t)__builtin_ctz(left),
                                  .span_mask = command->device_mask}},
        };
    }
}

bool kiln_team_start(const struct kiln_host_shared *shared, const struct kiln_command *command,
                     struct kiln_fds *sockets, int ended_fd)
{
    bool all_arrived = sockets->count == (uint32_t)__builtin_popcount(command->device_mask);
    struct kiln_team *team = all_arrived ? malloc(sizeof *team) : NULL;
    if (team) {
        *team = (struct kiln_team){.sockets = *sockets, .ended_fd = ended_fd};
        assign_devices(team, shared, command);
        if (pthread_create(&team->members[0].thread, NULL, lead, team) == 0)
            return true;
        free(team);
    }
    for (uint32_t i = 0; i < sockets->count; i++)
        report_no_thread(sockets->items[i]);
    kiln_fds_close(sockets);
    return false;
}

void kiln_team_join(struct kiln_team *team)
{
    pthread_join(team->members[0].thread, NULL);
    kiln_fds_close(&team->sockets);
    free(team);
}
