#include "workers/host/slot.h"

#include "workers/host/copy.h"
#include "workers/host/fault.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

#define LOOK_INTERVAL_NS (10 * KILN_NS_PER_MS)

/* On any thread. The slot is its worker's again from then on. */
static void hand_back(void *user)
{
    const struct kiln_slot *slot = user;
    uint8_t index = slot->index;
    struct kiln_host_worker *worker = slot->worker;
    if (pthread_equal(worker->thread, pthread_self()))
        worker->ready |= 1U << index;
    else if (write(worker->resume[1], &index, 1) != 1)
        abort();
}

static bool is_unwanted(const struct kiln_slot *slot)
{
    return atomic_load(&slot->cancelled) || kiln_now_ns() >= slot->run.request.deadline_ns;
}

/* Without codec threads the job runs on its worker's thread, so it must read its own cancel. */
static bool is_due_to_stop(void *user)
{
    struct kiln_slot *slot = user;
    uint64_t now_ns = kiln_coarse_now_ns();
    if (!slot->codec_pool && now_ns >= slot->next_look_ns) {
        slot->next_look_ns = now_ns + LOOK_INTERVAL_NS;
        kiln_host_worker_take_pending(slot->worker);
    }
    return atomic_load(&slot->cancelled) || now_ns >= slot->run.request.deadline_ns;
}

static void run_cpu_stages(void *user)
{
    struct kiln_slot *slot = user;
    uint64_t start_ns = kiln_now_ns();
    slot->usage.queued_ns += start_ns - slot->worked_since_ns;
    while (slot->next == KILN_JOB_ON_ANY_THREAD && !is_unwanted(slot))
        slot->next = kiln_job_advance(slot->job);
    slot->usage.codec_ns += kiln_now_ns() - start_ns;
    hand_back(slot);
}

static bool write_all(int fd, struct kiln_span piece)
{
    for (size_t done = 0; done < piece.size;) {
        ssize_t written = write(fd, piece.data + done, piece.size - done);
        if (written > 0)
            done += (size_t)written;
        else if (written == 0 || errno != EINTR)
            return false;
    }
    return true;
}

/* -1 on failure. */
static int write_sealed_file(const struct kiln_job_reply *reply)
{
    int fd = memfd_create("kiln-reply", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    for (uint32_t i = 0; fd >= 0 && i < reply->count; i++)
        if (!write_all(fd, reply->pieces[i]))
            kiln_fd_close(&fd);
    if (fd >= 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) != 0)
        kiln_fd_close(&fd);
    return fd;
}

/* A block goes from one worker to the next by way of the front, which ThreadSanitizer cannot see.
 */
static void write_block(uint8_t *block, const struct kiln_job_reply *reply, bool is_gathered)
{
#ifdef __SANITIZE_THREAD__
    __tsan_acquire(block);
#endif
    uint8_t *at = block;
    for (uint32_t i = 0; i < reply->count; i++) {
        struct kiln_span piece = reply->pieces[i];
        if (is_gathered)
            kiln_copy_past_cache(at, piece.data, piece.size);
        else
            memcpy(at, piece.data, piece.size);
        at += piece.size;
    }
#ifdef __SANITIZE_THREAD__
    __tsan_release(block);
#endif
}

static void place_reply(const struct kiln_slot *slot, struct kiln_worker_event *event,
                        struct kiln_fds *fds)
{
    const struct kiln_worker_request *request = &slot->run.request;
    struct kiln_job_reply reply;
    kiln_job_reply(slot->job, &reply);
    event->bytes = reply.bytes;
    if (reply.bytes <= request->reply_capacity)
        write_block(slot->worker->setup.shared->replies + request->reply_offset, &reply,
                    request->is_gathered);
    else if ((fds->items[0] = write_sealed_file(&reply)) >= 0)
        fds->count = 1;
    else
        kiln_fail_memory(&event->result.error);
}

static void count_work(struct kiln_slot *slot)
{
    uint64_t now_ns = kiln_now_ns();
    slot->usage.worker_ns += now_ns - slot->worked_since_ns;
    slot->worked_since_ns = now_ns;
}

static void end(struct kiln_slot *slot, struct kiln_worker_event *event)
{
    event->slot = slot->index;
    event->kind = KILN_WORKER_EVENT_RESULT;
    event->pixel_bytes = slot->job ? kiln_job_memory_bytes(slot->job) : 0;
    event->codec_crashed = kiln_codec_lease_crashed(&slot->lease);
    event->codec_lacked_memory = slot->lease.lacked_memory;
    struct kiln_fds fds = {0};
    if (event->result.error.status == KILN_DEVICE_FAULT) {
        event->kind = KILN_WORKER_EVENT_LOST;
    } else {
        if (event->result.error.status == KILN_OK)
            place_reply(slot, event, &fds);
        kiln_job_destroy(&slot->job);
        kiln_codec_lease_release(&slot->lease);
    }
    count_work(slot);
    event->usage = slot->usage;
    event->usage.device = kiln_stream_take_use(slot->stream);
    slot->worker->busy &= ~(1U << slot->index);
    slot->worker->trim_after &= slot->worker->busy;
    kiln_host_worker_send(slot->worker, event, &fds);
    kiln_fds_close(&fds);
}

/* Nobody waits for the job, but a fault that it caused must not be blamed on the next. */
static void abandon(struct kiln_slot *slot)
{
    struct kiln_worker_event event = {0};
    if (kiln_stream_wait(slot->stream, &event.result.error) != KILN_DEVICE_FAULT)
        kiln_fail_stopped(&event.result.error);
    end(slot, &event);
}

/* True if another thread will hand the slot back. A host without codec threads gives each worker
 * one job at a time, so there the worker does the waiting too. */
static bool pass_on(struct kiln_slot *slot)
{
    if (!slot->codec_pool)
        return false;
    if (slot->next == KILN_JOB_ON_ANY_THREAD) {
        count_work(slot);
        slot->work_item =
            (struct kiln_work_item){.run = run_cpu_stages,
                                    .user = slot,
                                    .calls_process = !kiln_job_codecs_are_trusted(slot->job)};
        kiln_codec_pool_submit(slot->codec_pool, &slot->work_item);
        return true;
    }
    if (slot->next == KILN_JOB_AFTER_STREAM) {
        slot->next = KILN_JOB_ON_WORKER;
        kiln_stream_notify(slot->stream, hand_back, slot);
        count_work(slot);
        return true;
    }
    return false;
}

static void ask_for_memory(struct kiln_slot *slot)
{
    kiln_codec_lease_release(&slot->lease); /* a job that asks holds no memory */
    count_work(slot);
    slot->next = KILN_JOB_ON_WORKER;
    slot->awaits_grant = true;
    struct kiln_worker_event event = {.kind = KILN_WORKER_EVENT_NEED,
                                      .slot = slot->index,
                                      .bytes = kiln_job_memory_bytes(slot->job),
                                      .reply_bytes = kiln_job_reply_bytes(slot->job)};
    kiln_host_worker_send(slot->worker, &event, NULL);
}

static void go_on(struct kiln_slot *slot)
{
    while (slot->next != KILN_JOB_DONE) {
        if (slot->next != KILN_JOB_AFTER_STREAM && is_unwanted(slot)) {
            abandon(slot);
            return;
        }
        if (slot->next == KILN_JOB_AFTER_GRANT) {
            ask_for_memory(slot);
            return;
        }
        if (pass_on(slot))
            return;
        slot->next = kiln_job_advance(slot->job);
    }
    end(slot, &(struct kiln_worker_event){.result = *kiln_job_result(slot->job)});
}

void kiln_slot_resume(struct kiln_slot *slot)
{
    slot->awaits_grant = false;
    slot->worked_since_ns = kiln_now_ns();
    go_on(slot);
}

void kiln_slot_start(struct kiln_slot *slot)
{
    struct kiln_host_worker *worker = slot->worker;
    const struct kiln_worker_request *request = &slot->run.request;
    struct kiln_span body = {worker->setup.shared->bodies.data + request->body_offset,
                             request->body_bytes};
    worker->busy |= 1U << slot->index;
    atomic_store(&slot->cancelled, false);
    slot->usage = (struct kiln_job_usage){0};
    slot->worked_since_ns = kiln_now_ns();
    slot->next_look_ns = slot->worked_since_ns + LOOK_INTERVAL_NS;
    slot->stop = (struct kiln_stop){is_due_to_stop, slot};
    kiln_stream_set_stop(slot->stream, &slot->stop);
    kiln_stream_take_use(slot->stream); /* the first job must not pay for the self-test */
    const struct kiln_host_shared *shared = worker->setup.shared;
    struct kiln_codec_lease_terms terms = {shared->codec_processes, shared->profiles,
                                           request->tenant, &slot->stop};
    kiln_codec_lease_begin(&slot->lease, &terms);
    kiln_fault_at_job(slot, body);

    struct kiln_worker_event event = {0};
    if (kiln_job_create(slot->stream, &slot->lease.calls, &slot->run.spec.head, body,
                        &request->allowance, &slot->job, &event.result.error) != KILN_OK) {
        end(slot, &event);
        return;
    }
    slot->next = kiln_job_advance(slot->job);
    go_on(slot);
}
