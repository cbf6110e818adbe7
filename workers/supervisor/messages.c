/* Packets to and from workers. A host runs drivers and decoders on untrusted bytes, so nothing that
 * it sends is used unchecked, and one that sends nonsense is replaced. */
#include "workers/log.h"
#include "workers/supervisor/internal.h"

struct kiln_worker_site kiln_supervisor_site(const struct kiln_worker *worker)
{
    const struct kiln_endpoint *endpoint = &((const struct kiln_channel *)worker)->endpoint;
    const struct kiln_host *host = endpoint->host;
    return (struct kiln_worker_site){host->key.bodies, host->replies, kiln_context_of(worker)->id,
                                     kiln_host_is_alive(host) ? endpoint->socket : -1};
}

void kiln_supervisor_send(struct kiln_supervisor *supervisor, struct kiln_worker *worker,
                          const struct kiln_packet *packet, uint64_t now_ns)
{
    kiln_endpoint_send(&supervisor->shared, &((struct kiln_channel *)worker)->endpoint, packet,
                       now_ns);
}

void kiln_supervisor_lose_worker(struct kiln_supervisor *supervisor, struct kiln_worker *worker,
                                 uint64_t now_ns)
{
    kiln_endpoint_lose(&supervisor->shared, &((struct kiln_channel *)worker)->endpoint, now_ns);
}

void kiln_supervisor_count_job(struct kiln_supervisor *supervisor, struct kiln_worker *worker)
{
    kiln_context_count_job(&supervisor->contexts, (struct kiln_channel *)worker);
}

bool kiln_supervisor_receive(struct kiln_endpoint *endpoint, struct kiln_message *out)
{
    ssize_t size = kiln_wire_receive(endpoint->socket, &out->event, sizeof out->event, &out->fds);
    out->from = endpoint;
    out->size = (size_t)size;
    return size >= 0;
}

void kiln_supervisor_reject(struct kiln_supervisor *supervisor, const struct kiln_message *message,
                            uint64_t now_ns)
{
    kiln_host_lose(&supervisor->shared, message->from->host, KILN_LOSS_CRASH, now_ns,
                   "sent an event that makes no sense");
}

/* From now on the device's jobs are charged by estimate, as on a GPU without a clock. */
static void distrust_clock(const struct kiln_pool_options *options, struct kiln_device *device)
{
    if (device->times_groups)
        kiln_pool_log(options, KILN_LOG_WARNING, "clock_unsound",
                      "The kernels' clock on %s keeps bad time, so its jobs' cost is estimated. "
                      "`kiln selftest %s` has the readings.",
                      device->id, device->id);
    device->times_groups = false;
}

static void on_ready(struct kiln_supervisor *supervisor, struct kiln_channel *channel,
                     uint64_t now_ns)
{
    const struct kiln_supervisor_shared *shared = &supervisor->shared;
    if (channel->stats.failed_clock_checks > 0)
        distrust_clock(shared->options, &shared->inventory->devices[channel->worker.device]);
    if (kiln_generation_on_ready(shared, channel, now_ns))
        kiln_context_on_started(&supervisor->contexts, kiln_context_of(&channel->worker));
}

static void on_not_started(struct kiln_supervisor *supervisor, const struct kiln_channel *channel,
                           const struct kiln_error *err, uint64_t now_ns)
{
    if (channel->generation->state != KILN_GENERATION_STARTING)
        return;
    kiln_generation_advance(&supervisor->shared, channel->generation, KILN_GENERATION_STOPPING,
                            now_ns);
    kiln_context_on_start_failed(&supervisor->contexts, kiln_context_of(&channel->worker), err,
                                 false, now_ns);
}

/* False if the event makes no sense. */
static bool on_event(struct kiln_supervisor *supervisor, struct kiln_channel *channel,
                     struct kiln_worker_event *event, uint64_t now_ns,
                     struct kiln_sched_task **task)
{
    if (!kiln_worker_event_validate(event, channel->worker.streams))
        return false;
    channel->stats = event->stats;
    switch (event->kind) {
    case KILN_WORKER_EVENT_NEED:
    case KILN_WORKER_EVENT_RESULT:
        *task = channel->worker.slots[event->slot];
        return *task != NULL;
    case KILN_WORKER_EVENT_READY:
        on_ready(supervisor, channel, now_ns);
        return true;
    case KILN_WORKER_EVENT_NOT_STARTED:
        on_not_started(supervisor, channel, &event->result.error, now_ns);
        return !channel->ready;
    case KILN_WORKER_EVENT_TRIMMED:
        kiln_scheduler_trimmed(supervisor->shared.scheduler, &channel->worker);
        return true;
    case KILN_WORKER_EVENT_LOST:
        kiln_host_lose(&supervisor->shared, channel->endpoint.host, KILN_LOSS_CRASH, now_ns,
                       "lost a context: %s", event->result.error.detail);
        return true;
    }
    return false;
}

static void on_closed(const struct kiln_supervisor_shared *shared, struct kiln_endpoint *endpoint,
                      uint64_t now_ns)
{
    if (endpoint->channel) {
        kiln_generation_on_closed(shared, endpoint->channel, now_ns);
        return;
    }
    kiln_endpoint_close(shared, endpoint);
    kiln_host_lose(shared, endpoint->host, KILN_LOSS_UNKNOWN, now_ns, "closed its socket");
    kiln_alarm_mark_dirty(shared->alarm); /* one that was exiting can be reaped soon */
}

struct kiln_sched_task *kiln_supervisor_handle(struct kiln_supervisor *supervisor,
                                               struct kiln_message *message, uint64_t now_ns)
{
    struct kiln_endpoint *from = message->from;
    struct kiln_sched_task *task = NULL;
    kiln_endpoint_heard(from);
    if (message->size == 0)
        on_closed(&supervisor->shared, from, now_ns);
    else if (!from->channel)
        return NULL;                              /* the answer to a ping */
    else if (from->host->loss == KILN_LOSS_CRASH) /* what it computed since is not to be trusted */
        kiln_endpoint_close(&supervisor->shared, from);
    else if (message->size != sizeof message->event ||
             !on_event(supervisor, from->channel, &message->event, now_ns, &task))
        kiln_supervisor_reject(supervisor, message, now_ns);
    return task;
}
