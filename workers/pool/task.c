/* Tasks as callers hold them: submitting, cancelling, calling back and releasing. */
#include "workers/pool/internal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum kiln_status kiln_pool_select_devices(const struct kiln_pool *pool, const char *device,
                                          uint64_t *devices, struct kiln_error *err)
{
    *devices = UINT64_MAX;
    if (!device || !*device || strcmp(device, "auto") == 0)
        return KILN_OK;
    return kiln_inventory_select(&pool->inventory, device, devices, err);
}

enum kiln_status kiln_pool_admits(struct kiln_pool *pool, const struct kiln_tenant_limits *limits,
                                  const char *device, struct kiln_error *err)
{
    uint64_t devices;
    enum kiln_status status = kiln_pool_select_devices(pool, device, &devices, err);
    if (status != KILN_OK)
        return status;
    pthread_mutex_lock(&pool->lock);
    status = kiln_scheduler_admits(pool->scheduler, limits, devices, err);
    pthread_mutex_unlock(&pool->lock);
    return status;
}

struct kiln_task *kiln_task_create(struct kiln_pool *pool, const struct kiln_submission *submission,
                                   uint64_t devices)
{
    size_t spec_bytes = kiln_job_spec_bytes(submission->spec);
    struct kiln_task *task = malloc(sizeof *task + spec_bytes);
    if (!task)
        return NULL;
    *task = (struct kiln_task){
        .sched = {.devices = devices,
                  .submitted_ns = kiln_now_ns(),
                  .deadline_ns = submission->deadline_ns,
                  .background_timeout_ms = submission->background_timeout_ms,
                  .error = &task->outcome.result.error},
        .refcount = 3,
        .pool = pool,
        .done = submission->done,
        .user = submission->user,
        .body = submission->body,
        .spec_bytes = spec_bytes,
    };
    memcpy(task->spec, submission->spec, spec_bytes);
    return task;
}

enum kiln_status kiln_pool_submit(struct kiln_pool *pool, const struct kiln_submission *submission,
                                  struct kiln_task **out, struct kiln_error *err)
{
    *out = NULL;
    uint64_t devices;
    enum kiln_status status = kiln_pool_select_devices(pool, submission->device, &devices, err);
    if (status != KILN_OK)
        return status;
    struct kiln_task *task = kiln_task_create(pool, submission, devices);
    if (!task)
        return kiln_fail_memory(err);
    task->sched.reply.credit_bytes = task->body->counted_bytes;

    pthread_mutex_lock(&pool->lock);
    kiln_body_give_up_place(task->body);
    status = kiln_scheduler_submit(pool->scheduler, &submission->limits, &task->sched, err);
    if (status == KILN_OK) {
        *out = task;
        kiln_body_hold(task->body);
        kiln_pool_dispatch(pool, kiln_now_ns());
    }
    kiln_pool_unlock_and_wake(pool);
    if (status != KILN_OK)
        free(task);
    return status;
}

void kiln_task_cancel(struct kiln_task *task)
{
    struct kiln_pool *pool = task->pool;
    pthread_mutex_lock(&pool->lock);
    if (!kiln_task_is_answered(&task->sched)) {
        uint64_t now_ns = kiln_now_ns();
        struct kiln_error err;
        kiln_fail(&err, KILN_DEADLINE_EXCEEDED, "The job was cancelled.");
        kiln_scheduler_abort(pool->scheduler, &task->sched, &err, now_ns);
        kiln_pool_dispatch(pool, now_ns);
    }
    kiln_pool_unlock_and_wake(pool);
}

bool kiln_task_running(const struct kiln_task *task)
{
    pthread_mutex_lock(&task->pool->lock);
    bool running = task->sched.attempt.worker != NULL;
    pthread_mutex_unlock(&task->pool->lock);
    return running;
}

static void uncount_reply(const struct kiln_task *task)
{
    struct kiln_pool *pool = task->pool;
    pthread_mutex_lock(&pool->lock);
    kiln_bytes_remove_reply(&pool->bytes, &task->sched.tenant->bytes, task->counted_reply_bytes);
    kiln_pool_dispatch(pool, kiln_now_ns());
    kiln_pool_unlock_and_wake(pool);
}

void kiln_task_release(struct kiln_task **task_pointer)
{
    struct kiln_task *task = *task_pointer;
    *task_pointer = NULL;
    if (!task || atomic_fetch_sub(&task->refcount, 1) != 1)
        return;
    struct kiln_span reply = task->outcome.reply;
    if (task->reply_block)
        kiln_block_release(&task->reply_block, reply.size);
    else if (reply.data)
        munmap((void *)reply.data, reply.size);
    if (task->counted_reply_bytes > 0)
        uncount_reply(task);
    free(task);
}

static void on_done(struct kiln_task *task)
{
    kiln_block_release(&task->offered_block, 0);
    kiln_block_release(&task->body_copy, task->body->size);
    kiln_body_release(&task->body);
    kiln_task_release(&task);
}

static void on_answered(struct kiln_task *task)
{
    task->outcome.attempts = task->sched.summary.attempts;
    task->outcome.queue_ns = task->sched.summary.queue_ns;
    task->outcome.run_ns = task->sched.summary.run_ns;
    task->done(task->user, &task->outcome);
    kiln_task_release(&task);
}

void kiln_pool_complete(struct kiln_completions *completions)
{
    /* Bodies first, so that a client's next request finds its allowance free. */
    KILN_FOREACH_SAFE (struct kiln_sched_task, task, &completions->done, link)
        on_done((struct kiln_task *)task);
    KILN_FOREACH_SAFE (struct kiln_sched_task, task, &completions->answered, answer_link)
        on_answered((struct kiln_task *)task);
}
