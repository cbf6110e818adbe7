#include "workers/host/worker.h"

#include "core/device/clock.h"
#include "core/job/selftest.h"
#include "workers/host/fault.h"
#include "workers/host/slot.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void kiln_host_worker_send(struct kiln_host_worker *worker, struct kiln_worker_event *event,
                           const struct kiln_fds *fds)
{
    event->stats = kiln_device_context_stats(worker->context);
    if (!kiln_wire_send(worker->setup.socket,
                        &(struct kiln_packet){event, sizeof *event, .fds = fds}))
        _exit(EXIT_FAILURE);
    /* The front kills this process once it has read why. Until then the driver is left alone. */
    while (event->kind == KILN_WORKER_EVENT_LOST)
        pause();
}

static void destroy(struct kiln_host_worker **worker_pointer)
{
    struct kiln_host_worker *worker = *worker_pointer;
    *worker_pointer = NULL;
    if (!worker)
        return;
    kiln_codec_pool_destroy(&worker->spare_codec_pool);
    for (uint32_t i = 0; i < worker->setup.streams; i++)
        kiln_stream_destroy(&worker->slots[i].stream);
    kiln_device_context_destroy(&worker->context);
    kiln_fd_close(&worker->resume[0]);
    kiln_fd_close(&worker->resume[1]);
    free(worker);
}

static enum kiln_status build_slot(struct kiln_host_worker *worker, uint32_t index,
                                   struct kiln_error *err)
{
    struct kiln_slot *slot = &worker->slots[index];
    slot->worker = worker;
    slot->index = (uint8_t)index;
    slot->codec_pool = worker->setup.shared->codecs;
    if (!worker->setup.has_spare || index + 1 < worker->setup.streams)
        return kiln_stream_create(worker->context, &slot->stream, err);
    if (slot->codec_pool) {
        slot->codec_pool = worker->spare_codec_pool = kiln_codec_pool_create_spare();
        if (!slot->codec_pool)
            return kiln_fail(err, KILN_INTERNAL, "Could not start a codec thread.");
    }
    return kiln_stream_create_urgent(worker->context, &slot->stream, err);
}

static bool is_spare_worker(const struct kiln_worker_setup *setup)
{
    return setup->has_spare && setup->streams == 1;
}

static enum kiln_status build(struct kiln_host_worker *worker, struct kiln_error *err)
{
    const struct kiln_worker_setup *setup = &worker->setup;
    if (!setup->shared->driver) {
        *err = setup->shared->driver_error;
        return err->status;
    }
    if (pipe2(worker->resume, O_CLOEXEC) != 0)
        return kiln_fail_system(err, "open a worker's pipe");

    enum kiln_status status =
        kiln_device_context_create(setup->shared->driver, &setup->context, &worker->context, err);
    for (uint32_t i = 0; status == KILN_OK && i < setup->streams; i++)
        status = build_slot(worker, i, err);
    if (status != KILN_OK || is_spare_worker(setup)) /* it runs the code that its sibling tests */
        return status;
    status = kiln_fault_at_start(worker, err);
    if (status == KILN_OK)
        status = kiln_selftest(worker->slots[0].stream, err);
    if (status == KILN_OK && kiln_stream_device(worker->slots[0].stream)->times_groups)
        status = kiln_clock_check(worker->slots[0].stream, &(struct kiln_clock_trial){0}, err);
    return status;
}

/* NULL on failure. Either way, the front is told. */
static struct kiln_host_worker *open_worker(const struct kiln_worker_setup *setup)
{
    struct kiln_worker_event event = {.kind = KILN_WORKER_EVENT_READY};
    struct kiln_host_worker *worker =
        calloc(1, sizeof *worker + setup->streams * sizeof worker->slots[0]);
    if (worker) {
        worker->setup = *setup;
        worker->thread = pthread_self();
        worker->resume[0] = worker->resume[1] = -1;
        if (build(worker, &event.result.error) == KILN_OK) {
            kiln_host_worker_send(worker, &event, NULL);
            return worker;
        }
    } else {
        kiln_fail_memory(&event.result.error);
    }
    destroy(&worker);
    event.kind = KILN_WORKER_EVENT_NOT_STARTED;
    if (!kiln_wire_send(setup->socket, &(struct kiln_packet){&event, sizeof event}))
        _exit(EXIT_FAILURE);
    return NULL;
}

/* False once the front has shut the socket. */
static bool take_request(struct kiln_host_worker *worker)
{
    ssize_t size =
        kiln_wire_receive(worker->setup.socket, &worker->incoming, sizeof worker->incoming, NULL);
    if (size <= 0)
        return false;
    struct kiln_slot *slot = &worker->slots[worker->incoming.request.slot];
    switch (worker->incoming.request.kind) {
    case KILN_WORKER_REQUEST_RUN:
        memcpy(&slot->run, &worker->incoming, (size_t)size);
        kiln_slot_start(slot);
        break;
    case KILN_WORKER_REQUEST_CANCEL:
    case KILN_WORKER_REQUEST_GRANT:
        if (worker->incoming.request.kind == KILN_WORKER_REQUEST_CANCEL)
            atomic_store(&slot->cancelled, true);
        if (slot->awaits_grant)
            kiln_slot_resume(slot);
        break;
    case KILN_WORKER_REQUEST_TRIM:
        worker->trim_wanted = true;
        worker->trim_after = worker->busy;
        break;
    }
    return true;
}

void kiln_host_worker_take_pending(struct kiln_host_worker *worker)
{
    struct pollfd source = {worker->setup.socket, POLLIN};
    while (poll(&source, 1, 0) > 0) {
        if (!take_request(worker))
            _exit(EXIT_FAILURE); /* a living front would have drained it first */
    }
}

static void take_handed_back(struct kiln_host_worker *worker)
{
    uint8_t indices[KILN_MAX_WORKER_SLOTS];
    ssize_t count = read(worker->resume[0], indices, sizeof indices);
    for (ssize_t i = 0; i < count; i++)
        worker->ready |= 1U << indices[i];
}

static void resume_ready_slots(struct kiln_host_worker *worker)
{
    while (worker->ready) {
        int index = __builtin_ctz(worker->ready);
        worker->ready &= ~(1U << index);
        kiln_slot_resume(&worker->slots[index]);
    }
}

/* True if a request has come. With no job in flight nothing else can, and reading it is the wait.
 */
static bool await_work(struct kiln_host_worker *worker)
{
    if (!worker->busy)
        return true;
    struct pollfd sources[] = {{worker->resume[0], POLLIN}, {worker->setup.socket, POLLIN}};
    uint64_t pause_ns = kiln_device_context_poll(worker->context);
    struct timespec pause = kiln_timespec(worker->ready ? 0 : pause_ns);
    if (ppoll(sources, KILN_COUNT(sources), worker->ready || pause_ns ? &pause : NULL, NULL) <= 0)
        return false;
    if (sources[0].revents)
        take_handed_back(worker);
    return sources[1].revents;
}

static void trim_if_due(struct kiln_host_worker *worker)
{
    if (!worker->trim_wanted || worker->trim_after != 0)
        return;
    worker->trim_wanted = false;
    worker->trims++;
    kiln_device_context_trim(worker->context);
    kiln_codec_processes_trim(worker->setup.shared->codec_processes, 0);
    malloc_trim(0);
    kiln_host_worker_send(worker, &(struct kiln_worker_event){.kind = KILN_WORKER_EVENT_TRIMMED},
                          NULL);
}

static void serve(struct kiln_host_worker *worker)
{
    if (!kiln_stream_device(worker->slots[0].stream)->runs_gpu_kernels &&
        !is_spare_worker(&worker->setup))
        kiln_lower_priority();
    for (bool open = true; open;) {
        bool has_request = await_work(worker);
        resume_ready_slots(worker);
        if (has_request)
            open = take_request(worker);
        trim_if_due(worker);
    }
    if (worker->busy)
        _exit(EXIT_FAILURE); /* a living front would have drained it first */
}

void kiln_host_worker_run(const struct kiln_worker_setup *setup)
{
    struct kiln_host_worker *worker = open_worker(setup);
    char nothing;
    if (worker)
        serve(worker);
    else /* if the group's sockets closed now, the front might see that before the error */
        kiln_wire_receive(setup->socket, &nothing, sizeof nothing, NULL);
    destroy(&worker);
}
