/* Turns the scheduler's actions into requests to workers, and their events into calls to it. */
#include "workers/log.h"
#include "workers/pool/internal.h"
#include "workers/scheduler/replies.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Address space only. A longer reply costs a mapping of its own. */
#define REPLY_BLOCK_BYTES (8 * KILN_MIB)

/* A body is in the wrong arena only if its tenant gained or lost its contexts since the upload. The
 * tasks of a batch share the first copy. */
static const struct kiln_block *body_in(struct kiln_arena *arena, struct kiln_task *task)
{
    struct kiln_body *body = task->body;
    if (body->block->arena == arena)
        return body->block;
    if (body->copy && body->copy->arena == arena)
        return body->copy;
    struct kiln_block **copy = body->copy ? &task->body_copy : &body->copy;
    kiln_block_release(copy, body->size);
    *copy = kiln_arena_take(arena, body->size);
    if (*copy)
        memcpy((*copy)->data, body->block->data, body->size);
    return *copy;
}

static void send_run(struct kiln_pool *pool, struct kiln_task *task, struct kiln_worker *worker,
                     uint64_t now_ns)
{
    struct kiln_worker_site site = kiln_supervisor_site(worker);
    const struct kiln_block *body = body_in(site.bodies, task);
    if (!body) {
        struct kiln_error err;
        kiln_fail_memory(&err);
        kiln_scheduler_abort(pool->scheduler, &task->sched, &err, now_ns);
        kiln_scheduler_finish(pool->scheduler, &task->sched, NULL, now_ns);
        return;
    }
    if (!kiln_task_is_answered(&task->sched)) {
        memcpy(task->outcome.device, pool->inventory.devices[worker->device].id,
               sizeof task->outcome.device);
        memcpy(task->outcome.context, site.context_id, sizeof task->outcome.context);
    }

    kiln_block_release(&task->offered_block, 0); /* it may have one from a host that was lost */
    const struct kiln_block *reply = task->offered_block =
        kiln_arena_take(site.replies, REPLY_BLOCK_BYTES);
    struct kiln_job_allowance allowance = {
        .memory_bytes = task->sched.attempt.granted_bytes,
        .reply_bytes = kiln_replies_allowance(&task->sched),
        .max_reply_bytes = kiln_replies_limit(&pool->bytes, task->sched.tenant)};
    struct kiln_worker_request request = {.kind = KILN_WORKER_REQUEST_RUN,
                                          .slot = task->sched.attempt.slot,
                                          .tenant = task->sched.tenant->serial,
                                          .body_offset = body->offset,
                                          .body_bytes = task->body->size,
                                          .reply_offset = reply ? reply->offset : 0,
                                          .reply_capacity = reply ? reply->capacity : 0,
                                          .deadline_ns = task->sched.deadline_ns,
                                          .allowance = allowance,
                                          .is_gathered = task->is_gathered};
    kiln_outbox_send(pool, worker, &request,
                     (struct kiln_span){(const uint8_t *)task->spec, task->spec_bytes}, now_ns);
}

static void start(struct kiln_pool *pool, struct kiln_task *task, struct kiln_worker *worker,
                  uint64_t now_ns)
{
    send_run(pool, task, worker, now_ns);
    void (*started)(struct kiln_task * task) = task->started;
    task->started = NULL;
    if (started)
        started(task);
}

static void send_short(struct kiln_pool *pool, const struct kiln_action *action, uint64_t now_ns)
{
    static const enum kiln_worker_request_kind kinds[] = {
        [KILN_ACTION_GRANT] = KILN_WORKER_REQUEST_GRANT,
        [KILN_ACTION_CANCEL] = KILN_WORKER_REQUEST_CANCEL,
        [KILN_ACTION_TRIM] = KILN_WORKER_REQUEST_TRIM,
    };
    struct kiln_worker_request request = {.kind = kinds[action->kind],
                                          .slot = action->task ? action->task->attempt.slot : 0};
    kiln_outbox_send(pool, action->worker, &request, (struct kiln_span){0}, now_ns);
}

void kiln_pool_dispatch(struct kiln_pool *pool, uint64_t now_ns)
{
    /* A task is charged from its start, so it must not be given a time from before the last send.
     */
    for (struct kiln_action action; kiln_scheduler_next_action(pool->scheduler, now_ns, &action);
         now_ns = kiln_now_ns()) {
        if (action.kind == KILN_ACTION_RUN)
            start(pool, (struct kiln_task *)action.task, action.worker, now_ns);
        else
            send_short(pool, &action, now_ns);
    }
}

/* Unsealed, the file could shrink, and reading it would then kill this process. */
static struct kiln_span map_reply(int fd, uint64_t bytes)
{
    struct stat file;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &file) != 0 ||
        (uint64_t)file.st_size != bytes)
        return (struct kiln_span){0};
    void *data = mmap(NULL, bytes, PROT_READ, MAP_SHARED, fd, 0);
    return data == MAP_FAILED ? (struct kiln_span){0} : (struct kiln_span){data, bytes};
}

static bool fits_offered_block(const struct kiln_task *task, uint64_t bytes)
{
    return task->offered_block && bytes <= task->offered_block->capacity;
}

static void take_reply(struct kiln_task *task, const struct kiln_worker_event *event,
                       const struct kiln_fds *fds)
{
    struct kiln_outcome *outcome = &task->outcome;
    outcome->result = event->result;
    if (outcome->result.error.status != KILN_OK)
        return;
    if (!task->is_gathered && kiln_replies_check(&task->pool->bytes, &task->sched, event->bytes,
                                                 &outcome->result.error) != KILN_OK)
        return;
    if (fits_offered_block(task, event->bytes)) {
        task->reply_block = task->offered_block;
        task->offered_block = NULL;
        kiln_block_fit(task->reply_block, event->bytes);
        outcome->reply = (struct kiln_span){task->reply_block->data, event->bytes};
    } else if (fds->count == 1) {
        outcome->reply = map_reply(fds->items[0], event->bytes);
    }
    if (!outcome->reply.data)
        kiln_fail(&outcome->result.error, KILN_OVERLOADED,
                  "The server had no room for the reply of %" PRIu64 " bytes. Try again soon.",
                  event->bytes);
    if (task->is_gathered)
        return;
    task->counted_reply_bytes = outcome->reply.size;
    kiln_bytes_add_reply(&task->pool->bytes, &task->sched.tenant->bytes, outcome->reply.size);
}

/* An evicted job that ended before it could be stopped keeps its reply. A codec process runs into a
 * limit of its own, so trimming the pools, which slows every tenant, would not help it. */
static bool run_again(struct kiln_pool *pool, struct kiln_task *task,
                      const struct kiln_worker_event *event, uint64_t now_ns)
{
    enum kiln_status status = event->result.error.status;
    if (status != KILN_OK && kiln_scheduler_put_back(pool->scheduler, &task->sched, now_ns))
        return true;
    return status == KILN_OUT_OF_MEMORY && !event->codec_lacked_memory &&
           kiln_scheduler_retry_after_trim(pool->scheduler, &task->sched, now_ns);
}

static void on_result(struct kiln_pool *pool, struct kiln_task *task,
                      const struct kiln_message *message, uint64_t now_ns)
{
    const struct kiln_worker_event *event = &message->event;
    enum kiln_status status = event->result.error.status;
    if (event->codec_crashed)
        kiln_pool_log(&pool->options, KILN_LOG_WARNING, "codec_crashed", "%s",
                      event->result.error.detail);
    if (!run_again(pool, task, event, now_ns)) {
        if (!kiln_task_is_answered(&task->sched))
            take_reply(task, event, &message->fds);
        kiln_supervisor_count_job(pool->supervisor, task->sched.attempt.worker);
        struct kiln_measurement measured = {event->usage, event->pixel_bytes, status == KILN_OK};
        kiln_scheduler_finish(pool->scheduler, &task->sched, &measured, now_ns);
    }
    if (task->offered_block)
        kiln_block_release(&task->offered_block,
                           fits_offered_block(task, event->bytes) ? event->bytes : 0);
}

void kiln_pool_deliver(struct kiln_pool *pool, struct kiln_message *message, uint64_t now_ns)
{
    struct kiln_sched_task *task = kiln_supervisor_handle(pool->supervisor, message, now_ns);
    if (!task)
        return;
    if (message->event.kind == KILN_WORKER_EVENT_RESULT)
        on_result(pool, (struct kiln_task *)task, message, now_ns);
    else if (!kiln_scheduler_request_memory(pool->scheduler, task, message->event.bytes,
                                            message->event.reply_bytes, now_ns))
        kiln_supervisor_reject(pool->supervisor, message, now_ns);
}

void kiln_pool_unlock_and_wake(struct kiln_pool *pool)
{
    uint64_t due_ns = kiln_scheduler_has_completions(pool->scheduler) ? 0 : pool->alarm.due_ns;
    if (due_ns < pool->asleep_until_ns) {
        pool->asleep_until_ns = 0;
        eventfd_write(pool->wake_fd, 1);
    }
    pthread_mutex_unlock(&pool->lock);
}
