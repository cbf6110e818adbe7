#include "workers/supervisor/host.h"

#include "core/base/memory_budget.h"
#include "workers/discovery.h"
#include "workers/ipc/process.h"
#include "workers/log.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* Silence is counted in checks, not in time, so a machine that was paused loses no host. */
enum {
    MAX_SILENT_CHECKS = 20,
    MAX_STOPPED_CHECKS = 2,
};

#define CHECK_PERIOD_NS (500 * KILN_NS_PER_MS)
#define REAP_PERIOD_NS (2 * KILN_NS_PER_MS)
#define TRIM_PERIOD_NS (5 * KILN_NS_PER_SECOND)
#define CAUSE_TIMEOUT_NS KILN_NS_PER_SECOND
#define EXIT_TIMEOUT_NS (10 * KILN_NS_PER_SECOND)
#define ABANDON_TIMEOUT_NS (30 * KILN_NS_PER_SECOND)

/* Address space, with room for the blocks of all the replies that batches can hold. */
#define REPLY_SPAN_BYTES (UINT64_C(1) << 38)
/* A batch frees all its blocks at once, and the next would have to fault their pages in again. */
#define IDLE_REPLY_BYTES (512 * KILN_MIB)

static const char *noun(const struct kiln_host *host)
{
    return host->key.trial ? "trial host" : "host";
}

static void enter(const struct kiln_supervisor_shared *shared, struct kiln_host *host,
                  enum kiln_host_state state, uint64_t now_ns)
{
    host->state = state;
    host->since_ns = now_ns;
    kiln_alarm_mark_dirty(shared->alarm);
}

static void kill_host(const struct kiln_host *host)
{
    if (host->pid > 0)
        kill(host->pid, SIGKILL);
}

void kiln_host_retire(struct kiln_host *host)
{
    host->state = KILN_MAX(host->state, KILN_HOST_RETIRING);
}

void kiln_host_lose(const struct kiln_supervisor_shared *shared, struct kiln_host *host,
                    enum kiln_loss loss, uint64_t now_ns, const char *format, ...)
{
    if (!kiln_host_is_alive(host))
        return;
    va_list args;
    va_start(args, format);
    vsnprintf(host->cause, sizeof host->cause, format, args);
    va_end(args);
    host->loss = loss;
    kill_host(host); /* one that is exiting already keeps its own status */
    enter(shared, host, KILN_HOST_LOST, now_ns);
    struct kiln_channel *channel;
    TAILQ_FOREACH (channel, &host->channels, link)
        channel->worker.state = KILN_WORKER_LOST;
}

static bool watch(const struct kiln_supervisor_shared *shared, struct kiln_endpoint *endpoint)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = endpoint};
    return epoll_ctl(shared->epoll, EPOLL_CTL_ADD, endpoint->socket, &event) == 0;
}

void kiln_endpoint_close(const struct kiln_supervisor_shared *shared,
                         struct kiln_endpoint *endpoint)
{
    /* Closing is not enough while a child that is being started still has a copy. */
    if (endpoint->socket >= 0)
        epoll_ctl(shared->epoll, EPOLL_CTL_DEL, endpoint->socket, NULL);
    kiln_fd_close(&endpoint->socket);
}

void kiln_endpoint_lose(const struct kiln_supervisor_shared *shared,
                        const struct kiln_endpoint *endpoint, uint64_t now_ns)
{
    kiln_host_lose(shared, endpoint->host, KILN_LOSS_UNKNOWN, now_ns, "stopped taking requests");
}

void kiln_endpoint_send(const struct kiln_supervisor_shared *shared,
                        const struct kiln_endpoint *endpoint, const struct kiln_packet *packet,
                        uint64_t now_ns)
{
    if (kiln_host_is_alive(endpoint->host) && !kiln_wire_send(endpoint->socket, packet))
        kiln_endpoint_lose(shared, endpoint, now_ns);
}

void kiln_endpoint_heard(const struct kiln_endpoint *endpoint)
{
    endpoint->host->silent_checks = 0;
    endpoint->host->answered |= !endpoint->channel;
}

enum kiln_status kiln_host_add_channel(const struct kiln_supervisor_shared *shared,
                                       struct kiln_host *host, struct kiln_channel *channel,
                                       struct kiln_fds *far_ends, struct kiln_error *err)
{
    channel->endpoint = (struct kiln_endpoint){.socket = -1, .host = host, .channel = channel};
    TAILQ_INSERT_TAIL(&host->channels, channel, link);
    kiln_scheduler_add_worker(shared->scheduler, &channel->worker);

    int pair[2];
    if (!kiln_wire_open(pair))
        return kiln_fail_system(err, "open a worker's socket");
    channel->endpoint.socket = pair[0];
    far_ends->items[far_ends->count++] = pair[1];
    if (!kiln_wire_holds_all_requests(pair[0]))
        return kiln_fail(err, KILN_INTERNAL,
                         "The system allows a worker's socket too small a buffer. Set "
                         "net.core.wmem_max to 212992 or more.");
    if (!watch(shared, &channel->endpoint))
        return kiln_fail_system(err, "wait on a worker's socket");
    return KILN_OK;
}

void kiln_host_remove_channel(const struct kiln_supervisor_shared *shared,
                              struct kiln_channel *channel)
{
    kiln_endpoint_close(shared, &channel->endpoint);
    kiln_scheduler_remove_worker(shared->scheduler, &channel->worker);
    TAILQ_REMOVE(&channel->endpoint.host->channels, channel, link);
}

void kiln_hosts_init(struct kiln_hosts *hosts, const struct kiln_supervisor_shared *shared)
{
    *hosts = (struct kiln_hosts){.shared = shared};
    TAILQ_INIT(&hosts->list);
}

static bool send_set_up(const struct kiln_supervisor_shared *shared, const struct kiln_host *host)
{
    uint32_t first = kiln_first_device(host->key.devices);
    const struct kiln_device *device = &shared->inventory->devices[first];
    struct kiln_host_request set_up = {
        .kind = KILN_HOST_REQUEST_SET_UP,
        .backend = device->backend,
        .max_decoded_bytes = shared->options->max_decoded_bytes,
        .codec_threads = device->runs_gpu_kernels && !host->key.trial ? shared->cores : 0,
    };
    if (host->key.trial)
        set_up.streams = 1;
    else if (host->key.bodies != shared->common_bodies)
        set_up.streams = kiln_default_streams(shared, first);
    struct kiln_fds memory = {2, {kiln_arena_fd(host->key.bodies), kiln_arena_fd(host->replies)}};
    return kiln_wire_send(host->endpoint.socket,
                          &(struct kiln_packet){&set_up, sizeof set_up, .fds = &memory}) &&
           kiln_discovery_send(host->endpoint.socket, shared->inventory, device->backend);
}

static enum kiln_status launch(const struct kiln_supervisor_shared *shared, struct kiln_host *host,
                               struct kiln_error *err)
{
    uint64_t arena_bytes = kiln_memory_budget_read().arena_bytes;
    /* Each host has its own, so that one on its way out can never write into another's replies. */
    struct kiln_arena_options replies = {.name = "kiln-replies",
                                         .span_bytes = REPLY_SPAN_BYTES,
                                         .max_idle_bytes = KILN_MIN(IDLE_REPLY_BYTES, arena_bytes),
                                         .max_surplus_bytes = arena_bytes};
    enum kiln_status status = kiln_arena_create(&replies, &host->replies, err);
    struct kiln_device_names names = kiln_inventory_name(shared->inventory, host->key.devices);
    struct kiln_process process;
    if (status == KILN_OK)
        status =
            kiln_process_start(KILN_ROLE_HOST, names.text, shared->options->sandbox, &process, err);
    if (status != KILN_OK)
        return status;
    host->pid = process.pid;
    host->endpoint.socket = process.socket;
    if (!watch(shared, &host->endpoint) || !send_set_up(shared, host))
        return kiln_fail_system(err, "reach a new host");
    kiln_pool_log(shared->options, KILN_LOG_INFO, "host_started", "Started the %s %d for %s.",
                  noun(host), host->pid, names.text);
    return KILN_OK;
}

enum kiln_status kiln_hosts_get(struct kiln_hosts *hosts, struct kiln_host_key key, uint64_t now_ns,
                                struct kiln_host **out, struct kiln_error *err)
{
    struct kiln_host *host;
    TAILQ_FOREACH (host, &hosts->list, link) {
        if (host->state == KILN_HOST_RUNNING && host->key.bodies == key.bodies &&
            host->key.devices == key.devices && host->key.trial == key.trial) {
            *out = host;
            return KILN_OK;
        }
    }

    host = *out = malloc(sizeof *host);
    if (!host)
        return kiln_fail_memory(err);
    *host = (struct kiln_host){.key = key, .endpoint = {.socket = -1, .host = host}};
    kiln_arena_hold(key.bodies);
    TAILQ_INIT(&host->channels);
    TAILQ_INSERT_TAIL(&hosts->list, host, link);
    enum kiln_status status = launch(hosts->shared, host, err);
    if (status != KILN_OK) {
        kill_host(host);
        enter(hosts->shared, host, KILN_HOST_EXITING, now_ns);
    }
    return status;
}

static bool is_stopped(const struct kiln_host *host)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)host->pid, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
           info.si_pid != 0;
}

static void check_alive(const struct kiln_supervisor_shared *shared, struct kiln_host *host,
                        uint64_t now_ns)
{
    host->stopped_checks = is_stopped(host) ? host->stopped_checks + 1 : 0;
    struct kiln_host_request ping = {.kind = KILN_HOST_REQUEST_PING};
    if (host->stopped_checks >= MAX_STOPPED_CHECKS)
        kiln_host_lose(shared, host, KILN_LOSS_OUTSIDE, now_ns, "was stopped by a signal");
    else if (!host->answered && host->silent_checks > 0)
        return; /* it is loading its driver, and its generations' start timeout bounds that */
    else if (++host->silent_checks > MAX_SILENT_CHECKS)
        kiln_host_lose(shared, host, KILN_LOSS_OUTSIDE, now_ns, "stopped answering");
    else
        kiln_endpoint_send(shared, &host->endpoint, &(struct kiln_packet){&ping, sizeof ping},
                           now_ns);
}

void kiln_hosts_check(struct kiln_hosts *hosts, uint64_t now_ns)
{
    if (now_ns >= hosts->next_check_ns) {
        hosts->next_check_ns = now_ns + CHECK_PERIOD_NS;
        struct kiln_host *host;
        TAILQ_FOREACH (host, &hosts->list, link) {
            if (kiln_host_is_alive(host))
                check_alive(hosts->shared, host, now_ns);
        }
    }
    kiln_alarm_set_by(hosts->shared->alarm, hosts->next_check_ns);
}

static bool reap(struct kiln_host *host)
{
    if (host->pid > 0 && waitpid(host->pid, &host->wait_status, WNOHANG) != 0)
        host->pid = 0;
    return host->pid == 0;
}

/* False while it is worth waiting for the exit status. */
static bool settle_cause(struct kiln_host *host, uint64_t now_ns)
{
    if (host->loss != KILN_LOSS_UNKNOWN)
        return true;
    if (!reap(host))
        return now_ns >= host->since_ns + CAUSE_TIMEOUT_NS;
    bool killed = WIFSIGNALED(host->wait_status) && WTERMSIG(host->wait_status) == SIGKILL;
    host->loss = killed ? KILN_LOSS_OUTSIDE : KILN_LOSS_CRASH;
    kiln_process_describe_end(host->wait_status, host->cause, sizeof host->cause);
    return true;
}

struct kiln_host *kiln_hosts_take_lost(struct kiln_hosts *hosts, uint64_t now_ns)
{
    const struct kiln_supervisor_shared *shared = hosts->shared;
    struct kiln_host *host;
    TAILQ_FOREACH (host, &hosts->list, link) {
        int pid = host->pid;
        if (host->state != KILN_HOST_LOST)
            continue;
        if (!settle_cause(host, now_ns)) {
            kiln_alarm_set_by(shared->alarm, now_ns + REAP_PERIOD_NS);
            continue;
        }
        struct kiln_device_names names = kiln_inventory_name(shared->inventory, host->key.devices);
        if (shared->phase != KILN_PHASE_STOPPING)
            kiln_pool_log(shared->options, KILN_LOG_ERROR, "host_lost", "The %s %d for %s %s",
                          noun(host), pid, names.text, host->cause);
        enter(shared, host, KILN_HOST_EXITING, now_ns);
        break;
    }
    return host;
}

static void destroy(struct kiln_hosts *hosts, struct kiln_host *host)
{
    kiln_endpoint_close(hosts->shared, &host->endpoint);
    kiln_arena_release(&host->key.bodies);
    kiln_arena_release(&host->replies);
    TAILQ_REMOVE(&hosts->list, host, link);
    free(host);
}

static void await_exit(struct kiln_hosts *hosts, struct kiln_host *host, uint64_t now_ns)
{
    const struct kiln_supervisor_shared *shared = hosts->shared;
    int pid = host->pid;
    if (reap(host)) {
        if (pid > 0 && host->loss == KILN_LOSS_UNKNOWN && host->wait_status != 0) {
            kiln_process_describe_end(host->wait_status, host->cause, sizeof host->cause);
            kiln_pool_log(shared->options, KILN_LOG_WARNING, "host_ended_badly",
                          "The host %d, which had no work left, %s.", pid, host->cause);
        }
        destroy(hosts, host);
        return;
    }
    if (now_ns > host->since_ns + EXIT_TIMEOUT_NS || is_stopped(host))
        kill_host(host);
    if (now_ns > host->since_ns + ABANDON_TIMEOUT_NS) {
        kiln_pool_log(shared->options, KILN_LOG_ERROR, "host_abandoned",
                      "The host %d does not die, so it is stuck in the kernel. Its device may "
                      "need a reset.",
                      host->pid);
        destroy(hosts, host);
        return;
    }
    bool nearly_gone = host->endpoint.socket < 0 && now_ns < host->since_ns + EXIT_TIMEOUT_NS;
    if (nearly_gone)
        kiln_alarm_set_by(shared->alarm, now_ns + REAP_PERIOD_NS);
}

void kiln_hosts_sweep(struct kiln_hosts *hosts, uint64_t now_ns)
{
    KILN_FOREACH_SAFE (struct kiln_host, host, &hosts->list, link) {
        if (!TAILQ_EMPTY(&host->channels))
            continue;
        if (kiln_host_is_alive(host)) {
            shutdown(host->endpoint.socket, SHUT_WR);
            enter(hosts->shared, host, KILN_HOST_EXITING, now_ns);
        } else if (host->state == KILN_HOST_EXITING) {
            await_exit(hosts, host, now_ns);
        }
    }
}

bool kiln_hosts_are_exiting(const struct kiln_hosts *hosts, uint64_t devices)
{
    const struct kiln_host *host;
    TAILQ_FOREACH (host, &hosts->list, link) {
        if ((host->key.devices & devices) && !host->key.trial && TAILQ_EMPTY(&host->channels) &&
            host->loss == KILN_LOSS_UNKNOWN)
            return true;
    }
    return false;
}

void kiln_hosts_trim_arenas(struct kiln_hosts *hosts, uint64_t now_ns)
{
    if (now_ns < hosts->next_trim_ns)
        return;
    hosts->next_trim_ns = now_ns + TRIM_PERIOD_NS;
    uint64_t before_ns = now_ns > TRIM_PERIOD_NS ? now_ns - TRIM_PERIOD_NS : 0;
    kiln_arena_trim(hosts->shared->common_bodies, before_ns);
    const struct kiln_host *host;
    TAILQ_FOREACH (host, &hosts->list, link) {
        kiln_arena_trim(host->key.bodies, before_ns);
        if (host->replies)
            kiln_arena_trim(host->replies, before_ns);
    }
}
