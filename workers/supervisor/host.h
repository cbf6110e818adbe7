/* Device hosts and their sockets: starting, watching, killing and reaping them. */
#ifndef KILN_WORKERS_SUPERVISOR_HOST_H
#define KILN_WORKERS_SUPERVISOR_HOST_H

#include "workers/ipc/wire.h"
#include "workers/supervisor/shared.h"

/* A socket that the pool's loop waits on. */
struct kiln_endpoint {
    int socket; /* -1 once closed */
    struct kiln_host *host;
    struct kiln_channel *channel; /* NULL on the host's own socket */
};

/* The way to one worker thread in a host. Its generation owns it. */
struct kiln_channel {
    struct kiln_worker worker; /* first, so that the scheduler's worker can be cast to it */
    struct kiln_endpoint endpoint;
    struct kiln_generation *generation;
    bool ready;
    struct kiln_device_context_stats stats; /* as last reported */
    TAILQ_ENTRY(kiln_channel) link;
};

/* Contexts that agree in all of this share a host. */
struct kiln_host_key {
    uint64_t devices;
    struct kiln_arena *bodies;
    bool trial;
};

/* A host only moves down this list. */
enum kiln_host_state {
    KILN_HOST_RUNNING,
    KILN_HOST_RETIRING, /* works on, but takes no new generation */
    KILN_HOST_LOST,     /* killed; its tasks and generations have yet to be dealt with */
    KILN_HOST_EXITING,  /* has yet to be reaped */
};

/* Only host.c writes to it. */
struct kiln_host {
    struct kiln_host_key key;
    struct kiln_arena *replies;
    struct kiln_endpoint endpoint;
    TAILQ_HEAD(, kiln_channel) channels;

    enum kiln_host_state state;
    uint64_t since_ns; /* in that state */
    enum kiln_loss loss;
    char cause[320]; /* of the loss: words that follow "The host" */

    pid_t pid; /* 0 once reaped */
    int wait_status;
    bool answered; /* it has loaded its driver, so it must answer each ping in time */
    uint32_t silent_checks;
    uint32_t stopped_checks;
    TAILQ_ENTRY(kiln_host) link;
};

struct kiln_hosts {
    const struct kiln_supervisor_shared *shared;
    TAILQ_HEAD(, kiln_host) list;
    uint64_t next_check_ns;
    uint64_t next_trim_ns;
};

static inline bool kiln_host_is_alive(const struct kiln_host *host)
{
    return host->state < KILN_HOST_LOST;
}

void kiln_hosts_init(struct kiln_hosts *hosts, const struct kiln_supervisor_shared *shared);

/* The running host with that key, which is started if there is none. */
KILN_MUST_CHECK enum kiln_status kiln_hosts_get(struct kiln_hosts *hosts, struct kiln_host_key key,
                                                uint64_t now_ns, struct kiln_host **out,
                                                struct kiln_error *err);

/* Pings the hosts when that is due, and loses those that are stopped or silent. */
void kiln_hosts_check(struct kiln_hosts *hosts, uint64_t now_ns);

/* A lost host whose cause of death is settled, or NULL. Each is returned once, and the caller must
 * then end its tasks and generations. */
struct kiln_host *kiln_hosts_take_lost(struct kiln_hosts *hosts, uint64_t now_ns);

/* Ends the hosts that have no channel, and frees those that have exited. */
void kiln_hosts_sweep(struct kiln_hosts *hosts, uint64_t now_ns);

/* Whether a host that was asked to exit may still hold memory on one of the devices. */
bool kiln_hosts_are_exiting(const struct kiln_hosts *hosts, uint64_t devices);

/* Now and then, frees the pages of the arenas' idle blocks. */
void kiln_hosts_trim_arenas(struct kiln_hosts *hosts, uint64_t now_ns);

void kiln_host_retire(struct kiln_host *host);

/* Kills the host, unless it is lost already, and marks its workers as lost. */
KILN_PRINTF(5)
void kiln_host_lose(const struct kiln_supervisor_shared *shared, struct kiln_host *host,
                    enum kiln_loss loss, uint64_t now_ns, const char *format, ...);

/* Opens the channel's socket and adds its worker to the scheduler. The host's end is added to
 * `far_ends`. Even after a failure, the channel must be removed. */
KILN_MUST_CHECK enum kiln_status kiln_host_add_channel(const struct kiln_supervisor_shared *shared,
                                                       struct kiln_host *host,
                                                       struct kiln_channel *channel,
                                                       struct kiln_fds *far_ends,
                                                       struct kiln_error *err);
void kiln_host_remove_channel(const struct kiln_supervisor_shared *shared,
                              struct kiln_channel *channel);

/* Loses the host, after a packet could not be sent to it. */
void kiln_endpoint_lose(const struct kiln_supervisor_shared *shared,
                        const struct kiln_endpoint *endpoint, uint64_t now_ns);

/* A host that cannot be reached is lost. */
void kiln_endpoint_send(const struct kiln_supervisor_shared *shared,
                        const struct kiln_endpoint *endpoint, const struct kiln_packet *packet,
                        uint64_t now_ns);

/* Something came from the endpoint, so its host is not silent. */
void kiln_endpoint_heard(const struct kiln_endpoint *endpoint);

void kiln_endpoint_close(const struct kiln_supervisor_shared *shared,
                         struct kiln_endpoint *endpoint);

#endif
